"""What has gone through in each lot, with what the history holds of it from before."""

import contextlib
from collections import Counter
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.items import ItemResult, Outcome
from sorter.history import reports
from sorter.store.history.reading import Filter

_MOST_LOTS = 50  # those before are in the history by now
_COUNTS = "classes", "reasons", "outcomes", "bins"
Counts = dict[str, Counter[str]]


class Lots:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._counts: dict[str, Counts] = {}

    def begin(self, lot: str) -> None:
        """Before any item is counted in it. This reads the disk."""
        if not lot or lot in self._counts:
            return
        counts: Counts = {key: Counter() for key in _COUNTS}
        with contextlib.suppress(SorterError, OSError):  # the recorder warns of a bad history
            before = reports.summary(reports.read_totals(self._data, Filter(lot=lot), "lot"))
            counts = {key: Counter(before[key]) for key in _COUNTS}
        self._counts = dict([*self._counts.items(), (lot, counts)][-_MOST_LOTS:])

    def add(self, lot: str, result: ItemResult) -> None:
        if (counts := self._counts.get(lot)) is None:
            return
        item, label = result.item, result.item.verdict.label
        counts["classes" if label else "reasons"][label or str(item.verdict.reason)] += 1
        counts["outcomes"][result.outcome.value] += 1
        if result.outcome is Outcome.FIRED and item.bin:
            counts["bins"][item.bin] += 1

    def fields(self, lot: str) -> dict[str, dict[str, int]] | None:
        counts = self._counts.get(lot)
        return {key: dict(own) for key, own in counts.items()} if counts else None
