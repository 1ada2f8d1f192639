import shutil

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs `chromium` on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Open an HTML file offline. The test fails if the page complains or asks for anything else."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    complaints = []

    def open_file(path):
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda ask: ask.url == path.as_uri() or complaints.append(ask.url))
        page.goto(path.as_uri())
        page.wait_for_selector("[aria-busy=true]", state="detached")
        return page

    yield open_file
    context.close()
    assert complaints == []
