"""Whether one item looks like two that touch."""

import cv2
import numpy as np

from sorter.core.pictures import Pixels

_NOTCH_DEPTH = 0.1  # a notch is deeper than this share of the largest inscribed radius; by trial
_SLIT_WIDTH = 0.4  # a narrower gap is no notch; in the same unit, and by trial
_NECK_WIDTHS = 0.5, 0.6, 0.7  # as shares of the widest bulge; by trial
_BULGE_MARGIN = 0.1  # in the same unit


def has_two_notches(mask: Pixels) -> bool:
    """Return whether the outline has two notches, as two objects that touch have."""
    if not mask.any():
        return False
    radius_px = float(cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5).max())
    # A line of print in the belt's colour leaves a slit, which is narrower than a notch.
    reach_px = int(_SLIT_WIDTH * radius_px / 2)
    square = np.ones((2 * reach_px + 1,) * 2, np.uint8)
    mask = np.asarray(
        cv2.morphologyEx(np.pad(mask, reach_px + 1), cv2.MORPH_CLOSE, square), np.uint8
    )
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    try:
        defects = cv2.convexityDefects(outline, cv2.convexHull(outline, returnPoints=False))
    except cv2.error:  # the outline crosses itself, at a neck of one pixel
        return True
    if defects is None:
        return False
    _, _, _, depths = defects.reshape(-1, 4).T  # in 256ths of a pixel
    return int(np.count_nonzero(depths / 256 > _NOTCH_DEPTH * radius_px + 1)) >= 2


def has_neck(mask: Pixels) -> bool:
    """Return whether it is two bulges joined by a narrow neck. A ragged outline alone is not."""
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5)
    for width in _NECK_WIDTHS:
        _, cores = cv2.connectedComponents((depth > width * depth.max()).view(np.uint8))
        # A bulge is wider than its neck by a margin, so that ripples along a rod do not count.
        if len(np.unique(cores[depth > (width + _BULGE_MARGIN) * depth.max()])) > 1:
            return True
    return False
