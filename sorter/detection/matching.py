"""Which blob of this frame is which track of the last, by the overlap of their boxes."""

import math

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints
from sorter.detection.blobs import Doubles

_VOTERS, _LEAST_VOTERS = 8, 5
_SNUG = 0.87  # a fit that leaves no doubt


@inlined
def _shared(old: Doubles, dx: float, dy: float, new: Doubles, slack: float) -> float:
    width = min(old[5] + dx, new[5]) - max(old[3] + dx, new[3]) + slack
    height = min(old[6] + dy, new[6]) - max(old[4] + dy, new[4]) + slack
    return float(max(width, 0.0) * max(height, 0.0))


@inlined
def _box_area(box: Doubles, slack: float) -> float:
    return float((box[5] - box[3] + slack) * (box[6] - box[4] + slack))


@inlined
def _fit(old: Doubles, dx: float, dy: float, new: Doubles, slack: float) -> float:
    shared = _shared(old, dx, dy, new, slack)
    return shared / (_box_area(old, slack) + _box_area(new, slack) - shared)


@kernel
def _merit(old: Doubles, new: Doubles, shifts: Doubles, slack: float) -> float:
    """How well these shifts lay the tracks on blobs, from 0 to 1. Large ones count for more."""
    total = weights = 0.0
    for i, track in enumerate(old):
        best = 0.0
        for blob in new:
            best = max(best, _fit(track, shifts[i, 0], shifts[i, 1], blob, slack))
        total, weights = total + best * math.sqrt(track[7]), weights + math.sqrt(track[7])
    return total / weights


@inlined
def _shift_to(track: Doubles, blob: Doubles, slack: float, view_px: float) -> tuple[float, float]:
    """NaN unless they are alike, and the belt could have taken one to the other."""
    x = (blob[3] + blob[5] - track[3] - track[5]) / 2
    y = (blob[4] + blob[6] - track[4] - track[6]) / 2
    along, across = max(abs(x), abs(y)), min(abs(x), abs(y))
    is_near = along < view_px / 3 and across < slack + 0.3 * along
    return (x, y) if is_near and 0.6 < blob[7] / track[7] < 1.6 else (math.nan, math.nan)


@kernel
def _usual_fit(voters: Doubles, new: Doubles, dx: float, dy: float, slack: float) -> float:
    fits = np.zeros(len(voters))
    for i, track in enumerate(voters):
        for blob in new:
            fits[i] = max(fits[i], _fit(track, dx, dy, blob, slack))
    return float(fits[np.argsort(fits)[len(fits) // 2]])


@kernel
def _truer_shift(
    voters: Doubles, new: Doubles, dx: float, dy: float, slack: float, view_px: float
) -> tuple[float, float]:
    """Evenly spaced goods can be followed one place out, as a filmed wheel turns backwards.

    Their small differences then fit far better at another shift. NaN if there is none.
    """
    near, far, found = _usual_fit(voters, new, dx, dy, slack), 0.0, (math.nan, math.nan)
    for track in voters[: 3 if near < _SNUG else 0]:
        for blob in new:
            x, y = _shift_to(track, blob, slack, view_px)
            fit = _usual_fit(voters, new, x, y, slack) if x == x else 0.0
            if math.hypot(x - dx, y - dy) < 0.6 * math.sqrt(track[7]):
                near = max(near, fit)
            elif fit > far:
                far, found = fit, (x, y)
    return found if far > _SNUG > near and 1 - far < (1 - near) / 2 else (math.nan, math.nan)


@kernel
def match(
    old: Doubles, vx: int, moves: int, new: Doubles, elapsed_s: float, slack: float, view_px: float
) -> tuple[Doubles, Ints, Ints, Ints, bool]:
    """Rows start with a Blob's fields. A track's velocity and moves are in the columns named.

    Returns each track's expected shift; its blob, or else the blob that hides it; and for each
    blob the track that it may have broken off. -1 is none. Last, whether the tracks had been
    following the wrong blobs, in which case their velocities are put right.
    """
    partners, hosts = np.full(len(old), -1, np.int32), np.full(len(old), -1, np.int32)
    parents, is_taken = np.full(len(new), -1, np.int32), np.zeros(len(new), np.bool_)
    shifts = old[:, vx : vx + 2] * elapsed_s
    if not (len(old) and len(new)):
        return shifts, partners, hosts, parents, False
    largest, voters, count = np.argsort(-old[:, 7]), np.empty((_VOTERS, old.shape[1])), 0
    for i in largest:
        if count < _VOTERS and not old[i, 9] and 4 * old[i, 7] > old[largest[0], 7]:
            for k in range(old.shape[1]):
                voters[count, k] = old[i, k]
            count += 1
    x = y = math.nan
    if count >= _LEAST_VOTERS:
        x, y = voters[0, vx] * elapsed_s, voters[0, vx + 1] * elapsed_s
        x, y = _truer_shift(voters[:count], new, x, y, slack, view_px)
    has_slipped = x == x
    for i in range(len(old) if has_slipped else 0):
        shifts[i, 0], shifts[i, 1], old[i, vx], old[i, vx + 1] = x, y, x / elapsed_s, y / elapsed_s
    best = _merit(old, new, shifts, slack)
    if best < 0.3 or not old[:, moves].any():
        # Try the shifts from large tracks to like blobs; of near equals, the least surprising.
        trial = np.empty_like(shifts)
        for track in old[largest[:_VOTERS]]:
            for blob in new:
                x, y = _shift_to(track, blob, slack, view_px)
                if x == x:
                    trial[:, 0], trial[:, 1] = x, y
                    surprise = math.hypot(x - track[vx] * elapsed_s, y - track[vx + 1] * elapsed_s)
                    merit = _merit(old, new, trial, slack) - 1.5 * surprise / view_px
                    if merit > best:
                        best, shifts = merit, trial.copy()
    fits = np.empty((len(old), len(new)))
    for i, track in enumerate(old):
        x, y = shifts[i, 0], shifts[i, 1]
        for j, blob in enumerate(new):
            fits[i, j] = _fit(track, x, y, blob, 2 * slack)
            if fits[i, j]:
                shared = _shared(track, x, y, blob, 0.0)
                if shared > 0.6 * _box_area(track, 0.0):
                    hosts[i] = j
                if shared > 0.6 * _box_area(blob, 0.0):
                    parents[j] = i
    pairs = np.flatnonzero(fits.ravel() > 0.05)
    for pair in pairs[np.argsort(-fits.ravel()[pairs])]:
        i, j = divmod(pair, len(new))
        if partners[i] < 0 and not is_taken[j]:
            partners[i], hosts[i], is_taken[j] = j, -1, True
    return shifts, partners, hosts, parents, has_slipped
