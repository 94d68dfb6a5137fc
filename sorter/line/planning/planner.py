"""Items between camera and gate, held as places on the belt and timed at the last moment.

At each look the belt's state is given to `follow`, new items to `add`, and then `plan` moves each
flight on: it sends the pulse when that is nearly due, revises it as the speed changes, and checks
afterwards which stretch of belt the gate really swept. `collect` returns the outcomes.

A look is a frame that the detector has processed. A `Body` is the patch of belt that something
covers, and a `Flight` is one attempt to send a body through a gate. `ejector.py` says what becomes
of a body whose flight fails.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from sorter.core.checkpoint import Checkpoint
from sorter.core.clock import Clock
from sorter.core.faults import Fault
from sorter.core.items import Item, ItemResult, Outcome
from sorter.core.pulses import Pulse
from sorter.core.settings import Settings
from sorter.core.settings.outputs import GateSettings
from sorter.line.batches import Reservation
from sorter.line.deciding.judge import Decision
from sorter.line.deciding.routing import Destination
from sorter.line.frame_faults import STALL_S
from sorter.line.outputs.pulse_groups import PULSE_FAILED, PulseGroups
from sorter.line.planning.aim import Aim, aims_at
from sorter.line.planning.belt_history import STOPPED_MM_S, BeltHistory, BeltState
from sorter.line.planning.body import Body
from sorter.line.planning.crowding import Crowding, Withheld
from sorter.line.planning.ejector import Ejector
from sorter.line.planning.flight import Flight, FlightState
from sorter.line.planning.pulse_timing import PulseTiming
from sorter.line.planning.stream_timing import TOO_UNEVEN, StreamTiming
from sorter.line.planning.windows import Margins, Window, is_covered_by_one_pulse, is_swept

_LOOKAHEAD_S = 0.08  # a frame that is this late still finds its pulses already with the gates
_LOOKS_AHEAD = 2  # intervals between looks, which are added to that time
_LOOKS_TO_SEE_A_STOP = 1.5  # the look just made shows little of a stop that has only begun
_LATENCY_SMOOTHING = 0.1  # the weight of each look in the running mean of the latency
_MIN_REVISION_S = 0.0003  # a smaller change of a pulse is not worth a message to the gates
# The belt's position is extrapolated this long past the last look. A later hit is not proven.
_MAX_UNSEEN_S = 0.1

# Notes in the records of items.
_NO_LANE = "no gate's lane lay under it"
_TOO_LATE = "it had passed its gate when it was decided"
_CROWDED = "its pulse would have swept a neighbour too"
_OFF_ITS_MIDDLE = "the belt changed speed, so the pulse was off its middle"
_PURGED = "it lay among goods that were not judged"
_NEAR_EJECTION = "the ejector may have taken it with another"


class Planner:
    """Owns the flights. `on_escape` hears of what may ride on past the ejector unaccepted."""

    def __init__(
        self,
        settings: Settings,
        gates: PulseGroups,
        clock: Clock,
        on_escape: Callable[[Fault], None],
    ) -> None:
        self._gates, self._clock = gates, clock
        self._history = BeltHistory()
        self.ejector = Ejector(settings, gates, clock, self._history, on_escape)
        self._flights: list[Flight] = []  # those that have not been given up
        self._awaiting_report: dict[int, Flight] = {}  # by the id of their pulse
        self._bodies: deque[Body] = deque()  # all that has passed the middle of the view
        self._finished: list[ItemResult] = []
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Take new settings. No flight may be under way."""
        gates, self._belt_settings = settings.gates, settings.belt
        self._first_gate_mm = min((g.distance_mm - g.width_mm for g in gates), default=0.0)
        self._last_gate_mm = max((g.distance_mm + g.width_mm for g in gates), default=0.0)
        self._has_gates = self._last_gate_mm > 0
        self._longest_lead_s = max(map(_lead_s, gates), default=0.0)
        self._horizon_s = _LOOKAHEAD_S  # how far past a frame's time its pulses are sent
        self._latency_s = 0.0  # from a change of speed to the first plan that knows of it
        self.stream_timing = StreamTiming(settings.camera)
        self.crowding = Crowding(settings.camera.fps)
        self.ejector.configure(settings)

    @property
    def in_flight(self) -> int:
        """How many counted items have no outcome yet."""
        flights = {*self._flights, *self._awaiting_report.values()}
        return sum(flight.item is not None for flight in flights)

    @property
    def needs_position(self) -> bool:
        """Whether some flight would be lost with the belt's position."""
        return bool(self._flights)

    @property
    def safe_blind_s(self) -> float:
        """How long an ejector's line can run unseen before a gate lacks a pulse that it needs."""
        if not self.ejector.destination:
            return math.inf
        belt = self._history.now
        unsent = (flight for flight in self._flights if flight.state is FlightState.RIDING)
        runs_mm = (flight.first_gate_mm - belt.position_mm for flight in unsent)
        return min([self.ejector.distance_mm, *runs_mm]) / max(belt.speed_mm_s, STOPPED_MM_S)

    def is_due(self, body: Body, within_s: float = 0.0) -> bool:
        """Whether some gate might need a pulse for this body within so many seconds."""
        reached_mm = self._position_after_mm(self._horizon_s + self._longest_lead_s + within_s)
        return self._has_gates and reached_mm > body.front_mm + self._first_gate_mm

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore what pulses are planned by, apart from the items in flight."""
        self._latency_s = checkpoint.number("planning latency", self._latency_s, 0)
        self._history.save_or_restore(checkpoint)
        self.ejector.purge.save_or_restore(checkpoint)

    # 1. What each look brings.

    def follow(self, belt: BeltState) -> None:
        """Take the belt's state at this look, before anything is added or planned."""
        before = self._history.now if self._history.is_known else None
        self._history.add(belt)
        self.ejector.follow(before)

    def add_obstacle(self, body: Body) -> None:
        """Keep the pulses for other things clear of this body."""
        if self._has_gates:
            self._bodies.append(body)

    def add(self, decision: Decision, body: Body, stopped_by: str | None) -> None:
        """Send an item, whose body is an obstacle already, where its decision says.

        `stopped_by` is the reason why no gate may fire now, if there is one.
        """
        item, destination, turned_away = decision.item, decision.destination, decision.turned_away
        body.is_undecided = False
        is_reject = destination == self.ejector.destination
        is_purged = not stopped_by and not is_reject and self.ejector.purge.will_sweep(body)
        if destination is None:
            note = turned_away or (_PURGED if is_purged else "")
            outcome = Outcome.CANCELLED if note else Outcome.PASSED
            self._finished.append(ItemResult(item, outcome, note))
            return
        flight = self._launch(item, body, destination, decision.reservation)
        if turned_away:
            flight.if_hit = Outcome.CANCELLED, f"{turned_away}, so it was ejected"
        if stopped_by:
            self.ejector.leave_to_purge(body)
            self._cancel(flight, Outcome.CANCELLED, stopped_by)
        elif is_purged:
            self._fail(flight, Outcome.CANCELLED, _PURGED)
        elif not flight.aims:
            self._fail(flight, Outcome.CONFLICT, _NO_LANE)

    def add_stray(self, body: Body, may_fire: bool) -> None:
        """Take something that passed uncounted. Gates keep clear of it, and an ejector takes it."""
        self.add_obstacle(body)
        if not may_fire:
            self.ejector.leave_to_purge(body)
        elif self.ejector.can_reach(body):
            self._eject(body)
        else:
            self.ejector.report_escape()

    def _launch(
        self,
        item: Item | None,
        body: Body,
        destination: Destination,
        reservation: Reservation | None = None,
    ) -> Flight:
        """Start a flight for this body. It gets its pulse later, from `plan`."""
        body.bin = body.intended_bin = destination.bin
        body.is_boxed = reservation is not None
        # Its last chance to be ejected may come before its own gate.
        nearest_mm = min(gate.distance_mm for gate in destination.gates + self.ejector.gates)
        flight = Flight(
            item,
            body,
            destination,
            aims_at(destination, body),
            self._history.log,
            first_gate_mm=body.front_mm + nearest_mm,
            lead_s=max(map(_lead_s, destination.gates)),
            is_ejection=destination == self.ejector.destination,
            reservation=reservation,
        )
        self._flights.append(flight)
        # One pulse may be too short for all the items of a clump, so the purge sweeps it too.
        is_clump = flight.is_ejection and flight.aims and body.may_be_several
        if is_clump and self._history.is_known:
            speed_mm_s = self._history.now.speed_mm_s
            if not is_covered_by_one_pulse(flight.gate, body, speed_mm_s):
                self.ejector.purge.add(body)
        return flight

    def _eject(self, body: Body) -> None:
        """Start a flight to the ejector, which has no record of its own."""
        assert self.ejector.destination
        self._launch(None, body, self.ejector.destination)

    # 2. Sending and revising pulses.

    def plan(self, interval_s: float, in_view: Callable[[], Iterable[Body]]) -> None:
        """Move each flight on. `interval_s` is the time between two looks.

        `in_view` gives the bodies that have not yet reached the middle of the view.
        """
        belt, bodies = self._history.now, self._bodies
        # A body is forgotten once it is twice as far along as the last gate.
        while bodies and bodies[0].back_mm + 2 * self._last_gate_mm < belt.position_mm:
            bodies.popleft()
        age_s = self._clock() - belt.time_s
        self._horizon_s = age_s + _LOOKAHEAD_S + _LOOKS_AHEAD * interval_s
        weight = _LATENCY_SMOOTHING if self._latency_s else 1
        self._latency_s += weight * (age_s + _LOOKS_TO_SEE_A_STOP * interval_s - self._latency_s)
        neighbours: list[Body] = []
        planned: set[Flight] = set()
        # A flight that fails starts another to the ejector, which may have no time to lose.
        while unplanned := [flight for flight in self._flights if flight not in planned]:
            planned.update(unplanned)
            for flight in unplanned:
                if flight.state is FlightState.ACTED and flight.acted_until_s <= belt.time_s:
                    self._check_hit(flight)
                elif self._needs_timing(flight):
                    neighbours = neighbours or [*bodies, *in_view()]
                    self._time_pulse(flight, neighbours)

    def run_purge(self, interval_s: float) -> None:
        """Send the purge's pulses that are due before the look after next."""
        if self.ejector.purge.is_running:
            self.ejector.purge.run(_LOOKAHEAD_S + _LOOKS_AHEAD * interval_s)

    def _position_after_mm(self, seconds: float) -> float:
        """Where the belt will be so long after the last look, if it keeps its speed."""
        belt = self._history.now
        return belt.position_mm + max(belt.speed_mm_s, 0.0) * seconds

    def _horizon_of_s(self, flight: Flight) -> float:
        """How far past the frame's time this flight's pulse is sent."""
        # If the frames stop, the ejector must work on until `ready` drops.
        return self._horizon_s + (STALL_S if flight.is_ejection else 0.0)

    def _needs_timing(self, flight: Flight) -> bool:
        """Whether its pulse is nearly due, or is out and may be revised."""
        if flight.state is not FlightState.RIDING:
            return flight.state is FlightState.SENT
        reached_mm = self._position_after_mm(self._horizon_of_s(flight) + flight.lead_s)
        return reached_mm > flight.first_gate_mm

    def _time_pulse(self, flight: Flight, neighbours: list[Body]) -> None:
        """Send, revise, cut short or withhold this flight's pulse."""
        now_s, body = self._clock(), flight.body
        speed = self._history.speed_estimate(self._belt_settings, self._latency_s)
        belt = self._history.now._replace(speed_mm_s=speed.speed_mm_s)
        has_started = flight.has_started(now_s)
        if not has_started and self.stream_timing.may_miss(flight.gate, body, belt.speed_mm_s):
            self._fail(flight, Outcome.CONFLICT, TOO_UNEVEN)
            return
        # Margins lengthen an ejection, which costs good items, so it has none at a steady speed.
        needs_margins = not flight.is_ejection or self._history.is_changing_speed
        margins = speed.margins(flight.gate) if needs_margins else Margins()
        margins = self.stream_timing.widen(margins, belt.speed_mm_s)
        timing = PulseTiming(flight, belt, neighbours, margins, now_s)
        aim, window = timing.choose_window()
        if window and flight.pulse:
            self._revise_pulse(timing, aim, window)
        elif window:
            self._send_first_pulse(timing, aim, window)
        elif flight.pulse and has_started:  # too late to withhold it
            off_s = timing.early_end_s(aim.gate)
            if off_s is not None and off_s < flight.pulse.off_s:
                self._send(flight, aim, replace(flight.pulse, off_s=off_s))
        else:
            self.crowding.note_withheld(Withheld.of(aim.gate, body, neighbours, speed))
            self._fail(flight, Outcome.CONFLICT, _CROWDED)

    def _send_first_pulse(self, timing: PulseTiming, aim: Aim, window: Window) -> None:
        """Hand the pulse to the gates, if it is within the horizon and not too late."""
        flight, belt = timing.flight, timing.belt
        if belt.speed_mm_s < STOPPED_MM_S:
            return
        times = timing.times(aim.gate, window)
        if timing.now_s > times.late_after_s:
            self._fail(flight, Outcome.LATE, _TOO_LATE)
        elif times.on_s <= belt.time_s + self._horizon_of_s(flight):
            pulse = Pulse(next(self._gates.ids), aim.gate.name, *times, aim.angle_deg)
            self._awaiting_report[pulse.id] = flight
            flight.become(FlightState.SENT)
            self._send(flight, aim, flight.reservation.mark(pulse) if flight.reservation else pulse)
            if flight.is_ejection:
                self._keep_out_of_boxes(aim.gate, window)

    def _revise_pulse(self, timing: PulseTiming, aim: Aim, window: Window) -> None:
        """Send the pulse again, if this look has changed its times."""
        flight, old = timing.flight, timing.flight.pulse
        assert old
        if aim.gate.kind == "servo" and flight.has_started(timing.now_s):
            flight.past_flap_s = timing.window_end_s(aim.gate, window)
        times = timing.times(aim.gate, window)
        if max(abs(times.on_s - old.on_s), abs(times.off_s - old.off_s)) > _MIN_REVISION_S:
            self._send(flight, aim, replace(old, **times._asdict()))

    def _send(self, flight: Flight, aim: Aim, pulse: Pulse) -> None:
        """Send a pulse to each gate of this aim, to which the flight is now committed."""
        flight.pulse, flight.aims = pulse, [aim]
        others = aim.pulses_of_others(pulse, self._history.now.speed_mm_s)
        self._gates.send(pulse, others, needs_all=aim.gate.kind == "servo")

    def _keep_out_of_boxes(self, ejector: GateSettings, window: Window) -> None:
        """Fail the flights to boxes that this ejection may touch, as they could not be counted."""
        for flight in [flight for flight in self._flights if flight.reservation]:
            is_downstream = flight.gate.distance_mm > ejector.distance_mm
            if is_downstream and is_swept(ejector, window, flight.body):
                self._fail(flight, Outcome.CONFLICT, _NEAR_EJECTION)

    # 3. What the gates did.

    def collect(self) -> list[ItemResult]:
        """The items whose outcome has become final since the last call."""
        self._read_reports()
        finished, self._finished = self._finished, []
        return finished

    def _read_reports(self) -> None:
        """Move on each flight whose pulse the gates have reported to be over."""
        for report in self._gates.reports():
            if (flight := self._awaiting_report.pop(report.id, None)) is None:
                self.ejector.take_report(report)
                continue
            flight.report = report
            # A pulse that was cut short may still have moved its item, so its hit is checked too.
            # Only a whole pulse counts an item into a box.
            may_count = report.result == "fired" or not flight.reservation
            has_acted = report.on_s is not None and may_count
            if flight.state is FlightState.CANCELLING:
                was_hit = has_acted and self._was_hit(flight) and not self._may_yet_miss(flight)
                self._finish(flight, *(flight.if_hit if was_hit else flight.if_cancelled))
            elif has_acted:
                flight.become(FlightState.ACTED)
            else:
                self._fail(flight, Outcome(report.result), PULSE_FAILED)

    def _check_hit(self, flight: Flight) -> None:
        """Compare what the gate swept with the body, now that the belt has been seen that far."""
        body, swept, report = flight.body, flight.swept(), flight.report
        assert swept and report
        # A push on its middle moves one item, but a clump needs the whole pulse in every lane.
        may_be_left = flight.is_ejection and body.may_be_several and report.result != "fired"
        has_second_chance = not flight.is_ejection and self.ejector.can_reach(body)
        was_hit = flight.was_hit() if has_second_chance else self._was_hit(flight)
        if was_hit and not may_be_left:
            is_well_timed = self.stream_timing.surely_hits(body, self._history.now.speed_mm_s)
            if is_well_timed and flight.was_hit(for_certain=True):
                body.removed_at_mm = flight.gate.distance_mm
            elif has_second_chance:
                self._eject(body)  # in case it is still there
            self.crowding.note_fired(has_hit=True)
            self._finish(flight, *flight.if_hit)
        elif report.result != "fired":
            self._fail(flight, Outcome.CANCELLED, PULSE_FAILED)
        elif swept.stop_mm < body.middle_mm:  # the belt stopped short, so try again
            flight.become(FlightState.RIDING)
        else:
            self.crowding.note_fired(has_hit=False)
            self._fail(flight, Outcome.LATE, _OFF_ITS_MIDDLE)

    def _was_hit(self, flight: Flight) -> bool:
        """With an ejector a doubtful push is no hit, because a miss would ride on as good."""
        return flight.was_hit(for_certain=self.ejector.destination is not None)

    def _finish(self, flight: Flight, outcome: Outcome, note: str) -> None:
        """End a flight, and keep its item's outcome for `collect`."""
        if flight in self._flights:
            self._flights.remove(flight)
        if result := flight.end(outcome, note):
            self._finished.append(result)

    # 4. When things go wrong.

    def cancel_pending_pulses(self, note: str) -> None:
        """No gate may fire. What is left on the belt waits for `resume`, and for the purge."""
        self._read_reports()
        self.ejector.rest()
        for flight in self._flights:
            if not self._has_left(flight):
                self.ejector.leave_to_purge(flight.body)
        self._abandon_flights(note, may_fire=False)

    def resume(self) -> None:
        """The gates may fire. Eject each body that was left on the belt and still has its place."""
        self.ejector.resume()
        # The purge sweeps these too, but a break between two of its pulses could fall on one.
        for body in self._bodies:
            if body.awaits_ejection and self.ejector.can_reach(body):
                self._eject(body)
            body.awaits_ejection = False

    def lose_position(self, note: str, may_fire: bool) -> None:
        """The belt's position was lost, so nothing on it can be found again."""
        self._read_reports()
        self.ejector.lose_position()
        on_belt = [flight for flight in self._flights if not self._has_left(flight)]
        for flight in on_belt:
            self.ejector.leave_to_purge(flight.body)
            self.ejector.purge.note_unplaced_goods()
            if self._is_beyond_purge(flight):
                self.ejector.report_escape()
        self._history.forget_positions()
        self._bodies.clear()
        if may_fire and on_belt:
            self.run_purge(0.0)  # before any pulse is cancelled, so that no gap opens
        self._abandon_flights(note, may_fire)

    def _is_beyond_purge(self, flight: Flight) -> bool:
        """Whether its body may by now be past the ejector, where a new purge comes too late."""
        if not self._history.is_known:
            return False
        now_s, body = self._clock(), flight.body
        if flight.is_ejection and flight.state is FlightState.SENT and flight.has_started(now_s):
            return False  # the purge takes over from its pulse
        return flight.log.position_mm(now_s) > body.front_mm + self.ejector.far_edge_mm

    def _has_left(self, flight: Flight) -> bool:
        """Whether its gate has taken its body off the belt, though `_check_hit` has not said so.

        Without an ejector, the belt is assumed to have kept its speed from the last look until now.
        """
        if flight.state is not FlightState.ACTED:
            return flight.past_flap_s < self._clock()
        is_seen = flight.acted_until_s < self._history.now.time_s + _MAX_UNSEEN_S
        is_proven = is_seen or self._belt_settings.steady or not self.ejector.destination
        return is_proven and self._was_hit(flight) and not self._may_yet_miss(flight)

    def _may_yet_miss(self, flight: Flight) -> bool:
        """Whether its gate is so slow that the belt can still stop before the push is over."""
        is_far_ahead = flight.swept_until_s > self._clock() + _MAX_UNSEEN_S
        return is_far_ahead and not self._belt_settings.steady

    def _abandon_flights(self, note: str, may_fire: bool) -> None:
        """End every flight, as none can be steered any longer."""
        now_s = self._clock()
        for flight in self._flights[:]:
            if self._has_left(flight):
                self._cancel(flight, *flight.if_hit)  # it is in its bin, so it ends as a hit
                continue
            # Half a push may leave the item on the belt, so the ejector finishes a short pulse.
            pulse = flight.pulse
            ends_soon = pulse is not None and pulse.on_s <= now_s and pulse.off_s < now_s + STALL_S
            lets_finish = may_fire and flight.is_ejection and ends_soon
            self._cancel(flight, Outcome.CANCELLED, note, lets_finish)

    def _fail(self, flight: Flight, outcome: Outcome, note: str) -> None:
        """End a flight that fails while the gates may fire. The ejector takes it, if it can."""
        body, ejector = flight.body, self.ejector
        # A second try at the ejector helps only if the gates refused the first.
        may_eject = not flight.is_ejection or flight.report is not None
        if may_eject and ejector.can_reach(body):
            self._cancel(flight, outcome, f"{note}, so it was left to the ejector")
            self._eject(body)
            return
        self._cancel(flight, outcome, note)
        is_purged = ejector.purge.will_sweep(body) and not ejector.purge.has_break_on(body)
        # The purge shares its valve, so whatever delayed the body's own pulse delayed that too.
        has_missed = flight.report is not None and flight.report.on_s is not None
        if has_missed or not (flight.is_ejection and is_purged and ejector.can_purge(body)):
            ejector.report_escape()

    def _cancel(
        self, flight: Flight, outcome: Outcome, note: str, lets_finish: bool = False
    ) -> None:
        """Stop steering a flight. A pulse that is out may yet act, so its report is waited for."""
        flight.body.bin = None
        if flight.pulse is None or flight.report:
            self._finish(flight, outcome, note)
            return
        self._flights.remove(flight)
        flight.become(FlightState.CANCELLING)
        flight.if_cancelled = outcome, note
        if not lets_finish:
            self._gates.cancel(flight.pulse.id)


def _lead_s(gate: GateSettings) -> float:
    """How long before an item reaches this gate its pulse may have to begin."""
    return (gate.lag_ms + (gate.pulse_ms or 0) / 2) / 1000
