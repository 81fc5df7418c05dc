import pytest


@pytest.fixture(scope="module")
def shared_user(service):
    return service.user()


@pytest.fixture
def ada(shared_user):
    """A user with an empty workspace and no policy, who spares each test the start of a sandbox."""
    shared_user.put("/api/v1/policy", json={"rules": []}).raise_for_status()
    shared_user.result("shell.exec", command="chmod -R u+rwX .; find . -mindepth 1 -delete")
    return shared_user
