"""Settings of gates and line signals."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sorter.core.settings.base import Name, Pin, Section

_SERVO_MAX_ON_MS = 10_000  # a flap holds its angle for a whole run of items of one class


class ServoSettings(Section):
    min_pulse_us: int = Field(1000, ge=500, le=1500)  # at -90 degrees
    max_pulse_us: int = Field(2000, ge=1500, le=2500)  # at +90 degrees
    pwm_channel: int | None = Field(None, ge=0, le=3)  # hardware PWM; None is software-timed
    pwm_chip: int = Field(0, ge=0, le=99)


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
    purge: bool = True  # as the reject gate, sweep off unjudged goods whenever sorting starts
    rest_angle_deg: float = Field(0, ge=-90, le=90)
    servo: ServoSettings = Field(default_factory=ServoSettings)

    @model_validator(mode="before")
    @classmethod
    def _servo_defaults(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("kind") == "servo":
            return {"max_on_ms": _SERVO_MAX_ON_MS} | values
        return values

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "pulse":
            if self.rest_angle_deg or self.servo != ServoSettings():
                raise ValueError("rest_angle_deg and servo need `kind: servo`")
        elif "lag_ms" not in self.model_fields_set:
            raise ValueError("a servo needs lag_ms, the time of its longest travel")
        elif not self.active_high:
            raise ValueError("active_high: a servo's signal cannot be inverted")
        return self


class SignalSettings(Section):
    gpio: Literal["pi", "mock"] | None = None  # None is the Pi's, unless the camera is simulated
    ready_pin: Pin | None = None
    fault_pin: Pin | None = None
    pause_pin: Pin | None = None
    pause_when: Literal["closed", "open"] = "closed"  # a contact between the pin and ground
