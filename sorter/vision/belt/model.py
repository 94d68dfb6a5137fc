"""What the bare belt looks like in each cell, how much that varies, and the light on it now."""

import math

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.vision.belt.grid import Grid

# A cell's tone: 0 is belt, 1 to 100 darker by that many percent, and then these.
BRIGHTER, COLOURED = 101, 102
UNIT_STRENGTH = 16  # of a difference just large enough to count

LEARNING_S = 1.5
_SPREAD_LEARNING = 0.4  # of the mean's rate
_SPREADS = 4.5  # mean absolute deviations that a difference must exceed
_PHASES = 8  # one row in this many learns in each frame
_PROBES = 256
_CLIPPED = 245


class BeltModel:
    def __init__(self, grid: Grid, mean: Floats, spread: Floats) -> None:
        """`spread` holds how far each cell usually strays: brighter, darker and in colour."""
        self.grid = grid
        self.mean, self.spread = (np.zeros((3, *grid.shape), np.float32) for _ in range(2))
        self.mean[grid.inside], self.spread[grid.inside] = mean, spread
        self._least_spread = np.float32(0.5) * self.spread
        self.gain = np.ones(3, np.float32)  # the light now, over the light of `mean`
        self.tone, self.strength = grid.blank(), grid.blank()
        self.held = grid.blank()  # near items, where nothing is learnt
        self._limits = np.full((3, *grid.shape), 255, np.uint8)
        self._bare = np.zeros((3, *grid.shape), np.uint8)
        cells = np.arange(self.tone.size, dtype=np.int32).reshape(grid.shape)[grid.inside].ravel()
        self._probes = np.sort(np.random.default_rng(0).choice(cells, _PROBES))
        self._phase = 0
        self.refresh()

    def refresh(self) -> None:
        """Put a change of `mean` into effect."""
        _publish(self.mean, self.spread, 0, 1, self.grid.columns, self._bare, self._limits)

    def compare(self) -> None:
        """Follow the light, then fill `tone` and `strength` from the grid's latest sample."""
        seen = self.grid.seen
        _follow_light(seen, self.mean, self.held, self._probes, self.gain)
        _compare(seen, self._bare, self._limits, self.gain, self.tone, self.strength)

    def learn(self, elapsed_s: float) -> None:
        self._phase = phase = (self._phase + 1) % _PHASES
        rate = min(1 - math.exp(-_PHASES * elapsed_s / LEARNING_S), 0.3)
        seen, mean, spread = self.grid.seen, self.mean, self.spread
        _learn(seen, self.gain, self.held, rate, phase, mean, spread, self._least_spread)
        _publish(mean, spread, phase, _PHASES, self.grid.columns, self._bare, self._limits)

    def level(self) -> Floats:
        """The belt's usual red, green and blue under the light of `mean`."""
        level: Floats = self.mean.reshape(3, -1)[:, self._probes].mean(axis=1)
        return level

    def fold_gain(self) -> None:
        """Make the present light the light of `mean`, so that neither wanders off over months."""
        np.minimum(self.mean * self.gain[:, None, None], 255, out=self.mean)
        self.gain[:] = 1
        self.refresh()


@kernel
def _follow_light(seen: Pixels, mean: Floats, held: Pixels, probes: Ints, gain: Floats) -> None:
    now, bare, taken = seen.reshape(3, -1), mean.reshape(3, -1), held.reshape(-1)
    pairs = np.empty((len(probes), 2, 3), np.float32)
    changes = np.empty(len(probes), np.float32)
    count = near = 0
    for at in probes:
        brightest = max(bare[0, at], bare[1, at], bare[2, at])
        if taken[at] or brightest >= _CLIPPED or now[1, at] >= 254:
            continue
        total = expected = np.float32(12)
        for c in range(3):
            pairs[count, 0, c], pairs[count, 1, c] = now[c, at], bare[c, at]
            total += now[c, at]
            expected += bare[c, at] * gain[c]
        changes[count] = total / expected
        near += abs(changes[count] - 1) < 0.06
        count += 1
    if count < len(probes) // 16:
        return
    middle = 1.0 if 2 * near > count else np.median(changes[:count])
    for c in range(3):
        total = expected = np.float32(0)
        for i in range(count):
            if abs(changes[i] - middle) < 0.12 * middle:
                total += pairs[i, 0, c] + np.float32(2)  # black says little about the light
                expected += pairs[i, 1, c] + np.float32(2)
        if expected:
            gain[c] = total / expected


@inlined
def _expected(bare: np.float32, gain: np.float32, seen: np.float32) -> np.float32:
    """A clipped cell may really be any brighter."""
    lit = min(bare * gain, np.float32(255))
    return max(lit, seen) if bare >= np.float32(_CLIPPED) else lit


@inlined
def _tint(r: np.float32, g: np.float32, b: np.float32) -> np.float32:
    return max(abs(r), max(abs(g), abs(b)))


