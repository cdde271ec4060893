import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.wire import PATIENCE

expect.set_options(timeout=1000 * PATIENCE)


# Not for the whole session: while Playwright runs, its event loop keeps other tests from starting theirs.
@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("needs Debian's chromium")
    with sync_playwright() as playwright:
        # The browser itself may reach nothing but loopback.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=[offline])


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a dialog, a breach of the policy or a request to elsewhere."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("dialog", faults.append)
        tab.on(
            "console",
            lambda said: re.search("Policy|Trusted|TypeError|ReferenceError", said.text) and faults.append(said.text),
        )
        tab.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
        yield tab
    assert faults == []


@pytest.fixture
def visit(project, page):
    def sign_in(name="Servers"):
        page.goto(project.json("ui")["url"])
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    return sign_in
