"""Settings of the belt and of how it is seen."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from sorter.core.settings.base import Pin, Section

Direction = Literal["right", "left", "down", "up"]
_Side = Annotated[int, Field(ge=32)]


class EncoderSettings(Section):
    pin: Pin
    pin_b: Pin | None = None  # the second channel of a quadrature encoder
    mm_per_count: float = Field(gt=0, le=100)


class BeltSettings(Section):
    region: tuple[NonNegativeInt, NonNegativeInt, _Side, _Side] | None = None  # x, y, w, h
    mm_per_px: float | None = Field(None, gt=0, le=20)
    direction: Direction | None = None  # measured when not given
    max_speed_mm_s: float = Field(500, gt=0, le=5000)
    steady: bool = False  # the motor holds one speed, so it may be assumed while nothing shows it
    min_item_px: int | None = Field(None, ge=4, le=2000)
    encoder: EncoderSettings | None = None
