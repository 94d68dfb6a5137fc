"""Comparison by place: each cell of an aligned item against the same cell of the good examples.

It finds what matching parts wherever they lie cannot: a part that is missing, misplaced or
mirrored. It also looks for specks and stray edges, at twice the resolution of the other evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Cutout, Floats
from sorter.recognition.classifier.metric import Doubles, Numbers
from sorter.recognition.inspection import alignment
from sorter.recognition.inspection.alignment import Normalised, Template, blurred, halved
from sorter.recognition.inspection.edges import EdgeModel, edge_strengths
from sorter.recognition.inspection.score import Evidence, fold_numbers, mean_of_highest

BY_PLACE = [Evidence.LAYOUT, Evidence.SPECK, Evidence.EDGES]  # the evidence that this gives
# All chosen by trial, on the same photos as the constants of alignment.py.
_SIDE_CELLS = 64  # of the aligned item; specks use a grid twice as fine, and layout half
_MIN_AREA_PX = 800  # smaller items show little but their blurred rim, and all look rigid
_DARK = 0.15  # of the item's mean lightness; added before a logarithm or a ratio is taken
_COLOUR_WEIGHT = 4.0  # of chromaticity, beside the logarithm of lightness
_DETAIL_WEIGHT = 2.0  # of fine detail and of specks
_WINDOW_SIGMA_CELLS = 0.8  # layout cells; a blur, so that a cell's neighbours must match too
_SLACK_SHARE = 0.2  # of the range round a cell; a slight misalignment changes it by so much
_VARIANCE_FLOOR = 0.3  # of the mean variance; added to each cell's, which few examples understate
_NOISE_VARIANCE = 1e-4  # added too, for examples that are copies of one photo
_WORST_CELLS = 8  # whose mean is the evidence of the layout, or of the edges
_WORST_SPECK_CELLS = 2  # whose mean is the evidence of a speck
_ODD_DEVIATIONS = 4.0  # a cell that departs by more standard deviations than this is odd
_MAX_LOCAL_SHARE = 0.1  # of the grid, or a quarter of the item, that is odd in a local flaw
_CONTACT_RADIUS_CELLS = 12  # so near a neighbour, the item's edge is a guess

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_TO_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [0.5, 0.5, -1]])  # lightness, red, yellow


class _Planes(NamedTuple):
    """An aligned item, as it is compared."""

    appearance: Floats  # lightness, two colours and fine detail, in coarse cells of twice the width
    specks: Floats  # how much each cell is a small round spot, rather than flat or a line
    edges: Floats  # how strong they are in each direction
    coverage: Floats  # the share of each cell that is item
    to_cutout: Doubles  # maps the unit square into the cut-out

    @classmethod
    def of(cls, item: Normalised, warp: Doubles, backdrop: Floats) -> Self:
        """Return the planes of an item, once `warp` has aligned it.

        Outside the mask it is painted `backdrop`, so a gap looks the same in or out of the mask.
        """
        to_cutout = item.to_cutout @ warp
        rgba = alignment.resampled(item.rgba, to_cutout, 2 * _SIDE_CELLS)
        backdrop_planes = _TO_OPPONENTS @ backdrop
        to_planes = np.zeros((4, 5))
        to_planes[:3] = np.column_stack(
            [
                item.gain * _TO_OPPONENTS,
                -backdrop_planes / 255,
                np.add(backdrop_planes, (_DARK, 0, 0)),
            ]
        )
        to_planes[3, 3] = 1 / 255
        fine = cv2.transform(rgba.astype(np.float32), to_planes)
        log_lightness = np.asarray(cv2.log(cv2.extractChannel(fine, 0)), np.float32)
        smooth = blurred(log_lightness, 1.0)
        detail = _DETAIL_WEIGHT * blurred(halved(cv2.absdiff(log_lightness, smooth)), 1.0)
        lightness, red, yellow, coverage = cv2.split(halved(fine))
        per_lightness = _COLOUR_WEIGHT / (lightness + _DARK)
        appearance = [cv2.log(lightness), red * per_lightness, yellow * per_lightness, detail]
        is_inside = cv2.erode(cv2.extractChannel(rgba, 3), _NEIGHBOURS) > 127
        return cls(
            halved(blurred(cv2.merge(appearance), 1.0)),
            _specks(smooth, is_inside),
            edge_strengths(log_lightness),
            np.asarray(coverage, np.float32),
            to_cutout,
        )


def _specks(log_lightness: Floats, is_inside: NDArray[np.bool_]) -> Floats:
    """The root of the determinant of the Hessian, at half the resolution."""
    xx, yy, xy = (cv2.Sobel(log_lightness, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    determinant = (xx * yy - xy * xy) * is_inside
    strongest = cv2.dilate(determinant, np.ones((2, 2), np.uint8))[1::2, 1::2]
    return np.asarray(_DETAIL_WEIGHT * np.sqrt(np.maximum(strongest, 0)), np.float32)


class LayoutDeviation(NamedTuple):
    """How far each cell of an item departs from the examples, in standard deviations."""

    layout: Floats
    specks: Floats
    edges: Floats
    to_cutout: Doubles

    @property
    def planes(self) -> tuple[Floats, ...]:
        """The deviations for each kind of evidence in `BY_PLACE`."""
        return self.layout, self.specks, self.edges

    def evidence(self) -> Doubles:
        """The logarithm of the worst departure, for each kind of evidence in `BY_PLACE`."""
        layout = mean_of_highest(self.layout.ravel(), _WORST_CELLS)
        specks = mean_of_highest(self.specks.ravel(), _WORST_SPECK_CELLS)
        edges = mean_of_highest(self.edges.ravel(), _WORST_CELLS)
        return np.log([np.hypot(layout, 1), max(specks, 1), np.hypot(edges, 1)])

    def is_local(self) -> bool:
        """Whether most of the item matches its class, whatever is wrong with the rest."""
        return bool(np.mean(self.layout > _ODD_DEVIATIONS) < _MAX_LOCAL_SHARE)

    def worst_points_px(self, kind: Evidence) -> Doubles:
        """The x and y in the cut-out of the cells that depart most, the worst first."""
        deviations = self.planes[BY_PLACE.index(kind)]
        rows, columns = np.nonzero(deviations >= 0.7 * deviations.max())
        order = np.argsort(-deviations[rows, columns])
        cells = np.stack([columns[order], rows[order], np.ones(len(order))])
        points: Doubles = (self.to_cutout @ alignment.cells_to_unit_square(_SIDE_CELLS) @ cells).T
        return points[:, :2]


@dataclass(frozen=True, slots=True)
class _Side:
    """What the good examples of one side show in each cell."""

    appearances: Floats  # of each example, whose index comes last, times `weights`
    weights: Floats  # one over the usual standard deviation of each plane
    speck_mean: Floats
    speck_spread: Floats
    edges: EdgeModel

    @classmethod
    def fit(cls, examples: Sequence[_Planes]) -> Self:
        appearances = np.stack([example.appearance for example in examples], axis=-1)
        specks = np.array([example.specks for example in examples])
        coverage = np.mean([example.coverage for example in examples], axis=0) + 1e-6
        shares = halved(coverage) / halved(coverage).sum()
        variances = np.tensordot(shares, appearances.var(axis=-1), 2)
        weights = ((variances + variances.mean()) / 2 + _NOISE_VARIANCE) ** np.float32(-0.5)
        speck_variance = blurred(specks.var(axis=0), 1.0)
        speck_variance += _VARIANCE_FLOOR * np.average(speck_variance, weights=coverage)
        return cls(
            appearances * weights[:, None],
            weights,
            specks.mean(axis=0),
            np.sqrt(speck_variance + _NOISE_VARIANCE),
            EdgeModel.fit([example.edges for example in examples], coverage),
        )

    def deviation(self, planes: _Planes) -> LayoutDeviation:
        """Return how far each cell departs from the examples, in standard deviations.

        Each place is compared with the example that is most like it there. So a part may lie
        wherever some example has it, but it may not be missing.
        """
        seen = planes.appearance * self.weights
        slack = _SLACK_SHARE * cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, _NEIGHBOURS)
        excess = np.maximum(np.abs(self.appearances - seen[..., None]) - slack[..., None], 0)
        squares = np.einsum("yxpn,yxpn->yxn", excess, excess)
        nearest = np.atleast_3d(blurred(squares, _WINDOW_SIGMA_CELLS)).min(axis=2)
        layout = np.asarray(cv2.resize(np.sqrt(nearest), None, fx=2, fy=2), np.float32)
        specks = (planes.specks - self.speck_mean) / self.speck_spread
        return LayoutDeviation(
            layout, specks, self.edges.deviations(planes.edges), planes.to_cutout
        )


@dataclass(frozen=True, slots=True)
class LayoutModel:
    """A template and a model for each side of a rigid class."""

    templates: tuple[Template, ...]
    sides: tuple[_Side, ...]
    backdrop: Floats  # the usual R, G and B round an example, times its gain

    @classmethod
    def fit(cls, cutouts: Sequence[Cutout], specimens: Numbers) -> tuple[Self, Doubles] | None:
        """The model and each example's held-out evidence, or None if the class is not rigid."""
        if np.median([cv2.countNonZero(cutout.mask) for cutout in cutouts]) < _MIN_AREA_PX:
            return None
        items = [Normalised.of(cutout) for cutout in cutouts]
        if not (templates := alignment.learn_templates(items, specimens)):
            return None
        backdrops = [
            item.gain * np.array(cv2.mean(cutout.rgb, 1 - cutout.mask))[:3]
            for item, cutout in zip(items, cutouts, strict=True)
        ]
        backdrop = np.median(backdrops, axis=0).astype(np.float32)
        sides, warps = zip(*(alignment.best_side(templates, item) for item in items), strict=True)
        planes = [_Planes.of(i, warp, backdrop) for i, warp in zip(items, warps, strict=True)]
        kept_templates, models, held_out = [], [], np.empty((len(items), len(BY_PLACE)))
        for side in sorted(set(sides)):
            rows = np.flatnonzero(np.array(sides) == side)
            folds = fold_numbers(specimens[rows])
            for fold in np.unique(folds):
                others = rows[folds != fold] if folds.any() else rows
                model = _Side.fit([planes[row] for row in others])
                for row in rows[folds == fold]:
                    held_out[row] = model.deviation(planes[row]).evidence()
            kept_templates.append(templates[side])
            models.append(_Side.fit([planes[row] for row in rows]))
        return cls(tuple(kept_templates), tuple(models), backdrop), held_out

    def deviation(self, cutout: Cutout) -> LayoutDeviation:
        """Align an item with the side that it fits best, and return how each cell departs."""
        item = Normalised.of(cutout)
        side, warp = alignment.best_side(self.templates, item)
        found = self.sides[side].deviation(_Planes.of(item, warp, self.backdrop))
        if cutout.contacts is not None:
            to_cells = np.linalg.pinv(found.to_cutout @ alignment.cells_to_unit_square(_SIDE_CELLS))
            contacts_px = cutout.contacts * cutout.mask.shape[::-1]
            for x, y in (contacts_px @ to_cells[:2, :2].T + to_cells[:2, 2]).clip(-999, 999):
                for plane in found.planes:
                    cv2.circle(plane, (round(x), round(y)), _CONTACT_RADIUS_CELLS, 0, cv2.FILLED)
        return found
