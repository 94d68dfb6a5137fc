"""What to ask of a Pi camera so that the same item always looks the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.settings import Settings
from sorter.core.settings.camera import CameraSettings

MOST_BLUR_PX = 2.0
_UNSCALED_EXPOSURE_US = 4000  # while the belt's scale is not known
_MOST_GAIN = 8.0
_AF_MANUAL, _AF_CONTINUOUS, _DENOISE_OFF = 0, 2, 0
_STEADY_ALGORITHMS = {"rpi.alsc": {"n_iter": 0}, "rpi.contrast": {"ce_enable": 0}}


def choose_mode(modes: Sequence[Mapping[str, Any]], camera: CameraSettings) -> Mapping[str, Any]:
    """Of the sensor modes that are fast enough, the smallest with the widest view."""
    fitting = [
        mode
        for mode in modes
        if camera.sensor_size_px in (None, tuple(mode["size"]))
        and mode["fps"] >= 0.995 * camera.fps
    ]
    if not fitting:
        offered = sorted({f"{m['size'][0]}x{m['size'][1]} at {m['fps']:.0f}" for m in modes})
        raise SorterError(
            f"camera.fps, camera.sensor_size_px: no sensor mode fits; it has {', '.join(offered)}"
        )

    def merit(mode: Mapping[str, Any]) -> tuple[bool, int, int, int]:
        width_px, height_px = mode["size"]
        *_, view_width, view_height = mode["crop_limits"]
        is_enough = width_px >= camera.width_px and height_px >= camera.height_px
        return is_enough, view_width * view_height, -width_px * height_px, mode["bit_depth"]

    return max(fitting, key=merit)


def steadied(tuning: dict[str, Any]) -> dict[str, Any]:
    """Lens shading and contrast go on adapting after exposure is fixed, unless told not to."""
    for algorithms in tuning.get("algorithms", [tuning]):
        for name in algorithms.keys() & _STEADY_ALGORITHMS:
            algorithms[name] |= _STEADY_ALGORITHMS[name]
    return tuning


def controls_for(camera: CameraSettings, lock: CameraLock | None) -> dict[str, Any]:
    """With no lock, the camera is left to settle. Drop those that a camera does not have."""
    period_us = round(1e6 / camera.fps)
    # A Pi 5 would otherwise blend each frame with the ones before.
    controls = {"FrameDurationLimits": (period_us, period_us), "NoiseReductionMode": _DENOISE_OFF}
    if lock is None:
        # A stop under, so that items brighter than the belt do not clip.
        return controls | {"ExposureValue": -1.0, "AfMode": _AF_CONTINUOUS}
    held = {
        "ExposureTime": lock.exposure_us,
        "AnalogueGain": lock.analogue_gain,
        "ColourGains": lock.colour_gains,
        "AfMode": _AF_MANUAL,
        "LensPosition": lock.lens_position,
    }
    return controls | {name: value for name, value in held.items() if value is not None}


def settled(bare: CameraLock, metadata: Mapping[str, Any], settings: Settings) -> CameraLock:
    """What the camera chose, with exposure traded for gain until the belt's motion is sharp."""
    camera, belt = settings.camera, settings.belt
    exposure_us, gain = metadata.get("ExposureTime"), metadata.get("AnalogueGain")
    if exposure_us and gain:
        light = exposure_us * gain * metadata.get("DigitalGain", 1)
        sharp_us = _UNSCALED_EXPOSURE_US
        if belt.mm_per_px:
            sharp_us = round(1e6 * MOST_BLUR_PX * belt.mm_per_px / belt.max_speed_mm_s)
        wanted_us = light / camera.analogue_gain if camera.analogue_gain else min(light, sharp_us)
        if not camera.analogue_gain:
            wanted_us = max(wanted_us, light / _MOST_GAIN)
        exposure_us = camera.exposure_us or round(min(wanted_us, 0.9e6 / camera.fps))
        gain = camera.analogue_gain or min(max(light / exposure_us, 1.0), _MOST_GAIN)
    red_blue = metadata.get("ColourGains")
    return replace(
        bare,
        exposure_us=exposure_us,
        analogue_gain=gain,
        colour_gains=red_blue and (red_blue[0], red_blue[1]),
        lens_position=metadata.get("LensPosition")
        if camera.lens_position is None
        else camera.lens_position,
    )
