"""Background subtraction: how far each cell of a picture differs from the belt model."""

from typing import NamedTuple

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Pixels
from sorter.detection.background.belt_model import BeltModel

CHANGED = 16  # the difference of a cell that is just at the background model's limit
# As in `light.py`. A kernel must not read the constants of another file.
_CLIPPED_LEVEL = 245
_DARK_LEVELS = 20  # added before a ratio is taken, so that noise in black stays small
_STARK_RATIO = 1.8  # few shadows are darker than the belt by this factor, or patches brighter
_STARK_TINT = 1.4  # and few change one channel by this factor more than another


class Change(NamedTuple):
    """One frame's comparison with the belt model."""

    seen: Pixels  # the frame in cells, with no correction for the light
    difference: Pixels  # of each cell, allowing for the light; above `CHANGED` if it has changed
    share: float  # the share of cells that have changed


def subtract(seen: Pixels, model: BeltModel) -> Change:
    """Compare a frame, in cells, with the model under the light that was last measured."""
    return Change(seen, *_subtract(seen, model.bare, model.limits, *model.light))


@inlined
def _expected(bare: np.uint8, gain: np.float32, seen: np.float32) -> np.float32:
    """The model's level under this light. A cell that was clipped may really be any brighter."""
    lit = min(np.float32(bare) * gain, np.float32(255))
    return max(lit, seen) if np.float32(bare) >= np.float32(_CLIPPED_LEVEL) else lit


@kernel
def _subtract(
    seen: Pixels, bare: Pixels, limits: Pixels, gain: Floats, by_row: Floats, by_column: Floats
) -> tuple[Pixels, float]:
    """Return `Change.difference` and `Change.share`.

    A cell's difference is its change of brightness or of tint over the limit, whichever is larger.
    """
    unit = np.float32(CHANGED) / max(np.float32(1), gain[1])
    reds, greens, blues = seen[0].ravel(), seen[1].ravel(), seen[2].ravel()
    bare_reds, bare_greens, bare_blues = bare[0].ravel(), bare[1].ravel(), bare[2].ravel()
    ups, downs, tints = limits[0].ravel(), limits[1].ravel(), limits[2].ravel()
    _, height, width = seen.shape
    difference = np.empty(height * width, np.uint8)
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
            tint = max(abs(r - share * bare_r), abs(g - share * bare_g))
            tint = max(tint, abs(b - share * bare_b))
            up, down = np.float32(ups[i]), np.float32(downs[i])
            by_light = abs(lighter) / (up if lighter > np.float32(0) else down)
            by_tint = tint / np.float32(tints[i])
            difference[i] = np.int32(min(unit * max(by_light, by_tint), np.float32(255)))
    changed = np.int32(0)
    for cell in range(len(difference)):
        changed = np.int32(changed + (difference[cell] > np.uint8(CHANGED)))
    return difference.reshape(height, width), float(changed) / len(difference)


def stark_changes(change: Change, model: BeltModel) -> Pixels:
    """1 in each changed cell that no shadow and no patch of light could explain."""
    return _stark_changes(change.seen, change.difference, model.bare, model.light.gain)


@kernel
def _stark_changes(seen: Pixels, difference: Pixels, bare: Pixels, gain: Floats) -> Pixels:
    now, then, changes = seen.reshape(3, -1), bare.reshape(3, -1), difference.ravel()
    stark, white, dark = np.empty(len(changes), np.uint8), np.float32(255), np.float32(_DARK_LEVELS)
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    for i in range(len(stark)):
        r = (np.float32(now[0, i]) + dark) / (min(gain_r * np.float32(then[0, i]), white) + dark)
        g = (np.float32(now[1, i]) + dark) / (min(gain_g * np.float32(then[1, i]), white) + dark)
        b = (np.float32(now[2, i]) + dark) / (min(gain_b * np.float32(then[2, i]), white) + dark)
        low, high = min(r, min(g, b)), max(r, max(g, b))
        is_tinted = high > np.float32(_STARK_TINT) * low
        is_far = (high > np.float32(_STARK_RATIO)) | (
            np.float32(_STARK_RATIO) * low < np.float32(1)
        )
        stark[i] = (changes[i] > CHANGED) & (is_tinted | is_far)
    return stark.reshape(difference.shape)
