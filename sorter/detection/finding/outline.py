"""Refines the finder's mask, which is in cells, to a cut-out whose edge is found to the pixel.

Frames and photos share this step. Near the rough edge, each pixel joins whichever it is more like
in colour: the item just inside, or what lies just outside. That may be the item's own shadow, so
shadows stay out with no rule of their own. The weights were chosen by trial.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Box, Cutout, Floats, Ints, Pixels

LONGEST_SIDE_PX = 192  # a larger cut-out is scaled down to this
BELT, ITEM, OTHER = range(3)  # what a cell of a rough mask shows; OTHER is a neighbouring item
_RIM = 2  # cells of margin round the item in a rough mask
_FAR_WEIGHT = 0.2  # of a cell that is two away, where one that is next door has a weight of 1
# The edge lies this share of the way from the outside's colour to the item's. It is over a half,
# because blur spreads an item.
_TOWARDS_ITEM = 0.55
_MIN_AREA_PX = 4  # if the refined mask has less, the rough one is used
_SPECK_SHARE = 0.005  # of the mask's largest piece; a smaller piece is no part of the item

Indices = NDArray[np.int64]
_ColourTest = tuple[np.float32, np.float32, np.float32, np.float32]


def rough_mask(labels: Ints, numbers: Sequence[int], covered: Box) -> tuple[Pixels, Box]:
    """Return a mask of BELT, ITEM and OTHER round these blobs, and its box in frame pixels.

    `labels` spans the box `covered`. The mask has a margin, so it may reach past that box.
    """
    rough, top, left = _rough_mask(labels, np.array(numbers, np.int32))
    outlines, _ = cv2.findContours(
        (rough == ITEM).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    cv2.drawContours(rough, outlines, -1, ITEM, cv2.FILLED)  # a hole belongs to its item
    cell_x, cell_y = covered.width / labels.shape[1], covered.height / labels.shape[0]
    x, y = round(left * cell_x), round(top * cell_y)
    right, bottom = round((left + rough.shape[1]) * cell_x), round((top + len(rough)) * cell_y)
    return rough, Box(covered.x + x, covered.y + y, right - x, bottom - y)


def cut_out(pixels: Pixels, rough: Pixels, box: Box, light: Floats | None = None) -> Cutout:
    """Return the item whose `rough` mask spans `box`, with its colours multiplied by `light`.

    The picture has three or four bytes a pixel. The box may reach past its edge.
    """
    height, width = pixels.shape[:2]
    left, top = max(box.x, 0), max(box.y, 0)
    right, bottom = min(box.x + box.width, width), min(box.y + box.height, height)
    rgb: NDArray[Any] = pixels[top:bottom, left:right]
    scale = max(max(rgb.shape[:2]) / LONGEST_SIDE_PX, 1.0)
    if scale > 1:
        size = max(round((right - left) / scale), 1), max(round((bottom - top) / scale), 1)
        # INTER_LINEAR is several times as fast, but skips pixels when it shrinks by more than 2.
        # That is accepted up to 2.5.
        rgb = cv2.resize(
            rgb, size, interpolation=cv2.INTER_AREA if scale > 2.5 else cv2.INTER_LINEAR
        )
    rgb = np.array(cv2.cvtColor(rgb, cv2.COLOR_RGBA2RGB) if rgb.shape[2] == 4 else rgb, np.uint8)
    ceiling = 255 * _relight(rgb, light) if light is not None else 255
    place = box.x - left, box.y - top, box.width, box.height
    mask, contacts = _refine(rgb, rough, place, scale)
    _remove_specks(mask)
    touched_at = contacts if len(contacts) else None
    return Cutout(rgb, mask, scale, (width, height), ceiling, touched_at, (left, top))


def _remove_specks(mask: Pixels) -> None:
    """Fill the holes and erase the islands that a speckled belt leaves along the item's edge."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if len(outlines) < 2:
        return
    min_area_px = _SPECK_SHARE * max(map(cv2.contourArea, outlines))
    mask[:] = 0
    for piece in outlines:
        if cv2.contourArea(piece) >= min_area_px:
            cv2.fillPoly(mask, [piece], 1)


