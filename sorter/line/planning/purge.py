"""Sweeps whole stretches of belt off with the ejector, where goods have no known place."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from sorter.core.checkpoint import Checkpoint
from sorter.core.clock import Clock
from sorter.core.pulses import Pulse, PulseReport
from sorter.core.settings import Settings
from sorter.line.outputs.pulse_groups import PulseGroups
from sorter.line.planning.belt_history import STOPPED_MM_S, BeltHistory, BeltState
from sorter.line.planning.body import Body

RAMP_S = 1.0  # a belt must start or stop within this time of a change of `ready`
RUN_UNSEEN = "the ejector's purge has ended, but the belt was not seen to move"

_MIN_PULSE_S = 0.01  # a valve is taken to follow no shorter pulse or rest, whatever its lag
_MAX_ON_SHARE = 0.95  # of `max_on_ms`, so that the gate process never has to cut a long pulse
_REMEMBERED_BREAKS = 3  # the last, the next, and one that may already be planned after it
_MIN_STEP_MM = 1.0  # between two short pulses, however narrow the gate
# These were chosen by trial on the simulator.
_BLIND_SPEED_SHARE = 0.25  # of `belt.max_speed_mm_s`, assumed while the speed cannot be seen
_STARTING_FACTOR = 3  # how many times faster than measured a starting belt may be
_AT_SPEED_SHARE = 0.8  # of its top speed; a slower belt may only just have started


class _Stretch(NamedTuple):
    """A part of the belt to sweep, as the values of `Purge._run_mm` at which it starts and ends."""

    from_mm: float  # minus infinity means at once
    to_mm: float


class Purge:
    """The stretches that are still to be swept, and the pulses that sweep them.

    A fast belt is swept by one long pulse. A slow one gets a short pulse each time that it has run
    half the gate's width, which spares the valve. While the belt's position is unknown, it is
    assumed to run slowly, and only for as long as `ready` lets it.
    """

    def __init__(
        self, settings: Settings, gates: PulseGroups, clock: Clock, history: BeltHistory
    ) -> None:
        self._gates, self._clock, self._history = gates, clock, history
        self._stretches: list[_Stretch] = []
        self._unplaced_to_mm = -math.inf  # until `_run_mm` reaches this, rejects may lie anywhere
        self._swept_to_mm = -math.inf  # the run at the end of the last pulse, if that is known
        self._run_mm = 0.0  # how far the belt has run while purging: measured, or else assumed
        self._belt: BeltState | None = None  # when `_run_mm` was last measured
        self._advanced_s: float | None = None  # when `_run_mm` was last brought up to date
        self._assumed_from_mm = math.inf  # `_run_mm` beyond this is assumed, and not yet confirmed
        self._saw_goods_standing = False  # while the run was being assumed
        self._unreported: dict[int, Pulse] = {}  # by id
        self._last_pulse: Pulse | None = None
        self._is_last_long = False
        self._long_pulses: deque[Pulse] = deque(maxlen=_REMEMBERED_BREAKS)
        self._started_s = math.inf  # when it began, or began again, to send pulses
        self._is_ready = True
        self._ramp_ends_s = -math.inf  # when the belt has followed the last change of `ready`
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        gates = [g for g in settings.gates if g.name in settings.reject_gates and g.purge]
        self._names = [gate.name for gate in gates]  # of the reject gates that may purge
        self.covers_all_lanes = len(gates) == len(settings.reject_gates)
        self._blind_mm_s = _BLIND_SPEED_SHARE * settings.belt.max_speed_mm_s
        if not gates:
            self._stretches = []
            return
        self._near_mm = min(gate.distance_mm for gate in gates)
        self._far_mm = max(gate.distance_mm for gate in gates)
        self._step_mm = max(min(gate.width_mm for gate in gates) / 2, _MIN_STEP_MM)
        self._lag_s = max(gate.lag_ms for gate in gates) / 1000
        self._long_s = _MAX_ON_SHARE * min(gate.max_on_ms for gate in gates) / 1000
        pulse_s = max(gate.pulse_ms or 0 for gate in gates) / 1000
        self._short_s = min(max(self._lag_s, pulse_s, _MIN_PULSE_S), self._long_s)

    @property
    def is_running(self) -> bool:
        return bool(self._stretches)

    @property
    def run_to_start_mm(self) -> float:
        """How far the belt can run before something that is to be swept has passed the ejector."""
        if not self._stretches:
            return math.inf
        return max(min(self._stretches).from_mm - self._run_mm, self._step_mm)

    @property
    def is_belt_held(self) -> bool:
        """Whether `ready` has been low for long enough to have stopped the belt."""
        return not self._is_ready and self._clock() > self._ramp_ends_s

    @property
    def warning(self) -> str | None:
        """Warns that the belt may have stood all through the last purge, until a look shows it."""
        return RUN_UNSEEN if self._is_run_assumed and not self.is_running else None

    @property
    def _is_run_assumed(self) -> bool:
        return self._assumed_from_mm < math.inf

    # What is to be swept.

    def restart(self, upstream_mm: float = 0.0) -> None:
        """Sweep the belt from the ejector back to `upstream_mm` before the middle of the view."""
        if self._names:
            ends_mm = (stretch.to_mm for stretch in self._stretches)
            to_mm = max([self._run_mm + self._far_mm + upstream_mm, *ends_mm])
            self._stretches = [_Stretch(-math.inf, to_mm)]
            self._advanced_s = None
            self._forget_belt()

    def note_unplaced_goods(self) -> None:
        """Note that rejects may lie anywhere between the middle of the view and the ejector."""
        if self._names:
            self._unplaced_to_mm = self._run_mm + self._far_mm

    def add(self, body: Body) -> None:
        """Sweep this body, for which one pulse may not be enough."""
        if self._names:
            self._belt = self._belt or self._history.now
            offset_mm = self._run_mm - self._belt.position_mm
            from_mm, to_mm = body.front_mm + self._near_mm, body.back_mm + self._far_mm
            self._stretches.append(_Stretch(from_mm + offset_mm, to_mm + offset_mm))

    def will_sweep(self, body: Body) -> bool:
        """Whether this body's middle is known to lie in a stretch that is to be swept."""
        if not (self._stretches and self._history.is_known):
            return False
        offset_mm = self._run_mm - (self._belt or self._history.now).position_mm
        at_mm = body.middle_mm + self._far_mm + offset_mm
        return any(from_mm < at_mm < to_mm for from_mm, to_mm in self._stretches)

    def has_break_on(self, body: Body) -> bool:
        """Whether a long pulse ends on this body, so that it gets two half pushes."""
        log = self._history.log
        ends_mm = (log.position_mm(pulse.off_s + self._lag_s) for pulse in self._long_pulses)
        return any(
            body.front_mm + self._near_mm < mm < body.back_mm + self._far_mm for mm in ends_mm
        )

    def check_for_gap(self, report: PulseReport) -> bool:
        """Note what this pulse swept. Return True if it left a gap where any reject may lie.

        A gap opens before a pulse that is late, and after a long one that ends on a fast belt. This
        goes by the pulse's real edges, and by where the belt was seen to be.
        """
        if not (self._belt and report.id in self._unreported and report.on_s and report.off_s):
            return False
        log, offset_mm = self._history.log, self._run_mm - self._belt.position_mm
        on_mm = log.position_mm(report.on_s + self._lag_s) + offset_mm
        off_mm = log.position_mm(report.off_s + self._lag_s) + offset_mm
        gap_from_mm, self._swept_to_mm = self._swept_to_mm, max(self._swept_to_mm, off_mm)
        is_late = -math.inf < gap_from_mm < min(on_mm - 2 * self._step_mm, self._unplaced_to_mm)
        is_long = any(pulse.id == report.id for pulse in self._long_pulses)
        broke_off = is_long and on_mm + self._step_mm < off_mm < self._unplaced_to_mm
        return is_late or (broke_off and self._is_fast(self._highest_speed_mm_s(self._belt)))

    def suspend(self) -> None:
        """Rest the ejector. The next `run` starts the whole purge again."""
        for pulse_id in self._unreported:
            self._gates.cancel(pulse_id)
        self._unreported, self._last_pulse, self._started_s = {}, None, math.inf
        self.restart()

    def take_report(self, report: PulseReport) -> bool:
        """Start again if a pulse failed, as when the gates are at rest or overworked.

        Returns True if the belt was seen to run so far meanwhile that goods passed unswept.
        """
        pulse, history = self._unreported.pop(report.id, None), self._history
        if pulse is None or report.result == "fired":
            return False
        self.suspend()
        if not history.is_known:
            return False
        # One that was cut short swept until then. One that was refused in some lane swept nothing.
        failed_s = report.off_s if report.off_s and report.off_s < pulse.off_s else pulse.on_s
        unswept_mm = history.log.position_mm(self._clock()) - history.log.position_mm(failed_s)
        return unswept_mm > 2 * self._step_mm  # the gate's width

    # What the belt does.

    def note_ready(self, is_ready: bool) -> None:
        """Note the level of `ready`, which stops and starts the belt."""
        if is_ready == self._is_ready:
            return
        self._is_ready, self._ramp_ends_s = is_ready, self._clock() + RAMP_S
        if is_ready:
            self._started_s = math.inf
            if self._last_pulse and self._last_pulse.off_s <= self._clock():
                self._last_pulse = None

    def note_standing_goods(self) -> None:
        """Note that something in view stays where it is, while the belt's position is unknown."""
        self._saw_goods_standing |= self._is_run_assumed

    def lose_position(self) -> None:
        """Sweep everything, if a stretch had a place of its own that is now lost."""
        if any(stretch.from_mm > -math.inf for stretch in self._stretches):
            self.restart()
        self._forget_belt()

    def check_assumed_run(self) -> bool:
        """Now that the belt is seen, start again if it may have stood while it was taken to run.

        Returns True if the purge has run out, and the belt stood or was slower than it assumed.
        Goods may then have passed.
        """
        speed_mm_s, has_stood = self._history.now.speed_mm_s, self._saw_goods_standing
        is_slow = speed_mm_s < max(_AT_SPEED_SHARE * self._history.top_mm_s, self._blind_mm_s)
        fell_short = has_stood or (self._is_run_assumed and speed_mm_s < self._blind_mm_s)
        is_too_late = fell_short and not self.is_running and speed_mm_s > STOPPED_MM_S
        if has_stood or (self._is_run_assumed and is_slow):
            self.restart()
            if self._unplaced_to_mm > self._assumed_from_mm:
                self.note_unplaced_goods()  # they may not have moved either
        self._assumed_from_mm, self._saw_goods_standing = math.inf, False
        return is_too_late

    def _advance(self, belt: BeltState | None, now_s: float) -> None:
        """Bring `_run_mm` up to date, and drop the stretches that have been swept."""
        if belt and self._belt:
            self._run_mm += belt.position_mm - self._belt.position_mm
        elif belt is None and self._advanced_s is not None and self._is_ready:
            driven_s = max(now_s - max(self._advanced_s, self._ramp_ends_s), 0.0)
            self._assumed_from_mm = min(self._assumed_from_mm, self._run_mm)
            self._run_mm += self._blind_mm_s * driven_s
        self._belt, self._advanced_s = belt, now_s
        self._stretches = [stretch for stretch in self._stretches if stretch.to_mm > self._run_mm]
        if not self._stretches:
            self._forget_belt()
            self._advanced_s = self._last_pulse = None
            self._started_s = math.inf

    def _forget_belt(self) -> None:
        """Stop measuring the run from the last known position."""
        # The next pulse after a finished one would be short, but a fast belt needs a long one.
        last = self._last_pulse
        if self._belt and self._is_last_long and last and last.off_s <= self._clock():
            self._last_pulse = None
        self._belt, self._swept_to_mm = None, -math.inf

    # The pulses.

    def run(self, ahead_s: float) -> None:
        """Send the pulses that are due within `ahead_s`."""
        now_s, belt = self._clock(), self._history.now if self._history.is_known else None
        self._advance(belt, now_s)
        if not self._stretches or (belt is None and self.is_belt_held):
            return
        self._started_s = min(self._started_s, now_s)
        speed_mm_s = max(belt.speed_mm_s, STOPPED_MM_S) if belt else self._blind_mm_s
        from_mm, to_mm = min(self._stretches)
        seen_s = belt.time_s if belt else now_s
        from_s = max(seen_s + (from_mm - self._run_mm) / speed_mm_s - self._lag_s, now_s)
        to_s = seen_s + (to_mm - self._run_mm) / speed_mm_s

        # The measured speed lags, so just after a start the belt may be far faster than it seems.
        is_starting = self._is_ready and now_s < self._started_s + RAMP_S
        is_speed_sure = belt is not None and not is_starting
        speed_mm_s = self._highest_speed_mm_s(belt) if belt else speed_mm_s
        if belt is None:
            is_long = self._last_pulse is None  # only the first, or the valve would never rest
        elif is_starting:
            is_long = self._is_fast(max(_STARTING_FACTOR * belt.speed_mm_s, self._history.top_mm_s))
        else:
            is_long = self._is_fast(speed_mm_s)
        self._revise_last_pulse(is_long, now_s, to_s)
        if belt and is_speed_sure and belt.speed_mm_s <= STOPPED_MM_S:
            return

        # Short pulses come one step of the belt apart, and never rest for less than they last.
        if is_long:
            rest_s = _MIN_PULSE_S
        elif is_speed_sure:
            rest_s = max(self._short_s, self._step_mm / speed_mm_s - self._short_s)
        else:
            rest_s = self._short_s
        while (on_s := self._next_on_s(from_s, rest_s)) < min(now_s + ahead_s, to_s):
            length_s = min(self._long_s, to_s - on_s) if is_long else 0.0
            off_s = on_s + max(length_s, self._short_s)
            self._send(Pulse(next(self._gates.ids), self._names[0], on_s, off_s, off_s), is_long)
            is_long &= belt is not None  # as above, an unseen belt gets only one long pulse

    def _highest_speed_mm_s(self, belt: BeltState) -> float:
        """How fast the belt may really be, as something other than `ready` may be starting it."""
        factor = _STARTING_FACTOR if self._history.is_changing_speed else 1
        return max(factor * belt.speed_mm_s, STOPPED_MM_S)

    def _is_fast(self, speed_mm_s: float) -> bool:
        """Whether short pulses, with rests as long between them, would leave gaps at this speed."""
        return speed_mm_s * 2 * self._short_s > self._step_mm

    def _revise_last_pulse(self, is_long: bool, now_s: float, to_s: float) -> None:
        """End a long pulse with its stretch, or go over from short pulses to a long one."""
        if (last := self._last_pulse) is None:
            return
        limit_s = last.on_s + self._long_s
        if self._is_last_long and last.off_s > now_s:
            self._send(replace(last, off_s=min(limit_s, max(to_s, now_s))), is_long=True)
        elif is_long and last.on_s <= now_s < last.off_s:
            self._send(replace(last, off_s=min(limit_s, max(to_s, last.off_s))), is_long=True)
        elif is_long and not self._is_last_long:
            self._last_pulse = None  # short pulses only glance off fast goods, so wait for none

    def _next_on_s(self, from_s: float, rest_s: float) -> float:
        """When the next pulse starts: at `from_s`, or once the valve has rested from the last."""
        return max(from_s, self._last_pulse.off_s + rest_s) if self._last_pulse else from_s

    def _send(self, pulse: Pulse, is_long: bool) -> None:
        self._last_pulse, self._is_last_long = pulse, is_long
        self._unreported[pulse.id] = pulse
        if is_long:
            if self._long_pulses and self._long_pulses[-1].id == pulse.id:
                self._long_pulses.pop()
            self._long_pulses.append(pulse)
        self._gates.send(pulse, [replace(pulse, gate=name) for name in self._names[1:]])

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore how much belt is still to be swept."""
        ends_mm = (stretch.to_mm - self._run_mm for stretch in self._stretches)
        left_mm = checkpoint.number("purge length", max(ends_mm, default=0.0), 0)
        unplaced_mm = max(self._unplaced_to_mm - self._run_mm, 0.0)
        unplaced_mm = checkpoint.number("unplaced length", unplaced_mm, 0)
        if checkpoint.is_restoring and self._names:
            self._unplaced_to_mm = self._run_mm + unplaced_mm
            self._stretches = [_Stretch(-math.inf, self._run_mm + left_mm)] if left_mm else []
