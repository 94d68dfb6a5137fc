"""Keeps a running line on the recipe that is in force, whoever changes it."""

from sorter.core.errors import SorterError
from sorter.core.methods import Method
from sorter.core.pictures import CameraLock
from sorter.line.warm_up import warm_up
from sorter.recognition.program import Program
from sorter.station.live import Station
from sorter.store.recipes import Key
from sorter.teaching.recipes import Recipes, camera_problem


class RecipeLoader:
    def __init__(self, station: Station) -> None:
        self._station, self._recipes = station, Recipes(station.data)
        self._prepared_for: tuple[Key | None, tuple[int, int]] | None = None
        self._program: Program | None = None

    @property
    def taught_lock(self) -> CameraLock | None:
        return self._program.camera if self._program else None

    def refresh(self) -> None:
        """A recipe that cannot be used stops the line: the old one would sort the wrong way."""
        station = self._station
        camera = station.settings.camera
        size_px = station.frame_size_px or (camera.width_px, camera.height_px)
        try:
            key = self._recipes.store.active()
        except (SorterError, OSError) as error:
            if station.line.program is None:
                station.recipe_fault = str(error)
            station.warnings["recipe"] = f"recipes cannot be read ({error})"
            return
        station.warnings["recipe"] = None
        try:
            if self._prepared_for != (key, size_px):
                program = key and self._recipes.program(key, size_px)
                if program and program.decider.method is Method.PAPER:
                    warm_up(Method.PAPER)
                self._program, self._prepared_for = program, (key, size_px)
            if problem := camera_problem(self.taught_lock, station.camera_lock):
                raise SorterError(problem)
            if station.line.program is not self._program:
                with station.guard:
                    station.line.load(self._program)
            station.recipe_fault = None
        except (SorterError, OSError) as error:
            station.recipe_fault = str(error)
