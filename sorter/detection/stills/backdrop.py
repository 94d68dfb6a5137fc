"""What a photo would show with no item in it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sorter.core.pictures import Floats, Pixels

WORKING_SIDE_PX = 256
Flags = NDArray[np.bool_]


def reduced(rgb: Pixels, size_px: tuple[int, int] | None = None) -> Floats:
    """The photo as three planes, at the size at which items are looked for."""
    height, width = rgb.shape[:2]
    factor = max(1.0, max(height, width) / WORKING_SIDE_PX)
    size_px = size_px or (max(4, round(width / factor)), max(4, round(height / factor)))
    small = np.asarray(Image.fromarray(rgb).resize(size_px, Image.Resampling.HAMMING))
    return np.ascontiguousarray(np.moveaxis(small, 2, 0), np.float32)


class Backdrop:
    """A picture of the bare belt. One that `is_fixed` has not moved since, pattern and all."""

    def __init__(self, rgb: Pixels, is_fixed: bool = False) -> None:
        self._rgb, self.is_fixed = rgb, is_fixed
        self._reduced = lru_cache(maxsize=4)(lambda size_px: reduced(rgb, size_px))

    def lit_like(self, photo: Floats) -> Floats | None:
        """The bare belt under this photo's light, or None if the photo was taken elsewhere."""
        height, width = photo.shape[1:]
        if abs(width / height * self._rgb.shape[0] / self._rgb.shape[1] - 1) > 0.03:
            return None
        bare = self._reduced((width, height))
        ratio = (photo[:, ::4, ::4] + 8) / (bare[:, ::4, ::4] + 8)
        gain = np.median(ratio, axis=(1, 2), keepdims=True)
        is_alike = (np.abs(ratio / gain - 1).max(axis=0) < 0.12).mean() > 0.4
        lit: Floats = ((bare + 8) * gain - 8).clip(0, 255).astype(np.float32)
        return lit if is_alike and gain.max() < 1.3 * gain.min() else None


def border(planes: Floats) -> Floats:
    """The colours round the edge, one a row."""
    sides = planes[:, 0], planes[:, -1], planes[:, :, 0], planes[:, :, -1]
    return np.ascontiguousarray(np.concatenate(sides, axis=1).T)


def corners(planes: Floats) -> Floats:
    """The colours of the corners, less one that is unlike the rest: the item may reach it."""
    side = max(1, min(planes.shape[1:]) // 40)
    ends = np.s_[:side], np.s_[-side:]
    colours = np.array([np.median(planes[:, y, x], axis=(1, 2)) for y in ends for x in ends])
    hues = (colours + 8) / (colours + 8).sum(axis=1, keepdims=True)
    is_usual = np.abs(hues - np.median(hues, axis=0)).max(axis=1) < 0.08
    is_usual &= colours.sum(axis=1) > 0.35 * np.median(colours.sum(axis=1))
    chosen: Floats = colours[is_usual] if is_usual.any() else colours
    return chosen
