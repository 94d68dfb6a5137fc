"""A second opinion on the cells of one item on a belt or a tray, from finer cells.

The finder reads a small item poorly, and may take in its shadow or a hole in the belt. With cells
half as wide it does better. Only the cut-out changes: the item is tracked and aimed at as it was
first found. The constants were chosen by trial.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Box, Frame, Ints
from sorter.detection.finding import finder
from sorter.detection.finding.blobs import Blob, joined
from sorter.detection.finding.foreground import Foreground

_ZOOM = 2
_SIDE_CELLS = finder.MIN_SIDE_CELLS // _ZOOM  # of the close-up, in the grid's own cells
_MAX_ITEM_CELLS = 2 * _SIDE_CELLS // 3  # a longer item would leave too little belt to compare with
_SURE_CONFIDENCE = 0.97  # from here up, a close-up would change next to nothing
_NEAR = np.ones((3, 3), np.uint8)


def checked_labels(frame: Frame, foreground: Foreground, blobs: Sequence[Blob]) -> Ints:
    """The foreground's labels, with the cells of these blobs found again if they are doubtful."""
    grid, item = foreground.grid, joined(blobs)
    is_small = max(item.bounds.width, item.bounds.height) <= _MAX_ITEM_CELLS * grid.cell_px
    is_sure = all(blob.confidence >= _SURE_CONFIDENCE for blob in blobs)
    if is_sure or not is_small or grid.cell_px < _ZOOM:
        return foreground.labels
    rows = _around((item.y - grid.region.y) / grid.cell_px, grid.rows)
    columns = _around((item.x - grid.region.x) / grid.cell_px, grid.columns)
    labels = foreground.labels.copy()
    near_labels = labels[rows, columns]
    was_own = np.isin(near_labels, [blob.number for blob in blobs])
    # It may grow by one cell, and not into a neighbour, so that it stays the item that was counted.
    may_be_own = was_own | ((cv2.dilate(was_own.view(np.uint8), _NEAR) > 0) & (near_labels == 0))
    is_own = may_be_own & _is_goods(frame, foreground, rows, columns)
    if 2 * np.count_nonzero(is_own) > np.count_nonzero(was_own):
        near_labels[may_be_own] = item.number * is_own[may_be_own]
    return labels


def _around(middle_cell: float, cells: int) -> slice:
    """The rows or the columns of a close-up, kept inside the grid."""
    start = max(min(round(middle_cell - _SIDE_CELLS / 2), cells - _SIDE_CELLS), 0)
    return slice(start, min(start + _SIDE_CELLS, cells))


def _is_goods(
    frame: Frame, foreground: Foreground, rows: slice, columns: slice
) -> NDArray[np.bool_]:
    """Whether each cell of this window is goods, by the mean logit of its finer cells."""
    grid, model = foreground.grid, foreground.model
    bare = model.bare[:, rows, columns]
    _, height, width = bare.shape
    x, y = grid.region.x + columns.start * grid.cell_px, grid.region.y + rows.start * grid.cell_px
    box, size = (
        Box(x, y, width * grid.cell_px, height * grid.cell_px),
        (_ZOOM * width, _ZOOM * height),
    )
    frame.reads.append(box)
    pixels = frame.pixels[y : y + box.height, x : x + box.width]
    seen = np.array(cv2.split(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))[:3], np.uint8)
    fine_bare = np.array([cv2.resize(plane, size) for plane in bare], np.uint8)
    goods = finder.find(seen, fine_bare, model.light.gain).goods
    return cv2.resize(goods, (width, height), interpolation=cv2.INTER_AREA) > 0
