"""Which blob of this frame is which track of the last, by the overlap of their boxes."""

import math

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints
from sorter.detection.blobs import Doubles

_VOTERS = 8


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


@kernel
def match(
    old: Doubles, vx: int, moves: int, new: Doubles, elapsed_s: float, slack: float, view_px: float
) -> tuple[Doubles, Ints, Ints, Ints]:
    """Rows start with a Blob's fields. A track's velocity and moves are in the columns named.

    Returns each track's expected shift; its blob, or else the blob that hides it; and for each
    blob the track that it may have broken off. -1 is none.
    """
    partners, hosts = np.full(len(old), -1, np.int32), np.full(len(old), -1, np.int32)
    parents, is_taken = np.full(len(new), -1, np.int32), np.zeros(len(new), np.bool_)
    shifts = old[:, vx : vx + 2] * elapsed_s
    if not (len(old) and len(new)):
        return shifts, partners, hosts, parents
    best = _merit(old, new, shifts, slack)
    if best < 0.3 or not old[:, moves].any():
        # Try the shifts from large tracks to like blobs; of near equals, the least surprising.
        trial = np.empty_like(shifts)
        for track in old[np.argsort(-old[:, 7])[:_VOTERS]]:
            for blob in new:
                x = (blob[3] + blob[5] - track[3] - track[5]) / 2
                y = (blob[4] + blob[6] - track[4] - track[6]) / 2
                along, across = max(abs(x), abs(y)), min(abs(x), abs(y))
                if (
                    0.6 < blob[7] / track[7] < 1.6
                    and along < view_px / 3
                    and across < slack + 0.3 * along
                ):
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
    return shifts, partners, hosts, parents
