"""The sorting line."""

import math
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from sorter.cameras.repeats import RepeatCheck
from sorter.core.clock import Clock
from sorter.core.errors import SorterError
from sorter.core.items import Item, Reason, Size, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import BeltReference, Box, Frame
from sorter.core.pulses import GateLink, Pulse
from sorter.core.settings import Settings
from sorter.detection.blind_check import TOO_SMALL
from sorter.detection.blobs import Blob
from sorter.detection.counter import TOUCHING, Crossing
from sorter.detection.detector import Detector
from sorter.detection.tracks import Track
from sorter.line.belt_run import BeltNow
from sorter.line.dust import DustCheck
from sorter.line.faults import ESCAPE, FROZEN, LONGEST_GAP_S, Faults
from sorter.line.planner import Planner
from sorter.line.purge import Purge
from sorter.line.routing import router_for
from sorter.line.sweeps import Body
from sorter.line.totals import Totals
from sorter.line.views import LineStatus, Outline, Step
from sorter.recognition.program import Program
from sorter.recognition.size import measure_size

POSITION_LOST = "the belt's position was lost"

_UNTAUGHT = Verdict(None, reason=Reason.UNTAUGHT, detail="nothing is taught")
_NOTHING = Step()
_FAULT_AFTER_S = 0.2
_ENCODER_DOUBT = 0.035
_WARNING_S = 60.0


