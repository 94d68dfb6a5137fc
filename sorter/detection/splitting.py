"""Parts a clump at its waists, by flooding its distance transform from the peaks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints, Pixels

# A neck narrower than this share of the smaller bulge makes a clump, where no thing, one and
# several things were known to be. So a doubtful outline stays as it was.
_WAISTS = 0.72, 0.68, 0.82
_CLUMP_WAIST = 0.9  # within a clump, slighter ones count too
_SMALLEST_BULGE = 0.4  # of the widest one; less is a stalk or a handle
_BROADEST_NECK = 0.85  # of the diameter of the smaller part
_HOLLOW = 0.04
_LEAST_CLUMP = 25  # cells
_THIN = 0.35
_NOTCH = 0.2  # of the radius of the widest bulge
_LEVELS_PER_CELL = 8
_BLUR = cv2.getGaussianKernel(3, 0.6, cv2.CV_32F)


def split(
    outline: Pixels, solid: Pixels, body: Pixels, least_radius: float, known: int = 0
) -> tuple[Ints, int] | None:
    """Number the parts of `outline` from 1. None if it has no waist.

    `solid` is the same without its holes, and `body` without creases too. All have an empty rim.
    """
    # Creases deepen a waist, but markings look the same and must not hollow a bulge out.
    plain, creased = (cv2.distanceTransform(m, cv2.DIST_L2, cv2.DIST_MASK_5) for m in (solid, body))
    depth = np.asarray(cv2.sepFilter2D(plain + creased, -1, _BLUR, _BLUR / 2), np.float32)
    if _notches(outline, max(_NOTCH * cv2.minMaxLoc(depth)[1], 1.5)) < 2:
        return None
    if _flood(depth, outline, _WAISTS[min(known, 2)], least_radius)[1] < 2:
        return None
    parts, count = _flood(depth, outline, _CLUMP_WAIST, least_radius)
    return parts, _join_broad_necks(parts, count, solid)


def thin_parts(outline: Pixels) -> Pixels | None:
    """The cells that a disc cannot reach, if it has a share of the widest one's radius."""
    depth = cv2.distanceTransform(outline, cv2.DIST_L2, cv2.DIST_MASK_3)
    radius = _THIN * cv2.minMaxLoc(depth)[1]
    if radius < 1:
        return None
    from_core = cv2.distanceTransform(
        (depth <= radius).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3
    )
    thin: Pixels = outline & (from_core > 1.4 * radius + 1)  # a corner lies further out
    return thin if cv2.countNonZero(thin) else None


def has_waist(mask: Pixels) -> bool:
    """Whether the mask of one item might ever be taken for a clump."""
    mask = np.pad(mask, 1)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)
    return bool(mask.any()) and _notches(mask, 0.5 * _NOTCH * float(depth.max()) + 1) >= 2


