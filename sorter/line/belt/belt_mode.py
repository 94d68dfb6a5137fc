"""Items ride past the camera, and are followed to their gates.

`BeltMode.look` handles one frame: the detector finds what crosses the middle of the view, the
judge decides each item, and the planner times its pulse.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary, WeakSet

from sorter.core.checkpoint import Checkpoint
from sorter.core.clock import Clock
from sorter.core.items import Item, ItemResult, Reason, Size, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Frame
from sorter.core.settings import Settings
from sorter.detection.counting.counter import TOUCHING, Crossing
from sorter.detection.detector import Detector
from sorter.detection.finding.blobs import MIN_CONFIDENCE, Blob
from sorter.detection.tracking.tracks import Track
from sorter.line.belt.area_check import AreaCheck
from sorter.line.belt.dust import DustCheck
from sorter.line.belt.placed import PLACED, PlacedCheck
from sorter.line.deciding.answers import LONGEST_WAIT_S, TOO_SLOW, Answer, PendingAnswer
from sorter.line.deciding.judge import Judge, Observation
from sorter.line.frame_faults import MAX_FRAME_GAP_S, STALL_S, WARNING_S
from sorter.line.interlock import Interlock
from sorter.line.lens_check import LensCheck
from sorter.line.outputs.pulse_groups import PulseGroups
from sorter.line.planning.belt_history import BeltState
from sorter.line.planning.body import Body
from sorter.line.planning.planner import Planner
from sorter.line.views import Outline
from sorter.recognition.size import measure_size

POSITION_LOST = "the belt's position was lost"
NO_MOTION = "pulses were cancelled because nothing showed the belt's motion"
ENCODER_OFF = "the encoder and the picture differ"

_ENCODER_WARNING_SHARE = 0.035  # a third of the difference that is a fault
_STALL_REACTION_FRAMES = 3  # from an exposure until the next is missed and `ready` has dropped
_MIN_STALL_S = 0.1  # a busy computer can be this late with a frame, so it is never a fault
_VIEW_FAULT_DELAY_S = 3.0  # the longest from losing the view to the fault that says so
_STOPPED_PX_S = 1  # a slower belt would never carry its items to their gates after a recording
_STANDING_S = 0.3  # a thing that is in view this long without travelling stands still; by trial


@dataclass(slots=True)
class _Undecided:
    """An item that has crossed the middle of the view, and waits for recognition's answer."""

    seen: Observation
    body: Body
    tracks: Sequence[Track]
    answer: PendingAnswer


