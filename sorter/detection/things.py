"""The things that lie in a still view, found by comparing it with the same view bare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sorter.core.pictures import Box, Cutout, Floats, Ints, Pixels
from sorter.detection.evidence import UNIT
from sorter.detection.foreground import Foreground
from sorter.detection.stills import Backdrop, Found, PhotoItems

_MOST_THINGS = 32
_CHANGED = 0.3  # of a thing's cells, at least
_CUT_OFF = 0.15  # of its diameter: how much of the view's edge it may touch
_GHOST = 1.5  # how much sharper its outline is in the bare view
_OLD_EDGE, _SLIVER = 0.6, 1.5  # the same ratio; and its area over its outline, in cells
_FRAGMENT = 0.3  # of the area of a thing that it lies against
_SPECK, _CRISP = 0.05, 3  # of the largest area; and the contrast that makes one count


@dataclass(slots=True, eq=False)
class Thing:
    view: Cutout
    points: Ints  # its boundary, in frame pixels like its centre and area
    centre_px: tuple[float, float]
    area_px: float
    is_whole: bool
    cells: Ints  # those of its cells that differ from the bare view, as flat indices
    colours: Floats  # theirs, with the light undone
    contrast: float  # 1 is just unlike the bare view
    is_ghost: bool  # it is in the bare view, and has been taken away

    @property
    def box(self) -> Box:
        return Box(*cv2.boundingRect(self.points))


def find_things(
    rgb: Pixels, bare: Pixels, foreground: Foreground, size_px: tuple[int, int], least_px: float
) -> list[Thing]:
    """`rgb` and `bare` cover the grid, whose evidence is of `rgb`. The largest comes first.

    Nothing `least_px` across, or more, is taken for a piece of something else.
    """
    found = PhotoItems(rgb, Backdrop(bare, is_fixed=True)).wholes(_MOST_THINGS)
    things = [t for one in found if (t := _thing(one, rgb, bare, foreground, size_px))]
    things.sort(key=lambda thing: -thing.area_px)
    _, patches = cv2.connectedComponents((foreground.evidence.tone != 0).view(np.uint8))
    real = [thing for thing in things if not thing.is_ghost]
    return [
        thing
        for thing in things
        if thing.is_ghost
        or thing.area_px > math.pi / 4 * least_px**2
        or not _is_scrap(thing, real, patches.ravel())
    ]


def colours_of(foreground: Foreground, cells: Ints) -> Floats:
    seen = foreground.grid.seen.reshape(3, -1)[:, cells]
    return np.asarray(seen / foreground.model.light.gain[:, None], np.float32)


def _is_scrap(thing: Thing, things: Sequence[Thing], patches: cv2.typing.MatLike) -> bool:
    """A faint speck, or a lesser piece of the same patch of change: a shadow, a reflection."""
    if thing.area_px < _SPECK * things[0].area_px and thing.contrast < _CRISP:
        return True
    return any(
        thing.area_px < _FRAGMENT * other.area_px
        and thing.contrast < max(other.contrast, _CRISP)
        and np.isin(patches[thing.cells], patches[other.cells]).any()
        for other in things
    )


def _thing(
    found: Found, rgb: Pixels, bare: Pixels, foreground: Foreground, size_px: tuple[int, int]
) -> Thing | None:
    (view, box), grid, evidence = found, foreground.grid, foreground.evidence
    contours, _ = cv2.findContours(view.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    limits = np.array(rgb.shape[1::-1]) - 1
    edge = ((max(contours, key=len)[:, 0] + 0.5) * view.scale + box[:2]).astype(np.int32)
    edge = np.minimum(edge, limits).astype(np.int32)
    points, area_px = edge + grid.covered[:2], np.count_nonzero(view.mask) * view.scale**2
    own = grid.blank()
    cv2.fillPoly(
        own, [((points - (grid.left_px, grid.top_px)) // grid.cell_px).astype(np.int32)], 1
    )
    cells = np.flatnonzero(own & (evidence.tone != 0)).astype(np.int32)
    if len(cells) < max(_CHANGED * area_px / grid.cell_px**2, 4):
        return None
    is_inside = ((edge > 2 * view.scale) & (edge < limits - 2 * view.scale)).all(axis=1)
    now, before = (_sharpness(p, edge[is_inside], grid.cell_px) for p in (rgb, bare))
    is_thin = area_px < _SLIVER * grid.cell_px * len(edge) * view.scale
    if is_thin and _OLD_EDGE * now < before <= _GHOST * now:  # an edge that has moved a little
        return None
    touch_px = np.count_nonzero(~is_inside) * view.scale
    sums = cv2.moments(view.mask, binaryImage=True)
    x, y = (np.array([sums["m10"], sums["m01"]]) / sums["m00"] + 0.5) * view.scale + box[:2]
    return Thing(
        replace(view, frame_size_px=size_px),
        points.astype(np.int32),
        (float(x) + grid.covered.x, float(y) + grid.covered.y),
        float(area_px),
        bool(touch_px < _CUT_OFF * 2 * math.sqrt(area_px / math.pi)),
        cells,
        colours_of(foreground, cells),
        float(evidence.strength.ravel()[cells].mean()) / UNIT,
        before > _GHOST * now,
    )


def _sharpness(rgb: Pixels, points: Ints, reach_px: int) -> float:
    """How much the colour changes across these points."""
    if not len(points):
        return 0.0
    (x, y), (height, width) = points.T, rgb.shape[:2]
    left, right = np.maximum(x - reach_px, 0), np.minimum(x + reach_px, width - 1)
    top, bottom = np.maximum(y - reach_px, 0), np.minimum(y + reach_px, height - 1)
    across = rgb[y, left].astype(np.int16) - rgb[y, right]
    down = rgb[top, x].astype(np.int16) - rgb[bottom, x]
    return float(np.hypot(across, down).max(axis=1).mean())
