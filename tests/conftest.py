import os

import pytest
from hypothesis import settings

from tests.stack import OPERATOR_KEY, TRUSTED_ORGANIZATIONS, Postgres, Stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def docker_host():
    from toolbelt.sandbox import engine, images

    with engine.ensure_running() as address:
        os.environ["DOCKER_HOST"] = address
        images.ensure_image(engine.connect(), "python")
        yield address


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def service(docker_host):
    trusted = ",".join(f"{organization}@127.0.0.1" for organization in TRUSTED_ORGANIZATIONS)
    with Stack(trusted_hosts=trusted) as stack:
        yield stack


@pytest.fixture
def user(service):
    """An admin of a new organisation."""
    return service.user()


@pytest.fixture(scope="session")
def unused_trusted_organizations():
    return iter(TRUSTED_ORGANIZATIONS)


@pytest.fixture
def trusted_user(service, unused_trusted_organizations):
    """An admin of a new organisation that may reach 127.0.0.1."""
    return service.user(organization_id=next(unused_trusted_organizations))


@pytest.fixture(params=["sqlite", "postgresql"])
async def installation(request, tmp_path):
    """An empty installation on each database, with no processes."""
    from toolbelt.installation import Installation
    from toolbelt.settings import Settings

    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    options = Settings(
        data_dir=tmp_path, database_url=url, operator_key=OPERATOR_KEY, secret_keys=[OPERATOR_KEY]
    )
    opened = Installation(options, migrate=True)
    yield opened
    await opened.aclose()
