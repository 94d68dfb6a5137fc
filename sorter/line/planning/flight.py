"""A body on its way to a gate, and the states through which it goes."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from sorter.core.items import Item, ItemResult, Outcome
from sorter.core.pulses import Pulse, PulseReport
from sorter.core.settings.outputs import GateSettings
from sorter.line.batches import Reservation
from sorter.line.deciding.routing import Destination
from sorter.line.planning.aim import Aim
from sorter.line.planning.belt_history import PositionLog
from sorter.line.planning.body import Body
from sorter.line.planning.windows import Window

_MAX_OFF_CENTRE = 1 / 8  # of its length: a push further from its middle may only spin an item
_POSITION_ERROR_MM = 1.0  # about what the measured position may be off by


class FlightState(Enum):
    RIDING = auto()  # it has no pulse yet
    SENT = auto()  # its pulse is with the gates, and each look may revise it
    ACTED = auto()  # the pulse is over; where the belt was meanwhile is still to be seen
    CANCELLING = auto()  # it is given up; the gates have yet to report what its pulse did
    DONE = auto()


_NEXT_STATES = {
    FlightState.RIDING: (FlightState.SENT, FlightState.DONE),
    FlightState.SENT: (FlightState.ACTED, FlightState.CANCELLING, FlightState.DONE),
    FlightState.ACTED: (FlightState.RIDING, FlightState.DONE),  # the belt may have stopped short
    FlightState.CANCELLING: (FlightState.DONE,),
    FlightState.DONE: (),
}


@dataclass(slots=True, eq=False)
class Flight:
    """One attempt to send a body to one destination."""

    item: Item | None  # None if it is ejected without a record of its own
    body: Body
    destination: Destination
    aims: list[Aim]  # once it has a pulse, only the one that was taken
    log: PositionLog  # the positions in which the body's place is given
    first_gate_mm: float  # the belt's position when it reaches the first gate that might take it
    lead_s: float  # how long before it reaches its gate the pulse must begin
    is_ejection: bool
    reservation: Reservation | None = None
    if_hit: tuple[Outcome, str] = Outcome.FIRED, ""  # the outcome, and its note
    if_cancelled: tuple[Outcome, str] = Outcome.CANCELLED, ""  # if it is given up, and not hit
    past_flap_s: float = math.inf  # when it is past a flap that stays out for the next item
    pulse: Pulse | None = None
    report: PulseReport | None = None
    state: FlightState = field(default=FlightState.RIDING, init=False)

    @property
    def gate(self) -> GateSettings:
        return self.aims[0].gate

    @property
    def acted_until_s(self) -> float:
        """When its gate stopped acting, by the gate's report."""
        assert self.report and self.report.off_s is not None
        return self.report.off_s + self.gate.lag_ms / 1000

    @property
    def swept_until_s(self) -> float:
        """When it stopped steering: a valve after its lag, but a flap as soon as it starts back."""
        assert self.report and self.report.off_s is not None
        return self.report.off_s if self.gate.kind == "servo" else self.acted_until_s

    def become(self, state: FlightState) -> None:
        """Change the state. No other code does."""
        assert state in _NEXT_STATES[self.state], f"a flight went from {self.state} to {state}"
        self.state = state
        if state is FlightState.RIDING:
            self.pulse = self.report = None
            self.past_flap_s = math.inf

    def has_started(self, now_s: float) -> bool:
        """Whether its pulse was due to begin by now."""
        return self.pulse is not None and self.pulse.on_s <= now_s

    def swept(self) -> Window | None:
        """The stretch of belt on which the gate really acted, if it has reported that it did."""
        report = self.report
        if report is None or report.on_s is None or report.off_s is None:
            return None
        gate, lag_s = self.gate, self.gate.lag_ms / 1000
        return Window(
            self.log.position_mm(report.on_s + lag_s) - gate.width_mm / 2 - gate.distance_mm,
            self.log.position_mm(self.swept_until_s) + gate.width_mm / 2 - gate.distance_mm,
        )

    def was_hit(self, for_certain: bool = False) -> bool:
        """Whether the gate acted on the body's middle, as far as can be measured.

        A doubtful push counts as a hit, unless `for_certain` asks for a tighter tolerance.
        """
        if (swept := self.swept()) is None:
            return False
        body = self.body
        # The push acts at the middle of that part of the body which was swept.
        push_mm = (max(swept.start_mm, body.front_mm) + min(swept.stop_mm, body.back_mm)) / 2
        tolerance_mm = _MAX_OFF_CENTRE * body.length_mm
        if for_certain:
            tolerance_mm /= 2
        else:
            tolerance_mm += _POSITION_ERROR_MM
        return abs(push_mm - body.middle_mm) <= tolerance_mm

    def end(self, outcome: Outcome, note: str) -> ItemResult | None:
        """Settle its place in a box, and return its item's record if it has an item."""
        self.become(FlightState.DONE)
        pulse, report = self.pulse, self.report
        if self.reservation:
            has_gate_moved = report is not None and report.on_s is not None
            if outcome is Outcome.FIRED:
                self.reservation.confirm()
            else:
                self.reservation.release(may_have_gone_in=has_gate_moved)
        times_s = (pulse.on_s, pulse.off_s, report.on_s, report.off_s) if pulse and report else ()
        return ItemResult(self.item, outcome, note, *times_s) if self.item else None
