"""Stop and look: an item is judged where it lies, and then tipped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sorter.core.clock import Clock
from sorter.core.errors import SorterError
from sorter.core.faults import BLOCKED, DARK, RESTLESS, STUCK, Fault
from sorter.core.items import NO_ITEM, Item, ItemResult, Outcome, Reason, Size, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Floats, Frame
from sorter.core.settings import Settings
from sorter.detection.counter import CUT_OFF
from sorter.detection.rest import RestDetector, load_kernels
from sorter.detection.things import Thing
from sorter.line.answers import LONGEST_WAIT_S, Asked
from sorter.line.batches import Claim
from sorter.line.interlock import Interlock
from sorter.line.judge import Judge, Seen
from sorter.line.passing_faults import WARNING_S
from sorter.line.routing import Destination
from sorter.line.tipper import Tipper
from sorter.line.views import Outline
from sorter.line.volleys import Volleys
from sorter.recognition.size import measure_size

AT_THE_EDGE = "something reaches past the edge of the view, so it is not judged"
TRIGGER_LOST = "a trigger came while the last was still being served, and was ignored"

_PATIENCE_S = 2.0  # for a hand to leave, or for rest after a trigger
_RESTLESS_S = 10.0
_SCENERY_S = 30.0


@dataclass(slots=True)
class _Tipping:
    item: Item
    destination: Destination
    claim: Claim | None
    label: str | None  # before any route had its say
    ending: tuple[Outcome, str] = Outcome.FIRED, ""  # if it leaves
    tries: int = 0


class StopMode:
    """A machine takes the view as one item. Without one, each new thing in view is an item."""

    def __init__(
        self, settings: Settings, judge: Judge, interlock: Interlock, gates: Volleys, clock: Clock
    ) -> None:
        load_kernels()
        self._judge, self._interlock, self._clock = judge, interlock, clock
        self._tipper = Tipper(gates, clock)
        self._tipping: _Tipping | None = None
        self._judged: dict[Thing, Item] = {}
        self._concluded: list[Item] = []
        self._finished: list[ItemResult] = []
        self._asked: dict[Thing, Asked] = {}
        self._asked_s = math.inf  # since when an answer is awaited
        self._trigger_s: float | None = None
        self._rested_s = self._trigger_lost_s = -math.inf
        self._stopped_for = ""
        self._is_stuck = self._is_left_over = self._was_relearnt = self._is_swept = False
        self.detector: RestDetector | None = None
        self.is_busy, self.keep_measuring = True, False
        self.configure(settings)

    @property
    def in_flight(self) -> int:
        return int(self._tipping is not None)

    def new_program(self) -> None:
        """On a desk, what lies there is judged again."""
        self._asked = {}
        if not self._is_machine:
            self._judged = {}

    def configure(self, settings: Settings) -> None:
        self._settings, self._waits_for_trigger = settings, settings.waits_for_trigger
        has_outputs = bool(settings.gates) or settings.signals.busy_pin is not None
        self._is_machine = has_outputs or self._waits_for_trigger

    def relearn(self) -> None:
        self.finish("the view was learnt anew")
        self._was_relearnt |= self.detector is not None
        self.detector, self._judged = None, {}
        self._is_stuck = self._is_left_over = self._is_swept = False

    def start(self, frame: Frame) -> None:
        goods = self._judge.program.goods if self._judge.program else None
        self.detector = RestDetector(self._settings.belt, frame, goods, not self._was_relearnt)
        self._rested_s, self.is_busy = frame.time_s, True

    def run_share(self, elapsed_s: float) -> float | None:
        """Nothing is followed, so lost frames do no harm."""
        return None

    def lose_sight(self, time_s: float) -> None:
        if self.detector and time_s < self.detector.time_s:
            self.detector.time_s = self._rested_s = time_s
            self.detector.disturb()

    def trigger(self) -> None:
        if self._trigger_s is not None or self._tipping:
            raise SorterError("the last item is still being handled")
        self._trigger_s, self.is_busy = self._clock(), True

    def press_trigger(self) -> None:
        try:
            self.trigger()
        except SorterError:
            self._trigger_lost_s = self._clock()

    def look(self, frame: Frame, elapsed_s: float) -> None:
        detector, now_s = self.detector, frame.time_s
        assert detector
        is_moving = detector.watch(frame)
        if now_s < self._tipper.back_s:
            detector.disturb()
            self._rested_s, self._asked = now_s, {}
            return
        rest_s = self._settings.stop.rest_ms / 1000
        if is_at_rest := not is_moving and detector.still_s >= rest_s:
            self._rested_s = now_s
            detector.check_view(elapsed_s)
            if not detector.has_looked:
                detector.look(frame)
            self._is_stuck &= bool(detector.things or detector.is_covered or detector.view_fault)
        asked_s = self._trigger_s
        if self._tipping and self._waits_for_trigger:
            asked_s = self._tipper.back_s
        if is_overdue := not is_at_rest and now_s > (asked_s or math.inf) + rest_s + _PATIENCE_S:
            detector.look(frame, may_learn=False)
        self._interlock.check(self._fault(detector))
        if is_at_rest or is_overdue:
            self._concluded += self._act(frame, detector)
        else:
            self._asked, self._asked_s = {}, math.inf
        is_waiting = not is_at_rest or self._is_left_over or bool(self._new_things(detector))
        self.is_busy = (
            self._tipping is not None
            or self._tipper.is_running
            or self._trigger_s is not None
            or not self._is_swept
            or (is_waiting and not self._waits_for_trigger)
        )

    def collect(self) -> tuple[list[Item], list[ItemResult]]:
        """What was decided and what was finished since the last call."""
        report = self._tipper.listen()
        if report and report.result != "fired":
            note = self._stopped_for or "the gates could not make the pulse in time, or at all"
            self._is_left_over = self._tipping is not None
            self._is_swept &= self._tipping is not None
            self._end(Outcome(report.result), note, None if report.on_s is not None else False)
        elif report and self.detector is None:
            self.finish("")
        both, self._concluded, self._finished = (self._concluded, self._finished), [], []
        return both

    def stand_down(self, note: str) -> None:
        if self._tipper.is_running:
            self._stopped_for = note
            self._tipper.cancel()

    def finish(self, note: str) -> None:
        """Nothing will show whether the item left, so the gates' word is taken."""
        self.stand_down(note)
        if self._tipping and self._tipper.is_running:
            self.detector = None
        elif self._tipping:
            self._end(*self._tipping.ending, went_in=True)

    def coast(self, to_s: float, step_s: float) -> bool:
        return self._tipper.is_running

    def outlines(self, time_s: float) -> list[Outline]:
        outlines = []
        for thing in self.detector.things if self.detector else ():
            item, points = self._judged.get(thing), tuple(map(tuple, thing.points[::2].tolist()))
            decision = (item.id, item.verdict) if item else (None, None)
            outlines.append(Outline.through(points, *decision))
        return outlines

    def warning(self, time_s: float) -> str | None:
        if self._clock() - self._trigger_lost_s < WARNING_S:
            return TRIGGER_LOST
        if self._is_machine or not (detector := self.detector):
            return None
        if time_s - self._rested_s > _RESTLESS_S:
            return RESTLESS.cause
        is_cut_off = not all(thing.is_whole for thing in detector.things)
        return AT_THE_EDGE if is_cut_off and detector.still_s > _PATIENCE_S else None

    def _fault(self, detector: RestDetector) -> Fault | None:
        if detector.view_fault:
            return detector.view_fault
        if self._is_machine and detector.is_covered and detector.still_s > _PATIENCE_S:
            return BLOCKED
        is_restless = detector.time_s - self._rested_s > _RESTLESS_S
        if self._is_machine and is_restless and not self._waits_for_trigger:
            return RESTLESS
        return STUCK if self._is_stuck else None

    def _new_things(self, detector: RestDetector) -> list[Thing]:
        things = (thing for thing in detector.things if thing.is_whole or self._is_machine)
        return [thing for thing in things if thing not in self._judged]

    def _act(self, frame: Frame, detector: RestDetector) -> tuple[Item, ...]:
        """The view is at rest, or has had its time."""
        things, is_free = detector.things, self._interlock.stopped_by is None
        is_blind = detector.view_fault == DARK or detector.is_covered
        if self._is_left_over and (is_free or not things):  # it was judged while nothing could fire
            self._is_left_over, self._judged = False, {}
        there = things if self._is_machine else things + detector.hidden
        self._judged = {thing: item for thing, item in self._judged.items() if thing in there}

        def is_answered(some: Sequence[Thing]) -> bool:
            return self._is_answered(frame, detector, some)

        if self._tipping:
            if not is_blind and (self._tipping.label is None or is_answered(things)):
                self._follow_up(detector, self._tipping)
            return ()
        if self._trigger_s is not None:
            if frame.time_s < self._trigger_s or not is_answered(things):
                return ()
            self._trigger_s = None
            return (self._decide(frame, detector, things),)
        if not self._is_swept and is_free:
            self._sweep(is_empty=not things and not is_blind)
        is_clear = all(thing.is_whole for thing in things)
        if self._waits_for_trigger or not (is_clear or detector.still_s > _PATIENCE_S):
            return ()
        if self._is_machine:
            is_due = self._new_things(detector) and not (
                self._judge.batches.fault or self._is_stuck
            )
            return (
                (self._decide(frame, detector, things),) if is_due and is_answered(things) else ()
            )
        patience_s = _PATIENCE_S if detector.is_covered else math.inf if is_clear else _SCENERY_S
        if detector.still_s > patience_s and detector.view_fault != DARK:
            detector.take_as_bare(frame, [thing for thing in things if thing.is_whole])
        new = self._new_things(detector)
        return tuple(self._decide(frame, detector, [one]) for one in new if is_answered([one]))

    def _sweep(self, is_empty: bool) -> None:
        """What lay there at the start was taken for bare, and would go with the next item."""
        reject, self._is_swept = self._judge.router.unclaimed, True
        if is_empty and reject and all(gate.purge for gate in reject.gates):
            self._tipper.start(self._settings.stop, reject, None)

    def _recognise(
        self, detector: RestDetector, things: Sequence[Thing]
    ) -> tuple[Verdict, Floats | None]:
        if len(things) > 1:
            detail = f"{len(things)} things were in view at once"
            return Verdict(None, reason=Reason.SEVERAL, detail=detail), None
        if not things or not things[0].is_whole:
            return CUT_OFF if things or detector.is_covered else NO_ITEM, None
        self._asked_s = math.inf
        return self._asked.pop(things[0]).take()

    def _is_answered(self, frame: Frame, detector: RestDetector, things: Sequence[Thing]) -> bool:
        """Ask, if that has not been done. True when there is no more to wait for."""
        if len(things) != 1 or not (thing := things[0]).is_whole:
            return True
        if thing not in self._asked:
            detector.view_check.prove()
            program = self._judge.program
            is_paper = program is not None and program.decider.method is Method.PAPER
            self._asked = {t: asked for t, asked in self._asked.items() if t in detector.things}
            self._asked[thing] = self._judge.ask(detector.views(frame, thing, is_paper))
        self._asked_s = min(self._asked_s, frame.time_s)
        return self._asked[thing].is_ready or frame.time_s > self._asked_s + LONGEST_WAIT_S

    def _decide(self, frame: Frame, detector: RestDetector, things: Sequence[Thing]) -> Item:
        verdict, features = self._recognise(detector, things)
        scale, is_one = self._settings.belt.mm_per_px, len(things) == 1
        x, y, width, height = detector.grid.covered
        views = detector.views(frame, things[0], False) if is_one else (detector.whole_view(frame),)
        size = measure_size(things[0].view, scale) if things else Size(0, 0, 0, scale)
        centre_px = things[0].centre_px if things else (x + width / 2, y + height / 2)
        seen = Seen(frame.index, frame.time_s, centre_px, views, size, is_split=not is_one)
        judged = self._judge.conclude(seen, verdict, features, self._interlock.fault)
        item, destination, claim, turned_away = judged
        self._judged |= dict.fromkeys(things, item)
        if destination is None:
            outcome = Outcome.CANCELLED if turned_away else Outcome.PASSED
            self._finished.append(ItemResult(item, outcome, turned_away or ""))
            return item
        self._tipping = _Tipping(item, destination, claim, verdict.label)
        if turned_away:
            self._tipping.ending = Outcome.CANCELLED, f"{turned_away}, so it was rejected"
        self._tip(self._tipping)
        return item

    def _tip(self, tipping: _Tipping) -> None:
        if note := self._interlock.stopped_by:
            self._is_left_over = True
            self._end(Outcome.CANCELLED, note, went_in=False)
        else:
            tipping.tries, self._stopped_for = tipping.tries + 1, ""
            self._tipper.start(self._settings.stop, tipping.destination, tipping.claim)

    def _follow_up(self, detector: RestDetector, tipping: _Tipping) -> None:
        """The outputs are back. What is still there may be another item, so it is judged again."""
        if not detector.things:
            self._end(*tipping.ending, went_in=True)
            return
        self._judged = dict.fromkeys(detector.things, tipping.item)
        destination: Destination | None = tipping.destination
        if tipping.label and tipping.label != self._recognise(detector, detector.things)[0].label:
            destination = self._judge.router.unclaimed
            tipping.ending = Outcome.CANCELLED, "something else then lay there, and was rejected"
            if tipping.claim:
                tipping.claim.close(None)
            tipping.claim = tipping.label = None
        if destination and tipping.tries <= self._settings.stop.retries:
            tipping.destination = destination
            self._tip(tipping)
        else:
            self._is_stuck = True
            self._end(Outcome.CANCELLED, "it did not leave", went_in=False)

    def _end(self, outcome: Outcome, note: str, went_in: bool | None) -> None:
        tipping, self._tipping = self._tipping, None
        if tipping is None:
            return
        pulse, report = self._tipper.pulse if tipping.tries else None, self._tipper.report
        times_s = (pulse.on_s, pulse.off_s, report.on_s, report.off_s) if pulse and report else ()
        self._finished.append(ItemResult(tipping.item, outcome, note, *times_s))
        if tipping.claim:
            tipping.claim.close(went_in)
