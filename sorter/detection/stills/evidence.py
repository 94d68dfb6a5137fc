"""Which pixels of a photo are item.

Shadows keep the backdrop's colour and fade softly. So an item is what has another colour, or what
a sharp edge shuts off from the border, and its outline is the cheapest one that follows edges.
Evidence runs from -1, surely backdrop, to 1.
"""

import cv2
import numpy as np

from sorter.core.pictures import Floats, Pixels
from sorter.detection.evidence import UNIT, Evidence
from sorter.detection.stills.backdrop import Flags, border, corners
from sorter.detection.stills.fields import (
    barriers,
    blurred,
    cheapest_region,
    slope,
    spread,
)

_PALETTE = 16
_EVEN = 200.0  # the level that the bare belt is given, once divided out
_DARK = 40.0  # added before taking ratios, so that noise in black stays small
_PATTERN = 3  # an edge must be this much sharper than those of the backdrop itself
_GAP_PX = 4  # half of the widest break in an edge that still shuts
_THIN_PX = 3  # half the width of a seam or a rail
_FAINTEST_EDGE = 0.007  # as a change of the logarithm of light in one pixel
_DOUBTFUL_EDGE = 0.008
_BUSY = 0.25  # how calm a backdrop is where it would hide what lies on it
_AGAINST = 0.45  # evidence for the backdrop counts less: an item's flat face gives none either way
_OUTLINE_COST = 3  # of a pixel of outline where there is no edge


def item_mask(photo: Floats, bare: Floats | None, is_fixed: bool = False) -> Pixels:
    calm = np.ones(photo.shape[1:], np.float32)
    if bare is not None:
        # Machine parts never line up exactly with their picture.
        calm /= 1 + (blurred(spread(_steepness(bare), 3), 4) / _DOUBTFUL_EDGE) ** 2
        if is_fixed:
            calm = np.maximum(calm, _covered_pattern(photo, bare, calm))
        photo = ((photo + _DARK) / (bare + _DARK) * (_EVEN + _DARK) - _DARK).clip(0)
    steepness = _steepness(photo) * calm
    known = corners(photo)
    seeds = _seeds(photo, known)
    faintest = max(_FAINTEST_EDGE, 3 * float(np.median(steepness[seeds > 0])))
    pattern = _PATTERN * _pattern(photo, steepness)
    shut_off = barriers(spread(steepness, _GAP_PX), seeds)

    soft = np.array([blurred(plane, 1) for plane in photo])
    palette = [known, _sample(soft, seeds > 0, known), _sample(soft, shut_off < faintest, known)]
    off = off_colour(soft, np.concatenate(palette), 0.1) * calm
    # Dark parts differ by few levels, whatever their hue.
    off *= np.maximum((known.mean() + _DARK) / (soft.mean(axis=0) + _DARK), 1) ** 0.5
    by_colour = _colour_evidence(off, seeds)

    shut_off = spread(spread(shut_off, -_GAP_PX - _THIN_PX), _THIN_PX)
    firm = float(np.percentile(shut_off, 99.7))
    enclosed = shut_off > max(faintest, pattern, 0.3 * firm)
    coloured = float((by_colour[enclosed] > 0).mean()) if enclosed.any() else 1.0
    # Where colour finds the item, fainter edges may only be those of hard shadows.
    trust = float(np.interp(coloured, (0.2, 0.6), (0, 1)))
    sharp = max(faintest, (0.2 + 0.12 * trust) * firm)
    by_edge = (shut_off / max(sharp, pattern) - 1).clip(-1, 1)
    gain = np.maximum(by_colour, by_edge + 0.5 * trust * (by_colour - by_edge))
    gain = np.where(gain < 0, _AGAINST * gain, gain)
    if bare is not None and enclosed.any():
        darker = (1 - photo.mean(axis=0) / _EVEN) * calm
        usual = max(float(np.median(darker[enclosed])), 0.12)
        by_darkness = 0.2 * (1 - trust) * (darker / usual - 0.85).clip(-1, 0.5)
        gain = np.maximum(gain, by_darkness - 0.3 * trust)
    return _cut(gain, _OUTLINE_COST * (0.08 + 1 / (1 + (steepness / sharp) ** 2)))


def off_colour(photo: Floats, palette: Floats, darkest: float) -> Floats:
    """How far each pixel is from the nearest palette colour, in light or shade, in about levels."""
    seen, evidence = (photo + 0.5).clip(0, 255).astype(np.uint8), Evidence(photo.shape[1:])
    bare, limits = np.empty_like(seen), np.full_like(seen, UNIT)
    limits[1] = 255  # shadow is no difference
    off = np.full(photo.shape[1:], 255, np.uint8)
    lights = [np.ones(side, np.float32) for side in seen.shape]
    for colour in np.unique(palette.clip(0, 255).round().astype(np.uint8), axis=0):
        bare[:] = colour[:, None, None]
        evidence.compare(seen, bare, limits, *lights)
        np.minimum(off, evidence.strength, out=off)
    deep = np.maximum(darkest * palette.mean(axis=1).min() - photo.mean(axis=0), 0)
    levels: Floats = 2 * np.maximum(off, deep).astype(np.float32)
    return levels


