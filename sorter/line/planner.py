"""Items between camera and gate, planned in belt position and timed at the last moment."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from sorter.core.clock import Clock
from sorter.core.items import Item, ItemResult, Outcome
from sorter.core.pulses import Pulse, PulseReport
from sorter.core.settings import Settings
from sorter.core.settings.outputs import GateSettings
from sorter.line import flaps
from sorter.line.aim import NO_LANE, Aim, aims_at
from sorter.line.batches import Claim
from sorter.line.belt_run import BeltNow, BeltRun
from sorter.line.frame_timing import TOO_UNEVEN, may_miss, surely_hits, with_timing
from sorter.line.judge import Judged
from sorter.line.routing import Destination, destination_of
from sorter.line.sweeps import Body, Doubt, Window, clear_window, is_swept
from sorter.line.volleys import Volleys

_LOOKAHEAD_S = 0.08  # a frame this late still finds its pulses already with the gates
_UNSEEN_LOOKS = 1.5  # the one just made shows little of a stop that has only begun
_REVISION_S = 0.0003
_CRAWL_MM_S = 0.5  # slower is stopped
_SHORTEST_PULSE_S = 0.002
_OFF_CENTRE = 1 / 8  # of its length: a push further from its middle may only spin an item
_MEASURING_MM = 1.0
_NEVER_S = 3600.0
_LONGEST_WAIT_S = 2.0  # of a flap that stays out for the next item
_HANDOVER_S = 0.005
_CROWDED = "its pulse would have swept a neighbour too"


@dataclass(slots=True, eq=False)
class _Flight:
    item: Item
    body: Body
    destination: Destination
    near_mm: float  # the belt's position when it reaches the first gate that might take it
    lead_s: float
    claim: Claim | None
    aims: list[Aim] = field(default_factory=list)  # once it has a pulse, only the one taken
    past_s: float = math.inf  # when it is past a flap that waits for the next item
    pulse: Pulse | None = None
    report: PulseReport | None = None
    ending: tuple[Outcome, str] | None = None  # settled, though a report is still to come

    @property
    def gate(self) -> GateSettings:
        return self.aims[0].gate


class Planner:
    def __init__(self, settings: Settings, gates: Volleys, clock: Clock) -> None:
        self._gates, self._clock = gates, clock
        self._run = BeltRun()
        self.configure(settings)
        self._flights: list[_Flight] = []
        self._sent: dict[int, _Flight] = {}
        self._bodies: deque[Body] = deque()
        self._finished: list[ItemResult] = []
        self.jitter_s = 0.0  # of the frames' timestamps
        self.escapes = 0  # items that should have left the belt, and ride on among the good ones

    def configure(self, settings: Settings) -> None:
        self._ejector = destination_of(settings, settings.reject_route)
        self._is_steady = settings.belt.steady
        self._run.stop_s = settings.belt.stop_ms / 1000
        self._camera = settings.camera
        self._end_mm = max((g.distance_mm + g.width_mm for g in settings.gates), default=0.0)
        self._nearest_mm = min((g.distance_mm - g.width_mm for g in settings.gates), default=0.0)
        self._lead_s = max((_lead_s(gate) for gate in settings.gates), default=0.0)
        self._ahead_s, self._unseen_s = _LOOKAHEAD_S, 0.0

    @property
    def in_flight(self) -> int:
        return len(self._flights) + sum(f not in self._flights for f in self._sent.values())

    @property
    def needs_position(self) -> bool:
        return bool(self._flights)

    def is_due(self, body: Body, in_s: float = 0.0) -> bool:
        """Whether a gate might need its pulse by then."""
        _, position_mm, speed_mm_s = self._run.now
        reached_mm = position_mm + max(speed_mm_s, 0.0) * (self._ahead_s + self._lead_s + in_s)
        return bool(self._end_mm) and reached_mm > body.front_mm + self._nearest_mm

    def add(self, judged: Judged, body: Body, hold: str | None) -> None:
        """`body` is among the obstacles already."""
        item, destination, claim, turned_away = judged
        body.is_undecided = False
        if destination is None:
            outcome = Outcome.CANCELLED if turned_away else Outcome.PASSED
            self._finished.append(ItemResult(item, outcome, turned_away or ""))
            return
        # Its last chance to be thrown out may come before its own gate.
        gates = destination.gates + (self._ejector.gates if self._ejector else ())
        near_mm = body.front_mm + min(gate.distance_mm for gate in gates)
        lead_s = max(map(_lead_s, destination.gates))
        flight = _Flight(item, body, destination, near_mm, lead_s, claim)
        self._flights.append(flight)
        body.bin = body.meant_for = destination.bin
        body.is_boxed, flight.aims = claim is not None, aims_at(destination, body)
        if turned_away:
            flight.ending = Outcome.CANCELLED, f"{turned_away}, so it was ejected"
        if hold is not None:
            self._end(flight, Outcome.CANCELLED, hold)
        elif not flight.aims:
            self._withhold(flight, NO_LANE)

    def add_obstacle(self, body: Body) -> None:
        if self._end_mm:
            self._bodies.append(body)

    def plan(self, belt: BeltNow, frame_s: float, in_view: Callable[[], Iterable[Body]]) -> None:
        """Send or revise each pulse that is nearly due. `in_view` gives the undecided items."""
        self._run.add(belt)
        bodies = self._bodies
        while bodies and bodies[0].back_mm + 2 * self._end_mm < belt.position_mm:
            bodies.popleft()
        speed_mm_s = max(belt.speed_mm_s, 0.0)
        ahead_s = self._ahead_s = self._clock() - belt.time_s + _LOOKAHEAD_S + 2 * frame_s
        unseen_s = self._clock() - belt.time_s + _UNSEEN_LOOKS * frame_s
        self._unseen_s += (0.1 if self._unseen_s else 1) * (unseen_s - self._unseen_s)
        neighbours = None
        for flight in self._flights[:]:
            reached_mm = belt.position_mm + speed_mm_s * (ahead_s + flight.lead_s)
            if report := flight.report:
                if (report.off_s or 0) + flight.gate.lag_ms / 1000 <= belt.time_s:
                    self._settle(flight, report, may_retry=True)
            elif (flight.pulse or reached_mm > flight.near_mm) and flight in self._flights:
                if neighbours is None:
                    belt = BeltNow(belt.time_s, belt.position_mm, speed_mm_s)
                    neighbours = [*bodies, *in_view()]
                self._plan_flight(flight, belt, ahead_s, neighbours)

    def cancel_all(self, note: str) -> None:
        for flight in self._flights[:]:
            if flight.report:
                self._settle(flight, flight.report, may_retry=False)
            elif flight.past_s < self._clock():
                self._end(flight, Outcome.FIRED, "")
            else:
                self._end(flight, Outcome.CANCELLED, note)

    def forget_places(self, note: str) -> None:
        """The belt's position was lost, so nothing on it can be found again."""
        if self._ejector:
            self.escapes += sum(flight.report is None for flight in self._flights)
        self.cancel_all(note)
        self._bodies.clear()
        self._run.forget_places()

    def collect(self) -> list[ItemResult]:
        """The items whose outcome has become final."""
        for report in self._gates.reports():
            if flight := self._sent.pop(report.id, None):
                self._hear(flight, report)
        finished, self._finished = self._finished, []
        return finished

    def _plan_flight(
        self, flight: _Flight, belt: BeltNow, ahead_s: float, neighbours: list[Body]
    ) -> None:
        body, old, now_s = flight.body, flight.pulse, self._clock()
        has_started = old is not None and old.on_s <= now_s
        is_ejected = flight.destination == self._ejector
        is_sure = self._is_steady or is_ejected
        doubt = Doubt() if is_sure else self._run.doubt(flight.gate, self._unseen_s)
        if self._camera.kind == "stream":
            if not has_started and may_miss(flight.gate, body, self.jitter_s, belt.speed_mm_s):
                self._end(flight, Outcome.CONFLICT, TOO_UNEVEN)
                self.escapes += self._ejector is not None
                return
            doubt = with_timing(doubt, self._camera, self.jitter_s, belt.speed_mm_s)
        aim, window = self._take_aim(flight, belt.speed_mm_s, neighbours, doubt)
        gate, lag_s = aim.gate, aim.gate.lag_ms / 1000

        def when(point_mm: float) -> float:
            left_mm = point_mm + gate.distance_mm - belt.position_mm
            if belt.speed_mm_s < _CRAWL_MM_S:
                return belt.time_s + (_NEVER_S if left_mm > 0 else 0)
            return belt.time_s + left_mm / belt.speed_mm_s - lag_s

        if window is None:
            if not (old and has_started):
                self._withhold(flight, _CROWDED)
            elif gate.kind == "servo" and flight.destination.is_beside_rest:
                back_s = when(flaps.back_by_mm(gate, body, neighbours, doubt))
                if (off_s := max(back_s, now_s)) < old.off_s:
                    self._send(flight, aim, replace(old, off_s=off_s), belt)
            elif doubt.over_mm > _MEASURING_MM and old.off_s > now_s:
                self._send(flight, aim, replace(old, off_s=now_s), belt)
            return
        if old is None and belt.speed_mm_s < _CRAWL_MM_S:
            return

        on_s, off_s, late_after_s = when(window[0]), when(window[1]), when(body.middle_mm)
        if gate.kind == "servo":  # it must be there before the item, and leave only after it
            off_s += lag_s
            flight.past_s = off_s if has_started else math.inf
            late_after_s = (on_s + late_after_s) / 2
            again_mm = flaps.wanted_again_mm(gate, body, belt.speed_mm_s, neighbours)
            if again_mm is not None and 0 < when(again_mm) - off_s < _LONGEST_WAIT_S:
                off_s = when(again_mm) + _HANDOVER_S
        if old and has_started:
            on_s = old.on_s
        if gate.pulse_ms is not None and gate.kind == "pulse":
            off_s = on_s + gate.pulse_ms / 1000
        off_s = max(off_s, on_s + _SHORTEST_PULSE_S)

        if old is None and now_s > late_after_s:
            self._end(flight, Outcome.LATE, "it had passed its gate when it was decided")
            self.escapes += self._ejector is not None
        elif old is None and on_s <= belt.time_s + ahead_s:
            pulse = Pulse(
                next(self._gates.ids), gate.name, on_s, off_s, late_after_s, aim.angle_deg
            )
            if claim := flight.claim:
                pulse = replace(pulse, ticket=claim.new_ticket(), grams=claim.grams)
            self._sent[pulse.id] = flight
            self._send(flight, aim, pulse, belt)
            if is_ejected:
                self._keep_out_of_boxes(gate, window)
        elif old and max(abs(on_s - old.on_s), abs(off_s - old.off_s)) > _REVISION_S:
            pulse = replace(old, on_s=on_s, off_s=off_s, late_after_s=late_after_s)
            self._send(flight, aim, pulse, belt)

    def _take_aim(
        self, flight: _Flight, speed_mm_s: float, neighbours: list[Body], doubt: Doubt
    ) -> tuple[Aim, Window | None]:
        body, destination = flight.body, flight.destination
        for aim in flight.aims:
            if aim.gate.kind == "servo":
                return aim, flaps.flap_window(
                    aim.gate, body, speed_mm_s, neighbours, doubt, destination.is_beside_rest
                )
            if window := clear_window(aim.gate, body, speed_mm_s, neighbours, doubt):
                return aim, window
        if destination != self._ejector:
            return aim, None
        # Better to lose a good neighbour than pass this.
        return aim, clear_window(aim.gate, body, speed_mm_s, neighbours, doubt, at_any_cost=True)

    def _send(self, flight: _Flight, aim: Aim, pulse: Pulse, belt: BeltNow) -> None:
        flight.pulse, flight.aims = pulse, [aim]
        self._gates.send(pulse, aim.copies(pulse, belt.speed_mm_s), aim.gate.kind == "servo")

    def _keep_out_of_boxes(self, ejector: GateSettings, window: Window) -> None:
        """What the ejector may take along can no longer be counted into a box."""
        for flight in [flight for flight in self._flights if flight.claim]:
            is_later = flight.gate.distance_mm > ejector.distance_mm
            if is_later and is_swept(ejector, window, flight.body):
                self._end(flight, Outcome.CONFLICT, "the ejector may have taken it with another")

    def _withhold(self, flight: _Flight, note: str) -> None:
        ejector, body = self._ejector, flight.body
        aims = aims_at(ejector, body) if ejector else []
        position_mm = self._run.now.position_mm
        if ejector and aims and position_mm < body.front_mm + aims[0].gate.distance_mm:
            if flight.pulse:
                del self._sent[flight.pulse.id]
                self._gates.cancel(flight.pulse.id)
            if flight.claim:
                flight.claim.close(False)
            flight.destination, flight.aims, flight.pulse, flight.claim = ejector, aims, None, None
            body.bin, body.meant_for, body.is_boxed = ejector.bin, ejector.bin, False
            flight.ending = Outcome.CONFLICT, f"{note}, so it was ejected"
        else:
            self._end(flight, Outcome.CONFLICT, note)
            self.escapes += ejector is not None

    def _end(self, flight: _Flight, outcome: Outcome, note: str) -> None:
        self._flights.remove(flight)
        flight.body.bin = None
        if flight.pulse is None or flight.report:
            self._finish(flight, outcome, note)
        else:
            flight.ending = outcome, note
            self._gates.cancel(flight.pulse.id)

    def _hear(self, flight: _Flight, report: PulseReport) -> None:
        flight.report = report
        if report.result == "fired" and flight in self._flights:
            return  # where the belt was when the gate acted is still to be seen
        outcome, note = Outcome(report.result), ""
        if report.result != "fired":
            note = "the gates could not make the pulse in time, or at all"
        if flight in self._flights:
            self._end(flight, outcome, note)
            self.escapes += self._ejector is not None
        elif report.on_s is not None and not flight.claim and self._has_hit(flight, report):
            self._finish(flight, Outcome.FIRED, "")  # it was called off too late to matter
        elif flight.ending and report.result != "fired":
            self._finish(flight, *flight.ending)
        else:
            self._finish(flight, outcome, note)

    def _swept_mm(self, flight: _Flight, report: PulseReport) -> tuple[float, float]:
        """The stretch of belt on which the gate acted."""
        gate, run = flight.gate, self._run
        assert report.on_s is not None and report.off_s is not None
        lag_s = gate.lag_ms / 1000
        start_mm = run.position_mm(report.on_s + lag_s) - gate.width_mm / 2
        stop_mm = run.position_mm(report.off_s + lag_s * (gate.kind != "servo")) + gate.width_mm / 2
        return start_mm - gate.distance_mm, stop_mm - gate.distance_mm

    def _has_hit(self, flight: _Flight, report: PulseReport, is_square: bool = False) -> bool:
        body, (start_mm, stop_mm) = flight.body, self._swept_mm(flight, report)
        hit_mm = (max(start_mm, body.front_mm) + min(stop_mm, body.back_mm)) / 2
        tolerance_mm = _OFF_CENTRE * (body.back_mm - body.front_mm)
        tolerance_mm = tolerance_mm / 2 if is_square else tolerance_mm + _MEASURING_MM
        return abs(hit_mm - body.middle_mm) <= tolerance_mm

    def _settle(self, flight: _Flight, report: PulseReport, may_retry: bool) -> None:
        body = flight.body
        if self._has_hit(flight, report):
            self._flights.remove(flight)
            is_timed = surely_hits(body, self._camera, self.jitter_s, self._run.now.speed_mm_s)
            if is_timed and self._has_hit(flight, report, is_square=True):
                body.gone_at_mm = flight.gate.distance_mm
            self._finish(flight, *(flight.ending or (Outcome.FIRED, "")))
        elif may_retry and self._swept_mm(flight, report)[1] < body.middle_mm:  # it stopped short
            flight.pulse = flight.report = None
            flight.past_s = math.inf
        else:
            self._end(
                flight, Outcome.LATE, "the belt changed speed, so the pulse was off its middle"
            )
            self.escapes += self._ejector is not None

    def _finish(self, flight: _Flight, outcome: Outcome, note: str) -> None:
        pulse, report = flight.pulse, flight.report
        times_s = (pulse.on_s, pulse.off_s, report.on_s, report.off_s) if pulse and report else ()
        self._finished.append(ItemResult(flight.item, outcome, note, *times_s))
        if flight.claim:
            has_moved = report is not None and report.on_s is not None
            flight.claim.close(outcome is Outcome.FIRED or (None if has_moved else False))


def _lead_s(gate: GateSettings) -> float:
    return (gate.lag_ms + (gate.pulse_ms or 0) / 2) / 1000
