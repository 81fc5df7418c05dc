import pytest

from tests.registry.project import Project
from tests.registry.upstream import Upstream


@pytest.fixture(scope="session")
def running_upstream():
    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def upstream(running_upstream):
    running_upstream.requests.clear()
    running_upstream.calls.clear()
    return running_upstream


@pytest.fixture
def project(trusted_user, upstream):
    return Project(trusted_user, upstream.url)
