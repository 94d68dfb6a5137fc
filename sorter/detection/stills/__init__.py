"""Finding the items in a still photo."""

import numpy as np

from sorter.core.pictures import Cutout, Pixels
from sorter.detection.outline import LONGEST_SIDE_PX
from sorter.detection.resizing import shrunk
from sorter.detection.stills.backdrop import Backdrop, border, corners, reduced
from sorter.detection.stills.evidence import off_colour
from sorter.detection.stills.items import Found, PhotoItems

__all__ = ["Backdrop", "Found", "PhotoItems", "find_item", "has_plain_backdrop", "whole_picture"]


def find_item(rgb: Pixels, backdrop: Backdrop | None = None) -> Cutout | None:
    """The main item. None if the photo shows only backdrop."""
    found = PhotoItems(rgb, backdrop).main()
    return found and found.cutout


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
    return shrunk(cutout, LONGEST_SIDE_PX)
