"""Perforated belts: their holes would each look like a dark item, so they are painted over."""

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Pixels

_HOLES_IN_A_LANE = 7
_BANDS = 3


def hole_pitch(seen: Pixels) -> int:
    """Cells from one hole to the next, or 0 unless several lanes have evenly spaced holes."""
    light = seen.mean(axis=0)
    for lanes in (light, light.T):
        dark = lanes < 0.6 * np.percentile(lanes, 85, axis=1, keepdims=True) - 6
        pitches = np.array([_pitch(lane) for lane in dark])
        perforated = pitches > 0
        if np.count_nonzero(np.diff(perforated, prepend=False) & perforated) >= _BANDS:
            return round(float(np.median(pitches[perforated])))
    return 0


def _pitch(dark: NDArray[np.bool_]) -> float:
    gaps = np.diff(np.flatnonzero(dark[1:] & ~dark[:-1]))
    if len(gaps) < _HOLES_IN_A_LANE:
        return 0
    usual = float(np.median(gaps))
    return usual if usual >= 4 and np.mean(np.abs(gaps - usual) <= 1 + 0.1 * usual) >= 0.7 else 0


@kernel
def paint_over(seen: Pixels, columns: int, reach: int) -> None:
    """Dark spots up to twice `reach` across take the colour round them, by a grey closing."""
    closed = seen.copy()
    rows, stride = seen.shape[1] - 4, columns + 4 * reach
    padded = np.empty((2, rows + 4 * reach, stride), np.uint8)
    cells, work = padded[0].ravel(), padded[1].ravel()
    for plane in closed:
        for i in range(len(cells)):
            cells[i] = 0
        for y in range(rows):
            for x in range(columns):
                padded[0, y + 2 * reach, x + 2 * reach] = plane[y + 2, x + 2]
        for lighten in (True, False):
            for gap in (1, stride):
                for _ in range(reach):
                    before, middle, after, out = cells, cells[gap:], cells[2 * gap :], work[gap:]
                    if lighten:
                        for i in range(len(after)):
                            out[i] = max(before[i], max(middle[i], after[i]))
                    else:
                        for i in range(len(after)):
                            out[i] = min(before[i], min(middle[i], after[i]))
                    for i in range(len(after)):
                        middle[i] = out[i]
        for y in range(rows):
            for x in range(columns):
                plane[y + 2, x + 2] = padded[0, y + 2 * reach, x + 2 * reach]
    is_hole = np.zeros(seen.shape[1:], np.uint8)
    for y in range(2, rows + 2):
        for x in range(2, columns + 2):
            is_hole[y, x] = seen[0, y, x] < 0.6 * closed[0, y, x]
    for y in range(2, rows + 2):
        for x in range(2, columns + 2):
            beside = is_hole[y, x - 1] | is_hole[y, x + 1] | is_hole[y - 1, x] | is_hole[y + 1, x]
            if is_hole[y, x] | beside:
                for c in range(3):
                    seen[c, y, x] = closed[c, y, x]
