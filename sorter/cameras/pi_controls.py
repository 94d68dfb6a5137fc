"""What to ask of a Pi camera so that the same item always looks the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sorter.cameras.exposure import sharp_exposure_us
from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.settings import Settings
from sorter.core.settings.camera import CameraSettings

_MOST_GAIN = 8.0
_LONGEST_SHARE = 0.9  # of a frame, for its exposure
_AF_MANUAL, _DENOISE_OFF = 0, 0
_STEADY_ALGORITHMS = {"rpi.alsc": {"n_iter": 0}, "rpi.contrast": {"ce_enable": 0}}


def fitted_rate(modes: Sequence[Mapping[str, Any]], camera: CameraSettings) -> CameraSettings:
    """A rate that nobody asked for gives way to the fastest that the sensor has."""
    rates = [m["fps"] for m in modes if camera.sensor_size_px in (None, tuple(m["size"]))]
    if "fps" in camera.model_fields_set or not rates or max(rates) >= camera.fps:
        return camera
    return camera.model_copy(update={"fps": max(1, int(max(rates)))})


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
        return controls | {"ExposureValue": -1.0}
    held = {
        "ExposureTime": lock.exposure_us,
        "AnalogueGain": lock.analogue_gain,
        "ColourGains": lock.colour_gains,
        "AfMode": _AF_MANUAL,
        "LensPosition": lock.lens_position,
    }
    return controls | {name: value for name, value in held.items() if value is not None}


def adopted(wanted: CameraLock, size_px: tuple[int, int], camera: CameraSettings) -> CameraLock:
    """A saved lock under today's settings. What no longer fits in a frame is made up by gain."""
    exposure_us, gain = wanted.exposure_us, wanted.analogue_gain
    longest_us = round(_LONGEST_SHARE * 1e6 / camera.fps)
    if exposure_us and gain and exposure_us > longest_us and not camera.exposure_us:
        exposure_us, gain = longest_us, round(gain * exposure_us / longest_us, 3)
    lens = wanted.lens_position if camera.lens_position is None else camera.lens_position
    return replace(
        wanted,
        size_px=size_px,
        exposure_us=camera.exposure_us or exposure_us,
        analogue_gain=camera.analogue_gain or gain,
        lens_position=lens,
    )


def settled(
    bare: CameraLock, metadata: Mapping[str, Any], settings: Settings, dimmed_to: float = 1.0
) -> CameraLock:
    """What the camera chose, with exposure traded for gain until the belt's motion is sharp."""
    camera = settings.camera
    exposure_us, gain = metadata.get("ExposureTime"), metadata.get("AnalogueGain")
    if exposure_us and gain:
        light = dimmed_to * exposure_us * gain * metadata.get("DigitalGain", 1)
        wanted_us = max(min(light, sharp_exposure_us(settings)), light / _MOST_GAIN)
        if camera.analogue_gain:
            wanted_us = light / camera.analogue_gain
        exposure_us = camera.exposure_us or round(min(wanted_us, _LONGEST_SHARE * 1e6 / camera.fps))
        gain = camera.analogue_gain or min(max(light / exposure_us, 1.0), _MOST_GAIN)
    red_blue = metadata.get("ColourGains")
    return replace(
        bare,
        exposure_us=exposure_us,
        analogue_gain=gain,
        colour_gains=red_blue and (red_blue[0], red_blue[1]),
    )
