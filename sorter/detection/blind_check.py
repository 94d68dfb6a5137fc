"""Looks for motion that no item explains. It compares frames, and knows nothing of a belt model."""

from collections.abc import Iterable

import cv2
import numpy as np

from sorter.core.faults import TOO_SMALL, UNSEEN, Fault
from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Pixels
from sorter.detection.blobs import Blob
from sorter.detection.grid import Grid
from sorter.detection.regions import square

_LOOK_S = 0.2
_MEMORY_LOOKS = 10
_PATIENCE_LOOKS = 6
_LEAST_SHARE = 0.004  # of the middle of the view, in motion on average
_LEAST_SPECKS = 0.6  # in view on average
_SPECK_LEVELS = 50
_THICK = 3  # cells


class BlindCheck:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._before = grid.seen.copy()
        self._explained_before, self._moved = grid.blank(), grid.blank()
        self._since_s, self._blind_looks = 0.0, 0
        self.explained = self.unexplained = self.specks = 0.0
        self._is_blind = self._has_specks = False

    def fault(self, minds_specks: bool) -> Fault | None:
        return (
            UNSEEN if self._is_blind else TOO_SMALL if self._has_specks and minds_specks else None
        )

    def is_due(self, elapsed_s: float) -> bool:
        self._since_s += elapsed_s
        return self._since_s >= _LOOK_S

    def look(self, items: Iterable[Blob], hole_width: int, axis: int | None) -> None:
        """Nothing as thin as the holes of a perforated belt is minded."""
        grid, self._since_s = self._grid, 0.0
        explained = grid.blank()
        for blob in items:
            explained[
                grid.window(blob[3:7], 0.3 * min(blob.right - blob.left, blob.bottom - blob.top))
            ] = 1
        either = explained | self._explained_before
        gain = _gain(grid.seen, self._before, grid.columns)
        specks = _changes(grid.seen, self._before, gain, either, grid.columns, self._moved)
        moved = cv2.erode(self._moved, square(hole_width + _THICK))
        rows, columns = grid.rows // 4 + 2, grid.columns // 4 + 2
        middle = (
            np.s_[rows:-rows]
            if axis == 1
            else np.s_[:, columns:-columns]
            if axis == 0
            else np.s_[:]
        )
        moved = moved[middle]
        inside = outside = 0.0
        if count := cv2.countNonZero(moved):
            inside = cv2.countNonZero(cv2.bitwise_and(moved, either[middle])) / moved.size
            outside = count / moved.size - inside
        # One flash of change, however large, is no stream of goods.
        outside = min(outside, 3 * max(self.unexplained, self.explained, _LEAST_SHARE))
        self.explained += (inside - self.explained) / _MEMORY_LOOKS
        self.unexplained += (outside - self.unexplained) / _MEMORY_LOOKS
        self.specks += (min(specks, 0 if hole_width else 3) - self.specks) / _MEMORY_LOOKS
        is_blind = self.unexplained > max(self.explained, _LEAST_SHARE) * (
            0.5 if self._is_blind else 1
        )
        # An item that was in view from the start, or is slow, takes a while to be believed.
        self._blind_looks = self._blind_looks + 1 if is_blind else 0
        self._is_blind = self._blind_looks > _PATIENCE_LOOKS
        self._has_specks = self.specks > _LEAST_SPECKS * (0.3 if self._has_specks else 1)
        self._before[:], self._explained_before = grid.seen, explained


@kernel
def _gain(seen: Pixels, before: Pixels, columns: int) -> Floats:
    """The median change of each channel."""
    gain, ratios = np.empty(3, np.float32), np.empty(seen[0].size // 16, np.float32)
    for c in range(3):
        count = 0
        for y in range(2, seen.shape[1] - 2, 7):
            for x in range(2, columns, 7):
                ratios[count] = (seen[c, y, x] + 4) / (before[c, y, x] + 4)
                count += 1
        gain[c] = np.median(ratios[:count])
    return gain


@kernel
def _changes(
    seen: Pixels, before: Pixels, gain: Floats, known: Pixels, columns: int, moved: Pixels
) -> int:
    """Mark what changed by more than light does, and count the new specks that lie alone."""
    now, then, out = seen.reshape(3, -1), before.reshape(3, -1), moved.reshape(-1)
    top = np.float32(255)
    for i in range(len(out)):
        r, g, b = np.float32(now[0, i]), np.float32(now[1, i]), np.float32(now[2, i])
        old_r, old_g = min(then[0, i] * gain[0], top), min(then[1, i] * gain[1], top)
        old_b = min(then[2, i] * gain[2], top)
        most = max(max(max(r, old_r), max(g, old_g)), max(b, old_b))
        apart = max(abs(r - old_r), max(abs(g - old_g), abs(b - old_b)))
        out[i] = apart > np.float32(20) + np.float32(0.28) * most
    specks = 0
    for y in range(4, len(moved) - 4):
        for x in range(4, columns):
            if moved[y, x] and not (known[y, x] or moved[y - 1, x] or moved[y, x - 1]):
                stands_out = False
                for c in range(3):
                    low, high = 255.0, 0.0
                    for k in range(-2, 3):
                        for v, u in ((-2, k), (2, k), (k, -2), (k, 2)):
                            level = float(seen[c, y + v, x + u])
                            low, high = min(low, level), max(high, level)
                    level = float(seen[c, y, x])
                    stands_out |= max(level - high, low - level) > max(
                        _SPECK_LEVELS, 2 * (high - low)
                    )
                specks += stands_out
    return specks
