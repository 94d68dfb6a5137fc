"""Settings of gates and line signals."""

from typing import Literal

from pydantic import Field

from sorter.core.settings.base import Name, Pin, Section


class GateSettings(Section):
    name: Name
    pin: Pin
    kind: Literal["pulse", "servo"] = "pulse"
    active_high: bool = True
    distance_mm: float = Field(gt=0, le=20_000)  # from the middle of the region to the gate's
    width_mm: float = Field(10, ge=0, le=2000)  # the stretch of belt it sweeps
    lag_ms: float = Field(10, ge=0, le=3000)  # edge to effect, both ways; a servo's travel time
    pulse_ms: float | None = Field(None, ge=1, le=10_000)  # None follows the item's length
    max_on_ms: float = Field(1000, ge=1, le=30_000)
    rest_angle_deg: float = Field(0, ge=-90, le=90)


class SignalSettings(Section):
    ready_pin: Pin | None = None
    fault_pin: Pin | None = None
    pause_pin: Pin | None = None
