import shutil

import pytest

from tests.api.bench.conftest import bench, command, data, quick  # noqa: F401
from tests.report.explorer.driver import Explorer

QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")


# Not for the session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def explore(chromium):
    """Opens a run folder's page. The test fails if the page logs an error, or asks for anything but files."""
    page, faults = chromium.new_page(viewport={"width": 1440, "height": 900}, offline=True), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield lambda run: Explorer(page, run, faults)
    page.close()
    assert not faults
