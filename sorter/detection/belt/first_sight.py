"""A model of the bare belt from one frame, which may well have items in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Floats
from sorter.detection.belt.grid import Grid
from sorter.detection.belt.model import BeltModel

Flags = NDArray[np.bool_]

_SHAKE = 0.05  # of the step across a cell, allowed for a camera that trembles


class FirstSight(NamedTuple):
    model: BeltModel  # takes everything in view for belt
    suspects: Flags  # cells unlike their lane: items, or parts of the machine
    beneath: Floats  # what the belt under them would look like


def first_sight(grid: Grid) -> FirstSight:
    """A belt looks alike all along each lane, whether lanes run across or down the picture."""
    seen = grid.seen[grid.inside].astype(np.float32)
    by_axis = [_lanes(seen, axis) for axis in (2, 1)]
    apart = [np.abs(seen - lanes).max(axis=0) for lanes in by_axis]
    across = bool(np.minimum(apart[0], 30).mean() <= np.minimum(apart[1], 30).mean())
    axis, lanes = (2, by_axis[0]) if across else (1, by_axis[1])

    # Neighbours along a lane differ as one cell will over time.
    steps = np.diff(seen, axis=axis)
    lighter = steps.mean(axis=0)
    rough = np.median(np.abs(lighter), axis=axis - 1, keepdims=True)
    tinted = np.median(np.abs(steps - lighter).max(axis=0), axis=axis - 1, keepdims=True)
    spread = np.array([np.broadcast_to(s, seen.shape[1:]) for s in (rough, rough, tinted)])

    spread[:2] += _SHAKE * np.abs(np.gradient(lanes.mean(axis=0), axis=2 - axis))

    limit = 14 + 0.08 * lanes[1] + 4 * spread[0]
    suspects = np.abs(seen - lanes).max(axis=0) > limit
    # Only what is thick enough to be an item; a slanting rail leaves thin ones.
    for combine in (np.logical_and, np.logical_or):
        suspects[1:-1] = combine.reduce([suspects[:-2], suspects[1:-1], suspects[2:]])
        suspects[:, 1:-1] = combine.reduce([suspects[:, :-2], suspects[:, 1:-1], suspects[:, 2:]])
    return FirstSight(BeltModel(grid, seen, spread), suspects, lanes)


def _lanes(seen: Floats, axis: int) -> Floats:
    """Each lane's usual colour, shaded along its length as the other lanes are."""
    usual = np.median(seen, axis=axis, keepdims=True)
    whole = np.median(seen, axis=(1, 2), keepdims=True)
    # Goods may fill most of a lane, but then the colour of the belt is still there between them.
    is_belt = np.abs(seen - whole).max(axis=0, keepdims=True) < 12 + 0.1 * whole[1]
    usual = np.where(
        is_belt.mean(axis=axis, keepdims=True) > 0.12, _mean_of(seen, is_belt, axis), usual
    )
    shading = np.median((seen + 8) / (usual + 8), axis=3 - axis, keepdims=True).clip(0.75, 1.33)
    lanes: Floats = ((usual + 8) * shading - 8).clip(0, 255).astype(np.float32)
    return lanes


def _mean_of(values: Floats, chosen: Flags, axis: int) -> Floats:
    total = (values * chosen).sum(axis=axis, keepdims=True)
    mean: Floats = total / np.maximum(chosen.sum(axis=axis, keepdims=True), 1)
    return mean
