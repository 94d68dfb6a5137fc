"""Keeps a running line on the recipe that is in force, whoever changes it."""

import sqlite3

from sorter.core.errors import SorterError
from sorter.core.methods import Method
from sorter.core.pictures import CameraLock
from sorter.line.warm_up import warm_up
from sorter.station.live import Station
from sorter.station.recipes import Recipes, camera_problem
from sorter.store.recipes import Key


class Follower:
    def __init__(self, station: Station) -> None:
        self._station, self._recipes = station, Recipes(station.data)
        self._loaded: tuple[Key | None, tuple[int, int]] | None = None
        self.taught_lock: CameraLock | None = None

    def follow(self) -> None:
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
            if self._loaded != (key, size_px):
                program = key and self._recipes.program(key, size_px)
                if program and program.decider.method is Method.PAPER:
                    warm_up(Method.PAPER)
                self.taught_lock = program.camera if program else None
                self._check_camera()
                station.load(program)
                self._loaded = key, size_px
            self._check_camera()
            station.recipe_fault = None
        except (SorterError, OSError, sqlite3.Error) as error:
            station.recipe_fault = str(error)

    def _check_camera(self) -> None:
        if problem := camera_problem(self.taught_lock, self._station.camera_lock):
            raise SorterError(problem)
