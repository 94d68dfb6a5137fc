"""The detector for a tray: whether the view is at rest, and what then lies in it.

The constants were chosen by trial.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.core.checkpoint import Checkpoint
from sorter.core.faults import DARK, UNRECOGNISED, Fault
from sorter.core.pictures import Cutout, Floats, Frame, Ints, Pixels
from sorter.core.settings.belt import BeltSettings
from sorter.detection.background.grid import CELLS_PER_SMALLEST_ITEM
from sorter.detection.background.subtraction import CHANGED, Change, stark_changes
from sorter.detection.base import BaseDetector
from sorter.detection.checks.view_check import ViewCheck
from sorter.detection.finding.blobs import MIN_CONFIDENCE, Blob, clumps_of, joined
from sorter.detection.finding.stills import whole_picture
from sorter.detection.taught import TaughtGoods

_COVERED_SHARE = 0.6  # if more of the view has changed, something covers it
_LIKE_TAUGHT_SHARE = 0.3  # if less has changed at the start, it is the taught view with an item
_MOTION_SHARE = 0.3  # a cell has moved if its difference changes by this share
_MIN_CHANGED_SHARE = 0.3  # of a blob's cells; with fewer it is a part of the bare view
_CUT_OFF_DIAMETERS = 0.15  # a whole object touches less of the view's edge than this
_SHADOW_WIDTHS = 0.3  # how far round an object its shadow may lie
_GHOST_SHARPNESS = 1.5  # how much sharper a ghost's outline is in the model than in the picture
_SHADE_TOLERANCE = 0.08  # the share of the light by which one shadow may vary
_MIN_SHADED_SHARE = 0.6  # of a blob's cells, if it is a shadow
_MIN_MOVED_CELLS = 3  # so few are noise
_STILL_THERE_SHARE = 0.5  # of an object's cells, that must still differ from the bare view
# An object is the same as before if most of its cells keep their colour, within the sum of these.
_SAME_COLOUR_LEVELS = 10
_SAME_COLOUR_SHARE = 0.15
_SAME_CELLS_SHARE = 0.85
_SAME_PLACE_WIDTHS = 0.2  # it must also have moved less than this
_SAME_AREA_RATIOS = 0.7, 1.4  # and have kept its area within these factors
_NEAR = np.ones((3, 3), np.uint8)
_RIM = np.ones((7, 7), np.uint8)
_ITEM_BLOCK = np.ones((2 * CELLS_PER_SMALLEST_ITEM,) * 2, np.uint8)


@dataclass(slots=True, eq=False)
class TrayObject:
    """An object that lies in view: an item, or a hand. Objects that touch are one."""

    blob: Blob
    view: Cutout  # under the light in which it was found
    points: Ints  # its boundary, in frame pixels
    cells: Ints  # those of its cells that differ from the bare view, as flat indices
    colours: Floats  # theirs, with the light undone

    @property
    def centre_px(self) -> tuple[float, float]:
        return self.blob.x, self.blob.y

    @property
    def is_whole(self) -> bool:
        return self.blob.border < _CUT_OFF_DIAMETERS * self.blob.diameter


class RestDetector(BaseDetector):
    """Watches each frame for motion, and looks for objects once, when the motion has ended.

    With `trusts_taught`, if the first frame mostly matches the taught empty tray, the cells that
    differ are not learnt as background. An item that lies there from the start is then found.
    """

    def __init__(
        self, belt: BeltSettings, frame: Frame, taught: TaughtGoods | None, trusts_taught: bool
    ) -> None:
        super().__init__(belt, frame, taught)
        self.load(taught)
        self._seen_before: Pixels | None = None
        self._moved_difference = self._change.difference  # when anything last moved
        is_taught_view = trusts_taught and self._change.share < _LIKE_TAUGHT_SHARE
        changed = (self._change.difference > CHANGED).view(np.uint8)
        self._learn(np.asarray(cv2.dilate(changed, _RIM), np.uint8) * np.uint8(is_taught_view))
        self._still_since_s = frame.time_s
        # What the last `look` found. An object that has not moved stays the same instance.
        self.objects: list[TrayObject] = []
        self.hidden: list[TrayObject] = []  # by a hand, and perhaps still there
        self.is_covered = False
        self.has_looked = False  # since anything last moved
        self._has_unexplained = False
        self.view_fault: Fault | None = None

    def suits(self, taught: TaughtGoods | None) -> bool:
        """Always true: a new detector for a new recipe would learn an item as part of the tray."""
        return True

    @property
    def _change(self) -> Change:
        return self.foreground.change

    @property
    def still_s(self) -> float:
        """How long nothing has moved."""
        return self.time_s - self._still_since_s

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore the bare view, and the picture in which anything last moved."""
        super().save_or_restore(checkpoint)
        self._moved_difference = checkpoint.array("last motion", self._moved_difference)

    def disturb(self) -> None:
        """Start waiting for rest again, as if something had moved."""
        self._still_since_s, self.has_looked = self.time_s, False

    def watch(self, frame: Frame) -> bool:
        """Return whether this frame shows motion, compared with the last frame that did."""
        self.time_s, self._seen_before = frame.time_s, self._change.seen
        self.foreground.compare(self.grid.sample(frame))
        now, before = self._change.difference, self._moved_difference
        slack = cv2.convertScaleAbs(cv2.max(now, before), alpha=_MOTION_SHARE, beta=CHANGED)
        moved = cv2.countNonZero(cv2.subtract(cv2.absdiff(now, before), slack))
        # A trembling camera changes cells all along an outline.
        if moved <= _MIN_MOVED_CELLS + math.sqrt(self._change.share * now.size):
            return False
        self._moved_difference = now
        self.disturb()
        self.objects[:] = filter(self._is_still_there, self.objects)
        self.hidden[:] = filter(self._is_still_there, self.hidden)
        return True

    def check_view(self, elapsed_s: float) -> None:
        """Set `view_fault`. Call it only at rest, since a hand that passes is no fault."""
        fault = self.view_check.fault(elapsed_s, self._taught is not None)
        fault = self.lens_fault or fault or (UNRECOGNISED if self._has_unexplained else None)
        self.has_looked &= fault == self.view_fault
        self.view_fault = fault

    def look(self, frame: Frame, may_learn: bool = True) -> None:
        """Set `objects` from the frame that was last watched.

        `may_learn` is false for a view that still moves, which must not be learnt as background.
        """
        blobs, known = self.foreground.find(), self.objects + self.hidden
        self.is_covered, self._has_unexplained = self._change.share > _COVERED_SHARE, False
        self.view_check.measure()
        self.check_view(0)
        if self.view_fault == DARK or self.is_covered:
            self.objects, self.hidden = [], [one for one in known if one.is_whole]
        else:
            found = (self._object_of(frame, clump) for clump in clumps_of(blobs))
            self.objects = [
                next((old for old in known if self._is_same(old, new)), new)
                for new in filter(None, found)
            ]
            has_hand = not all(one.is_whole for one in self.objects)
            missing = [one for one in known if one.is_whole and one not in self.objects]
            self.hidden = missing if has_hand else []
            self._has_unexplained = may_learn and self._is_anything_unexplained()
            self.check_view(0)
            if may_learn and not self._has_unexplained:
                self._learn(self._around(self.objects + self.hidden))
        self.has_looked = may_learn

    def take_as_bare(self, but: Sequence[TrayObject]) -> None:
        """Learn the whole view as the bare tray, but for these objects."""
        self._learn(self._around(but))
        self.objects, self.is_covered, self._has_unexplained = list(but), False, False
        self.view_check = ViewCheck(self.foreground)
        self.load(self._taught)

    def paper_views(self, frame: Frame, blob: Blob) -> tuple[Cutout, ...]:
        """As on a belt, but against the present bare view, which is learnt anew at each look."""
        self._paper = None
        return super().paper_views(frame, blob)

    def view_of(self, one: TrayObject) -> Cutout:
        """An object's cut-out, under the light of teaching."""
        light = self.view_check.correction()
        rgb = np.asarray(cv2.transform(one.view.rgb, np.diag(light)), np.uint8)
        return replace(one.view, rgb=rgb, ceiling=255 * min(light.tolist()))

    def whole_view(self, frame: Frame) -> Cutout:
        """The whole region as one cut-out, for the record of a look that found no single item."""
        x, y, width, height = self.grid.covered
        frame.reads.append(self.grid.covered)
        rgb = frame.rgb[y : y + height, x : x + width]
        return replace(whole_picture(np.ascontiguousarray(rgb)), frame_size_px=self.size_px)

    def _object_of(self, frame: Frame, clump: Sequence[Blob]) -> TrayObject | None:
        """The object that these touching blobs make, or None if they are a false detection."""
        blob, is_own = joined(clump), np.isin(self.foreground.labels, [b.number for b in clump])
        cells = np.flatnonzero(is_own & (self._change.difference > CHANGED)).astype(np.int32)
        if (
            blob.confidence < MIN_CONFIDENCE
            or blob.area < self.min_item_area_px
            or len(cells) * self.grid.cell_px**2 < _MIN_CHANGED_SHARE * blob.area
            or self._is_shadow(is_own)
        ):
            return None
        view, points = self.cut_out(frame, clump), self.foreground.boundary(clump)
        return TrayObject(blob, view, points, cells, self.foreground.colours(cells))

    def _is_anything_unexplained(self) -> bool:
        """Whether a patch has changed that is no object, no shadow and no ghost."""
        stark = stark_changes(self._change, self.foreground.model) & ~self._around(self.objects)
        patches = cv2.morphologyEx(stark, cv2.MORPH_OPEN, _ITEM_BLOCK, borderValue=0)
        return bool(cv2.countNonZero(patches)) and not self._is_ghost(patches > 0)

    def _is_ghost(self, cells: NDArray[np.bool_]) -> bool:
        """Whether these cells show where an object was: their outline is only in the model."""
        on_outline = cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_GRADIENT, _NEAR) > 0

        def sharpness(picture: Pixels) -> float:
            steps = (cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _NEAR) for plane in picture)
            return float(sum(step[on_outline].sum() for step in steps))

        model = self.foreground.model
        before = sharpness(model.bare) * float(model.light.gain.mean())
        return before > _GHOST_SHARPNESS * sharpness(self._change.seen)

    def _is_shadow(self, cells: NDArray[np.bool_]) -> bool:
        """Whether these cells are evenly darker, and that same shade goes on to the view's edge."""
        model = self.foreground.model
        light = (self._change.seen + 1.0) / (model.bare * model.light.gain[:, None, None] + 1)
        shade = np.median(light[:, cells])
        is_shaded = (np.abs(light - shade) < _SHADE_TOLERANCE).all(axis=0)
        if shade > 1 - 2 * _SHADE_TOLERANCE or is_shaded[cells].mean() < _MIN_SHADED_SHARE:
            return False
        _, patches = cv2.connectedComponents(is_shaded.view(np.uint8))
        beyond = (patches == np.bincount(patches[cells & is_shaded]).argmax()) & ~cells
        return bool(beyond.sum() > beyond[1:-1, 1:-1].sum())  # some of it lies on the edge

    def _is_still_there(self, one: TrayObject) -> bool:
        """Whether most of its cells still differ from the bare view."""
        differs = self._change.difference.ravel()[one.cells] > CHANGED
        return bool(np.mean(differs) > _STILL_THERE_SHARE)

    def _is_same(self, old: TrayObject, new: TrayObject) -> bool:
        """Whether a new object has an old one's place, size and colours, and so has not moved."""
        colours = self.foreground.colours(old.cells)
        apart = np.abs(colours - old.colours).max(axis=0)
        tolerance = _SAME_COLOUR_LEVELS + _SAME_COLOUR_SHARE * old.colours.max(axis=0)
        old_width_px = math.sqrt(old.blob.area)
        least_ratio, most_ratio = _SAME_AREA_RATIOS
        return bool(
            np.mean(apart < tolerance) > _SAME_CELLS_SHARE
            and math.dist(old.centre_px, new.centre_px) < _SAME_PLACE_WIDTHS * old_width_px
            and least_ratio < new.blob.area / old.blob.area < most_ratio
        )

    def _learn(self, keep: Pixels) -> None:
        """Take the last frame for the bare view, except in the cells to `keep`."""
        seen, noise = self._change.seen, None
        if self._seen_before is not None:
            # The noise is the median absolute deviation of green between two frames, on a sample.
            steps = seen[1, ::3, ::3].astype(np.int16) - self._seen_before[1, ::3, ::3]
            noise = float(np.median(np.abs(steps - np.median(steps)))) + 0.5
        kept = np.moveaxis(self.foreground.model.lit_rgb() + 0.5, 2, 0).clip(0, 255)
        self.foreground.reset(np.ascontiguousarray(np.where(keep, kept, seen), np.uint8), noise)
        self._moved_difference = self.foreground.compare(seen).difference
        self.view_check.measure()

    def _around(self, objects: Sequence[TrayObject]) -> Pixels:
        """A mask of these objects, and of the cells in which their shadows may lie."""
        return self.grid.mask(
            blob.bounds.grown(_SHADOW_WIDTHS * math.sqrt(blob.area) + 2 * self.grid.cell_px)
            for blob in (one.blob for one in objects)
        )
