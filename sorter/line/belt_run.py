"""Where the belt has lately been, and how far from the plan it may be when a gate acts."""

import math
from collections import deque
from typing import NamedTuple

from sorter.core.settings.outputs import GateSettings
from sorter.line.sweeps import Doubt

_KEPT_S = 40.0  # the longest pulse and lag
_RAMP_S = 0.15  # the quickest that a belt is taken to stop or start
_NOTICING_S = 0.1  # how long a change of speed takes to be measured
_VARIED = 0.7  # of the top speed
_REMEMBERED_S = 600.0


class BeltNow(NamedTuple):
    time_s: float
    position_mm: float
    speed_mm_s: float


class BeltRun:
    def __init__(self) -> None:
        self._past: deque[BeltNow] = deque()
        self._top_mm_s, self._top_s, self._slow_s = 0.0, -math.inf, -math.inf
        self.now = BeltNow(0, 0, 0)

    def add(self, now: BeltNow) -> None:
        self.now, past = now, self._past
        past.append(now)
        while past[0].time_s < now.time_s - _KEPT_S:
            past.popleft()
        if now.speed_mm_s >= self._top_mm_s or now.time_s - self._top_s > _REMEMBERED_S:
            self._top_mm_s, self._top_s = now.speed_mm_s, now.time_s
        elif now.speed_mm_s < _VARIED * self._top_mm_s:
            self._slow_s = now.time_s

    def forget_places(self) -> None:
        self._past.clear()

    def position_mm(self, time_s: float) -> float:
        """Measured if that time has passed, and else foreseen."""
        after = self.now
        for before in reversed(self._past):
            if before.time_s <= time_s < after.time_s:
                share = (time_s - before.time_s) / (after.time_s - before.time_s)
                return before.position_mm + share * (after.position_mm - before.position_mm)
            if before.time_s <= time_s:
                break
            after = before
        return after.position_mm + after.speed_mm_s * (time_s - after.time_s)

    def doubt(self, gate: GateSettings) -> Doubt:
        """An edge cannot be called back, and the belt may stop or start before it takes effect."""
        speed_mm_s = max(self.now.speed_mm_s, 0.0)
        has_varied = self.now.time_s - self._slow_s < _REMEMBERED_S
        blind_s = gate.lag_ms / 1000 + _NOTICING_S * has_varied
        ramped_s = blind_s - _RAMP_S / 2 if blind_s > _RAMP_S else blind_s**2 / (2 * _RAMP_S)
        short_mm = speed_mm_s * ramped_s
        if gate.kind == "servo":  # a flap is given room for its whole travel in any case
            short_mm = max(short_mm - speed_mm_s * gate.lag_ms / 1000, 0)
        over_mm = min((self._top_mm_s - speed_mm_s) * blind_s, self._top_mm_s * ramped_s)
        return Doubt(short_mm, over_mm * has_varied)
