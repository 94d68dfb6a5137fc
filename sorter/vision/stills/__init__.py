"""Finding the item in a still photo."""

import numpy as np
from PIL import Image

from sorter.core.pictures import Cutout, Pixels
from sorter.vision.features.resizing import shrunk
from sorter.vision.regions import MARGIN, RegionFinder, blank_mask, paint_region
from sorter.vision.stills.backdrop import Backdrop, border, reduced

__all__ = ["Backdrop", "find_item", "has_plain_backdrop", "whole_picture"]

CUTOUT_SIDE_PX = 160


def find_item(rgb: Pixels, backdrop: Backdrop | None = None) -> Cutout | None:
    """The photo's main item, or None if it shows only backdrop."""
    photo = reduced(rgb)
    known = backdrop is not None and backdrop.rgb.shape == photo.shape
    bare = backdrop.rgb if backdrop and known else np.median(border(photo), axis=0)
    height, width = photo.shape[:2]
    inside = np.s_[MARGIN : MARGIN + height, MARGIN : MARGIN + width]
    mask = blank_mask(height, width)
    mask[inside] = np.abs(photo - bare).max(axis=2) > 50
    finder = RegionFinder(mask.shape)
    finder.find_filled(mask)
    if not len(finder.boxes) or finder.boxes[:, 4].max() < 20:
        return None
    mask[:] = 0
    paint_region(finder.runs, int(finder.boxes[:, 4].argmax()), mask)
    full = np.asarray(Image.fromarray(mask[inside]).resize(rgb.shape[1::-1]))
    rows, columns = np.flatnonzero(full.any(axis=1)), np.flatnonzero(full.any(axis=0))
    window = np.s_[max(rows[0] - 4, 0) : rows[-1] + 5, max(columns[0] - 4, 0) : columns[-1] + 5]
    cutout = Cutout(rgb[window].copy(), full[window].copy(), 1.0, (rgb.shape[1], rgb.shape[0]))
    return shrunk(cutout, CUTOUT_SIDE_PX)


def has_plain_backdrop(rgb: Pixels) -> bool:
    """Whether most of the photo's border is one colour."""
    edge = border(reduced(rgb))
    return bool((np.abs(edge - np.median(edge, axis=0)).max(axis=1) < 40).mean() > 0.6)


def whole_picture(rgb: Pixels) -> Cutout:
    """A picture with no backdrop to remove, as one item."""
    height, width = rgb.shape[:2]
    cutout = Cutout(np.array(rgb), np.ones((height, width), np.uint8), 1.0, (width, height))
    return shrunk(cutout, CUTOUT_SIDE_PX)
