"""Changing full boxes in the console."""

from sorter.store.boxes import Ledger, StoredBox, write_ledger
from tests.rig import Rig, wait_for
from tests.web.pages import look, says


def test_a_double_tap_changes_only_the_box_that_its_button_names(tmp_path, open_page):
    rig = Rig(tmp_path)
    batch = {"name": "pairs", "gates": ["a", "low"], "items": 2}
    rig.configure(console={"port": 0}, routes=[], batches=[batch])
    rig.data.mkdir()
    full = tuple(StoredBox(gate=gate, count=2, is_full=True) for gate in batch["gates"])
    write_ledger(rig.data, Ledger(boxes=full))
    try:
        rig.start(health="fault")
        page = open_page(wait_for(lambda: rig.status()["console"]))
        says(page, "#health", "every box is full")
        says(page, "#notes", "The box at low is changed")
        look(page, "boxes")
        page.evaluate("{ const now = performance.now(); performance.now = () => now; }")
        page.get_by_role("button", name="The box at low is changed").click()
        page.get_by_role("button", name="The box at a is changed").click()
        says(page, "#toast", "The box at low now counts as empty")
        status = rig.status()
        assert [box["count"] for box in status["batches"]] == [2, 0]
        assert status["fault"] is None and "a box is full: a" in status["warnings"]
    finally:
        rig.kill()
