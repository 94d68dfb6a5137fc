"""Holding a webcam's exposure, white balance and focus, where it allows."""

import bisect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sorter.cameras.exposure import sample, sharp_exposure_us, spare_highlights
from sorter.cameras.v4l2 import Control, Device
from sorter.core.pictures import CameraLock, Frame
from sorter.core.settings import Settings

_EXPOSURE_UNIT_US = 100
_SETTLE_S = 1.5
_CONTROL_FRAMES = 5  # that a control may take to have its effect
_NEAR = 0.06
_GAMMA = 2.2
_FLASHES_US = {1: 10_000, 2: 8333}  # by the camera's setting for mains of 50 or 60 Hz
# Each switch, with its values for automatic, best first, and for manual.
_SWITCHES = {
    Control.AUTO_EXPOSURE: ((3, 0), 1),
    Control.AUTO_GAIN: ((1,), 0),
    Control.AUTO_WHITE_BALANCE: ((1,), 0),
    Control.AUTO_FOCUS: ((1,), 0),
}


class WebcamControls:
    """Many webcams do not report what their automatics chose, so the picture is matched instead."""

    def __init__(self, device: Device, read: Callable[[], Frame], settings: Settings) -> None:
        self._device, self._read, self._settings = device, read, settings
        self._before = {control: device.get(control) for control in Control}
        self._longest = max(1, int(0.9e6 / settings.camera.fps / _EXPOSURE_UNIT_US))
        self.loose: list[str] = []  # what goes on adapting
        device.set(Control.VARY_FRAME_RATE, 0)

    def settle(self, bare: CameraLock) -> CameraLock:
        device = self._device
        for switch, (automatic, _) in _SWITCHES.items():
            any(device.set(switch, value) for value in automatic)
        for _ in range(round(_SETTLE_S * self._settings.camera.fps)):
            self._read()
        level, warmth = self._level(), self._warmth()
        focus = device.get(Control.FOCUS)
        self._stop_adapting()
        if "exposure" not in self.loose:
            self._expose(level)
        if "white balance" not in self.loose:
            self._match(Control.WHITE_BALANCE_K, self._warmth, warmth)
        if "exposure" not in self.loose:
            belt = self._settings.belt
            spare_highlights(self._read, lambda by: self._expose(level * by ** (1 / _GAMMA)), belt)
        exposure = None if "exposure" in self.loose else device.get(Control.EXPOSURE)
        return replace(
            bare,
            exposure_us=exposure and exposure * _EXPOSURE_UNIT_US,
            analogue_gain=device.get(Control.GAIN) if exposure else None,
            white_balance_k=device.get(Control.WHITE_BALANCE_K),
            lens_position=focus,
        )

    def hold(self, lock: CameraLock) -> CameraLock:
        """Returns what is really held."""
        self._stop_adapting()
        exposure_us = self._settings.camera.exposure_us or lock.exposure_us
        exposure = exposure_us and min(max(1, exposure_us // _EXPOSURE_UNIT_US), self._longest)
        for control, value in (
            (Control.EXPOSURE, exposure),
            (Control.GAIN, lock.analogue_gain),
            (Control.WHITE_BALANCE_K, lock.white_balance_k),
            (Control.FOCUS, lock.lens_position),
        ):
            if value is not None:
                self._device.set(control, round(value))
        self._look()
        exposure = self._device.get(Control.EXPOSURE) if "exposure" not in self.loose else None
        return replace(lock, exposure_us=exposure and exposure * _EXPOSURE_UNIT_US)

    def restore(self) -> None:
        """A webcam keeps its controls, and the next video call would be dark."""
        for control in sorted(Control, key=lambda control: control in _SWITCHES):
            if (value := self._before[control]) is not None:
                self._device.set(control, value)

    def _stop_adapting(self) -> None:
        device = self._device
        is_manual = {switch: device.set(switch, value) for switch, (_, value) in _SWITCHES.items()}
        is_held = {
            "exposure": is_manual[Control.AUTO_EXPOSURE] and device.values(Control.EXPOSURE),
            "white balance": is_manual[Control.AUTO_WHITE_BALANCE],
            "focus": is_manual[Control.AUTO_FOCUS] or not device.values(Control.AUTO_FOCUS),
        }
        self.loose = [name for name, held in is_held.items() if not held]

    def _expose(self, level: float) -> None:
        """Longer until it would blur, then more gain, then longer until the frame is full."""
        device, gains = self._device, self._device.values(Control.GAIN)
        sharp = min(sharp_exposure_us(self._settings) // _EXPOSURE_UNIT_US, self._longest)
        if given_us := self._settings.camera.exposure_us:
            device.set(Control.EXPOSURE, max(1, given_us // _EXPOSURE_UNIT_US))
            self._match(Control.GAIN, self._level, level)
            return
        if gains:
            device.set(Control.GAIN, gains[0])
        # The upper half of a webcam's gain is mostly noise.
        half_gain = gains[len(gains) // 2] if gains else 0
        steps = (Control.EXPOSURE, sharp), (Control.GAIN, half_gain)
        for control, most in (*steps, (Control.EXPOSURE, self._longest), (Control.GAIN, None)):
            if self._match(control, self._level, level, most):
                break
        # Room lights flicker, unless the exposure lasts a whole number of their flashes.
        flash_us = _FLASHES_US.get(device.get(Control.MAINS) or 0)
        exposure_us = (device.get(Control.EXPOSURE) or 0) * _EXPOSURE_UNIT_US
        if gains and flash_us and exposure_us > flash_us:
            device.set(
                Control.EXPOSURE, round(exposure_us // flash_us * flash_us / _EXPOSURE_UNIT_US)
            )
            self._match(Control.GAIN, self._level, level)

    def _match(
        self, control: Control, measure: Callable[[], float], wanted: float, most: int | None = None
    ) -> bool:
        """Bisect a control that raises `measure`. False if its highest value is not enough."""
        values = self._device.values(control)
        if most is not None:
            values = values[: max(1, bisect.bisect_right(values, most))]
        low, high = 0, len(values) - 1
        place = high
        while low <= high:
            self._device.set(control, values[place])
            if abs((found := measure()) - wanted) <= _NEAR * wanted / 2:
                return True
            low, high = (place + 1, high) if found < wanted else (low, place - 1)
            place = (low + high) // 2
        return low < len(values)

    def _look(self) -> list[float]:
        for _ in range(_CONTROL_FRAMES - 1):
            self._read()
        return [float(v) for v in np.median(sample(self._read(), self._settings.belt), axis=0)]

    def _level(self) -> float:
        return self._look()[1]

    def _warmth(self) -> float:
        red, _, blue = self._look()
        return (red + 1) / (blue + 1)
