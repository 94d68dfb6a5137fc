"""Ranking stored descriptions by likeness, with relevance feedback, and grouping them."""

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Floats

Packed = NDArray[np.int16]
Places = NDArray[np.intp]

_STEPS_PER_UNIT = 64
_CANDIDATES = 3000  # that feedback looks at closely
_MARKED_BEFORE_TRUST = 4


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

    Feedback weighs up the numbers in which the relevant agree, and ranks a picture by how much
    nearer it lies to them than to those marked as not relevant.
    """
    if len(liked) == 1 and not len(disliked):
        return _best(places, distances(vectors, places, liked[0], weights), top)
    centre = liked.mean(axis=0)
    spread = np.abs(liked - centre).mean(axis=0)
    doubt = _MARKED_BEFORE_TRUST / len(liked)
    weights = weights / (spread + doubt * spread.mean() + 0.1)
    places, to_centre = _best(
        places, distances(vectors, places, centre, weights), _CANDIDATES + top
    )

    def nearest(marked: Floats) -> Floats:
        found: Floats = np.min([distances(vectors, places, m, weights) for m in marked], axis=0)
        return found

    scores = (to_centre + nearest(liked)) / 2
    if len(disliked):
        scores = scores * np.sqrt(np.maximum(scores / (nearest(disliked) + 1e-6), 0.5))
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
