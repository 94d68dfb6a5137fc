"""Clears the belt between camera and ejector of goods that were never judged."""

from collections.abc import Iterator

from sorter.core.pulses import GateLink, Pulse
from sorter.core.settings import Settings

_SLOWEST = 0.25  # of belt.max_speed_mm_s: assumed while the belt's speed cannot be seen
_LONGEST_PULSE_S = 0.25
_REST_S = 0.004


class Purge:
    """After a start, a pause or a fault, such goods would otherwise pass as good."""

    def __init__(self, settings: Settings, gates: GateLink, pulse_ids: Iterator[int]) -> None:
        self._gates, self._pulse_ids = gates, pulse_ids
        self._gate = next(
            (g for g in settings.gates if g.name == settings.reject_gate and g.purge), None
        )
        self._blind_mm_s = _SLOWEST * settings.belt.max_speed_mm_s
        self._left_mm = 0.0
        self._sent: list[Pulse] = []
        self.restart()

    @property
    def is_running(self) -> bool:
        return self._left_mm > 0

    def restart(self) -> None:
        for pulse in self._sent:
            self._gates.cancel(pulse.id)
        self._sent = []
        self._left_mm = self._gate.distance_mm if self._gate else 0.0

    def run(self, now_s: float, elapsed_s: float, speed_mm_s: float | None) -> None:
        gate = self._gate
        if gate is None or not self.is_running:
            return
        speed_mm_s = self._blind_mm_s if speed_mm_s is None else speed_mm_s
        self._left_mm -= speed_mm_s * elapsed_s
        self._sent = [pulse for pulse in self._sent if pulse.off_s > now_s]
        on_s = self._sent[-1].off_s + _REST_S if self._sent else now_s
        if speed_mm_s < 0.02 * self._blind_mm_s or on_s > now_s + 3 * elapsed_s:
            return
        end_s = now_s + self._left_mm / speed_mm_s
        off_s = min(on_s + min(_LONGEST_PULSE_S, 0.5 * gate.max_on_ms / 1000), end_s)
        if off_s > on_s:
            self._sent.append(Pulse(next(self._pulse_ids), gate.name, on_s, off_s, off_s))
            self._gates.send(self._sent[-1])
