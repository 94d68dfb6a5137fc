"""Smaller copies of cutouts."""

import numpy as np
from PIL import Image

from sorter.core.pictures import Cutout


def shrunk(cutout: Cutout, longest_side_px: int) -> Cutout:
    """The cutout averaged down to fit, or itself if it already does."""
    height, width = cutout.mask.shape
    factor = max(height, width) / longest_side_px
    if factor <= 1:
        return cutout
    size = max(1, round(width / factor)), max(1, round(height / factor))
    # OpenCV interpolates in a sixth of the time, but its aliasing lets more flaws pass.
    rgb = Image.fromarray(cutout.rgb).resize(size, Image.Resampling.HAMMING)
    cover = np.asarray(Image.fromarray(cutout.mask * 255).resize(size, Image.Resampling.HAMMING))
    mask = (cover > cover.max() // 2).astype(np.uint8)
    scale = cutout.scale * (width * height / (size[0] * size[1])) ** 0.5
    return Cutout(np.array(rgb), mask, scale, cutout.frame_size_px, contacts=cutout.contacts)
