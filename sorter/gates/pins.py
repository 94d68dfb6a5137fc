"""The pins of one wiring, through gpiozero."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from gpiozero.pins.mock import MockFactory, MockPWMPin

from sorter.core.errors import SorterError
from sorter.gates.header import open_header
from sorter.gates.pwm import PERIOD_US, HardwarePwm
from sorter.gates.wiring import Output, Wiring


class _MockPin(MockPWMPin):  # type: ignore[misc]
    def _change_state(self, value: float) -> bool:
        self.states.clear()  # a simulated line may run for months
        return bool(super()._change_state(value))

    def servo(self, pulse_us: int) -> None:
        self.state = pulse_us / PERIOD_US


class Pins:
    """Claims every output at its resting level, and leaves it there on closing.

    One output that cannot be claimed does not keep the others from resting.
    """

    def __init__(self, wiring: Wiring) -> None:
        if wiring.mock or not wiring.uses_pins:
            self._factory = MockFactory(pin_class=_MockPin)
        else:
            self._factory = open_header()
        self._mock = wiring.mock
        self._claimed: dict[Output, Any] = {}
        problems = []
        for output in wiring.outputs:
            try:
                with _naming(output.pin):
                    self._claim(output)
            except SorterError as error:
                problems.append(str(error))
        if problems:
            self.close()
            raise SorterError("; ".join(problems))

    def drive(self, output: Output, level: float) -> None:
        if output.servo:
            self._claimed[output].servo(output.servo.pulse_us(level))
        else:
            self._claimed[output].state = level

    def input(self, number: int) -> Any:
        """A gpiozero pin, pulled up, for a contact or an open collector to ground."""
        with _naming(number):
            pin = self._factory.pin(number)
            pin.input_with_pull("up")
        return pin

    def close(self) -> None:
        travel_s = 0.0
        for output in self._claimed:
            with contextlib.suppress(Exception):  # one failing pin must not keep another on
                self.drive(output, output.rest_level)
            travel_s = max(travel_s, output.servo.travel_s if output.servo else 0)
        if not self._mock:
            time.sleep(travel_s)  # a servo stops where it is when its pulses end
        self._claimed = {}
        self._factory.close()

    def _claim(self, output: Output) -> None:
        servo = output.servo
        if servo and servo.hardware_pwm and not self._mock:
            self._claimed[output] = HardwarePwm(output.pin)
        else:
            pin = self._factory.pin(output.pin)
            pin.output_with_state(not output.active_high)
            self._claimed[output] = pin
        self.drive(output, output.rest_level)


@contextlib.contextmanager
def _naming(pin: int) -> Iterator[None]:
    try:
        yield
    except SorterError:
        raise
    except Exception as error:  # lgpio's errors share no base with gpiozero's
        raise SorterError(
            f"GPIO {pin} cannot be claimed ({error}); another program or a line in "
            "config.txt may be using it, which `gpioinfo` shows"
        ) from error