@kernel
def _rough_mask(labels: Ints, numbers: Ints) -> tuple[Pixels, int, int]:
    """Return the mask, and the row and column of `labels` at which it starts."""
    rows, columns = labels.shape
    top, left, bottom, right = rows, columns, 0, 0
    for number in numbers:
        for y in range(rows):
            first, stop = np.int32(columns), np.int32(0)
            for x in range(columns):
                is_own = labels[y, x] == number
                first = min(first, np.int32(x if is_own else columns))
                stop = max(stop, np.int32(x + 1 if is_own else 0))
            if stop:
                top, left = min(top, y), min(left, int(first))
                bottom, right = max(bottom, y + 1), max(right, int(stop))
    top, left, bottom, right = top - _RIM, left - _RIM, bottom + _RIM, right + _RIM
    rough = np.full((bottom - top, right - left), BELT, np.uint8)
    for y in range(max(top, 0), min(bottom, rows)):
        for x in range(max(left, 0), min(right, columns)):
            if labels[y, x]:
                rough[y - top, x - left] = OTHER
                for number in numbers:
                    if labels[y, x] == number:
                        rough[y - top, x - left] = ITEM
    return rough, top, left


@kernel
def _relight(rgb: Pixels, light: Floats) -> float:
    """Multiply each channel by its factor, in place. Return the smallest factor."""
    rows, factors = rgb.reshape(len(rgb), -1), np.empty(3 * rgb.shape[1], np.float32)
    for i in range(len(factors)):
        factors[i] = light[i % 3]
    for y in range(len(rows)):
        for i in range(len(factors)):
            level = np.int32(np.float32(rows[y, i]) * factors[i] + np.float32(0.5))
            rows[y, i] = min(level, np.int32(255))
    return float(min(light[0], light[1], light[2]))


@inlined
def _cell_starts(cells: int, cell_px: float, first_px: int, scale: float, side_px: int) -> Indices:
    """Return the pixel of the cut-out at which each cell starts, and then where the last ends."""
    starts = np.empty(cells + 1, np.int64)
    for i in range(cells + 1):
        starts[i] = min(max((i * cell_px + first_px) / scale + 0.5, 0), side_px)
    return starts


@inlined
def _item_cells_around(rough: Pixels) -> Ints:
    """Return for each cell how many of the nine at and around it show the item."""
    height, width = rough.shape
    counts, columns = np.empty((height, width), np.int32), np.empty(width + 2, np.int32)
    for y in range(height):
        above, here, below = rough[max(y - 1, 0)], rough[y], rough[min(y + 1, height - 1)]
        for x in range(width):
            columns[x + 1] = (above[x] == ITEM) + (here[x] == ITEM) + (below[x] == ITEM)
        columns[0], columns[-1] = columns[1], columns[-2]
        for x in range(width):
            counts[y, x] = columns[x] + columns[x + 1] + columns[x + 2]
    return counts


@inlined
def _weighted_colours(rgb: Pixels, rough: Pixels, around: Ints, xs: Indices, ys: Indices) -> Floats:
    """Return for each cell its weighted red, green and blue, and the weight.

    A cell on the rough edge may mix item and belt, so it weighs far less than one away from it.
    """
    height, width = rough.shape
    colours = np.zeros((height, width, 4), np.float32)
    for y in range(height):
        for x in range(width):
            if ys[y] < ys[y + 1] and xs[x] < xs[x + 1]:
                alike = np.float32(around[y, x] if rough[y, x] == ITEM else 9 - around[y, x])
                middle = np.uint64(ys[y] + ys[y + 1]) >> 1, np.uint64(xs[x] + xs[x + 1]) >> 1
                colours[y, x, 3] = weight = alike * alike * alike
                for c in range(3):
                    colours[y, x, c] = weight * np.float32(rgb[middle][c])
    return colours


