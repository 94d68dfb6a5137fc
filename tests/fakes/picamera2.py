"""The lowest layer of the camera: a Module 3 above a belt of discs, on the real clock.

The belt's position follows the monotonic clock, so it runs on across restarts. An empty file in
the folder FAKE_PI switches each fault on: hang, gone, busy, stuck, repeat, dark, covered, jam.
"""

import json
import os
import time
from pathlib import Path

import numpy as np

SPEED_PX_S, PITCH_PX, RADIUS_PX = 300, 300, 20  # a disc is in the middle at each whole second
LATENCY_S = 0.02  # from the end of an exposure to its frame
_PADDING_BYTES = 64


def _is(name):
    return (Path(os.environ["FAKE_PI"]) / name).exists()


def _note(name, value):
    (Path(os.environ["FAKE_PI"]) / f"{name}.json").write_text(json.dumps(value))


class Picamera2:
    camera_properties = {"Model": "imx708", "ColorFilterArrangement": 0}  # noqa: RUF012
    sensor_resolution = 4608, 2592
    sensor_modes = (
        {"size": (1536, 864), "bit_depth": 10, "fps": 120.1, "crop_limits": (768, 432, 3072, 1728)},
        {"size": (2304, 1296), "bit_depth": 10, "fps": 56.0, "crop_limits": (0, 0, 4608, 2592)},
        {"size": (4608, 2592), "bit_depth": 10, "fps": 14.3, "crop_limits": (0, 0, 4608, 2592)},
    )
    camera_controls = (
        *("FrameDurationLimits", "NoiseReductionMode", "ExposureValue", "ExposureTime"),
        *("AnalogueGain", "ColourGains", "AfMode", "LensPosition"),
    )

    @staticmethod
    def global_camera_info():
        return [] if _is("gone") else [{"Model": "imx708"}]

    @staticmethod
    def load_tuning_file(name):
        return {"version": 2, "algorithms": [{"rpi.alsc": {"n_iter": 100}}, {"rpi.contrast": {}}]}

    def __init__(self, number=0, tuning=None):
        if _is("busy"):
            cause = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from cause
        _note("tuning", tuning)
        self._controls, self._held, self._has_job = {}, 0, False
        self._number, self._buffer = 0, None

    def create_video_configuration(self, main, buffer_count, sensor=None):
        return {"main": main, "sensor": sensor, "buffer_count": buffer_count}

    def configure(self, configuration):
        _note("configuration", configuration)
        width, height = configuration["main"]["size"]
        # The names give the order of a little-endian word, which is the reverse of memory's.
        self._order = {"XBGR8888": [0, 1, 2], "XRGB8888": [2, 1, 0]}[
            configuration["main"]["format"]
        ]
        configuration["main"]["stride"] = 4 * width + _PADDING_BYTES
        self._configuration = configuration
        rng = np.random.default_rng(0)
        grain = rng.integers(-9, 10, (height // 2, PITCH_PX // 2, 1)).repeat(2, 0).repeat(2, 1)
        self._belt = (grain + np.array([50, 70, 110])).astype(np.uint8)
        self._noise = rng.integers(0, 4, (7, height, width, 3), np.uint8)

    def camera_configuration(self):
        return self._configuration

    def set_controls(self, controls):
        if unknown := set(controls) - set(self.camera_controls):
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        self._controls |= controls
        _note("controls", self._controls)

    def start(self):
        pass

    def capture_request(self, wait):
        assert self._held < self._configuration["buffer_count"], "requests were not released"
        if _is("hang") or _is("gone"):
            self._has_job = True
            time.sleep(min(wait, 1))
            raise TimeoutError
        period_s = self._controls["FrameDurationLimits"][0] / 1e6
        self._number = max(self._number + 1, int((time.monotonic() - LATENCY_S) / period_s))
        end_s, exposure_us = self._number * period_s, self._controls.get("ExposureTime", 12_000)
        if self._buffer is None or not _is("repeat"):
            self._buffer = self._paint(end_s - exposure_us / 2e6)
        time.sleep(max(0, end_s + LATENCY_S - time.monotonic()))
        self._held += 1
        metadata = {"AnalogueGain": 1.0, "ColourGains": (2.1, 1.6), "LensPosition": 3.2}
        metadata |= self._controls | {"ExposureTime": exposure_us}
        return _Request(self, metadata | {"SensorTimestamp": round(end_s * 1e9)})

    def cancel_all_and_flush(self):
        self._has_job = False

    def close(self):
        while self._has_job or (_is("stuck") and _is("hang")):
            time.sleep(0.1)

    def _paint(self, time_s):
        main = self._configuration["main"]
        width, height = main["size"]
        y, x = np.ogrid[:height, :width]
        along = (x[0] - width // 2 - round(time_s * SPEED_PX_S) + PITCH_PX // 2) % PITCH_PX
        rgb = self._belt[:, along]
        is_disc = np.hypot(along - PITCH_PX // 2, y - height // 3) < RADIUS_PX
        rgb[is_disc] = (60, 190, 50) if _is("green") else (210, 50, 40)
        if _is("jam"):
            since_s = time.time() - (Path(os.environ["FAKE_PI"]) / "jam").stat().st_mtime
            stuck_x = min(since_s * SPEED_PX_S - RADIUS_PX, 0.35 * width)
            rgb[np.hypot(x - stuck_x, y - 0.75 * height) < RADIUS_PX] = 210, 200, 40
        if _is("dark") or _is("covered"):
            rgb[:] = (1, 1, 2) if _is("dark") else (90, 50, 35)
        buffer = np.full((height, main["stride"]), 255, np.uint8)
        pixels = buffer[:, : 4 * width].reshape(height, width, 4)
        pixels[..., :3] = (rgb + self._noise[self._number % 7])[..., self._order]
        return buffer.ravel()


class _Request:
    def __init__(self, camera, metadata):
        self._camera, self._metadata, self.buffer = camera, metadata, camera._buffer

    def get_metadata(self):
        return self._metadata

    def release(self):
        self._camera._held -= 1


class MappedArray:
    def __init__(self, request, stream, reshape, write):
        self.array = request.buffer

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.array = None
