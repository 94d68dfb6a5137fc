"""The pause contact and the belt encoder."""

import math

from sorter.gates.pins import Pins
from sorter.gates.wiring import Wiring

_RELEASE_S = 0.2  # a bouncing contact pauses at once, and lets go only when it has settled


class Inputs:
    def __init__(self, wiring: Wiring, pins: Pins) -> None:
        self._pause = None if wiring.pause_pin is None else pins.input(wiring.pause_pin)
        self._pause_level = wiring.pause_level
        self._paused_s = -math.inf
        self.encoder_counts = 0
        self._a = self._b = 1
        if wiring.encoder_pin is not None:
            pin = pins.input(wiring.encoder_pin)
            self._a, pin.when_changed = pin.state, self._a_changed
        self._has_b = wiring.encoder_pin_b is not None
        if wiring.encoder_pin_b is not None:
            pin = pins.input(wiring.encoder_pin_b)
            self._b, pin.when_changed = pin.state, self._b_changed

    def is_paused(self, now_s: float) -> bool:
        if self._pause is not None and self._pause.state == self._pause_level:
            self._paused_s = now_s
        return now_s - self._paused_s < _RELEASE_S

    def _a_changed(self, ticks: float, level: int) -> None:
        """One count a cycle. With two channels, shaking across an edge adds up to nothing."""
        if level != self._a:
            self._a = level
            if not self._has_b:
                self.encoder_counts += int(level)
            elif not self._b:
                self.encoder_counts += 1 if level else -1

    def _b_changed(self, ticks: float, level: int) -> None:
        self._b = level
