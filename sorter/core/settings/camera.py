"""Settings of the frame source."""

from typing import Literal

from pydantic import Field

from sorter.core.settings.base import Section


class CameraSettings(Section):
    kind: Literal["pi", "simulated"] = "pi"
    width_px: int = Field(640, ge=64, le=4096)
    height_px: int = Field(480, ge=64, le=4096)
    fps: float = Field(60, ge=1, le=250)
