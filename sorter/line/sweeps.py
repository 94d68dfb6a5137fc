"""The stretch of belt that a pulse sweeps, kept clear of the neighbours. All in belt position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sorter.core.settings.outputs import GateSettings

_CLEARANCE_MM = 1.0
_LEAST_SHARE = 1 / 3  # of its length: the least of an item that a shortened pulse must cover


class Doubt(NamedTuple):
    """How much less, and how much more, the belt may run than was planned."""

    short_mm: float = 0.0
    over_mm: float = 0.0


@dataclass(slots=True, eq=False)
class Body:
    """Something on the belt. Its front passes any point first, and so has the lower position."""

    front_mm: float  # the belt's position when its front was in the middle of the view
    back_mm: float
    bin: str | None = None
    gone_at_mm: float | None = None  # the distance of the gate that took it


def full_window(gate: GateSettings, body: Body, speed_mm_s: float) -> tuple[float, float]:
    """The points of the belt that are at the gate when it starts and stops acting."""
    if gate.pulse_ms is None:
        half_mm = min(body.back_mm - body.front_mm, 0.9 * speed_mm_s * gate.max_on_ms / 1000) / 2
    else:
        half_mm = speed_mm_s * gate.pulse_ms / 2000
    if gate.kind == "servo":
        half_mm = max(half_mm, (body.back_mm - body.front_mm + gate.width_mm) / 2)
    middle_mm = (body.front_mm + body.back_mm) / 2
    return middle_mm - half_mm, middle_mm + half_mm


def clear_window(
    gate: GateSettings, body: Body, speed_mm_s: float, neighbours: Sequence[Body], doubt: Doubt
) -> tuple[float, float] | None:
    """The window, shortened if need be. None if it cannot be kept off a neighbour."""
    window = _clear_of_others(gate, body, speed_mm_s, neighbours, doubt)
    if window is None or gate.kind != "servo":
        return window
    # A flap stays out for a close run of one bin, so there must be a gap for it to come back in.
    back_at_mm = window[1] + _reach_mm(gate, speed_mm_s)
    for other in sorted(neighbours, key=lambda other: other.front_mm):
        if other.bin == body.bin and body.front_mm < other.front_mm < back_at_mm:
            if (its_window := _clear_of_others(gate, other, speed_mm_s, neighbours, doubt)) is None:
                return None
            back_at_mm = its_window[1] + _reach_mm(gate, speed_mm_s)
    return window


def _reach_mm(gate: GateSettings, speed_mm_s: float) -> float:
    """A flap on the move throws things anywhere."""
    moving_mm = speed_mm_s * gate.lag_ms / 1000 if gate.kind == "servo" else 0
    return gate.width_mm / 2 + _CLEARANCE_MM + moving_mm


def _clear_of_others(
    gate: GateSettings, body: Body, speed_mm_s: float, neighbours: Sequence[Body], doubt: Doubt
) -> tuple[float, float] | None:
    start_mm, stop_mm = full_start_mm, full_stop_mm = full_window(gate, body, speed_mm_s)
    middle_mm = (start_mm + stop_mm) / 2
    reach_mm = _reach_mm(gate, speed_mm_s)
    for other in neighbours:
        after_mm = other.back_mm + reach_mm + doubt.short_mm
        before_mm = other.front_mm - reach_mm - doubt.over_mm
        if after_mm <= start_mm or before_mm >= stop_mm:
            continue
        is_gone = other.gone_at_mm is not None and other.gone_at_mm < gate.distance_mm
        if other is body or is_gone or other.bin == body.bin:
            continue
        if other.front_mm + other.back_mm < 2 * middle_mm:
            start_mm = after_mm
        else:
            stop_mm = before_mm
    least_mm = (full_stop_mm - full_start_mm) / 2
    if gate.pulse_ms is None and gate.kind != "servo":  # a flap stands still for the whole item
        least_mm *= _LEAST_SHARE
    is_enough = start_mm <= middle_mm - least_mm + 1e-6 and stop_mm >= middle_mm + least_mm - 1e-6
    return (start_mm, stop_mm) if is_enough else None
