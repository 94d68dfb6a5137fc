"""The background model of a photo: what it would show with no item in it.

The constants were chosen by trial.
"""

import cv2
import numpy as np

from sorter.core.pictures import Floats, Pixels
from sorter.detection.background.light import estimate_light

_CORNER = 1.2  # a corner begins this far from the middle, where the sides are at 1
_DEEPEST_SHADE = 0.45  # the share of the light that is left in a shadow on the backdrop
_PLAIN_LEVELS = 16  # how far a plain backdrop strays from its colour
_PLAIN_SHARE = 0.6  # of the border must have that colour
_ALIKE = 0.12  # a cell is alike in two photos within this share of its light
_SAME_PLACE_SHARE = 0.4  # of the cells, that are alike in two photos of one place
_MOST_TINT = 1.3  # between the most and the least changed channel, in two such photos
_BLUR_CELLS = 31, 31  # the square from which the backdrop under an item is guessed
_FAR_WEIGHT = 0.01  # of the plain backdrop, where none of that square shows backdrop


def plain_backdrop(seen: Pixels) -> Pixels:
    """One colour all over: the median of the border and the corners, which goods seldom cover."""
    _, rows, columns = seen.shape
    y, x = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, columns)
    is_outer = (np.hypot(x, y) > _CORNER) | (np.maximum(np.abs(x), np.abs(y)) == 1)
    bare = np.empty_like(seen)
    bare[:] = np.median(seen[:, is_outer], axis=1)[:, None, None]
    return bare


def backdrop_between(seen: Pixels, is_goods: Pixels, plain: Pixels) -> Floats:
    """What shows between the goods, blurred and so carried on under them. It keeps uneven light."""
    weights = np.where(is_goods, _FAR_WEIGHT, 1).astype(np.float32)
    sums = [cv2.blur(plane, _BLUR_CELLS) for plane in np.where(is_goods, plain, seen) * weights]
    return np.asarray(sums / cv2.blur(weights, _BLUR_CELLS), np.float32)


def has_plain_border(seen: Pixels) -> bool:
    """Whether most of the border is one colour, in light or shade."""
    sides = seen[:, 0], seen[:, -1], seen[:, :, 0], seen[:, :, -1]
    border, usual = np.concatenate(sides, axis=1), plain_backdrop(seen)[:, :1, 0]
    shade = ((border.sum(axis=0) + 3) / (usual.sum() + 3)).clip(_DEEPEST_SHADE, 1)
    is_alike = np.abs(border - shade * usual).max(axis=0) < _PLAIN_LEVELS
    return bool(is_alike.mean() > _PLAIN_SHARE)


def lit_like(seen: Pixels, bare: Pixels) -> Pixels | None:
    """The bare belt under this photo's light, or None if the photo was taken elsewhere."""
    nowhere = np.zeros(seen.shape[1:], np.uint8)
    gain = estimate_light(seen, bare, nowhere, np.ones(3, np.float32)).gain
    lit = (bare * gain[:, None, None]).clip(0, 255)
    is_alike = (np.abs(seen - lit) < _ALIKE * (lit + 8)).all(axis=0)
    is_same_place = is_alike.mean() > _SAME_PLACE_SHARE and gain.max() < _MOST_TINT * gain.min()
    return lit.astype(np.uint8) if is_same_place else None
