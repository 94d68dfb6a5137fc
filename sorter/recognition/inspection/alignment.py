"""Turns an item onto a template of its class, and learns which templates a class needs.

An item is first normalised by its moments, which leaves only its angle unknown. The angle is found
by correlation in polar coordinates, and the whole affine map is then refined by Lucas-Kanade steps.
Maps are 3 by 3 matrices. They start from the unit square, which runs from -1 to 1 each way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Cutout, Floats, Pixels
from sorter.recognition.classifier.metric import Doubles, Numbers
from sorter.recognition.size import moments

# All chosen by trial, on photos of toys, bottles, castings, circuit boards and blister packs.
_HALF_SIDE_SIGMAS = 2.75  # of the unit square, in standard deviations of the mask; a disc spans 2
_SIDE_CELLS = 40  # of the thumbnail that is aligned
_ANGLES = 64  # that are tried, over a whole turn
_RINGS = 12  # of the polar picture in which the angle is found
_REFINEMENT_STEPS = 4  # of Lucas-Kanade
_DAMPING = 0.01  # keeps a step small in a direction that the picture does not fix
_DARK_LEVELS = 24  # added to R+G+B, so that noise in black is not taken for colour
_MASK_WEIGHT = 0.5  # of the outline, beside lightness relative to the item's mean
_SHADING_SIGMA_CELLS = 3.0  # anything smoother than this is shading, not pattern
_MIN_PATTERN = 0.04  # root mean square; plainer goods gain nothing from comparison by place
_SAME_SIDE_CORRELATION = 0.72  # of an example's pattern with a template's
_RIGID_CORRELATION = 0.9  # the same, for the median example of a rigid class
_MIN_MATCHED_SHARE = 0.75  # of the examples of a rigid class
_MIN_ITEMS = 5  # fewer do not show whether a class is rigid
_MIN_ITEMS_OF_A_SIDE = 3  # a side gets a template if this many items show it
_MIN_SHARE_OF_A_SIDE = 0.15  # and at least this share of the class's items
_MAX_SIDES = 4  # templates of one class; each costs an alignment for every item
_SEEDS = 3  # examples that are tried as the start of each template

_Y, _X = (np.mgrid[:_SIDE_CELLS, :_SIDE_CELLS].astype(np.float32) + 0.5) * 2 / _SIDE_CELLS - 1
_DISC = cv2.GaussianBlur((np.hypot(_X, _Y) < 2 / _HALF_SIDE_SIGMAS).astype(np.float32), (0, 0), 0.8)
_RING_WEIGHTS = np.sqrt(np.arange(_RINGS, dtype=np.float32))[:, None]  # outer rings hold more cells


class Normalised(NamedTuple):
    """An item, with its position, size and elongation taken out."""

    rgba: Pixels  # the cut-out, black and transparent outside its mask
    to_cutout: Doubles  # maps the unit square into `rgba`
    gain: float  # makes the item's mean R+G+B about 1
    thumbnail: Floats  # lightness, two colour planes, each less its mean, and the mask
    spectrum: NDArray[np.complex64]  # of the thumbnail's rings

    @classmethod
    def of(cls, cutout: Cutout) -> Self:
        _, x, y, xx, yy, xy = moments(cutout.mask)
        covariance = np.array([[xx + 1 / 12, xy], [xy, yy + 1 / 12]])  # with a pixel's own spread
        variances, axes = np.linalg.eigh(covariance)
        to_cutout = np.eye(3)
        to_cutout[:2, :2] = _HALF_SIDE_SIGMAS * (axes * np.sqrt(variances)) @ axes.T
        to_cutout[:2, 2] = x, y
        rgba = np.asarray(
            cv2.copyTo(cv2.cvtColor(cutout.rgb, cv2.COLOR_RGB2RGBA), cutout.mask), np.uint8
        )
        mean_rgb = np.array(cv2.mean(cutout.rgb, cutout.mask))[:3]
        gain = 1 / (float(mean_rgb.sum()) + _DARK_LEVELS)
        to_planes = np.zeros((4, 4))
        to_planes[:3, :3] = gain * np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]])
        to_planes[:3, 3] = -to_planes[:3, :3] @ mean_rgb / 255
        to_planes[3, 3] = _MASK_WEIGHT / 255
        small = halved(resampled(rgba, to_cutout, 2 * _SIDE_CELLS)).astype(np.float32)
        thumbnail = blurred(cv2.transform(small, to_planes), 0.8)
        return cls(rgba, to_cutout, gain, thumbnail, _ring_spectrum(thumbnail))


class Alignment(NamedTuple):
    """The result of aligning an item with a template."""

    warp: Doubles  # maps the template's unit square into the item's
    thumbnail: Floats  # the item's, as it then lies on the template


@dataclass(frozen=True, slots=True)
class Template:
    """The median thumbnail of the examples that show one side of a class."""

    thumbnail: Floats
    spectrum: NDArray[np.complex64]  # conjugated, ready for correlation
    solver: Floats  # turns a difference from the thumbnail into a step of the six affine terms

    @classmethod
    def of(cls, thumbnail: Floats) -> Self:
        per_unit = _SIDE_CELLS / 2 / 8  # Sobel's weights sum to 8
        dx = cv2.Sobel(thumbnail, -1, 1, 0, scale=per_unit)
        dy = cv2.Sobel(thumbnail, -1, 0, 1, scale=per_unit)
        x, y = _X[..., None], _Y[..., None]
        jacobian = np.stack([dx * x, dx * y, dx, dy * x, dy * y, dy]).reshape(6, -1)
        hessian = jacobian @ jacobian.T
        hessian += (_DAMPING * np.trace(hessian) / 6 + 1e-6) * np.eye(6, dtype=np.float32)
        solver = (np.linalg.inv(hessian) @ jacobian).astype(np.float32)
        return cls(thumbnail, _ring_spectrum(thumbnail).conj(), solver)

    def align(self, item: Normalised) -> Alignment:
        """The item turned and stretched onto this template. It is never mirrored."""
        correlation = np.fft.irfft((item.spectrum * self.spectrum).sum(axis=1))
        angle = 2 * math.pi * int(correlation.argmax()) / _ANGLES
        cos, sin = math.cos(angle), math.sin(angle)
        warp = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        for _ in range(_REFINEMENT_STEPS):
            moved = resampled(item.thumbnail, _TO_THUMBNAIL @ warp, _SIDE_CELLS)
            step = self.solver @ (moved - self.thumbnail).ravel()
            warp = warp - warp[:, :2] @ step.reshape(2, 3)
        return Alignment(warp, moved)


def best_side(templates: Sequence[Template], item: Normalised) -> tuple[int, Doubles]:
    """The number of the template that the item fits best, and the warp onto it."""
    alignments = [template.align(item) for template in templates]
    errors = [
        cv2.norm(alignment.thumbnail, template.thumbnail)
        for alignment, template in zip(alignments, templates, strict=True)
    ]
    side = errors.index(min(errors))
    return side, alignments[side].warp


def learn_templates(items: Sequence[Normalised], specimens: Numbers) -> list[Template]:
    """A template for each side or hand that the examples show, or none if the class is not rigid.

    A class is rigid if most of its examples repeat the pattern of one of a few templates.
    """
    if len(np.unique(specimens)) < _MIN_ITEMS:
        return []
    templates: list[Template] = []
    correlations = np.zeros(len(items))
    unmatched = np.arange(len(items))
    min_items = max(_MIN_ITEMS_OF_A_SIDE, _MIN_SHARE_OF_A_SIDE * len(np.unique(specimens)))
    while len(unmatched) and len(templates) < _MAX_SIDES:
        template, with_template = _commonest_side([items[n] for n in unmatched.tolist()])
        is_matched = with_template >= _SAME_SIDE_CORRELATION
        if len(np.unique(specimens[unmatched[is_matched]])) < min_items:
            break
        templates.append(template)
        correlations[unmatched] = with_template
        unmatched = unmatched[~is_matched]
    is_covered = 1 - len(unmatched) / len(items) >= _MIN_MATCHED_SHARE
    return templates if is_covered and np.median(correlations) >= _RIGID_CORRELATION else []


def _commonest_side(items: Sequence[Normalised]) -> tuple[Template, Floats]:
    """The template that the most of these items match, and the correlation of each with it."""

    def grown_from(seed: Normalised) -> tuple[Template, Floats]:
        thumbnails, correlations = _compare(Template.of(seed.thumbnail), items)
        closest = np.argsort(-correlations)[: max(_MIN_ITEMS_OF_A_SIDE, len(items) // _MAX_SIDES)]
        template = Template.of(np.median(thumbnails[closest], axis=0))
        thumbnails, correlations = _compare(template, items)
        is_matched = correlations >= min(_SAME_SIDE_CORRELATION, correlations.max())
        return Template.of(np.median(thumbnails[is_matched], axis=0)), correlations

    seeds = [
        item
        for item in items[:: -(-len(items) // _SEEDS)]
        if np.linalg.norm(_pattern(item.thumbnail)) >= _MIN_PATTERN * _SIDE_CELLS
    ]
    if not seeds:
        return Template.of(items[0].thumbnail), np.zeros(len(items), np.float32)
    template, _ = max(
        map(grown_from, seeds), key=lambda side: side[1][side[1] >= _SAME_SIDE_CORRELATION].sum()
    )
    return template, _compare(template, items)[1]


def _compare(template: Template, items: Sequence[Normalised]) -> tuple[Floats, Floats]:
    """Each item's aligned thumbnail, and the correlation of its pattern with the template's."""
    thumbnails = np.array([template.align(item).thumbnail for item in items])
    patterns = np.array([_pattern(one) for one in (template.thumbnail, *thumbnails)])
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True) + 1e-9
    return thumbnails, patterns[1:] @ patterns[0]


def _pattern(thumbnail: Floats) -> Floats:
    """What sets an item apart from a smoothly shaded ellipse, as a flat array."""
    mask = thumbnail[..., 3:] / np.float32(_MASK_WEIGHT)
    smooth = blurred(thumbnail, _SHADING_SIGMA_CELLS)
    shading = smooth[..., :3] * _MASK_WEIGHT / (smooth[..., 3:] + 1e-3)
    is_inside = smooth[..., 3:] > 0.85 * _MASK_WEIGHT  # the backdrop bleeds into the rim
    markings = (thumbnail[..., :3] - mask * shading) * is_inside
    outline = mask[..., 0] - _DISC
    outline -= outline.clip(-0.3, 0.3)  # a slight departure is left to the evidence of the rim
    return np.append(markings, _MASK_WEIGHT * outline).astype(np.float32)


def _ring_spectrum(thumbnail: Floats) -> NDArray[np.complex64]:
    """The Fourier transform along each ring round the centre. A rotation only shifts its phase."""
    centre = (_SIDE_CELLS - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(thumbnail, (_RINGS, _ANGLES), (centre, centre), _SIDE_CELLS / 2, flags)
    return np.fft.rfft((polar * _RING_WEIGHTS).reshape(_ANGLES, -1), axis=0).astype(np.complex64)


def cells_to_unit_square(side_cells: int) -> Doubles:
    """The map from the columns and rows of a square picture to the unit square."""
    step, first = 2 / side_cells, 1 / side_cells - 1
    return np.array([[step, 0, first], [0, step, first], [0, 0, 1]])


_TO_THUMBNAIL = np.linalg.inv(cells_to_unit_square(_SIDE_CELLS))


def resampled(picture: NDArray[Any], to_picture: Doubles, side_cells: int) -> NDArray[Any]:
    """The part of a picture that the unit square maps to, as a square."""
    to_source = (to_picture @ cells_to_unit_square(side_cells))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, to_source, (side_cells, side_cells), flags=flags)


def halved(picture: NDArray[Any]) -> NDArray[Any]:
    """The picture at half its width and height."""
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def blurred(picture: NDArray[Any], sigma_cells: float) -> Floats:
    """The picture under a Gaussian blur, which is cut off at two standard deviations."""
    width = 2 * math.ceil(2 * sigma_cells) + 1
    return np.asarray(cv2.GaussianBlur(picture, (width, width), sigma_cells), np.float32)
