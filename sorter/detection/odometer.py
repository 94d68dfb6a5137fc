"""How far the belt has run, by the best measure there is, or the admission that nobody knows."""

import math
from collections import deque

BLIND_S = 0.1  # a belt can change speed too much in any longer
_STRETCH, _BEHIND = 0.3, 0.04  # of the view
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

    def lose_position(self) -> None:
        self.is_known, self._blind_s = False, math.inf
        self._recent.clear()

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
    """One measure of the belt's motion, believed while its ratio to another is within bounds.

    `forgives` a higher ratio once it is believed: items that stick or slide are no fault of it.
    """

    def __init__(
        self, view_px: float, ratios: tuple[float, float], trusted: bool, forgives: bool = False
    ) -> None:
        self._view_px, self._ratios, self._forgives = view_px, ratios, forgives
        self._own_px = self._other_px = 0.0
        self.trusted = trusted
        self.ratio = 1.0

    def compare(self, own_px: float, other_px: float) -> None:
        self._own_px += own_px
        self._other_px += other_px
        low, high = self._ratios
        is_far_behind = (
            math.copysign(1, self._other_px) * self._own_px
            < low * abs(self._other_px) - _BEHIND * self._view_px
        )
        if (is_far_behind and abs(self._other_px) > _BEHIND * self._view_px) or abs(
            self._other_px
        ) > _STRETCH * self._view_px:
            ratio = self._own_px / (self._other_px or 1e-9)
            self.trusted = low < ratio < high or (self._forgives and self.trusted and ratio > high)
            if low < ratio < high:
                self.ratio += 0.3 * (ratio - self.ratio)
            self._own_px = self._other_px = 0.0
        elif abs(self._own_px) > self._view_px:
            self._own_px = self._other_px = 0.0
