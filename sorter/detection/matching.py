"""Which blob of this frame is which track of the last, by the overlap of their boxes."""

import math

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints
from sorter.detection.blobs import Doubles

_VOTERS = 8


@inlined
def _shared(old: Doubles, dx: float, dy: float, new: Doubles, slack: float) -> float:
    width = min(old[2] + dx, new[2]) - max(old[0] + dx, new[0]) + slack
    height = min(old[3] + dy, new[3]) - max(old[1] + dy, new[1]) + slack
    return float(max(width, 0.0) * max(height, 0.0))


@inlined
def _box_area(box: Doubles, slack: float) -> float:
    return float((box[2] - box[0] + slack) * (box[3] - box[1] + slack))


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
        total, weights = total + best * math.sqrt(track[4]), weights + math.sqrt(track[4])
    return total / weights


@kernel
def match(
    old: Doubles, new: Doubles, elapsed_s: float, slack: float, view_px: float
) -> tuple[Doubles, Ints, Ints, Ints]:
    """Rows are a box and an area; then a track's velocity and moves, or a blob's number; a centre.

    Returns each track's expected shift; its blob, or else the blob that hides it; and for each
    blob the track that it may have broken off. -1 is none.
    """
    partners, hosts = np.full(len(old), -1, np.int32), np.full(len(old), -1, np.int32)
    parents, is_taken = np.full(len(new), -1, np.int32), np.zeros(len(new), np.bool_)
    shifts = old[:, 5:7] * elapsed_s
    if not (len(old) and len(new)):
        return shifts, partners, hosts, parents
    best = _merit(old, new, shifts, slack)
    if best < 0.3 or not old[:, 7].any():
        # Try the shifts from large tracks to like blobs; of near equals, the least surprising.
        trial = np.empty_like(shifts)
        for track in old[np.argsort(-old[:, 4])[:_VOTERS]]:
            for blob in new:
                x = (blob[0] + blob[2] - track[0] - track[2]) / 2
                y = (blob[1] + blob[3] - track[1] - track[3]) / 2
                along, across = max(abs(x), abs(y)), min(abs(x), abs(y))
                if (
                    0.6 < blob[4] / track[4] < 1.6
                    and along < view_px / 3
                    and across < slack + 0.3 * along
                ):
                    trial[:, 0], trial[:, 1] = x, y
                    surprise = math.hypot(x - track[5] * elapsed_s, y - track[6] * elapsed_s)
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
