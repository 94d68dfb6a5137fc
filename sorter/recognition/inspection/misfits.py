"""Finds the poor examples in a lesson: scraps, clumps and bad cut-outs."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

import cv2
import numpy as np

from sorter.core.items import Example
from sorter.core.medians import weighted_median
from sorter.core.pictures import Cutout

# All chosen by trial.
_MIN_ITEMS = 5  # fewer do not show what is usual
_FAR_DEVIATIONS = 4 * 1.48  # four standard deviations, in median absolute ones
_MIN_AREA_RATIO = 1.6  # goods of one class may always differ in area by this factor
_MIN_DENT = 0.05  # they may always differ in solidity by this much
_LESSON_SPECIMEN = re.compile(r"lesson (\w+) item \d+")  # matches `lesson_specimen`


class Misfit(StrEnum):
    """Why an item is a poor example."""

    SCRAP = "far smaller than the rest"
    CLUMP = "touching another, or far larger than the rest"
    BAD_CUT = "badly cut out"


class Silhouette(NamedTuple):
    """The size and shape of an item's mask."""

    area_px: float
    solidity: float  # its area over that of its convex hull

    @classmethod
    def of(cls, cutout: Cutout) -> Self:
        area = cv2.countNonZero(cutout.mask)
        hull = np.zeros_like(cutout.mask)
        if area:
            cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(cutout.mask)), 1)
        return cls(max(area, 1) * cutout.scale**2, area / max(cv2.countNonZero(hull), 1))


def find_misfits(silhouettes: Sequence[Silhouette]) -> list[Misfit | None]:
    """Return why each item is a poor example, or None for a good one.

    Each is judged by the spread of the rest, so a class of varied goods keeps its variety.
    """
    if len(silhouettes) < _MIN_ITEMS:
        return [None] * len(silhouettes)
    areas_px, solidities = np.array(silhouettes).T
    sizes = np.log(areas_px)
    # Weighted by diameter, so that the usual item is no scrap even if scraps are the majority.
    usual_size = weighted_median(sizes, areas_px**0.5)
    size_spread = weighted_median(np.abs(sizes - usual_size), areas_px**0.5)
    size_limit = max(_FAR_DEVIATIONS * size_spread, float(np.log(_MIN_AREA_RATIO)))
    is_usual_size = np.abs(sizes - usual_size) <= size_limit
    dents = np.median(solidities[is_usual_size]) - solidities
    dent_limit = max(_FAR_DEVIATIONS * float(np.median(np.abs(dents[is_usual_size]))), _MIN_DENT)

    def misfit(size: float, dent: float) -> Misfit | None:
        if size < usual_size - size_limit:
            return Misfit.SCRAP
        if size > usual_size + size_limit:
            return Misfit.CLUMP
        if dent <= dent_limit:
            return None
        return Misfit.CLUMP if size > usual_size + np.log(_MIN_AREA_RATIO) else Misfit.BAD_CUT

    return list(map(misfit, sizes, dents))


def lesson_specimen(lesson_key: str, item_id: int) -> str:
    """The name of an item that was taught on the belt. It shows which items shared a lesson."""
    return f"lesson {lesson_key} item {item_id}"


def misfits_of_short_lessons(examples: Sequence[Example]) -> list[bool]:
    """Return whether each example of one class is a poor one that its lesson could not tell.

    A lesson of a few items does not show what is usual, so they are judged beside those of all
    the class's lessons.
    """
    matches = (_LESSON_SPECIMEN.fullmatch(example.specimen) for example in examples)
    lessons = {row: match[1] for row, match in enumerate(matches) if match}
    sizes = Counter(lessons.values())
    if min(sizes.values(), default=_MIN_ITEMS) >= _MIN_ITEMS:
        return [False] * len(examples)
    silhouettes = [Silhouette.of(examples[row].cutout) for row in lessons]
    found = dict(zip(lessons, find_misfits(silhouettes), strict=True))
    return [
        bool(found.get(row)) and sizes[lessons[row]] < _MIN_ITEMS for row in range(len(examples))
    ]
