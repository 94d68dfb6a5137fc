"""Whether the gates may fire."""

from collections.abc import Callable

from sorter.core.faults import Fault, worst
from sorter.line.batches import Batches
from sorter.line.passing_faults import PassingFaults

_MOST_LISTED = 50


class Interlock:
    """Holds the governing fault. `stand_down(note)` is called for as long as no gate may fire."""

    def __init__(self, batches: Batches, stand_down: Callable[[str], None]) -> None:
        self._batches, self._stand_down = batches, stand_down
        self.passing = PassingFaults()
        self.raised: dict[str, None] = {}  # causes, in the order in which each first came
        self.fault: Fault | None = None
        self.held_for: str | None = None

    @property
    def stopped_by(self) -> str | None:
        """Why no gate may fire now."""
        fault = self.fault
        return self.held_for or (fault.cause if fault and fault.stops_gates else None)

    def hold(self, note: str | None) -> None:
        self.held_for = note
        if note is not None:
            self._stand_down(note)

    def check(self, *standing: Fault | None) -> None:
        """Take the worst of these faults, those that passed a moment ago, and full boxes."""
        passing = self.passing.standing
        # Bad frames explain whatever is then seen in them, so they come first.
        of_frames = (fault for fault in passing if fault.stops_gates)
        self.set(worst(*of_frames, *standing, *passing, self._batches.fault))

    def set(self, fault: Fault | None) -> None:
        self.fault = fault
        if fault is not None:
            self.record(fault)
            if self.stopped_by is not None:
                self._stand_down(fault.cause)

    def record(self, fault: Fault) -> None:
        if len(self.raised) < _MOST_LISTED:
            self.raised[fault.cause] = None
