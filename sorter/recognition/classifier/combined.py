"""The default classifier: nearest means and prototypes, in one distance over feature groups."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Floats
from sorter.recognition.classifier.metric import Doubles, Numbers, Taught
from sorter.recognition.classifier.prototypes import Prototypes

# All chosen by trial, on fruit, ETH-80, coffee, bricks and fasteners.
_FOLDS = 6  # of the cross-validation
_LONE_THRESHOLD = 13.3  # in the features' units; with one item of each class, none can be held out
_PRIOR_SPREAD = 0.3  # the standard deviation of the log distances of a class's own items
_PRIOR_SPREAD_EXAMPLES = 4  # how many held-out examples that spread is worth
_MIN_DISTANCE = 1.5  # a floor, so that copies of one photo cannot close the threshold altogether
_TOWARDS_OTHERS = 0.53  # how much of the way to the next class the threshold lies, in logarithms
_MIN_MARGIN_SPREADS = 0.85  # the threshold is at least this many spreads above the median
_MAX_MARGIN_SPREADS = 3.2  # and at most this many


class ClassDistances(NamedTuple):
    """The distances from an item, or from each of several, to every class."""

    distances: Floats  # infinite for an example that could not be held out
    spreads: Floats  # of each class, relative to the average class


@dataclass(frozen=True, slots=True)
class Combined:
    """The trained classifier of the good classes."""

    labels: tuple[str, ...]
    group_names: tuple[str, ...]
    prototypes: Prototypes
    threshold: float  # about halfway to the next class, and so infinite with only one


def fit(
    taught: Taught, labels: Sequence[str], groups: Mapping[str, slice], nuisance: Doubles
) -> tuple[Combined, ClassDistances]:
    """Return the classifier, and each example's distances by one that never saw its specimen.

    The groups must follow each other and cover every feature.
    """
    slices = list(groups.values())
    prototypes = Prototypes.fit(taught, slices, nuisance)
    held_out = _hold_out(taught, slices, nuisance)
    threshold = calibrate(held_out, taught.classes)
    return Combined(tuple(labels), tuple(groups), prototypes, threshold), held_out


def folds(taught: Taught) -> Iterator[NDArray[np.bool_]]:
    """Yield the rows to leave out in turn: whole specimens, and never a class's only one."""
    numbers = np.full(len(taught.classes), -1)
    for number in range(taught.classes.max() + 1):
        rows = taught.classes == number
        order = np.unique(taught.specimens[rows], return_inverse=True)[1]
        if order.any():
            numbers[rows] = order % _FOLDS
    return (numbers == fold for fold in range(numbers.max() + 1))


def _hold_out(taught: Taught, groups: Sequence[slice], nuisance: Doubles) -> ClassDistances:
    """Each example's distances, by prototypes that were fitted without its fold."""
    distances = np.full((len(taught.classes), taught.classes.max() + 1), np.inf, np.float32)
    spreads = np.ones_like(distances)
    for left_out in folds(taught):
        prototypes = Prototypes.fit(taught.subset(~left_out), groups, nuisance)
        distances[left_out] = prototypes.distances(taught.features[left_out].astype(np.float32))
        spreads[left_out] = prototypes.spreads
    return ClassDistances(distances, spreads)


def calibrate(held_out: ClassDistances, classes: Numbers) -> float:
    """Return the threshold on a distance, once that is divided by its class's spread.

    It lies about halfway from a held-out item's own class to the next class, which stands in for
    goods that were never taught.
    """
    if held_out.distances.shape[1] == 1:
        return math.inf
    rows = np.flatnonzero(np.isfinite(held_out.distances[:, 0]))
    if not len(rows):
        return _LONE_THRESHOLD
    logs = np.log(np.maximum(held_out.distances / held_out.spreads, _MIN_DISTANCE))[rows]
    own = logs[np.arange(len(rows)), classes[rows]]
    median = float(np.median(own))
    # Capped, so that one mislabelled example does not widen the threshold for all.
    squares = float(np.square((own - median).clip(-1, 1)).sum())
    spread = math.sqrt(
        (squares + _PRIOR_SPREAD_EXAMPLES * _PRIOR_SPREAD**2) / (len(own) + _PRIOR_SPREAD_EXAMPLES)
    )
    logs[np.arange(len(rows)), classes[rows]] = np.inf
    margin = _TOWARDS_OTHERS * (float(np.median(logs.min(axis=1))) - median)
    return math.exp(
        median + min(max(margin, _MIN_MARGIN_SPREADS * spread), _MAX_MARGIN_SPREADS * spread)
    )
