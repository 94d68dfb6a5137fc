"""Time for scheduling. A real line uses `time.monotonic`; dates are only for people."""

from collections.abc import Callable
from dataclasses import dataclass

Clock = Callable[[], float]


@dataclass
class VirtualClock:
    """A clock that moves only when told to, for replays and the simulated belt."""

    now_s: float = 0.0

    def __call__(self) -> float:
        return self.now_s
