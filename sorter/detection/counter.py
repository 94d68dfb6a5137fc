"""Counts each item once, as it crosses the middle, with the best views there were of it."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sorter.core.items import Reason, Verdict
from sorter.core.pictures import Cutout, Frame
from sorter.detection.belt.matte import Placed
from sorter.detection.direction import Flow
from sorter.detection.shape import lobes
from sorter.detection.tracks import Sighting, Track

_FIRST_VIEW = 0.06  # of the view: how near the middle an item's front is for its first view
_USUAL_AREA = 0.15  # a view further than this from the track's median area was badly cut
_LEAST_FRAMES = 3

TOUCHING = Verdict(None, reason=Reason.TOUCHING, detail="it touched another item")
CUT_OFF = Verdict(None, reason=Reason.CUT_OFF, detail="it was never wholly in view")


class Crossing(NamedTuple):
    track: Track
    sighting: Sighting  # the nearest to the middle
    views: tuple[Cutout, ...]  # best first
    refusal: Verdict | None  # why it must not be classified
    sharing: int = 1  # items in the views


@dataclass(slots=True)
class _Progress:
    views: list[tuple[float, Cutout]] = field(default_factory=list)  # with the blob's area
    was_seen: bool = False
    is_done: bool = False
    is_clump: bool = False
    next_look_px: float = -math.inf  # belt position


class _Counted(NamedTuple):
    at_px: float  # the belt's position when it was in the middle
    across_px: float
    radius_px: float


class Counter:
    """`is_one_item` says whether a view with a waist shows a single item of a waisted class."""

    def __init__(
        self, view: Callable[[Frame, Track], Placed], is_one_item: Callable[[Cutout], bool]
    ) -> None:
        self._view, self._is_one_item = view, is_one_item
        self._progress: dict[Track, _Progress] = {}
        self._counted: deque[_Counted] = deque()
        self.strays: list[Track] = []  # past the middle without having been seen to cross it

    def update(
        self,
        frame: Frame,
        tracks: Sequence[Track],
        flow: Flow,
        position_px: float,
        step_px: float,
    ) -> list[Crossing]:
        self.strays = []
        known, self._progress = self._progress, {}
        while self._counted and abs(position_px - self._counted[0].at_px) > flow.length_px:
            self._counted.popleft()
        near_px = -max(_FIRST_VIEW * flow.length_px, 1.5 * step_px)
        crossings = []
        for track in tracks:
            progress = self._progress[track] = known.get(track) or _Progress()
            if track.parent:
                self._inherit(track, track.parent, known.get(track.parent))
            if progress.is_done or not track.travelled or track.seen_frames < _LEAST_FRAMES:
                continue
            if flow.extent(track.blob)[1] >= near_px:
                crossings += self._advance(frame, track, progress, flow, position_px)
        return crossings

    def _inherit(self, track: Track, parent: Track, past: _Progress | None) -> None:
        """Two that were one both start afresh; what is counted stays counted by its place."""
        if past and not past.is_done:
            past.views.clear()
            past.is_clump = False
            track.born, track.travelled = parent.born, parent.travelled
            track.seen_frames = parent.seen_frames

    def _advance(
        self, frame: Frame, track: Track, progress: _Progress, flow: Flow, position_px: float
    ) -> list[Crossing]:
        blob = track.blob
        has_crossed = flow.along(blob.x, blob.y) >= 0
        if has_crossed and flow.along(*track.born) > 0:
            progress.is_done = True
            self.strays.append(track)
            return []
        placed = None
        if progress.is_clump:
            wants_view = position_px >= progress.next_look_px
        else:
            wants_view = (
                has_crossed or not progress.was_seen or (track.whole and not progress.views)
            )
        if track.numbers and wants_view:
            placed, progress.was_seen = self._view(frame, track), True
            centres = lobes(placed.cutout.mask)
            if len(centres) > 1 and (progress.is_clump or not self._is_one_item(placed.cutout)):
                progress.is_clump = True
                return self._count_lobes(track, progress, placed, centres, flow, position_px)
            progress.is_clump = False
            if track.whole:
                progress.views.append((blob.area, placed.cutout))
        if progress.is_clump or not has_crossed or not (progress.views or placed):
            return []

        progress.is_done = True
        radius_px = math.sqrt(blob.area / math.pi)
        if not self._is_new(blob.x, blob.y, radius_px, flow, position_px):
            self.strays.append(track)
            return []
        nearest = min(track.path, key=lambda seen: abs(flow.along(seen.x, seen.y)))
        if not progress.views and placed:
            return [Crossing(track, nearest, (placed.cutout,), CUT_OFF)]
        usual_area = statistics.median(seen.area for seen in list(track.path)[-9:])
        ranked = progress.views[::-1]
        ranked.sort(key=lambda view: abs(view[0] / usual_area - 1) > _USUAL_AREA)
        views = [cutout for area, cutout in ranked if abs(area / ranked[0][0] - 1) <= _USUAL_AREA]
        return [Crossing(track, nearest, tuple(views), TOUCHING if track.met_another else None)]

    def _count_lobes(
        self,
        track: Track,
        progress: _Progress,
        placed: Placed,
        centres: Sequence[tuple[float, float]],
        flow: Flow,
        position_px: float,
    ) -> list[Crossing]:
        """Each bulge of a clump is an item, counted as it crosses."""
        cutout, now = placed.cutout, track.path[-1]
        radius_px = math.sqrt(track.blob.area / len(centres) / math.pi)
        is_first_look = progress.next_look_px == -math.inf
        behind_px = math.inf if is_first_look else radius_px + position_px - progress.next_look_px
        wait_px, crossings = radius_px / 2, []
        for column, row in centres:
            x = placed.left_px + (column + 0.5) * cutout.scale
            y = placed.top_px + (row + 0.5) * cutout.scale
            along_px = flow.along(x, y)
            if along_px < 0:
                wait_px = min(wait_px, -along_px)
            elif along_px <= behind_px and self._is_new(x, y, radius_px, flow, position_px):
                sighting = now._replace(x=x, y=y)
                crossings.append(Crossing(track, sighting, (cutout,), TOUCHING, len(centres)))
        progress.next_look_px = position_px + wait_px
        progress.views.clear()
        track.met_another = True
        progress.is_done = flow.extent(track.blob)[0] > 0
        return crossings

    def _is_new(self, x: float, y: float, radius_px: float, flow: Flow, position_px: float) -> bool:
        """Whether no item has been counted at this place on the belt. If so, one now is."""
        new = _Counted(position_px - flow.along(x, y), flow.across(x, y), radius_px)
        for old in self._counted:
            apart_px = math.hypot(new.at_px - old.at_px, new.across_px - old.across_px)
            if apart_px < min(old.radius_px, new.radius_px):
                return False
        self._counted.append(new)
        return True
