"""Settings of the belt and of how it is seen."""

from typing import Literal

from pydantic import Field, field_validator

from sorter.core.settings.lens import LensSettings
from sorter.core.validation.section import Pin, Section

Direction = Literal["right", "left", "down", "up"]
Region = tuple[int, int, int, int]  # x, y, width and height

_MIN_REGION_SIDE_PX = 32


class EncoderSettings(Section):
    """An encoder gives the belt's position when nothing in the picture shows it."""

    pin: Pin = Field(title="Pin", description="The input. One count is one whole cycle of it.")
    pin_b: Pin | None = Field(
        None,
        title="Second pin",
        description="The other input of a quadrature encoder. With it, it counts backwards too.",
    )
    mm_per_count: float = Field(
        gt=0,
        le=100,
        title="Travel for one count",
        description="How many millimetres the belt moves for each count.",
    )


class BeltSettings(Section):
    """How the belt moves, and how the picture relates to it. A tray uses the region and scale."""

    region: Region | None = Field(
        None,
        title="Region",
        description="The part of the picture that is watched, as x, y, width and height in pixels. "
        "Items are counted at its middle, so if you move that in the file, change each gate's "
        "`distance_mm` too. The console does that for you. By default it is the whole picture.",
    )
    mm_per_px: float | None = Field(
        None,
        gt=0,
        le=20,
        title="Scale",
        description="How many millimetres of belt one pixel covers. Gates on a belt need it, and "
        "so do limits in millimetres or grams. A guess will do until you calibrate.",
    )
    direction: Direction | None = Field(
        None,
        title="Direction",
        description="Which way the belt runs in the picture. By default it is measured.",
    )
    max_speed_mm_s: float = Field(
        500,
        gt=0,
        le=5000,
        title="Top speed",
        description="The fastest that the belt runs. It sets the longest exposure, and how near "
        "to the camera a gate may be.",
    )
    steady: bool = Field(
        False,
        title="Steady speed",
        description="The belt never changes speed, not even to stop. Its speed is then assumed "
        "while nothing shows it, and items need smaller gaps.",
    )
    stop_ms: float = Field(
        150,
        ge=10,
        le=30_000,
        title="Time to stop",
        description="The least time that the belt takes to stop from full speed, or to start. "
        "Count an emergency stop too. With a longer time, items need smaller gaps.",
    )
    min_item_px: int | None = Field(
        None,
        ge=4,
        le=2000,
        title="Smallest item",
        description="The width of the smallest thing that counts as an item. By default it follows "
        "from the size of the region and of the taught goods.",
    )
    encoder: EncoderSettings | None = Field(None, title="Encoder")
    lens: LensSettings | None = Field(None, title="Lens calibration")

    @field_validator("region")
    @classmethod
    def _check_region(cls, region: Region | None) -> Region | None:
        if region is not None:
            x, y, width, height = region
            if min(x, y) < 0:
                raise ValueError("its x and y cannot be negative")
            if min(width, height) < _MIN_REGION_SIDE_PX:
                raise ValueError(
                    f"it must be at least {_MIN_REGION_SIDE_PX} pixels wide and high. It is "
                    f"{width} by {height}"
                )
        return region
