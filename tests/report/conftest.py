import shutil
from dataclasses import replace

import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from tests.report.names import AWKWARD

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    """One for each module: Playwright occupies the thread's event loop, which Dask needs too."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs `chromium` on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Open an HTML file offline. The test fails if the page complains or asks for anything else."""
    contexts, complaints = [], []

    def answer(dialog):
        """A question gets a yes. An alert can only come from a name that was run as a script."""
        if dialog.type != "confirm":
            complaints.append(dialog.message)
        dialog.accept()

    def open_file(path, width=1280, beside=(), same_browser_as=None):
        """Under 600 pixels wide, it is a phone with a touch screen. It may load files from the
        folders that are named `beside` it."""
        allowed = tuple(f"{(path.parent / folder).as_uri()}/" for folder in beside)

        def check(request):
            address = request.url.partition("#")[0]
            if address != path.as_uri() and not address.startswith(allowed):
                complaints.append(request.url)

        phone = {"has_touch": True, "is_mobile": True} if width < 600 else {}
        viewport = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=viewport, offline=True, **phone))
        page = (same_browser_as.context if same_browser_as else contexts[-1]).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", answer)
        page.on("request", check)
        page.goto(path.as_uri())
        page.wait_for_selector("[aria-busy=true]", state="detached")
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Synthetic facades whose folder, photos and classes have awkward names."""
    folder = tmp_path_factory.mktemp("data") / "&lt;a &amp; 'b'"
    write_dataset(folder, 3, 9, shape=(72, 96))
    mapping = dict(zip(("car", "door", "road", "sky", "vegetation"), AWKWARD, strict=True))
    data = gf.open_dataset(folder, split="all", mapping=mapping)
    return data.subset(replace(s, name=f"{AWKWARD[i % 2]}{i}") for i, s in enumerate(data))


@pytest.fixture(scope="session")
def model(data):
    return gf.train(data.subset(data.samples[:3]), "paper")