@inlined
def _colour_test(colours: Floats, rough: Pixels, y: int, x: int) -> _ColourTest:
    """Return the test for the pixels of one cell on the edge, from the cells near it.

    It is the direction from the outside's mean colour to the item's, and a threshold. A pixel is
    the item's if its colour, projected on that direction, is above the threshold.
    """
    height, width = rough.shape
    # A neighbouring item is part of the outside only for the cells of this one.
    outside = OTHER if rough[y, x] == ITEM else BELT
    out_r = out_g = out_b = out_weight = own_r = own_g = own_b = own_weight = np.float32(0)
    for v in range(max(y - _RIM, 0), min(y + _RIM + 1, height)):
        for u in range(max(x - _RIM, 0), min(x + _RIM + 1, width)):
            r, g, b, weight = colours[np.uint64(v), np.uint64(u)]
            shows = rough[np.uint64(v), np.uint64(u)]
            nearness = np.float32(_FAR_WEIGHT if max(abs(v - y), abs(u - x)) > 1 else 1)
            out = nearness * np.float32((shows == BELT) | (shows == outside))
            own = nearness * np.float32(shows == ITEM)
            out_r, out_g, out_b = out_r + out * r, out_g + out * g, out_b + out * b
            own_r, own_g, own_b = own_r + own * r, own_g + own * g, own_b + own * b
            out_weight, own_weight = out_weight + out * weight, own_weight + own * weight
    if not (out_weight and own_weight):  # with nothing to compare, the rough mask decides
        zero = np.float32(0)
        return zero, zero, zero, np.float32(-1 if rough[y, x] else 1)
    r, g, b = out_r / out_weight, out_g / out_weight, out_b / out_weight
    red, green, blue = own_r / own_weight - r, own_g / own_weight - g, own_b / own_weight - b
    threshold = red * r + green * g + blue * b
    threshold += np.float32(_TOWARDS_ITEM) * (red * red + green * green + blue * blue)
    return red, green, blue, threshold


@inlined
def _majority_filter(padded: Pixels) -> Pixels:
    """Return 1 wherever five of nine pixels are set. The input has a margin of one pixel."""
    mask = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), np.uint8)
    columns = np.empty(padded.shape[1], np.uint8)
    for y in range(len(mask)):
        for x in range(len(columns)):
            columns[x] = padded[y, x] + padded[y + 1, x] + padded[y + 2, x]
        for x in range(mask.shape[1]):
            mask[y, x] = np.uint8(columns[x] + columns[x + 1] + columns[x + 2]) >= np.uint8(5)
    return mask


@kernel
def _refine(
    rgb: Pixels, rough: Pixels, place: tuple[int, int, int, int], scale: float
) -> tuple[Pixels, Floats]:
    """Return the mask in pixels, and the points at which neighbours touch the item.

    `place` is the rough mask's x, y, width and height in frame pixels, from the cut-out's corner.
    The points are x and y, as shares of the cut-out's sides.
    """
    (height, width), (left_px, top_px, width_px, height_px) = rough.shape, place
    cell_x, cell_y = width_px / width, height_px / height
    xs = _cell_starts(width, cell_x, left_px, scale, rgb.shape[1])
    ys = _cell_starts(height, cell_y, top_px, scale, rgb.shape[0])
    around = _item_cells_around(rough)
    colours = _weighted_colours(rgb, rough, around, xs, ys)
    padded = np.zeros((rgb.shape[0] + 2, rgb.shape[1] + 2), np.uint8)
    contacts, contact_count = np.empty((rough.size, 2), np.float32), 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if not around[y, x]:
                continue
            if rough[y, x] == OTHER:
                contacts[contact_count, 0] = ((x + 0.5) * cell_x + left_px) / scale / rgb.shape[1]
                contacts[contact_count, 1] = ((y + 0.5) * cell_y + top_px) / scale / rgb.shape[0]
                contact_count += 1
            elif around[y, x] == 9:
                for v in range(ys[y], ys[y + 1]):
                    for u in range(xs[x], xs[x + 1]):
                        padded[np.uint64(v + 1), np.uint64(u + 1)] = 1
            else:
                red, green, blue, threshold = _colour_test(colours, rough, y, x)
                for v in range(ys[y], ys[y + 1]):
                    for u in range(xs[x], xs[x + 1]):
                        at = np.uint64(v), np.uint64(u)  # unsigned indices are not checked
                        projected = red * rgb[at][0] + green * rgb[at][1] + blue * rgb[at][2]
                        padded[np.uint64(v + 1), np.uint64(u + 1)] = projected > threshold
    mask = _majority_filter(padded)
    if mask.sum() < _MIN_AREA_PX:  # the item is too faint or thin to have an edge
        for y in range(height):
            for x in range(width):
                mask[ys[y] : ys[y + 1], xs[x] : xs[x + 1]] = rough[y, x] == ITEM
    return mask, contacts[:contact_count].copy()
