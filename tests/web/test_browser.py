"""The console in real Chromium. SORTER_SCREENSHOTS names a folder for a picture of each page."""

import os
import re
import shutil

import pytest

from tests.rig import wait_for

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)> pêche & co"


@pytest.fixture(params=[(390, 844), (1280, 800)], ids=["phone", "desktop"])
def page(request):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport=dict(zip(("width", "height"), request.param, strict=True)))
        page.set_default_timeout(60_000)
        troubles = []
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda line: "Security Policy" in line.text and troubles.append(line))
        yield page
        browser.close()
        assert not troubles


def look(page, name):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    if folder := os.environ.get("SORTER_SCREENSHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def feed(page, rig, kind):
    page.get_by_label("The simulated belt carries").select_option(kind)
    counted = rig.status()["counted"]
    wait_for(lambda: rig.status()["counted"] > counted + 3)  # what was already on the belt


def teach(page, rig, kind, version):
    feed(page, rig, kind)
    page.get_by_label("Class name").fill(kind)
    press(page, "Start")
    boxes = page.get_by_role("checkbox")
    boxes.nth(8).wait_for()
    boxes.first.uncheck()
    look(page, "teach-lesson")
    press(page, "Teach the ticked")
    expect(page.locator("#report")).to_contain_text(f"Teaching report for default@{version}")
    look(page, "teach-report")
    press(page, "Put in force")
    expect(page.locator("#health")).to_contain_text(f"Sorting with default@{version}")


def test_from_an_empty_station_to_a_stranger_sorted_as_a_new_class(empty_station, page):
    rig, url = empty_station
    page.goto(url)
    expect(page.locator("#health")).to_contain_text("Nothing is taught yet")
    go(page, "Teach")
    page.get_by_label("Class name").wait_for()
    teach(page, rig, "washington apple", 1)
    teach(page, rig, "sunkist orange", 2)

    go(page, "Live")
    expect(page.locator("main")).to_contain_text("bin 2")
    feed(page, rig, "washington apple")
    expect(page.locator("main")).to_contain_text("bin 1")
    page.wait_for_function("document.querySelector('.camera img').naturalWidth === 640")
    feed(page, rig, "honey mango")
    unknown = rig.status()["reasons"].get("unknown", 0)
    wait_for(lambda: rig.status()["reasons"].get("unknown", 0) > unknown + 10)
    look(page, "live")

    go(page, "Review")
    page.locator("#results .open").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Rejected as unknown: unlike")
    look(page, "why")
    press(page, "Find similar")
    press(page, "Yes")
    page.get_by_role("button", name="No", exact=True).last.click()
    look(page, "similar")
    press(page, "Refine by my marks")
    expect(page.locator("main")).to_contain_text("refined by 2 marks")

    go(page, "Unknown items")
    group = page.locator("section", has_text="Looks like a new class").first
    group.get_by_label("Class, old or new").fill(MARKUP)
    look(page, "unknown")
    group.get_by_role("button", name="Teach the ticked").click()
    expect(page.locator("#health")).to_contain_text("Sorting with default@3")

    go(page, "Teach")
    page.get_by_label(MARKUP).select_option(label="bin 5")
    press(page, "Review the change")
    expect(page.locator("#report summary")).to_contain_text(re.compile(r"^[1-9]\d* of the last"))
    press(page, "Put in force")
    go(page, "Live")
    expect(page.locator("#classes")).to_contain_text(MARKUP)
    expect(page.locator(".bars").first).to_contain_text("bin 5")

    go(page, "Reports")
    expect(page.locator("main")).to_contain_text("Reject reasons")
    look(page, "reports")
    with page.expect_download() as download:
        go(page, "Download CSV")
    assert MARKUP in download.value.path().read_text("utf-8-sig")

    go(page, "Set up")
    page.get_by_text("bin 1", exact=True).click()
    press(page, "Test-fire")
    expect(page.get_by_role("alert")).to_contain_text("pause sorting first")
    press(page, "Pause")
    expect(page.locator("#health")).to_contain_text("Paused")
    page.get_by_label("Height").fill("400")
    press(page, "Save region")
    wait_for(lambda: rig.status()["region"] == [0, 0, 640, 400])
    expect(page.locator("main")).to_contain_text("best so far")
    look(page, "setup")

    rig.sorter("password", input="correct horse\n")
    wait_for(lambda: ".local" in rig.status()["console"])
    page.goto(f"{url}login")
    page.get_by_label("Password").fill("correct horse")
    look(page, "login")
    press(page, "Log in")
    expect(page.locator("#health")).to_contain_text("Paused")
    rig.stop()
