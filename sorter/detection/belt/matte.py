"""A close view of one blob, with its edge found to the pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Cutout, Floats, Frame, Ints, Pixels
from sorter.detection.belt.grid import Grid
from sorter.detection.regions import MARGIN, RegionFinder

LONGEST_SIDE_PX = 80


class Placed(NamedTuple):
    cutout: Cutout
    left_px: float  # of its corner in the frame
    top_px: float


def cells_of(regions: RegionFinder, numbers: Sequence[int]) -> tuple[Pixels, int, int]:
    """A mask of these regions with a margin, and the column and row of its corner."""
    return _paint(regions.runs, regions.boxes, np.array(numbers, np.int32))


def cut_out(
    frame: Frame, grid: Grid, regions: RegionFinder, numbers: Sequence[int], light: Floats
) -> Placed:
    """Colours are multiplied by `light`."""
    cells, column, row = cells_of(regions, numbers)
    # One cell of the margin is kept, for the edge to grow into.
    rows, columns = cells.shape[0] - 2, cells.shape[1] - 2
    fine = max(1, min(grid.cell_px, LONGEST_SIDE_PX // max(rows, columns)))
    scale = grid.cell_px / fine
    left_px = grid.left_px + (column + 1) * grid.cell_px
    top_px = grid.top_px + (row + 1) * grid.cell_px
    rgb = np.empty((rows * fine, columns * fine, 3), np.uint8)
    mask = np.empty(rgb.shape[:2], np.uint8)
    _resample(frame.rows, frame.pixel_bytes, frame.width_px, left_px, top_px, scale, light, rgb)
    bounds = MARGIN, MARGIN + grid.columns, MARGIN + grid.rows
    _matte(rgb, cells, grid.seen, column, row, bounds, light, fine, mask)
    return Placed(
        Cutout(rgb, mask, scale, frame.size_px, 255 * min(light.tolist())), left_px, top_px
    )


@kernel
def _paint(runs: Ints, boxes: Ints, numbers: Ints) -> tuple[Pixels, int, int]:
    left = top = 1 << 30
    right = bottom = 0
    for n in numbers:
        left, top = min(left, boxes[n, 0] - 2), min(top, boxes[n, 1] - 2)
        right, bottom = max(right, boxes[n, 2] + 2), max(bottom, boxes[n, 3] + 2)
    cells = np.zeros((bottom - top, right - left), np.uint8)
    for n in numbers:
        for i in range(len(runs)):
            if runs[i, 3] == n:
                for x in range(runs[i, 1], runs[i, 2]):
                    cells[runs[i, 0] - top, x - left] = 1
    return cells, left, top


@kernel
def _resample(
    rows: Pixels,
    pixel_bytes: int,
    frame_width: int,
    left: int,
    top: int,
    scale: float,
    light: Floats,
    rgb: Pixels,
) -> None:
    """Each pixel is the mean of four of the frame's."""
    height, width = rgb.shape[:2]
    taps = np.empty((2, width), np.uint64)
    for x in range(width):
        for k in range(2):
            at = left + int((x + 0.25 + 0.5 * k) * scale)
            taps[k, x] = min(max(at, 0), frame_width - 1) * pixel_bytes
    factors = (light * 1024).astype(np.int64)
    for y in range(height):
        upper = rows[min(max(top + int((y + 0.25) * scale), 0), len(rows) - 1)]
        lower = rows[min(max(top + int((y + 0.75) * scale), 0), len(rows) - 1)]
        for x in range(width):
            for c in range(3):
                a, b = taps[0, x] + np.uint64(c), taps[1, x] + np.uint64(c)
                total = np.int64(upper[a] + upper[b] + lower[a] + lower[b])
                rgb[y, x, c] = min((total * factors[c] + 2048) >> 12, 255)


@inlined
def _neighbours(cells: Pixels, y: int, x: int) -> int:
    count = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            count += cells[y + dy, x + dx]
    return count


@kernel
def _matte(
    rgb: Pixels,
    cells: Pixels,
    seen: Pixels,
    column: int,
    row: int,
    bounds: tuple[int, int, int],
    light: Floats,
    fine: int,
    mask: Pixels,
) -> None:
    """On the rim, a pixel joins the nearer colour: the item just inside, or what lies outside.

    What lies outside may be shadow, so shadows stay out without a rule of their own.
    """
    first, last_column, last_row = bounds
    height, width = cells.shape
    around = np.zeros((height, width), np.uint8)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            around[y, x] = _neighbours(cells, y, x)
    rough = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            top, left = (y - 1) * fine, (x - 1) * fine
            if around[y, x] == 0:
                continue
            w0 = r0 = g0 = b0 = w1 = r1 = g1 = b1 = np.int64(0)
            if around[y, x] < 9:
                for v in range(max(y - 1, first - row), min(y + 2, last_row - row)):
                    for u in range(max(x - 1, first - column), min(x + 2, last_column - column)):
                        r, g = (
                            np.int64(seen[0, row + v, column + u]),
                            np.int64(seen[1, row + v, column + u]),
                        )
                        b = np.int64(seen[2, row + v, column + u])
                        # The further from the edge a cell is, the purer its colour.
                        if cells[v, u]:
                            w = np.int64(around[v, u]) ** 3
                            w1, r1, g1, b1 = w1 + w, r1 + w * r, g1 + w * g, b1 + w * b
                        else:
                            w = (9 - np.int64(around[v, u])) ** 3
                            w0, r0, g0, b0 = w0 + w, r0 + w * r, g0 + w * g, b0 + w * b
            red = green = blue = 0.0
            limit = -1.0 if cells[y, x] else 1.0
            if w0 and w1:
                red, green = light[0] * (r1 / w1 - r0 / w0), light[1] * (g1 / w1 - g0 / w0)
                blue = light[2] * (b1 / w1 - b0 / w0)
                limit = red * light[0] * r0 / w0 + green * light[1] * g0 / w0
                limit += blue * light[2] * b0 / w0 + 0.55 * (red**2 + green**2 + blue**2)
            for v in range(top, top + fine):
                for u in range(left, left + fine):
                    along = red * rgb[v, u, 0] + green * rgb[v, u, 1] + blue * rgb[v, u, 2]
                    rough[v + 1, u + 1] = along > limit
    area = 0
    for y in range(mask.shape[0]):
        above, level, below, out = rough[y], rough[y + 1], rough[y + 2], mask[y]
        for x in range(len(out)):
            votes = above[x] + above[x + 1] + above[x + 2] + level[x] + level[x + 1] + level[x + 2]
            out[x] = votes + below[x] + below[x + 1] + below[x + 2] >= 5
            area += out[x]
    if area < 4:  # too faint or thin to have an edge
        for y in range(mask.shape[0]):
            for x in range(mask.shape[1]):
                mask[y, x] = cells[y // fine + 1, x // fine + 1]
