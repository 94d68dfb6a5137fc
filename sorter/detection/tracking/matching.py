"""Data association: which blob of this frame continues which track, by the overlap of boxes.

Overlap is intersection over union (IoU). Each box is first grown by `slack_px`, so that small
objects still overlap their predictions. The constants were chosen by trial.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints
from sorter.detection.finding.blobs import BLOB_RECORD, Blob, BlobRecords, Doubles

NONE = -1
_MIN_IOU = 0.05  # of a track and its blob
_POOR_IOU = 0.3  # below this on average, the predictions are replaced by one shift for all tracks
_SURE_IOU = 0.87  # only the same object overlaps itself so well
_OCCLUDED_SHARE = 0.6  # a track with this share of its box inside a blob's is occluded by it
_MAX_VOTERS = 8  # the largest tracks propose and judge a shift for all
_MIN_VOTERS = 5  # fewer cannot show aliasing
_ALIAS_PROPOSERS = 3
_SURPRISE_PENALTY = 1.5  # IoU taken off a proposed shift, for each view that it is from predicted

Record = Any  # a Blob as Numba sees it
Shift = tuple[float, float]


class Matches(NamedTuple):
    """Each list has an entry for each track. An index of a blob may be `NONE`."""

    shifts: list[list[float]]  # the prediction that was used in the end
    blobs: list[int]  # the blob that continues it
    occluders: list[int]  # if none does, the blob inside which it should be
    seems_aliased: bool  # the predictions seem to take each track to its neighbour in a regular row


def match(
    old: Sequence[Blob], shifts: Sequence[Shift], are_guesses: bool, new: Sequence[Blob],
    cell_px: float, view_px: float, may_unalias: bool = True,
) -> Matches:  # fmt: skip
    """Match the tracks' `old` blobs, each predicted to move by its shift, to the `new` ones.

    `are_guesses` says that no track has had its velocity measured yet. Predictions that seem
    aliased are replaced only if `may_unalias`.
    """
    used_shifts, blobs, occluders, seems_aliased = _match(
        np.array(old, BLOB_RECORD), np.array(shifts, np.float64).reshape(-1, 2), are_guesses,
        np.array(new, BLOB_RECORD), cell_px, view_px, may_unalias,
    )  # fmt: skip
    return Matches(used_shifts.tolist(), blobs.tolist(), occluders.tolist(), seems_aliased)


@inlined
def _intersection(old: Record, dx: float, dy: float, new: Record, slack_px: float) -> float:
    width = min(old.right + dx, new.right) - max(old.left + dx, new.left) + slack_px
    height = min(old.bottom + dy, new.bottom) - max(old.top + dy, new.top) + slack_px
    return float(max(width, 0.0) * max(height, 0.0))


@inlined
def _box_area(box: Record, slack_px: float) -> float:
    return float((box.right - box.left + slack_px) * (box.bottom - box.top + slack_px))


@inlined
def _iou(old: Record, dx: float, dy: float, new: Record, slack_px: float) -> float:
    shared = _intersection(old, dx, dy, new, slack_px)
    return shared / (_box_area(old, slack_px) + _box_area(new, slack_px) - shared)


@kernel
def _best_ious(old: BlobRecords, shifts: Doubles, new: BlobRecords, slack_px: float) -> Doubles:
    """For each shifted track, its IoU with the blob that it overlaps most."""
    ious = np.zeros(len(old))
    for i in range(len(old)):
        for blob in new:
            ious[i] = max(ious[i], _iou(old[i], shifts[i, 0], shifts[i, 1], blob, slack_px))
    return ious


@kernel
def _mean_iou(old: BlobRecords, shifts: Doubles, new: BlobRecords, slack_px: float) -> float:
    """How well these shifts lay the tracks on blobs, from 0 to 1. Large tracks count for more."""
    total = weights = 0.0
    for i, iou in enumerate(_best_ious(old, shifts, new, slack_px)):
        total, weights = total + iou * math.sqrt(old[i].area), weights + math.sqrt(old[i].area)
    return total / weights


@kernel
def _same_shift(count: int, dx: float, dy: float) -> Doubles:
    shifts = np.empty((count, 2))
    for i in range(count):
        shifts[i, 0], shifts[i, 1] = dx, dy
    return shifts


@kernel
def _median(values: Doubles) -> float:
    """The upper middle value. NumPy's own median takes Numba seconds to compile."""
    return float(values[np.argsort(values)[len(values) // 2]])


@kernel
def _median_iou(old: BlobRecords, dx: float, dy: float, new: BlobRecords, slack_px: float) -> float:
    return _median(_best_ious(old, _same_shift(len(old), dx, dy), new, slack_px))


@inlined
def _plausible_shift(track: Record, blob: Record, slack_px: float, view_px: float) -> Shift:
    """The shift from a track to a blob of like area that lies along a belt from it, or NaN."""
    x = (blob.left + blob.right - track.left - track.right) / 2
    y = (blob.top + blob.bottom - track.top - track.bottom) / 2
    along, across = max(abs(x), abs(y)), min(abs(x), abs(y))
    is_near = along < view_px / 3 and across < slack_px + 0.3 * along
    return (x, y) if is_near and 0.6 < blob.area / track.area < 1.6 else (math.nan, math.nan)


@kernel
def _unaliased_shift(
    voters: BlobRecords, dx: float, dy: float, new: BlobRecords, slack_px: float, view_px: float
) -> Shift:
    """The true shift, if the predicted one takes each track to its neighbour. Otherwise NaN.

    Evenly spaced goods can alias, as a filmed wheel seems to turn backwards. Their small
    differences in size then make another shift fit far better.
    """
    near_iou = _median_iou(voters, dx, dy, new, slack_px)
    far_iou, far_shift = 0.0, (math.nan, math.nan)
    for track in voters[: _ALIAS_PROPOSERS if near_iou < _SURE_IOU else 0]:
        for blob in new:
            x, y = _plausible_shift(track, blob, slack_px, view_px)
            iou = 0.0 if math.isnan(x) else _median_iou(voters, x, y, new, slack_px)
            if math.hypot(x - dx, y - dy) < 0.6 * math.sqrt(track.area):
                near_iou = max(near_iou, iou)
            elif iou > far_iou:
                far_iou, far_shift = iou, (x, y)
    is_far_better = far_iou > _SURE_IOU > near_iou and 1 - far_iou < (1 - near_iou) / 2
    return far_shift if is_far_better else (math.nan, math.nan)


@kernel
def _likeliest_shifts(
    old: BlobRecords,
    shifts: Doubles,
    are_guesses: bool,
    new: BlobRecords,
    slack_px: float,
    view_px: float,
    may_unalias: bool,
) -> tuple[Doubles, bool]:
    """The predicted shifts, or one for all that fits better; and whether they seem aliased."""
    areas = np.array([track.area for track in old])
    largest = np.argsort(-areas)
    whole = [i for i in largest if not old[i].border and 4 * areas[i] > areas[largest[0]]]
    if len(whole) >= _MIN_VOTERS:
        voters = np.array(whole[:_MAX_VOTERS])
        # The median, since one track that has just merged or split may have any velocity.
        dx = _median(np.array([shifts[i, 0] for i in voters]))
        dy = _median(np.array([shifts[i, 1] for i in voters]))
        x, y = _unaliased_shift(old[voters], dx, dy, new, slack_px, view_px)
        if not math.isnan(x):
            return _same_shift(len(old), x, y) if may_unalias else shifts, True
    best, best_iou = shifts, _mean_iou(old, shifts, new, slack_px)
    if best_iou < _POOR_IOU or are_guesses:
        for i in largest[:_MAX_VOTERS]:
            for blob in new:
                x, y = _plausible_shift(old[i], blob, slack_px, view_px)
                if not math.isnan(x):
                    trial = _same_shift(len(old), x, y)
                    surprise = math.hypot(x - shifts[i, 0], y - shifts[i, 1]) / view_px
                    iou = _mean_iou(old, trial, new, slack_px) - _SURPRISE_PENALTY * surprise
                    if iou > best_iou:
                        best, best_iou = trial, iou
    return best, False


@kernel
def _match(
    old: BlobRecords,
    shifts: Doubles,
    are_guesses: bool,
    new: BlobRecords,
    slack_px: float,
    view_px: float,
    may_unalias: bool,
) -> tuple[Doubles, Ints, Ints, bool]:
    """The fields of `Matches`. Pairs are taken greedily, the highest IoU first."""
    blobs, occluders = np.full(len(old), NONE, np.int32), np.full(len(old), NONE, np.int32)
    if not (len(old) and len(new)):
        return shifts, blobs, occluders, False
    shifts, seems_aliased = _likeliest_shifts(
        old, shifts, are_guesses, new, slack_px, view_px, may_unalias
    )
    ious, is_taken = np.empty(len(old) * len(new)), np.zeros(len(new), np.bool_)
    for i in range(len(old)):
        x, y = shifts[i, 0], shifts[i, 1]
        for j in range(len(new)):
            ious[i * len(new) + j] = _iou(old[i], x, y, new[j], 2 * slack_px)
            if _intersection(old[i], x, y, new[j], 0.0) > _OCCLUDED_SHARE * _box_area(old[i], 0.0):
                occluders[i] = j
    pairs = np.flatnonzero(ious > _MIN_IOU)
    for pair in pairs[np.argsort(-ious[pairs])]:
        i, j = divmod(pair, len(new))
        if blobs[i] == NONE and not is_taken[j]:
            blobs[i], occluders[i], is_taken[j] = j, NONE, True
    return shifts, blobs, occluders, seems_aliased
