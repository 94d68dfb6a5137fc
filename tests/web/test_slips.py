"""Double taps, pages left halfway, two phones at once, and faults: nothing may be lost."""

import re

import pytest

from sorter.teaching import edits
from sorter.teaching.recipes import Recipes
from tests.drawing import examples
from tests.rig import Rig, wait_for
from tests.web.pages import answer, expect, go, lesson, look, press, says


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("slips"))
    rig.configure(console={"port": 0}, routes=[])
    Recipes(rig.data).add_examples(examples())
    rig.start()
    yield rig, wait_for(lambda: rig.status()["console"])
    rig.kill()


@pytest.fixture
def recipes(station):
    """The first version is in force, and there is no draft."""
    recipes = Recipes(station[0].data)
    recipes.use(recipes.store.find("default@1"))
    if draft := recipes.standing("default").draft:
        recipes.discard(draft)
    return recipes


def test_two_phones_add_up_their_routes_and_a_stale_one_is_refused(station, recipes, open_page):
    one, other = (open_page(f"{station[1]}#teach") for _ in range(2))
    other.get_by_label("green goes").wait_for()
    other.route("**/standing*", lambda request: request.abort())  # as if asleep in a pocket
    one.get_by_label("red goes").select_option(label="to a")
    says(one, "#draft", "red goes to a")
    other.get_by_label("red goes").select_option(label="to low")
    says(other, "#toast", "Someone has meanwhile sent red to a")
    says(other, "#draft", "red goes to a")
    one.get_by_label("green goes").select_option(label="to low")
    says(one, "#draft", "green goes to low")
    press(other, "Put in force")  # what it shows is not what there is
    says(other, "#toast", "Someone else changed")
    says(other, "#draft", "green goes to low")
    press(other, "Put in force")
    expect(one.locator("#draft")).to_have_count(0)
    routes = recipes.store.manifest(recipes.store.active()).routes
    assert [(route.label, route.gate) for route in routes] == [("red", "a"), ("green", "low")]


def test_a_lesson_keeps_its_ticks_and_its_recipe_when_its_page_is_left(station, recipes, open_page):
    page = open_page(f"{station[1]}#teach")
    press(page, "New recipe")
    page.get_by_label("Name", exact=True).fill("discs")
    answer(page, "Start it")
    lesson(page, "disc", 2).first.uncheck()
    go(page, "Live")
    wait_for(lambda: len((now := station[0].ask("lesson"))["ticked"]) < len(now["ids"]))
    page = open_page(f"{station[1]}#teach")
    says(page, "#lesson", "for the recipe discs")
    expect(page.locator("#lesson").get_by_role("checkbox").nth(1)).to_be_checked()
    expect(page.locator("#lesson").get_by_role("checkbox").first).not_to_be_checked()
    press(page, "Teach the ticked")
    says(page, "#draft", re.compile("Draft of discs.*disc is new"))
    assert recipes.working("default").labels == ["green", "red"]


def test_two_taps_roll_back_one_step_and_never_into_another_product(station, recipes, open_page):
    recipes.add_examples(examples(["yellow"]), name="other")
    recipes.use(recipes.store.find("default"))
    title = recipes.change(lambda m: edits.rename(m, "red", "rot"), "").recipe.title
    page = open_page(f"{station[1]}#teach")
    page.get_by_role("button", name="Roll back").dblclick()
    says(page, "dialog", re.compile(f"from {title} to default@1.*rot is renamed red"))
    assert recipes.store.active().title == title
    page.get_by_role("button", name="Go back").dblclick()
    says(page, "#health", "Sorting with default@1")
    says(page, "#recipe", "default@1 is in force")
    assert recipes.store.active().title == "default@1"


def test_two_taps_on_pause_leave_it_paused(station, open_page):
    rig, url = station
    page = open_page(url)
    press(page, "Pause")
    says(page, "#pause", "Resume")
    page.locator("#pause").click(force=True)
    expect(page.locator("#pause")).to_be_enabled()
    assert rig.status()["paused"]
    press(page, "Resume")
    wait_for(lambda: not rig.status()["paused"])


def test_a_lot_shows_on_every_phone_with_its_own_counts(station, open_page):
    rig, url = station
    one, other = open_page(url), open_page(url)
    says(other, "#counts", "Since the station started")
    one.get_by_label("Next lot").fill("A 17")
    one.keyboard.press("Enter")
    says(other, "#lot", "Lot A 17 is running")
    press(one, "Start lot")  # with nothing typed
    says(other, "#counts", re.compile(r"In lot A 17[2-9]items"))
    look(other, "live")
    status = rig.status()
    assert status["lot"] == "A 17"
    assert sum(status["lot_counts"]["outcomes"].values()) < sum(status["outcomes"].values())
    press(other, "End lot")
    answer(other, "End it")
    says(one, "#lot", "No lot is running")


def test_a_fault_says_what_to_do_and_the_picture_is_not_called_good(station, open_page):
    rig, url = station
    page = open_page(f"{url}#setup")
    says(page, "main", "best so far")
    rig.switch("dark", True)
    says(page, "#notes", "uncover the lens")
    expect(page.locator("main")).not_to_contain_text("The picture is good")
    look(page, "fault")
    rig.switch("dark", False)
    says(page, "#health", "Sorting")


def test_a_stale_form_cannot_erase_another_phones_gate(station, open_page):
    rig, url = station
    rig.ask("pause")
    page = open_page(f"{url}#setup/machine")
    press(page, "Add a gate")
    for label, value in (("Name", "mine"), ("Pin", "22"), ("Distance, mm", "600")):
        page.get_by_label(label, exact=True).fill(value)
    now = rig.ask("machine")
    gates = [*now["values"]["gates"], {"name": "theirs", "pin": 23, "distance_mm": 700}]
    rig.ask("set_machine", values={"gates": gates}, revision=now["revision"], note="gate theirs")
    press(page, "Save")
    says(page, "#toast", "Someone else has changed the machine")
    assert [gate["name"] for gate in rig.ask("machine")["gates"]] == ["a", "low", "theirs"]
    rig.ask("test_fire", gate="theirs")
    wait_for(lambda: rig.levels(23) == [0, 1, 0])
    rig.ask("undo_machine", revision=rig.ask("machine")["revision"])
    rig.ask("resume")


def test_damaged_recipes_are_a_fault_with_a_way_out(tmp_path, open_page):
    rig = Rig(tmp_path)
    rig.configure(console={"port": 0})
    rig.data.mkdir()
    (rig.data / "recipes.sqlite").write_bytes(b"not a database" * 500)
    try:
        rig.start(health="fault")
        page = open_page(wait_for(lambda: rig.status()["console"]) + "#teach")
        says(page, "#health", "recipes.sqlite is damaged")
        press(page, "Start anew")
        says(page, "#health", "Nothing is taught yet")
        assert len(list(rig.data.glob("damaged-*-recipes.sqlite"))) == 1
    finally:
        rig.kill()
