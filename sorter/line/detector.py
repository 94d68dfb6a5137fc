"""Frames in, crossings out: everything that depends on one reference of the belt."""

import numpy as np
from PIL import Image

from sorter.core.errors import SorterError
from sorter.core.methods import Method
from sorter.core.pictures import BeltReference, Box, Cutout, Frame
from sorter.core.settings.belt import BeltSettings
from sorter.detection.belt import Foreground
from sorter.detection.belt.matte import Placed
from sorter.detection.counter import Counter, Crossing
from sorter.detection.motion import Motion
from sorter.detection.paper import PaperMeter
from sorter.detection.sight import Sight
from sorter.detection.standstill import Standstill
from sorter.detection.tracks import COAST_S, Track
from sorter.recognition.program import Program


class Detector:
    def __init__(self, belt: BeltSettings, frame: Frame, program: Program | None) -> None:
        self.size_px = frame.size_px
        self.region = _region_in(frame, belt)
        self.foreground = Foreground(frame, self.region, belt.min_item_px)
        self.sight = Sight(self.foreground, program.belt if program else None, frame.time_s)
        self.motion = Motion(belt, self.foreground)
        self.standstill = Standstill(self.foreground)
        self.counter = Counter(self._view, self._is_one_item)
        self.fault: str | None = None  # why the last frame could not be used
        self.blind_s = 0.0
        self._program = program
        self._paper: PaperMeter | None = None

    def load(self, program: Program | None) -> None:
        self._program = program
        self.sight.set_taught(program.belt if program else None)

    def look(
        self, frame: Frame, elapsed_s: float, encoder_mm: float | None, wants_position: bool
    ) -> list[Crossing]:
        foreground, motion, tracker = self.foreground, self.motion, self.motion.tracker
        blobs = foreground.find(frame)
        self.fault = self.sight.fault(frame.time_s)
        if self.fault:
            self.blind_s += elapsed_s
            if self.blind_s > COAST_S:
                tracker.tracks = []
            blobs = []
            foreground.model.held[:] = 0  # so that the light is judged from the whole view
        else:
            self.blind_s = 0.0
            foreground.model.learn(elapsed_s)
        motion.update(frame, blobs, elapsed_s, encoder_mm, wants_position and not self.fault)
        odometer = motion.odometer
        if not tracker.tracks:
            self.standstill.is_jammed = False
            self.counter.strays = []
            return []
        tracker.tracks = self.standstill.update(tracker.tracks, frame.time_s, elapsed_s, odometer)
        if motion.flow is None:
            return []
        step_px = odometer.speed_px_s * elapsed_s
        crossings = self.counter.update(
            frame, tracker.tracks, motion.flow, odometer.position_px, step_px
        )
        for crossing in crossings:
            self.sight.is_proven = True
            self.standstill.note_item(crossing.track.blob.area / crossing.sharing)
        return crossings

    def belt_reference(self, as_taught: bool) -> BeltReference:
        """The bare belt, under the light to which views are corrected or else under today's."""
        rgb = self.foreground.bare_rgb() * (self.sight.correction() if as_taught else 1) + 0.5
        return BeltReference(
            np.ascontiguousarray(rgb.clip(0, 255), np.uint8), self.size_px, self.region
        )

    def _view(self, frame: Frame, track: Track) -> Placed:
        return self.foreground.cut_out(frame, track.numbers, self.sight.correction())

    def _is_one_item(self, cutout: Cutout) -> bool:
        program = self._program
        if program is None or not program.waisted_labels:
            return False
        return program.decider.decide([cutout])[0].label in program.waisted_labels

    def views_for_deciding(self, frame: Frame, crossing: Crossing) -> tuple[Cutout, ...]:
        """The paper's method cuts its own view: a fixed threshold against a fixed picture."""
        program, blob = self._program, crossing.track.blob
        if program is None or program.decider.method is not Method.PAPER:
            return crossing.views
        self._paper = self._paper or PaperMeter(
            self._bare_frame(frame), self.foreground.grid.covered
        )
        inside = [
            found
            for found in self._paper.measure(frame, min_area_px=9)
            if blob.left <= found.box.x + found.box.width / 2 <= blob.right
            and blob.top <= found.box.y + found.box.height / 2 <= blob.bottom
        ]
        largest = max(inside, key=lambda found: found.box.width * found.box.height, default=None)
        return () if largest is None else (self._paper.cut_out(frame, largest),)

    def _bare_frame(self, like: Frame) -> Frame:
        x, y, width, height = self.foreground.grid.covered
        small = Image.fromarray(self.foreground.bare_rgb().clip(0, 255).astype(np.uint8))
        pixels = np.zeros((*like.rgb.shape[:2], like.pixel_bytes), np.uint8)
        pixels[y : y + height, x : x + width, :3] = np.asarray(small.resize((width, height)))
        return Frame.from_rgb(0, 0, pixels)


def _region_in(frame: Frame, belt: BeltSettings) -> Box:
    width, height = frame.size_px
    region = Box(*belt.region) if belt.region else Box(0, 0, width, height)
    if region.x + region.width > width or region.y + region.height > height:
        raise SorterError(f"belt.region: {list(region)} is not inside the {width}x{height} picture")
    return region
