"""A camera that looks along the belt sees its near end run faster than its far end."""

from sorter.detection.blobs import Doubles
from sorter.detection.direction import Flow
from sorter.detection.following import consensus

_STEP = 0.02  # of the speed, from one end of the view to the other; less is not corrected
_STEEPEST = 0.8
_MEMORY, _DOUBT = 0.5, 0.002  # one look at two items a half view apart, a tenth of it run: 0.001


class Perspective:
    """Sets a flow's slope, from items that are in view together, and so ride at one speed."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._together = self._squares = 0.0

    def run_px(self, tracks: Doubles) -> float | None:
        """How far these tracks say that the belt ran, as seen in the middle of the view."""
        flow, length_px = self._flow, self._flow.length_px
        moved_px, together, squares = consensus(tracks, flow.axis, flow.middle_px, flow.slope)
        if squares > 0:
            kept = 1 / (1 + squares / length_px**4 / _MEMORY)
            self._together = kept * self._together + together / length_px**3
            self._squares = kept * self._squares + squares / length_px**4
            change = min(max(self._together / (self._squares + _DOUBT), -_STEEPEST), _STEEPEST)
            if abs(change - flow.slope * length_px) > _STEP:
                flow.slope = change / length_px
        return flow.sign * moved_px if moved_px == moved_px else None
