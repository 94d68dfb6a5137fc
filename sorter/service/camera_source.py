"""The service's camera: opened with the right settings, and opened again after a fault."""

import time
from dataclasses import replace

from sorter.cameras.pi import PiCamera
from sorter.core.errors import SorterError, StuckError
from sorter.core.items import Item
from sorter.core.pictures import Camera, CameraLock, Frame
from sorter.line.faults import FROZEN
from sorter.simulator.live import LiveBelt, open_simulated_camera
from sorter.station.live import STARTING, Station

_RETRY_S = 1.0
_FROZEN_S = 2.0


class PiSource:
    def __init__(self, station: Station, taught: CameraLock | None) -> None:
        self._station, self._taught = station, taught
        self._camera: Camera | None = None
        self._retry_s = self._moving_s = 0.0
        self._open()

    def read(self, taught: CameraLock | None) -> Frame | None:
        """None, after a short wait, while there is a fault."""
        station, now_s = self._station, time.monotonic()
        try:
            if self._camera is None or station.line.fault != FROZEN:
                self._moving_s = now_s
            elif now_s - self._moving_s > _FROZEN_S:
                raise SorterError(FROZEN)
            is_other = taught != self._taught and _differ(taught, station.camera_lock)
            self._taught = taught
            if self._camera and (is_other or station.wants_settling):
                station.camera_fault = STARTING
                station.handle(None)
                self.close()
            if self._camera is None:
                if now_s < self._retry_s:
                    time.sleep(0.05)
                    return None
                self._open()
            assert self._camera
            return self._camera.read()
        except StuckError:
            raise
        except SorterError as error:
            station.camera_fault = str(error)
            station.handle(None)
            self.close()
            self._retry_s = time.monotonic() + _RETRY_S
            return None

    def note(self, item: Item) -> None:
        """A real belt keeps no score."""

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()

    def _open(self) -> None:
        station = self._station
        is_settling = station.wants_settling
        wanted = None if is_settling else self._taught or station.state.camera
        self._camera = camera = PiCamera(station.settings, wanted)
        self._moving_s = time.monotonic()
        if camera.lock != station.camera_lock:
            with station.guard:
                station.line.relearn_belt()
        station.camera_lock = camera.lock
        if camera.lock != station.state.camera:
            station.remember(camera=camera.lock)
        station.wants_settling &= not is_settling


class SimulatedSource:
    def __init__(self, station: Station) -> None:
        self._station = station
        self.belt: LiveBelt = open_simulated_camera(station.written)
        station.gates.on_edge = self.belt.pin_edge
        station.feed = lambda kind: self.belt.feed(None if kind is None else [kind] if kind else [])
        station.feed_kinds = self.belt.kinds

    def read(self, taught: CameraLock | None) -> Frame | None:
        station, frame = self._station, self.belt.read()
        station.wants_settling = False
        if frame and station.settings.belt.encoder:
            station.line.encoder_position(frame.time_s, self.belt.encoder_mm(frame.time_s))
        return frame

    def note(self, item: Item) -> None:
        self.belt.count(item)

    def close(self) -> None:
        self.belt.close()


def _differ(taught: CameraLock | None, now: CameraLock | None) -> bool:
    return bool(taught and now and replace(taught, size_px=now.size_px) != now)
