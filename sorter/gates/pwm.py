"""A servo on one of the Pi's hardware PWM channels, whose pulses do not jitter."""

import os
import struct
import time
from pathlib import Path

from sorter.core.errors import SorterError

PERIOD_US = 20_000
SYSFS = Path("/sys")
_UDEV_S = 2.0  # a new channel is root's until udev hands it to the gpio group
_PI_4 = {12: 0, 13: 1, 18: 0, 19: 1}
# Each pin's channel, by the address of the header's controller. Another drives a Pi 5's fan.
_CHANNELS = {
    "1f00098000.pwm": {12: 0, 13: 1, 14: 2, 15: 3, 18: 2, 19: 3},
    "fe20c000.pwm": _PI_4,
    "3f20c000.pwm": _PI_4,
}


class HardwarePwm:
    def __init__(self, pin: int) -> None:
        self._folder = export_channel(pin)
        self._is_enabled = False
        (self._folder / "period").write_text(str(1000 * PERIOD_US))

    def servo(self, pulse_us: int) -> None:
        (self._folder / "duty_cycle").write_text(str(1000 * pulse_us))
        if not self._is_enabled:
            (self._folder / "enable").write_text("1")
            self._is_enabled = True


def export_channel(pin: int) -> Path:
    """The writable folder of this pin's channel. Nothing moves, even if the channel is in use."""
    chip, channel = _find(pin)
    folder = chip / f"pwm{channel}"
    try:
        if not folder.exists():
            (chip / "export").write_text(str(channel))
        deadline_s = time.monotonic() + _UDEV_S
        while not os.access(folder / "enable", os.W_OK) and time.monotonic() < deadline_s:
            time.sleep(0.02)
        os.close(os.open(folder / "enable", os.O_WRONLY))
    except OSError as error:
        raise SorterError(
            f"hardware PWM on GPIO {pin} cannot be used ({error.strerror}); "
            "this user must be in the group gpio"
        ) from error
    return folder


def _find(pin: int) -> tuple[Path, int]:
    """By its device, because kernel updates renumber the chips."""
    for chip in (SYSFS / "class/pwm").glob("pwmchip*"):
        if channels := _CHANNELS.get((chip / "device").resolve().name):
            if pin not in channels:
                pins = ", ".join(map(str, channels))
                raise SorterError(f"GPIO {pin} has no hardware PWM; these have: {pins}")
            if pin in (_connected_pins(chip) or [pin]):
                return chip, channels[pin]
    options = {12: ",pin=12,func=4,pin2=13,func2=4", 14: ",pin=14,func=4,pin2=15,func2=4"}
    raise SorterError(
        f"hardware PWM is not connected to GPIO {pin}: config.txt needs the line "
        f"dtoverlay=pwm-2chan{options.get(pin & ~1, '')}, and then a reboot"
    )


def _connected_pins(chip: Path) -> list[int]:
    """Those that the overlay gave to the controller, or none where the device tree does not say."""
    tree, pins = SYSFS / "firmware/devicetree/base", list[int]()
    try:
        handles = _cells(chip / "device/of_node/pinctrl-0")
        gpio = tree / (tree / "__symbols__/gpio").read_text().strip("/\0")
        for handle in gpio.glob("*/phandle"):
            if _cells(handle)[0] in handles:
                pins += _cells(handle.with_name("brcm,pins"))
    except OSError:
        return []
    return pins


def _cells(file: Path) -> list[int]:
    return [cell for (cell,) in struct.iter_unpack(">I", file.read_bytes())]
