"""Which items get their picture stored, so that a day's writing stays within a budget."""

from collections.abc import Mapping

_DAY_S = 86_400
_SAVED_UP = 1 / 3  # of a day's budget may be spent at once; the rest comes in evenly
_FOR_ACCEPTED = 0.1  # of the budget, so that a flood of rejects still leaves a sample of the rest
_RESERVE = 0.5  # of the rejects' savings, which accepted items leave alone


class PictureBudget:
    """Two leaky buckets, which hold what was spent. Rejects may fill the large one to the brim.

    Accepted items share it while it is less than half full, and otherwise have the small one.
    """

    MARKS = "budget time", "budget of rejects", "budget of accepted"

    def __init__(self, bytes_per_day: float) -> None:
        self._per_day = bytes_per_day * (1 - _FOR_ACCEPTED), bytes_per_day * _FOR_ACCEPTED
        self._spent = [0.0, 0.0]
        self._time_s = 0.0
        self._payer = 0

    def allows(self, time_s: float, is_reject: bool) -> bool:
        """`time_s` is by the wall clock. Follow a yes with `spend`."""
        days = max(time_s - self._time_s, 0) / _DAY_S
        # Items finish slightly out of order, but a clock that was set back must be followed.
        if not 0 < self._time_s - time_s < 3600:
            self._time_s = time_s
        self._spent = [
            max(spent - days * per_day * (1 - _SAVED_UP), 0)
            for spent, per_day in zip(self._spent, self._per_day, strict=True)
        ]
        large, small = (per_day * _SAVED_UP for per_day in self._per_day)
        self._payer = int(not is_reject and self._spent[0] >= large * (1 - _RESERVE))
        return self._spent[self._payer] < (large, small)[self._payer]

    def spend(self, size_bytes: int) -> None:
        self._spent[self._payer] += size_bytes

    def marks(self) -> dict[str, int]:
        """To store, so that a restart does not begin a new day."""
        return dict(zip(self.MARKS, map(int, (self._time_s, *self._spent)), strict=True))

    def restore(self, marks: Mapping[str, int]) -> None:
        self._time_s, *spent = (float(marks.get(name, 0)) for name in self.MARKS)
        # The budget may have been lowered since.
        self._spent = [min(s, day) for s, day in zip(spent, self._per_day, strict=True)]
