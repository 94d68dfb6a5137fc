"""Compares what the sorter counted and did with what was really on the belt."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sorter.core.items import Item
from sorter.simulator.feeder import Placed
from sorter.simulator.physics import Actuator, Machine


@dataclass
class Score:
    """Items that have left the belt. Right, wrong and rejected add up to `placed`."""

    placed: int = 0
    right_bin: int = 0  # the reject bin is right for a stranger
    wrong_bin: int = 0
    rejected: int = 0  # in the reject bin, though they belonged elsewhere
    missed: int = 0
    counted_twice: int = 0
    phantoms: int = 0  # counted where there was no item
    strangers: int = 0
    flawed: int = 0  # for these, too, the reject bin is right
    flawed_caught: int = 0
    as_decided: int = 0  # landed where their decision sent them
    bins: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # by kind and bin

    def fields(self) -> dict[str, object]:
        landed = [
            {"kind": kind, "bin": bin_name, "items": count}
            for (kind, bin_name), count in sorted(self.bins.items(), key=str)
        ]
        return vars(self) | {"bins": landed}

    @property
    def right_share(self) -> float:
        return self.right_bin / max(1, self.placed)

    @property
    def as_decided_share(self) -> float:
        return self.as_decided / max(1, self.placed)


@dataclass(slots=True)
class _Riding:
    placed: Placed
    decided_bins: list[str | None]


class Referee:
    """Follows each item to its bin, and keeps only the totals."""

    def __init__(self, machine: Machine, run_mm: Callable[[float], float], view_mm: float) -> None:
        self._machine, self._view_mm = machine, view_mm
        by_distance = sorted(machine.gates, key=lambda gate: gate.distance_mm)
        self._actuators = {gate.pin: Actuator(gate, run_mm) for gate in by_distance}
        self._end_mm = max([view_mm / 2, *(g.distance_mm + g.width_mm for g in machine.gates)])
        self._riding: deque[_Riding] = deque()
        self._score = Score()

    @property
    def belt_is_empty(self) -> bool:
        return not self._riding

    def score(self) -> Score:
        return replace(self._score, bins=self._score.bins.copy())

    def place(self, placed: Placed) -> None:
        self._riding.append(_Riding(placed, []))

    def pin_edge(self, pin: int, level: float, time_s: float) -> None:
        if pin in self._actuators:
            self._actuators[pin].edge(level, time_s)

    def count(self, item: Item, at_mm: float, across_mm: float) -> Placed | None:
        def apart_mm(riding: _Riding) -> float:
            return math.hypot(riding.placed.at_mm - at_mm, riding.placed.across_mm - across_mm)

        nearest = min(self._riding, key=apart_mm, default=None)
        if nearest is None or apart_mm(nearest) > 0.75 * (nearest.placed.size.length_mm or 0):
            self._score.phantoms += 1
            return None
        nearest.decided_bins.append(item.bin)
        return nearest.placed

    def settle(self, run_mm: float) -> None:
        """Score the items that had left the belt when it had run this far."""
        gone_mm = run_mm - self._end_mm
        while self._riding and (first := self._riding[0].placed).at_mm + first.span_mm < gone_mm:
            self._tally(self._riding.popleft())
        oldest_mm = self._riding[0].placed.at_mm if self._riding else gone_mm
        for actuator in self._actuators.values():
            actuator.forget(oldest_mm - self._view_mm)

    def _tally(self, riding: _Riding) -> None:
        placed, score = riding.placed, self._score
        right_bin = self._machine.right_bin(placed)
        taken = (actuator.takes(placed, right_bin) for actuator in self._actuators.values())
        landed = next(filter(None, taken), None)
        score.placed += 1
        score.strangers += placed.stranger
        score.flawed += placed.flawed
        score.flawed_caught += placed.flawed and landed == self._machine.reject_bin
        score.bins[f"flawed {placed.kind}" if placed.flawed else placed.kind, landed] += 1
        if landed == right_bin:
            score.right_bin += 1
        elif landed == self._machine.reject_bin:
            score.rejected += 1
        else:
            score.wrong_bin += 1
        # An item already past the middle in the first frame never crosses it.
        score.missed += not riding.decided_bins and placed.at_mm > 0
        score.counted_twice += len(riding.decided_bins) > 1
        score.as_decided += riding.decided_bins == [landed]
