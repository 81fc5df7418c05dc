import pytest

from tests.web.sites import Answer, Site


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        site.otherwise = Answer({})
        yield site
