"""The small parts that good items of one class show, and how far any part is from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Floats, Ints

# All chosen by trial.
_MAX_PARTS = 8000  # a random sample of this many is clustered
_CORRELATION = 0.9  # how far the measured correlations are believed
_MIN_SPREAD = 0.004  # keeps noise on a perfectly even item from counting as a flaw
_NEIGHBOURS = 5  # centroids whose distance gives a centroid's tolerance


@dataclass(frozen=True, slots=True)
class PartBank:
    """Centroids of the parts, in a whitened space. There are at most 256."""

    whitening: Floats
    centroids: Floats  # a column for each
    tolerances: Floats  # larger where good parts are rare and vary much
    support: Ints  # how many items have a part in each cluster

    @classmethod
    def fit(cls, parts: Floats, specimens: Ints, max_centroids: int) -> Self:
        """`parts` has a row for each part, and `specimens` numbers the item that each is from."""
        sample = np.random.default_rng(0).permutation(len(parts))[:_MAX_PARTS]
        parts, specimens = parts[sample], specimens[sample]
        centred = (parts - parts.mean(axis=0)).astype(np.float64)
        covariance = _CORRELATION * centred.T @ centred / len(parts)
        covariance += np.diag((1 - _CORRELATION) * centred.var(axis=0) + _MIN_SPREAD**2)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)
        centroids, clusters = _cluster(np.ascontiguousarray((parts @ whitening).T), max_centroids)
        gaps = np.sort(np.linalg.norm(centroids[:, :, None] - centroids[:, None], axis=0), axis=1)
        spacing = gaps[:, : 1 + _NEIGHBOURS].mean(axis=1) + 0.1
        has_part = np.zeros((len(gaps), specimens.max() + 1), bool)
        has_part[clusters, specimens] = True
        return cls(
            np.ascontiguousarray(whitening),
            centroids,
            (spacing**0.25).astype(np.float32),
            has_part.sum(axis=1).astype(np.int32),
        )

    def shared_by(self, items: int) -> Self:
        """The bank without the clusters that fewer items than this show."""
        kept = self.support >= min(items, self.support.max())
        return replace(
            self,
            centroids=np.ascontiguousarray(self.centroids[:, kept]),
            tolerances=self.tolerances[kept],
            support=self.support[kept],
        )

    def vouching(self, parts: Floats, mark: Floats) -> float:
        """The share of a mark's distance from the bank that would go if it held these parts too."""
        point = mark @ self.whitening
        to_parts = np.linalg.norm(parts @ self.whitening - point, axis=1).min()
        return float(1 - to_parts / np.linalg.norm(self.centroids.T - point, axis=1).min())

    def anomaly_scores(self, parts: Floats) -> Floats:
        """Each part's distance to the nearest centroid, over that centroid's tolerance."""
        return _anomaly_scores(parts, self.whitening, self.centroids, self.tolerances)


@inlined
def _squared_distances(columns: Floats, point: Floats, out: Floats) -> None:
    out[:] = 0
    for k in range(len(columns)):
        row, value = columns[k], point[k]
        for i in range(len(out)):
            out[i] += (row[i] - value) * (row[i] - value)


@kernel
def _cluster(parts: Floats, max_centroids: int) -> tuple[Floats, Ints]:
    """The centroids, and each part's cluster. Farthest-point sampling keeps rare parts."""
    count = parts.shape[1]
    nearest, squares = np.full(count, np.inf, np.float32), np.empty(count, np.float32)
    clusters, pick, found = np.zeros(count, np.int32), 0, 0
    while found < max_centroids and nearest[pick] > 0:
        _squared_distances(parts, parts[:, pick].copy(), squares)
        for i in range(count):
            clusters[i] = found if squares[i] < nearest[i] else clusters[i]
            nearest[i] = min(nearest[i], squares[i])
        pick, found = int(nearest.argmax()), found + 1
    centroids, members = np.zeros((len(parts), found), np.float32), np.bincount(clusters)
    for k in range(len(parts)):
        for i in range(count):
            centroids[k, clusters[i]] += parts[k, i] / members[clusters[i]]
    return centroids, clusters


@kernel
def _anomaly_scores(
    parts: Floats, whitening: Floats, centroids: Floats, tolerances: Floats
) -> Floats:
    out, whitened = np.empty(len(parts), np.float32), np.empty(len(centroids), np.float32)
    squares = np.empty(centroids.shape[1], np.float32)
    bits = squares.view(np.int32)
    for i in range(len(parts)):
        for k in range(len(whitened)):
            total = np.float32(0)
            for j in range(len(whitened)):
                total += parts[i, j] * whitening[j, k]
            whitened[k] = total
        _squared_distances(centroids, whitened, squares)
        # Positive floats sort as their bits do, and an integer minimum vectorises. The lowest
        # byte is replaced by the centroid's number, so that the minimum also names it.
        best = np.int32(0x7FFFFFFF)
        for k in range(len(bits)):
            best = min(best, np.int32(bits[k] & np.int32(-256) | np.int32(k)))
        out[i] = np.sqrt(squares[best & 255]) / tolerances[best & 255]
    return out
