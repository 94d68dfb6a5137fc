"""Follows the items and the belt, and weighs what each says about how far it has run."""

from collections.abc import Sequence

from sorter.core.pictures import Blob, Frame
from sorter.core.settings.belt import BeltSettings
from sorter.detection.belt import Foreground
from sorter.detection.belt.grain import Grain
from sorter.detection.direction import DirectionFinder, Flow
from sorter.detection.odometer import MotionCheck, Odometer
from sorter.detection.tracks import Shift, Tracker


class Motion:
    """An encoder outranks the belt's grain, which outranks the items: they may roll or stick."""

    def __init__(self, belt: BeltSettings, foreground: Foreground) -> None:
        self._belt, self._foreground = belt, foreground
        view = foreground.grid.covered
        self.tracker = Tracker(view, foreground.grid.cell_px)
        self._direction = DirectionFinder(view, belt.direction)
        self._item_velocity: Shift = (0.0, 0.0)
        self._encoder_px: float | None = None
        self.flow: Flow | None = None
        self._set_flow(self._direction.flow)

    @property
    def encoder_disagrees(self) -> bool:
        return self._belt.encoder is not None and not self._check.trusted

    def update(
        self,
        frame: Frame,
        blobs: Sequence[Blob],
        elapsed_s: float,
        encoder_mm: float | None,
        is_wanted: bool,
    ) -> None:
        """`is_wanted` asks for the belt's position even while no item is in view."""
        tracker, odometer = self.tracker, self.odometer
        items_px = None
        if blobs or tracker.tracks:
            velocity = self._item_velocity
            if self.flow and odometer.has_speed:
                velocity = self.flow.shift(odometer.speed_px_s / self._check.per_item_px)
            expected = velocity[0] * elapsed_s, velocity[1] * elapsed_s
            moved = tracker.update(
                blobs, frame.index, frame.time_s, elapsed_s, expected, not odometer.is_known
            )
            self._item_velocity = (moved[0] or 0) / elapsed_s, (moved[1] or 0) / elapsed_s
            self._direction.update(moved, tracker.tracks)
            if self._direction.flow is not self.flow:
                self._set_flow(self._direction.flow)
            if self.flow and (along := moved[self.flow.axis]) is not None:
                # What has never travelled may be a stain of light, which says nothing.
                is_item = any(track.travelled and track.numbers for track in tracker.tracks)
                items_px = self.flow.sign * along if is_item else None
            is_wanted = True

        if self._belt.encoder:
            own_px = self._encoder_run(encoder_mm)
        else:
            own_px = self._grain_run(frame, elapsed_s, items_px, is_wanted)
        witness = self._check
        if own_px is not None and items_px is not None:
            witness.compare(own_px, items_px)
        if own_px is None or not witness.trusted:
            own_px = None if items_px is None else items_px * witness.per_item_px
        self.odometer.advance(frame.time_s, elapsed_s, own_px)

    def lose_sight(self, time_s: float, elapsed_s: float) -> None:
        self.odometer.advance(time_s, elapsed_s, None)
        self._encoder_px = None
        if self._grain:
            self._grain.forget()

    def _encoder_run(self, encoder_mm: float | None) -> float | None:
        before_px = self._encoder_px
        self._encoder_px = None if encoder_mm is None else encoder_mm / (self._belt.mm_per_px or 1)
        if before_px is None or self._encoder_px is None:
            return None
        return self._encoder_px - before_px

    def _grain_run(
        self, frame: Frame, elapsed_s: float, items_px: float | None, is_wanted: bool
    ) -> float | None:
        if self._grain is None:
            return None
        if not is_wanted:
            self._grain.forget()
            return None
        expected_px = self.odometer.speed_px_s * elapsed_s
        if not self.odometer.is_known and items_px is not None:
            expected_px = items_px
        return self._grain.measure(frame, self._foreground.model.held, expected_px)

    def _set_flow(self, flow: Flow | None) -> None:
        grid = self._foreground.grid
        self.flow = flow
        self.odometer = Odometer(self._belt.steady)
        self._check = MotionCheck(max(grid.covered[2:]), trusted=self._belt.encoder is not None)
        self._grain = Grain(grid, flow.axis, flow.sign) if flow else None
