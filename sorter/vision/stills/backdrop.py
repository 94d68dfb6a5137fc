"""What a photo would show with no item in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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


@dataclass(frozen=True, slots=True)
class Backdrop:
    """Photos of the bare belt, reduced."""

    planes: Floats

    @classmethod
    def from_photos(cls, rgbs: Sequence[Pixels]) -> Self:
        height, width = reduced(rgbs[0]).shape[1:]
        stack = [reduced(rgb, (width, height)) for rgb in rgbs]
        return cls(np.median(stack, axis=0).astype(np.float32))

    @property
    def rgb(self) -> Pixels:
        return np.ascontiguousarray(np.moveaxis(self.planes, 0, 2).round(), np.uint8)

    def lit_like(self, photo: Floats) -> Floats | None:
        """The bare belt under this photo's light, or None if the photo was taken elsewhere."""
        if photo.shape != self.planes.shape:
            return None
        ratio = (photo[:, ::4, ::4] + 8) / (self.planes[:, ::4, ::4] + 8)
        gain = np.median(ratio, axis=(1, 2), keepdims=True)
        is_alike = (np.abs(ratio / gain - 1).max(axis=0) < 0.12).mean() > 0.4
        lit: Floats = ((self.planes + 8) * gain - 8).clip(0, 255).astype(np.float32)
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
