"""Which gate takes an item of a given class and size."""

from collections.abc import Sequence
from typing import NamedTuple

from sorter.core.errors import SorterError
from sorter.core.items import Size
from sorter.core.settings import Settings
from sorter.core.settings.outputs import GateSettings
from sorter.core.settings.routes import Route


class Destination(NamedTuple):
    bin: str
    gate: GateSettings
    angle_deg: float | None = None


class Router:
    """The first route that fits wins. A recipe's routes replace the settings' for their classes."""

    def __init__(self, settings: Settings, recipe_routes: Sequence[Route] = ()) -> None:
        if problems := list(settings.route_problems(recipe_routes)):
            raise SorterError("the recipe's routes do not fit this line: " + "; ".join(problems))
        gates = {gate.name: gate for gate in settings.gates}
        ejector = settings.reject_gate
        self._unclaimed = None if ejector is None else Destination(ejector, gates[ejector])
        self._routes: dict[str, list[tuple[Route, Destination | None]]] = {}
        replaced = {route.label for route in recipe_routes}
        for route in (*recipe_routes, *(r for r in settings.routes if r.label not in replaced)):
            destination = None
            if route.gate and route.bin:
                destination = Destination(route.bin, gates[route.gate], route.angle_deg)
            self._routes.setdefault(route.label, []).append((route, destination))

    def destination(self, label: str | None, size: Size) -> Destination | None:
        """None is the end of the belt."""
        for route, destination in self._routes.get(label or "", ()):
            if (
                (route.length_mm is None or route.length_mm.hold(size.length_mm))
                and (route.width_mm is None or route.width_mm.hold(size.width_mm))
                and (route.area_mm2 is None or route.area_mm2.hold(size.area_mm2))
            ):
                return destination
        return self._unclaimed

    def bin_for(self, label: str | None, size: Size) -> str | None:
        destination = self.destination(label, size)
        return None if destination is None else destination.bin
