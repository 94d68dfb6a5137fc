"""Which way the belt runs, and positions measured along it."""

from collections.abc import Sequence
from typing import get_args

from sorter.core.pictures import Blob, Box
from sorter.core.settings.belt import Direction
from sorter.detection.tracks import Track

_DIRECTIONS: tuple[Direction, ...] = get_args(Direction)  # right, left, down, up
_MEMORY_VIEWS = 3  # a jog backwards shorter than this does not turn the belt round
_DOUBTFUL_STEP = 0.002  # of the view


class Flow:
    """Along the belt, 0 is the middle of the view and positive is downstream."""

    def __init__(self, direction: Direction, view: Box) -> None:
        self.direction = direction
        self.axis, backwards = divmod(_DIRECTIONS.index(direction), 2)
        self.sign = -1 if backwards else 1
        self.length_px = view[2 + self.axis]
        self._middle_px = view[self.axis] + self.length_px / 2

    def along(self, x: float, y: float) -> float:
        return self.sign * ((y if self.axis else x) - self._middle_px)

    def across(self, x: float, y: float) -> float:
        return x if self.axis else y

    def extent(self, blob: Blob) -> tuple[float, float]:
        """Its back and its front."""
        one, other = self.along(blob.left, blob.top), self.along(blob.right, blob.bottom)
        return (one, other) if self.sign > 0 else (other, one)

    def shift(self, along_px: float) -> tuple[float, float]:
        return (0.0, self.sign * along_px) if self.axis else (self.sign * along_px, 0.0)


class DirectionFinder:
    """Finds the direction in which items have travelled furthest."""

    def __init__(self, view: Box, given: Direction | None) -> None:
        self._view, self._is_given = view, given is not None
        self._view_px = max(view.width, view.height)
        self._run_px = [0.0, 0.0]
        self.flow = Flow(given, view) if given else None

    def update(self, moved: tuple[float | None, float | None], tracks: Sequence[Track]) -> None:
        if self._is_given or not any(t.travelled and t.seen_frames > 2 for t in tracks):
            return
        most_px, flow = _MEMORY_VIEWS * self._view_px, self.flow
        is_sure = flow and flow.sign * self._run_px[flow.axis] >= most_px
        if flow and is_sure and flow.sign * (moved[flow.axis] or 0) >= 0:
            return
        # The edges of a blob that is cut off or changing shape jump about.
        is_sound = flow is None or any(track.is_steady and track.travelled for track in tracks)
        step_px = most_px if is_sound else _DOUBTFUL_STEP * self._view_px
        for axis in (0, 1):
            run_px = self._run_px[axis] + min(max(moved[axis] or 0.0, -step_px), step_px)
            self._run_px[axis] = min(max(run_px, -most_px), most_px)
        axis = int(abs(self._run_px[1]) > abs(self._run_px[0]))
        # Items that always drift a little sideways must not add up to a new direction.
        is_clear = abs(self._run_px[axis]) > 1.5 * abs(self._run_px[1 - axis])
        direction = _DIRECTIONS[2 * axis + (self._run_px[axis] < 0)]
        is_new = self.flow is None or self.flow.direction != direction
        if is_new and is_clear and abs(self._run_px[axis]) > 0.015 * self._view_px:
            self.flow = Flow(direction, self._view)
