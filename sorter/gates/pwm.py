"""A servo on one of the Pi's hardware PWM channels, whose pulses do not jitter."""

import os
import time
from pathlib import Path

from sorter.core.errors import SorterError

PERIOD_US = 20_000
SYSFS = Path("/sys/class/pwm")
_UDEV_S = 2.0  # a new channel is root's until udev hands it to the gpio group


class HardwarePwm:
    def __init__(self, chip: int, channel: int) -> None:
        chip_folder = SYSFS / f"pwmchip{chip}"
        self._folder = chip_folder / f"pwm{channel}"
        self._is_enabled = False
        try:
            if not self._folder.exists():
                (chip_folder / "export").write_text(str(channel))
            deadline_s = time.monotonic() + _UDEV_S
            while not os.access(self._folder / "enable", os.W_OK) and time.monotonic() < deadline_s:
                time.sleep(0.02)
            (self._folder / "period").write_text(str(1000 * PERIOD_US))
        except OSError as error:
            raise SorterError(
                f"hardware PWM {chip}/{channel} cannot be used ({error.strerror}); add "
                "dtoverlay=pwm-2chan to config.txt, and check servo.pwm_chip and pwm_channel"
            ) from error

    def servo(self, pulse_us: int) -> None:
        (self._folder / "duty_cycle").write_text(str(1000 * pulse_us))
        if not self._is_enabled:
            (self._folder / "enable").write_text("1")
            self._is_enabled = True