def _notches(outline: Pixels, least_depth: float) -> int:
    """Two things that touch leave a notch on either side. Print and ribs leave none."""
    contour = max(cv2.findContours(outline, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    try:
        defects = cv2.convexityDefects(contour, cv2.convexHull(contour, returnPoints=False))
    except cv2.error:  # the outline crosses itself, at a neck of one cell
        return 2
    return (
        0
        if defects is None
        else sum([d > 256 * least_depth for d in defects.ravel().tolist()[3::4]])
    )


@kernel
def hollowed(runs: Ints, boxes: Ints) -> Ints:
    """The regions that lack a good part of their convex hull. No other needs a closer look."""
    firsts = np.zeros(len(boxes) + 1, np.int32)
    firsts[1:] = np.cumsum(boxes[:, 3] - boxes[:, 1])
    ends = np.full((2, firsts[-1]), -(1 << 20), np.int32)  # the furthest left and right of each row
    for y, start, stop, region in runs:
        row = firsts[region] + y - boxes[region, 1]
        ends[0, row], ends[1, row] = max(ends[0, row], -start), max(ends[1, row], stop)
    corners, found, count = np.empty(firsts[-1], np.int32), np.empty(len(boxes), np.int32), 0
    for region, (_, top, _, bottom, area, _) in enumerate(boxes):
        hull = 0.0
        for side in ends:
            out, size = side[firsts[region] : firsts[region + 1]], 0
            for y in range(bottom - top):
                while size > 1:
                    a, b = corners[size - 2], corners[size - 1]
                    if (out[b] - out[a]) * (y - a) > (out[y] - out[a]) * (b - a):
                        break
                    size -= 1
                corners[size] = y
                size += 1
            hull += (out[0] + out[-1]) / 2
            for k in range(1, size):
                hull += (out[corners[k - 1]] + out[corners[k]]) / 2 * (corners[k] - corners[k - 1])
        # Every slanting edge is a staircase, which lacks a little.
        if area >= _LEAST_CLUMP and hull - area > _HOLLOW * area + 0.5 * np.sqrt(area):
            found[count] = region
            count += 1
    return found[:count]


@inlined
def _summit(uphill: NDArray[np.uint32], at: np.uint32) -> np.uint32:
    while uphill[at] != at:
        uphill[at] = uphill[uphill[at]]
        at = uphill[at]
    return at


@kernel
def _flood(
    depth_map: Floats, outline: Pixels, waist: float, least_radius: float
) -> tuple[Ints, int]:
    """Lower a water level. A peak stays a part of its own if it meets a higher one only late."""
    stride = depth_map.shape[1]
    depth, inside = depth_map.reshape(-1), outline.reshape(-1)
    deepest = depth.max()
    first_at_level = np.zeros(int(deepest * _LEVELS_PER_CELL) + 1, np.uint32)
    next_at_level, uphill = np.empty(len(depth), np.uint32), np.zeros(len(depth), np.uint32)
    for i in range(len(depth)):
        if inside[i]:
            level = np.uint32(depth[i] * _LEVELS_PER_CELL)
            next_at_level[i], first_at_level[level] = first_at_level[level], i
    smallest = max(_SMALLEST_BULGE * deepest, least_radius)
    around = np.array((-1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1))
    for at in first_at_level[::-1]:
        while at:
            lowest, highest = np.uint32(0xFFFFFFFF), np.uint32(0)
            for k in range(8):
                above = uphill[np.uint32(at + around[k])]
                lowest, highest = min(lowest, np.uint32(above - 1)), max(highest, above)
            # Nearly every cell lies on the slope of one summit.
            is_plain = lowest + 1 == highest and uphill[highest] == highest
            if is_plain and depth[at] <= depth[highest]:
                uphill[at], at = highest, next_at_level[at]
                continue
            uphill[at], steepest, mine = at, np.uint32(0), at
            for k in range(8):
                beside = np.uint32(at + around[k])
                if uphill[beside] and (not steepest or depth[beside] > depth[steepest]):
                    steepest = beside
            for k in range(-1, 8):
                beside = steepest if k < 0 else np.uint32(at + around[k])
                if uphill[beside] and uphill[beside] != mine:
                    low, high = mine, _summit(uphill, beside)
                    uphill[beside] = high
                    if depth[low] > depth[high]:
                        low, high = high, low
                    if depth[at] >= waist * depth[low] or depth[low] < smallest:
                        uphill[low] = mine = high
            at = next_at_level[at]
    parts, count = np.zeros(depth_map.shape, np.int32), 0
    numbers = parts.reshape(-1)
    for i in range(len(depth)):
        if uphill[i]:
            summit = _summit(uphill, np.uint32(i))
            if not numbers[summit]:
                count += 1
                numbers[summit] = count
            numbers[i] = numbers[summit]
    return parts, count


@kernel
def _join_broad_necks(parts: Ints, count: int, solid: Pixels) -> int:
    """Things touch at a point, or along a short stretch. A long cut runs through one thing."""
    areas, cuts = np.zeros(count + 1), np.zeros((2, count + 1, count + 1), np.float32)
    for y in range(parts.shape[0] - 1):
        for x in range(parts.shape[1] - 1):
            mine = parts[y, x]
            areas[mine] += 1
            for axis in (0, 1):
                other = parts[y + axis, x + 1 - axis]
                if (
                    mine
                    and other
                    and other != mine
                    and solid[y, x]
                    and solid[y + axis, x + 1 - axis]
                ):
                    cuts[axis, mine, other] += 1
                    cuts[axis, other, mine] += 1
    owners = np.arange(count + 1)
    while True:
        broadest, keeper, joiner = _BROADEST_NECK, 0, 0
        for a in range(1, count + 1):
            for b in range(a + 1, count + 1):
                if cuts[0, a, b] or cuts[1, a, b]:
                    diameter = 2 * np.sqrt(min(areas[a], areas[b]) / np.pi)
                    neck = np.hypot(cuts[0, a, b], cuts[1, a, b]) / diameter
                    if neck > broadest:
                        broadest, keeper, joiner = neck, a, b
        if not keeper:
            break
        areas[keeper] += areas[joiner]
        for other in range(count + 1):
            owners[other] = keeper if owners[other] == joiner else owners[other]
            for axis in (0, 1):
                cuts[axis, keeper, other] += cuts[axis, joiner, other]
                cuts[axis, other, keeper] = cuts[axis, keeper, other]
                cuts[axis, joiner, other] = cuts[axis, other, joiner] = 0
    numbers, left = np.zeros(count + 1, np.int32), 0
    for part in range(1, count + 1):
        left += owners[part] == part
        numbers[part] = left if owners[part] == part else numbers[owners[part]]
    for y in range(parts.shape[0]):
        for x in range(parts.shape[1]):
            parts[y, x] = numbers[parts[y, x]]
    return left
