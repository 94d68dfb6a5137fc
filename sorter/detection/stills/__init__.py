"""Finding the item in a still photo."""

import numpy as np
from PIL import Image

from sorter.core.pictures import Cutout, Pixels
from sorter.detection.regions import MARGIN, RegionFinder, blank_mask, paint_region
from sorter.detection.resizing import shrunk
from sorter.detection.stills.backdrop import Backdrop, border, corners, reduced
from sorter.detection.stills.evidence import item_mask
from sorter.detection.stills.fields import off_colour

__all__ = ["Backdrop", "find_item", "find_mask", "has_plain_backdrop", "whole_picture"]

CUTOUT_SIDE_PX = 96
_LEAST_AREA_PX = 24  # at the working size


def find_mask(rgb: Pixels, backdrop: Backdrop | None = None) -> Pixels | None:
    """The main item, at the photo's own size. None if the photo shows only backdrop."""
    photo = reduced(rgb)
    height, width = photo.shape[1:]
    inside = np.s_[MARGIN : MARGIN + height, MARGIN : MARGIN + width]
    mask = blank_mask(height, width)
    mask[inside] = item_mask(photo, backdrop.lit_like(photo) if backdrop else None)
    finder = RegionFinder(mask.shape)
    finder.find_filled(mask)
    left, top, right, bottom, area, _ = finder.boxes.T
    # Rails and table edges are long and thin; of two plump things the larger is meant.
    plumpness = np.minimum(area / np.maximum(right - left, bottom - top) ** 2, 0.25)
    merit = np.where(area >= _LEAST_AREA_PX, area * plumpness, 0)
    if not merit.any():
        return None
    mask[:] = 0
    paint_region(finder.runs, int(merit.argmax()), mask)
    full = Image.fromarray(mask[inside] * 255).resize(rgb.shape[1::-1], Image.Resampling.BILINEAR)
    return (np.asarray(full) > 127).astype(np.uint8)


def find_item(rgb: Pixels, backdrop: Backdrop | None = None) -> Cutout | None:
    mask = find_mask(rgb, backdrop)
    if mask is None or not mask.any():
        return None
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    rim = 1 + max(len(rows), len(columns)) // 25
    window = np.s_[
        max(rows[0] - rim, 0) : rows[-1] + rim + 1, max(columns[0] - rim, 0) : columns[-1] + rim + 1
    ]
    cutout = Cutout(rgb[window].copy(), mask[window].copy(), 1.0, (rgb.shape[1], rgb.shape[0]))
    return shrunk(cutout, CUTOUT_SIDE_PX)


def has_plain_backdrop(rgb: Pixels) -> bool:
    """Whether most of the photo's border is one colour, in light or shade."""
    photo = reduced(rgb)
    usual = np.median(corners(photo), axis=0, keepdims=True).astype(np.float32)
    edge = np.ascontiguousarray(border(photo).T[:, None])
    return bool((off_colour(edge, usual, 0.5) < 30).mean() > 0.6)


def whole_picture(rgb: Pixels) -> Cutout:
    """A picture with no backdrop to remove, as one item."""
    height, width = rgb.shape[:2]
    cutout = Cutout(np.array(rgb), np.ones((height, width), np.uint8), 1.0, (width, height))
    return shrunk(cutout, CUTOUT_SIDE_PX)
