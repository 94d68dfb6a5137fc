"""The light on the belt now, over the light in which the belt was learnt."""

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.detection.grid import Grid

_PROBES = 256
_LINE_PROBES = 12
_CLIPPED = 245
_NOISE_LEVELS = 3
_ALIKE = 0.12  # two probes whose light changed within this share of each other agree


class Light:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.gain = np.ones(3, np.float32)  # red, green and blue
        # Mains flicker draws bands under a rolling shutter, and a seam looks the same.
        self.by_row, self.by_column = (np.ones(side, np.float32) for side in grid.shape)
        cells = (
            np.arange(grid.seen[0].size, dtype=np.int32).reshape(grid.shape)[grid.inside].ravel()
        )
        firsts = np.sort(np.random.default_rng(0).integers(0, len(cells), _PROBES // 4))
        # Four side by side share their cache lines.
        self.probes: Ints = cells.take(np.add.outer(firsts, np.arange(4)).ravel(), mode="wrap")

    def follow(self, bare: Pixels, held: Pixels) -> None:
        grid = self._grid
        _follow_gain(grid.seen, bare, held, self.probes, self.gain)
        _follow_bands(grid.seen, bare, held, grid.columns, self.gain, self.by_row, self.by_column)


@kernel
def _follow_gain(seen: Pixels, bare: Pixels, held: Pixels, probes: Ints, gain: Floats) -> None:
    now, then, taken = seen.reshape(3, -1), bare.reshape(3, -1), held.reshape(-1)
    pairs = np.empty((2, 3, len(probes)), np.float32)
    count = 0
    for at in probes:
        for c in range(0 if taken[at] else 3):
            level, usual = np.float32(now[c, at]), np.float32(then[c, at])
            # What is clipped may really be any brighter.
            if level >= _CLIPPED:
                usual = min(usual, level / gain[c])
            elif usual >= _CLIPPED:
                usual = max(usual, level / gain[c])
            # Black says little about the light.
            pairs[0, c, count], pairs[1, c, count] = level + np.float32(2), usual + np.float32(2)
        count += not taken[at]
    levels, usuals = pairs[0, :, :count], pairs[1, :, :count]
    # Light changes the whole view. While a good part is as it was, the rest is goods.
    if count < len(probes) // 16 or _refine(levels, usuals, gain, _ALIKE / 2, count // 3, gain):
        return
    guess = np.array([np.median(levels[c] / usuals[c]) for c in range(3)], np.float32)
    _refine(levels, usuals, guess, _ALIKE, max(count // 3, len(probes) // 5), gain)


@kernel
def _refine(
    levels: Floats, usuals: Floats, guess: Floats, slack: float, least: int, gain: Floats
) -> bool:
    """Set the gain from the probes that agree with a guess, if there are enough of them."""
    sums, agreeing = np.zeros((2, 3)), 0
    for i in range(levels.shape[1]):
        off = 0.0
        for c in range(3):
            lit = guess[c] * usuals[c, i]
            off = max(off, abs(levels[c, i] - lit) / (lit + _NOISE_LEVELS / _ALIKE))
        agreeing += off < slack
        for c in range(3 if off < 1.5 * _ALIKE else 0):
            sums[0, c] += levels[c, i]
            sums[1, c] += usuals[c, i]
    if agreeing > least:
        gain[:] = sums[0] / sums[1]
    return agreeing > least


@inlined
def _band(
    now: Pixels, then: Pixels, taken: Pixels, first: int, step: int, gain: Floats, across: Floats
) -> float:
    """The least change that nearly all of one line shows: goods cover only a part of it."""
    lowest = low = np.float32(9)
    highest = high = np.float32(0)
    count = 0
    for k in range(_LINE_PROBES):
        at = np.uint64(first + k * step)
        red, blue = np.float32(then[0, at]) * gain[0], np.float32(then[2, at]) * gain[2]
        green = np.float32(then[1, at]) * gain[1]
        ratio = (np.float32(now[1, at]) + np.float32(4)) / (green * across[k] + np.float32(4))
        lit = ratio * across[k]
        tint = abs(min(red * lit, 255) - now[0, at]) + abs(min(blue * lit, 255) - now[2, at])
        if taken[at] or tint > 8 + np.float32(0.08) * green or not 0.5 < ratio < 2:
            continue
        count += 1
        lowest, low = min(lowest, ratio), min(low, max(lowest, ratio))
        highest, high = max(highest, ratio), max(high, min(highest, ratio))
    if 2 * count < _LINE_PROBES:
        return 0.0
    return float(min(max(np.float32(1), low), high))


@kernel
def _follow_bands(
    seen: Pixels,
    bare: Pixels,
    held: Pixels,
    columns: int,
    gain: Floats,
    by_row: Floats,
    by_column: Floats,
) -> None:
    now, then, taken = seen.reshape(3, -1), bare.reshape(3, -1), held.reshape(-1)
    rows, stride = held.shape[0] - 4, held.shape[1]
    across = np.ones(_LINE_PROBES, np.float32)
    gap = (columns - 1) // (_LINE_PROBES - 1)
    start = 2 + (columns - 1 - gap * (_LINE_PROBES - 1)) // 2
    for y in range(2, rows + 2):
        by_row[y] = _band(now, then, taken, y * stride + start, gap, gain, across) or 1.0
    gap = (rows - 1) // (_LINE_PROBES - 1)
    start = 2 + (rows - 1 - gap * (_LINE_PROBES - 1)) // 2
    for k in range(_LINE_PROBES):
        across[k] = by_row[start + k * gap]
    for x in range(2, columns + 2):
        by_column[x] = (
            _band(now, then, taken, start * stride + x, gap * stride, gain, across) or 1.0
        )
