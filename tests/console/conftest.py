import pytest

from tests.console.browser import Tab, chromium


@pytest.fixture(scope="module")
def browser():
    """Playwright occupies the thread's event loop, so it must be gone before any async test runs."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser, service):
    opened = Tab(browser, service.url)
    yield opened
    opened.close()
