"""Completes the mask of a large item that is partly the colour of a photo's backdrop.

The finder sees contrast with the backdrop, so it may miss part of a grey casting on a grey table.
Such an item still has a sharp edge all round, which a watershed from the corners finds.
"""

import cv2
import numpy as np

from sorter.core.pictures import Pixels

# All chosen by trial, for pictures of about 256 pixels a side.
_CORNER_RADIUS = 1.25  # the corners begin this far from the middle, where the sides are at 1
_WEAK_EDGE_PERCENT = 15  # an outline is rated by the gradient that all but this much of it has
_MIN_EDGE_GAIN = 1.15  # how many times sharper than the finder's outline the new one must be
_MIN_EDGE_CONTRAST = 2.0  # and how many times sharper than the backdrop's own texture
_RIM_PX = 14  # round the mask, in which a rim that the finder missed would show
_MIN_RIM_LEVELS = 25  # by which such a rim differs from the backdrop
_MIN_RIM_EDGE_GAIN = 0.5  # its outline may be so much softer than that of the item's middle
_MAX_GROWTH = 4.0  # of the mask's area; more than this is a leak into the backdrop
_LEAK_WIDTH_PX = 21  # a highlight that reaches the edge lets the backdrop in, as a narrow slot
_BACKDROP, _ITEM = 1, 2  # the watershed's markers


def completed_mask(rgb: Pixels, bare_rgb: Pixels, mask: Pixels) -> Pixels | None:
    """The mask grown to the item's edges, or None unless that gives a plainly better outline."""
    smooth = np.asarray(cv2.GaussianBlur(rgb, (0, 0), 0.8), np.uint8)
    gradient = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _square(3)).max(axis=2)
    gradient = np.asarray(cv2.dilate(gradient, _square(5)), np.uint8)  # an outline may be 2 px off
    own_strength = _edge_strength(mask, gradient)

    def grown_from(seed: Pixels, min_gain: float) -> Pixels | None:
        grown = _flooded(smooth, seed, mask)
        if not cv2.countNonZero(mask) < grown.sum() < _MAX_GROWTH * cv2.countNonZero(mask):
            return None
        # A real gap, as between two legs, has sharp sides, so closing it weakens the outline.
        grown = max(_closed(grown), grown, key=lambda one: _edge_strength(one, gradient))
        texture = float(np.median(gradient[grown == 0])) + 1
        needed = max(min_gain * own_strength, _MIN_EDGE_CONTRAST * texture)
        return grown if _edge_strength(grown, gradient) > needed else None

    # The mask may be only the bold middle of an item. Unlike a shadow, its rim lies all round that.
    widened = np.asarray(cv2.dilate(mask, _disc(2 * _RIM_PX + 1)), np.uint8)
    around = cv2.absdiff(smooth, bare_rgb).max(axis=2)[widened > mask]
    has_rim = len(around) and np.percentile(around, _WEAK_EDGE_PERCENT) > _MIN_RIM_LEVELS
    if has_rim and (whole := grown_from(widened, _MIN_RIM_EDGE_GAIN)) is not None:
        return whole
    return grown_from(np.asarray(cv2.erode(mask, _square(7)), np.uint8), _MIN_EDGE_GAIN)


def _flooded(smooth: Pixels, seed: Pixels, mask: Pixels) -> Pixels:
    """What a watershed gives to the seed, when the backdrop floods in from the corners."""
    y, x = np.linspace(-1, 1, mask.shape[0])[:, None], np.linspace(-1, 1, mask.shape[1])
    markers = np.zeros(mask.shape, np.int32)
    markers[(np.hypot(x, y) > _CORNER_RADIUS) & (cv2.dilate(mask, _square(9)) == 0)] = _BACKDROP
    markers[seed > 0] = _ITEM
    cv2.watershed(smooth, markers)
    flooded = (markers == _ITEM).view(np.uint8)
    return np.asarray(cv2.morphologyEx(flooded, cv2.MORPH_OPEN, _square(5)), np.uint8)


def _closed(mask: Pixels) -> Pixels:
    """The mask with narrow slots filled in. It is padded, so as not to join the picture's edge."""
    closed = cv2.morphologyEx(np.pad(mask, _LEAK_WIDTH_PX), cv2.MORPH_CLOSE, _disc(_LEAK_WIDTH_PX))
    inner = np.s_[_LEAK_WIDTH_PX:-_LEAK_WIDTH_PX]
    return np.array(closed[inner, inner], np.uint8)


def _edge_strength(mask: Pixels, gradient: Pixels) -> float:
    """The gradient along the weak part of the mask's outline, where that is inside the picture."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate(outlines).reshape(-1, 2)
    x, y = points[((points > 1) & (points < np.subtract(mask.shape[::-1], 2))).all(axis=1)].T
    return 1 + float(np.percentile(gradient[y, x], _WEAK_EDGE_PERCENT)) if len(x) else 1


def _square(side_px: int) -> Pixels:
    return np.ones((side_px, side_px), np.uint8)


def _disc(diameter_px: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px,) * 2), np.uint8)
