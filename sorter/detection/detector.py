"""Frames in; crossings, belt position and what is wrong with the view out."""

import math

import numpy as np

from sorter.core.faults import DARK, ENCODER, JAM, Fault
from sorter.core.pictures import Frame
from sorter.core.settings.belt import BeltSettings
from sorter.detection.base import BaseDetector
from sorter.detection.blind_check import BlindCheck
from sorter.detection.counter import Counter, Crossing
from sorter.detection.following import COAST_S
from sorter.detection.goods import Goods
from sorter.detection.jams import Jams
from sorter.detection.motion import Motion
from sorter.detection.taught import TaughtGoods
from sorter.detection.tracks import Track

_LONGEST_PAUSE_S, _LONGEST_RUN = 0.052, 0.07  # between two looks; the second is of the view
_PATIENCE_RUN = 0.12  # of the view: how far the belt runs before what stays becomes belt
_PATIENCE_S = 0.4, 2.0  # at least, and at most
_FAULT_AFTER_S = 0.2  # a shorter loss of sight is a dropout
_MOST_CHANGED = 0.7  # of the view
_REPLACED_S, _FILLED_S = 0.1, 2.0  # how long it may be, with nothing moving and with goods


class Detector(BaseDetector):
    """With `minds_specks`, whatever passes unseen would pass as good."""

    def __init__(
        self, belt: BeltSettings, frame: Frame, taught: TaughtGoods | None, minds_specks: bool
    ) -> None:
        super().__init__(belt, frame, taught)
        self._minds_specks, grid = minds_specks, self.grid
        self.blind_check = BlindCheck(grid)
        self.goods = Goods(grid, belt.min_item_px, minds_specks)
        self.motion = Motion(belt, self.foreground, self.goods)
        self.jams = Jams(self.foreground, self.goods)
        self.counter = Counter(self.goods, self.foreground.is_reflection, frame.time_s)
        self._filled_s = self._replaced_s = self._faulty_s = self._since_large_s = 0.0
        self.load(taught)
        self.view_fault = self.view_check.fault(0, False)

    def load(self, taught: TaughtGoods | None) -> None:
        super().load(taught)
        self.counter.is_one_item = taught.is_one_item if taught else None
        smallest_px = self._smallest_px(taught)
        self.goods.taught_area = math.inf if smallest_px is None else math.pi / 4 * smallest_px**2
        least_px = self._belt.min_item_px or smallest_px
        self.foreground.largest_hole_px2 = math.inf if least_px is None else 0.6 * least_px**2

    @property
    def fault(self) -> Fault | None:
        """Why what it says cannot be trusted now."""
        if self.view_fault:
            return self.view_fault
        if self.jams.is_jammed:
            return JAM
        if self.motion.encoder_disagrees:
            return ENCODER
        has_sizes = self._taught is not None or self.goods.usual_weight > 0
        minds_specks = self._belt.min_item_px is None and (self._minds_specks or not has_sizes)
        return self.blind_check.fault(minds_specks)

    def can_skip(self, time_s: float, frame_s: float) -> bool:
        """A fast camera shows little that is new in a frame, unless an item crosses in it."""
        flow, odometer, since_s = self.motion.flow, self.motion.odometer, time_s - self.time_s
        if since_s + frame_s > _LONGEST_PAUSE_S:
            return False
        if flow is None:  # nothing has ridden by yet
            return not self.motion.tracker.tracks
        if abs(odometer.speed_px_s) * (since_s + frame_s) > _LONGEST_RUN * self.grid.view_px:
            return False
        return odometer.speed_px_s * since_s < self.counter.next_px

    def look(self, frame: Frame, encoder_mm: float | None, wants_position: bool) -> list[Crossing]:
        elapsed_s, self.time_s = frame.time_s - self.time_s, frame.time_s
        foreground, motion, goods = self.foreground, self.motion, self.goods
        foreground.find(frame, elapsed_s, lambda: motion.tracker.expected_centres(elapsed_s))
        fault = self.view_check.fault(elapsed_s, self._taught is not None)
        is_clear = not fault and foreground.blobs.changed_share <= _MOST_CHANGED
        flow = motion.flow
        motion.update(frame, elapsed_s, encoder_mm, wants_position, is_clear)
        if motion.flow is not flow:
            self.counter.forget_places()
        tracks, odometer = motion.tracker.tracks, motion.odometer
        step_px = odometer.speed_px_s * elapsed_s
        crossings, self.counter.strays = [], []
        if tracks:
            goods.weigh(tracks)
            foreground.blobs.usual_area = goods.usual_area
        self.jams.update(tracks, elapsed_s, step_px if odometer.is_known else 0.0)
        if motion.flow:
            crossings = self.counter.update(
                tracks, lambda blobs: self._view(frame, blobs), motion.flow, odometer.position_px,
                step_px,
            )  # fmt: skip
        for crossing in crossings:
            if not motion.tracker.fills_view(crossing.blob):
                goods.note(crossing.tracks[0])
                self.view_check.prove()
        if self.blind_check.is_due(elapsed_s):
            items = [
                track.blob for track in tracks if goods.is_item(track) or goods.is_bar(track.blob)
            ]
            axis = motion.flow.axis if motion.flow else None
            self.blind_check.look(items, foreground.perforations.width, axis)
        self._learn(elapsed_s, fault)
        return crossings

    def lose_sight(self, time_s: float) -> None:
        """What happened before this time is unknown."""
        self.motion.lose_sight()
        self.time_s = self.counter.start_s = time_s

    def outline_of(self, track: Track, time_s: float) -> tuple[tuple[int, int], ...]:
        """In frame pixels, at a time that may lie after the last look."""
        points, (x, y, width, height) = self.foreground.boundary(track.blob), self.grid.covered
        low, high, near = (x, y), (x + width - 1, y + height - 1), self.grid.cell_px
        moved = np.rint(points + np.multiply(track.velocity, time_s - self.time_s)).clip(low, high)
        moved = np.where(points - low < near, low, np.where(high - points < near, high, moved))
        return tuple(map(tuple, moved.astype(int).tolist()))

    def _learn(self, elapsed_s: float, fault: Fault | None) -> None:
        foreground, model, check = self.foreground, self.foreground.model, self.view_check
        held = [track for track in self.motion.tracker.tracks if track.is_held]
        riding = [track.blob for track in held]
        largest_px2 = max([t.blob.area for t in held if t.outline_moves], default=0.0)
        self._since_large_s += elapsed_s
        if largest_px2 > self.grid.view_px**2 / 8:
            foreground.large_px2, self._since_large_s = largest_px2 / 2, 0.0
        elif self._since_large_s > COAST_S:
            foreground.large_px2 = np.inf
        is_filled = foreground.blobs.changed_share > _MOST_CHANGED
        self._filled_s = self._filled_s + elapsed_s if is_filled else 0.0
        is_carried = is_filled and any(map(self.motion.tracker.fills_view, riding))
        self._replaced_s = self._replaced_s + elapsed_s if is_filled and not is_carried else 0.0
        self._faulty_s = self._faulty_s + elapsed_s if fault else 0.0
        self.view_fault = fault if self._faulty_s > _FAULT_AFTER_S or self.view_fault else None
        gains = model.light.gain.tolist()
        if self._replaced_s > max(_REPLACED_S, 2.5 * elapsed_s) or self._filled_s > _FILLED_S:
            foreground.start_again()
            self.motion.tracker.forget()
            self._paper = None
            self._replaced_s = self._filled_s = 0.0
            check.view_replaced()
        elif fault != DARK or max(gains) > 0.5:
            if max(gains) > 1.33 or (min(gains) < 0.75 and not fault):
                model.fold_gain()
                check.measure()
            foreground.hold([*riding, *self.jams.blobs])
            odometer = self.motion.odometer
            run_s = _PATIENCE_RUN * self.grid.view_px / (abs(odometer.speed_px_s) + 1e-9)
            foreground.model.learn(elapsed_s, min(max(run_s, _PATIENCE_S[0]), _PATIENCE_S[1]))
