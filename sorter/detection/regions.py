"""Connected regions of the paper's mask, found run by run so that bare belt costs little."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints, Pixels

MARGIN = 2  # zero cells round every mask, so that no loop needs a border case
_PACKED = np.zeros((0, 8), np.uint8)


def blank_mask(height: int, width: int) -> Pixels:
    """A mask with the margin, and rows that are whole 8-byte words."""
    return np.zeros((height + 2 * MARGIN, (width + 2 * MARGIN + 7) // 8 * 8), np.uint8)


class RegionFinder:
    """Labels masks of one shape, reusing its memory.

    `bits` is the last mask, a bit for each cell, the first the lowest.
    `runs` rows are: y, first x, x past the end, region. They are in reading order.
    `boxes` rows are: left, top, right, bottom (both past the end), area, the top run's first x.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        most_runs = shape[0] * shape[1] // 2 + 1
        self._runs = np.empty((most_runs, 4), np.int32)
        self._boxes = np.empty((most_runs, 6), np.int32)
        self.bits: Pixels = np.zeros((shape[0], shape[1] // 64 * 8 + 8), np.uint8)
        self.is_drawn = np.ones(shape[0], np.uint8)  # rows that are known to be empty may be 0
        self.runs: Ints = self._runs[:0]
        self.boxes: Ints = self._boxes[:0]

    def find(self, mask: Pixels = _PACKED) -> None:
        """Label a 0/1 `blank_mask`, or else `bits`. Cells that touch at a corner are connected."""
        runs, regions = _label(mask, self.bits, self.is_drawn, self._runs, self._boxes)
        self.runs, self.boxes = self._runs[:runs], self._boxes[:regions]


@inlined
def _root(runs: Ints, run: np.uint32) -> np.uint32:
    while runs[run, 3] != run:
        runs[run, 3] = runs[np.uint32(runs[run, 3]), 3]
        run = np.uint32(runs[run, 3])
    return run


@inlined
def _find_runs(bits: Pixels, is_drawn: Pixels, runs: Ints) -> int:
    """A set bit of `edges` is a cell that differs from the one before. Two edges make a run."""
    words, count, one = bits.view(np.uint64), np.uint64(0), np.uint64(1)
    for y in range(len(words)):
        before = np.uint64(0)
        for word in range(words.shape[1] if is_drawn[y] else 0):
            edges = words[y, word] ^ (words[y, word] << one | before)
            before = words[y, word] >> np.uint64(63)
            while edges:
                run = count >> one
                runs[run, one + (count & one)] = 64 * word + np.int64(trailing_zeros(edges))
                runs[run, 0], runs[run, 3] = y, run
                edges &= edges - one
                count += one
    return int(np.int64(count >> one))


@kernel
def _label(
    mask: Pixels, bits: Pixels, is_drawn: Pixels, runs: Ints, boxes: Ints
) -> tuple[int, int]:
    cells = mask.view(np.uint64)
    for y in range(len(cells)):
        for i in range(cells.shape[1]):
            bits[y, i] = cells[y, i] * np.uint64(0x0102040810204080) >> np.uint64(56)
    count = _find_runs(bits, is_drawn, runs)
    above, one = np.uint64(0), np.uint64(1)  # unsigned, so that no index is checked for wrapping
    for i in range(count):
        y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] < start):
            above += one
        other, mine = above, np.uint32(i)
        while runs[other, 0] < y and runs[other, 1] <= stop:
            theirs = _root(runs, np.uint32(other))
            runs[max(mine, theirs), 3] = mine = min(mine, theirs)
            other += one
    # A run's parent always comes before it, and so already holds its region's number.
    regions = 0
    for i in range(count):
        y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
        if runs[i, 3] == i:
            n = np.uint32(regions)
            boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 4], boxes[n, 5] = start, y, 0, 0, start
            regions += 1
        else:
            n = np.uint32(runs[np.uint32(runs[i, 3]), 3])
        runs[i, 3] = n
        boxes[n, 0], boxes[n, 2] = min(boxes[n, 0], start), max(boxes[n, 2], stop)
        boxes[n, 3] = y + 1
        boxes[n, 4] += stop - start
    return count, regions


@kernel
def paint_region(runs: Ints, region: int, mask: Pixels) -> None:
    for i in range(len(runs)):
        if runs[i, 3] == region:
            for x in range(runs[i, 1], runs[i, 2]):
                mask[runs[i, 0], x] = 1
