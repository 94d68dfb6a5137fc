"""Measured values laid over the settings file, which the service may not write."""

from collections.abc import Iterable, Mapping
from typing import Any

from sorter.core.errors import SorterError
from sorter.core.pictures import Box
from sorter.core.settings import Settings
from sorter.core.settings.belt import Direction
from sorter.core.settings.loading import validated
from sorter.core.settings.outputs import GateSettings
from sorter.store.state import Calibrated

Changes = Mapping[tuple[str | None, str], Any]  # by gate, or None for the belt, and key


def calibrated(written: Settings, calibration: Iterable[Calibrated]) -> Settings:
    values = written.model_dump(mode="json", exclude_unset=True)
    for entry in standing(written, calibration):
        if entry.gate is None:
            values.setdefault("belt", {})[entry.key] = entry.value
        else:
            next(g for g in values["gates"] if g["name"] == entry.gate)[entry.key] = entry.value
    return validated(Settings, values, "with the calibration")


def standing(written: Settings, calibration: Iterable[Calibrated]) -> list[Calibrated]:
    """Those whose key has not been edited since."""
    names = {None, *(gate.name for gate in written.gates)}
    return [
        entry
        for entry in calibration
        if entry.gate in names and entry.replaces == _written(written, entry.gate, entry.key)
    ]


def with_changes(
    written: Settings, calibration: Iterable[Calibrated], changes: Changes
) -> tuple[Calibrated, ...]:
    kept = [e for e in standing(written, calibration) if (e.gate, e.key) not in changes]
    return *kept, *(
        Calibrated(gate=gate, key=key, value=value, replaces=_written(written, gate, key))
        for (gate, key), value in changes.items()
    )


def gate_named(settings: Settings, name: str) -> GateSettings:
    for gate in settings.gates:
        if gate.name == name:
            return gate
    raise SorterError(f"there is no gate named {name!r}")


def region_changes(settings: Settings, old: Box, new: Box, direction: Direction | None) -> Changes:
    """Gate distances count from the middle of the region, so they move with it."""
    changes: dict[tuple[str | None, str], Any] = {(None, "region"): list(new)}
    right_px = new.x + new.width / 2 - old.x - old.width / 2
    down_px = new.y + new.height / 2 - old.y - old.height / 2
    if not settings.gates or not (right_px or down_px):
        return changes
    if direction is None:
        raise SorterError("run an item past first, so that the belt's direction is known")
    along_px = {"right": right_px, "left": -right_px, "down": down_px, "up": -down_px}[direction]
    along_mm = along_px * (settings.belt.mm_per_px or 0)
    return changes | {
        (g.name, "distance_mm"): round(g.distance_mm - along_mm, 1) for g in settings.gates
    }


def _written(written: Settings, gate: str | None, key: str) -> Any:
    section = written.belt if gate is None else gate_named(written, gate)
    return section.model_dump(mode="json").get(key)
