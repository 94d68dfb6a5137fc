"""How each cell of a picture differs from the bare belt. Frames and photos share this."""

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Pixels

# A cell's tone: 0 is belt, 1 to 100 the belt's colour but darker by that many percent, and these.
BRIGHTER, COLOURED = 101, 102
UNIT = 16  # the strength of a difference that is just large enough to count
CLIPPED = 245


class Evidence:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.tone = np.zeros(shape, np.uint8)
        self.strength = np.zeros(shape, np.uint8)
        self.levels = np.zeros(shape, np.uint8)  # the largest difference of any channel

    def compare(
        self, seen: Pixels, bare: Pixels, limits: Pixels, gain: Floats, by_row: Floats,
        by_column: Floats,
    ) -> None:  # fmt: skip
        """`limits` are how far a cell may stray: brighter, darker and in colour.

        The light on a cell is the product of its channel's, its row's and its column's gain.
        """
        _compare(seen, bare, limits, gain, by_row, by_column, self.tone, self.strength, self.levels)


@inlined
def _expected(bare: np.uint8, gain: np.float32, seen: np.float32) -> np.float32:
    """A clipped cell may really be any brighter."""
    lit = min(np.float32(bare) * gain, np.float32(255))
    return max(lit, seen) if np.float32(bare) >= np.float32(CLIPPED) else lit


@inlined
def _largest(r: np.float32, g: np.float32, b: np.float32) -> np.float32:
    return max(abs(r), max(abs(g), abs(b)))


@kernel
def _compare(
    seen: Pixels,
    bare: Pixels,
    limits: Pixels,
    gain: Floats,
    by_row: Floats,
    by_column: Floats,
    tone: Pixels,
    strength: Pixels,
    levels: Pixels,
) -> None:
    unscale = np.float32(1) / max(np.float32(1), gain[1])
    reds, greens, blues = seen[0].ravel(), seen[1].ravel(), seen[2].ravel()
    bare_reds, bare_greens, bare_blues = bare[0].ravel(), bare[1].ravel(), bare[2].ravel()
    ups, downs, tints = limits[0].ravel(), limits[1].ravel(), limits[2].ravel()
    tones, strengths, aparts = tone.ravel(), strength.ravel(), levels.ravel()
    height, width = tone.shape
    packed = np.empty(width, np.int32)  # a new array cannot overlap the inputs
    for y in range(height):
        first = np.uint64(y * width)
        gain_r, gain_g, gain_b = gain[0] * by_row[y], gain[1] * by_row[y], gain[2] * by_row[y]
        for x in range(width):
            i = first + np.uint64(x)  # unsigned, so that no index is checked for wrapping round
            r, g, b = np.float32(reds[i]), np.float32(greens[i]), np.float32(blues[i])
            bare_r = _expected(bare_reds[i], gain_r * by_column[x], r)
            bare_g = _expected(bare_greens[i], gain_g * by_column[x], g)
            bare_b = _expected(bare_blues[i], gain_b * by_column[x], b)
            total, bare_total = r + g + b, bare_r + bare_g + bare_b
            share = (total + np.float32(3)) / (bare_total + np.float32(3))
            lighter = (total - bare_total) * np.float32(1 / 3)
            tint = _largest(r - share * bare_r, g - share * bare_g, b - share * bare_b)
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
            strong = min(np.float32(UNIT) * max(by_light, by_tint), np.float32(255))
            apart = _largest(r - bare_r, g - bare_g, b - bare_b)
            packed[x] = np.int32(kind) | np.int32(strong) << 8 | np.int32(apart) << 16
        for x in range(width):
            tones[first + np.uint64(x)] = packed[x]
        for x in range(width):
            strengths[first + np.uint64(x)] = packed[x] >> 8
        for x in range(width):
            aparts[first + np.uint64(x)] = packed[x] >> 16
