"""Results for a PLC, one at a time, each standing until it is acknowledged."""

import threading
from collections import deque
from dataclasses import dataclass

from sorter.core.items import Reason

MOST_WAITING = 64
MOST_WORD = 0xFFFF
REASON_CODES = {
    None: 0,
    Reason.UNTAUGHT: 1,
    Reason.UNKNOWN: 2,
    Reason.FLAWED: 3,
    Reason.AMBIGUOUS: 4,
    Reason.TOUCHING: 5,
    Reason.CUT_OFF: 6,
    Reason.TOO_SLOW: 9,
    Reason.NO_ITEM: 7,
    Reason.SEVERAL: 8,
    Reason.FAULT: 10,
}


def word(value: float | None) -> int:
    """What is not known is 0, and what is too large is the largest."""
    return min(max(round(value or 0), 0), MOST_WORD)


def words(value: float | None) -> tuple[int, int]:
    """High word first. Counters wrap."""
    return divmod(max(round(value or 0), 0) % 2**32, 2**16)


@dataclass(frozen=True, slots=True)
class Result:
    counter: int
    crossed_s: float
    fields: tuple[int, ...]


class Results:
    """When it is full the oldest goes, as its item is the farthest down the belt."""

    def __init__(self) -> None:
        self.count = 0
        self._waiting: deque[Result] = deque(maxlen=MOST_WAITING)
        self._latest: Result | None = None
        self._has_overrun = False
        self._guard = threading.Lock()

    def add(self, number: int, crossed_s: float, fields: tuple[int, ...]) -> None:
        """`number` counts items from 1. The counter skips 0, which acknowledges nothing."""
        result = Result((number - 1) % MOST_WORD + 1, crossed_s, fields)
        with self._guard:
            expected = self._latest.counter % MOST_WORD + 1 if self._latest else result.counter
            self._has_overrun |= len(self._waiting) == MOST_WAITING or result.counter != expected
            self._waiting.append(result)
            self._latest, self.count = result, number

    def acknowledge(self, counter: int) -> None:
        """Writing the same counter again changes nothing, so a PLC may write in every scan."""
        with self._guard:
            if self._waiting and self._waiting[0].counter == counter:
                self._waiting.popleft()
                self._has_overrun = False

    def oldest(self, now_s: float) -> list[int]:
        with self._guard:
            first = self._waiting[0] if self._waiting else None
            return _block(first, self._has_overrun, len(self._waiting), now_s)

    def latest(self, now_s: float) -> list[int]:
        return _block(self._latest, False, 0, now_s)


def _block(result: Result | None, has_overrun: bool, waiting: int, now_s: float) -> list[int]:
    if result is None:
        return []
    age_ms = 1000 * (now_s - result.crossed_s)
    return [1, has_overrun, waiting, result.counter, *words(min(age_ms, 2**32 - 1)), *result.fields]
