"""How far the belt has run, from the best witness there is, or the admission that nobody knows."""

import math
from collections import deque

BLIND_S = 0.1  # a belt can change speed too much in any longer
_BLIND_FRAMES = 3
_SPEED_WINDOW_S = (0.06, 0.3)
_SPEED_WINDOW_PX = 24


class Odometer:
    """Positions are in pixels, and mean nothing across a stretch in which `is_known` was false."""

    def __init__(self, steady: bool) -> None:
        self._steady = steady
        self._recent: deque[tuple[float, float]] = deque()
        self._blind_s, self._blind_frames = math.inf, 0
        self.position_px = 0.0
        self.speed_px_s = 0.0
        self.is_known = False
        self.has_speed = False  # it has been measured at least once

    def advance(self, time_s: float, elapsed_s: float, moved_px: float | None) -> None:
        if moved_px is None:
            self._blind_s += elapsed_s
            self._blind_frames += 1
            is_brief = self._blind_s <= BLIND_S or (
                self._blind_frames <= _BLIND_FRAMES and self._blind_s <= _BLIND_FRAMES * BLIND_S
            )
            self.is_known = self.has_speed and (self._steady or is_brief)
            self.position_px += self.speed_px_s * elapsed_s
            self._recent.clear()
            return
        recent = self._recent
        if not recent:
            recent.append((time_s - elapsed_s, self.position_px))
        self.position_px += moved_px
        self._blind_s, self._blind_frames = 0.0, 0
        self.is_known = self.has_speed = True
        recent.append((time_s, self.position_px))
        shortest_s, longest_s = _SPEED_WINDOW_S
        if self._steady:  # it will be relied on for long, so measure it for long
            shortest_s = longest_s = 2.0
        while len(recent) > 2:
            age_s, run_px = time_s - recent[1][0], abs(self.position_px - recent[1][1])
            if age_s < (shortest_s if run_px > _SPEED_WINDOW_PX else longest_s):
                break
            recent.popleft()
        since_s = time_s - recent[0][0]
        if since_s >= 0.25 or not self._steady or not self.speed_px_s:
            self.speed_px_s = (self.position_px - recent[0][1]) / since_s


class MotionCheck:
    """A second measure of the belt's motion, believed while it agrees with the items."""

    def __init__(self, view_px: float, trusted: bool = False) -> None:
        self._view_px = view_px
        self._own_px = self._items_px = 0.0
        self.trusted = trusted
        self.per_item_px = 1.0  # below 1 where tall items, being nearer the lens, seem faster

    def compare(self, own_px: float, items_px: float) -> None:
        self._own_px += own_px
        self._items_px += items_px
        if abs(self._items_px) > (0.5 if self.trusted else 0.15) * self._view_px:
            ratio = self._own_px / self._items_px
            # A ratio above 1 is an item that sticks or slides, which is no fault of the witness.
            self.trusted = ratio > 0.6 and (self.trusted or ratio < 1.2)
            if 0.6 < ratio < 1.2:
                self.per_item_px += 0.3 * (ratio - self.per_item_px)
            self._own_px = self._items_px = 0.0
        elif abs(self._own_px) > self._view_px:
            self._own_px = self._items_px = 0.0
