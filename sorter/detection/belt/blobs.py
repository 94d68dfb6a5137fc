"""From cells that differ to whole items, without specks, shadows, glare or the seam."""

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Blob, Ints, Pixels
from sorter.detection.belt.grid import Grid
from sorter.detection.belt.model import BRIGHTER, COLOURED, UNIT_STRENGTH
from sorter.detection.regions import RegionFinder

_DARKER_THAN_SHADOW = 62  # percent
_SEAM_SPAN = 0.75  # of the view
_TONES = (BRIGHTER, COLOURED, UNIT_STRENGTH)


class BlobFinder:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._marked, self._scratch = grid.blank(), grid.blank()
        self.mask = grid.blank()
        self.regions = RegionFinder(grid.shape)
        self.marked_cells = 0

    def find(self, tone: Pixels, strength: Pixels, held: Pixels) -> list[Blob]:
        """Also sets `held` to the surroundings of the items, shadows included."""
        grid, regions = self._grid, self.regions
        self.marked_cells = _open(tone, self._scratch, self._marked, held)
        if self.marked_cells < grid.min_cells:
            return []
        regions.find(self._marked)
        if _spans(regions.boxes, grid.columns, grid.rows, _SEAM_SPAN):
            self._cut_seams()
        if not _select(
            regions.runs, regions.boxes, tone, strength, _TONES, grid.min_cells, self.mask, held
        ):
            return []
        _close(self.mask, self._scratch)
        regions.find_filled(self.mask)
        found = _measure(
            regions.runs, regions.boxes, grid.min_cells, grid.cell_px, grid.left_px, grid.top_px
        )
        return [Blob(int(row[0]), *row[1:]) for row in found.tolist()]

    def _cut_seams(self) -> None:
        """Take out thin bands across the view, and keep any item that lies on one."""
        grid = self._grid
        for left, top, right, bottom, _, _ in self.regions.boxes.tolist():
            window = self._marked[top:bottom, left:right]
            for band, side in ((window, grid.rows), (window.T, grid.columns)):
                if len(band) >= _SEAM_SPAN * side:
                    thickness = float(np.percentile(band.sum(axis=1), 30))
                    if thickness < 0.1 * len(band):
                        _drop_short_runs(band, round(1.5 * thickness) + 1)
        self.regions.find(self._marked)


def _drop_short_runs(band: Pixels, longest: int) -> None:
    edges = np.diff(band.astype(np.int8), axis=1, prepend=0, append=0)
    for (row, start), (_, stop) in zip(np.argwhere(edges > 0), np.argwhere(edges < 0), strict=True):
        if stop - start <= longest:
            band[row, start:stop] = 0


@kernel
def _spans(boxes: Ints, columns: int, rows: int, share: float) -> bool:
    spans = False
    for box in boxes:
        spans |= box[2] - box[0] >= share * columns or box[3] - box[1] >= share * rows
    return spans


@kernel
def _open(tone: Pixels, scratch: Pixels, marked: Pixels, held: Pixels) -> int:
    """Mark the cells that belong to a 2x2 block of differing cells, and clear `held`."""
    stride = tone.shape[1]
    cells, corners, out, free = tone.ravel(), scratch.ravel(), marked.ravel(), held.ravel()
    right, below, across = cells[1:], cells[stride:], cells[stride + 1 :]
    found = np.uint8(0)
    for i in range(len(across)):
        corners[i] = min(min(cells[i], right[i]), min(below[i], across[i])) != 0
        found = np.uint8(found | corners[i])
    for i in range(len(free)):
        free[i] = 0
    if not found:
        return 0
    right, below, across = corners[1:], corners[stride:], corners[stride + 1 :]
    out = out[stride + 1 :]
    count = np.int32(0)
    for i in range(len(across) - stride):
        out[i] = corners[i] | right[i] | below[i] | across[i]
        count = np.int32(count + out[i])
    return int(count)


