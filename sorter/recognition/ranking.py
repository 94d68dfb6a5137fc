"""Ranking stored descriptions by likeness, with relevance feedback, and grouping them."""

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Floats
from sorter.recognition import likeness

Packed = NDArray[np.int16]
Places = NDArray[np.intp]

_STEPS_PER_UNIT = 64
_CANDIDATES = 500
_LINKED = 120
_LINK_WEIGHT = 0.25


def pack(features: Floats) -> Packed:
    """Half the memory, and finer than any two views of one item agree."""
    packed: Packed = np.rint(features * _STEPS_PER_UNIT).clip(-32767, 32767).astype(np.int16)
    return packed


def unpack(packed: Packed) -> Floats:
    return packed.astype(np.float32) / np.float32(_STEPS_PER_UNIT)


@kernel
def _distances(vectors: Packed, places: Places, query: Floats, weights: Floats) -> Floats:
    out = np.empty(len(places), np.float32)
    for i in range(len(places)):
        vector, total = vectors[places[i]], np.float32(0)
        for k in range(len(query)):
            total += weights[k] * abs(np.float32(vector[k]) - query[k])
        out[i] = total
    return out


def distances(vectors: Packed, places: Places, query: Floats, weights: Floats) -> Floats:
    """The weighted mean difference in each number, in the features' own units."""
    shares = (weights / (weights.sum() * _STEPS_PER_UNIT)).astype(np.float32)
    return _distances(vectors, places, (query * _STEPS_PER_UNIT).astype(np.float32), shares)


def rank(
    vectors: Packed, places: Places, weights: Floats, liked: Floats, disliked: Floats, top: int
) -> tuple[Places, Floats]:
    """The best of `places`, with their distances. `liked` is the query and what was relevant.

    A plain distance picks candidates, among which likeness is then learnt. Feedback ranks a
    picture by how much nearer it lies to the relevant ones than to those that were not.
    """
    rough = distances(vectors, places, liked.mean(axis=0), weights)
    places, rough = _best(places, rough, max(_CANDIDATES, top))
    if not len(places):
        return places, rough
    close = np.vstack([liked, disliked, unpack(vectors[places[:_CANDIDATES]])])[:, weights > 0]
    good, bad, points = np.split(likeness.whitened(close), np.cumsum([len(liked), len(disliked)]))
    to_centre = np.linalg.norm(points - good.mean(axis=0), axis=1)
    scores = to_centre
    if len(good) > 1:
        scores = (to_centre + likeness.apart(points, good).min(axis=1)) / 2
    if len(bad):
        scores = scores * scores / (likeness.apart(points, bad).min(axis=1) + 1e-6)
    linked = np.argsort(scores, kind="stable")[:_LINKED]
    remote = likeness.remoteness(np.vstack([good, points[linked]]), len(good))
    factors = np.full(len(points), 1 + _LINK_WEIGHT * remote.max(), np.float32)
    factors[linked] = 1 + _LINK_WEIGHT * remote
    scores = scores * factors
    if len(places) > len(scores):  # a long tail keeps its plain order
        tail = rough[len(scores) :] + np.float32(1e-6)
        scores = np.concatenate([scores, tail / tail[0] * scores.max()])
    return _best(places, scores, top)


def group(vectors: Packed, weights: Floats) -> list[Places]:
    """Average linkage, up to a distance that suits how tightly these vectors bunch."""
    everyone = np.arange(len(vectors))
    if len(vectors) < 2:
        return [everyone] if len(vectors) else []
    apart = np.array([distances(vectors, everyone, v, weights) for v in unpack(vectors)])
    np.fill_diagonal(apart, np.inf)
    limit = float(np.clip(1.7 * np.median(apart.min(axis=1)), 0.7, 1.2))
    members = {i: [i] for i in range(len(vectors))}
    while apart.min() <= limit:
        one, other = map(int, np.unravel_index(apart.argmin(), apart.shape))
        sizes = len(members[one]), len(members[other])
        apart[one] = apart[:, one] = (sizes[0] * apart[one] + sizes[1] * apart[other]) / sum(sizes)
        apart[other] = apart[:, other] = np.inf
        members[one] += members.pop(other)
    return sorted((np.array(sorted(m)) for m in members.values()), key=len, reverse=True)


def _best(places: Places, scores: Floats, top: int) -> tuple[Places, Floats]:
    chosen = np.argpartition(scores, top)[:top] if top < len(scores) else np.arange(len(scores))
    chosen = chosen[np.lexsort((chosen, scores[chosen]))]
    return places[chosen], scores[chosen]
