"""Where items land, from the pins alone. Nothing here is shared with the sorter's own timing."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from sorter.core.settings import Settings
from sorter.core.settings.outputs import GateSettings
from sorter.core.settings.routes import Route
from sorter.simulator.feeder import Placed

ASTRAY = "(astray)"  # where a flap throws an item while it is still moving
_OFF_CENTRE = 1 / 8  # of its length


@dataclass(frozen=True)
class Machine:
    """The gates as they were really built, and the bin in which each item belongs.

    Give the sorter other settings than these to see what a mistake in them does.
    """

    gates: tuple[GateSettings, ...] = ()
    routes: tuple[Route, ...] = ()
    reject_bin: str | None = None  # None is the end of the belt

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.gates, settings.routes, settings.reject_route.bin)

    def moved(self, by_mm: float) -> Self:
        """The same machine with every gate further from the camera."""
        gates = (g.model_copy(update={"distance_mm": g.distance_mm + by_mm}) for g in self.gates)
        return replace(self, gates=tuple(gates))

    def right_bin(self, item: Placed) -> str | None:
        size = item.size
        for route in () if item.flawed else self.routes:
            limits = route.length_mm, route.width_mm, route.area_mm2
            values = size.length_mm, size.width_mm, size.area_mm2
            fits = (not limit or limit.hold(v) for limit, v in zip(limits, values, strict=True))
            if route.label == item.kind and all(fits):
                return route.bin
        return self.reject_bin


@dataclass(slots=True)
class _Sweep:
    """A stretch of belt that went by a gate while it acted."""

    bin: str
    from_mm: float
    to_mm: float = math.inf


class Actuator:
    """One gate, and what it has swept."""

    def __init__(self, gate: GateSettings, run_mm: Callable[[float], float]) -> None:
        self.gate = gate
        self._run_mm = run_mm
        self._resting = gate.rest_angle_deg if gate.kind == "servo" else float(not gate.active_high)
        self._level = self._resting
        self._sweeps: deque[_Sweep] = deque()

    def edge(self, level: float, time_s: float) -> None:
        """The pin's electrical level changed or, for a flap, the angle asked of it."""
        if level == self._level:
            return
        self._level = level
        done_mm = self._passing_mm(time_s + self.gate.lag_ms / 1000)
        bin_name = self.gate.name
        if self.gate.kind == "servo":
            moving_mm = self._passing_mm(time_s)
            self._end_sweep(moving_mm)
            self._sweeps.append(_Sweep(ASTRAY, moving_mm))
            bin_name = f"{bin_name}@{level:g}"
        self._end_sweep(done_mm)
        if level != self._resting:
            self._sweeps.append(_Sweep(bin_name, done_mm))

    def takes(self, item: Placed, right_bin: str | None) -> str | None:
        """The bin to which the gate sent this item.

        A push near its middle moves an item for sure. A glancing one on its middle half may or may
        not, and the worse is assumed: it reaches a wrong bin, but never its own.
        """
        front_mm, back_mm = item.at_mm - item.span_mm / 2, item.at_mm + item.span_mm / 2
        for sweep in self._sweeps:
            start_mm = max(sweep.from_mm - self.gate.width_mm / 2, front_mm)
            stop_mm = min(sweep.to_mm + self.gate.width_mm / 2, back_mm)
            if (
                start_mm <= item.at_mm + item.span_mm / 4
                and stop_mm >= item.at_mm - item.span_mm / 4
            ):
                off_centre_mm = abs((start_mm + stop_mm) / 2 - item.at_mm)
                if sweep.bin != right_bin or off_centre_mm <= _OFF_CENTRE * item.span_mm:
                    return sweep.bin
        return None

    def forget(self, before_mm: float) -> None:
        while self._sweeps and self._sweeps[0].to_mm + self.gate.width_mm < before_mm:
            self._sweeps.popleft()

    def _passing_mm(self, time_s: float) -> float:
        """The point of the belt that is at the gate."""
        return self._run_mm(time_s) - self.gate.distance_mm

    def _end_sweep(self, at_mm: float) -> None:
        if self._sweeps and self._sweeps[-1].to_mm == math.inf:
            self._sweeps[-1].to_mm = at_mm
            if at_mm < self._sweeps[-1].from_mm:  # a flap sent elsewhere before it arrived
                self._sweeps.pop()
