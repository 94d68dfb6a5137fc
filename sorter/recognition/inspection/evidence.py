"""Models of a class's good examples, and the evidence that they give about an item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sorter.core.pictures import Cutout, Floats
from sorter.recognition.classifier.metric import Doubles, Numbers, Taught
from sorter.recognition.classifier.prototypes import Prototypes
from sorter.recognition.features import groups_within
from sorter.recognition.features.parts import Parts, parts_of
from sorter.recognition.features.patch import Patch
from sorter.recognition.inspection.layout import BY_PLACE, LayoutDeviation, LayoutModel
from sorter.recognition.inspection.part_bank import PartBank
from sorter.recognition.inspection.score import Evidence, fold_numbers, mean_of_highest

# All chosen by trial.
_SURFACE_CENTROIDS = 128  # clusters in a class's bank of surface parts
_RIM_CENTROIDS = 64  # the same, of rim parts
_SPOT_SHARE = 0.003  # of the surface's parts, that make up its worst spot
_AREA_SHARE = 0.25  # the same, for its worst area
_RIM_SHARE = 0.15  # of the rim's parts, that make up its worst stretch
_DEPTH_POWER = 1.5  # how steeply `spot_scores` discounts the parts near the outline
# Floors under the evidence, so that copies of one photo cannot close the threshold altogether.
_MIN_WHOLE = 2.5  # in the features' units; real goods lie 5 to 10 from their class
_MIN_SPOT = 0.3
_MIN_AREA = 0.2
_MIN_RIM = 0.2


class Measured(NamedTuple):
    """One view of an item, with all that is measured of it whatever its class."""

    cutout: Cutout
    patch: Patch
    features: Floats
    surface: Parts
    rim: Parts

    @classmethod
    def of(cls, cutout: Cutout, patch: Patch, features: Floats) -> Self:
        return cls(cutout, patch, features, *parts_of(patch))


class Anomalies(NamedTuple):
    """How an item departs from the good examples of one class."""

    evidence: Doubles  # indexed by `Evidence`
    surface: Floats  # the anomaly score of each part
    spots: Floats  # the same, discounted near the outline
    rim: Floats
    layout: LayoutDeviation | None


@dataclass(frozen=True, slots=True)
class GoodModel:
    """What good items of one class look like."""

    whole: Prototypes
    surface: PartBank
    rim: PartBank
    layout: LayoutModel | None = None  # only for a rigid class

    @classmethod
    def fit(
        cls, views: Sequence[Measured], specimens: Numbers, nuisance: Doubles, by_place: bool
    ) -> tuple[Self, Doubles]:
        """The model, and each view's evidence by a model that never saw its specimen.

        `nuisance` is the covariance of changes in the features that are known not to matter.
        Without `by_place`, the class is not even tested for being rigid.
        """
        held_out, folds = np.full((len(views), len(Evidence)), np.nan), fold_numbers(specimens)
        for fold in np.unique(folds) if folds.any() else ():
            others = np.flatnonzero(folds != fold).tolist()
            model = cls(*_fit_parts([views[row] for row in others], specimens[others], nuisance))
            for row in np.flatnonzero(folds == fold).tolist():
                held_out[row] = model.anomalies(views[row]).evidence
        layout = None
        if by_place and (rigid := LayoutModel.fit([view.cutout for view in views], specimens)):
            layout, held_out[:, BY_PLACE] = rigid
        return cls(*_fit_parts(views, specimens, nuisance), layout), held_out

    def anomalies(self, view: Measured) -> Anomalies:
        """Return every kind of evidence about a view, except the network's."""
        surface = self.surface.anomaly_scores(view.surface.features)
        spots = spot_scores(view, surface)
        rim = self.rim.anomaly_scores(view.rim.features)
        whole = float(self.whole.distances(view.features[None])[0, 0])
        evidence = np.full(len(Evidence), np.nan)
        evidence[Evidence.WHOLE] = math.log(max(whole, _MIN_WHOLE))
        evidence[Evidence.SPOT] = spot_evidence(spots)
        evidence[Evidence.AREA] = area_evidence(surface)
        evidence[Evidence.RIM] = _log_of_worst(rim, _RIM_SHARE, _MIN_RIM)
        layout = self.layout.deviation(view.cutout) if self.layout else None
        if layout:
            evidence[BY_PLACE] = layout.evidence()
        return Anomalies(evidence, surface, spots, rim, layout)


def spot_scores(view: Measured, surface_scores: Floats) -> Floats:
    """The scores, discounted near the outline, where a mask may take in a bit of shadow or belt."""
    depth = view.patch.mask[3][view.surface.cells]
    discounted: Floats = surface_scores * (depth / depth.max()) ** np.float32(_DEPTH_POWER)
    return discounted


def spot_evidence(scores: Floats) -> float:
    """Return the logarithm of the mean score of the worst few parts."""
    return _log_of_worst(scores, _SPOT_SHARE, _MIN_SPOT)


def area_evidence(scores: Floats) -> float:
    """Return the logarithm of the mean score of the worst quarter of the parts."""
    return _log_of_worst(scores, _AREA_SHARE, _MIN_AREA)


def _log_of_worst(scores: Floats, share: float, floor: float) -> float:
    """The logarithm of the mean of the highest scores: this share of them, and at least two."""
    return math.log(max(mean_of_highest(scores, max(2, int(share * len(scores)))), floor))


def _fit_parts(
    views: Sequence[Measured], specimens: Numbers, nuisance: Doubles
) -> tuple[Prototypes, PartBank, PartBank]:
    """The models of the whole item, of its surface and of its rim."""
    items = np.unique(specimens, return_inverse=True)[1]

    def bank(parts: Sequence[Parts], max_centroids: int) -> PartBank:
        owners = np.repeat(items, [len(one.cells) for one in parts]).astype(np.int32)
        return PartBank.fit(np.concatenate([one.features for one in parts]), owners, max_centroids)

    features = np.array([view.features for view in views], np.float64)
    groups = list(groups_within(features.shape[1]).values())
    return (
        Prototypes.fit(Taught(features, np.zeros_like(items), items), groups, nuisance),
        bank([view.surface for view in views], _SURFACE_CENTROIDS),
        bank([view.rim for view in views], _RIM_CENTROIDS),
    )
