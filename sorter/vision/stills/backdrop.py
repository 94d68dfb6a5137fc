"""What a photo would show with no item in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from sorter.core.pictures import Floats, Pixels

WORKING_SIDE_PX = 256


def reduced(rgb: Pixels, size_px: tuple[int, int] | None = None) -> Floats:
    """The photo at the size at which items are looked for."""
    height, width = rgb.shape[:2]
    factor = max(1.0, max(height, width) / WORKING_SIDE_PX)
    size_px = size_px or (max(1, round(width / factor)), max(1, round(height / factor)))
    return np.asarray(Image.fromarray(rgb).resize(size_px, Image.Resampling.HAMMING), np.float32)


@dataclass(frozen=True, slots=True)
class Backdrop:
    """Photos of the bare belt, reduced."""

    rgb: Floats

    @classmethod
    def from_photos(cls, rgbs: Sequence[Pixels]) -> Self:
        height, width = reduced(rgbs[0]).shape[:2]
        return cls(np.median([reduced(rgb, (width, height)) for rgb in rgbs], axis=0))


def border(picture: Floats) -> Floats:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