class BeltMode:
    """The part of a `Line` that only a belt has."""

    is_busy = False  # a belt can always be fed

    def __init__(
        self,
        settings: Settings,
        judge: Judge,
        interlock: Interlock,
        gates: PulseGroups,
        clock: Clock,
    ) -> None:
        self._settings, self._judge, self._interlock = settings, judge, interlock
        self._clock = clock
        self.detector: Detector | None = None  # None until `start`
        self.encoder: tuple[float, float] | None = None  # a time, and the position in mm then
        self.keep_measuring = False  # follow the belt even while nothing is on it
        self._planner = Planner(settings, gates, clock, interlock.note_escape)
        self._area_check = AreaCheck()
        self._dust_check = DustCheck()
        self._lens_check = LensCheck(settings.belt)
        self._placed_check: PlacedCheck | None = PlacedCheck()  # until an item has ridden past
        self._undecided: deque[_Undecided] = deque()  # in the order in which they crossed
        self._decided: list[Item] = []  # not yet collected
        self._counted_tracks: WeakSet[Track] = WeakSet()
        self._verdicts: WeakKeyDictionary[Track, tuple[int, Verdict]] = WeakKeyDictionary()
        self._last_body: Body | None = None  # of the item that was counted last
        self._is_position_lost = False
        self._pulses_lost_s = -math.inf  # when a lost position last cancelled pulses

    @property
    def _mm_per_px(self) -> float:
        return self._settings.belt.mm_per_px or 1.0

    @property
    def _may_fire(self) -> bool:
        return self._interlock.stopped_by is None

    # Handling one frame.

    def start(self, frame: Frame) -> None:
        """Learn the belt from this first frame."""
        program, has_ejector = self._judge.program, self._settings.reject_gate is not None
        goods = program.goods if program else None
        self.detector = Detector(self._settings.belt, frame, goods, has_ejector)
        self._distrust_view()
        self._interlock.check(self.detector.view_fault)

    def look(self, frame: Frame, interval_s: float) -> None:
        """Handle a frame that came `interval_s` after the last."""
        detector, planner = self.detector, self._planner
        assert detector
        # A replayed clip skips just the frames that the live line skipped.
        can_skip = frame.recorded_as is None and detector.can_skip(frame.time_s, interval_s)
        if can_skip or frame.recorded_as == "skipped":
            self._decide_answered()
            return
        since_look_s = frame.time_s - detector.time_s
        planner.stream_timing.jitter_s = frame.jitter_s

        # 1. See the belt, and decide whether the gates may fire.
        crossings = self._detect(frame, detector)
        self._check_faults(detector)
        self._follow_belt(detector, crossings)
        if self._may_fire:
            planner.resume()

        # 2. Give the planner all that has crossed the middle of the view, counted or not.
        for crossing in crossings:
            self._count(frame, crossing, detector)
        self._decide_answered()
        self._add_strays(detector)
        if self._placed_check:
            tracks = detector.motion.tracker.tracks
            self._placed_check.update(tracks, frame.time_s, detector.grid.cell_px)

        # 3. Send the pulses that are due.
        if detector.motion.odometer.is_known:
            planner.plan(since_look_s, lambda: self._uncounted_bodies(detector))
        planner.ejector.purge.note_ready(self._interlock.is_ready)
        if self._may_fire:
            planner.run_purge(since_look_s)

    def collect(self) -> tuple[list[Item], list[ItemResult]]:
        """What was decided, and what was finished, since the last call."""
        decided, self._decided = self._decided, []
        return decided, self._planner.collect()

    def _detect(self, frame: Frame, detector: Detector) -> list[Crossing]:
        """Run the detector, and return the items that crossed the middle of the view."""
        planner, odometer = self._planner, detector.motion.odometer
        is_in_use = planner.needs_position or planner.ejector.purge.is_running or self._undecided
        wants_position = bool(is_in_use) or self.keep_measuring
        crossings = detector.look(frame, self._encoder_mm(frame.time_s, detector), wants_position)
        # A new odometer means a new direction, along which the old positions mean nothing.
        if detector.motion.odometer is not odometer or not odometer.is_known:
            self._lose_position()
        return crossings

    def _encoder_mm(self, time_s: float, detector: Detector) -> float | None:
        """The encoder's position at this time, if it has a recent reading."""
        if self.encoder is None:
            return None
        read_s, position_mm = self.encoder
        speed_mm_s = detector.motion.odometer.speed_px_s * self._mm_per_px
        is_recent = abs(time_s - read_s) <= MAX_FRAME_GAP_S
        return position_mm + speed_mm_s * (time_s - read_s) if is_recent else None

    def _check_faults(self, detector: Detector) -> None:
        """Give the interlock what is wrong with the view. It cancels the pulses if it must."""
        dust_fault = self._dust_check.fault(detector.view_check.correction)
        self._interlock.check(detector.fault, dust_fault)
        if detector.view_fault and detector.time_s - self._pulses_lost_s < _VIEW_FAULT_DELAY_S:
            self._pulses_lost_s = -math.inf  # the view was lost, and the belt is not to blame

    def _follow_belt(self, detector: Detector, crossings: Sequence[Crossing]) -> None:
        """Tell the planner where the belt is, if that is known."""
        motion = detector.motion
        if not motion.odometer.is_known:
            # The gates may have come to rest in this very look, after the position was lost.
            self._planner.ejector.lose_position()
            if any(map(_is_standing, motion.tracker.tracks)):
                self._planner.ejector.purge.note_standing_goods()
            return
        self._planner.follow(self._belt_state(detector, detector.time_s))
        if self._is_position_lost and motion.axes:
            # What crossed while the position was lost has no body, yet pulses must avoid it.
            self._is_position_lost = False
            crossing_now = {track for crossing in crossings for track in crossing.tracks}
            for track in motion.tracker.tracks:
                if detector.counter.is_done(track) and track not in crossing_now:
                    body = self._body(track.blob, detector)
                    self._planner.add_obstacle(body)
                    if track in self._counted_tracks:
                        self._area_check.add(body, track.blob.area)

    def _count(self, frame: Frame, crossing: Crossing, detector: Detector) -> None:
        """Give an item that crossed the middle its place on the belt, and start to recognise it."""
        at, area_px = crossing.sighting, crossing.blob.area
        seen = Observation(
            at.frame_index,
            at.time_s,
            (at.x, at.y),
            crossing.views,
            self._size(crossing, detector),
            crossing.is_split,
            crossing.unsplit,
        )
        body = self._last_body = self._body(crossing.blob, detector)
        body.is_undecided = True
        is_large = self._area_check.may_be_several(area_px)
        body.may_be_several = is_large or crossing.refusal is not None
        self._area_check.add_item(body, area_px)
        self._planner.add_obstacle(body)
        self._counted_tracks.update(crossing.tracks)
        answer = self._recognise(frame, crossing, body, detector)
        self._undecided.append(_Undecided(seen, body, crossing.tracks, answer))
        if not detector.motion.odometer.is_known:
            self._lose_position()

    def _recognise(
        self, frame: Frame, crossing: Crossing, body: Body, detector: Detector
    ) -> PendingAnswer:
        """Start to recognise an item, unless it is rejected already. Also test it for dust."""
        if crossing.refusal:
            return PendingAnswer(Answer(crossing.refusal))
        self._placed_check = None
        program, views = self._judge.program, crossing.views
        # Working on an item that cannot be in time would make the next ones late too.
        if (wait_s := self._judge.answers.wait_s) and self._planner.is_due(body, wait_s):
            return PendingAnswer(Answer(TOO_SLOW))
        if program and program.decider.method is Method.PAPER:
            views = detector.paper_views(frame, crossing.blob)
        answer = self._judge.ask(views)
        if program and program.decider.method is Method.COMBINED:
            quick = program.quick_decider
            verdict, _ = quick.decide(views) if program.is_slow else answer.take()
            self._dust_check.update(views[0], verdict, detector.view_check.correction(), quick)
        return answer

    def _decide_answered(self) -> None:
        """Decide, in order, the items that have their answer or can wait no longer for it."""
        while self._undecided:
            first = self._undecided[0]
            if not (first.answer.is_ready or self._is_overdue(first)):
                return
            self._decide_first(self._interlock.stopped_by)

    def _is_overdue(self, first: _Undecided) -> bool:
        """Whether the first item has waited too long, or holds up one whose pulse is due."""
        has_waited = self._clock() - first.seen.time_s > LONGEST_WAIT_S
        return has_waited or any(self._planner.is_due(one.body) for one in self._undecided)

    def _decide_all(self, stopped_by: str | None) -> None:
        """Decide every waiting item now, answered or not."""
        while self._undecided:
            self._decide_first(stopped_by)

    def _decide_first(self, stopped_by: str | None) -> None:
        """Decide the first waiting item, which is rejected if it has no answer, and plan it."""
        first = self._undecided.popleft()
        decision = self._judge.decide(first.seen, first.answer.take(), self._interlock.fault)
        item = decision.item
        self._verdicts.update(dict.fromkeys(first.tracks, (item.id, item.verdict)))
        self._planner.add(decision, first.body, stopped_by)
        self._decided.append(item)
        if self.detector:
            self._lens_check.add_from_belt(item, first.tracks[0], self.detector)

    def _add_strays(self, detector: Detector) -> None:
        """Tell the planner of what has passed the middle of the view uncounted."""
        can_be_timed = self._may_fire and detector.motion.odometer.is_known
        for blob in self._strays(detector):
            self._judge.totals.uncounted += 1
            body = self._body(blob, detector)
            body.may_be_several = True
            self._area_check.add(body, blob.area)
            self._planner.add_stray(body, can_be_timed)

    def _strays(self, detector: Detector) -> Iterator[Blob]:
        """The blobs that the counter missed.

        With an ejector, a blob past the middle is a stray too if it is larger than all that was
        counted in it.
        """
        yield from detector.counter.strays
        motion = detector.motion
        if not (self._settings.reject_gates and motion.axes and motion.odometer.is_known):
            return
        for track in motion.tracker.tracks:
            blob = track.blob
            back_px, _ = motion.axes.extent(blob)
            if not track.is_seen or back_px <= 0 or blob.border:
                continue
            if track in self._counted_tracks or detector.item_filter.is_item(track):
                body = self._body(blob, detector)
                if not self._area_check.is_accounted_for(body, blob.area):
                    yield blob

    def _uncounted_bodies(self, detector: Detector) -> Iterator[Body]:
        """The items in view that have not been counted, which pulses must keep clear of too."""
        for track in detector.motion.tracker.tracks:
            if detector.item_filter.is_item(track) and track not in self._counted_tracks:
                body = self._body(track.blob, detector)
                body.is_undecided = not detector.counter.is_done(track)
                yield body

    # From pixels to millimetres.

    def _size(self, crossing: Crossing, detector: Detector) -> Size:
        """The item's size. Of one that touches another, only the area is known."""
        size = measure_size(crossing.views[0], self._settings.belt.mm_per_px, detector.lens)
        if crossing.refusal is not TOUCHING:
            return size
        diameter_px = 2 * math.sqrt(crossing.blob.area / math.pi)
        return Size(diameter_px, diameter_px, crossing.blob.area, size.mm_per_px)

    def _body(self, blob: Blob, detector: Detector) -> Body:
        """The patch of belt that a blob of the last look covers."""
        axes, scale = detector.motion.axes, self._mm_per_px
        assert axes is not None
        blob = detector.undistorted(blob)
        back_px, front_px = axes.extent(blob)
        position_px = detector.motion.odometer.position_px
        middle_px = axes.across(*detector.size_px) / 2
        low_px = axes.across(blob.left, blob.top) - middle_px
        high_px = axes.across(blob.right, blob.bottom) - middle_px
        return Body(
            front_mm=(position_px - front_px) * scale,
            back_mm=(position_px - back_px) * scale,
            across_mm=(low_px * scale, high_px * scale),
        )

    def _belt_state(self, detector: Detector, time_s: float) -> BeltState:
        """The belt at this time, if it has kept its speed since the last look."""
        odometer, scale = detector.motion.odometer, self._mm_per_px
        position_px = odometer.position_px + odometer.speed_px_s * (time_s - detector.time_s)
        return BeltState(time_s, position_px * scale, odometer.speed_px_s * scale)

    # Interruptions.

    def cancel_pending_pulses(self, note: str) -> None:
        """No gate may fire, for this reason."""
        self._planner.cancel_pending_pulses(note)
        self._decide_all(stopped_by=note)
        self._planner.ejector.purge.note_ready(self._interlock.is_ready)
        if (fault := self._interlock.fault) and fault.stops_gates:
            self._distrust_view()
            self._planner.ejector.note_unseen_run()

    def finish(self, note: str) -> None:
        """The line is stopping."""
        self.cancel_pending_pulses(note)

    def skip_to(self, time_s: float) -> None:
        """The frames had a long gap, or their clock jumped. What happened before is unknown."""
        assert self.detector
        self._check_faults(self.detector)
        self._note_lost_pulses()
        self.detector.lose_sight(time_s)
        self.cancel_pending_pulses(POSITION_LOST)  # the gates had none for most of the gap
        self._distrust_view()
        self._planner.ejector.note_unseen_run()
        self._lose_position()

    def reset_background(self) -> None:
        """Forget the belt's look and its position. The next frame starts a new detector."""
        self._decide_all(self._interlock.stopped_by)
        self._distrust_view()
        self._forget_places("the belt was learnt anew")
        self.detector = None

    def _lose_position(self) -> None:
        """Give up all that is held by its place on the belt, as the odometer has lost count."""
        self._decide_all(self._interlock.stopped_by)
        self._note_lost_pulses()
        self._is_position_lost = True
        self._forget_places(POSITION_LOST)

    def _note_lost_pulses(self) -> None:
        """Start the warning that nothing shows the belt's motion, if pulses are lost for that."""
        if self._planner.needs_position and self.detector and not self.detector.view_fault:
            self._pulses_lost_s = self.detector.time_s

    def _forget_places(self, note: str) -> None:
        """Drop every body. The items in flight are cancelled with this note."""
        self._last_body = None
        self._area_check.forget_places()
        self._planner.lose_position(note, self._may_fire)

    def _distrust_view(self) -> None:
        """Have the ejector purge all that is in view now."""
        if self.detector:
            region, axes = self.detector.grid.region, self.detector.motion.axes
            length_px = axes.length_px if axes else max(region.width, region.height)
            self._planner.ejector.distrust_view(length_px * self._mm_per_px)

    # Changes from outside.

    def note_new_program(self) -> None:
        """Recognise the waiting items again: the old classes may mean nothing to the new routes."""
        self._dust_check = DustCheck()
        for item in self._undecided:
            if item.answer.take().verdict.reason not in (Reason.TOUCHING, Reason.CUT_OFF):
                item.answer = self._judge.ask(item.seen.views)

    def configure(self, settings: Settings) -> None:
        """Take new settings. The caller has cancelled what was in flight."""
        self._settings = settings
        self._lens_check.configure(settings.belt)
        self._planner.configure(settings)

    def run_on(self, time_s: float, step_s: float) -> bool:
        """Plan on with no frame, as if the belt kept its speed. False if there is no need to."""
        detector = self.detector
        if not (detector and self._planner.needs_position):
            return False
        if detector.motion.odometer.speed_px_s <= _STOPPED_PX_S:
            return False
        self._planner.follow(self._belt_state(detector, time_s))
        self._planner.plan(step_s, in_view=lambda: ())
        return True

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore what has been learnt about the goods and the belt."""
        for part in (self._planner, self._area_check, self._dust_check):
            part.save_or_restore(checkpoint)

    # Status.

    @property
    def in_flight(self) -> int:
        """How many items have crossed the middle of the view, and have no outcome yet."""
        return self._planner.in_flight + len(self._undecided)

    @property
    def stall_s(self) -> float:
        """How long frames may stay away. `ready` must drop before goods pass their gate."""
        reaction_s = _STALL_REACTION_FRAMES / self._settings.camera.fps
        return min(STALL_S, max(self._planner.safe_blind_s - reaction_s, _MIN_STALL_S))

    @property
    def last_item_run_mm(self) -> float | None:
        """How far past the middle the last item now is, if the belt was followed all the way."""
        if self.detector is None or self._last_body is None:
            return None
        position_mm = self.detector.motion.odometer.position_px * self._mm_per_px
        return position_mm - self._last_body.middle_mm

    def travel_share(self, elapsed_s: float) -> float | None:
        """The share of the view's length that the belt runs in this time."""
        assert self.detector
        axes, odometer = self.detector.motion.axes, self.detector.motion.odometer
        return abs(odometer.speed_px_s) * elapsed_s / axes.length_px if axes else 0.0

    def in_view(self) -> list[tuple[Blob, int | None]]:
        """The blob of each thing seen at the last look, with its item's id if it is decided."""
        return [(track.blob, item_id) for track, item_id, _ in self._seen_tracks()]

    def outlines(self, time_s: float) -> list[Outline]:
        """The things in view, moved on to this time. A doubtful one shows from its second look."""
        if (detector := self.detector) is None:
            return []
        return [
            Outline.through(detector.outline_of(track, time_s), item_id, verdict)
            for track, item_id, verdict in self._seen_tracks()
            if track.matched_frames or track.confidence >= MIN_CONFIDENCE
        ]

    def _seen_tracks(self) -> Iterator[tuple[Track, int | None, Verdict | None]]:
        for track in self.detector.motion.tracker.tracks if self.detector else ():
            if track.is_seen:
                item_id, verdict = self._verdicts.get(track, (None, None))
                yield track, item_id, verdict

    def warning(self, time_s: float) -> str | None:
        """The most pressing thing to mend, if there is one."""
        if time_s - self._pulses_lost_s < WARNING_S:
            return NO_MOTION
        if purge_warning := self._planner.ejector.purge.warning:
            return purge_warning
        error = abs(self.detector.motion.encoder_error) if self.detector else 0.0
        if error > _ENCODER_WARNING_SHARE:
            return f"{ENCODER_OFF} by {error:.0%}: check both scales"
        if crowded := self._planner.crowding.warning(time_s):
            return crowded
        if self._placed_check and self._placed_check.has_seen_any:
            return PLACED
        return self._lens_check.warning


def _is_standing(track: Track) -> bool:
    """Whether this thing has been in view for a while, and has not travelled."""
    seen_s = track.sightings[-1].time_s - track.sightings[0].time_s
    return track.is_seen and track.displacement is None and seen_s > _STANDING_S
