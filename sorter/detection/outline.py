"""From a rough mask to a cut-out with its edge found to the pixel. Frames and photos share this."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Box, Cutout, Floats, Pixels

LONGEST_SIDE_PX = 192
BELT, ITEM, OTHER = 0, 1, 2  # what a cell of a rough mask holds
RIM = 2  # cells round the item in a rough mask
_FAR_WEIGHT = 0.2
_TOWARDS_ITEM = 0.55  # where between the two colours the edge lies, as blur spreads the item


def cut_out(
    pixels: Pixels, box: Box, rough: Pixels, light: Floats | None = None, reach_cells: int = 1
) -> Cutout:
    """`rough` covers `box` of a picture with three or four bytes a pixel, and may reach past it.

    Colours are multiplied by `light`. The colours either side of the edge are sought within
    `reach_cells`: more sees past stubs of shadow, but blunts thin parts.
    """
    height, width = pixels.shape[:2]
    left, top = max(box.x, 0), max(box.y, 0)
    right, bottom = min(box.x + box.width, width), min(box.y + box.height, height)
    rgb: NDArray[Any] = pixels[top:bottom, left:right]
    scale = max(max(rgb.shape[:2]) / LONGEST_SIDE_PX, 1.0)
    if scale > 1:
        size = max(round((right - left) / scale), 1), max(round((bottom - top) / scale), 1)
        # Interpolating skips pixels only past a halving, and is several times as fast.
        rgb = cv2.resize(
            rgb, size, interpolation=cv2.INTER_AREA if scale > 2.5 else cv2.INTER_LINEAR
        )
    rgb = np.array(cv2.cvtColor(rgb, cv2.COLOR_RGBA2RGB) if rgb.shape[2] == 4 else rgb, np.uint8)
    ceiling = 255 * _relight(rgb, light) if light is not None else 255
    place = box.x - left, box.y - top, box.width, box.height
    mask, contacts = _edge(rgb, rough, place, scale, reach_cells)
    return Cutout(rgb, mask, scale, (width, height), ceiling, contacts if len(contacts) else None)


@kernel
def _relight(rgb: Pixels, light: Floats) -> float:
    """Returns the least factor."""
    rows, factors = rgb.reshape(len(rgb), -1), np.empty(3 * rgb.shape[1], np.float32)
    for i in range(len(factors)):
        factors[i] = light[i % 3]
    for y in range(len(rows)):
        for i in range(len(factors)):
            level = np.int32(np.float32(rows[y, i]) * factors[i] + np.float32(0.5))
            rows[y, i] = min(level, np.int32(255))
    return float(min(light[0], light[1], light[2]))


@kernel
def _edge(
    rgb: Pixels,
    rough: Pixels,
    place: tuple[int, int, int, int],
    scale: float,
    reach_cells: int,
) -> tuple[Pixels, Floats]:
    """On the rim, a pixel joins the nearer colour: the item just inside, or what lies outside.

    What lies outside may be shadow, so shadows stay out without a rule of their own. Also gives
    the points, as shares of the picture, at which neighbours touch it.
    """
    height, width = rough.shape
    cell_x, cell_y = place[2] / width, place[3] / height
    xs, ys = np.empty(width + 1, np.int64), np.empty(height + 1, np.int64)
    for x in range(width + 1):
        xs[x] = min(max((x * cell_x + place[0]) / scale + 0.5, 0), rgb.shape[1])
    for y in range(height + 1):
        ys[y] = min(max((y * cell_y + place[1]) / scale + 0.5, 0), rgb.shape[0])
    items, column = np.empty((height, width), np.int32), np.empty(width + 2, np.int32)
    contacts, touched = np.empty((rough.size, 2), np.float32), 0
    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            column[x + 1] = (
                (rough[up, x] == ITEM) + (rough[y, x] == ITEM) + (rough[down, x] == ITEM)
            )
        column[0], column[-1] = column[1], column[-2]
        for x in range(width):
            items[y, x] = column[x] + column[x + 1] + column[x + 2]
            if rough[y, x] == OTHER and items[y, x]:
                contacts[touched, 0] = ((x + 0.5) * cell_x + place[0]) / scale / rgb.shape[1]
                contacts[touched, 1] = ((y + 0.5) * cell_y + place[1]) / scale / rgb.shape[0]
                touched += 1
    first = np.zeros((rgb.shape[0] + 2, rgb.shape[1] + 2), np.uint8)
    sums = np.empty((2, 4), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if not items[y, x] or rough[y, x] == OTHER:
                continue
            if items[y, x] == 9:
                for v in range(ys[y], ys[y + 1]):
                    for u in range(xs[x], xs[x + 1]):
                        first[np.uint64(v + 1), np.uint64(u + 1)] = 1
                continue
            sums[:], reach = 0, reach_cells
            for v in range(max(y - reach, 0), min(y + reach + 1, height)):
                for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                    kind, is_far = int(rough[v, u] == ITEM), max(abs(v - y), abs(u - x)) > 1
                    if rough[v, u] == OTHER and rough[y, x] != ITEM:
                        continue  # a neighbour is what lies outside only where it touches
                    if ys[v] < ys[v + 1] and xs[u] < xs[u + 1]:
                        # The further from the edge a cell is, the purer its colour.
                        weight = np.float32((items[v, u] if kind else 9 - items[v, u]) ** 3)
                        weight *= np.float32(_FAR_WEIGHT if is_far else 1)
                        row, column = (ys[v] + ys[v + 1]) // 2, (xs[u] + xs[u + 1]) // 2
                        for c in range(3):
                            sums[kind, c] += weight * np.float32(rgb[row, column, c])
                        sums[kind, 3] += weight
            red = green = blue = np.float32(0)
            limit = np.float32(-1 if rough[y, x] else 1)
            if sums[0, 3] and sums[1, 3]:
                r, g, b = sums[0, 0] / sums[0, 3], sums[0, 1] / sums[0, 3], sums[0, 2] / sums[0, 3]
                red, green = sums[1, 0] / sums[1, 3] - r, sums[1, 1] / sums[1, 3] - g
                blue = sums[1, 2] / sums[1, 3] - b
                limit = red * r + green * g + blue * b
                limit += np.float32(_TOWARDS_ITEM) * (red * red + green * green + blue * blue)
            for v in range(ys[y], ys[y + 1]):
                for u in range(xs[x], xs[x + 1]):
                    along = red * rgb[v, u, 0] + green * rgb[v, u, 1] + blue * rgb[v, u, 2]
                    first[v + 1, u + 1] = along > limit
    mask, area = np.empty((rgb.shape[0], rgb.shape[1]), np.uint8), 0
    for y in range(mask.shape[0]):
        above, level, below, out = first[y], first[y + 1], first[y + 2], mask[y]
        for x in range(len(out)):
            votes = above[x] + above[x + 1] + above[x + 2] + level[x] + level[x + 1] + level[x + 2]
            out[x] = votes + below[x] + below[x + 1] + below[x + 2] >= 5
            area += out[x]
    if area < 4:  # too faint or thin to have an edge
        for y in range(height):
            for x in range(width):
                mask[ys[y] : ys[y + 1], xs[x] : xs[x + 1]] = rough[y, x] == ITEM
    return mask, contacts[:touched].copy()


@kernel
def peel(rough: Pixels, levels: Pixels) -> None:
    """Take off what fades softly into the belt: a halo, a reflection or a tinted shadow.

    `levels` says how far each cell is from the belt's colour.
    """
    width = rough.shape[1]
    cells, apart = rough.reshape(-1), levels.reshape(-1)
    total = squares = 1e-9
    for at in range(len(cells)):
        if cells[at] == ITEM:
            total += apart[at]
            squares += np.float64(apart[at]) ** 2
    faint, gentle = 0.35 * squares / total, 0.1 * squares / total
    for start, stop, step in ((width, len(cells) - width, 1), (len(cells) - width - 1, width, -1)):
        for at in range(start, stop, step):
            if cells[at] == ITEM and apart[at] < faint:
                for beside in (at - 1, at + 1, at - width, at + width):
                    if cells[beside] == BELT and np.int64(apart[at]) - apart[beside] < gentle:
                        cells[at] = BELT
