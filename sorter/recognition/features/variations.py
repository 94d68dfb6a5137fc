"""The same item as another frame might have shown it. What these change is known not to matter."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from sorter.core.pictures import Cutout

_SLIVER = 0.06
_NOISE = 2.5  # of another camera, or another gain


def variations(cutout: Cutout) -> Iterator[Cutout]:
    rgb, mask = cutout.rgb, cutout.mask
    height, width = mask.shape
    across, down = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    lights = 1.1, (1.03, 1, 0.97), 1 + 0.15 * across[..., None], 1 + 0.15 * down[..., None]
    for light in lights:
        yield replace(cutout, rgb=(rgb * np.float32(1) * light + 0.5).clip(0, 255).astype(np.uint8))
    blur = ImageFilter.GaussianBlur(max(height, width) / 90)
    yield replace(cutout, rgb=np.array(Image.fromarray(rgb).filter(blur)))
    noise = np.random.default_rng(0).normal(0.5, _NOISE, rgb.shape)
    yield replace(cutout, rgb=(rgb + noise).clip(0, 255).astype(np.uint8))
    for edge in (ImageFilter.MinFilter(3), ImageFilter.MaxFilter(3)):
        changed = np.array(Image.fromarray(mask).filter(edge))
        yield replace(cutout, mask=changed if changed.any() else mask)
    columns = np.flatnonzero(mask.any(axis=0))
    if len(columns) > 20:  # a neighbour hides a sliver
        yield replace(cutout, mask=mask * (np.arange(width) > columns[int(_SLIVER * len(columns))]))
    for size in ((round(0.93 * width), height), (width, round(0.93 * height))):  # a tilt
        small = Image.fromarray(mask * 255).resize(size, Image.Resampling.BILINEAR)
        tilted = (np.asarray(small) > 127).astype(np.uint8)
        yield replace(cutout, rgb=np.array(Image.fromarray(rgb).resize(size)), mask=tilted)
