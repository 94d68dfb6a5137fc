"""Fisher's linear discriminant between a good class and each bad class that resembles it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Floats
from sorter.recognition.classifier.metric import Doubles, Numbers
from sorter.recognition.inspection.score import Evidence, fold_numbers

# All chosen by trial, on beans, lemons and castings.
_SHRINKAGE = 0.45  # of the covariance, towards its diagonal
_BAD_COVARIANCE_SHARE = 0.5  # of the pooled covariance, however few the bad examples are
_NOISE_VARIANCE = 0.01  # in the features' units, for a feature that never varied
_EVIDENCE_UNIT = 0.2  # about how much each kind of evidence varies among good items


def discriminant_inputs(features: Floats, evidence: Doubles) -> Doubles:
    """Return the features and the evidence side by side, for one item or for a row each.

    The evidence tells of small flaws, which hardly change the features of the whole item. The
    network's is left out, because a verdict may be given without it.
    """
    own_evidence = np.nan_to_num(evidence[..., : Evidence.TILES]) / _EVIDENCE_UNIT
    return np.concatenate([features, own_evidence], axis=-1)


@dataclass(frozen=True, slots=True)
class Discriminant:
    """Gives an item a position: 0 at the mean good example, and 1 at a bad class's mean."""

    bad_labels: tuple[str, ...]
    usual: Doubles  # the median inputs of the good examples
    origin: Doubles
    axes: Doubles  # a row for each bad class

    @classmethod
    def fit(cls, good: Doubles, bad: Doubles, bad_labels: NDArray[np.str_]) -> Self:
        """`good` and `bad` have a row of inputs for each picture, and each bad one a label."""
        labels, axes, usual = np.unique(bad_labels).tolist(), [], np.median(good, axis=0)
        good, bad = _with_departures(good, usual), _with_departures(bad, usual)
        origin, good_covariance = good.mean(axis=0, dtype=float), np.cov(good.T, bias=True)
        for label in labels:
            own = bad[bad_labels == label]
            covariance = (1 - _BAD_COVARIANCE_SHARE) * good_covariance
            covariance += _BAD_COVARIANCE_SHARE * np.cov(own.T, bias=True)
            diagonal = np.diag(_SHRINKAGE * np.diag(covariance) + _NOISE_VARIANCE)
            difference = own.mean(axis=0) - origin
            axis = np.linalg.solve((1 - _SHRINKAGE) * covariance + diagonal, difference)
            axes.append(axis / (axis @ difference + 1e-9))
        return cls(tuple(labels), usual, origin, np.array(axes))

    def locate(self, inputs: Doubles) -> tuple[float, str]:
        """The item's furthest position towards any bad class, and that class."""
        positions = self.axes @ (_with_departures(inputs, self.usual) - self.origin)
        return float(positions.max()), self.bad_labels[positions.argmax()]


def _with_departures(inputs: Doubles, usual: Doubles) -> Doubles:
    """The inputs, and how far each is from the usual. Bad items may be too pale or too dark."""
    return np.concatenate([inputs, np.abs(inputs - usual)], axis=-1)


def held_out_positions(
    inputs: Doubles, labels: NDArray[np.str_], is_bad: NDArray[np.bool_], specimens: Numbers
) -> Doubles:
    """The position of each good and bad picture, by a discriminant that never saw its specimen.

    The only good or the only bad specimen cannot be held out, and is always seen.
    """
    folds, positions = np.empty(len(is_bad), int), np.empty(len(is_bad))
    is_only = np.empty(len(is_bad), bool)
    for side in (is_bad, ~is_bad):
        folds[side] = fold_numbers(specimens[side])
        is_only[side] = not folds[side].any()
    for fold in np.unique(folds):
        seen = (folds != fold) | is_only
        model = Discriminant.fit(
            inputs[seen & ~is_bad], inputs[seen & is_bad], labels[seen & is_bad]
        )
        positions[folds == fold] = [model.locate(row)[0] for row in inputs[folds == fold]]
    return positions
