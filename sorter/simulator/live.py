"""The simulated belt on the real clock, standing in for the service's camera."""

import threading
import time
from collections.abc import Sequence

from sorter.core.items import Item
from sorter.core.pictures import Frame
from sorter.core.settings import Settings
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.feeder import Placed
from sorter.simulator.physics import Machine
from sorter.simulator.scene import Scene
from sorter.simulator.scoring import Score


class LiveBelt(SimulatedBelt):
    """Starts with the first read, and drops the frames that its reader is too slow for.

    One thread reads; any thread may call the rest.
    """

    def __init__(self, scene: Scene, machine: Machine) -> None:
        # Compile now, so that the first frames are not lost to it.
        tiny = Scene(width_px=64, height_px=64, item_mm=10, start_loaded=True)
        SimulatedBelt(tiny).read()
        super().__init__(scene, machine, start_s=time.monotonic())
        self._guard = threading.Lock()

    def read(self) -> Frame | None:
        if self._index < 0:
            self._start_s = time.monotonic()
        newest = int((time.monotonic() - self._start_s) * self.scene.fps)
        with self._guard:
            frame = self._read_from(max(self._index + 1, newest))
        if frame is not None:
            time.sleep(max(0, frame.time_s - time.monotonic()))
        return frame

    def feed(self, kinds: Sequence[str] | None) -> None:
        with self._guard:
            super().feed(kinds)

    def pin_edge(self, pin: int, level: float, time_s: float) -> None:
        with self._guard:
            super().pin_edge(pin, level, time_s)

    def count(self, item: Item) -> Placed | None:
        with self._guard:
            return super().count(item)

    def score(self) -> Score:
        with self._guard:
            return super().score()


def open_simulated_camera(settings: Settings) -> LiveBelt:
    """A belt built exactly as the settings say."""
    return LiveBelt(Scene.from_settings(settings), Machine.from_settings(settings))
