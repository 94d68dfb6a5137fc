"""The default classifier: nearest means and looks, over feature groups combined in one distance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sorter.core.items import Reason, Verdict
from sorter.core.pictures import Floats


@dataclass(frozen=True)
class Combined:
    labels: tuple[str, ...]
    whitening: Floats
    means: Floats
    limit: NDArray[Any]

    def decide(self, views: Floats) -> Verdict:
        distances = np.linalg.norm(self.means - views.mean(axis=0) @ self.whitening, axis=1)
        nearest, distance = self.labels[distances.argmin()], float(distances.min() / self.limit)
        if distance > 1:
            return Verdict(None, nearest, distance, Reason.UNKNOWN, f"unlike {nearest}")
        return Verdict(nearest, nearest, distance)


def fit(
    features: Floats, labels: Sequence[str], groups: Mapping[str, slice], strictness: float
) -> Combined:
    names, classes = np.unique(labels, return_inverse=True)
    means = np.array([features[classes == c].mean(axis=0) for c in range(len(names))])
    off = features - means[classes]
    covariance = (off.T @ off + 20 * np.eye(off.shape[1])) / (len(off) - len(names) + 20)
    values, vectors = np.linalg.eigh(covariance)
    whitening = vectors / np.sqrt(values)
    whitening[np.setdiff1d(np.arange(len(values)), np.r_[tuple(groups.values())])] = 0
    limit = np.array(1.4 * len(values) ** 0.5 * 0.85**strictness)
    return Combined(tuple(names.tolist()), whitening, means @ whitening, limit)
