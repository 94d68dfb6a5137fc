"""The checks that span sections. Each problem begins with the key at fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sorter.core.routes import Route

if TYPE_CHECKING:
    from sorter.core.settings import Settings

# An item is decided one frame after it crosses, and that frame takes another to arrive.
_DECISION_FRAMES = 2
_DECISION_MARGIN_S = 0.02


def of_machine(settings: Settings) -> Iterator[str]:
    yield from _of_pins(settings)
    yield from _of_gates(settings)
    yield from _of_belt(settings) if settings.mode == "belt" else _of_stop(settings)
    yield from _of_batches(settings)
    if settings.reject_bin and not settings.reject_gate:
        yield "reject_bin: a bin can be named only if reject_gate leads to it"
    else:
        yield from _of_way(settings, settings.reject_route, "reject_")


def of_routes(settings: Settings, routes: Sequence[Route]) -> Iterator[str]:
    taken_whole: dict[str, int] = {}
    for i, route in enumerate(routes):
        yield from _of_way(settings, route, f"routes[{i}].")
        if route.needs_scale and settings.belt.mm_per_px is None:
            yield f"routes[{i}]: limits in mm or grams need belt.mm_per_px"
        if route.label in taken_whole and not (route.blemish_mm2 or route.blemish_percent):
            first = taken_whole[route.label]
            yield f"routes[{i}].class: routes[{first}] already takes every {route.label!r}"
        elif not route.has_limits:
            taken_whole[route.label] = i


def _of_way(settings: Settings, route: Route, key: str) -> Iterator[str]:
    """The gates and angles of one route."""
    by_name, names = {gate.name: gate for gate in settings.gates}, route.gates
    if missing := [name for name in names if name not in by_name]:
        yield f"{key}gate: there is no gate named {missing[0]!r}"
        return
    gates = [by_name[name] for name in names]
    servos = [gate for gate in gates if gate.kind == "servo"]
    batch = next((b for b in settings.batches if set(b.gates) & set(names)), None)
    if len(set(names)) < len(names):
        yield f"{key}gate: a gate is named twice"
    if len(servos) != len(route.angles_deg):
        yield f"{key}angle_deg: give one angle for each servo gate, and none for any other"
    for gate, angle_deg in zip(servos, route.angles_deg, strict=False):
        if problem := gate.servo.angle_problem(angle_deg):
            yield f"{key}angle_deg: for {gate.name!r}, {problem}"
    if batch and not set(names) <= set(batch.gates):
        yield f"{key}gate: the gates of the batch {batch.name!r} cannot be named with others"
    elif settings.mode == "stop":
        for way in [[gate] for gate in gates] if batch else [gates]:
            for gate, (on_s, off_s) in zip(way, settings.stop.strokes(way), strict=True):
                if (on_ms := 1000 * (off_s - on_s)) > gate.max_on_ms + 1e-6:
                    yield f"{key}gate: {gate.name!r} would be on for {on_ms:.0f} ms, over max_on_ms"
    elif len(gates) > max(len(servos), 1) and not batch and not all(g.lane_mm for g in gates):
        yield f"{key}gate: on a belt, several gates must all be servos, or all have lane_mm"


def _of_pins(settings: Settings) -> Iterator[str]:
    pins: list[tuple[str, int | None]] = [
        (f"gates[{i}].pin", gate.pin) for i, gate in enumerate(settings.gates)
    ]
    pins += [(f"signals.{key}", pin) for key, pin in settings.signals if key.endswith("_pin")]
    if encoder := settings.belt.encoder:
        pins += [("belt.encoder.pin", encoder.pin), ("belt.encoder.pin_b", encoder.pin_b)]
    for i, batch in enumerate(settings.batches):
        pins += [(f"batches[{i}].full_pin", pin) for pin in batch.full_pins]
        pins += [(f"batches[{i}].acknowledge_pin", pin) for pin in batch.acknowledge_pins]
    users: dict[int | None, str] = {}
    for key, pin in pins:
        if pin is not None and pin in users:
            yield f"{key}: pin {pin} is already used by {users[pin]}"
        users.setdefault(pin, key)


def _of_gates(settings: Settings) -> Iterator[str]:
    for i, gate in enumerate(settings.gates):
        if gate.name in (earlier.name for earlier in settings.gates[:i]):
            yield f"gates[{i}].name: {gate.name!r} is used twice"
        for other in settings.gates:
            if other is not gate and (
                shared := {gate.name, *gate.former_names} & {*other.former_names}
            ):
                yield (
                    f"gates[{i}].name: routes that say {min(shared)!r} still lead to the gate that "
                    f"is now {other.name!r}; choose another name"
                )
        if gate.pulse_ms is not None and gate.pulse_ms > gate.max_on_ms:
            yield f"gates[{i}].pulse_ms: longer than max_on_ms ({gate.max_on_ms:g})"


def _of_belt(settings: Settings) -> Iterator[str]:
    belt, signals = settings.belt, settings.signals
    if settings.gates and belt.mm_per_px is None:
        yield "belt.mm_per_px: gates need the scale, the belt length in view over its pixels"
    camera = settings.camera
    decision_s = _DECISION_FRAMES / camera.fps + _DECISION_MARGIN_S + camera.delay_s
    for i, gate in enumerate(settings.gates):
        lead_s = decision_s + (gate.lag_ms + (gate.pulse_ms or 0) / 2) / 1000
        nearest_mm = lead_s * belt.max_speed_mm_s + gate.width_mm / 2
        if not gate.distance_mm:
            yield f"gates[{i}].distance_mm: a gate on a belt needs its distance from the camera"
        elif gate.distance_mm < nearest_mm:
            yield (
                f"gates[{i}].distance_mm: {gate.distance_mm:g} is too close to the camera; at "
                f"belt.max_speed_mm_s {belt.max_speed_mm_s:g} it needs {nearest_mm:.0f}"
            )
        if gate.kind == "servo" and gate.name in settings.reject_gates:
            yield f"reject_gate: on a belt it must be a pulse gate, and {gate.name!r} is a servo"
    if settings.reject_gates and signals.ready_pin is None:
        yield "signals.ready_pin: an ejector needs it, or a fault would let bad items pass"
    for key in ("busy_pin", "trigger_pin"):
        if getattr(signals, key) is not None:
            yield f"signals.{key}: this needs `mode: stop`"


def _of_stop(settings: Settings) -> Iterator[str]:
    for i, gate in enumerate(settings.gates):
        if gate.lane_mm:
            yield f"gates[{i}].lane_mm: lanes need `mode: belt`"


def _of_batches(settings: Settings) -> Iterator[str]:
    plain = {g.name for g in settings.gates if g.kind == "pulse" and not g.lane_mm}
    taken = set(settings.reject_gates)
    for i, batch in enumerate(settings.batches):
        if batch.name in (earlier.name for earlier in settings.batches[:i]):
            yield f"batches[{i}].name: {batch.name!r} is used twice"
        if batch.grams and settings.belt.mm_per_px is None:
            yield f"batches[{i}].grams: weights need belt.mm_per_px"
        for name in batch.gates:
            if name not in plain:
                yield f"batches[{i}].gates: there is no pulse gate named {name!r} without a lane"
            elif name in taken:
                yield f"batches[{i}].gates: {name!r} already rejects, or fills another box"
            taken.add(name)
