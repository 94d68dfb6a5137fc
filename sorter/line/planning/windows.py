"""The stretch of belt that a pulse sweeps, and how it is kept clear of the neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

from sorter.core.settings.outputs import GateSettings
from sorter.line.planning.body import Body

_CLEARANCE_MM = 1.0  # kept between a gate's sweep and a neighbour, for errors of measurement
_MIN_COVERED_SHARE = 1 / 3  # of an item's length, that a shortened pulse must cover; by trial
# The longer half of a shortened pulse over its shorter half, so that it still pushes the middle.
_MAX_ASYMMETRY = 1.25
_MAX_ON_SHARE = 0.9  # of `max_on_ms`, which leaves room for a pulse to be revised
# A neighbour that touches a reject may hide its end, so the ejection is shortened less; by trial.
_TOUCHING_SPARE_SHARE = 0.7
# Of a neighbour's length: the tip that an ejection may graze, well within the outer quarter.
_GRAZED_SHARE = 1 / 8
_ROUNDING_MM = 1e-6


class Window(NamedTuple):
    """The points of the belt that are at a gate when it starts and stops acting."""

    start_mm: float
    stop_mm: float


class Margins(NamedTuple):
    """How far the belt may be from the plan when a gate acts, because its speed may change."""

    short_mm: float = 0.0  # it may have run this much less
    over_mm: float = 0.0  # or this much more
    # How much less it may have run if it stops with no warning. That is rare, so a pulse may then
    # graze the outer quarter of a neighbour, which does not move it.
    sudden_stop_mm: float = 0.0


def full_window(gate: GateSettings, body: Body, speed_mm_s: float) -> Window:
    """The window for a body that has no neighbours."""
    if gate.pulse_ms is None:
        half_mm = min(body.length_mm, _MAX_ON_SHARE * speed_mm_s * gate.max_on_ms / 1000) / 2
    else:
        half_mm = speed_mm_s * gate.pulse_ms / 1000 / 2
    if gate.kind == "servo":
        half_mm = max(half_mm, (body.length_mm + gate.width_mm) / 2)
    return Window(body.middle_mm - half_mm, body.middle_mm + half_mm)


def reach_mm(gate: GateSettings, speed_mm_s: float) -> float:
    """How far beyond each end of its window a gate may disturb things.

    For a flap this includes the belt that passes while it moves.
    """
    moving_mm = speed_mm_s * gate.lag_ms / 1000 if gate.kind == "servo" else 0
    return gate.width_mm / 2 + _CLEARANCE_MM + moving_mm


def is_swept(gate: GateSettings, window: Window, body: Body) -> bool:
    """Whether the gate touches any part of the body."""
    beyond_mm = reach_mm(gate, 0)
    return (
        body.front_mm < window.stop_mm + beyond_mm
        and body.back_mm > window.start_mm - beyond_mm
        and body.is_in_lane_of(gate)
    )


def clear_window(
    gate: GateSettings,
    body: Body,
    speed_mm_s: float,
    neighbours: Sequence[Body],
    margins: Margins,
) -> Window | None:
    """The full window, shortened to spare the neighbours. None if it cannot be short enough."""
    start_mm, stop_mm = full_window(gate, body, speed_mm_s)
    middle_mm = (start_mm + stop_mm) / 2
    min_half_mm = (stop_mm - start_mm) / 2 - _ROUNDING_MM
    if gate.pulse_ms is None and gate.kind != "servo":  # the others cannot be shortened
        min_half_mm *= _MIN_COVERED_SHARE
    beyond_mm = reach_mm(gate, speed_mm_s)
    low_mm = start_mm - beyond_mm - max(margins.short_mm, margins.sudden_stop_mm)
    high_mm = stop_mm + beyond_mm + margins.over_mm
    for other in neighbours:
        length_mm = other.length_mm
        is_far = other.back_mm + length_mm < low_mm or other.front_mm - length_mm > high_mm
        if is_far or not _must_be_spared(other, gate, body):
            continue
        # The window is clear of `other` if it starts past `after_mm`, or stops by `before_mm`.
        after_mm = other.back_mm + beyond_mm + margins.short_mm
        before_mm = other.front_mm - beyond_mm - margins.over_mm
        after_if_halted_mm = other.back_mm + beyond_mm + margins.sudden_stop_mm
        # A pulse is also shortened, but not withheld, for one that lies crosswise and may turn.
        left_mm, right_mm = other.across_mm
        turn_mm = min(max(right_mm - left_mm - length_mm, 0), length_mm) / 2
        wanted_start_mm = max(after_mm, after_if_halted_mm) + turn_mm
        wanted_stop_mm = before_mm - turn_mm
        if wanted_start_mm <= start_mm or wanted_stop_mm >= stop_mm:
            continue
        if other.middle_mm < middle_mm:
            grazing_mm = after_if_halted_mm - _CLEARANCE_MM - length_mm / 4  # its outer quarter
            room_mm = middle_mm - max(after_mm, grazing_mm)
            start_mm = min(wanted_start_mm, middle_mm - min_half_mm)
        else:
            room_mm = before_mm - middle_mm
            stop_mm = max(wanted_stop_mm, middle_mm + min_half_mm)
        if room_mm < min_half_mm:
            return None
    max_half_mm = _MAX_ASYMMETRY * min(middle_mm - start_mm, stop_mm - middle_mm)
    return Window(max(start_mm, middle_mm - max_half_mm), min(stop_mm, middle_mm + max_half_mm))


def ejection_window(
    gate: GateSettings, body: Body, speed_mm_s: float, neighbours: Sequence[Body], margins: Margins
) -> Window:
    """A window in which the gate acts on all of the body, even if a good neighbour goes too.

    Beside such a neighbour it is shortened only by what the gate's own width still covers. It still
    reaches the neighbour's tip, since the body may go on beneath that.
    """
    start_mm, stop_mm = full = full_window(gate, body, speed_mm_s)
    if gate.pulse_ms is not None:
        return full
    spare_mm = min(gate.width_mm / 2, (1 - _MIN_COVERED_SHARE) * (stop_mm - start_mm) / 2)
    for other in neighbours:
        if not _must_be_spared(other, gate, body):
            continue
        beyond_mm = reach_mm(gate, 0) - _GRAZED_SHARE * other.length_mm
        is_touching = other.front_mm < body.back_mm and other.back_mm > body.front_mm
        cut_mm = spare_mm * (_TOUCHING_SPARE_SHARE if is_touching else 1)
        if other.middle_mm < body.middle_mm:
            start_mm = max(start_mm, min(other.back_mm + beyond_mm, full.start_mm + cut_mm))
        else:
            stop_mm = min(stop_mm, max(other.front_mm - beyond_mm, full.stop_mm - cut_mm))
    return Window(start_mm - margins.over_mm, stop_mm + margins.short_mm)


def is_covered_by_one_pulse(gate: GateSettings, body: Body, speed_mm_s: float) -> bool:
    """Whether the longest pulse that this gate gives can sweep the body's whole length."""
    start_mm, stop_mm = full_window(gate, body, speed_mm_s)
    return stop_mm - start_mm + gate.width_mm >= body.length_mm


def _must_be_spared(other: Body, gate: GateSettings, body: Body) -> bool:
    """Whether `other` will pass under the gate, and must not go where `body` goes."""
    may_go_along = other is body or (other.bin == body.bin and not body.is_boxed)
    return not may_go_along and other.is_in_lane_of(gate) and not other.is_removed_before(gate)