def _covered_pattern(photo: Floats, bare: Floats, calm: Floats) -> Floats:
    """1 in and round each plump patch of pattern that has changed by more than a shift would."""
    low, high = (np.array([spread(plane, way) for plane in bare]) for way in (-1, 1))
    is_new = (np.maximum(low - photo, photo - high) > 6 + 0.06 * bare).any(axis=0)
    patches = spread(spread(np.asarray(is_new, np.float32), 2), -3)
    count, numbers = cv2.connectedComponents(spread(patches, 3).astype(np.uint8))
    sizes, calms, cores = (
        np.bincount(numbers.ravel(), weights.ravel(), count)
        for weights in (patches, patches * calm, spread(patches, -_THIN_PX))
    )
    is_plump = cores > 0.1 * cores.max()  # a moved edge is not
    covered: Floats = (is_plump & (calms < _BUSY * sizes)).astype(np.float32)[numbers]
    return covered


def _pattern(photo: Floats, steepness: Floats) -> float:
    """How sharp the backdrop's own edges are. Its joints reach every side; no item does."""
    rgb = cv2.merge(list(photo.clip(0, 255).astype(np.uint8)))
    broad = np.array(cv2.split(cv2.medianBlur(rgb, 9)), np.float32)
    steepness = steepness - spread(_steepness(broad), 3)
    rows, columns = (max(side // 8, 1) for side in steepness.shape)
    sides = steepness[:rows], steepness[-rows:], steepness[:, :columns], steepness[:, -columns:]
    return min(float(np.percentile(side, 98)) for side in sides)


def _cut(gain: Floats, cost: Floats) -> Pixels:
    """Only the part of the photo with any gain needs solving."""
    mask = np.zeros(gain.shape, np.uint8)
    rows, columns = (np.flatnonzero((gain > 0).any(axis=axis)) for axis in (1, 0))
    if len(rows):
        window = np.s_[max(rows[0] - 2, 0) : rows[-1] + 3, max(columns[0] - 2, 0) : columns[-1] + 3]
        gain, cost = np.pad(gain[window], 1, constant_values=-10), np.pad(cost[window], 1, "edge")
        mask[window] = cheapest_region(gain.astype(np.float32), cost.astype(np.float32))[1:-1, 1:-1]
    return mask


def _colour_evidence(off: Floats, seeds: Pixels) -> Floats:
    least = 2 * float(np.percentile(off[seeds > 0], 80)) + 6
    tinted = off[off > least]
    limit = max(least, 0.45 * float(np.median(tinted))) if tinted.size else least
    evidence: Floats = (off / limit - 1).clip(-1, 1)
    return evidence


def _steepness(planes: Floats) -> Floats:
    """Change of colour and light from pixel to pixel, less the slow change of a shadow's edge."""
    red, green, blue = np.log(planes + _DARK)
    squares = np.zeros(red.shape, np.float32)
    for plane in ((red + green + blue) / 3, 1.5 * (red - green), 1.5 * ((red + green) / 2 - blue)):
        fine = blurred(plane, 1)
        squares += (slope(fine) - 0.8 * slope(blurred(fine, 8))).clip(0) ** 2
    steepness: Floats = np.sqrt(squares)
    return steepness


def _is_like(colours: Floats, known: Floats) -> Flags:
    """A coloured backdrop pales where the light is strong, so it is allowed more."""
    light, vivid = colours.sum(axis=1), float(np.ptp(known, axis=1).mean())
    brightest = known * (1 + min(vivid / 100, 0.6))
    planes = np.ascontiguousarray(colours.T[:, None])
    off = off_colour(planes, np.concatenate([known, brightest]), 0.5)[0]
    is_like: Flags = (off < 10 + 0.02 * light + 0.4 * vivid) & (
        light > 0.75 * known.sum(axis=1).min()
    )
    return is_like


def _sample(photo: Floats, chosen: Flags, known: Floats) -> Floats:
    """A few of the chosen colours that could be backdrop, from the darkest to the lightest."""
    at = np.flatnonzero(chosen)
    colours = photo.reshape(3, -1)[:, at[:: max(1, len(at) // 1000)]].T
    colours = colours[_is_like(colours, known)]
    order = np.argsort(colours.sum(axis=1))
    sample: Floats = colours[order[:: -max(1, len(order) // _PALETTE)]]
    return sample


def _seeds(photo: Floats, known: Floats) -> Pixels:
    """The border's pixels that are backdrop, keeping clear of where an item touches it."""
    is_like = np.convolve(~_is_like(border(photo), known), np.ones(5), "same") == 0
    is_like |= not is_like[1:-1].any()
    seeds = np.zeros(photo.shape[1:], np.uint8)
    height, width = photo.shape[1:]
    sides = np.split(is_like, np.cumsum([width, width, height]))
    seeds[0], seeds[-1], seeds[:, 0], seeds[:, -1] = sides
    return seeds
