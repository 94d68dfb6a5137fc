"""The Pi camera, through picamera2."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sorter.cameras import problems
from sorter.cameras.exposure import spare_highlights
from sorter.cameras.pi_controls import (
    adopted,
    choose_mode,
    controls_for,
    fitted_rate,
    settled,
    steadied,
)
from sorter.core import faults
from sorter.core.errors import SorterError, StuckError
from sorter.core.faults import FaultError
from sorter.core.pictures import CameraLock, Frame
from sorter.core.settings import Settings

_HUNG = faults.CAMERA_HUNG.with_detail("check its ribbon cable")
_MISSING = faults.CAMERA_MISSING.with_detail(
    "check the ribbon cable with the power off, and that this user is in the "
    "group video. For a webcam, set camera.kind to usb"
)
_FORMAT = "XBGR8888"  # despite its name: R, G, B and padding in memory
_FIRST_FRAME_S, _FRAME_S, _CLOSE_S = 5.0, 1.0, 3.0
_SETTLE_S, _FOCUS_S = 1.5, 4.0
_AF_ONCE, _AF_START, _AF_FOCUSED, _AF_FAILED = 1, 0, 2, 3
_CONTROL_FRAMES = 12  # that a control may take to have its effect


class PiCamera:
    """Holds `lock` if that was made with this camera and sensor mode. Otherwise settles anew."""

    def __init__(self, settings: Settings, lock: CameraLock | None = None) -> None:
        self._picamera2 = import_picamera2()
        self._settings = settings
        self._held = contextlib.ExitStack()
        self._index, self._time_s = -1, 0.0
        self._camera: Any = None
        self.warning: str | None = None
        try:
            with _explained():
                self._open_steadied()
                self._start(lock)
        except BaseException:
            self.close()
            raise
        self._index = -1

    def read(self) -> Frame:
        """In the camera's own buffer, which the next read gives back."""
        period_s = 1 / self._settings.camera.fps
        with _explained():
            request, metadata = self._capture(max(_FRAME_S, 3 * period_s))
            mapped = self._picamera2.MappedArray(request, "main", reshape=False, write=False)
            if not _holds(metadata, self.lock):
                raise FaultError(faults.EXPOSURE_UNHELD)
            buffer = self._held.enter_context(mapped).array
        # The sensor stamps the end of the first row's exposure.
        time_s = metadata["SensorTimestamp"] / 1e9 - metadata.get("ExposureTime", 0) / 2e6
        period_s = metadata.get("FrameDuration", 0) / 1e6 or period_s
        dropped = max(0, round((time_s - self._time_s) / period_s) - 1) if self._index >= 0 else 0
        self._index, self._time_s = self._index + 1 + dropped, time_s
        width_px, height_px = self.lock.size_px
        if buffer.size < height_px * self._stride:
            raise FaultError(faults.MALFORMED)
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
        found = picamera.global_camera_info()
        if number >= len(found):
            raise FaultError(_MISSING)
        if "/usb" in found[number]["Id"]:  # its frames would be JPEG or YUYV, whatever is asked
            raise FaultError(faults.NOT_A_PI_CAMERA)
        self._acquire()
        try:
            tuning = picamera.load_tuning_file(f"{self._camera.camera_properties['Model']}.json")
        except RuntimeError:  # only the Pi's own sensors have one
            return
        self.close()
        self._acquire(tuning=steadied(tuning))

    def _acquire(self, **options: Any) -> None:
        """A failed attempt leaves a pipe open, and a busy camera may be tried for days."""
        camera = object.__new__(self._picamera2.Picamera2)
        try:
            camera.__init__(self._settings.camera.number, **options)
        except RuntimeError:
            with contextlib.suppress(AttributeError):
                os.close(camera.notifyme_w)
            raise
        self._camera = camera

    def _start(self, wanted: CameraLock | None) -> None:
        bare, settings = self._configure(), self._settings.camera
        lock = None
        if wanted and (wanted.model, wanted.sensor_size_px) == (bare.model, bare.sensor_size_px):
            lock = adopted(wanted, bare.size_px, settings)
        self._set(controls_for(settings, lock))
        self._camera.start()
        _, metadata = self._capture(_FIRST_FRAME_S)
        if lock:
            is_focused = lock.lens_position is not None
            self._hold(lock if is_focused else replace(lock, lens_position=self._focus()))
            return
        for _ in range(round(_SETTLE_S * settings.fps) if "ExposureTime" in metadata else 0):
            _, metadata = self._capture(_FIRST_FRAME_S)
        bare = replace(bare, lens_position=self._focus())

        def dim_to(share: float) -> None:
            self._hold(settled(bare, metadata, self._settings, share))

        dim_to(1.0)
        if self.lock.exposure_us:
            spare_highlights(self.read, dim_to, self._settings.belt)

    def _configure(self) -> CameraLock:
        camera, settings = self._camera, self._settings.camera
        sensor = {"output_size": camera.sensor_resolution}
        if "ColorFilterArrangement" in camera.camera_properties:  # only a raw sensor has modes
            # Left to itself, picamera2 takes a cropped mode for a small picture.
            settings = fitted_rate(camera.sensor_modes, settings)
            self._settings = self._settings.model_copy(update={"camera": settings})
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
        if main["format"] != _FORMAT:
            raise FaultError(faults.MALFORMED)
        self._stride = main["stride"]
        return CameraLock(
            camera.camera_properties["Model"], tuple(sensor["output_size"]), tuple(main["size"])
        )

    def _focus(self) -> float | None:
        """One scan, to its end. None for a fixed lens, or to try again at the next start."""
        settings = self._settings.camera
        if settings.lens_position is not None or "AfMode" not in self._camera.camera_controls:
            return settings.lens_position
        self._set({"AfMode": _AF_ONCE, "AfTrigger": _AF_START})
        for number in range(_CONTROL_FRAMES + round(_FOCUS_S * settings.fps)):
            _, metadata = self._capture(_FIRST_FRAME_S)
            state = metadata.get("AfState") if number >= _CONTROL_FRAMES else None
            if state == _AF_FOCUSED:
                return float(metadata["LensPosition"])
            if state == _AF_FAILED:
                break
        self.warning = problems.UNFOCUSED
        return None

    def _hold(self, lock: CameraLock) -> None:
        self.lock = lock
        self._set(controls_for(self._settings.camera, lock))
        for _ in range(_CONTROL_FRAMES):
            self._capture(_FIRST_FRAME_S)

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
        raise FaultError(
            faults.NO_PICAMERA2,
            "on a Pi, install.sh brings it. Elsewhere set camera.kind to usb for "
            f"a webcam, or to simulated ({error})",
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
        raise FaultError(_HUNG) from error
    except IndexError as error:
        raise FaultError(_MISSING) from error
    except (RuntimeError, OSError) as error:
        cause = str(error.__cause__ or error.__context__ or error)  # the second before 0.3.35
        if "busy" in cause.lower() or "acquire" in cause.lower():
            raise problems.busy("/dev/media") from error
        raise FaultError(faults.CAMERA_FAILED, cause) from error
