"""An item as many small parts, each described by itself, so that a flaw is not averaged away."""

import math
from typing import NamedTuple

import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Ints
from sorter.recognition.features.patch import SIDE, Patch, neighbourhoods

COLOUR_COLUMNS = [0, 2, 3]  # the numbers of a surface part that owe nothing to its surroundings
# All chosen by trial.
_RIM_CONTACT_CELLS = 10.0  # rim parts this near a neighbour are left out
_SURFACE_CONTACT_CELLS = 7.5  # and so are surface parts this near, whose surroundings it tints
_STRIDE = 2  # every second cell is a surface part, as on a chessboard
_INSIDE = 0.9  # a surface part lies where the blurred mask is above this
_ON_EDGE = 0.17  # a rim part lies where the blurred mask is within this of a half


class Parts(NamedTuple):
    """Small parts of one item."""

    features: Floats  # a row for each part
    cells: Ints  # where each lies, as an index into the flat patch


def parts_of(patch: Patch) -> tuple[Parts, Parts]:
    """Return the parts of the surface, and those of the rim."""
    surface = _surface(patch.mask, patch.light, neighbourhoods(patch), SIDE)
    return (
        _untouched(Parts(*surface), patch, _SURFACE_CONTACT_CELLS),
        _untouched(Parts(*_rim(patch.mask, SIDE)), patch, _RIM_CONTACT_CELLS),
    )


def _untouched(parts: Parts, patch: Patch, radius_cells: float) -> Parts:
    """Return the parts that are clear of any neighbour, and at least 40% of them.

    Where an item meets a neighbour, its edge is a guess and says nothing about the item.
    """
    if patch.contacts is None:
        return parts
    down, across = np.divmod(parts.cells[:, None], SIDE)
    distances = np.hypot(across - patch.contacts[:, 0], down - patch.contacts[:, 1]).min(axis=1)
    is_kept = distances >= min(radius_cells, np.percentile(distances, 60))
    return Parts(parts.features[is_kept], parts.cells[is_kept])


@kernel
def _surface(mask: Floats, light: Floats, around: Floats, side: int) -> tuple[Floats, Ints]:
    """Lightness, colour, their change from the surroundings, roughness, and depth in the item."""
    deepest = mask[1].argmax()
    threshold = min(
        np.float32(_INSIDE), np.float32(0.9) * mask[1, deepest]
    )  # a thin item is all rim
    cells, count = np.empty(mask.shape[1], np.int32), 0
    for y in range(side):
        for x in range(y % _STRIDE, side, _STRIDE):
            cells[count] = y * side + x
            count += mask[1, y * side + x] > threshold
    cells[count] = deepest
    out = np.empty((max(count, 1), 9), np.float32)
    for i in range(len(out)):
        at, row = cells[i], out[i]
        red, yellow, red_wide, yellow_wide, rough, mottled = around[:, at]
        row[0] = math.log(light[1, at] + 0.03)
        row[1] = row[0] - math.log(light[3, at] + 0.1)
        row[2], row[3], row[4], row[5] = red, yellow, red - red_wide, yellow - yellow_wide
        row[6], row[7], row[8] = math.log(rough + 0.03), math.log(mottled + 0.02), mask[4, at]
    return out, cells[: len(out)]


@kernel
def _rim(mask: Floats, side: int) -> tuple[Floats, Ints]:
    """How the edge bends at three scales, and how far out along and across the item it is."""
    off = np.abs(mask[1] - np.float32(0.5))
    cells = np.flatnonzero(off <= max(_ON_EDGE, off.min()))[: 6 * side].astype(np.int32)
    out, half = np.empty((len(cells), 5), np.float32), (side - 1) / 2
    for i, at in enumerate(cells):
        for k in range(3):
            out[i, k] = mask[2 + k, at] - 0.5 - 0.45 / 2**k * (mask[1, at] - 0.5)
        out[i, 3], out[i, 4] = abs(at % side - half) / half, abs(at // side - half) / half
    return out, cells
