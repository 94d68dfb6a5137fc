"""Inspection, strictness, weights and reports, through the real command."""

import csv
import time

import pytest
from PIL import Image

from sorter.core.items import Item, ItemResult, Outcome, Reason, Size, Spot, Verdict
from sorter.core.settings.history import HistorySettings
from sorter.history.recorder import Recorder
from tests.cli.test_commands import lines
from tests.drawing import cutout, photo, photo_folder, spotted


def record_lot(data):
    """Of ten items: five pass in two grades, two are ejected as too small, three are flawed."""
    recorder, view = Recorder(data, HistorySettings(batch_s=0.05)), cutout("red", 50)
    good = Verdict("red", "red", 0.5)
    flawed = Verdict(None, "red", 1.4, Reason.FLAWED, "odd", None, 0.05, (Spot(3, -2, 6),))
    kinds = [(good, "=large", False)] * 3 + [(good, "small", False)] * 2
    kinds += [(good, None, True)] * 2 + [(flawed, None, True)] * 3
    for n, (verdict, grade, is_ejected) in enumerate(kinds):
        size, into = Size(120 - 5 * n, 80 - 3 * n, 7000 - 500 * n, 0.5), "jet" * is_ejected or None
        item = Item(n, n, 10, (0, 0), verdict, size, (view,), None, into, "x@1", grade=grade,
                    is_ejected=is_ejected)  # fmt: skip
        outcome = Outcome.FIRED if is_ejected else Outcome.PASSED
        recorder.add(ItemResult(item, outcome), time.time(), "lot", True)
    recorder.close(60)


def test_one_class_claims_no_rate_for_flaws_and_shows_where_they_are(sorter, tmp_path):
    folder = photo_folder(tmp_path / "photos", ["red"], 12)
    (report,) = lines(sorter("teach", folder, "--json"))
    assert (report["expected_wrong"], report["expected_escaped"]) == (None, None)
    assert "not known without bad examples" in " ".join(sorter("recipe", "show").stdout.split())
    Image.fromarray(spotted(photo("red", 99), 3)).save(file := tmp_path / "stained.png")
    (answer,) = lines(sorter("classify", file, "--json", "--pictures", tmp_path / "flaws"))
    assert answer["reason"] == "flawed" and answer["flaws"] and Image.open(answer["picture"]).width


def test_bad_examples_give_the_table_from_which_strictness_is_set(sorter, tmp_path):
    folder = photo_folder(tmp_path / "photos", ["red"], 12)
    (folder / "stained").mkdir()
    for n in range(4):
        Image.fromarray(spotted(photo("red", 90 + n))).save(folder / "stained" / f"{n}.png")
    assert "no class 'typo'" in sorter("teach", folder, "--bad", "typo", ok=False).stderr
    assert "none: a bad class" in sorter("teach", folder, "--bad", "stained").stdout
    (report,) = lines(sorter("teach", folder, "--bad", "stained", "--json"))
    assert (report["bad_classes"], report["expected_escaped"]) == (["stained"], 0)
    sorter("recipe", "set", "--class", "red", "--strictness", 2)
    (table,) = lines(sorter("strictness", "--json", "--picture", tmp_path / "plot.png"))
    lost = [setting["good_lost"] for setting in table["settings"]]
    assert (table["strictness"], table["good"], table["flawed"]) == (2, 12, 4)
    assert lost == sorted(lost) and lost[0] < lost[-1] and Image.open(tmp_path / "plot.png").width
    assert "good class" in sorter("recipe", "set", "--class", "red", "--bad", ok=False).stderr


def test_weighing_items_of_the_history(sorter, tmp_path):
    sorter("teach", photo_folder(tmp_path / "photos", ["red"]))
    record_lot(tmp_path / "data")
    assert "1207=153.5" in sorter("weigh", "red", "1=nan", ok=False).stderr
    assert "no item 99" in sorter("weigh", "red", "99=5", ok=False).stderr
    (answer,) = lines(sorter("weigh", "red", "1=140", "3=111", "5=85", "--json"))
    assert answer["weighed"] == 3 and answer["mean_error"] < 0.02


def test_a_lot_report_counts_what_was_blown_off(sorter, tmp_path):
    record_lot(tmp_path / "data")
    (lot,) = lines(sorter("report", "--by", "lot", "--json", "--items-csv", tmp_path / "items.csv"))
    assert [lot[key] for key in ("yield", "accepted_share", "defect_share")] == [0.7, 0.5, 0.5]
    assert lot["grades"] == {"=large": 3, "small": 2}
    assert lot["grade_sizes"]["=large"]["mean_length_mm"] == pytest.approx(57.5)
    with (tmp_path / "items.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["grade"] for row in rows[2:4]] == ["'=large", "small"] and len(rows) == 10
    assert (rows[-1]["reason"], float(rows[-1]["blemish_percent"])) == ("flawed", 5)
