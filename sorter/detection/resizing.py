"""Smaller copies of cutouts."""

import cv2
import numpy as np

from sorter.core.pictures import Cutout


def shrunk(cutout: Cutout, longest_side_px: int) -> Cutout:
    """The cutout averaged down to fit, or itself if it already does."""
    height, width = cutout.mask.shape
    factor = max(height, width) / longest_side_px
    if factor <= 1:
        return cutout
    size = max(1, round(width / factor)), max(1, round(height / factor))
    # Interpolating skips pixels only past a halving, and is several times as fast.
    how = cv2.INTER_AREA if factor > 2 else cv2.INTER_LINEAR
    rgb, cover = (cv2.resize(p, size, interpolation=how) for p in (cutout.rgb, cutout.mask * 255))
    mask = (cover > cover.max() // 2).view(np.uint8)
    scale = cutout.scale * (width * height / (size[0] * size[1])) ** 0.5
    return Cutout(
        np.asarray(rgb, np.uint8), mask, scale, cutout.frame_size_px, contacts=cutout.contacts
    )
