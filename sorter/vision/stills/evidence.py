"""Which pixels of a photo are item.

Shadows keep the backdrop's colour and fade softly. So an item is what has another colour, or what
a sharp edge shuts off from the border, and its outline is the cheapest one that follows edges.
Evidence runs from -1, surely backdrop, to 1.
"""

import os

import numpy as np

from sorter.core.pictures import Floats, Pixels
from sorter.vision.stills.backdrop import border, corners
from sorter.vision.stills.fields import (
    barriers,
    blurred,
    cheapest_region,
    off_colour,
    slope,
    spread,
)

P = eval(os.environ.get("P", "{}"))
_PALETTE = 16
_EVEN = 200.0  # the level that the bare belt is given, once divided out
_DARK = 40.0  # added before taking ratios, so that noise in black stays small
_GAP_PX = P.get("gap", 3)  # half of the widest break in an edge that still shuts
_FAINTEST_EDGE = P.get("least", 0.008)


def item_mask(photo: Floats, bare: Floats | None) -> Pixels:
    calm = np.ones(photo.shape[1:], np.float32)
    if bare is not None:
        photo = ((photo + _DARK) / (bare + _DARK) * (_EVEN + _DARK) - _DARK).clip(0)
        # Machine parts never line up exactly with their picture.
        calm /= 1 + (blurred(spread(_steepness(bare), 3), 4) / P.get("doubt", 0.02)) ** 2
    steepness = _steepness(photo) * calm
    seeds, palette = _backdrop(photo)
    off = off_colour(np.array([blurred(plane, 1) for plane in photo]), palette, 0.1) * calm
    by_colour = _colour_evidence(off, seeds)

    faintest = max(_FAINTEST_EDGE, P.get("noise", 3) * float(np.median(steepness[seeds > 0])))
    shut_off = barriers(spread(steepness, _GAP_PX), seeds)
    shut_off = spread(spread(shut_off, -_GAP_PX - 3), 3)  # the extra 3 take out seams and rails
    firm = float(np.percentile(shut_off, 99.7))
    enclosed = shut_off > max(faintest, 0.3 * firm)
    coloured = float((by_colour[enclosed] > 0).mean()) if enclosed.any() else 1.0
    # Where colour finds the item, fainter edges may only be those of hard shadows.
    trust = float(np.interp(coloured, (0.2, 0.6), (0, 1)))
    sharp = max(faintest, (P.get("f0", 0.12) + P.get("f1", 0.2) * trust) * firm)
    by_edge = (shut_off / sharp - 1).clip(-1, 1)
    gain = np.maximum(by_colour, by_edge + P.get("trust", 0.5) * trust * (by_colour - by_edge))
    gain = np.where(gain < 0, P.get("neg", 0.3) * gain, gain)
    if bare is not None and enclosed.any():
        darker = (1 - photo.mean(axis=0) / _EVEN) * calm
        usual = max(float(np.median(darker[enclosed])), 0.12)
        by_darkness = (
            P.get("dk", 0.3) * (1 - trust) * (darker / usual - P.get("d0", 0.7)).clip(-1, 0.5)
        )
        gain = np.maximum(gain, by_darkness - 0.3 * trust)
    cost = P.get("cost", 3) * (0.08 + 1 / (1 + (steepness / sharp) ** 2))
    return _cut(gain, cost)


def _cut(gain: Floats, cost: Floats) -> Pixels:
    """Only the part of the photo with any gain needs solving."""
    mask = np.zeros(gain.shape, np.uint8)
    rows, columns = (np.flatnonzero((gain > 0).any(axis=axis)) for axis in (1, 0))
    if len(rows):
        window = np.s_[max(rows[0] - 2, 0) : rows[-1] + 3, max(columns[0] - 2, 0) : columns[-1] + 3]
        padded = np.pad(gain[window], 1, constant_values=-10), np.pad(cost[window], 1, "edge")
        mask[window] = cheapest_region(*(plane.astype(np.float32) for plane in padded))[1:-1, 1:-1]
    return mask


def _colour_evidence(off: Floats, seeds: Pixels) -> Floats:
    least = 2 * float(np.percentile(off[seeds > 0], 80)) + 6
    tinted = off[off > least]
    limit = max(least, P.get("tint", 0.45) * float(np.median(tinted))) if tinted.size else least
    evidence: Floats = (off / limit - 1).clip(-1, 1)
    return evidence


def _steepness(planes: Floats) -> Floats:
    """Change of colour and of light from pixel to pixel, less the slow change of a shadow's edge."""
    red, green, blue = np.log(planes + _DARK)
    squares = np.zeros(red.shape, np.float32)
    for plane in ((red + green + blue) / 3, 1.5 * (red - green), 1.5 * ((red + green) / 2 - blue)):
        fine = blurred(plane, 1)
        squares += (slope(fine) - 0.8 * slope(blurred(fine, 8))).clip(0) ** 2
    steepness: Floats = np.sqrt(squares)
    return steepness


def _backdrop(photo: Floats) -> tuple[Pixels, Floats]:
    """The border's pixels that are backdrop, and a sample of their colours."""
    known, colours = corners(photo), border(photo)
    light = colours.sum(axis=1)
    is_like = (
        off_colour(np.ascontiguousarray(colours.T[:, None]), known, 0.5)[0] < 10 + 0.02 * light
    )
    is_like &= light > 0.75 * known.sum(axis=1).min()
    # Keep clear of where an item touches the border.
    is_like = np.convolve(~is_like, np.ones(5), "same") == 0
    is_like |= not is_like[1:-1].any()
    seeds = np.zeros(photo.shape[1:], np.uint8)
    height, width = seeds.shape
    seeds[0], seeds[-1], seeds[:, 0], seeds[:, -1] = np.split(
        is_like, np.cumsum([width, width, height])
    )
    chosen = colours[is_like]
    return seeds, np.concatenate([known, chosen[:: max(1, len(chosen) // _PALETTE)]])
