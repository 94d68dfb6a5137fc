"""What is known of the goods, from the recipe and from those that have gone by."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter

from sorter.detection.blobs import Blob
from sorter.detection.grid import CELLS_PER_SMALLEST_ITEM, Grid
from sorter.detection.tracks import Track

_STAIN_CONTRAST = 3.5
_BAR_SPAN, _BAR_WIDTH = 0.85, 0.1  # of the view, and of its length
_REMEMBERED = 32
_OUTVOTED = 4  # so many counted items to each in view, and these can hardly move the middle
_SCRAP = 1 / 10  # of the usual item's weight of evidence


class Goods:
    """Tells items from scraps of noise, print and dirt, which are far slighter than the usual one.

    A crisp little thing that rides along alone is an item all the same.
    """

    def __init__(self, grid: Grid, min_item_px: int | None, takes_specks: bool) -> None:
        self._least_area = 0.7 * (min_item_px or CELLS_PER_SMALLEST_ITEM * grid.cell_px) ** 2
        self._view = grid.covered
        self._takes_specks = takes_specks and min_item_px is None
        self._counted: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED)
        self._ranked: list[tuple[float, float]] = []  # the same: roots of weights, and areas
        self._is_weighed = False
        self.usual_weight = self.usual_area = 0.0
        self.taught_area = math.inf  # of the smallest

    @property
    def least_weight(self) -> float:
        return min(_SCRAP * self.usual_weight, self.taught_area / 2)

    def note(self, track: Track) -> None:
        self._counted.append((math.sqrt(track.weight), track.blob.area))
        self._ranked, self._is_weighed = sorted(self._counted), False

    def weigh(self, tracks: Sequence[Track]) -> None:
        """The usual item is the one in the middle of all the evidence, not of all the things."""
        if self._is_weighed and len(self._ranked) > _OUTVOTED * len(tracks):
            return
        self._is_weighed = True
        ranked = self._ranked + [(math.sqrt(t.weight), t.blob.area) for t in tracks if t.is_riding]
        if ranked:
            ranked.sort()
            sums = list(accumulate(map(itemgetter(0), ranked)))
            root, self.usual_area = ranked[bisect_left(sums, 0.6 * sums[-1])]
            self.usual_weight = root * root

    def is_bar(self, blob: Blob) -> bool:
        """A seam, a cleat or the gap between two rollers: thin, and right across the view."""
        _, _, width, height = self._view
        span = max((blob.right - blob.left) / width, (blob.bottom - blob.top) / height)
        is_thin = blob.area < _BAR_WIDTH * (span * min(width, height)) ** 2
        return span > _BAR_SPAN and is_thin and blob.fill > 0.85

    def stands_alone(self, track: Track) -> bool:
        """Whether it is an item even right beside a far larger one."""
        area = track.blob.area
        is_large = self._takes_specks or area >= 4 * self._least_area
        return area >= 0.7 * self.taught_area or (track.is_crisp and is_large)

    def is_item(self, track: Track) -> bool:
        blob = track.blob
        if not track.is_riding or self.is_bar(blob):
            return False
        is_plain = blob.area * (blob.contrast - 1) >= self._least_area * (3 - 2 * track.steadiness)
        if (
            blob.area >= self._least_area
            and is_plain
            and track.weight >= self.least_weight * (2 - track.steadiness)
        ):
            return True
        if self._takes_specks and blob.area < self._least_area:  # too few cells to have a shape
            return blob.contrast > 2 and track.steadiness > 0.3
        is_stain = blob.contrast < _STAIN_CONTRAST and blob.area < 4 * self._least_area
        return track.is_crisp and blob.area >= self._least_area and not is_stain
