"""Measures that routes may set limits on: the share of a colour, and weight."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.items import Size
from sorter.core.pictures import Cutout

# Where each hue ends, in degrees. Brown is a dark red, orange or yellow.
_HUES = {"red": 14, "orange": 42, "yellow": 68, "green": 170, "blue": 255, "purple": 335}
_BLACK, _WHITE, _BROWN, _COLOURLESS = 45, 190, 140, 50  # value, and for the last saturation, of 255
_NEAR = 20.0  # in Lab, with lightness at half weight, as items are shaded
_FIXED_EXPONENT = 0.1  # how firmly weight is held in proportion to bulk


def colour_share(cutout: Cutout, colour: str) -> float:
    """Of the item's pixels. The colour is a name, or #rrggbb."""
    pixels = cutout.rgb[cutout.mask.view(np.bool_)][None]
    if not pixels.size:
        return 0.0
    if colour.startswith("#"):
        picked = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8).reshape(1, 1, 3)
        labs = [
            cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2Lab)[0] for rgb in (pixels, picked)
        ]
        return float((np.linalg.norm((labs[0] - labs[1]) * (0.5, 1, 1), axis=1) < _NEAR).mean())
    hue, saturation, value = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)[0].T
    sector = np.searchsorted(list(_HUES.values()), 2.0 * hue, "right") % len(_HUES)
    names = [*_HUES, "black", "white", "grey", "brown"]
    is_plain, is_earthy = saturation < _COLOURLESS, (hue >= 5) & (sector <= 2) & (hue < 30)
    tests = [value < _BLACK, is_plain & (value > _WHITE), is_plain, is_earthy & (value < _BROWN)]
    named = np.select(tests, list(range(len(_HUES), len(names))), sector)
    return float((named == names.index(colour)).mean())


def bulk_mm3(size: Size) -> float | None:
    """In proportion to the volume of anything that is about as tall as it is wide."""
    return size.area_mm2 * size.width_mm if size.area_mm2 and size.width_mm else None


def weight_g(weighed: Sequence[tuple[float, float]], bulk: float | None) -> float | None:
    """By a power law through the weighed items. Flat goods weigh less than in proportion."""
    if not (weighed and bulk):
        return None
    bulks, grams = np.log(weighed).T
    x, y = bulks - bulks.mean(), grams - grams.mean()
    exponent = (x @ y + _FIXED_EXPONENT) / (x @ x + _FIXED_EXPONENT)
    return math.exp(grams.mean() + exponent * (math.log(bulk) - bulks.mean()))


def weighing_error(weighed: Sequence[tuple[float, float]]) -> float | None:
    """The mean share by which each weighed item is misjudged from the others."""
    errors = [
        abs(estimate / grams - 1)
        for i, (bulk, grams) in enumerate(weighed)
        if (estimate := weight_g([*weighed[:i], *weighed[i + 1 :]], bulk))
    ]
    return sum(errors) / len(errors) if errors else None
