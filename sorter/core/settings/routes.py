"""Which class, of which grade, goes to which gate."""

import re
import unicodedata
from typing import Self

from pydantic import Field, field_validator, model_validator

from sorter.core.settings.base import Name, Section

COLOURS = "red", "orange", "yellow", "green", "blue", "purple", "brown", "black", "grey", "white"


class Limits(Section):
    """At least `min` and below `max`, so that neighbouring grades never overlap."""

    min: float = Field(0, ge=0)
    max: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.max <= self.min:
            raise ValueError("max must be greater than min")
        return self

    def hold(self, value: float | None) -> bool:
        return value is not None and self.min <= value and (self.max is None or value < self.max)


class Route(Section):
    label: Name = Field(alias="class")
    gate: Name | None  # None rides to the end of the belt
    angle_deg: float | None = Field(None, ge=-90, le=90)  # for a servo flap
    length_mm: Limits | None = None
    width_mm: Limits | None = None
    area_mm2: Limits | None = None
    weight_g: Limits | None = None
    blemish_mm2: Limits | None = None
    blemish_percent: Limits | None = None
    colour: str | None = None  # a name, or #rrggbb
    colour_percent: Limits | None = None
    grade: Name | None = None  # what records and reports call the items that it takes

    @field_validator("colour")
    @classmethod
    def _known_colour(cls, colour: str | None) -> str | None:
        name = colour and colour.strip().lower().replace("gray", "grey")
        if name is not None and name not in COLOURS and not re.fullmatch("#[0-9a-f]{6}", name):
            raise ValueError(f'give one of {", ".join(COLOURS)}, or "#rrggbb" in quotes')
        return name

    @model_validator(mode="after")
    def _colour_has_limits(self) -> Self:
        if (self.colour is None) != (self.colour_percent is None):
            raise ValueError('colour and colour_percent go together; put "#rrggbb" in quotes')
        return self

    @field_validator("label")
    @classmethod
    def _one_spelling(cls, label: str) -> str:
        return unicodedata.normalize("NFC", label).strip()

    @property
    def bin(self) -> str | None:
        """A flap has one bin for each angle."""
        return self.gate if self.angle_deg is None else f"{self.gate}@{self.angle_deg:g}"

    @property
    def needs_scale(self) -> bool:
        in_mm = self.length_mm, self.width_mm, self.area_mm2, self.weight_g, self.blemish_mm2
        return any(in_mm)

    @property
    def has_limits(self) -> bool:
        return self.needs_scale or bool(self.blemish_percent or self.colour)
