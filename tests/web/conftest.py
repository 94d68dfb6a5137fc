import shutil

import pytest

from tests.rig import Rig, wait_for

pytest.register_assert_rewrite("tests.web.pages")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Opens an address on a phone of its own, or on another screen."""
    pages, troubles = [], []

    def open_one(url, size=(390, 844)):
        pages.append(page := browser.new_page(viewport={"width": size[0], "height": size[1]}))
        page.set_default_timeout(60_000)
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda line: "Security Policy" in line.text and troubles.append(line))
        page.goto(url)
        return page

    yield open_one
    for page in pages:
        page.context.close()
    assert not troubles


@pytest.fixture
def empty_station(tmp_path):
    """`sorter demo --console` with nothing taught, and its address."""
    rig = Rig(tmp_path)
    rig.start("-m", "sorter", "demo", "--console", "--no-taught", "--port", "0", health="waiting")
    yield rig, wait_for(lambda: rig.status().get("console"))
    rig.kill()