@kernel
def _select(
    runs: Ints,
    boxes: Ints,
    tone: Pixels,
    strength: Pixels,
    tones: tuple[int, int, int],
    min_cells: int,
    mask: Pixels,
    held: Pixels,
) -> bool:
    """Judge each region as a whole, and draw the cells that are item into `mask`."""
    brighter, coloured, unit = tones
    sums = np.zeros((len(boxes), 10), np.float32)
    for i in range(len(runs)):
        y, start, stop, region = runs[i, 0], runs[i, 1], runs[i, 2], runs[i, 3]
        if boxes[region, 4] < min_cells:
            continue
        tones_of, strengths = tone[y, start:stop], strength[y, start:stop]
        tinted = tint = bright = black = dark2 = dark3 = strong1 = strong2 = np.int64(0)
        for x in range(len(tones_of)):
            kind, strong = np.int64(tones_of[x]), np.int64(strengths[x])
            tinted += kind == coloured
            tint += strong if kind == coloured else 0
            bright += kind == brighter
            dark = kind if kind < brighter else 0
            black += dark >= _DARKER_THAN_SHADOW
            dark2 += dark * dark
            dark3 += dark * dark * dark
            strong1 += strong
            strong2 += strong * strong
        inner = min(1, stop - start - 1)
        step = np.int64(strength[y, start + inner]) - np.int64(strength[y, start - 2])
        step += np.int64(strength[y, stop - 1 - inner]) - np.int64(strength[y, stop + 1])
        for k, value in enumerate(
            (tinted, bright, black, dark2, dark3, strong1, strong2, step, np.int64(2), tint)
        ):
            sums[region, k] += value

    # A darker cell is kept from this darkness on; 255 drops the whole region.
    darkest_shadow = np.full(len(boxes), 255, np.uint8)
    kept = False
    for region in range(len(boxes)):
        left, top, right, bottom, area = boxes[region, :5]
        if area < min_cells:
            continue
        tinted_cells, bright_cells, black_cells, squares, cubes = sums[region, :5]
        strong_sum, strong_squares, steps, ends, tints = sums[region, 5:]
        level, darkness = strong_squares / strong_sum, cubes / max(squares, 1)
        is_sharp = steps / ends >= 0.45 * level
        if tinted_cells >= 0.2 * area:
            is_item = level >= (1.5 if is_sharp else 2.5) * unit
        elif tinted_cells + bright_cells >= 0.2 * area:
            is_item = level >= (2 if is_sharp else 4) * unit
        else:
            is_item = level >= 2 * unit and (is_sharp or darkness >= _DARKER_THAN_SHADOW)
        # A clear colour is an item even inside a large, soft shadow.
        if is_item or (tinted_cells >= 2 * min_cells and tints >= 1.7 * unit * tinted_cells):
            kept = True
            is_dark = tinted_cells + bright_cells < 0.2 * area or black_cells > 0.1 * area
            darkest_shadow[region] = 0.62 * darkness if is_dark else _DARKER_THAN_SHADOW
            for y in range(top - 2, bottom + 2):
                row = held[y, left - 2 : right + 2]
                for x in range(len(row)):
                    row[x] = 1
    if kept:
        cells = mask.ravel()
        for i in range(len(cells)):
            cells[i] = 0
        for i in range(len(runs)):
            y, start, stop = runs[i, 0], runs[i, 1], runs[i, 2]
            tones_of, out, least = (
                tone[y, start:stop],
                mask[y, start:stop],
                darkest_shadow[runs[i, 3]],
            )
            for x in range(len(out)):
                out[x] = tones_of[x] >= least
    return kept


@kernel
def _close(mask: Pixels, scratch: Pixels) -> None:
    """Join pieces up to two cells apart."""
    stride = mask.shape[1]
    cells, work = mask.ravel(), scratch.ravel()
    for i in range(stride):
        work[i] = work[len(work) - 1 - i] = 0
    for grow in (True, False):
        for source, target, gap in ((cells, work, stride), (work, cells, 1)):
            before, middle, after, out = source, source[gap:], source[2 * gap :], target[gap:]
            if grow:
                for i in range(len(after)):
                    out[i] = before[i] | middle[i] | after[i]
            else:
                for i in range(len(after)):
                    out[i] = before[i] & middle[i] & after[i]


@kernel
def _measure(
    runs: Ints, boxes: Ints, min_cells: int, cell_px: int, left_px: int, top_px: int
) -> NDArray[np.float64]:
    """One row of a Blob's fields for each region that is large enough."""
    found = np.zeros((len(boxes), 8))
    for i in range(len(runs)):
        length = runs[i, 2] - runs[i, 1]
        found[runs[i, 3], 1] += length * (runs[i, 1] + runs[i, 2]) / 2
        found[runs[i, 3], 2] += length * (runs[i, 0] + 0.5)
    count = 0
    for region in range(len(boxes)):
        area = boxes[region, 4]
        if area >= min_cells:
            found[count, 1] = left_px + cell_px * found[region, 1] / area
            found[count, 2] = top_px + cell_px * found[region, 2] / area
            for k in range(4):
                found[count, 3 + k] = (top_px if k & 1 else left_px) + cell_px * boxes[region, k]
            found[count, 0], found[count, 7] = region, area * cell_px**2
            count += 1
    return found[:count]
