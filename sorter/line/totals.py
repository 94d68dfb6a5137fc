"""What a line has counted since it started."""

from collections import Counter
from dataclasses import dataclass, field

from sorter.core.items import ItemResult, Outcome, Verdict


@dataclass(slots=True)
class Totals:
    frames: int = 0
    dropped_frames: int = 0
    counted: int = 0
    outcomes: Counter[str] = field(default_factory=lambda: Counter({o.value: 0 for o in Outcome}))
    labels: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    bins: Counter[str] = field(default_factory=Counter)

    def count(self, verdict: Verdict) -> int:
        """Returns the item's number."""
        if verdict.label is not None:
            self.labels[verdict.label] += 1
        else:
            self.reasons[str(verdict.reason)] += 1
        self.counted += 1
        return self.counted

    def finish(self, result: ItemResult) -> None:
        self.outcomes[result.outcome.value] += 1
        if result.outcome is Outcome.FIRED and result.item.bin is not None:
            self.bins[result.item.bin] += 1
