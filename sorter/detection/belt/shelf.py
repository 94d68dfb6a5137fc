"""Things that stand still in view and may or may not be items.

They count as belt for now. If the belt ever shows through where one stood, it was an item, and
the model gets that belt back.
"""

from dataclasses import dataclass

import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.detection.belt.model import BeltModel
from sorter.detection.regions import RegionFinder

_MOST_SHELVED = 256
_CHECKED_CELLS = 24  # of each, so that a large fixture costs no more than a small one


@dataclass(slots=True)
class _Shelved:
    cells: Ints  # flat indices, with a rim for its shadow
    beneath: Floats  # (3, cells)
    checked: Ints  # indices into `cells`


class Shelf:
    def __init__(self, model: BeltModel) -> None:
        self._model = model
        self._shelved: list[_Shelved] = []
        self._index()

    def add_suspects(self, suspects: Pixels, beneath: Floats) -> None:
        """Both are laid out like the model's planes."""
        regions = RegionFinder(suspects.shape)
        regions.find_filled(suspects)
        for number in np.argsort(-regions.boxes[:, 4])[:_MOST_SHELVED]:
            if regions.boxes[number, 4] >= self._model.grid.min_cells:
                mask = np.zeros_like(suspects)
                for y, start, stop, _ in regions.runs[regions.runs[:, 3] == number].tolist():
                    mask[y, start:stop] = 1
                self._add(mask, beneath)
        self._index()

    def absorb(self, mask: Pixels, keep_beneath: bool) -> None:
        """Take what is seen in these cells for belt."""
        model = self._model
        before = model.mean.copy()
        wide = self._widened(mask)
        seen = model.grid.seen.reshape(3, -1)[:, wide]
        model.mean.reshape(3, -1)[:, wide] = seen / model.gain[:, None]
        model.refresh()
        if keep_beneath:
            self._add(mask, before)
            del self._shelved[:-_MOST_SHELVED]
            self._index()

    def restore_moved(self) -> bool:
        """Whether any was found to have moved."""
        model = self._model
        if not self._shelved:
            return False
        if not _moved(
            model.grid.seen, model.mean, model.gain, self._cells, self._beneath, self._has_moved
        ):
            return False
        for shelved, moved in zip(self._shelved, self._has_moved, strict=True):
            if moved:
                model.mean.reshape(3, -1)[:, shelved.cells] = shelved.beneath
        self._shelved = [s for s, m in zip(self._shelved, self._has_moved, strict=True) if not m]
        self._index()
        model.refresh()
        return True

    def relight(self, gain: Floats) -> None:
        for shelved in self._shelved:
            shelved.beneath = np.minimum(shelved.beneath * gain[:, None], 255)
        self._index()

    def _widened(self, mask: Pixels) -> Ints:
        grid = self._model.grid
        wide = mask.astype(bool)
        for axis in (0, 1, 0, 1):
            wide = wide | np.roll(wide, 1, axis) | np.roll(wide, -1, axis)
        inside = grid.blank().astype(bool)
        inside[grid.inside] = True
        return np.flatnonzero(wide & inside).astype(np.int32)

    def _add(self, mask: Pixels, beneath: Floats) -> None:
        cells = self._widened(mask)
        # Belt shows first at the rim.
        core = np.logical_and.reduce([np.roll(mask, s, axis) for s in (1, -1) for axis in (0, 1)])
        rim = np.flatnonzero(((mask != 0) & ~core).ravel()[cells])
        checked = np.random.default_rng(0).choice(rim, _CHECKED_CELLS, len(rim) < _CHECKED_CELLS)
        self._shelved.append(_Shelved(cells, beneath.reshape(3, -1)[:, cells], checked))

    def _index(self) -> None:
        shape = len(self._shelved), _CHECKED_CELLS
        self._cells = np.array([s.cells[s.checked] for s in self._shelved], np.int32).reshape(shape)
        beneath = [s.beneath[:, s.checked].T for s in self._shelved]
        self._beneath = np.array(beneath, np.float32).reshape(*shape, 3).copy()
        self._has_moved = np.zeros(shape[0], np.uint8)


@kernel
def _moved(
    seen: Pixels, mean: Floats, gain: Floats, cells: Ints, beneath: Floats, has_moved: Pixels
) -> bool:
    now, standing = seen.reshape(3, -1), mean.reshape(3, -1)
    any_moved = False
    for k in range(len(cells)):
        uncovered = 0
        for i in range(cells.shape[1]):
            from_standing = from_belt = np.float32(0)
            for c in range(3):
                level = np.float32(now[c, cells[k, i]])
                from_standing = max(from_standing, abs(level - gain[c] * standing[c, cells[k, i]]))
                from_belt = max(from_belt, abs(level - gain[c] * beneath[k, i, c]))
            uncovered += bool(from_standing > 2 * from_belt + 10)
        has_moved[k] = uncovered >= 4
        any_moved |= uncovered >= 4
    return any_moved
