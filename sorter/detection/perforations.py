"""Holes and slots in the belt: small, dark, of the belt's own hue, and evenly spaced."""

import cv2
import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Ints, Pixels
from sorter.detection.grid import Grid
from sorter.detection.regions import RegionFinder, square

_DARKER = 0.6  # than the belt beside them
_DARKNESSES = 15, 50  # percent; the second finds a hole in a shadow
_THIN = 3  # cells
_WIDEST = 1 / 20  # of the view
_LOOK_S, _RARE_LOOK_S = 0.25, 1.0  # the second where none has been seen of late
_MEMORY_S = 3.0  # goods may hide them for this long
_MOST_HOLES, _NEIGHBOURS = 200, 4


class Perforations:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._regions, self._dark = RegionFinder(grid.shape), grid.blank()
        self._since_look_s, self._since_seen_s = _LOOK_S, 0.0
        self.width = 0  # in cells; 0 on a belt without any

    def apply(self, tone: Pixels, elapsed_s: float, largest_px2: float) -> None:
        """Clear the dark cells that are too thin to be anything but a hole."""
        self._since_look_s += elapsed_s
        self._since_seen_s += elapsed_s
        if self._since_look_s >= (_LOOK_S if self._since_seen_s < 2 * _MEMORY_S else _RARE_LOOK_S):
            self._since_look_s = 0.0
            if width := self._look(largest_px2):
                self.width, self._since_seen_s = width, 0.0
            elif self._since_seen_s > _MEMORY_S:
                self.width = 0
        for darkness in _DARKNESSES if self.width else ():
            dark = cv2.inRange(tone, darkness, 100)
            thin = cv2.morphologyEx(dark, cv2.MORPH_TOPHAT, square(self.width + 2 | 1))
            cv2.subtract(tone, thin, tone)

    def _look(self, largest_px2: float) -> int:
        grid, green = self._grid, self._grid.seen[1]
        widest = _WIDEST * grid.view_px / grid.cell_px
        around = cv2.dilate(green, square(round(widest) | 1))
        self._dark[grid.inside] = (green < cv2.convertScaleAbs(around, alpha=_DARKER))[grid.inside]
        self._regions.find(self._dark, diagonal=False)
        return _hole_width(self._regions.boxes, widest, largest_px2 / grid.cell_px**2)


@kernel
def _hole_width(boxes: Ints, widest: float, largest: float) -> int:
    """Their width, if a good part of the small dark spots lie four in a row, and else 0."""
    spots, count = np.empty((_MOST_HOLES, 5)), 0
    for left, top, right, bottom, area, _ in boxes:
        if 3 <= area < largest and min(right - left, bottom - top) <= widest and count < len(spots):
            spots[count, 0], spots[count, 1] = (left + right) / 2, (top + bottom) / 2
            spots[count, 2], spots[count, 3], spots[count, 4] = right - left, bottom - top, area
            count += 1
    in_rows, widths = 0, 0.0
    dxs, dys, squares = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count)
    for x, y, width, height, area in spots[:count]:
        is_thin, alike = min(width, height) <= _THIN, 0
        for k in range(count):
            dxs[alike], dys[alike] = spots[k, 0] - x, spots[k, 1] - y
            squares[alike] = dxs[alike] ** 2 + dys[alike] ** 2 or np.inf
            alike += area / 2 < spots[k, 4] < 2 * area
        for _ in range(min(_NEIGHBOURS, alike - 1)):
            near = squares[:alike].argmin()
            dx, dy, squares[near] = dxs[near], dys[near], np.inf
            is_close = abs(dx) < 1.8 * width and abs(dy) < 1.8 * height  # goods need more room
            has_before = has_after = False
            for k in range(alike if is_thin or is_close else 0):
                has_before |= max(abs(dxs[k] + dx), abs(dys[k] + dy)) <= np.float32(1.5)
                has_after |= max(abs(dxs[k] - dx - dx), abs(dys[k] - dy - dy)) <= np.float32(1.5)
            if has_before and has_after:
                in_rows, widths = in_rows + 1, widths + min(width, height)
                break
    return round(widths / in_rows) if in_rows >= max(4, count // 5) else 0
