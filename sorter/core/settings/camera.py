"""Settings of the frame source."""

from typing import Literal

from pydantic import Field, PositiveInt

from sorter.core.settings.base import Section


class CameraSettings(Section):
    kind: Literal["pi", "simulated"] = "pi"
    number: int = Field(0, ge=0, le=7)
    width_px: int = Field(640, ge=64, le=4096)
    height_px: int = Field(480, ge=64, le=4096)
    fps: float = Field(60, ge=1, le=250)
    # What is left out here is found when the camera settles.
    sensor_size_px: tuple[PositiveInt, PositiveInt] | None = None
    exposure_us: int | None = Field(None, ge=10, le=1_000_000)
    analogue_gain: float | None = Field(None, ge=1, le=32)
    lens_position: float | None = Field(None, ge=0, le=32)  # one over the distance in metres
