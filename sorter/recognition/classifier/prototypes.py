"""Classes as a mean and a few prototypes, and an item's distance to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints
from sorter.recognition.classifier.metric import Doubles, Taught, learn_whitening, means_by

# All chosen by trial.
PROTOTYPE_SHARE = 0.6  # the weight of the nearest prototype in a distance; the mean has the rest
_MAX_PROTOTYPES = 24  # of a class
_CLUSTER_ROUNDS = 4  # of k-means


@dataclass(frozen=True, slots=True)
class Prototypes:
    """The whitened mean and prototypes of every class."""

    whitening: Floats
    means: Floats
    prototypes: Floats
    first_prototype: Ints  # the row at which those of each class start, and last their count
    group_ends: Ints  # the bounds of the feature groups, from 0
    spreads: Floats  # how much further than usual each class's items may lie

    @classmethod
    def fit(cls, taught: Taught, groups: Sequence[slice], nuisance: Doubles) -> Self:
        whitening = learn_whitening(taught, groups, nuisance)
        white, classes = taught.features @ whitening, taught.classes
        means, counts = means_by(white, classes), np.bincount(classes)
        prototypes = [cluster(white[classes == c]) for c in range(len(means))]
        squares = np.bincount(classes, np.square(white - means[classes]).sum(axis=1))
        usual = squares.sum() / max(len(white) - len(means), 1) + 1e-9
        # The square root of the ratio of standard deviations, since few examples exaggerate it.
        spreads = ((squares / usual + 2) / (counts + 1)) ** 0.25
        return cls(
            np.ascontiguousarray(whitening, np.float32),
            means.astype(np.float32),
            np.concatenate(prototypes).astype(np.float32),
            np.cumsum([0, *map(len, prototypes)]).astype(np.int32),
            np.array([0, *(group.stop for group in groups)], np.int32),
            spreads.astype(np.float32),
        )

    def distances(self, features: Floats) -> Floats:
        """Return the distance from each row of features to each class."""
        return _distances(
            features,
            self.whitening,
            self.means,
            self.prototypes,
            self.first_prototype,
            self.group_ends,
        )

    def furthest_group(self, features: Floats, number: int) -> int:
        """The group in which these features are least like any prototype of a class."""
        prototypes = self.prototypes[
            self.first_prototype[number] : self.first_prototype[number + 1]
        ]
        squares = np.square(features @ self.whitening - prototypes)
        by_group = np.add.reduceat(squares[squares.sum(axis=1).argmin()], self.group_ends[:-1])
        return int((by_group / np.sqrt(np.diff(self.group_ends))).argmax())


def cluster(points: Doubles) -> Doubles:
    """Return the points if they are few, or else k-means centres from farthest-point seeds."""
    if len(points) <= _MAX_PROTOTYPES:
        return points
    chosen, nearest = [0], np.full(len(points), np.inf)
    while len(chosen) < _MAX_PROTOTYPES:
        nearest = np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    centres = points[chosen]
    for _ in range(_CLUSTER_ROUNDS):
        owners = (np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        centres = means_by(points, np.unique(owners, return_inverse=True)[1])
    return centres


@inlined
def _by_groups(
    one: Floats, other: Floats, ends: Ints, limit: np.float32, squares: Floats
) -> np.float32:
    """The sum of each group's distance, in which no one group decides. It is at most `limit`."""
    whole = total = np.float32(0)
    for i in range(len(squares)):
        squares[i] = (one[i] - other[i]) ** 2
        whole += squares[i]
    if whole >= limit * limit:  # the sum over groups is never less
        return limit
    for group in range(len(ends) - 1):
        part = np.float32(0)
        for square in squares[ends[group] : ends[group + 1]]:
            part += square
        total += np.sqrt(part)
    return min(total, limit)


@kernel
def _distances(
    features: Floats,
    whitening: Floats,
    means: Floats,
    prototypes: Floats,
    first_prototype: Ints,
    ends: Ints,
) -> Floats:
    """Blends the distance to the mean with that to the nearest prototype, summed over groups."""
    size, groups = whitening.shape[1], len(ends) - 1
    out = np.empty((len(features), len(means)), np.float32)
    white, squares = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(features)):
        white[:] = 0
        for j in range(len(whitening)):
            value, weights = features[row, j], whitening[j]
            for i in range(size):
                white[i] += value * weights[i]
        for c in range(len(means)):
            to_mean = _by_groups(white, means[c], ends, np.float32(1e15), squares)
            to_prototype = np.float32(1e15)
            for prototype in prototypes[first_prototype[c] : first_prototype[c + 1]]:
                to_prototype = _by_groups(white, prototype, ends, to_prototype, squares)
            blend = (1 - PROTOTYPE_SHARE) * to_mean + PROTOTYPE_SHARE * to_prototype
            out[row, c] = blend / groups**0.5
    return out
