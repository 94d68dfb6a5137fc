"""The write budget, the cap, a full disk and a damaged file."""

import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from sorter.core.items import Item, ItemResult, Outcome, Size, Verdict
from sorter.core.settings.history import HistorySettings
from sorter.history import records, reports
from sorter.history.budget import PictureBudget
from sorter.history.recorder import Recorder, stored_picture
from sorter.history.search import Collection
from sorter.store.history import schema, writing
from sorter.store.history.mending import mend
from sorter.store.history.reading import Filter
from tests.history.test_history import NOON, VIEWS, record
from tests.rig import wait_for


def with_pictures(data):
    with schema.readable(data) as db:
        query = (
            "SELECT id, label, length(png) FROM items JOIN pictures USING (id) WHERE file IS NULL"
        )
        return db.execute(query).fetchall()


def counted(data):
    return reports.summary(reports.read_totals(data, Filter(), "lot"))["items"]


def add_one(recorder):
    item = Item(
        1, 1, 1, (0, 0), Verdict("red"), Size(9, 9, 9), (VIEWS["red"][0],), None, None, "x@1"
    )
    recorder.add(ItemResult(item, Outcome.PASSED), NOON.timestamp(), "", True)


@pytest.mark.parametrize(("reject_share", "least_rejects_kept"), [(0.02, 1), (0.5, 0.08)])
def test_no_day_exceeds_the_budget_and_rejects_come_first(reject_share, least_rejects_kept):
    rng, budget = np.random.default_rng(0), PictureBudget(1000 * 100)
    times_s = 1e9 + np.sort(rng.uniform(0, 3 * 86400, 30_000))
    is_reject, is_kept = rng.random(len(times_s)) < reject_share, np.zeros(len(times_s), bool)
    for n, time_s in enumerate(times_s):
        if budget.allows(time_s, is_reject[n]):
            budget.spend(100)
            is_kept[n] = True
    kept_s = times_s[is_kept]
    in_a_day = np.searchsorted(kept_s, kept_s + 86400) - np.arange(len(kept_s))
    assert 700 < in_a_day.max() <= 1002
    assert is_kept[is_reject].mean() >= least_rejects_kept
    assert is_kept[~is_reject & (times_s > times_s[-1] - 86400)].sum() > 50


def test_every_row_is_kept_when_the_budget_is_spent_even_across_a_restart(tmp_path):
    record(tmp_path, (60, "red", "red", 0, ""), pictures_mb_per_day=1)
    accepted = len(with_pictures(tmp_path))
    record(tmp_path, (20, "red", "red", 0, ""), (5, "green", None, 0, ""), pictures_mb_per_day=1)
    assert 5 < accepted < 60
    assert [label for _, label, _ in with_pictures(tmp_path)] == ["red"] * accepted + [None] * 5
    assert len(records.page(tmp_path, Filter(), None, 999)) == counted(tmp_path) == 85
    assert len(Collection(tmp_path).search(1, Filter(label="red"), 99)) == accepted - 1


def test_indexed_pictures_beyond_the_cap_leave_the_line_its_newest_and_say_so(tmp_path):
    picture = stored_picture(VIEWS["red"][0])
    with schema.opened(tmp_path) as db:
        writing.add(db, [writing.Entry(schema.Row(file=str(n)), picture) for n in range(300)])
    recorder = Recorder(tmp_path, HistorySettings(max_mb=1, batch_s=0.05))
    for _ in range(100):
        add_one(recorder)
    recorder.close(60)
    kept = with_pictures(tmp_path)
    assert kept[-1][0] == 400 and 0.2e6 < sum(size for *_, size in kept) < 0.3e6
    assert len(records.page(tmp_path, Filter(), None, 999)) == 400
    assert "past its limit of 1 MB" in recorder.warning


def test_report_and_search_work_where_nothing_can_be_written(tmp_path):
    record(tmp_path, (3, "red", "red", 0, "A"))
    for command, expected in (("report", "3 items"), ("search --like-item 1", "fired")):
        done = subprocess.run(
            [sys.executable, "-m", "sorter", *command.split(), "--data", tmp_path],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
            capture_output=True, text=True,
        )  # fmt: skip
        assert expected in done.stdout, done.stderr


def test_reading_creates_nothing(tmp_path, sorter):
    assert "no such data folder" in sorter("report", "--data", tmp_path / "typo", ok=False).stderr
    assert not records.page(tmp_path, Filter()) and not counted(tmp_path)
    assert not list(tmp_path.iterdir())


def damage(data, table):
    """Overwrites a page in the middle of a table."""
    file = data / schema.FILE_NAME
    with closing(sqlite3.connect(file)) as db:
        (root,) = db.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]
        ).fetchone()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with file.open("r+b") as raw:
        raw.seek((root - 1) * 4096)
        page = raw.read(4096)
        cell = int.from_bytes(page[12 + int.from_bytes(page[3:5]) // 2 * 2 :][:2])
        raw.seek((int.from_bytes(page[cell : cell + 4]) - 1) * 4096)
        raw.write(b"\xff" * 4096)


def test_mending_loses_only_what_is_damaged_and_the_line_records_on(tmp_path):
    record(tmp_path, *[(1, "red", "red", hour, "A") for hour in range(400)])
    assert mend(tmp_path) == (None, 400, 400)
    recorder = Recorder(tmp_path, HistorySettings(batch_s=0.05))
    add_one(recorder)
    wait_for(lambda: counted(tmp_path) == 401)
    for table in ("items", "totals", "vectors"):
        damage(tmp_path, table)
    for read in (lambda: records.page(tmp_path, Filter(), None, 999), lambda: counted(tmp_path)):
        with pytest.raises(schema.DamagedHistoryError, match=r"history\.sqlite is damaged"):
            read()
    damaged, items, pictures = mend(tmp_path)
    assert damaged.exists() and 350 < items == pictures < 401 and 300 < counted(tmp_path) < 401
    add_one(recorder)
    recorder.close(60)
    assert records.page(tmp_path, Filter())[0].id == 402 and not recorder.warning
    assert len(Collection(tmp_path).search(402, Filter(), 999)) == items


def test_a_file_that_is_no_database_names_its_remedy(tmp_path, sorter):
    (tmp_path / schema.FILE_NAME).write_bytes(b"junk" * 5000)
    told = sorter("report", "--data", tmp_path, ok=False).stderr
    assert "history.sqlite is damaged" in told and "sorter mend-history" in told
    assert "Saved 0 items" in sorter("mend-history", "--data", tmp_path).stdout
    assert not counted(tmp_path)
