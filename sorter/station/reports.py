"""Counts, yield, reject reasons and sizes, by lot or period."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sorter.core.items import Outcome
from sorter.store.history import reading, schema
from sorter.store.history.reading import Filter, Total

_CSV_COLUMNS = ("class", "reason", "outcome", "bin", "items", "mean_length_mm", "mean_width_mm")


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
    """Yield is the share that was recognised and then went where its class is routed."""
    items = sum(total.items for total in totals)
    good = sum(t.items for t in totals if t.label and t.outcome in (Outcome.FIRED, Outcome.PASSED))
    classes = defaultdict(list)
    for total in totals:
        classes[total.label].append(total)
    return {
        "items": items,
        "yield": good / items if items else None,
        "classes": _count(totals, "label"),
        "reasons": _count(totals, "reason"),
        "outcomes": _count(totals, "outcome"),
        "bins": _count([t for t in totals if t.outcome == Outcome.FIRED], "bin"),
        "sizes": {name: sizes for name, own in sorted(classes.items()) if (sizes := _sizes(own))},
    }


def as_csv(totals: Iterable[Total], period: str) -> bytes:
    """With the mark that makes Excel read it as UTF-8."""
    lines = defaultdict(list)
    for total in totals:
        lines[total[:5]].append(total)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow((period, *_CSV_COLUMNS))
    for names, own in sorted(lines.items()):
        sizes = _sizes(own)
        means = (sizes.get(column, "") for column in _CSV_COLUMNS[-2:])
        writer.writerow((*map(_as_text, names), sum(total.items for total in own), *means))
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def _count(totals: Iterable[Total], column: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for total in totals:
        counts[getattr(total, column)] += total.items
    return {name: count for name, count in counts.most_common() if name}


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
