"""Counts each item once, as its centre crosses the middle of the view.

Up to two views are cut out of it: one as its front nears the middle, and one as it crosses.
Whatever gets past the middle without being counted is reported as a stray, because a gate could
hit it, or an ejector let it pass. The constants were chosen by trial.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sorter.core.items import Reason, Verdict
from sorter.core.pictures import Cutout
from sorter.detection.counting.counted_places import CountedPlaces
from sorter.detection.counting.item_filter import ItemFilter
from sorter.detection.finding.blobs import Blob, joined
from sorter.detection.tracking.direction import BeltAxes
from sorter.detection.tracking.tracks import Sighting, Track

# Shares of the view's length.
_FIRST_VIEW_SHARE = 0.06  # how near the middle an item's front is for its first view
_LAST_CHANCE_SHARE = 0.25  # how far past the middle an item may still be counted
# Shares of the usual item's area.
_MERGED_AREA_SHARE = 0.3  # a track that grows by more has merged with another
_STRAY_AREA_SHARE = 0.25  # the least uncounted area that is a stray

_FIRST_VIEW_STEPS = 1.5  # on a fast belt, the first view is taken within so many frames' travel
_VIEW_AREA_TOLERANCE = 0.15  # a view further than this from its track's median area was badly cut
_MEDIAN_SIGHTINGS = 9  # the latest, which give that median
_MAX_LOBES = 3  # of one item with a waist, such as a peanut
_RECHECK_GROWTH = 1.2  # a track past the middle is checked again when it grows by this factor
_RELIABLE_STABILITY = 0.8  # above it, a track's earlier sightings say when it crossed

TOUCHING = Verdict(None, reason=Reason.TOUCHING, detail="it touched another item")
CUT_OFF = Verdict(None, reason=Reason.CUT_OFF, detail="it was never wholly in view")


class CountingFrame(NamedTuple):
    """What the counter needs to know of the latest frame, besides its tracks."""

    axes: BeltAxes
    position_px: float  # the belt's
    step_px: float  # the belt's travel since the frame before
    cut_out: Callable[[Sequence[Blob]], Cutout]  # these blobs, as one item
    is_one_item: Callable[[Cutout], bool] | None = None  # given if any taught class has a waist

    def past_middle_px(self, blob: Blob) -> float:
        return self.axes.along(blob.x, blob.y)

    def is_too_late(self, blob: Blob) -> bool:
        """Whether it is too far past the middle to be counted."""
        return self.past_middle_px(blob) > _LAST_CHANCE_SHARE * self.axes.length_px + self.step_px


class Crossing(NamedTuple):
    """An item that has just been counted."""

    tracks: tuple[Track, ...]  # more than one where it was seen in pieces
    blob: Blob
    sighting: Sighting  # the nearest to the middle
    views: tuple[Cutout, ...]  # best first
    refusal: Verdict | None  # why it must not be classified
    is_split: bool = False  # from a clump so small that it may be one item
    unsplit: Cutout | None = None  # that clump, given with the first of its parts


class _View(NamedTuple):
    cutout: Cutout
    blob_area: float


@dataclass(slots=True)
class _Progress:
    """How far the counter has got with one track."""

    views: list[_View] = field(default_factory=list)
    other_lobes: tuple[Track, ...] = ()  # with which it makes one taught item with a waist
    was_seen: bool = False  # since it neared the middle
    is_done: bool = False
    was_too_late: bool = False  # to be counted, which is why it is done
    checked_area: float = 0.0  # its area when it was last checked for uncounted goods
    stray_area: float = 0.0  # of the stray that was last reported for it

    def best_views(self, track: Track) -> tuple[tuple[Cutout, ...], float]:
        """The views that agree with the best, that one first, and the area of its blob.

        The best is the latest one that has the track's usual area.
        """
        if not self.views:
            return (), track.blob.area
        latest = list(track.sightings)[-_MEDIAN_SIGHTINGS:]
        usual_area = statistics.median(sighting.area for sighting in latest)
        ranked = self.views[::-1]
        ranked.sort(key=lambda view: not _is_like(view.blob_area, usual_area))
        best_area = ranked[0].blob_area
        return tuple(v.cutout for v in ranked if _is_like(v.blob_area, best_area)), best_area


class Counter:
    """Turns tracks into crossings and strays."""

    def __init__(self, items: ItemFilter, start_s: float) -> None:
        self._items, self._start_s = items, start_s
        self._progress: dict[Track, _Progress] = {}
        self._counted = CountedPlaces()
        self.strays: list[Blob] = []  # found past the middle and uncounted, at the last update
        self.next_px = math.inf  # the belt's travel until the next track reaches the middle

    def update(self, tracks: Sequence[Track], frame: CountingFrame) -> list[Crossing]:
        """The items that cross in this frame. Also sets `strays` and `next_px`."""
        self.next_px, self.strays = math.inf, []
        known = self._progress
        if list(known) != tracks:  # some have come or gone
            self._progress = {track: known.get(track) or _Progress() for track in tracks}
        crossings, passed = [], []
        for track, progress in self._progress.items():
            if self._needs_stray_check(track, frame):
                passed.append(track)
            if track.displacement is None:
                continue
            if (past_px := frame.past_middle_px(track.blob)) < 0:
                self.next_px = min(self.next_px, -past_px)
            is_due = not progress.is_done and self._is_item_near_middle(track, frame)
            if is_due and (crossing := self._follow(track, frame)):
                crossings.append(crossing)
        for track in passed:
            if track.is_seen and track.blob.area > self.min_stray_area > 0:
                self._check_for_stray(track, frame)
        return crossings

    @property
    def min_stray_area(self) -> float:
        """The area in pixels that something uncounted must exceed to be a stray."""
        return _STRAY_AREA_SHARE * self._items.usual_area

    def add_overlooked(self, patch: Blob, frame: CountingFrame) -> None:
        """Add to `strays` a thing that has no track, unless its place is accounted for already."""
        if self._counted.add(patch, frame.axes, frame.position_px):
            self.strays.append(patch)

    def restart(self, time_s: float) -> None:
        """Count nothing that crossed before this time, as it may have been counted already."""
        self._start_s = time_s

    def forget_places(self) -> None:
        """The belt's positions start afresh, so all that is past the middle becomes a stray.

        What seemed too late by the old direction may now be on its way to the middle.
        """
        self._counted, self.strays = CountedPlaces(), []
        for track, progress in self._progress.items():
            if progress.was_too_late or not progress.is_done:
                lobes = progress.other_lobes
                self._progress[track] = _Progress(other_lobes=lobes, was_seen=bool(lobes))
            progress.checked_area = progress.stray_area = 0.0

    def is_done(self, track: Track) -> bool:
        """Whether it has been counted, or never will be."""
        return track in self._progress and self._progress[track].is_done

    def _is_item_near_middle(self, track: Track, frame: CountingFrame) -> bool:
        """Whether it is an item that moves forward, and its front is near the middle or past it."""
        axes = frame.axes
        _, front_px = axes.extent(track.blob)
        if front_px < -max(_FIRST_VIEW_SHARE * axes.length_px, _FIRST_VIEW_STEPS * frame.step_px):
            return False
        is_forward = (
            track.displacement is not None and axes.sign * track.displacement[axes.axis] > 0
        )
        return is_forward and self._items.is_item(track)

    def _follow(self, track: Track, frame: CountingFrame) -> Crossing | None:
        """Take views of an item near the middle, and count it once its centre has crossed."""
        progress = self._progress[track]
        if track.is_seen and not progress.was_seen:
            progress.other_lobes, progress.was_seen = self._claim_other_lobes(track, frame), True
        pieces = _seen_blobs([track, *progress.other_lobes])
        blob = joined(pieces) if pieces else track.blob
        has_crossed = frame.past_middle_px(blob) >= 0
        own = track, *progress.other_lobes
        occluded = [t for t in self._progress if t.occluded_by is track and t not in own]
        is_occluded = track.occluded_by is not None or any(map(self._items.is_item, occluded))
        is_clear = track.is_seen and track.is_whole and not is_occluded
        if is_clear and (has_crossed or not progress.views):
            progress.views.append(_View(frame.cut_out(pieces), track.blob.area))
        has_picture = progress.views or track.is_seen or track.occluded_by
        if not (has_crossed and has_picture):
            return None
        progress.is_done = True
        return self._count(track, blob, pieces, is_occluded, frame)

    def _count(
        self, track: Track, blob: Blob, pieces: list[Blob], is_occluded: bool, frame: CountingFrame
    ) -> Crossing | None:
        """The crossing of an item whose `pieces` make up `blob`, or None if it is a stray."""
        progress = self._progress[track]
        tracks = track, *progress.other_lobes
        sighting = _sighting_at_middle(track, blob, frame)
        views, viewed_area = progress.best_views(track)
        # The best view may be older than a merge with a neighbour, so look for growth since then.
        gained_area = track.blob.area - viewed_area
        has_merged = gained_area > _MERGED_AREA_SHARE * max(self._items.usual_area, viewed_area)
        # An occluded neighbour has a track of its own, and is counted for its own area.
        own = blob._replace(area=blob.area - gained_area) if has_merged and is_occluded else blob
        progress.was_too_late = frame.is_too_late(blob) or sighting.time_s <= self._start_s
        if progress.was_too_late or not self._counted.add(own, frame.axes, frame.position_px):
            self._report_stray(track, track.blob)
            return None
        if not views or (has_merged and not is_occluded):
            if visible := pieces or _seen_blobs([track.occluded_by or track]):
                views = (frame.cut_out(visible),)
            refusal = TOUCHING if is_occluded or has_merged else CUT_OFF
            return Crossing(tracks, blob, sighting, views, refusal)
        # Two or three items that touch may really be the lobes of one, so they are marked as split.
        parts = [] if progress.other_lobes else self._in_contact_with(track)
        if not 1 < sum(map(self._items.is_item, parts)) <= _MAX_LOBES:
            return Crossing(tracks, blob, sighting, views, None)
        is_first = sum(self._progress[part].is_done for part in parts) == 1
        unsplit = frame.cut_out(_seen_blobs(parts)) if is_first else None
        return Crossing(tracks, blob, sighting, views, None, is_split=True, unsplit=unsplit)

    def _clump_of(self, track: Track) -> list[Track]:
        """The tracks whose blobs touch each other, this one included. Empty if it lies alone."""
        clump = track.is_seen and track.blob.clump
        return [t for t in self._progress if clump and t.is_seen and t.blob.clump == clump]

    def _in_contact_with(self, track: Track) -> list[Track]:
        """This track and all that touch it, whether the finder parts them in this frame or not.

        The finder may be undecided about a waist, and part it in some frames only.
        """
        visible = track.occluded_by or track
        clump = self._clump_of(visible) or [visible]
        return clump + [other for other in self._progress if other.occluded_by in clump]

    def _claim_other_lobes(self, track: Track, frame: CountingFrame) -> tuple[Track, ...]:
        """The tracks with which it makes one taught item with a waist. They are marked as done."""
        if frame.is_one_item is None:
            return ()
        others = [t for t in self._in_contact_with(track) if t is not track and not self.is_done(t)]
        others.sort(key=lambda t: math.hypot(t.blob.x - track.blob.x, t.blob.y - track.blob.y))
        nearest = others[: _MAX_LOBES - 1]
        for lobes in dict.fromkeys([tuple(nearest), *((other,) for other in nearest)]):
            if lobes and frame.is_one_item(frame.cut_out(_seen_blobs([track, *lobes]))):
                for lobe in lobes:
                    self._progress[lobe].is_done = True
                return lobes
        return ()

    def _needs_stray_check(self, track: Track, frame: CountingFrame) -> bool:
        """Whether it is past counting, and is unchecked or has grown since it was checked."""
        progress = self._progress[track]
        if track.blob.area <= _RECHECK_GROWTH * progress.checked_area:
            return False
        back_px, _ = frame.axes.extent(track.blob)
        return frame.is_too_late(track.blob) or (progress.is_done and back_px > 0)

    def _check_for_stray(self, track: Track, frame: CountingFrame) -> None:
        """Report a clump as a stray if it covers more than the items that were counted in it."""
        clump = self._clump_of(track) or [track]
        blobs = [t.blob for t in clump if self.is_done(t) or frame.is_too_late(t.blob)]
        self._progress[track].checked_area = track.blob.area
        uncounted_area = self._counted.uncounted_area(blobs, frame.axes, frame.position_px)
        if uncounted_area > self.min_stray_area:
            self._report_stray(track, joined(blobs))

    def _report_stray(self, track: Track, stray: Blob) -> None:
        """Add it to `strays`, unless this track was reported before and has not grown since."""
        progress = self._progress[track]
        if stray.area > _RECHECK_GROWTH * progress.stray_area:
            progress.stray_area = stray.area
            self.strays.append(stray)


def _seen_blobs(tracks: Sequence[Track]) -> list[Blob]:
    return [track.blob for track in tracks if track.is_seen]


def _is_like(area: float, other_area: float) -> bool:
    return abs(area / other_area - 1) <= _VIEW_AREA_TOLERANCE


def _sighting_at_middle(track: Track, blob: Blob, frame: CountingFrame) -> Sighting:
    """When and where an item was nearest the middle. The track may be one piece of `blob`."""
    axes, step_px = frame.axes, frame.step_px
    dx, dy = blob.x - track.blob.x, blob.y - track.blob.y
    first, now = track.sightings[0], track.sightings[-1]
    frames_ago = round(frame.past_middle_px(blob) / step_px) if step_px > 0 else 0
    was_followed_across = track.stability > _RELIABLE_STABILITY and axes.along(first.x, first.y) < 0
    if frames_ago <= 1 or was_followed_across:
        nearest = min(track.sightings, key=lambda seen: abs(axes.along(seen.x + dx, seen.y + dy)))
        return nearest._replace(x=nearest.x + dx, y=nearest.y + dy)
    # It was found late and its earlier outlines say little, so go back at the belt's speed.
    back_x, back_y = axes.shift(frames_ago * step_px)
    frame_s = (now.time_s - first.time_s) / max(now.frame_index - first.frame_index, 1)
    return Sighting(
        now.frame_index - frames_ago, now.time_s - frames_ago * frame_s,
        blob.x - back_x, blob.y - back_y, blob.area,
    )  # fmt: skip
