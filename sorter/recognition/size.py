"""How large a mask is."""

import math

import numpy as np

from sorter.core.items import Size
from sorter.core.jit import kernel
from sorter.core.pictures import Cutout, Pixels

_CLEAR_AXIS = 0.15  # about a sixth longer than it is wide
_NARROWEST_SHORTFALL_PX, _AXIS_SHORTFALL_PX = 0.8, 0.3  # of a curved outline
_TURNS = 180  # directions tried in half a turn
_ANGLES = np.arange(_TURNS) * math.pi / _TURNS
_STEPS = (64 * np.array([np.cos(_ANGLES), np.sin(_ANGLES)])).astype(np.float32)


def measure_size(cutout: Cutout, mm_per_px: float | None = None) -> Size:
    """Area, and extents along and across its long axis or, with none, of its narrowest box."""
    length, width, area = _extents(cutout.mask)
    return Size(length * cutout.scale, width * cutout.scale, area * cutout.scale**2, mm_per_px)


@kernel
def moments(mask: Pixels) -> tuple[float, float, float, float, float, float]:
    """Area, the centre's x and y, and the variances xx, yy and xy of the pixel centres."""
    area = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(mask.shape[0]):
        count = row_x = row_xx = 0
        for x in range(mask.shape[1]):
            at = x if mask[y, x] else 0
            count += mask[y, x] != 0
            row_x += at
            row_xx += at * at
        area += count
        sum_x += row_x
        sum_xx += row_xx
        sum_y += count * y
        sum_yy += count * y * y
        sum_xy += row_x * y
    pixels = max(area, 1.0)
    mean_x, mean_y = sum_x / pixels, sum_y / pixels
    xx, yy = sum_xx / pixels - mean_x**2, sum_yy / pixels - mean_y**2
    return area, mean_x, mean_y, xx, yy, sum_xy / pixels - mean_x * mean_y


@kernel
def _extents(mask: Pixels) -> tuple[float, float, float]:
    ends = np.empty((2, 2 * mask.shape[0]), np.float32)
    count = area = 0
    sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(mask.shape[0]):
        row_area = 0
        for x in range(mask.shape[1]):
            row_area += mask[y, x]
        if row_area:
            first, last = 0, mask.shape[1] - 1
            while not mask[y, first]:
                first += 1
            while not mask[y, last]:
                last -= 1
            ends[0, count], ends[0, count + 1] = first, last
            ends[1, count] = ends[1, count + 1] = y
            count += 2
            area += row_area
            x = (first + last) / 2
            sum_x, sum_y = sum_x + row_area * x, sum_y + row_area * y
            sum_xx += row_area * (x * x + (last - first + 1) ** 2 / 12)
            sum_xy, sum_yy = sum_xy + row_area * x * y, sum_yy + row_area * y * y
    if count == 0:
        return 0.0, 0.0, 0.0
    extents = np.empty(_TURNS)
    for turn in range(_TURNS):
        across, down = _STEPS[0, turn], _STEPS[1, turn]
        low, high = np.int32(1 << 30), np.int32(-(1 << 30))
        for i in range(count):
            along = np.int32(ends[0, i] * across + ends[1, i] * down)  # integers vectorise here
            low, high = min(low, along), max(high, along)
        # The true edge lies half a pixel out along the grid, and nearer on a slant.
        extents[turn] = (high - low) / 64 + (1.0 if turn % (_TURNS // 2) == 0 else 0.2)
    # A rounded item fits many rectangles almost equally; the narrowest is the one people mean.
    best, best_cost = 0, math.inf
    for turn in range(_TURNS):
        cost = extents[turn] ** 2 * extents[(turn + _TURNS // 2) % _TURNS]
        if cost < best_cost:
            best, best_cost = turn, cost
    xx, yy = sum_xx - sum_x**2 / area, sum_yy - sum_y**2 / area
    xy = sum_xy - sum_x * sum_y / area
    shortfall = _NARROWEST_SHORTFALL_PX
    if math.hypot(xx - yy, 2 * xy) > _CLEAR_AXIS * (xx + yy):  # a pear's box would lie askew
        best = round(math.atan2(2 * xy, xx - yy) / 2 / math.pi * _TURNS) % _TURNS
        shortfall = _AXIS_SHORTFALL_PX
    sides = extents[best], extents[(best + _TURNS // 2) % _TURNS]
    # Pixel centres come close to a straight edge somewhere, but seldom to the tip of a curve.
    roundness = (1 - area / (sides[0] * sides[1])) / (1 - math.pi / 4)
    shortfall *= min(max(roundness, 0.0), 1.0)
    return max(sides) + shortfall, min(sides) + shortfall, float(area)
