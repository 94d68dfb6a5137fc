"""Frames in; whether the view is at rest, and what then lies in it, out."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from sorter.core.faults import DARK, Fault
from sorter.core.pictures import Cutout, Frame, Pixels
from sorter.core.settings.belt import BeltSettings
from sorter.detection.base import BaseDetector
from sorter.detection.belt_model import BeltModel
from sorter.detection.blobs import Blob
from sorter.detection.evidence import UNIT
from sorter.detection.stills import Backdrop, PhotoItems, whole_picture
from sorter.detection.taught import TaughtGoods
from sorter.detection.things import Thing, colours_of, find_things
from sorter.detection.view_check import ViewCheck

_COVERED = 0.6  # of the view has changed
_LIKE_TAUGHT = 0.3  # at most this much has, if it is the taught view with an item in it
_KEPT = 0.7  # of a cell's evidence stays, or it has changed
_LEAST_NUDGE = 0.3  # cells
_BLOCK = np.ones((2, 2), np.uint8)
_RIM = np.ones((7, 7), np.uint8)


class RestDetector(BaseDetector):
    """Each frame is only checked for motion. Things are sought once, when that has ended.

    With `trusts_taught`, an item that lies there from the start is told from the taught view.
    """

    def __init__(
        self, belt: BeltSettings, frame: Frame, taught: TaughtGoods | None, trusts_taught: bool
    ) -> None:
        super().__init__(belt, frame, taught)
        self.load(taught)
        self._bare = self._crop(frame)
        self._before: Pixels | None = None  # the cells of the frame before
        self._strength: Pixels  # the evidence when anything last moved
        self.foreground.compare()
        keep = None
        if trusts_taught and self._changed_share() < _LIKE_TAUGHT:
            bare = cv2.resize(self.foreground.bare_rgb().clip(0, 255), self.grid.covered[2:])
            self._bare, keep = np.asarray(bare, np.uint8), self._changed()
            self.foreground.model.light.gain[:] = 1
        self._learn(frame, keep)
        self._still_since_s = frame.time_s
        self.things: list[Thing] = []  # at the last look; one that has not moved is the same object
        self.hidden: list[Thing] = []  # by a hand, and perhaps still there
        self.is_covered = self.has_looked = False  # the second, since anything last moved
        self.view_fault: Fault | None = None

    def suits(self, taught: TaughtGoods | None) -> bool:
        return True

    @property
    def still_s(self) -> float:
        return self.time_s - self._still_since_s

    def disturb(self) -> None:
        """As if something had moved."""
        self._still_since_s, self.has_looked = self.time_s, False

    def watch(self, frame: Frame) -> bool:
        """Whether anything moved."""
        self.time_s, evidence = frame.time_s, self.foreground.evidence
        self._before = self.grid.seen.copy()
        self.grid.sample(frame)
        self.foreground.compare()
        now, before = evidence.strength, self._strength
        slack = cv2.convertScaleAbs(cv2.max(now, before), alpha=1 - _KEPT, beta=UNIT)
        moved = cv2.countNonZero(cv2.subtract(cv2.absdiff(now, before), slack))
        # A trembling camera changes cells all along an outline.
        if moved <= 3 + math.sqrt(cv2.countNonZero(evidence.tone)):
            return False
        self._strength = now.copy()
        self.disturb()
        tone = evidence.tone.ravel()
        for some in (self.things, self.hidden):
            some[:] = [t for t in some if 2 * np.count_nonzero(tone[t.cells]) > len(t.cells)]
        return True

    def check_view(self, elapsed_s: float) -> None:
        """Only at rest: a hand that passes is no fault."""
        fault = self.view_check.fault(elapsed_s, self._taught is not None)
        self.has_looked &= fault == self.view_fault
        self.view_fault = fault

    def look(self, frame: Frame, may_learn: bool = True) -> None:
        """Set `things` from the frame that was last watched."""
        if may_learn and self._changed_share() > 0:
            self._follow_nudge(frame)
        self.view_check.measure()
        self.check_view(0)
        self.has_looked, self.is_covered = may_learn, self._changed_share() > _COVERED
        known = self.things + self.hidden
        if self.view_fault == DARK or self.is_covered:
            self.things, self.hidden = [], [thing for thing in known if thing.is_whole]
            return
        things = self._find(frame)
        if may_learn and (ghosts := [thing for thing in things if thing.is_ghost]):
            keep = self._changed() & ~self._around(ghosts)
            self._learn(frame, keep | self._around([t for t in things if not t.is_ghost], 0))
            things = self._find(frame)
        self.things = [
            next((old for old in known if self._is_same(old, thing)), thing)
            for thing in things
            if not thing.is_ghost
        ]
        has_hand = not all(thing.is_whole for thing in self.things)
        self.hidden = [t for t in known if has_hand and t.is_whole and t not in self.things]
        if may_learn:
            self._learn(frame, self._changed() | self._around(self.things) if self.things else None)

    def take_as_bare(self, frame: Frame, but: Sequence[Thing]) -> None:
        """What has stayed in the way for long is a part of the scene."""
        self._learn(frame, self._around(but) if but else None)
        self.things, self.is_covered = list(but), False
        self.view_check = ViewCheck(self.foreground)
        self.load(self._taught)

    def views(self, frame: Frame, thing: Thing, is_paper: bool) -> tuple[Cutout, ...]:
        """Under the light of teaching."""
        if is_paper:
            x, y, width, height = thing.box
            self._paper = None
            blob = Blob(0, *thing.centre_px, x, y, x + width, y + height, thing.area_px, 0, 0, 0, 0)
            return self.paper_views(frame, blob)
        light = self.view_check.correction()
        rgb = np.asarray(cv2.transform(thing.view.rgb, np.diag(light)), np.uint8)
        return (replace(thing.view, rgb=rgb, ceiling=255 * min(light.tolist())),)

    def whole_view(self, frame: Frame) -> Cutout:
        return replace(whole_picture(self._crop(frame)), frame_size_px=self.size_px)

    def _find(self, frame: Frame) -> list[Thing]:
        if not cv2.countNonZero(cv2.erode(self.foreground.evidence.tone, _BLOCK)):
            return []
        taught_px = self._smallest_px(self._taught)
        least_px = self._belt.min_item_px or (0.8 * taught_px if taught_px else math.inf)
        things = find_things(self._crop(frame), self._bare, self.foreground, self.size_px, least_px)
        return [t for t in things if t.area_px >= 0.7 * (self._belt.min_item_px or 0) ** 2]

    def _is_same(self, old: Thing, new: Thing) -> bool:
        apart = np.abs(colours_of(self.foreground, old.cells) - old.colours).max(axis=0)
        is_unchanged = np.mean(apart < 10 + 0.15 * old.colours.max(axis=0)) > 0.85
        is_near = math.dist(old.centre_px, new.centre_px) < 0.2 * math.sqrt(old.area_px)
        return bool(is_unchanged and is_near and 0.7 < new.area_px / old.area_px < 1.4)

    def _learn(self, frame: Frame, keep: Pixels | None) -> None:
        """Take the frame for the bare view, except in the cells to `keep`."""
        grid, bare = self.grid, self._crop(frame)
        if keep is not None:
            mask = cv2.resize(keep[grid.inside], grid.covered[2:], interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(self._lit_bare(), mask, bare)
        self._set_bare(frame, bare)

    def _follow_nudge(self, frame: Frame) -> None:
        """A camera or a tray that has moved a little moves the bare view with it."""
        grid, foreground, share = self.grid, self.foreground, self._changed_share()
        now = grid.seen[1][grid.inside].astype(np.float32)
        before = np.array(foreground.model.mean[1][grid.inside])
        window = cv2.createHanningWindow(now.shape[::-1], cv2.CV_32F)
        (right, down), _ = cv2.phaseCorrelate(before, now, window)
        if not _LEAST_NUDGE < math.hypot(right, down) < 0.1 * grid.rows:
            return
        move = np.array([[1, 0, right * grid.cell_px], [0, 1, down * grid.cell_px]])
        old, moved = self._lit_bare(), self._crop(frame)
        cv2.warpAffine(old, move, grid.covered[2:], moved, borderMode=cv2.BORDER_TRANSPARENT)
        self._set_bare(frame, moved)
        if self._changed_share() >= share:
            self._set_bare(frame, old)

    def _lit_bare(self) -> Pixels:
        gain = self.foreground.model.light.gain
        return np.asarray(cv2.transform(self._bare, np.diag(gain)), np.uint8)

    def _set_bare(self, frame: Frame, bare: Pixels) -> None:
        """`bare` is under the light of the frame that was last watched."""
        grid, noise, self._bare = self.grid, None, bare
        if self._before is not None:
            steps = grid.seen[1, ::3, ::3].astype(np.int16) - self._before[1, ::3, ::3]
            noise = float(np.median(np.abs(steps - np.median(steps)))) + 0.5
        padded = np.pad(bare, [(grid.region.y, 0), (grid.region.x, 0), (0, 0)])
        grid.sample(Frame.from_rgb(0, 0, padded))
        self.foreground.model = BeltModel(grid, grid.seen, noise)
        grid.sample(frame)
        self.foreground.compare()
        self.view_check.measure()
        self._strength = self.foreground.evidence.strength.copy()

    def _changed(self) -> Pixels:
        solid = cv2.erode((self.foreground.evidence.tone != 0).view(np.uint8), _BLOCK)
        return np.asarray(cv2.dilate(solid, _RIM), np.uint8)

    def _changed_share(self) -> float:
        return cv2.countNonZero(self.foreground.evidence.tone) / self.grid.rows / self.grid.columns

    def _around(self, things: Sequence[Thing], rim: float = 0.3) -> Pixels:
        """Their cells, and those in which their shadows may lie."""
        cells = self.grid.blank()
        for thing in things:
            x, y, width, height = thing.box
            rim_px = rim * math.sqrt(thing.area_px) + 2 * self.grid.cell_px
            cells[self.grid.window((x, y, x + width, y + height), rim_px)] = 1
        return cells

    def _crop(self, frame: Frame) -> Pixels:
        x, y, width, height = self.grid.covered
        pixels = frame.pixels[y : y + height, x : x + width]
        if frame.pixel_bytes == 4:
            return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8)
        return pixels.copy()


@functools.cache
def load_kernels() -> None:
    """Those that a look needs and a belt does not, so that none delays an item."""
    bare = np.full((64, 64, 3), 90, np.uint8)
    disc = cv2.circle(bare.copy(), (32, 32), 12, (220, 60, 40), -1)
    PhotoItems(np.asarray(disc, np.uint8), Backdrop(bare)).wholes(1)
