"""Fuses the evidence about an item into one anomaly score, with one threshold.

Each kind of evidence is a logarithm, standardised by how it varies among held-out good items. The
score is their soft maximum, plus terms from the network and from bad examples where a recipe has
them. The threshold lies where `DEFAULT_LOSS` of good items are expected to exceed it.

A *position* says how far an item lies from the mean good example (0) towards the mean of a bad
class (1); see `discriminant.py`. A *margin* is the gap from the median score of good items up to
the threshold, and is the unit in which a score is turned into a distance.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Floats
from sorter.recognition.classifier.metric import Doubles, Numbers

DEFAULT_LOSS = 0.05  # the share of good items that is rejected at strictness 0
STRICTNESS_STEP = 0.88  # each step of strictness multiplies the threshold on `distance` by this
TYPICAL_DISTANCE = 0.7  # of the median good item; the threshold is at 1
ENOUGH_ITEMS = 20  # with fewer, the threshold is widened, since they cannot show a 5% tail


class Evidence(IntEnum):
    """The places in an array of evidence. What does not apply to a class is NaN."""

    WHOLE = 0  # the item's features, against those of the examples
    SPOT = 1  # its worst few surface parts
    AREA = 2  # the worst quarter of its surface parts
    RIM = 3  # the worst stretch of its outline
    LAYOUT = 4  # its worst place, once it is turned onto the examples
    SPECK = 5  # its worst speck, for that place
    EDGES = 6  # its worst edges, for that place
    TILES = 7  # its worst tiles, as the network sees them


# The rest were chosen by trial, on seven sets of real photos.
_PRIOR_SPREADS = np.array([0.15, 0.19, 0.15, 0.5, 0.25, 0.17, 0.17, 0.1])  # of each `Evidence`
_PRIOR_SPREAD_ITEMS = 60  # how many held-out items those spreads are worth
_SHARPNESS = 1.7  # of the soft maximum; 0 would be the mean
_STARK_SPOT = 3.0  # standard deviations; good items often have a fainter spot
_TILES_WEIGHT = 1.5  # of the network's evidence, beside 1 for the soft maximum of the rest
_TILES_NORM = 2.1  # the standard deviation of that sum among good items
_PRIOR_SCORE_SPREAD = 1.0  # of the fused score among good items
_PRIOR_SCORE_ITEMS = 30  # how many held-out items that spread is worth
_LONG_TAIL_FACTOR = 1.07  # widens that spread, as real goods have a longer tail than a normal one
_RIGID_TAIL_FACTOR = 1.18  # the same for a rigid class, as an item may also be poorly aligned
_PRIOR_POSITION_SPREAD = 0.25  # of good items, on the axis from good (0) to bad (1)
_PRIOR_POSITION_ITEMS = 3  # how many held-out items that spread is worth
_BAD_WEIGHTS = np.array([0.0, 0.25, 0.5, 1.0, 2.0, 4.0])  # that are tried for that position
_AUROC_TOLERANCE = 0.01  # a weight whose held-out AUROC is this much lower counts 1/e as much
_WINSOR_SPREADS = 3.0  # values are capped at this many standard deviations above the median
_FEW_ITEMS_WIDENING = 14.0  # widens the margin by 70% for ten items, and by 210% for five
_TAIL_ITEMS = 80  # each item beyond `ENOUGH_ITEMS` gives the measured tail one part in this many
_MAX_TAIL_TRUST = 0.75  # the greatest weight of the measured tail, beside the normal one
_FAR_TAIL_POWER = 1.5  # fitted to the scores of good items, out to a loss of 0.5%
_FOLDS = 5  # of the cross-validation
_WINSOR_ROUNDS = 5  # the cap depends on the spread, so the two are worked out in turn
# With one item nothing can be held out, so each kind of evidence has a fixed threshold.
_LONE_THRESHOLDS = np.array([22.0, 20.0, 12.0, 20.0, np.nan, np.nan, np.nan, np.nan])
_LONE_SPREAD = 0.15  # of every kind of evidence, for such a class

_THRESHOLD_SPREADS = NormalDist().inv_cdf(1 - DEFAULT_LOSS)
_LOG_DISTANCE_PER_MARGIN = -math.log(TYPICAL_DISTANCE)
_MAX_MARGINS = 50  # far beyond any threshold; the cap keeps `math.exp` from overflowing


@dataclass(frozen=True, slots=True)
class Calibration:
    """What held-out good items of one class say about its evidence and its score."""

    medians: Doubles  # of each kind of evidence
    spreads: Doubles
    median_score: float
    margin: float  # from the median score up to the threshold
    lone_threshold: float  # the standardised value at which one kind of evidence alone rejects
    position_median: float = 0.0  # of good items, on the axis from good to bad examples
    position_spread: float = 1.0
    bad_weight: float = 0.0  # of the position in the score; 0 without bad examples

    @classmethod
    def fit(cls, evidence: Doubles, items: int) -> Self:
        """Return the calibration for held-out pictures, a row each, of this many items."""
        if items == 1:
            spreads, threshold = np.full(len(Evidence), _LONE_SPREAD), 1 / _LONE_SPREAD
            return cls(np.log(_LONE_THRESHOLDS) - 1, spreads, 0.0, threshold, threshold)
        medians = np.median(evidence, axis=0)
        spreads = _upper_spread(evidence - medians, items, _PRIOR_SPREADS, _PRIOR_SPREAD_ITEMS)
        fitted = cls(medians, spreads, 0.0, 1.0, 1.0)._with_threshold(evidence, None, items)
        count = np.count_nonzero(np.isfinite(medians[: Evidence.TILES]))
        alone = fitted.median_score + fitted.margin + math.log(count) / _SHARPNESS
        return replace(fitted, lone_threshold=alone)

    def with_bad_examples(
        self, good: tuple[Doubles, Doubles], bad: tuple[Doubles, Doubles], items: int
    ) -> Self:
        """Adds their term to the score, and sets the threshold anew so that the loss stays.

        `good` and `bad` each hold held-out evidence, and positions on the axis from good to bad.
        """
        evidence, positions = good
        if items == 1:  # halfway to the bad examples is a reject
            return replace(self, position_spread=0.5 / self.margin, bad_weight=1.0)
        median = float(np.median(positions))
        spread = _upper_spread(
            positions - median, items, _PRIOR_POSITION_SPREAD, _PRIOR_POSITION_ITEMS
        )
        centred = replace(self, position_median=median, position_spread=float(spread))
        candidates = (replace(centred, bad_weight=weight) for weight in _BAD_WEIGHTS)
        aurocs = np.array([_auroc(one.scores(*good), one.scores(*bad)) for one in candidates])
        votes = np.exp((aurocs - aurocs.max()) / _AUROC_TOLERANCE)
        weighted = replace(centred, bad_weight=float(np.average(_BAD_WEIGHTS, weights=votes)))
        return weighted._with_threshold(evidence, positions, items)

    def scores(self, evidence: Doubles, positions: Doubles | float | None = None) -> Doubles:
        """The anomaly score of one row of evidence, or of each of several."""
        standardised = (evidence - self.medians) / self.spreads
        # A spot that falls short of stark is lowered by as much again.
        faintness = np.maximum(_STARK_SPOT - standardised[..., Evidence.SPOT], 0)
        standardised[..., Evidence.SPOT] -= faintness
        # The soft maximum is taken over the kinds that apply to this class, except the network's.
        own = standardised[..., np.flatnonzero(np.isfinite(self.medians[: Evidence.TILES]))]
        total = np.logaddexp.reduce(_SHARPNESS * own, axis=-1)
        scores: Doubles = (total - math.log(own.shape[-1])) / _SHARPNESS
        if np.isfinite(self.medians[Evidence.TILES]):
            # The network is a second opinion on every kind of flaw, so it is averaged in.
            scores = (scores + _TILES_WEIGHT * standardised[..., Evidence.TILES]) / _TILES_NORM
        if positions is None:
            return scores
        # Softplus, so that being unlike the bad examples cannot excuse a new kind of flaw.
        towards_bad = np.logaddexp(0, (positions - self.position_median) / self.position_spread)
        return (scores + self.bad_weight * towards_bad) / math.hypot(1, self.bad_weight / 2)

    def distance(self, evidence: Doubles, position: float | None = None) -> float:
        """The score on the scale that users see: above 1 is a reject at strictness 0.

        `position` is the item's place from good (0) to bad (1), or None without bad examples.
        The median good item is 0 margins up, and gets `TYPICAL_DISTANCE`. The threshold is 1 margin
        up, and gets 1. Each further margin multiplies the distance by the same factor.
        """
        margins = (float(self.scores(evidence, position)) - self.median_score) / self.margin
        return math.exp(_LOG_DISTANCE_PER_MARGIN * (min(margins, _MAX_MARGINS) - 1))

    def levels(self, evidence: Doubles) -> Doubles:
        """Each kind of evidence, from 0 for a typical good item to 1 where it alone rejects."""
        levels: Doubles = (evidence - self.medians) / (self.spreads * self.lone_threshold)
        levels[np.isnan(levels)] = -np.inf
        return levels

    def value_at(self, kind: Evidence, level: float) -> float:
        """The value, before its logarithm is taken, that gives this evidence this level."""
        return math.exp(self.medians[kind] + level * self.spreads[kind] * self.lone_threshold)

    def _with_threshold(self, evidence: Doubles, positions: Doubles | None, items: int) -> Self:
        """This calibration, with the threshold that these held-out good items call for."""
        scores = self.scores(evidence, positions)
        median = float(np.median(scores))
        spread = _upper_spread(scores - median, items, _PRIOR_SCORE_SPREAD, _PRIOR_SCORE_ITEMS)
        is_rigid = np.isfinite(self.medians[Evidence.LAYOUT])
        # Student's t lies about 1/n beyond the normal quantile.
        spread *= (_RIGID_TAIL_FACTOR if is_rigid else _LONG_TAIL_FACTOR) + 1 / items
        # Few items may have missed the class's variety, so they get more room. That does not grow
        # with a spread that is already wide, since such items have shown their variety.
        shortfall = max(1 / items - 1 / ENOUGH_ITEMS, 0)
        room = _FEW_ITEMS_WIDENING * shortfall * min(float(spread), _PRIOR_SCORE_SPREAD)
        margin = _THRESHOLD_SPREADS * (float(spread) + room)
        # Many items can show a longer tail. A short one proves nothing, as screening cuts it off.
        tail = float(np.quantile(scores, 1 - DEFAULT_LOSS, method="weibull")) - median
        trust = min(max((items - ENOUGH_ITEMS) / _TAIL_ITEMS, 0), _MAX_TAIL_TRUST)
        margin += trust * max(tail - margin, 0)
        return replace(self, median_score=median, margin=margin)


def strictness_for_loss(loss: float) -> float:
    """Return the strictness at which about this share of good items, up to a half, is rejected.

    On real goods, the share falls off exponentially from the median score to the default
    threshold, and more slowly beyond it.
    """
    margins = math.log(2 * loss) / math.log(2 * DEFAULT_LOSS)  # from the median score
    margins = max(margins, math.pow(margins, _FAR_TAIL_POWER))
    return (1 - margins) * _LOG_DISTANCE_PER_MARGIN / -math.log(STRICTNESS_STEP)


def fold_numbers(specimens: Numbers) -> Numbers:
    """The cross-validation fold of each picture. The views of one item share a fold."""
    return np.unique(specimens, return_inverse=True)[1] % _FOLDS


def mean_of_highest(values: Floats, count: int) -> float:
    """The mean of the `count` highest values."""
    count = min(count, len(values))
    return float(np.partition(values, -count)[-count:].sum()) / count


def _upper_spread(
    deviations: Doubles, items: int, prior: Doubles | float, prior_items: float
) -> Doubles:
    """The standard deviation above the median, winsorised, and shrunk towards a prior."""
    spread = np.asarray(prior)
    for _ in range(_WINSOR_ROUNDS):
        # Doubled, because the half of the values that lie below the median are clipped to 0.
        variance = 2 * np.square(deviations.clip(0, _WINSOR_SPREADS * spread)).mean(axis=0)
        spread = np.sqrt((items * variance + prior_items * prior**2) / (items + prior_items))
    return spread


def _auroc(good: Doubles, bad: Doubles) -> float:
    """The area under the ROC curve: how often a bad item scores higher than a good one."""
    is_higher: NDArray[np.bool_] = bad[:, None] > good
    return float(is_higher.mean())
