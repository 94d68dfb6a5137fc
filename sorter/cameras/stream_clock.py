"""When a stream's frames would have arrived over a network that held none of them up."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from sorter.cameras.feed import Arrival
from sorter.core.faults import STREAM_BEHIND, FaultError

_MEMORY_S, _PACE_S = 2.0, 10.0
_DRIFT = 2e-4  # the most that two quartz clocks differ
_MOST_BEHIND_S = 3.0
_LEARNING_S = 0.3  # for this long the rate is taken from the settings
_FOLLOWING = 0.2  # of a frame's lateness, taken for a change of rate


class _Recent:
    """The values of the last seconds."""

    def __init__(self, memory_s: float = _MEMORY_S) -> None:
        self._memory_s = memory_s
        self._times_s: deque[float] = deque()
        self._values: deque[float] = deque()

    def add(self, time_s: float, value: float) -> Sequence[float]:
        self._times_s.append(time_s)
        self._values.append(value)
        while self._times_s[0] < time_s - self._memory_s:
            self._times_s.popleft()
            self._values.popleft()
        return self._values


class StampedClock:
    """RTSP: the camera's own times, moved to our clock by the quickest recent frame."""

    def __init__(self) -> None:
        self._transits, self._offsets = _Recent(), _Recent()
        self._least_s, self._least_at_s = math.inf, 0.0

    def time(
        self, arrival: Arrival, later: Callable[[float], Sequence[Arrival]]
    ) -> tuple[float, float]:
        """The frame's time, and how far off that may be."""
        now_s, stamp_s = arrival.arrived_s, arrival.stamp_s
        if stamp_s is None:
            return now_s, 0.0
        transit_s = min(
            a.arrived_s - a.stamp_s for a in (arrival, *later(0)) if a.stamp_s is not None
        )
        offset_s = min(self._transits.add(now_s, transit_s))
        self._least_s = min(self._least_s + _DRIFT * (now_s - self._least_at_s), offset_s)
        self._least_at_s = now_s
        if offset_s - self._least_s > _MOST_BEHIND_S:  # only a new connection empties the sender
            raise FaultError(STREAM_BEHIND)
        return stamp_s + offset_s, max(self._offsets.add(now_s, offset_s)) - self._least_s


class PacedClock:
    """MJPEG has no times. Frames that come in a bunch were held up; a lone late one was not.

    A delay that comes and goes shows as a pace that varies.
    """

    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._seen: deque[tuple[int, float]] = deque(maxlen=90)
        self._time_s, self._skipped = 0.0, 0
        self._strays = _Recent()
        self._numbers, self._slots, self._arrivals = (_Recent(_PACE_S) for _ in range(3))

    def time(
        self, arrival: Arrival, later: Callable[[float], Sequence[Arrival]]
    ) -> tuple[float, float]:
        """`later` gives the frames that follow, waiting so long for the first."""
        number, now_s = arrival.number, arrival.arrived_s
        seen, period_s = self._seen, self._period_s
        due_s = self._time_s + (number - seen[-1][0]) * period_s if seen else now_s
        following = later(period_s / 3 if now_s - due_s > period_s / 2 else 0)
        latest_s = min(a.arrived_s - (a.number - number) * period_s for a in (arrival, *following))
        unsent = max(0, math.floor((latest_s - due_s) / period_s + 0.25))
        paced_s = due_s + unsent * period_s
        time_s = min(latest_s, paced_s + _FOLLOWING * (latest_s - paced_s))
        if seen:
            time_s = max(time_s, min(self._time_s + period_s / 2, now_s))
        self._time_s = time_s
        stray_s = max(self._strays.add(now_s, abs(latest_s - due_s)))
        seen.append((number, latest_s))
        if latest_s - seen[0][1] <= _LEARNING_S:
            return time_s, stray_s
        self._period_s = (latest_s - seen[0][1]) / (number - seen[0][0])
        # Senders often leave out a frame or two. Over a longer gap, the delay may have grown.
        self._skipped += unsent if unsent <= 2 else 0
        times_s = self._arrivals.add(now_s, latest_s)
        paces = self._numbers.add(now_s, number), self._slots.add(now_s, number + self._skipped)
        return time_s, max(stray_s, min(_wander_s(counts, times_s) for counts in paces))


def _wander_s(counts: Sequence[float], times_s: Sequence[float]) -> float:
    """How far the frames spread about one steady pace."""
    period_s = (times_s[-1] - times_s[0]) / (counts[-1] - counts[0] or 1)
    return float(np.ptp(np.array(times_s) - period_s * np.array(counts)))
