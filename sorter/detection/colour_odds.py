"""How often each colour comes as a change. Goods always do, and the belt seldom.

A cell that has changed to a colour of the belt beside it is therefore still belt: goods have left
it, or the camera has moved. This is what mends a model that started on a loaded belt.
"""

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Pixels
from sorter.detection.belt_model import BeltModel
from sorter.detection.grid import Grid

_BINS = 16**3
_MEMORY_S = 1.0
_STRIDE = 23  # every so many cells are counted in a frame
_SURER = 0.1  # by how much the odds must differ before the model's colour is replaced
_CHROMAS = np.arange(-255, 256)
_CHROMA_BINS = np.rint(7 + 8 * _CHROMAS / (np.abs(_CHROMAS) + 40)).astype(
    np.uint8
)  # finer near grey
_AROUND = np.array(
    [(r * y, r * x) for r in (2, 4, 8) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y], np.int64
)


class ColourOdds:
    def __init__(self, grid: Grid, model: BeltModel) -> None:
        self._grid, self._model = grid, model
        self._counts = np.zeros((_BINS, 2), np.float32)  # unchanged, changed
        self._turn, self._unfaded_s = 0, 0.0

    def apply(self, tone: Pixels, elapsed_s: float) -> None:
        """Learn from `tone`, then clear the cells in it that are belt after all."""
        grid, model = self._grid, self._model
        self._turn = (self._turn + 5) % _STRIDE
        self._unfaded_s += elapsed_s
        if self._unfaded_s > _MEMORY_S / 4:
            self._counts *= max(1 - self._unfaded_s / _MEMORY_S, 0.5)
            self._counts[self._counts < 1e-3] = self._unfaded_s = 0.0
        undo = np.reciprocal(model.light.gain)
        _count(grid.seen, undo, tone, grid.columns, self._turn, self._counts)
        _excuse(grid.seen, undo, self._counts, grid.columns, tone, model.mean, model.bare)


@inlined
def _bin(r: int, g: int, b: int) -> int:
    red, yellow = _CHROMA_BINS[np.uint64(255 + r - g)], _CHROMA_BINS[np.uint64(255 + g - b)]
    return int((r + g + b) // 48 << 8 | red << 4 | yellow)


@inlined
def _unlit(seen: Pixels, undo: Floats, y: int, x: int) -> tuple[int, int, int]:
    r, g = min(int(seen[0, y, x] * undo[0]), 255), min(int(seen[1, y, x] * undo[1]), 255)
    return r, g, min(int(seen[2, y, x] * undo[2]), 255)


@inlined
def _odds(counts: Floats, number: int) -> float:
    """One half for a colour that is new."""
    return float((counts[number, 1] + 0.5) / (counts[number, 0] + counts[number, 1] + 1))


@kernel
def _count(
    seen: Pixels, undo: Floats, tone: Pixels, columns: int, turn: int, counts: Floats
) -> None:
    for y in range(2, tone.shape[0] - 2):
        for x in range(2 + (turn + 5 * y) % _STRIDE, columns + 2, _STRIDE):
            r, g, b = _unlit(seen, undo, y, x)
            counts[_bin(r, g, b), np.int64(tone[y, x] != 0)] += 1


@kernel
def _excuse(
    seen: Pixels,
    undo: Floats,
    counts: Floats,
    columns: int,
    tone: Pixels,
    mean: Floats,
    bare: Pixels,
) -> None:
    as_is = np.ones(3, np.float32)
    rows, words = tone.shape[0] - 4, tone.view(np.uint64)
    for y in range(2, rows + 2):
        for word in range(words.shape[1]):
            for x in range(8 * word, 8 * word + 8 if words[y, word] else 0):
                if not tone[y, x]:
                    continue
                r, g, b = _unlit(seen, undo, y, x)
                odds = _odds(counts, _bin(r, g, b))
                if odds >= 0.5:
                    continue
                near = 6 + g // 16
                for k in range(len(_AROUND)):
                    v = min(max(y + _AROUND[k, 0], 2), rows + 1)
                    u = min(max(x + _AROUND[k, 1], 2), columns + 1)
                    dr, dg = np.int64(bare[0, v, u]) - r, np.int64(bare[1, v, u]) - g
                    db = np.int64(bare[2, v, u]) - b
                    if abs(dg) <= near and 2 * max(abs(dr - dg), abs(db - dg)) <= near:
                        tone[y, x] = 0
                        break
                old_r, old_g, old_b = _unlit(bare, as_is, y, x)
                old_bin = _bin(old_r, old_g, old_b)
                if not tone[y, x] and _odds(counts, old_bin) > odds + _SURER:
                    for c, level in enumerate((r, g, b)):
                        mean[c, y, x] = bare[c, y, x] = level
