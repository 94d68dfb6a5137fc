"""The pins of one wiring, through gpiozero."""

from typing import Any

from gpiozero.pins.mock import MockFactory, MockPWMPin

from sorter.gates.wiring import Output, Wiring

_SERVO_PERIOD_US = 20_000


class _MockPin(MockPWMPin):  # type: ignore[misc]
    def _change_state(self, value: float) -> bool:
        self.states.clear()  # a simulated line may run for months
        return bool(super()._change_state(value))

    def servo(self, pulse_us: int) -> None:
        self.state = pulse_us / _SERVO_PERIOD_US


class Pins:
    """Claims every output at its resting level, and leaves it there on closing."""

    def __init__(self, wiring: Wiring) -> None:
        self._factory = MockFactory(pin_class=_MockPin)
        self._outputs = wiring.outputs
        self._pins: dict[int, Any] = {}
        for output in self._outputs:
            pin = self._pins[output.pin] = self._factory.pin(output.pin)
            pin.output_with_state(not output.active_high)
            self.drive(output, output.rest_level)

    def drive(self, output: Output, level: float) -> None:
        if output.servo:
            self._pins[output.pin].servo(output.servo.pulse_us(level))
        else:
            self._pins[output.pin].state = level

    def close(self) -> None:
        self._factory.close()
