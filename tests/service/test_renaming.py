"""A class is renamed while goods flow."""

from sorter.history import reports
from sorter.store.history.reading import Filter
from sorter.teaching import edits
from sorter.teaching.recipes import Recipes
from tests.rig import wait_for


def test_counts_route_and_lesson_stay_with_the_class_and_nothing_warns(virtual):
    recipes, line = Recipes(virtual.data), virtual.start()._station.settings
    virtual.ask("set_lot", name="A")
    key = virtual.ask("start_lesson", label="red")["key"]
    counted = wait_for(lambda: virtual.status()["lot_counts"]["classes"].get("red"))
    title = recipes.change(lambda m: edits.rename(m, "red", "disc", line), "").recipe.title
    wait_for(lambda: virtual.status()["recipe"] == title)
    wait_for(lambda: virtual.status()["bins"]["a"] > counted + 2)
    status = virtual.status()
    assert status["labels"] == {"disc": status["counted"]} and not status["warnings"]
    assert status["lot_counts"]["classes"] == {"disc": status["bins"]["a"]}
    taught = virtual.ask("finish_lesson", key=key, ids=virtual.ask("lesson")["ids"])
    assert list(taught["classes"]) == ["disc"]
    virtual.stop()
    whole = reports.summary(reports.read_totals(virtual.data, Filter(), "lot"))
    assert whole["classes"] == {"disc": whole["items"]}
    assert virtual.start().status()["lot_counts"]["classes"] == whole["classes"]
