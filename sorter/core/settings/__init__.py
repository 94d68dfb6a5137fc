"""The validated settings of one line, and the checks that span sections."""

from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import Field, model_validator

from sorter.core.settings.base import Name, Section
from sorter.core.settings.belt import BeltSettings
from sorter.core.settings.camera import CameraSettings
from sorter.core.settings.console import ConsoleSettings
from sorter.core.settings.history import HistorySettings
from sorter.core.settings.outputs import GateSettings, SignalSettings
from sorter.core.settings.routes import Route
from sorter.core.settings.simulator import SimulatorSettings

# An item is decided one frame after it crosses, and that frame takes another to arrive.
_DECISION_FRAMES = 2
_DECISION_MARGIN_S = 0.02


class Settings(Section):
    camera: CameraSettings = Field(default_factory=CameraSettings)
    belt: BeltSettings = Field(default_factory=BeltSettings)
    gates: tuple[GateSettings, ...] = ()
    routes: tuple[Route, ...] = ()
    reject_gate: Name | None = None  # an ejector: it takes whatever no route claims
    signals: SignalSettings = Field(default_factory=SignalSettings)
    history: HistorySettings = Field(default_factory=HistorySettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    simulator: SimulatorSettings = Field(default_factory=SimulatorSettings)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = [
            *self._pin_problems(),
            *self._gate_problems(),
            *self._ejector_problems(),
            *self.route_problems(self.routes),
        ]
        if problems:
            raise ValueError("\n".join(problems))
        return self

    def route_problems(self, routes: Sequence[Route]) -> Iterator[str]:
        """Why these routes, from the settings or a recipe, cannot be used on this line."""
        gates = {gate.name: gate for gate in self.gates}
        taken_whole: dict[str, int] = {}
        for i, route in enumerate(routes):
            gate = gates.get(route.gate or "")
            is_servo = gate is not None and gate.kind == "servo"
            if route.gate is not None and gate is None:
                yield f"routes[{i}].gate: there is no gate named {route.gate!r}"
            elif is_servo != (route.angle_deg is not None):
                yield f"routes[{i}].angle_deg: give an angle for a servo gate, and only for one"
            if route.needs_scale and self.belt.mm_per_px is None:
                yield f"routes[{i}]: limits in mm or grams need belt.mm_per_px"
            if route.label in taken_whole and not (route.blemish_mm2 or route.blemish_percent):
                first = taken_whole[route.label]
                yield f"routes[{i}].class: routes[{first}] already takes every {route.label!r}"
            elif not route.has_limits:
                taken_whole[route.label] = i

    def _pin_problems(self) -> Iterator[str]:
        pins: dict[str, int | None] = {f"gates[{i}].pin": g.pin for i, g in enumerate(self.gates)}
        pins |= {f"signals.{key}": pin for key, pin in self.signals if key.endswith("_pin")}
        if encoder := self.belt.encoder:
            pins |= {"belt.encoder.pin": encoder.pin, "belt.encoder.pin_b": encoder.pin_b}
        first_user: dict[int, str] = {}
        for key, pin in pins.items():
            if pin is not None and first_user.setdefault(pin, key) != key:
                yield f"{key}: pin {pin} is already used by {first_user[pin]}"

    def _gate_problems(self) -> Iterator[str]:
        if self.gates and self.belt.mm_per_px is None:
            yield "belt.mm_per_px: gates need the scale, the belt length in view over its pixels"
        decision_s = _DECISION_FRAMES / self.camera.fps + _DECISION_MARGIN_S
        for i, gate in enumerate(self.gates):
            if gate.name in (earlier.name for earlier in self.gates[:i]):
                yield f"gates[{i}].name: {gate.name!r} is used twice"
            if gate.pulse_ms is not None and gate.pulse_ms > gate.max_on_ms:
                yield f"gates[{i}].pulse_ms: longer than max_on_ms ({gate.max_on_ms:g})"
            lead_s = decision_s + (gate.lag_ms + (gate.pulse_ms or 0) / 2) / 1000
            nearest_mm = lead_s * self.belt.max_speed_mm_s + gate.width_mm / 2
            if gate.distance_mm < nearest_mm:
                yield (
                    f"gates[{i}].distance_mm: {gate.distance_mm:g} is too close to the camera; at "
                    f"belt.max_speed_mm_s {self.belt.max_speed_mm_s:g} it needs {nearest_mm:.0f}"
                )

    def _ejector_problems(self) -> Iterator[str]:
        if self.reject_gate is None:
            return
        if not any(g.name == self.reject_gate and g.kind == "pulse" for g in self.gates):
            yield f"reject_gate: there is no pulse gate named {self.reject_gate!r}"
        if self.signals.ready_pin is None:
            yield "signals.ready_pin: an ejector needs it, or a fault would let bad items pass"
