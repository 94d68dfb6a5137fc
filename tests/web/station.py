"""A station with its real console, on the virtual clock, so that no test depends on the machine.

The clock creeps on in a thread while the browser works, and races while a test is in `wait_until`.
On a busy machine it only goes slower: no frame is ever late, and no heartbeat is missed.
"""

import asyncio
import contextlib
import threading
import time

from sorter.service.camera_source import SimulatedSource
from sorter.station.boxes import keeping_boxes
from sorter.station.controls import Controls
from sorter.web.server import prepare_console
from tests.virtual import PATIENCE_S, STEP_S, VirtualRig, wait_until

_IDLE_PAUSE_S = 0.1  # of real time, between two steps while nobody waits


class ConsoleRig(VirtualRig):
    """Only one can run at a time, as each replaces the clock of the whole process."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder, monkeypatch)
        self._turn_lock = threading.RLock()
        self._threads = []  # each with the event that ends it
        self.url = None
        # The web server's own timers must neither race with the belt nor stand still with it.
        monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: time.perf_counter())

    def configure(self, **sections):
        super().configure(**{"console": {"port": 0}} | sections)

    def start(self, health="sorting"):
        super().start(health)
        rewire = self._gates.rewire

        def rewire_between_turns(wiring):
            with self._turn_lock:
                rewire(wiring)

        self._gates.rewire = rewire_between_turns
        self._start_thread(self._creep)
        self._start_thread(self._serve_console)
        self.url = wait_until(lambda: self._station.console_url)
        return self

    def stop(self):
        while self._threads:
            thread, stop = self._threads.pop()
            stop.set()
            thread.join(PATIENCE_S)
        super().stop()

    @contextlib.contextmanager
    def held(self):
        """The clock does not creep in this block, so goods pass only while the test waits."""
        with self._turn_lock:
            yield

    def refresh_picture(self):
        """Runs on until the console's picture is of a new frame."""
        self._station._watched_s = time.monotonic()
        self.advance(0.3)

    def advance(self, seconds):
        with self._turn_lock:
            super().advance(seconds)

    def _sleep(self, seconds):
        if threading.current_thread().name == "_creep":
            self.advance(seconds)
        else:
            super()._sleep(seconds)

    def _creep(self, stop):
        while not stop.wait(_IDLE_PAUSE_S):
            self.advance(STEP_S)

    def _open_source(self):
        self._parts.enter_context(keeping_boxes(self._station))
        if self._station.settings.camera.kind == "simulated":
            return SimulatedSource(self._station)
        return super()._open_source()

    def _serve_console(self, stop):
        prepare_console(self._station, Controls(self._station))(stop)

    def _start_thread(self, target, *arguments):
        stop = threading.Event()
        thread = threading.Thread(
            target=target, args=(*arguments, stop), name=target.__name__, daemon=True
        )
        self._threads.append((thread, stop))
        thread.start()
