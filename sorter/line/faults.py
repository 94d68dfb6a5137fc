"""Faults of the frames themselves and of the gates, and the record of every fault raised."""

import math

from sorter.core.pictures import Frame

FROZEN = "the camera repeats one frame"
FRAMES_LOST = "too many frames are lost to follow the items"
CLOCK = "the camera's clock has jumped"
ESCAPE = "an item that should have been ejected has passed"

LONGEST_GAP_S = 0.5  # between frames; what happened in a longer one is unknown
WARNING_S = 60.0  # how long a warning of something past is shown
_STANDS_S = 3.0  # a passing fault stands this long, so that a PLC or a person sees it
_MOST_SKIPPED = 1 / 3  # of the view, between two frames
_MOST_LOST, _LOSS_MEMORY_S = 0.65, 1.5
_MOST_LISTED = 50
_MOST_SKEW_S = 1.0


class Faults:
    def __init__(self) -> None:
        self.raised: dict[str, None] = {}  # in the order in which each first came
        self._until_s = dict.fromkeys((CLOCK, FRAMES_LOST, ESCAPE), -math.inf)
        self._run_s = self._last_s = self._lost_share = self._usual_s = 0.0

    def advance(
        self, frame: Frame, elapsed_s: float, skew_s: float, run_share: float | None
    ) -> None:
        """`skew_s` is the frame's age, and `run_share` how much of the view a belt has run."""
        self._run_s += min(abs(elapsed_s), LONGEST_GAP_S)
        if elapsed_s < 0 or abs(skew_s) > _MOST_SKEW_S:
            self.note(CLOCK)
            return
        if run_share is None:
            return
        lost = frame.dropped_before / (frame.dropped_before + 1)
        self._lost_share += min(elapsed_s / _LOSS_MEMORY_S, 0.3) * (lost - self._lost_share)
        # A recording does not say what it lacks, but its timestamps do.
        is_gap = frame.dropped_before or elapsed_s > 2 * self._usual_s > 0
        self._usual_s = min(elapsed_s, 1.02 * self._usual_s or elapsed_s)
        if self._lost_share > _MOST_LOST or (is_gap and run_share > _MOST_SKIPPED):
            self.note(FRAMES_LOST)

    def record(self, fault: str) -> None:
        if len(self.raised) < _MOST_LISTED:
            self.raised[fault] = None

    def note(self, fault: str) -> None:
        self._until_s[fault] = self._last_s = self._run_s + _STANDS_S

    def worst(self, standing: str | None) -> str | None:
        """Of a fault that stands by itself, and those that passed a moment ago."""
        if self._run_s >= self._last_s:
            return standing
        passing = [fault for fault, until_s in self._until_s.items() if until_s > self._run_s]
        return standing if standing and passing in ([], [ESCAPE]) else next(iter(passing), None)