class Line:
    """`is_live` says that the frames come from a sensor, whose noise never repeats."""

    def __init__(
        self,
        settings: Settings,
        gates: GateLink,
        clock: Clock,
        program: Program | None = None,
        is_live: bool = False,
    ) -> None:
        self._settings, self._gates, self._clock, self._is_live = settings, gates, clock, is_live
        self._mm_per_px = settings.belt.mm_per_px or 1.0
        self._planner = Planner(settings, gates, clock)
        self._purge = Purge(settings, gates, self._planner.pulse_ids)
        self._detector: Detector | None = None
        self._decided: WeakKeyDictionary[Track, tuple[int, Verdict]] = WeakKeyDictionary()
        self._encoder: tuple[float, float] | None = None
        self._repeats = RepeatCheck()
        self._last_body: Body | None = None
        self._hold: str | None = None
        self._time_s = self._fresh_s = self._lost_s = -math.inf
        self._totals, self._faults, self._escapes = Totals(), Faults(), 0
        self.fault: str | None = None
        self.keep_measuring = False  # follow the belt even while nothing is on it
        self.load(program)

    def load(self, program: Program | None) -> None:
        """Decide by this program from the next frame on. Items in flight keep their decision."""
        self._router = router_for(self._settings, program)
        self.program, self._dust = program, DustCheck()
        if self._detector:
            if self._detector.suits(goods := program.goods if program else None):
                self._detector.load(goods)
            else:
                self.relearn_belt()

    def configure(self, settings: Settings) -> None:
        """Take new distances, lags, scale or region. What is in flight is cancelled."""
        self._router = router_for(settings, self.program)
        self._stand_down("the calibration changed")
        if settings.belt != self._settings.belt:
            self.relearn_belt()
        self._settings, self._mm_per_px = settings, settings.belt.mm_per_px or 1.0
        self._planner.configure(settings)
        self._purge = Purge(settings, self._gates, self._planner.pulse_ids)

    def test_fire(self, gate: str, length_s: float, angle_deg: float | None) -> None:
        now_s, number = self._clock(), next(self._planner.pulse_ids)
        self._gates.send(Pulse(number, gate, now_s, now_s + length_s, now_s + length_s, angle_deg))

    def hold(self, note: str | None) -> None:
        """With a note, go on counting but fire nothing. With None, fire again."""
        self._hold = note
        if note is not None:
            self._stand_down(note)

    def note_fault(self, fault: str) -> None:
        """List a fault of the camera, the gates or the recipe beside the line's own."""
        self._faults.record(fault)

    def relearn_belt(self) -> None:
        self._detector = self._last_body = None
        self._planner.forget_places("the belt was learnt anew")

    def encoder_position(self, time_s: float, position_mm: float) -> None:
        self._encoder = time_s, position_mm

    def step(self, frame: Frame) -> Step:
        self._totals.frames += 1
        self._totals.dropped_frames += frame.dropped_before
        detector = self._detector
        if detector is None:
            goods = self.program.goods if self.program else None
            has_ejector = self._settings.reject_gate is not None
            self._detector = Detector(self._settings.belt, frame, goods, has_ejector)
            self._time_s = frame.time_s
            self._set_fault(self._detector.view_fault)
            return self.collect()
        if frame.size_px != detector.size_px:
            raise SorterError("the camera changed the size of its frames")
        elapsed_s, odometer = frame.time_s - self._time_s, detector.motion.odometer
        if elapsed_s == 0 or (self._is_live and self._repeats.is_frozen(frame)):
            if self._clock() - self._fresh_s > _FAULT_AFTER_S:
                self._set_fault(FROZEN)
            return self.collect()
        self._time_s, self._fresh_s = frame.time_s, self._clock()
        if elapsed_s < 0 or (self._is_live and elapsed_s > LONGEST_GAP_S):
            self._faults.advance(frame, min(elapsed_s, 0), self._fresh_s - frame.time_s, 0)
            self._set_fault(self._find_fault(detector))
            detector.lose_sight(frame.time_s)
            self._lose_position()
            self._purge.restart()
            return self.collect()
        run_share = abs(odometer.speed_px_s) * elapsed_s / detector.grid.view_px
        self._faults.advance(frame, elapsed_s, self._fresh_s - frame.time_s, run_share)
        if detector.can_skip(frame.time_s, elapsed_s):
            return self.collect()
        elapsed_s = frame.time_s - detector.time_s

        planner = self._planner
        planner.jitter_s = frame.jitter_s
        wants_position = planner.needs_position or self.keep_measuring or self._purge.is_running
        crossings = detector.look(frame, self._encoder_mm(detector), wants_position)
        if detector.motion.odometer is not odometer or not odometer.is_known:
            self._lose_position()
        odometer = detector.motion.odometer
        self._set_fault(self._find_fault(detector))
        decided = tuple(self._decide(frame, crossing, detector) for crossing in crossings)
        for track in detector.counter.strays:
            planner.add_obstacle(self._body(track.blob, detector))
        speed_mm_s = odometer.speed_px_s * self._mm_per_px
        if odometer.is_known:
            belt = BeltNow(frame.time_s, odometer.position_px * self._mm_per_px, speed_mm_s)
            planner.plan(belt, elapsed_s, lambda: self._undecided_bodies(detector))
        if self._purge.is_running and not (self._hold or self.fault):
            self._purge.run(self._clock(), elapsed_s, speed_mm_s if odometer.is_known else None)
        return self.collect(decided)

    def collect(self, decided: tuple[Item, ...] = ()) -> Step:
        """Outcomes that have become final since the last call."""
        finished = self._planner.collect()
        for result in finished:
            self._totals.finish(result)
        return Step(decided, tuple(finished)) if decided or finished else _NOTHING

    def finish(self, note: str = "the line stopped") -> None:
        """Cancel what is in flight. `collect` has the outcomes once the gates have reported."""
        self._stand_down(note)

    def coast(self, to_s: float, step_s: float) -> bool:
        """A recording has ended: plan as if its belt ran on. False when nothing is left to plan."""
        odometer = self._detector and self._detector.motion.odometer
        if not (
            self._detector and odometer and self._planner.needs_position and odometer.speed_px_s > 1
        ):
            return False
        position_px = odometer.position_px + odometer.speed_px_s * (to_s - self._detector.time_s)
        belt = BeltNow(to_s, position_px * self._mm_per_px, odometer.speed_px_s * self._mm_per_px)
        self._planner.plan(belt, step_s, tuple)
        return True

    @property
    def last_item_run_mm(self) -> float | None:
        """How far past the middle the last item now is, if the belt was followed all the way."""
        if self._detector is None or (body := self._last_body) is None:
            return None
        position_mm = self._detector.motion.odometer.position_px * self._mm_per_px
        return position_mm - (body.front_mm + body.back_mm) / 2

    def belt_reference(self, as_taught: bool = True) -> BeltReference | None:
        return self._detector.belt_reference(as_taught) if self._detector else None

    def outlines(self) -> list[Outline]:
        detector = self._detector
        if detector is None:
            return []
        outlines = []
        for track in detector.motion.tracker.tracks:
            if track.is_seen:
                points = detector.outline_of(track, self._time_s)
                xs, ys = zip(*points, strict=True)
                box = Box(min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)
                outlines.append(Outline(box, points, *self._decided.get(track, (None, None))))
        return outlines

    def status(self) -> LineStatus:
        detector, scale = self._detector, self._settings.belt.mm_per_px
        totals = self._totals
        flow = detector and detector.motion.flow
        odometer = detector and detector.motion.odometer
        speed_px_s = odometer.speed_px_s if odometer and odometer.has_speed else None
        return LineStatus(
            frames=totals.frames,
            dropped_frames=totals.dropped_frames,
            counted=totals.counted,
            in_flight=self._planner.in_flight,
            outcomes=dict(totals.outcomes),
            labels=dict(totals.labels),
            reasons=dict(totals.reasons),
            bins=dict(totals.bins),
            region=detector.grid.region if detector else None,
            direction=flow.direction if flow else None,
            speed_px_s=speed_px_s,
            speed_mm_s=speed_px_s * scale if scale and speed_px_s is not None else None,
            fault=self.fault,
            faults=list(self._faults.raised),
            warning=self._warning(),
            recipe=self.program.recipe if self.program else None,
        )

    def _warning(self) -> str | None:
        if self._time_s - self._lost_s < _WARNING_S:
            return (
                "pulses were cancelled because nothing showed the belt's motion; mark the belt, "
                "fit an encoder, or set belt.steady if its speed never changes"
            )
        if self.program and (unweighed := self._router.unweighed):
            return f"{unweighed[0]} is rejected, as no weight of it is known: `sorter weigh`"
        if self._detector and abs(error := self._detector.motion.encoder_error) > _ENCODER_DOUBT:
            return f"the encoder and the picture differ by {abs(error):.0%}: check both scales"
        if self._detector and self._detector.view_check.differs_from_taught():
            return "the belt is unlike the taught one, so colours may be off: `sorter new-belt`"
        return None

    def _encoder_mm(self, detector: Detector) -> float | None:
        """The encoder's position at the moment of exposure."""
        if self._encoder is None or abs(self._time_s - self._encoder[0]) > LONGEST_GAP_S:
            return None
        speed_mm_s = detector.motion.odometer.speed_px_s * self._mm_per_px
        return self._encoder[1] + speed_mm_s * (self._time_s - self._encoder[0])

    def _find_fault(self, detector: Detector) -> str | None:
        if self._planner.escapes != self._escapes:
            self._escapes = self._planner.escapes
            self._faults.note(ESCAPE)
        return self._faults.worst(
            detector.fault or self._dust.fault(detector.view_check.correction)
        )

    def _set_fault(self, fault: str | None) -> None:
        self.fault = fault
        if fault is not None:
            self._faults.record(fault)
        if self._stopped_by is not None and fault is not None:
            self._stand_down(fault)

    @property
    def _stopped_by(self) -> str | None:
        """These drop `ready`, but holding the gates would only let more items escape."""
        return self._hold or (None if self.fault in (ESCAPE, TOO_SMALL) else self.fault)

    def _stand_down(self, note: str) -> None:
        self._planner.cancel_all(note)
        self._purge.restart()

    def _lose_position(self) -> None:
        if self._planner.needs_position and not (self._detector and self._detector.view_fault):
            self._lost_s = self._time_s
        self._last_body = None
        self._planner.forget_places(POSITION_LOST)

    def _decide(self, frame: Frame, crossing: Crossing, detector: Detector) -> Item:
        program, seen = self.program, crossing.sighting
        verdict, features = crossing.refusal or _UNTAUGHT, None
        if program is not None and crossing.refusal is None:
            views = crossing.views
            if program.decider.method is Method.PAPER:
                views = (view,) if (view := detector.paper_view(frame, crossing.blob)) else ()
            verdict, features = program.decider.decide(views)
            if program.decider.method is Method.COMBINED:
                correction = detector.view_check.correction()
                self._dust.judge(views[0], verdict, correction, program.decider)
        size = measure_size(crossing.views[0], self._settings.belt.mm_per_px)
        if verdict is TOUCHING:
            area_px = crossing.blob.area
            across_px = 2 * math.sqrt(area_px / math.pi)
            size = Size(across_px, across_px, area_px, size.mm_per_px)
        verdict, destination, grade, weight_g = self._router.route(verdict, size, crossing.views[0])
        is_ejected = destination is not None and destination.bin == self._settings.reject_gate
        item = Item(
            self._totals.count(verdict), seen.frame_index, seen.time_s, (seen.x, seen.y), verdict,
            size, crossing.views, features, destination and destination.bin,
            program.recipe if program else None, crossing.is_split, crossing.unsplit, grade,
            weight_g, is_ejected,
        )  # fmt: skip
        for track in crossing.tracks:
            self._decided[track] = item.id, verdict
        body = self._last_body = self._body(crossing.blob, detector)
        body.bin = item.bin
        self._planner.add(item, body, destination, self._stopped_by)
        if not detector.motion.odometer.is_known:
            self._lose_position()
        return item

    def _body(self, blob: Blob, detector: Detector) -> Body:
        motion = detector.motion
        assert motion.flow is not None
        back_px, front_px = motion.flow.extent(blob)
        # Cells that an item only grazes are marked too.
        grazed_px = detector.foreground.grid.cell_px / 2
        position_px = motion.odometer.position_px
        return Body(
            (position_px - front_px + grazed_px) * self._mm_per_px,
            (position_px - back_px - grazed_px) * self._mm_per_px,
        )

    def _undecided_bodies(self, detector: Detector) -> Iterator[Body]:
        for track in detector.motion.tracker.tracks:
            if detector.goods.is_item(track) and track not in self._decided:
                yield self._body(track.blob, detector)


Watch = Callable[[Frame | None, Step, Line], None]  # hears of each frame and what it brought
