"""Whole-picture kernels for still photos: blur, barriers to flooding, and the shortest outline."""

import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Pixels

_CUT_ROUNDS = 150


@kernel
def blurred(plane: Floats, passes: int) -> Floats:
    """Repeated [1 2 1]: a Gaussian whose variance is half of `passes`."""
    height, width = plane.shape
    out, row = plane.copy(), np.empty(width + 2, np.float32)
    across = np.empty_like(out)
    for _ in range(passes):
        for y in range(height):
            for x in range(width):
                row[x + 1] = out[y, x]
            row[0], row[width + 1] = out[y, 0], out[y, width - 1]
            middle, right = row[1:], row[2:]
            for x in range(width):
                across[y, x] = row[x] + middle[x] + middle[x] + right[x]
        for y in range(height):
            above, level, below = across[max(y - 1, 0)], across[y], across[min(y + 1, height - 1)]
            for x in range(width):
                out[y, x] = (above[x] + level[x] + level[x] + below[x]) * np.float32(1 / 16)
    return out


@kernel
def barriers(steepness: Floats, seeds: Pixels) -> Floats:
    """For each pixel, the steepest edge that must be crossed on the easiest way from a seed."""
    height, width = steepness.shape
    out = np.empty_like(steepness)
    for y in range(height):
        for x in range(width):
            out[y, x] = steepness[y, x] if seeds[y, x] else 1e9
    for _ in range(4):
        for step in (1, -1):
            for y in range(0 if step > 0 else height - 1, height if step > 0 else -1, step):
                row, steep = out[y], steepness[y]
                before = out[min(max(y - step, 0), height - 1)]
                for x in range(width):
                    row[x] = min(row[x], max(before[x], steep[x]))
                last = np.float32(1e9)
                for x in range(0 if step > 0 else width - 1, width if step > 0 else -1, step):
                    row[x] = last = min(row[x], max(last, steep[x]))
    return out


@kernel
def cheapest_region(gain: Floats, edge_cost: Floats) -> Pixels:
    """The region with the most gain less the cost of its outline (Chambolle and Pock, 2011)."""
    height, width = gain.shape
    count = height * width
    gains, costs = gain.ravel(), edge_cost.ravel()
    inside, ahead = np.empty(count, np.float32), np.zeros(count + width, np.float32)
    flows = np.zeros((2, count + width), np.float32)
    flow_x, flow_y, from_left, from_above = (
        flows[0, width:],
        flows[1, width:],
        flows[0, width - 1 :],
        flows[1],
    )
    right, below = ahead[1:], ahead[width:]
    zero, one, step = np.float32(0), np.float32(1), np.float32(0.35)
    for i in range(count):
        inside[i] = ahead[i] = gains[i] > 0
    for _ in range(_CUT_ROUNDS):
        for i in range(count):
            x = flow_x[i] + step * (right[i] - ahead[i])
            y = flow_y[i] + step * (below[i] - ahead[i])
            shrink = min(one, costs[i] / (np.sqrt(x * x + y * y) + np.float32(1e-6)))
            flow_x[i], flow_y[i] = x * shrink, y * shrink
        for i in range(count):
            inflow = flow_x[i] - from_left[i] + flow_y[i] - from_above[i]
            new = min(max(inside[i] + step * (inflow + gains[i]), zero), one)
            ahead[i], inside[i] = new + new - inside[i], new
    region = np.empty((height, width), np.uint8)
    cells = region.ravel()
    for i in range(count):
        cells[i] = inside[i] > 0.5
    return region


@kernel
def spread(plane: Floats, reach: int) -> Floats:
    """The highest value within about `reach` pixels or, if that is negative, the lowest."""
    height, width = plane.shape
    sign = np.float32(1 if reach > 0 else -1)
    out, padded = plane * sign, np.full((height + 2, width + 2), -1e9, np.float32)
    for turn in range(abs(reach)):
        for y in range(height):
            for x in range(width):
                padded[y + 1, x + 1] = out[y, x]
        for y in range(height):
            up, level, down = padded[y], padded[y + 1], padded[y + 2]
            for x in range(width):
                out[y, x] = max(
                    max(level[x], level[x + 1]), max(level[x + 2], up[x + 1], down[x + 1])
                )
            if turn % 2:  # crosses and squares in turn make an octagon
                for x in range(width):
                    out[y, x] = max(out[y, x], max(up[x], up[x + 2]), max(down[x], down[x + 2]))
    out *= sign
    return out


@kernel
def slope(plane: Floats) -> Floats:
    height, width = plane.shape
    out = np.empty_like(plane)
    for y in range(height):
        up, level, down = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        for x in range(width - 2):
            across, along = level[x + 2] - level[x], down[x + 1] - up[x + 1]
            out[y, x + 1] = np.sqrt(across * across + along * along) * np.float32(0.5)
        out[y, 0], out[y, width - 1] = out[y, 1], out[y, width - 2]
    return out
