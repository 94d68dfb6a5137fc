"""The Pi camera, through picamera2."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sorter.cameras.pi_controls import choose_mode, controls_for, settled, steadied
from sorter.core.errors import SorterError, StuckError
from sorter.core.pictures import CameraLock, Frame
from sorter.core.settings import Settings

HUNG = "the camera gives no frames: check its ribbon cable"
MISSING = (
    "no camera was found: check the ribbon cable with the power off, and that this user is in the "
    "group `video`. To try sorter without one, run `sorter demo`"
)
UNHELD = "the camera does not hold its exposure; lower camera.exposure_us or camera.fps"
_FORMAT = "XBGR8888"  # despite its name: R, G, B and padding in memory
_FIRST_FRAME_S, _FRAME_S, _CLOSE_S = 5.0, 1.0, 3.0
_OVERRIDES = {"exposure_us", "analogue_gain", "lens_position"}
_SETTLE_S = 1.5
_CONTROL_FRAMES = 12  # that a control may take to have its effect


class PiCamera:
    """Holds `lock` if that was made with this camera and sensor mode. Otherwise settles anew."""

    def __init__(self, settings: Settings, lock: CameraLock | None = None) -> None:
        self._picamera2 = import_picamera2()
        self._settings = settings
        self._held = contextlib.ExitStack()
        self._index, self._time_s = -1, 0.0
        self._camera: Any = None
        try:
            with _explained():
                self._open_steadied()
                self.lock = self._start(lock)
        except SorterError:
            self.close()
            raise

    def read(self) -> Frame:
        """In the camera's own buffer, which the next read gives back."""
        period_s = 1 / self._settings.camera.fps
        with _explained():
            request, metadata = self._capture(max(_FRAME_S, 3 * period_s))
            mapped = self._picamera2.MappedArray(request, "main", reshape=False, write=False)
            if not _holds(metadata, self.lock):
                raise SorterError(UNHELD)
            buffer = self._held.enter_context(mapped).array
        # The sensor stamps the end of the first row's exposure.
        time_s = metadata["SensorTimestamp"] / 1e9 - metadata.get("ExposureTime", 0) / 2e6
        period_s = metadata.get("FrameDuration", 0) / 1e6 or period_s
        dropped = max(0, round((time_s - self._time_s) / period_s) - 1) if self._index >= 0 else 0
        self._index, self._time_s = self._index + 1 + dropped, time_s
        width_px, height_px = self.lock.size_px
        rows = buffer[: height_px * self._stride].reshape(height_px, self._stride)
        return Frame(self._index, time_s, rows, width_px, 4, dropped)

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera is None:
            return

        def shut() -> None:
            # After a time-out, closing would wait for ever behind the capture that is still queued.
            for step in (camera.cancel_all_and_flush, self._held.close, camera.close):
                with contextlib.suppress(Exception):
                    step()

        thread = threading.Thread(target=shut, daemon=True)
        thread.start()
        thread.join(_CLOSE_S)
        if thread.is_alive():
            raise StuckError("the camera hangs and will not close: check its ribbon cable")

    def _open_steadied(self) -> None:
        """The tuning must be given before libcamera starts, but its name is known only after."""
        picamera, number = self._picamera2.Picamera2, self._settings.camera.number
        if number >= len(picamera.global_camera_info()):
            raise SorterError(MISSING)
        self._camera = picamera(number)
        try:
            tuning = picamera.load_tuning_file(f"{self._camera.camera_properties['Model']}.json")
        except RuntimeError:  # only the Pi's own sensors have one
            return
        self.close()
        self._camera = picamera(number, tuning=steadied(tuning))

    def _start(self, wanted: CameraLock | None) -> CameraLock:
        camera, settings = self._camera, self._settings.camera
        sensor = {"output_size": camera.sensor_resolution}
        if "ColorFilterArrangement" in camera.camera_properties:  # a USB camera has no modes
            # Left to itself, picamera2 takes a cropped mode for a small picture.
            mode = choose_mode(camera.sensor_modes, settings)
            sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
        camera.configure(
            camera.create_video_configuration(
                {"size": (settings.width_px, settings.height_px), "format": _FORMAT},
                buffer_count=4,
                sensor=sensor,
            )
        )
        main = camera.camera_configuration()["main"]
        self._stride = main["stride"]
        bare = CameraLock(
            camera.camera_properties["Model"], tuple(sensor["output_size"]), tuple(main["size"])
        )
        lock = None
        if wanted and (wanted.model, wanted.sensor_size_px) == (bare.model, bare.sensor_size_px):
            given = settings.model_dump(include=_OVERRIDES, exclude_none=True)
            lock = replace(wanted, size_px=bare.size_px, **given)
        self._set(controls_for(settings, lock))
        camera.start()
        _, metadata = self._capture(_FIRST_FRAME_S)
        if lock is None:
            for _ in range(round(_SETTLE_S * settings.fps) if "ExposureTime" in metadata else 0):
                _, metadata = self._capture(_FIRST_FRAME_S)
            lock = settled(bare, metadata, self._settings)
            self._set(controls_for(settings, lock))
        for _ in range(_CONTROL_FRAMES):
            self._capture(_FIRST_FRAME_S)
        return lock

    def _set(self, controls: Mapping[str, Any]) -> None:
        known = self._camera.camera_controls
        self._camera.set_controls({name: v for name, v in controls.items() if name in known})

    def _capture(self, timeout_s: float) -> tuple[Any, Mapping[str, Any]]:
        self._held.close()
        request = self._camera.capture_request(wait=timeout_s)
        self._held.callback(request.release)
        return request, request.get_metadata()


def import_picamera2() -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    try:
        import picamera2
    except (ImportError, ValueError) as error:
        if "numpy" in str(error).lower():
            raise SorterError(
                "picamera2 cannot load, because pip has replaced the NumPy it was built for; "
                f"run install.sh again, which keeps apt's NumPy ({error})"
            ) from error
        raise SorterError(
            "picamera2 is not installed: on a Pi, run install.sh. Elsewhere try `sorter demo`, "
            f"`sorter run --source VIDEO` or `camera.kind: simulated` ({error})"
        ) from error
    logging.getLogger("picamera2").setLevel(logging.ERROR)
    return picamera2


def _holds(metadata: Mapping[str, Any], lock: CameraLock) -> bool:
    """Exposure comes in whole sensor lines."""
    exposure_us = metadata.get("ExposureTime")
    if exposure_us is None or lock.exposure_us is None:
        return True
    return bool(abs(exposure_us - lock.exposure_us) <= 0.05 * lock.exposure_us + 40)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise SorterError(HUNG) from error
    except IndexError as error:
        raise SorterError(MISSING) from error
    except (RuntimeError, OSError) as error:
        cause = str(error.__cause__ or error)
        if "busy" in cause.lower() or "acquire" in cause.lower():
            holders = ", ".join(_camera_holders()) or "another program, perhaps the sorter service"
            raise SorterError(f"the camera is busy: it is held by {holders}") from error
        raise SorterError(f"the camera failed: {cause}") from error


def _camera_holders() -> Iterator[str]:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            files = (str(link.readlink()) for link in (process / "fd").iterdir())
            if int(process.name) != os.getpid() and any(f.startswith("/dev/media") for f in files):
                yield f"{(process / 'comm').read_text().strip()} (process {process.name})"
