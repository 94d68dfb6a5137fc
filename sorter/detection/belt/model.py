"""What the bare belt looks like in each cell, how much that varies, and the light on it now."""

import math

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.detection.belt.grid import Grid

# A cell's tone: 0 is belt, 1 to 100 darker by that many percent, and then these.
BRIGHTER, COLOURED = 101, 102
UNIT_STRENGTH = 16  # of a difference just large enough to count

LEARNING_S = 1.5
_SPREAD_LEARNING = 0.4  # of the mean's rate
_SPREADS = 4.5  # mean absolute deviations that a difference must exceed
_PHASES = 8  # bands of rows, of which one learns in each frame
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
        firsts = np.sort(np.random.default_rng(0).integers(0, len(cells), _PROBES // 4))
        # Four side by side share their cache lines.
        self._probes = cells.take(np.add.outer(firsts, np.arange(4)).ravel(), mode="wrap")
        self._phase = 0
        self.refresh()

    def refresh(self) -> None:
        """Put a change of `mean` into effect."""
        _publish(self.mean, self.spread, 0, len(self.held), self._bare, self._limits)

    def compare(self) -> None:
        """Follow the light, then fill `tone` and `strength` from the grid's latest sample."""
        seen = self.grid.seen
        _follow_light(seen, self.mean, self.held, self._probes, self.gain)
        _compare(seen, self._bare, self._limits, self.gain, self.tone, self.strength)

    def learn(self, elapsed_s: float) -> None:
        self._phase = phase = (self._phase + 1) % _PHASES
        rate = min(1 - math.exp(-_PHASES * elapsed_s / LEARNING_S), 0.3)
        seen, mean, spread = self.grid.seen, self.mean, self.spread
        start, stop = len(self.held) * phase // _PHASES, len(self.held) * (phase + 1) // _PHASES
        _learn(seen, self.gain, self.held, rate, start, stop, mean, spread, self._least_spread)
        _publish(mean, spread, start, stop, self._bare, self._limits)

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
    """Even rows first. Between two bare ones, an odd row holds nothing thick enough to count."""
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    unscale = np.float32(1) / max(np.float32(1), gain_g)
    reds, greens, blues = seen[0].ravel(), seen[1].ravel(), seen[2].ravel()
    bare_reds, bare_greens, bare_blues = bare[0].ravel(), bare[1].ravel(), bare[2].ravel()
    ups, downs, tints = limits[0].ravel(), limits[1].ravel(), limits[2].ravel()
    tones, strengths = tone.ravel(), strength.ravel()
    height, width = tone.shape
    both = np.empty(width, np.int32)  # a new array cannot overlap the inputs
    differs = np.zeros(height, np.int32)
    evens = (height - 3) // 2
    for turn in range(height - 4):
        y = 2 + 2 * turn if turn < evens else 3 + 2 * (turn - evens)
        first, kinds = np.uint64(y * width), np.int32(0)
        if y & 1 and not (differs[y - 1] or differs[y + 1]):
            for x in range(width):
                tones[first + np.uint64(x)] = 0
            continue
        for x in range(width):
            i = first + np.uint64(x)  # unsigned, so that no index is checked for wrapping round
            r, g, b = np.float32(reds[i]), np.float32(greens[i]), np.float32(blues[i])
            bare_r = _expected(np.float32(bare_reds[i]), gain_r, r)
            bare_g = _expected(np.float32(bare_greens[i]), gain_g, g)
            bare_b = _expected(np.float32(bare_blues[i]), gain_b, b)
            total, bare_total = r + g + b, bare_r + bare_g + bare_b
            share = (total + np.float32(3)) / (bare_total + np.float32(3))
            lighter = (total - bare_total) * np.float32(1 / 3)
            tint = _tint(r - share * bare_r, g - share * bare_g, b - share * bare_b)
            up, down = np.float32(ups[i]), np.float32(downs[i])
            is_lighter = lighter > np.float32(0)
            # Shadows are seldom quite neutral, so a darker cell may be a little off colour.
            tint_limit = np.float32(tints[i]) + min(
                np.float32(0.08) * abs(lighter), np.float32(0.02) * total
            )
            by_light = unscale * abs(lighter) / (up if is_lighter else down)
            by_tint = unscale * tint / tint_limit
            darker = max(np.float32(100) * (np.float32(1) - share), np.float32(1))
            kind = np.float32(BRIGHTER) if is_lighter else darker
            kind = kind if by_light > np.float32(1) else np.float32(0)
            kind = np.float32(COLOURED) if by_tint > np.float32(1) else kind
            strong = min(np.float32(UNIT_STRENGTH) * max(by_light, by_tint), np.float32(255))
            both[x] = np.int32(kind) | np.int32(strong) << 8
            kinds = np.int32(kinds | np.int32(kind))
        differs[y] = kinds
        for x in range(width):
            tones[first + np.uint64(x)] = both[x]
            strengths[first + np.uint64(x)] = both[x] >> 8


@kernel
def _learn(
    seen: Pixels,
    gain: Floats,
    held: Pixels,
    rate: float,
    start: int,
    stop: int,
    mean: Floats,
    spread: Floats,
    least_spread: Floats,
) -> None:
    """From row `start` to before `stop`."""
    undo = np.float32(1) / gain
    undo_r, undo_g, undo_b, zero = undo[0], undo[1], undo[2], np.float32(0)
    taken = held[start:stop].ravel()
    count = len(taken)
    rates = np.empty(count, np.float32)
    ups, downs = np.empty(count, np.float32), np.empty(count, np.float32)
    tints = np.empty(count, np.float32)
    for i in range(count):
        rates[i] = zero if taken[i] else np.float32(rate)
    reds, greens = seen[0, start:stop].ravel(), seen[1, start:stop].ravel()
    blues, bare_reds = seen[2, start:stop].ravel(), mean[0, start:stop].ravel()
    bare_greens, bare_blues = mean[1, start:stop].ravel(), mean[2, start:stop].ravel()
    for i in range(count):
        r, g = np.float32(reds[i]) * undo_r, np.float32(greens[i]) * undo_g
        b = np.float32(blues[i]) * undo_b
        bare_r, bare_g, bare_b = bare_reds[i], bare_greens[i], bare_blues[i]
        total, bare_total = r + g + b, bare_r + bare_g + bare_b
        share = (total + np.float32(3)) / (bare_total + np.float32(3))
        lighter = (total - bare_total) * np.float32(2 / 3)
        ups[i], downs[i] = max(lighter, zero), max(-lighter, zero)
        tints[i] = _tint(r - share * bare_r, g - share * bare_g, b - share * bare_b)
    for c, offs in enumerate((ups, downs, tints)):
        levels, means = seen[c, start:stop].ravel(), mean[c, start:stop].ravel()
        spreads, least = spread[c, start:stop].ravel(), least_spread[c, start:stop].ravel()
        factor = undo[c]
        for i in range(count):
            means[i] += rates[i] * (np.float32(levels[i]) * factor - means[i])
        for i in range(count):
            # Capped, so that a seam or a crumb does not blind a cell.
            capped = min(offs[i], np.float32(3) * spreads[i] + np.float32(2))
            step = np.float32(_SPREAD_LEARNING) * rates[i] * (capped - spreads[i])
            spreads[i] = max(spreads[i] + step, least[i])


@kernel
def _publish(
    mean: Floats, spread: Floats, start: int, stop: int, bare: Pixels, limits: Pixels
) -> None:
    """Copy what was learnt into the bytes that `_compare` reads."""
    green = mean[1, start:stop].ravel()
    for c, (floor, share) in enumerate(((6.0, 0.06), (6.0, 0.06), (5.0, 0.025))):
        means, spreads = mean[c, start:stop].ravel(), spread[c, start:stop].ravel()
        levels, bounds = bare[c, start:stop].ravel(), limits[c, start:stop].ravel()
        for i in range(len(green)):
            levels[i] = np.int32(min(means[i] + np.float32(0.5), np.float32(255)))
        for i in range(len(green)):
            least = np.float32(floor) + np.float32(share) * green[i]
            limit = np.float32(0.5) * least + np.float32(_SPREADS) * spreads[i]
            bounds[i] = np.int32(min(max(limit, least), np.float32(255)))
