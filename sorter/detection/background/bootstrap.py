"""Bootstraps a new background model, whose first frame may have had goods in it.

Goods that are in the model, but have left the picture, are called ghosts. The constants were
chosen by trial.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.checkpoint import Checkpoint
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.detection.background.backdrop import backdrop_between
from sorter.detection.background.belt_model import BeltModel
from sorter.detection.background.subtraction import CHANGED, Change
from sorter.detection.finding import finder

_LOOKS = 150  # in which something changes; after that, only the running median learns
_FIRST_RATE = 0.3  # the share of the way that a cell moves to the picture in one look
_LOOKS_AT_FIRST_RATE = 15  # the rate then falls, so that a belt's pattern averages out
_MIN_CHANGED_SHARE = 0.01  # of the view; a belt that stands still shows nothing new
_PROOF_LOOKS = 5  # in a row, in which a cell must agree with the model to be left alone
_NEAR = np.ones((3, 3), np.uint8)
_AROUND = np.ones((7, 7), np.uint8)


class _Ghosts(NamedTuple):
    cells: Pixels  # 1 where the model may still hold goods
    belt: Floats  # a guess at what lies under them


class Bootstrap:
    """Makes a new model follow the picture quickly, wherever the finder sees belt.

    A cell that has agreed with the model for some looks is right, and is left alone from then on,
    so that an item which the finder misses is not learnt as belt.
    """

    def __init__(self, model: BeltModel) -> None:
        self._model, self._looks = model, 0
        self._agreed_looks: Pixels = np.zeros_like(model.occupied)
        self._ghosts: _Ghosts | None = None

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore how far it has got. Ghosts are found again."""
        self._looks = checkpoint.integer("bootstrap looks", self._looks)
        self._agreed_looks = checkpoint.array("bootstrap agreed looks", self._agreed_looks)

    def update(self, change: Change, labels: Ints) -> None:
        """Learn from one look, whose blobs have these labels."""
        if self._looks >= _LOOKS or change.share < _MIN_CHANGED_SHARE:
            return
        self._looks += 1
        model, has_changed = self._model, change.difference > CHANGED
        # A crowded belt seldom shows, so goods that have moved are first painted over.
        ghosts = self._ghosts = self._ghosts or _ghosts_in(model.bare)
        if cv2.countNonZero(ghosts.cells):
            has_left = ghosts.cells & (cv2.dilate(has_changed.view(np.uint8), _AROUND) > 0)
            if cv2.countNonZero(has_left):
                model.paint(ghosts.belt, has_left)
                self._ghosts = ghosts._replace(cells=ghosts.cells & ~has_left)
        is_belt = cv2.dilate((labels > 0).view(np.uint8), _NEAR) == 0
        is_unproven = self._agreed_looks < _PROOF_LOOKS
        keeps_count = (is_belt & ~has_changed) | ~is_unproven
        self._agreed_looks = (self._agreed_looks + is_unproven) * keeps_count
        rate = _FIRST_RATE * min(1, _LOOKS_AT_FIRST_RATE / self._looks)
        model.blend(change.seen, (is_belt & is_unproven).view(np.uint8), rate)


def _ghosts_in(bare: Pixels) -> _Ghosts:
    """The goods in a new model, found as in a photo: against one plain colour."""
    plain = np.empty_like(bare)
    plain[:] = np.median(bare, axis=(1, 2), keepdims=True)
    is_goods = finder.find(bare, plain, finder.SAME_LIGHT).goods > 0
    cells = np.asarray(cv2.dilate(is_goods.view(np.uint8), _NEAR), np.uint8)
    return _Ghosts(cells, backdrop_between(bare, cells, plain))
