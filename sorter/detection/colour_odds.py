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
Gains = tuple[np.float32, np.float32, np.float32]


class ColourOdds:
    def __init__(self, grid: Grid, model: BeltModel) -> None:
        self._grid, self._model = grid, model
        self._counts = np.zeros((_BINS, 2), np.float32)  # unchanged, changed
        self._turn, self._unfaded_s = 0, 0.0

    def apply(self, tone: Pixels, elapsed_s: float) -> None:
        """Learn from `tone`, then clear the cells in it that are belt after all."""
        grid, model = self._grid, self._model
        self._turn = (self._turn + 5) % _STRIDE
        self._unfaded_s, kept = self._unfaded_s + elapsed_s, 1.0
        if self._unfaded_s > _MEMORY_S / 4:
            self._unfaded_s, kept = 0.0, max(1 - self._unfaded_s / _MEMORY_S, 0.5)
        _apply(
            grid.seen, model.light.gain, grid.columns, self._turn, kept, self._counts, tone,
            model.mean, model.bare,
        )  # fmt: skip


@inlined
def _bin(r: int, g: int, b: int) -> np.uint64:
    red, yellow = _CHROMA_BINS[np.uint64(255 + r - g)], _CHROMA_BINS[np.uint64(255 + g - b)]
    return np.uint64(np.int64(np.uint32(r + g + b) // np.uint32(48)) << 8 | red << 4 | yellow)


@inlined
def _unlit(r: np.uint8, g: np.uint8, b: np.uint8, undo: Gains) -> tuple[int, int, int]:
    return min(int(r * undo[0]), 255), min(int(g * undo[1]), 255), min(int(b * undo[2]), 255)


@inlined
def _odds(unchanged: float, changed: float) -> float:
    """One half for a colour that is new."""
    return (changed + 0.5) / (unchanged + changed + 1)


@kernel
def _apply(
    seen: Pixels, gain: Floats, columns: int, turn: int, kept: float, counts: Floats, tone: Pixels,
    mean: Floats, bare: Pixels,
) -> None:  # fmt: skip
    rows, stride, one = tone.shape[0] - 4, tone.shape[1], np.float32(1)
    now, then, tones = seen.reshape(3, -1), bare.reshape(3, -1), tone.ravel()
    undo, flat = (one / gain[0], one / gain[1], one / gain[2]), counts.ravel()
    for i in range(len(flat) if kept < 1 else 0):
        flat[i] = flat[i] * np.float32(kept) if flat[i] * kept >= 1e-3 else np.float32(0)
    for y in range(2, rows + 2):
        for x in range(2 + (turn + 5 * y) % _STRIDE, columns + 2, _STRIDE):
            at = np.uint64(y * stride + x)
            r, g, b = _unlit(now[0, at], now[1, at], now[2, at], undo)
            counts[_bin(r, g, b), np.uint64(tones[at] != 0)] += 1
    words = tone.view(np.uint64)
    for y in range(2, rows + 2):
        for word in range(words.shape[1]):
            for x in range(8 * word, 8 * word + 8 if words[y, word] else 0):
                at = np.uint64(y * stride + x)
                r, g, b = _unlit(now[0, at], now[1, at], now[2, at], undo)
                own = _bin(r, g, b)
                if not tones[at] or counts[own, 1] >= counts[own, 0]:
                    continue
                near = 6 + g // 16
                for k in range(len(_AROUND)):
                    v = min(max(y + _AROUND[k, 0], 2), rows + 1)
                    there = np.uint64(v * stride + min(max(x + _AROUND[k, 1], 2), columns + 1))
                    dg = np.int64(then[1, there]) - g
                    dr, db = np.int64(then[0, there]) - r - dg, np.int64(then[2, there]) - b - dg
                    if max(abs(dg), 2 * max(abs(dr), abs(db))) <= near:
                        tones[at] = 0
                        break
                if tones[at]:
                    continue
                old_r, old_g, old_b = _unlit(then[0, at], then[1, at], then[2, at], (one, one, one))
                old = _bin(old_r, old_g, old_b)
                odds = _odds(counts[own, 0], counts[own, 1])
                if _odds(counts[old, 0], counts[old, 1]) > odds + _SURER:
                    for c, level in enumerate((r, g, b)):
                        mean[c, y, x] = then[c, at] = level
