"""Clears the belt between camera and ejector of goods that were never judged."""

from dataclasses import replace

from sorter.core.pulses import Pulse
from sorter.core.settings import Settings
from sorter.line.volleys import Volleys

_SLOWEST = 0.25  # of belt.max_speed_mm_s: assumed while the belt's speed cannot be seen
_LONGEST_PULSE_S = 0.25
_REST_S = 0.004


class Purge:
    """After a start, a pause or a fault, such goods would otherwise pass as good."""

    def __init__(self, settings: Settings, gates: Volleys) -> None:
        self._gates = gates
        self._ejectors = [g for g in settings.gates if g.name in settings.reject_gates and g.purge]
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
        self._left_mm = max((gate.distance_mm for gate in self._ejectors), default=0.0)

    def run(self, now_s: float, elapsed_s: float, speed_mm_s: float | None) -> None:
        if not self.is_running:
            return
        speed_mm_s = self._blind_mm_s if speed_mm_s is None else speed_mm_s
        self._left_mm -= speed_mm_s * elapsed_s
        self._sent = [pulse for pulse in self._sent if pulse.off_s > now_s]
        on_s = self._sent[-1].off_s + _REST_S if self._sent else now_s
        if speed_mm_s < 0.02 * self._blind_mm_s or on_s > now_s + 3 * elapsed_s:
            return
        end_s = now_s + self._left_mm / speed_mm_s
        max_on_s = min(gate.max_on_ms for gate in self._ejectors) / 1000
        off_s = min(on_s + min(_LONGEST_PULSE_S, 0.5 * max_on_s), end_s)
        if off_s > on_s:
            first, *rest = (gate.name for gate in self._ejectors)
            self._sent.append(pulse := Pulse(next(self._gates.ids), first, on_s, off_s, off_s))
            self._gates.send(pulse, [replace(pulse, gate=name) for name in rest])
