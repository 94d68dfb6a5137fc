"""The region of a frame as coarse cells. Items are found here, and only then seen in full."""

import math
from collections.abc import Sequence

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Box, Frame, Pixels
from sorter.detection.regions import MARGIN, blank_mask

USUAL_CELLS = 160 * 120  # unless smaller items need finer ones
CELLS_PER_SMALLEST_ITEM = 4  # across it


class Grid:
    """Planes are laid out like a `blank_mask`, so one flat index serves them all."""

    def __init__(self, region: Box, smallest_px: float | None = None) -> None:
        self.region = region
        cell_px = round(math.sqrt(region.width * region.height / USUAL_CELLS))
        if smallest_px is not None:
            cell_px = min(cell_px, int(smallest_px / CELLS_PER_SMALLEST_ITEM))
        self.cell_px = max(1, min(cell_px, min(region[2:]) // 8))
        self.columns, self.rows = region.width // self.cell_px, region.height // self.cell_px
        self.shape = self.blank().shape
        self.inside = np.s_[..., MARGIN : MARGIN + self.rows, MARGIN : MARGIN + self.columns]
        self.seen: Pixels = np.zeros((3, *self.shape), np.uint8)
        self.before = self.seen.copy()  # the sample before that
        # The pixel at the top left corner of cell (0, 0), which lies in the margin.
        self.left_px = region.x - MARGIN * self.cell_px
        self.top_px = region.y - MARGIN * self.cell_px
        self.covered = Box(
            region.x, region.y, self.columns * self.cell_px, self.rows * self.cell_px
        )
        self.view_px = math.sqrt(self.covered.width * self.covered.height)

    def blank(self) -> Pixels:
        return blank_mask(self.rows, self.columns)

    def cell_at(self, x: float, y: float) -> tuple[int, int] | None:
        """The row and column of a pixel, if it is in view."""
        row, column = int(y - self.top_px) // self.cell_px, int(x - self.left_px) // self.cell_px
        return (row, column) if 0 <= row < self.shape[0] and 0 <= column < self.shape[1] else None

    def window(self, edges_px: Sequence[float], rim_px: float) -> tuple[slice, slice]:
        """The cells within a left, top, right and bottom edge, and a rim round them."""
        left, top, right, bottom = edges_px
        x, y, cell = self.left_px, self.top_px, self.cell_px
        return (
            slice(max(int(top - rim_px - y) // cell, 0), max(int(bottom + rim_px - y) // cell, 0)),
            slice(max(int(left - rim_px - x) // cell, 0), max(int(right + rim_px - x) // cell, 0)),
        )

    def sample(self, frame: Frame) -> None:
        """Fill `seen` with the mean of eight pixels of each cell."""
        x, y = self.region[:2]
        self.seen, self.before = self.before, self.seen
        _sample(frame.rows, frame.pixel_bytes, x, y, self.cell_px, self.columns, self.seen)


@inlined
def _mean(a: np.uint8, b: np.uint8) -> np.uint8:
    return np.uint8((np.uint16(a) + np.uint16(b) + np.uint16(1)) >> np.uint16(1))


@kernel
def _sample(
    rows: Pixels, pixel_bytes: int, left: int, top: int, cell: int, columns: int, seen: Pixels
) -> None:
    step = cell * pixel_bytes
    tap0, tap1 = cell // 8 * pixel_bytes, 3 * cell // 8 * pixel_bytes
    tap2, tap3 = 5 * cell // 8 * pixel_bytes, 7 * cell // 8 * pixel_bytes
    # Averaging every byte with vectors, then picking, is faster than averaging the picked ones.
    pair = np.empty(columns * step, np.uint8)
    mixed = np.zeros(columns * step + 4, np.uint8)
    packed = np.empty(columns, np.uint32)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    a, b, c, d = pair[tap0:], pair[tap1:], pair[tap2:], pair[tap3:]
    for y in range(seen.shape[1] - 4):
        upper = rows[top + y * cell + cell // 4, left * pixel_bytes :]
        lower = rows[top + y * cell + 3 * cell // 4, left * pixel_bytes :]
        for i in range(len(pair)):
            pair[i] = _mean(upper[i], lower[i])
        for i in range(len(d)):
            mixed[i] = _mean(_mean(a[i], b[i]), _mean(c[i], d[i]))
        for x in range(columns):
            at = np.uint64(x * step)
            packed[x] = (
                np.uint32(mixed[at])
                | np.uint32(mixed[at + one]) << np.uint32(8)
                | np.uint32(mixed[at + two]) << np.uint32(16)
                | np.uint32(mixed[at + three]) << np.uint32(24)
            )
        red, green, blue = seen[0, y + 2, 2:], seen[1, y + 2, 2:], seen[2, y + 2, 2:]
        for x in range(columns):
            red[x] = np.uint8(packed[x])
            green[x] = np.uint8(packed[x] >> np.uint32(8))
            blue[x] = np.uint8(packed[x] >> np.uint32(16))
