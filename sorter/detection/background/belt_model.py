"""The background model: what the bare belt looks like in each cell, and how far that strays.

Each cell holds an approximate running median. It also takes over at once whatever has stayed in it
for a while, so that a wrong model heals. Cells under a tracked item are `occupied`, and learn
nothing. The constants were chosen by trial.
"""

import math

import numpy as np

from sorter.core.checkpoint import Checkpoint
from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Pixels
from sorter.detection.background.light import Light, estimate_light

_LEARNING_S = 1.5  # the time constant of the running median
_VISIT_S = 0.15  # a band of rows learns in each frame, and each gets its turn this often
_SPREADS = 4.5  # mean absolute deviations that a difference must exceed
# The lowest limits for brighter, darker and tinted: in levels, plus a share of the cell's light.
_MIN_LIMITS = ((6.0, 0.06), (6.0, 0.06), (5.0, 0.025))


class BeltModel:
    """The bare belt's colour in each cell, and the `limits` beyond which a cell has changed.

    Limits, and the spreads that they come from, have three planes: brighter, darker and tinted.
    """

    def __init__(self, first: Pixels, seen: Pixels, noise: float | None = None) -> None:
        """`first` is taken for the belt, though it may well have goods in it. `seen` is a frame.

        `noise` is a cell's typical change between frames, as measured on a still tray. If it is
        None, it is estimated from the differences between neighbouring cells.
        """
        _, rows, columns = first.shape
        self.light = Light.even(rows, columns)
        self.mean = first.astype(np.float32)
        self._spread = np.empty_like(self.mean)
        self._spread[:] = _roughness(seen.astype(np.float32)) if noise is None else noise
        self._before = seen.copy()
        self._stayed_s = np.zeros((rows, columns), np.float32)
        self.occupied = np.zeros((rows, columns), np.uint8)
        self.bare = first.copy()  # `mean` in bytes
        self.limits = np.empty_like(self.bare)
        self._next_row = 0
        self._publish(0, rows)

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore the whole model."""
        self.mean = checkpoint.array("belt mean", self.mean)
        self._spread = checkpoint.array("belt spread", self._spread)
        self._before = checkpoint.array("belt last seen", self._before)
        self._stayed_s = checkpoint.array("belt stayed", self._stayed_s)
        self.occupied = checkpoint.array("belt occupied", self.occupied)
        self.bare = checkpoint.array("belt bytes", self.bare)
        self.limits = checkpoint.array("belt limits", self.limits)
        self._next_row = checkpoint.integer("belt next row", self._next_row, len(self.occupied) - 1)
        self.light = self.light._replace(gain=checkpoint.array("light gain", self.light.gain))

    def follow_light(self, seen: Pixels) -> Light:
        """Measure the light on this frame."""
        self.light = estimate_light(seen, self.bare, self.occupied, self.light.gain)
        return self.light

    def learn(self, seen: Pixels, occupied: Pixels, elapsed_s: float, patience_s: float) -> None:
        """What stays unlike the belt for `patience_s`, and is not `occupied`, becomes belt."""
        self.occupied, rows = occupied, len(occupied)
        count = min(math.ceil(rows * elapsed_s / _VISIT_S), rows)
        visit_s = elapsed_s * math.ceil(rows / count)
        start, stop = self._next_row, min(self._next_row + count, rows)
        self._next_row = stop % rows
        _learn(
            seen, *self.light, occupied, self.limits, start, stop, min(visit_s / _LEARNING_S, 0.3),
            visit_s, patience_s, self.mean, self._spread, self._before, self._stayed_s,
        )  # fmt: skip
        self._publish(start, stop)

    def blend(self, seen: Pixels, is_belt: Pixels, rate: float) -> None:
        """Move the cells that are known to show belt this share of the way to what they show."""
        _blend(seen, self.light.gain, is_belt, rate, self.mean)
        self._publish(0, len(is_belt))

    def paint(self, belt: Floats, cells: Pixels) -> None:
        """Put this guess at the belt into these cells of `mean`. The next `blend` publishes it."""
        np.copyto(self.mean, belt, where=cells > 0)

    def fold_gain(self) -> None:
        """Multiply the gain into `mean` and reset it to 1, so the 8-bit `bare` stays accurate."""
        np.minimum(self.mean * self.light.gain[:, None, None], 255, out=self.mean)
        self.light = self.light._replace(gain=np.ones(3, np.float32))
        self._publish(0, len(self.occupied))

    def lit_rgb(self) -> Floats:
        """The belt under the present light, one pixel a cell."""
        rgb: Floats = np.moveaxis(self.mean, 0, 2) * self.light.gain
        return rgb

    def _publish(self, start: int, stop: int) -> None:
        _publish(self.mean, self._spread, start, stop, self.bare, self.limits)


def _roughness(seen: Floats) -> Floats:
    """A first guess at the spreads: on a moving belt, a cell varies as its neighbours differ."""
    steps = np.diff(seen, axis=2)
    lighter = steps.mean(axis=0)
    rough, tinted = np.median(np.abs(lighter)), np.median(np.abs(steps - lighter).max(axis=0))
    return np.array([rough, rough, tinted], np.float32)[:, None, None]


@inlined
def _largest(r: np.float32, g: np.float32, b: np.float32) -> np.float32:
    return max(abs(r), max(abs(g), abs(b)))


@kernel
def _learn(
    seen: Pixels,
    gain: Floats,
    by_row: Floats,
    by_column: Floats,
    occupied: Pixels,
    limits: Pixels,
    start: int,
    stop: int,
    rate: float,
    visit_s: float,
    patience_s: float,
    mean: Floats,
    spread: Floats,
    before: Pixels,
    stayed_s: Floats,
) -> None:
    """Update `mean` and `spread` from row `start` to before `stop`.

    `before` is each cell's colour at its last visit, and `stayed_s` how long it has been both still
    and unlike the belt. The loops are short so that each vectorises.
    """
    width = occupied.shape[1]
    zero, one = np.float32(0), np.float32(1)
    now, offs = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
    rates, apart = np.empty(width, np.float32), np.empty(width, np.float32)
    moved, pull = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(start, stop):
        for x in range(width):
            rates[x] = zero if occupied[y, x] else np.float32(rate)
            moved[x] = apart[x] = zero
        for c in range(3):
            levels, earlier, means, out = seen[c, y], before[c, y], mean[c, y], now[c]
            lit = gain[c] * by_row[y]
            for x in range(width):
                out[x] = min(np.float32(levels[x]) / (lit * by_column[x]), np.float32(255))
            for x in range(width):
                moved[x] = max(moved[x], abs(out[x] - np.float32(earlier[x])))
                apart[x] = max(apart[x], abs(out[x] - means[x]))
            for x in range(width):
                earlier[x] = np.int32(out[x])
        reds, greens, blues = mean[0, y], mean[1, y], mean[2, y]
        for x in range(width):
            r, g, b = now[0, x], now[1, x], now[2, x]
            total, bare_total = r + g + b, reds[x] + greens[x] + blues[x]
            share = (total + np.float32(3)) / (bare_total + np.float32(3))
            lighter = (total - bare_total) * np.float32(2 / 3)
            offs[0, x], offs[1, x] = max(lighter, zero), max(-lighter, zero)
            offs[2, x] = _largest(r - share * reds[x], g - share * greens[x], b - share * blues[x])
        stays, tints = stayed_s[y], limits[2, y]
        for x in range(width):
            limit = np.float32(tints[x])
            is_staying = (apart[x] > limit) & (moved[x] < np.float32(0.4) * apart[x])
            stay_s = stays[x] + np.float32(visit_s) if is_staying & (rates[x] > zero) else zero
            # A far colour pulls no harder than a near one, which makes the mean a median.
            creep = rates[x] * min(one, limit / (apart[x] + np.float32(1e-3)))
            pull[x] = one if stay_s > np.float32(patience_s) else creep
            stays[x] = stay_s
        for c in range(3):
            means, spreads, out, off = mean[c, y], spread[c, y], now[c], offs[c]
            for x in range(width):
                means[x] += pull[x] * (out[x] - means[x])
            for x in range(width):
                # Capped, so that a seam or a crumb does not blind a cell.
                capped = min(off[x], np.float32(2) * spreads[x] + np.float32(2))
                spreads[x] += np.float32(0.5) * rates[x] * (capped - spreads[x])


@kernel
def _blend(seen: Pixels, gain: Floats, is_belt: Pixels, rate: float, mean: Floats) -> None:
    marks = is_belt.ravel()
    for c in range(3):
        levels, means, lit = seen[c].ravel(), mean[c].ravel(), gain[c]
        for i in range(len(means)):
            unlit = min(np.float32(levels[i]) / lit, np.float32(255))
            means[i] += np.float32(rate) * np.float32(marks[i] > 0) * (unlit - means[i])


@kernel
def _publish(
    mean: Floats, spread: Floats, start: int, stop: int, bare: Pixels, limits: Pixels
) -> None:
    """Write these rows of the model to `bare` and `limits`, the bytes that the subtraction reads.

    A limit also covers the step to each neighbouring cell, so that camera shake is ignored.
    """
    _, rows, columns = mean.shape
    slack = np.zeros((3, columns), np.float32)
    for y in range(start, stop):
        green = mean[1, y]
        above, below = mean[1, max(y - 1, 0)], mean[1, min(y + 1, rows - 1)]
        for x in range(columns):
            slack[0, x] = max(green[x], max(above[x], below[x])) - green[x]
            slack[1, x] = green[x] - min(green[x], min(above[x], below[x]))
        for side in (0, 1):
            mine, beside, ups, downs = (
                green[side:],
                green[1 - side :],
                slack[0, side:],
                slack[1, side:],
            )
            for x in range(columns - 1):
                ups[x] = max(ups[x], beside[x] - mine[x])
            for x in range(columns - 1):
                downs[x] = max(downs[x], mine[x] - beside[x])
        for x in range(columns):
            slack[2, x] = np.float32(0.15) * max(slack[0, x], slack[1, x])
        for c, (floor, share) in enumerate(_MIN_LIMITS):
            means, spreads, slacks = mean[c, y], spread[c, y], slack[c]
            levels, bounds = bare[c, y], limits[c, y]
            for x in range(columns):
                levels[x] = np.int32(means[x] + np.float32(0.5))
            for x in range(columns):
                least = np.float32(floor) + np.float32(share) * green[x]
                stray = max(np.float32(_SPREADS) * spreads[x], slacks[x])
                bounds[x] = np.int32(
                    min(max(np.float32(0.5) * least + stray, least), np.float32(255))
                )