@kernel
def _compare(
    seen: Pixels, bare: Pixels, limits: Pixels, gain: Floats, tone: Pixels, strength: Pixels
) -> None:
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    scale = max(np.float32(1), gain_g)
    fixed_r, fixed_g = np.uint16(256 * gain_r + 0.5), np.uint16(256 * gain_g + 0.5)
    fixed_b = np.uint16(256 * gain_b + 0.5)
    for y in range(2, tone.shape[0] - 2):
        # Most rows are bare belt, which narrow integers can prove at a fraction of the cost.
        odd = np.uint8(0)
        for x in range(tone.shape[1]):
            least = min(limits[0, y, x], min(limits[1, y, x], limits[2, y, x]))
            off = max(
                _apart(seen[0, y, x], bare[0, y, x], fixed_r),
                max(
                    _apart(seen[1, y, x], bare[1, y, x], fixed_g),
                    _apart(seen[2, y, x], bare[2, y, x], fixed_b),
                ),
            )
            odd = np.uint8(odd | np.uint8(off > np.uint16(least)))
        if not odd:
            for x in range(tone.shape[1]):
                tone[y, x] = strength[y, x] = 0
            continue
        for x in range(tone.shape[1]):
            r, g = np.float32(seen[0, y, x]), np.float32(seen[1, y, x])
            b = np.float32(seen[2, y, x])
            bare_r = _expected(np.float32(bare[0, y, x]), gain_r, r)
            bare_g = _expected(np.float32(bare[1, y, x]), gain_g, g)
            bare_b = _expected(np.float32(bare[2, y, x]), gain_b, b)
            total, bare_total = r + g + b, bare_r + bare_g + bare_b
            share = (total + np.float32(3)) / (bare_total + np.float32(3))
            lighter = (total - bare_total) * np.float32(1 / 3)
            tint = _tint(r - share * bare_r, g - share * bare_g, b - share * bare_b)
            limit = np.float32(limits[0, y, x] if lighter > 0 else limits[1, y, x])
            # Shadows are seldom quite neutral, so a darker cell may be a little off colour.
            tint_limit = np.float32(limits[2, y, x]) + min(
                np.float32(0.08) * abs(lighter), np.float32(0.02) * total
            )
            by_light, by_tint = abs(lighter) / (limit * scale), tint / (tint_limit * scale)
            darker = max(np.float32(100) * (np.float32(1) - share), np.float32(1))
            kind = np.float32(BRIGHTER) if lighter > 0 else darker
            kind = kind if by_light > 1 else np.float32(0)
            tone[y, x] = np.int32(np.float32(COLOURED) if by_tint > 1 else kind)
            strength[y, x] = np.int32(
                min(np.float32(UNIT_STRENGTH) * max(by_light, by_tint), np.float32(255))
            )


@inlined
def _apart(seen: np.uint8, bare: np.uint8, gain_256ths: np.uint16) -> np.uint16:
    lit = np.uint16(np.uint32(np.uint16(bare << 8)) * np.uint32(gain_256ths) >> np.uint32(16))
    return np.uint16(max(lit, np.uint16(seen)) - min(lit, np.uint16(seen)))


@kernel
def _learn(
    seen: Pixels,
    gain: Floats,
    held: Pixels,
    rate: float,
    phase: int,
    mean: Floats,
    spread: Floats,
    least_spread: Floats,
) -> None:
    undo_r, undo_g, undo_b = (
        np.float32(1) / gain[0],
        np.float32(1) / gain[1],
        np.float32(1) / gain[2],
    )
    zero, width = np.float32(0), held.shape[1]
    rates, off = np.empty(width, np.float32), np.empty((3, width), np.float32)
    for y in range(2 + phase, held.shape[0] - 2, _PHASES):
        for x in range(width):
            rates[x] = zero if held[y, x] else np.float32(rate)
        for x in range(width):
            r, g = np.float32(seen[0, y, x]) * undo_r, np.float32(seen[1, y, x]) * undo_g
            b = np.float32(seen[2, y, x]) * undo_b
            bare_r, bare_g, bare_b = mean[0, y, x], mean[1, y, x], mean[2, y, x]
            total, bare_total = r + g + b, bare_r + bare_g + bare_b
            share = (total + np.float32(3)) / (bare_total + np.float32(3))
            off[0, x] = (total - bare_total) * np.float32(2 / 3)
            off[2, x] = _tint(r - share * bare_r, g - share * bare_g, b - share * bare_b)
        for x in range(width):
            off[1, x] = max(-off[0, x], zero)
            off[0, x] = max(off[0, x], zero)
        for c, undo in enumerate((undo_r, undo_g, undo_b)):
            levels, means, spreads = seen[c, y], mean[c, y], spread[c, y]
            least, offs = least_spread[c, y], off[c]
            for x in range(width):
                means[x] += rates[x] * (np.float32(levels[x]) * undo - means[x])
            for x in range(width):
                # Capped, so that a seam or a crumb does not blind a cell.
                capped = min(offs[x], np.float32(3) * spreads[x] + np.float32(2))
                step = np.float32(_SPREAD_LEARNING) * rates[x] * (capped - spreads[x])
                spreads[x] = max(spreads[x] + step, least[x])


@kernel
def _publish(
    mean: Floats, spread: Floats, phase: int, step: int, columns: int, bare: Pixels, limits: Pixels
) -> None:
    """Copy what was learnt into the bytes that `_compare` reads."""
    for y in range(2 + phase, mean.shape[1] - 2, step):
        green = mean[1, y, 2:]
        for c, (floor, share) in enumerate(((6.0, 0.06), (6.0, 0.06), (5.0, 0.025))):
            means, spreads = mean[c, y, 2:], spread[c, y, 2:]
            bare_row, limit_row = bare[c, y, 2:], limits[c, y, 2:]
            for x in range(columns):
                bare_row[x] = np.int32(min(means[x] + np.float32(0.5), np.float32(255)))
            for x in range(columns):
                least = np.float32(floor) + np.float32(share) * green[x]
                limit = np.float32(0.5) * least + np.float32(_SPREADS) * spreads[x]
                limit_row[x] = np.int32(min(max(limit, least), np.float32(255)))
