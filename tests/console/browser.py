"""Chromium, with tabs that fail their test on a script error, a CSP violation or a stray request."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}

expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    assert path, f"The console's tests need one of {NAMES} on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


class Tab:
    def __init__(self, browser, url, **options):
        self.url, self.faults, self._expected = url, [], []
        self.context = browser.new_context(**{"viewport": DESKTOP} | options)
        self.page = page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type in ("error", "warning") and self.faults.append(line.text))
        page.on("request", lambda sent: url in sent.url or self.faults.append(f"Requested {sent.url}"))

    def expects(self, pattern):
        """Chromium logs every refused request as an error."""
        self._expected.append(pattern)

    def go(self, route=""):
        self.page.goto(f"{self.url}/console#/{route}")
        return self.page

    def sign_in(self, user, route=""):
        self.go(route).get_by_label("Key").fill(user.key)
        self.page.get_by_label("User").fill(user.user_id)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        return self.page

    def close(self):
        faults = [fault for fault in self.faults if not any(re.search(p, fault) for p in self._expected)]
        self.context.close()
        assert faults == []
