"""Items between camera and gate, planned in belt position and timed at the last moment."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from sorter.core.clock import Clock
from sorter.core.items import Item, ItemResult, Outcome
from sorter.core.pulses import GateLink, Pulse, PulseReport
from sorter.core.settings import Settings
from sorter.line.belt_run import BeltNow, BeltRun
from sorter.line.frame_timing import TOO_UNEVEN, may_miss, with_timing
from sorter.line.routing import Destination, destination_of
from sorter.line.sweeps import Body, Doubt, clear_window, full_window

_LOOKAHEAD_S = 0.08  # a frame this late still finds its pulses already with the gates
_REVISION_S = 0.0003
_CRAWL_MM_S = 0.5  # slower is stopped
_SHORTEST_PULSE_S = 0.002
_OFF_CENTRE = 1 / 8  # of its length: a push further from its middle may only spin an item
_MEASURING_MM = 1.0
_NEVER_S = 3600.0


@dataclass(slots=True, eq=False)
class _Flight:
    item: Item
    body: Body
    destination: Destination
    near_mm: float  # the belt's position when it reaches the first gate that might take it
    lead_s: float
    pulse: Pulse | None = None
    report: PulseReport | None = None
    ending: tuple[Outcome, str] | None = None  # settled, though a report is still to come


class Planner:
    def __init__(self, settings: Settings, gates: GateLink, clock: Clock) -> None:
        self._gates, self._clock = gates, clock
        self.configure(settings)
        self._flights: list[_Flight] = []
        self._sent: dict[int, _Flight] = {}
        self._bodies: deque[Body] = deque()
        self._finished: list[ItemResult] = []
        self._run = BeltRun()
        self.pulse_ids = itertools.count()
        self.jitter_s = 0.0  # of the frames' timestamps
        self.escapes = 0  # items that should have left the belt, and ride on among the good ones

    def configure(self, settings: Settings) -> None:
        self._ejector = destination_of(settings, settings.reject_route)
        self._is_steady = settings.belt.steady
        self._camera = settings.camera
        self._end_mm = max((g.distance_mm + g.width_mm for g in settings.gates), default=0.0)

    @property
    def in_flight(self) -> int:
        return len(self._flights) + sum(f not in self._flights for f in self._sent.values())

    @property
    def needs_position(self) -> bool:
        return bool(self._flights)

    def add(
        self, item: Item, body: Body, destination: Destination | None, hold: str | None
    ) -> None:
        self.add_obstacle(body)
        if destination is None:
            self._finished.append(ItemResult(item, Outcome.PASSED))
        elif hold is not None:
            body.bin = None
            self._finished.append(ItemResult(item, Outcome.CANCELLED, hold))
        else:
            gate = destination.gate
            distance_mm = gate.distance_mm
            if self._ejector:  # its last chance to be thrown out may come before its own gate
                distance_mm = min(distance_mm, self._ejector.gate.distance_mm)
            lead_s = (gate.lag_ms + (gate.pulse_ms or 0) / 2) / 1000
            self._flights.append(
                _Flight(item, body, destination, body.front_mm + distance_mm, lead_s)
            )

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
        ahead_s = self._clock() - belt.time_s + _LOOKAHEAD_S + 2 * frame_s
        neighbours = None
        for flight in self._flights[:]:
            reached_mm = belt.position_mm + speed_mm_s * (ahead_s + flight.lead_s)
            if report := flight.report:
                if (report.off_s or 0) + flight.destination.gate.lag_ms / 1000 <= belt.time_s:
                    self._settle(flight, report, may_retry=True)
            elif flight.pulse or reached_mm > flight.near_mm:
                if neighbours is None:
                    belt = BeltNow(belt.time_s, belt.position_mm, speed_mm_s)
                    neighbours = [*bodies, *in_view()]
                self._plan_flight(flight, belt, ahead_s, neighbours)

    def cancel_all(self, note: str) -> None:
        for flight in self._flights[:]:
            if flight.report:
                self._settle(flight, flight.report, may_retry=False)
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
        gate, old, now_s = flight.destination.gate, flight.pulse, self._clock()
        has_started = old is not None and old.on_s <= now_s
        is_ejected = flight.destination == self._ejector
        doubt = Doubt() if self._is_steady or is_ejected else self._run.doubt(gate)
        if self._camera.kind == "stream":
            if not has_started and may_miss(gate, flight.body, self.jitter_s, belt.speed_mm_s):
                self._end(flight, Outcome.CONFLICT, TOO_UNEVEN)
                self.escapes += self._ejector is not None
                return
            doubt = with_timing(doubt, self._camera, self.jitter_s, belt.speed_mm_s)
        window = clear_window(gate, flight.body, belt.speed_mm_s, neighbours, doubt)
        if is_ejected:  # better to lose a good neighbour than pass this
            window = window or full_window(gate, flight.body, belt.speed_mm_s)
        if window is None:
            if not has_started:
                self._withhold(flight, belt)
            elif old and doubt.over_mm > _MEASURING_MM and old.off_s > now_s:
                flight.pulse = replace(old, off_s=now_s)
                self._gates.send(flight.pulse)
            return
        if old is None and belt.speed_mm_s < _CRAWL_MM_S:
            return

        def when(point_mm: float) -> float:
            left_mm = point_mm + gate.distance_mm - belt.position_mm
            if belt.speed_mm_s < _CRAWL_MM_S:
                return belt.time_s + (_NEVER_S if left_mm > 0 else 0)
            return belt.time_s + left_mm / belt.speed_mm_s - gate.lag_ms / 1000

        middle_mm = (flight.body.front_mm + flight.body.back_mm) / 2
        on_s, off_s, late_after_s = when(window[0]), when(window[1]), when(middle_mm)
        if gate.kind == "servo":  # it must be there before the item, and leave only after it
            off_s += gate.lag_ms / 1000
            late_after_s = (on_s + late_after_s) / 2
        if old and has_started:
            on_s = old.on_s
        if gate.pulse_ms is not None and gate.kind == "pulse":
            off_s = on_s + gate.pulse_ms / 1000
        off_s = max(off_s, on_s + _SHORTEST_PULSE_S)

        if old is None and now_s > late_after_s:
            self._end(flight, Outcome.LATE, "it had passed its gate when it was decided")
            self.escapes += self._ejector is not None
        elif old is None and on_s > belt.time_s + ahead_s:
            return
        elif old is None or max(abs(on_s - old.on_s), abs(off_s - old.off_s)) > _REVISION_S:
            pulse_id = old.id if old else next(self.pulse_ids)
            angle_deg = flight.destination.angles_deg[0]
            flight.pulse = Pulse(pulse_id, gate.name, on_s, off_s, late_after_s, angle_deg)
            self._sent[pulse_id] = flight
            self._gates.send(flight.pulse)

    def _withhold(self, flight: _Flight, belt: BeltNow) -> None:
        note = "its pulse would have swept a neighbour too"
        ejector = self._ejector
        if ejector and belt.position_mm < flight.body.front_mm + ejector.gate.distance_mm:
            if flight.pulse:
                del self._sent[flight.pulse.id]
                self._gates.cancel(flight.pulse.id)
            flight.destination, flight.body.bin, flight.pulse = ejector, ejector.bin, None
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
        elif flight.ending and report.result != "fired":
            self._finish(flight, *flight.ending)
        else:
            self._finish(flight, outcome, note)

    def _swept_mm(self, flight: _Flight, report: PulseReport) -> tuple[float, float]:
        """The stretch of belt on which the gate acted."""
        gate, run = flight.destination.gate, self._run
        assert report.on_s is not None and report.off_s is not None
        lag_s = gate.lag_ms / 1000
        start_mm = run.position_mm(report.on_s + lag_s) - gate.width_mm / 2
        stop_mm = run.position_mm(report.off_s + lag_s * (gate.kind != "servo")) + gate.width_mm / 2
        return start_mm - gate.distance_mm, stop_mm - gate.distance_mm

    def _settle(self, flight: _Flight, report: PulseReport, may_retry: bool) -> None:
        body, (start_mm, stop_mm) = flight.body, self._swept_mm(flight, report)
        span_mm, middle_mm = body.back_mm - body.front_mm, (body.front_mm + body.back_mm) / 2
        hit_mm = (max(start_mm, body.front_mm) + min(stop_mm, body.back_mm)) / 2
        tolerance_mm = _OFF_CENTRE * span_mm + _MEASURING_MM
        if abs(hit_mm - middle_mm) <= tolerance_mm:
            self._flights.remove(flight)
            body.gone_at_mm = flight.destination.gate.distance_mm
            self._finish(flight, *(flight.ending or (Outcome.FIRED, "")))
        elif may_retry and stop_mm < middle_mm:  # the belt stopped short
            flight.pulse = flight.report = None
        else:
            self._end(
                flight, Outcome.LATE, "the belt changed speed, so the pulse was off its middle"
            )
            self.escapes += self._ejector is not None

    def _finish(self, flight: _Flight, outcome: Outcome, note: str) -> None:
        pulse, report = flight.pulse, flight.report
        times_s = (pulse.on_s, pulse.off_s, report.on_s, report.off_s) if pulse and report else ()
        self._finished.append(ItemResult(flight.item, outcome, note, *times_s))
