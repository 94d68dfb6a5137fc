"""Counts, yield, reject reasons and sizes, by lot or period."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from sorter.core.items import Outcome, Reason
from sorter.store.history import reading, schema
from sorter.store.history.reading import Filter, Total

_CSV_COLUMNS = ("class", "reason", "outcome", "bin", "items", "mean_length_mm", "mean_width_mm")
_ITEM_COLUMNS = (
    *("id", "time", "lot", "class", "grade", "reason", "detail", "distance", "outcome", "bin"),
    *("length_mm", "width_mm", "area_mm2", "weight_g", "blemish_percent", "recipe"),
)
_DONE, _DEFECTS = (Outcome.FIRED, Outcome.PASSED), (Reason.FLAWED, Reason.UNKNOWN)


def read_totals(data: Path, wanted: Filter, period: str) -> list[Total]:
    with schema.opened(data) as db:
        return reading.totals(db, wanted, period)


def known_lots(data: Path) -> list[str]:
    with schema.opened(data) as db:
        return reading.lots(db)


def by_period(totals: Iterable[Total]) -> list[dict[str, Any]]:
    periods = defaultdict(list)
    for total in totals:
        periods[total.period].append(total)
    return [{"period": period} | summary(own) for period, own in sorted(periods.items())]


def summary(totals: Sequence[Total]) -> dict[str, Any]:
    """Yield is the share that was recognised and then went where its class is routed.

    Of those, the accepted were not sent to the reject gate. Defects are the flawed, the unknown,
    and the recognised that were sent there.
    """
    items = sum(total.items for total in totals)
    good = sum(t.items for t in totals if t.label and t.outcome in _DONE)
    accepted = sum(t.items for t in totals if t.label and t.outcome in _DONE and not t.is_ejected)
    defects = sum(t.items for t in totals if t.reason in _DEFECTS or (t.label and t.is_ejected))
    is_known = items and all(total.is_ejected != schema.UNRECORDED for total in totals)
    return {
        "items": items,
        "yield": good / items if items else None,
        "accepted_share": accepted / items if is_known else None,
        "defect_share": defects / items if is_known else None,
        "grades": _count(totals, "grade"),
        "classes": _count(totals, "label"),
        "reasons": _count(totals, "reason"),
        "outcomes": _count(totals, "outcome"),
        "bins": _count([t for t in totals if t.outcome == Outcome.FIRED], "bin"),
        "sizes": _sizes_by(totals, "label"),
        "grade_sizes": _sizes_by(totals, "grade"),
    }


def as_csv(totals: Iterable[Total], period: str) -> bytes:
    """With the mark that makes Excel read it as UTF-8."""
    lines = defaultdict(list)
    for total in totals:
        lines[total[:6]].append(total)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow((period, *_CSV_COLUMNS, "grade"))
    for (*names, grade), own in sorted(lines.items()):
        sizes = _sizes(own)
        means = (sizes.get(column, "") for column in _CSV_COLUMNS[-2:])
        items = sum(total.items for total in own)
        writer.writerow((*map(_as_text, names), items, *means, _as_text(grade)))
    return text.getvalue().encode("utf-8-sig")


def items_csv(data: Path, wanted: Filter) -> Iterator[bytes]:
    """One row an item, oldest first, a little at a time."""
    yield ",".join(_ITEM_COLUMNS).encode("utf-8-sig") + b"\r\n"
    after = 0
    while True:
        with schema.opened(data) as db:
            rows = reading.oldest_first(db, wanted, after, 500)
        if not rows:
            return
        text, after = io.StringIO(), rows[-1].id
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            when = f"{datetime.fromtimestamp(row.time):%Y-%m-%d %H:%M:%S}"
            known = row.size.fields() | {"time": when, "class": row.label}
            cells = (known.get(column, getattr(row, column, None)) for column in _ITEM_COLUMNS)
            writer.writerow(
                round(cell, 3) if isinstance(cell, int | float) else _as_text(cell or "")
                for cell in cells
            )
        yield text.getvalue().encode()


def _as_text(cell: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def _count(totals: Iterable[Total], column: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for total in totals:
        counts[getattr(total, column)] += total.items
    return {name: count for name, count in counts.most_common() if name}


def _sizes_by(totals: Iterable[Total], column: str) -> dict[str, dict[str, Any]]:
    named = defaultdict(list)
    for total in totals:
        named[getattr(total, column)].append(total)
    return {name: sizes for name, own in sorted(named.items()) if name and (sizes := _sizes(own))}


def _sizes(totals: Iterable[Total]) -> dict[str, Any]:
    sized = [total for total in totals if total.size_step != schema.UNSIZED]
    steps: Counter[int] = Counter()
    for total in sized:
        steps[total.size_step] += total.items
    if not steps:
        return {}
    return {
        "mean_length_mm": round(sum(total.length_mm for total in sized) / steps.total(), 1),
        "mean_width_mm": round(sum(total.width_mm for total in sized) / steps.total(), 1),
        "lengths": [
            {
                "from_mm": round(schema.SIZE_STEP**step, 1),
                "to_mm": round(schema.SIZE_STEP ** (step + 1), 1),
                "items": count,
            }
            for step, count in sorted(steps.items())
        ],
    }
