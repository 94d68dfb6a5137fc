"""A median in which some values count for more. NumPy has one only from version 2."""

from collections.abc import Iterable
from operator import itemgetter


def weighted_median(values: Iterable[float], weights: Iterable[float]) -> float:
    """Return the weighted median of one or more values. A tie goes to the larger value."""
    ranked = sorted(zip(values, weights, strict=True), reverse=True)
    weight_left = sum(map(itemgetter(1), ranked)) / 2
    for value, weight in ranked:
        weight_left -= weight
        if weight_left <= 0:
            return value
    return ranked[-1][0]
