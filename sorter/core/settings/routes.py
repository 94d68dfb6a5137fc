"""Which class, of which size, goes to which gate."""

import unicodedata
from typing import Self

from pydantic import Field, field_validator, model_validator

from sorter.core.settings.base import Name, Section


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

    @field_validator("label")
    @classmethod
    def _one_spelling(cls, label: str) -> str:
        return unicodedata.normalize("NFC", label).strip()

    @property
    def bin(self) -> str | None:
        """A flap has one bin for each angle."""
        return self.gate if self.angle_deg is None else f"{self.gate}@{self.angle_deg:g}"

    @property
    def grades_by_size(self) -> bool:
        return bool(self.length_mm or self.width_mm or self.area_mm2)
