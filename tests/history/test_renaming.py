import time
from datetime import datetime

from sorter.history import records, reports
from sorter.store.history import schema, writing
from sorter.store.history.reading import Filter
from sorter.store.history.renaming import rename_class

NOON = datetime(2027, 3, 1, 12).timestamp()


def add(data, *rows):
    with schema.opened(data) as db:
        usual = {"time": NOON, "outcome": "passed", "length_px": 100, "mm_per_px": 1}
        writing.add(db, [writing.Entry(schema.Row(**usual | row), None) for row in rows])


def totals(data):
    return reports.summary(reports.read_totals(data, Filter(), "day"))


def test_a_merge_adds_up_and_leaves_other_recipes_alone(tmp_path):
    add(
        tmp_path,
        {"label": "colour", "nearest": "colour", "recipe": "fruit@1", "length_px": 102},
        {"label": "pear", "recipe": "fruit@12"},
        {"label": "colour", "recipe": "fruit@2@1"},
        {"nearest": "colour", "detail": "unlike colour in colour", "recipe": "fruit@1"},
        {"nearest": "fig", "detail": "between fig and colour", "recipe": "fruit@1"},
        {"confirmed": "colour"},
    )
    for _ in range(2):
        rename_class(tmp_path, "fruit", "colour", "pear")
        rows = records.page(tmp_path, Filter())[::-1]
        assert [row.confirmed or row.label for row in rows] == [
            "pear", "pear", "colour", None, None, "pear",
        ]  # fmt: skip
        assert (rows[3].nearest, rows[3].detail) == ("pear", "unlike pear in colour")
        assert rows[4].detail == "between fig and pear"
        assert totals(tmp_path)["classes"] == {"pear": 2, "colour": 1}
        assert totals(tmp_path)["sizes"]["pear"]["mean_length_mm"] == 101


def test_totals_that_name_no_recipe_follow_unless_the_rows_show_another(tmp_path):
    add(
        tmp_path,
        *[{"label": "paer", "recipe": "fruit@1"}] * 5000,
        {"label": "paer", "recipe": "other@1", "time": NOON + 3600},
    )
    with schema.opened(tmp_path) as db:
        db.execute("UPDATE totals SET recipe = ''")
    rename_class(tmp_path, "fruit", "paer", "pear")
    assert totals(tmp_path)["classes"] == {"pear": 5000, "paer": 1}
    assert [row.id for row in records.page(tmp_path, Filter(label="paer"))] == [5001]


def test_items_counted_before_the_line_followed_take_the_new_name_when_they_arrive(tmp_path):
    now = time.time()
    rename_class(tmp_path, "fruit", "paer", "pear")
    late = {"label": "paer", "recipe": "fruit@1", "time": now + 1}
    add(tmp_path, late, late | {"recipe": "other@1"}, late | {"time": now + 600})
    assert [row.label for row in records.page(tmp_path, Filter())] == ["paer", "paer", "pear"]
    assert totals(tmp_path)["classes"] == {"paer": 2, "pear": 1}


def test_a_cleared_label_reads_as_the_line_decided(tmp_path):
    add(tmp_path, {"label": "fig", "confirmed": "paer"}, {"confirmed": "paer"})
    with schema.opened(tmp_path) as db:
        writing.clear_confirmed(db, [1, 99])
    assert [records.fields(r)["label"] for r in records.page(tmp_path, Filter())] == ["paer", "fig"]
