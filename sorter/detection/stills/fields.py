"""Whole-picture kernels for still photos: blur, barriers to flooding, and the shortest outline."""

import math

import cv2
import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Pixels

_CUT_ROUNDS = 150
_EDGE = cv2.BORDER_REPLICATE
_OCTAGON = [cv2.getStructuringElement(s, (3, 3)) for s in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]


def blurred(plane: Floats, passes: int) -> Floats:
    """Repeated [1 2 1]: a Gaussian whose variance is half of `passes`."""
    taps = np.array([math.comb(2 * passes, k) / 4**passes for k in range(2 * passes + 1)])
    return np.asarray(cv2.sepFilter2D(plane, -1, taps, taps, borderType=cv2.BORDER_REFLECT))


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


def spread(plane: Floats, reach: int) -> Floats:
    """The highest value within about `reach` pixels or, if that is negative, the lowest."""
    step, out = cv2.dilate if reach > 0 else cv2.erode, plane
    for turn in range(abs(reach)):
        out = np.asarray(step(out, _OCTAGON[turn % 2]), np.float32)
    return out


def slope(plane: Floats) -> Floats:
    steps = (cv2.Sobel(plane, -1, x, 1 - x, ksize=1, scale=0.5, borderType=_EDGE) for x in (1, 0))
    out = np.asarray(cv2.magnitude(*steps), np.float32)
    out[:, 0], out[:, -1] = out[:, 1], out[:, -2]  # a one-sided step would be a gap in each barrier
    return out
