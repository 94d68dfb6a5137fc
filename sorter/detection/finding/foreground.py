"""Segments one frame: measures the light, subtracts the background, and runs the finder."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from sorter.core.checkpoint import Checkpoint
from sorter.core.jit import kernel
from sorter.core.pictures import BeltReference, Floats, Frame, Ints, Pixels
from sorter.detection.background.belt_model import BeltModel
from sorter.detection.background.bootstrap import Bootstrap
from sorter.detection.background.grid import Grid, Window
from sorter.detection.background.subtraction import CHANGED, Change, subtract
from sorter.detection.finding import finder
from sorter.detection.finding.blobs import Blob, find_blobs, joined
from sorter.detection.finding.priors import apply_priors

_MAX_UNLIKE_TAUGHT_SHARE = 0.75  # of the view; if more differs, this is not the taught belt
_CONTEXT_CELLS = 6  # round what has changed, at least, for the finder to see
_SHADOW_CELLS = 2  # round an item, that are kept from being learnt as belt


class Foreground:
    """The background model, and what was last found against it.

    The model starts as the taught belt, or else as the first frame. For each frame, call `compare`,
    then `find`, and then `learn`.
    """

    def __init__(self, frame: Frame, grid: Grid, taught: BeltReference | None = None) -> None:
        self.grid, seen = grid, grid.sample(frame)
        self._no_labels = np.zeros(grid.shape, np.int32)
        self.labels: Ints = self._no_labels  # the number of each cell's blob, or 0
        self.blobs: list[Blob] = []
        self.change = Change(seen, grid.blank(), 0.0)  # of the latest frame
        self.restart(taught)
        self.compare(seen)

    def restart(
        self, taught: BeltReference | None, max_changed_share: float = _MAX_UNLIKE_TAUGHT_SHARE
    ) -> None:
        """Start a new background model, from the taught belt or else from the latest frame.

        The taught belt is used if the frame matches it well enough, because one frame of a full
        belt does not show which parts are goods.
        """
        grid, seen = self.grid, self.change.seen
        if taught is not None and taught.region == grid.region:
            rgb = cv2.resize(taught.rgb, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)
            self.reset(bare=np.array(cv2.split(rgb), np.uint8))
            if self.compare(seen).share <= max_changed_share:
                return
        self.reset(bare=seen)

    def reset(self, bare: Pixels, noise: float | None = None) -> None:
        """Start a new background model from this picture of the belt, in cells."""
        self.model = BeltModel(bare, self.change.seen, noise)
        self._bootstrap = Bootstrap(self.model)

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore the background model."""
        self.model.save_or_restore(checkpoint)
        self._bootstrap.save_or_restore(checkpoint)

    def compare(self, seen: Pixels) -> Change:
        """Set `change` from a new frame, in cells."""
        self.model.follow_light(seen)
        self.change = subtract(seen, self.model)
        return self.change

    def find(self) -> list[Blob]:
        """Set `blobs` and `labels` from the frame that was last compared.

        The finder is the costly step, so it sees only the part of the view that has changed.
        """
        top, left, bottom, right = _changed_bounds(self.change.difference, CHANGED)
        self.labels, self.blobs = self._no_labels, []
        if top < bottom:
            window = _span(top, bottom, self.grid.rows), _span(left, right, self.grid.columns)
            self.labels, self.blobs = find_blobs(self._logits(window), self.grid, window)
        return self.blobs

    def learn(self, occupying: Iterable[Blob], elapsed_s: float, patience_s: float) -> None:
        """Learn the belt from the latest frame, but not under these blobs or right beside them."""
        rim_px = _SHADOW_CELLS * self.grid.cell_px
        occupied = self.grid.mask(blob.bounds.grown(rim_px) for blob in occupying)
        self.model.learn(self.change.seen, occupied, elapsed_s, patience_s)
        self._bootstrap.update(self.change, self.labels)

    def colours(self, cells: Ints) -> Floats:
        """The latest colours of these cells, given as flat indices, with the light undone."""
        colours = self.change.seen.reshape(3, -1)[:, cells] / self.model.light.gain[:, None]
        return np.asarray(colours, np.float32)

    def boundary(self, blobs: Sequence[Blob]) -> Ints:
        """The outline of touching blobs of the latest frame, in frame pixels."""
        grid = self.grid
        rows, columns = window = grid.window(joined(blobs).bounds.grown(grid.cell_px))
        mask = np.isin(self.labels[window], [blob.number for blob in blobs]).view(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cells = max(contours, key=len)[:, 0] + (columns.start, rows.start)
        points = cells * grid.cell_px + grid.cell_px // 2 + (grid.region.x, grid.region.y)
        return np.asarray(points, np.int32)

    def _logits(self, window: Window) -> finder.Logits:
        """The finder's logits, lowered for goods where a cell looks like belt or like shadow."""
        pictures = self.change.seen, self.model.bare, self.model.light.gain
        logits = finder.find(*pictures, window, widens=True)
        corner = (side.start or 0 for side in window)
        apply_priors(logits.goods, *pictures, self.change.difference, *corner)
        return logits


def _span(first: int, stop: int, cells: int) -> slice:
    """These cells and some context, grown to the finder's stride as far as the view allows."""
    wanted = min(stop + _CONTEXT_CELLS, cells) - max(first - _CONTEXT_CELLS, 0)
    length = min(max(wanted + -wanted % finder.STRIDE, finder.MIN_SIDE_CELLS), cells)
    start = min(max((first + stop - length) // 2, 0), cells - length)
    if first < _CONTEXT_CELLS or stop > cells - _CONTEXT_CELLS:
        start = 0 if first < _CONTEXT_CELLS else cells - length
    return slice(start, start + length)


@kernel
def _changed_bounds(difference: Pixels, limit: int) -> tuple[int, int, int, int]:
    """Top, left, bottom and right of all blocks of two by two cells that have changed."""
    rows, columns = difference.shape
    top, bottom, by_column = rows, 0, np.zeros(columns - 1, np.uint8)
    for y in range(rows - 1):
        upper, lower, most = difference[y], difference[y + 1], np.uint8(0)
        upper_right, lower_right = upper[1:], lower[1:]
        for x in range(columns - 1):
            least = min(min(upper[x], upper_right[x]), min(lower[x], lower_right[x]))
            by_column[x], most = max(by_column[x], least), max(most, least)
        if most > limit:
            top, bottom = min(top, y), y + 2
    changed = np.flatnonzero(by_column > limit)
    return (top, changed[0], bottom, changed[-1] + 2) if len(changed) else (0, 0, 0, 0)
