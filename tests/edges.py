"""What the history of an active-high pin says about its load."""

import numpy as np


def spells_of(edges, pin):
    """When the pin went on and off, from edges as (pin, level, time_s). It must end at rest."""
    own = [(level, time_s) for number, level, time_s in edges if number == pin]
    assert [level for level, _ in own] == [1, 0] * (len(own) // 2), "an output is still on"
    return [(on_s, off_s) for (_, on_s), (_, off_s) in zip(own[::2], own[1::2], strict=True)]


def highest_duty(spells, window_s):
    """The largest share of any window of this length for which it was on."""
    if not spells:
        return 0.0
    times_s = np.ravel(spells)
    totals_s = np.cumsum([[0, off_s - on_s] for on_s, off_s in spells])
    return float((totals_s - np.interp(times_s - window_s, times_s, totals_s)).max()) / window_s
