"""The item finder: a small U-Net that says which cells are goods, and where two items meet.

`training/` makes its weights from drawn scenes. When it fails on real goods, widen those scenes.
The network computes in eight-bit integers, so its input and its output are bytes.
"""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Pixels
from sorter.detection.background.grid import Window

STRIDE = 32  # the sides of the network's input are multiples of this
# On a narrower input, the network overlooks several times as many dull items among bold ones.
MIN_SIDE_CELLS = 3 * STRIDE
INPUT_CHANNELS = 8
ZERO_BYTE = 128  # the byte that stands for 0, in the input and in the output
INPUT_STEP = 1 / 32  # the value of one step of an input byte
LOGIT_STEP = 1 / 16  # and that of an output byte
SAME_LIGHT = np.ones(3, np.float32)  # the gain for a belt that is lit as the picture is
_BLOCK_CELLS = 4  # along a side of one block of the output
_DARK_LEVELS = 12  # added before a ratio is taken, so that noise in black stays small


class Logits(NamedTuple):
    """Log odds for each cell: above 0 is more likely than not."""

    goods: Floats
    contact: Floats  # that the cell lies where two items meet


def find(
    seen: Pixels, bare: Pixels, gain: Floats, window: Window = np.s_[:, :], widens: bool = False
) -> Logits:
    """The logits for a window of `seen`, given the `bare` belt and the `gain` of its light.

    With `widens`, a window under `MIN_SIDE_CELLS` is given a margin that repeats its edge.
    """
    top, bottom, _ = window[0].indices(seen.shape[1])
    left, right, _ = window[1].indices(seen.shape[2])
    rows, columns = bottom - top, right - left
    contrasts = network_input(seen, bare, gain, top, left, rows, columns)
    down, across = (STRIDE if widens and n < MIN_SIDE_CELLS else 0 for n in contrasts.shape[:2])
    if down or across:
        contrasts = np.pad(contrasts, ((down, down), (across, across), (0, 0)), "edge")
    blocks = _session().run(["blocks"], {"contrasts": contrasts[None]})[0][0]
    blocks = np.ascontiguousarray(blocks[down // _BLOCK_CELLS :, across // _BLOCK_CELLS :])
    return Logits(*_logit_planes(blocks, rows, columns))


@cache
def _session() -> Any:
    import onnxruntime  # here, so that commands which find nothing start sooner

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a pool would take cores from the camera and the gates
    weights = files(__package__).joinpath("finder.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


@inlined
def _contrast(one: np.float32, other: np.float32) -> np.float32:
    """Half the logarithm of their ratio, nearly, but bounded and quick."""
    return (one - other) / (one + other + np.float32(2 * _DARK_LEVELS))


@inlined
def _stretched(contrast: np.float32) -> np.float32:
    """The contrast with faint values magnified, for the sake of white goods on a white belt."""
    return contrast / (np.float32(0.12) + abs(contrast))


@inlined
def _byte(contrast: np.float32) -> np.uint32:
    """The input byte for a contrast from -1 to 1."""
    level = np.float32(ZERO_BYTE) * contrast + np.float32(ZERO_BYTE + 0.5)
    return np.uint32(np.int32(min(max(level, np.float32(0)), np.float32(255))))


@inlined
def _packed(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.uint32:
    """The bytes of four contrasts as one word. Loops that store whole words can vectorise."""
    low, high = _byte(a) | _byte(b) << np.uint32(8), _byte(c) | _byte(d) << np.uint32(8)
    return np.uint32(low | high << np.uint32(16))


@kernel
def network_input(
    seen: Pixels, bare: Pixels, gain: Floats, top: int, left: int, rows: int, columns: int
) -> Pixels:
    """Eight bytes for each cell of a window. Its last row and column repeat up to the stride.

    Three compare the picture with the belt's mean colour, and three with the belt model. Each three
    are brightness, red less green, and yellow less blue. The other two compare the belt model with
    its mean colour, and so show the belt's own pattern.
    """
    mean = np.zeros(3, np.float32)
    for c in range(3):
        some = bare[c].ravel()[::7]
        mean[c] = min(gain[c] * some.sum() / len(some), 255)
    mean_r, mean_g, mean_b = mean[0], mean[1], mean[2]
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    cells = np.empty((rows + -rows % STRIDE, columns + -columns % STRIDE), np.uint64)
    firsts, lasts = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    white, third, half = np.float32(255), np.float32(1 / 3), np.float32(0.5)
    for y in range(len(cells)):
        row, out = top + min(y, rows - 1), cells[y]
        reds, greens, blues = seen[0, row, left:], seen[1, row, left:], seen[2, row, left:]
        bare_r, bare_g, bare_b = bare[0, row, left:], bare[1, row, left:], bare[2, row, left:]
        for x in range(columns):
            r = _contrast(np.float32(reds[x]), mean_r)
            g = _contrast(np.float32(greens[x]), mean_g)
            b = _contrast(np.float32(blues[x]), mean_b)
            pattern = _contrast(min(gain_g * np.float32(bare_g[x]), white), mean_g)
            firsts[x] = _packed(third * (r + g + b), r - g, half * (r + g) - b, pattern)
        for x in range(columns):
            lit_r = min(gain_r * np.float32(bare_r[x]), white)
            lit_g = min(gain_g * np.float32(bare_g[x]), white)
            lit_b = min(gain_b * np.float32(bare_b[x]), white)
            r = _contrast(np.float32(reds[x]), lit_r)
            g = _contrast(np.float32(greens[x]), lit_g)
            b = _contrast(np.float32(blues[x]), lit_b)
            lasts[x] = _packed(
                _stretched(third * (r + g + b)),
                _stretched(r - g),
                _stretched(half * (r + g) - b),
                _contrast(lit_r, mean_r) - _contrast(lit_b, mean_b),
            )
        for x in range(columns):
            out[x] = np.uint64(firsts[x]) | np.uint64(lasts[x]) << np.uint64(32)
        for x in range(columns, len(out)):
            out[x] = out[columns - 1]
    return cells.view(np.uint8).reshape(len(cells), -1, INPUT_CHANNELS)


@kernel
def _logit_planes(blocks: Pixels, rows: int, columns: int) -> tuple[Floats, Floats]:
    """The logits for goods and for contact, from the network's output.

    That has 32 bytes for each block of four by four cells: eight for each quarter of it. Four of
    those are for goods, and then four for contact. Quarters and cells are in reading order.
    """
    planes = np.empty((2, rows, columns), np.float32)
    pairs, row_pairs = blocks.view(np.uint16), np.empty(2 * blocks.shape[1], np.uint16)
    row_bytes = row_pairs.view(np.uint8)
    for plane in range(2):
        for y in range(rows):
            first, out = 8 * (y // 2 % 2) + 2 * plane + y % 2, planes[plane, y]
            lefts, rights = pairs[y // 4, :, first], pairs[y // 4, :, first + 4]
            for x in range(len(lefts)):
                row_pairs[2 * x], row_pairs[2 * x + 1] = lefts[x], rights[x]
            for x in range(columns):
                out[x] = np.float32(np.int32(row_bytes[x]) - ZERO_BYTE) * np.float32(LOGIT_STEP)
    return planes[0], planes[1]
