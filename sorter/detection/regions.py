"""Connected regions of a mask, found run by run so that empty belt costs almost nothing."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints, Pixels

MARGIN = 2  # zero cells round every mask, so that no loop needs a border case
_STEPS = np.array([[1, 1, 0, -1, -1, -1, 0, 1], [0, 1, 1, 1, 0, -1, -1, -1]])  # by chain code


def blank_mask(height: int, width: int) -> Pixels:
    """A mask with the margin, and rows that are whole 8-byte words."""
    return np.zeros((height + 2 * MARGIN, (width + 2 * MARGIN + 7) // 8 * 8), np.uint8)


class RegionFinder:
    """Labels masks of one shape, reusing its memory.

    `runs` rows are: y, first x, x past the end, region. They are in reading order.
    `boxes` rows are: left, top, right, bottom (both past the end), area, the top run's first x.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        most_runs = shape[0] * shape[1] // 2 + 1
        self._runs = np.empty((most_runs, 4), np.int32)
        self._boxes = np.empty((most_runs, 6), np.int32)
        self.is_drawn = np.ones(shape[0], np.uint8)  # rows that are known to be empty may be 0
        self.runs: Ints = self._runs[:0]
        self.boxes: Ints = self._boxes[:0]

    def find(self, mask: Pixels, diagonal: bool = True) -> bool:
        """Label a 0/1 `blank_mask`. Returns whether any region may have a hole."""
        words = mask.view(np.uint64)
        runs, regions, loops = _label(words, self.is_drawn, diagonal, self._runs, self._boxes)
        self.runs, self.boxes = self._runs[:runs], self._boxes[:regions]
        return loops > 0

    def fill(self, mask: Pixels) -> None:
        """Fill the mask's holes in place."""
        if self.find(mask):
            self.find((mask == 0).view(np.uint8), diagonal=False)
            _fill_all_but_first(self.runs, mask)  # the first region of the inverse is the outside


@kernel
def _fill_all_but_first(runs: Ints, mask: Pixels) -> None:
    for i in range(len(runs)):
        if runs[i, 3]:
            for x in range(runs[i, 1], runs[i, 2]):
                mask[runs[i, 0], x] = 1


@inlined
def _root(runs: Ints, run: int) -> int:
    while runs[run, 3] != run:
        runs[run, 3] = runs[runs[run, 3], 3]
        run = runs[run, 3]
    return run


@kernel
def _find_runs(words: NDArray[np.uint64], is_drawn: Pixels, runs: Ints) -> int:
    """Eight cells at a time: a set bit of `edges` is a cell that differs from the one before."""
    count = 0
    for y in range(words.shape[0]):
        used = before = np.uint64(0)
        for word in range(words.shape[1] if is_drawn[y] else 0):
            used |= words[y, word]
        for word in range(words.shape[1] if used else 0):
            cells = words[y, word]
            edges = cells ^ (cells << np.uint64(8) | before)
            before = cells >> np.uint64(56)
            while edges:
                bit = trailing_zeros(edges)
                edges &= edges - np.uint64(1)
                x = 8 * word + np.int64(bit) // 8
                if cells >> bit & np.uint64(1):
                    runs[count, 0], runs[count, 1], runs[count, 3] = y, x, count
                    runs[count, 2] = 8 * words.shape[1]
                    count += 1
                else:
                    runs[count - 1, 2] = x
    return count


@kernel
def _label(
    words: NDArray[np.uint64], is_drawn: Pixels, diagonal: bool, runs: Ints, boxes: Ints
) -> tuple[int, int, int]:
    count = _find_runs(words, is_drawn, runs)
    reach = 1 if diagonal else 0
    loops = 0
    above = 0
    for i in range(count):
        y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] + reach <= start):
            above += 1
        other = above
        while runs[other, 0] < y and runs[other, 1] < stop + reach:
            mine, theirs = _root(runs, i), _root(runs, other)
            loops += mine == theirs
            runs[max(mine, theirs), 3] = min(mine, theirs)
            other += 1
    # A run's parent always comes before it, and so already holds its region's number.
    regions = 0
    for i in range(count):
        y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
        if runs[i, 3] == i:
            runs[i, 3] = regions
            box = boxes[regions]
            box[0], box[1], box[2], box[4], box[5] = start, y, stop, 0, start
            regions += 1
        else:
            runs[i, 3] = runs[runs[i, 3], 3]
        n = runs[i, 3]
        boxes[n, 0], boxes[n, 2] = min(boxes[n, 0], start), max(boxes[n, 2], stop)
        boxes[n, 3] = y + 1
        boxes[n, 4] += stop - start
    return count, regions, loops


@kernel
def paint_region(runs: Ints, region: int, mask: Pixels) -> None:
    for i in range(len(runs)):
        if runs[i, 3] == region:
            for x in range(runs[i, 1], runs[i, 2]):
                mask[runs[i, 0], x] = 1


@kernel
def trace_boundary(mask: Pixels, x: int, y: int, points: Ints) -> tuple[int, int]:
    """Follow the Freeman chain round a region from its first pixel in reading order.

    Returns the number of 8-connected steps and the pixels they enclose, holes included.
    As many of the steps' (x, y) as fit are written to `points`.
    """
    step_x, step_y = _STEPS[0], _STEPS[1]
    start_x, start_y = x, y
    first_code, code = -1, 0
    steps = twice_area = 0
    while True:
        # The neighbours as bits, so that no branch has to guess where the edge turns.
        around = np.int64(0)
        for k in range(8):
            around |= np.int64(mask[np.uint64(y + step_y[k]), np.uint64(x + step_x[k])] != 0) << k
        code = (code + trailing_zeros((around | around << 8 | 1 << 16) >> code)) & 7
        if not around or (code == first_code and x == start_x and y == start_y):
            # Pick's theorem turns the polygon through the pixel centres into a pixel count.
            return steps, (abs(twice_area) + steps) // 2 + 1
        if steps == 0:
            first_code = code
        if steps < len(points):
            points[steps, 0], points[steps, 1] = x, y
        twice_area += x * step_y[code] - y * step_x[code]
        x += step_x[code]
        y += step_y[code]
        steps += 1
        code = (code + 6) & 7
