"""Whether the gates may fire."""

from collections.abc import Callable

from sorter.detection.blind_check import TOO_SMALL
from sorter.line.batches import BOXES_FULL, Batches
from sorter.line.faults import ESCAPE, Faults

# These drop `ready`, but holding the gates would only let more items go wrong.
_GATES_GO_ON = ESCAPE, TOO_SMALL, BOXES_FULL


class Interlock:
    """`stand_down(note)` is called for as long as they may not."""

    def __init__(self, batches: Batches, stand_down: Callable[[str], None]) -> None:
        self._batches, self._stand_down = batches, stand_down
        self.faults = Faults()
        self.fault: str | None = None
        self.held_for: str | None = None

    @property
    def stopped_by(self) -> str | None:
        return self.held_for or (None if self.fault in _GATES_GO_ON else self.fault)

    def hold(self, note: str | None) -> None:
        self.held_for = note
        if note is not None:
            self._stand_down(note)

    def check(self, standing: str | None) -> None:
        """Take the worst of this fault, those that passed a moment ago, and full boxes."""
        self.set(self.faults.worst(standing) or self._batches.fault)

    def set(self, fault: str | None) -> None:
        self.fault = fault
        if fault is not None:
            self.faults.record(fault)
            if self.stopped_by is not None:
                self._stand_down(fault)
