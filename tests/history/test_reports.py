import csv
import io
import json
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest

from sorter.core.errors import SorterError
from sorter.history import records, reports
from sorter.store.history import schema, writing

START = datetime(2027, 1, 30)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Four days across the end of a month, in lots that come and go. The folder and the rows."""
    data, rng = tmp_path_factory.mktemp("history"), np.random.default_rng(0)
    rows = []
    for hours in np.sort(rng.uniform(0, 96, 1500)):
        label = [None, "pear", "fig"][rng.integers(3)]
        rows.append(
            schema.Row(
                time=(START + timedelta(hours=hours)).timestamp(), label=label,
                lot=["", "=b", "a 1"][rng.integers(3)], reason=None if label else "unknown",
                outcome=["fired", "passed", "late"][rng.integers(3)], is_ejected=label != "pear",
                length_px=rng.uniform(40, 90), mm_per_px=1, recipe=f"r{rng.integers(2)}@1",
            )
        )  # fmt: skip
    with schema.opened(data) as db:
        writing.add(db, [writing.Entry(row, None) for row in rows])
    return data, rows


def table(pieces):
    return list(csv.DictReader(io.StringIO(b"".join(pieces).decode("utf-8-sig"))))


@pytest.mark.parametrize("by", ["hour", "day", "month", "lot"])
@pytest.mark.parametrize(
    "given",
    [
        {},
        {"lot": "a 1"},
        {"shift": "22:00-6"},
        {"shift": "6-14", "since": START + timedelta(hours=9), "until": START + timedelta(3)},
    ],
)
def test_every_form_of_a_report_agrees_with_counting_the_items(history, by, given):
    data, rows = history
    wanted, expected, accepted = records.checked_filter(**given), Counter(), Counter()
    hours = {"22:00-6": [22, 23, 0, 1, 2, 3, 4, 5], "6-14": range(6, 14)}.get(given.get("shift"))
    for row in rows:
        when = datetime.fromtimestamp(row.time)
        is_in = given.get("since", START) <= when < given.get("until", datetime.max)
        if is_in and row.lot == given.get("lot", row.lot) and when.hour in (hours or range(24)):
            day = when - timedelta(hours=hours[0] if hours else 0)
            names = {"hour": f"{when:%F %H}:00", "day": f"{day:%F}", "month": f"{day:%Y-%m}"}
            expected[period := names.get(by, row.lot)] += 1
            accepted[period] += row.label == "pear" and row.outcome != "late"

    full, brief = (
        json.loads(b"".join(reports.as_json(data, wanted, by))),
        reports.overview(data, wanted, by),
    )
    for report in (full, brief):
        assert [(p["period"], p["items"], p["accepted_share"]) for p in report["periods"]] == [
            (name, count, accepted[name] / count) for name, count in sorted(expected.items())
        ]
        assert report["all"]["items"] == expected.total()
    assert full["all"] == brief["all"]
    lines = table(reports.as_csv(reports.read_totals(data, wanted, by), by, wanted.lot))
    assert sum(int(line["items"]) for line in lines) == expected.total()
    assert len(table(reports.items_csv(data, wanted))) == expected.total()
    if "lot" in given:
        assert {line["lot"] for line in lines} == {"a 1"}


@pytest.mark.parametrize("shift", ["6", "6:30-14", "25-3", "night"])
def test_a_shift_is_two_whole_hours(shift):
    with pytest.raises(SorterError, match="two whole hours"):
        records.checked_filter(shift=shift)


def test_a_report_says_when_it_covers_more_than_was_asked(history, sorter):
    done = sorter(
        "report", "--data", history[0], "--json", "--by", "hour", "--until", "2027-01-30T01:30"
    )
    assert "up to 2027-01-30 02:00" in done.stderr and len(done.stdout.splitlines()) == 2
