"""The rule of a line with a `reject_gate`: what was not accepted is ejected, or it is a fault.

Such a thing leaves by its own gate, by the ejector if that fails, or by a purge if its place is
lost or the gates had to rest. Whatever may have got past all three is an escape. On a line with no
ejector there are no escapes, because the end of the belt is its reject bin.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from sorter.core.clock import Clock
from sorter.core.faults import ESCAPE, Fault
from sorter.core.pulses import PulseReport
from sorter.core.settings import Settings
from sorter.line.deciding.routing import destination_of
from sorter.line.outputs.pulse_groups import PulseGroups
from sorter.line.planning.aim import aims_at
from sorter.line.planning.belt_history import BeltHistory, BeltState
from sorter.line.planning.body import Body
from sorter.line.planning.purge import RAMP_S, Purge

COASTED_PAST = replace(
    ESCAPE,
    cause="items that should have been ejected may have passed while the gates rested",
    remedy=ESCAPE.remedy._replace(advice="Take out what lies at and past the ejector, and resume."),
)
PURGE_FELL_SHORT = replace(
    ESCAPE,
    cause="the ejector's purge ended before the belt had carried all its goods there",
    remedy=ESCAPE.remedy._replace(
        advice="Take out what has passed the ejector, and resume. If the belt is slow, set "
        "`belt.max_speed_mm_s` close to its real top speed."
    ),
)
PURGE_BROKE_OFF = replace(
    ESCAPE,
    cause="the ejector's purge left a gap where an item may have lain unseen",
    remedy=ESCAPE.remedy._replace(
        advice="Take out what has passed the ejector, and resume. Set the ejector's `max_on_ms` "
        "as high as its valve allows, and let only `ready` start the belt."
    ),
)


@dataclass(slots=True)
class _Coasting:
    """The belt's run while the gates rest. It does not stop the moment that `ready` drops."""

    safe_run_mm: float  # how much further it may go before something unaccepted is at the ejector
    speed_mm_s: float  # the speed to assume, should its position be lost


class Ejector:
    """Says what the ejector can still reach, and calls `on_escape` for what it cannot."""

    def __init__(
        self,
        settings: Settings,
        gates: PulseGroups,
        clock: Clock,
        history: BeltHistory,
        on_escape: Callable[[Fault], None],
    ) -> None:
        self._clock, self._history, self._on_escape = clock, history, on_escape
        self.purge = Purge(settings, gates, clock, history)
        self._coasting: _Coasting | None = None
        self._has_started = False  # no escape is reported for a rest before the gates first work
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.destination = destination_of(settings, settings.reject_route)  # None on other lines
        self.gates = self.destination.gates if self.destination else ()
        self.distance_mm = min((gate.distance_mm for gate in self.gates), default=math.inf)
        far_edges_mm = (gate.distance_mm + gate.width_mm / 2 for gate in self.gates)
        self.far_edge_mm = min(far_edges_mm, default=math.inf)
        self.purge.configure(settings)

    def can_reach(self, body: Body) -> bool:
        """Whether an ejector lies in this body's lane, and still ahead of it."""
        return self._is_in_a_lane(body) and self.run_to_mm(body) > 0

    def can_purge(self, body: Body) -> bool:
        """Whether a purge of this body's stretch of belt is sure to pass over it."""
        return self.purge.covers_all_lanes and self._is_in_a_lane(body)

    def run_to_mm(self, body: Body) -> float:
        """How far this body's front was from the ejector at the last look."""
        if not self._history.is_known:  # so the body has only just crossed the middle of the view
            return self.distance_mm - body.length_mm
        return body.front_mm + self.distance_mm - self._history.now.position_mm

    def report_escape(self) -> None:
        if self.destination:
            self._on_escape(ESCAPE)

    def leave_to_purge(self, body: Body) -> None:
        """Have the purge take a body that can get no pulse of its own now."""
        history = self._history
        upstream_mm = body.back_mm - history.now.position_mm if history.is_known else math.inf
        self.purge.restart(min(max(upstream_mm, 0), body.length_mm))
        self._limit_safe_run(self.run_to_mm(body))
        if self.can_purge(body):
            body.awaits_ejection = True
        else:
            self.report_escape()

    def distrust_view(self, view_length_mm: float) -> None:
        """Purge all that is in view too, as it may be misjudged or never found."""
        self.purge.restart(upstream_mm=view_length_mm / 2)
        self._limit_safe_run(self.distance_mm)

    def note_unseen_run(self) -> None:
        """Goods may have passed the camera unseen, unless the line is only just starting."""
        if self._has_started:
            self.purge.note_unplaced_goods()

    def take_report(self, report: PulseReport) -> None:
        """Hear what became of a pulse of the purge."""
        if self.purge.check_for_gap(report):
            self._on_escape(PURGE_BROKE_OFF)
        if self.purge.take_report(report):
            self.report_escape()

    def rest(self) -> None:
        """No gate may fire. From now on, watch what the belt carries past the ejector."""
        if self._coasting is None and self._has_started:
            speed_mm_s = 0.0 if self.purge.is_belt_held else self._history.top_mm_s
            self._coasting = _Coasting(self.purge.run_to_start_mm, speed_mm_s)
        self.purge.suspend()

    def resume(self) -> None:
        """The gates may fire."""
        self._coasting, self._has_started = None, True

    def follow(self, before: BeltState | None) -> None:
        """The belt has been seen again. `before` is its state at the last look, if it had one."""
        now = self._history.now
        if self.purge.check_assumed_run():
            self._on_escape(PURGE_FELL_SHORT)
        if self._coasting:
            self._coast(now.position_mm - before.position_mm if before else 0.0, now.speed_mm_s)

    def lose_position(self) -> None:
        """The belt's position is lost. If the gates rest, assume the longest run to a stop."""
        self.purge.lose_position()
        if self._coasting:
            self._coast(self._coasting.speed_mm_s * RAMP_S, speed_mm_s=0.0)

    def _is_in_a_lane(self, body: Body) -> bool:
        return bool(self.destination and aims_at(self.destination, body))

    def _limit_safe_run(self, run_mm: float) -> None:
        if self._coasting:
            self._coasting.safe_run_mm = min(self._coasting.safe_run_mm, run_mm)

    def _coast(self, run_mm: float, speed_mm_s: float) -> None:
        """Take this run off the safe run, and report an escape once that is used up."""
        assert self._coasting
        self._coasting = _Coasting(self._coasting.safe_run_mm - run_mm, speed_mm_s)
        if self._coasting.safe_run_mm < 0:
            self._on_escape(COASTED_PAST)
