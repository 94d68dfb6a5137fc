"""How well search and label proposals work on the labelled pictures of a collection."""

import numpy as np
from numpy.typing import NDArray

from sorter.core.errors import SorterError
from sorter.history.labelling import for_voting
from sorter.history.search import WEIGHTS, Collection
from sorter.recognition import ranking
from sorter.recognition.mknn import Knn, Mknn
from sorter.store.history import reading

_MOST_QUERIES = 1500
_MOST_VOTERS = 4000
_WRONG_SHARE = 0.2
_TRIALS = 5


def evaluate_search(collection: Collection, top: int, seed: int = 0) -> dict[str, float]:
    """Labels only judge the results; the ranking never sees them."""
    with collection.current() as db:
        known = reading.confirmed_labels(db)
        is_labelled = np.isin(collection.ids, list(known))
        vectors = collection.vectors[is_labelled]
        labels = np.array([known[number] for number in collection.ids[is_labelled].tolist()])
    if len(set(labels)) < 2 or len(labels) < 2 * top + 2:
        raise SorterError(f"this needs at least {2 * top + 2} labelled pictures of two classes")
    rng = np.random.default_rng(seed)
    scores = [
        _one_query(vectors, labels == labels[query], query, top)
        for query in rng.permutation(len(labels))[:_MOST_QUERIES]
    ]
    names = "precision", "recall", "fallout", "before_feedback", "after_feedback"
    means = dict(zip(names, np.mean(scores, axis=0).tolist(), strict=True))
    return {"pictures": len(labels), "top": top, **means, **_voting(vectors, labels, rng)}


def _one_query(
    vectors: ranking.Packed, is_relevant: NDArray[np.bool_], query: int, top: int
) -> tuple[float, ...]:
    """Feedback marks the first `top` results, and is judged on the next `top`."""
    others = np.delete(np.arange(len(vectors)), query)
    features = ranking.unpack(vectors[[query]])
    found, _ = ranking.rank(vectors, others, WEIGHTS, features, features[:0], 2 * top)
    first, hits = found[:top], is_relevant[found[:top]]
    liked = np.vstack([features, ranking.unpack(vectors[first[hits]])])
    disliked = ranking.unpack(vectors[first[~hits]])
    refined, _ = ranking.rank(vectors, np.setdiff1d(others, first), WEIGHTS, liked, disliked, top)
    return (
        hits.mean(),
        hits.sum() / max(is_relevant.sum() - 1, 1),
        (~hits).sum() / (~is_relevant).sum(),
        is_relevant[found[top:]].mean(),
        is_relevant[refined].mean(),
    )


def _voting(
    vectors: ranking.Packed, labels: NDArray[np.str_], rng: np.random.Generator
) -> dict[str, float]:
    """Half the pictures vote on the other half, with their labels and with some made wrong."""
    names, classes = np.unique(labels, return_inverse=True)
    scores: dict[str, list[float]] = {}
    for _ in range(_TRIALS):
        voters, asked = np.array_split(rng.permutation(len(labels))[: 2 * _MOST_VOTERS], 2)
        known, unknown = (for_voting(ranking.unpack(vectors[rows])) for rows in (voters, asked))
        is_wrong = rng.random(len(voters)) < _WRONG_SHARE
        shifts = rng.integers(1, len(names), len(voters)) * is_wrong
        for kind, given in (
            ("clean", classes[voters]),
            ("noisy", (classes[voters] + shifts) % len(names)),
        ):
            for method in (Knn, Mknn):
                model = method(known, names[given].tolist())
                right = np.mean([model.vote(vector)[0] for vector in unknown] == labels[asked])
                scores.setdefault(f"{method.__name__.lower()}_{kind}", []).append(float(right))
    return {name: float(np.mean(values)) for name, values in scores.items()}
