"""What the detectors for a belt and for a tray have in common."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from sorter.core.checkpoint import Checkpoint
from sorter.core.errors import SorterError
from sorter.core.faults import LENS_SIZE, Fault
from sorter.core.lens import lens_map
from sorter.core.pictures import BeltReference, Box, Cutout, Floats, Frame
from sorter.core.settings.belt import BeltSettings
from sorter.detection.background.grid import CELLS_PER_SMALLEST_ITEM, Grid
from sorter.detection.checks.view_check import ViewCheck
from sorter.detection.finding import outline
from sorter.detection.finding.blobs import Blob
from sorter.detection.finding.close_up import checked_labels
from sorter.detection.finding.foreground import Foreground
from sorter.detection.paper import PaperMeter
from sorter.detection.taught import TaughtGoods

_SMALL_SPECIMEN_SHARE = 0.8  # of the smallest class's usual diameter; cells are sized for this
_DISC_SHARE = 0.7  # a disc covers 79% of its square, and its mask a little less
_PAPER_MIN_AREA_PX = 9


class BaseDetector:
    """The grid, the foreground and the view check of one camera, and cutting items out of it."""

    def __init__(self, belt: BeltSettings, frame: Frame, taught: TaughtGoods | None) -> None:
        self.size_px, self.time_s = frame.size_px, frame.time_s  # of the last look
        self._belt, self._taught = belt, taught
        self.lens = lens_map(belt.lens, frame.size_px)
        self.grid = self._grid_for(taught)
        self.foreground = Foreground(frame, self.grid, taught.belt if taught else None)
        self.view_check = ViewCheck(self.foreground)
        self._paper: PaperMeter | None = None

    @property
    def lens_fault(self) -> Fault | None:
        """The fault for a lens calibration that was made for another size of picture."""
        if self.lens or not self._belt.lens:
            return None
        then, now = ("{}x{}".format(*size) for size in (self._belt.lens.picture_px, self.size_px))
        return LENS_SIZE.with_detail(f"it was {then}, and is now {now}")

    @property
    def min_item_area_px(self) -> float:
        """The area below which a blob is too small to be an item."""
        side_px = self._belt.min_item_px or CELLS_PER_SMALLEST_ITEM * self.grid.cell_px
        return _DISC_SHARE * side_px**2

    def suits(self, taught: TaughtGoods | None) -> bool:
        """Whether its cells are fine enough for these goods."""
        return self._grid_for(taught).cell_px >= self.grid.cell_px

    def load(self, taught: TaughtGoods | None) -> None:
        """Take up what a new recipe says about its goods and its belt."""
        self._taught = taught
        self.view_check.set_taught(taught.belt if taught else None)

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore what has been learnt about the view. Things in view are left out."""
        self.foreground.save_or_restore(checkpoint)
        self.view_check.save_or_restore(checkpoint)

    def belt_reference(self, as_taught: bool) -> BeltReference:
        """The bare belt, under the light to which views are corrected or else under today's."""
        correction = self.view_check.correction() if as_taught else 1
        rgb = self.foreground.model.lit_rgb() * correction + 0.5
        return BeltReference(
            np.ascontiguousarray(rgb.clip(0, 255), np.uint8), self.size_px, self.grid.region
        )

    def paper_views(self, frame: Frame, blob: Blob) -> tuple[Cutout, ...]:
        """The paper's method cuts its own view: a fixed threshold against a fixed picture."""
        frame.reads.append(self.grid.region)
        self._paper = self._paper or PaperMeter(self._bare_frame(frame), self.grid.covered)
        inside = [
            found
            for found in self._paper.measure(frame, _PAPER_MIN_AREA_PX)
            if blob.left <= found.box.x + found.box.width / 2 <= blob.right
            and blob.top <= found.box.y + found.box.height / 2 <= blob.bottom
        ]
        largest = max(inside, key=lambda found: found.box.width * found.box.height, default=None)
        return () if largest is None else (self._paper.cut_out(frame, largest),)

    def cut_out(self, frame: Frame, blobs: Sequence[Blob], light: Floats | None = None) -> Cutout:
        """These blobs of the latest frame as one item, with its colours multiplied by `light`."""
        labels, numbers = checked_labels(frame, self.foreground, blobs), [b.number for b in blobs]
        rough, box = outline.rough_mask(labels, numbers, self.grid.covered)
        frame.reads.append(box)
        return outline.cut_out(frame.pixels, rough, box, light)

    def _grid_for(self, taught: TaughtGoods | None) -> Grid:
        """The cells for the region, made finer if the settings or the recipe have small items."""
        width, height = self.size_px
        region = Box(*self._belt.region) if self._belt.region else Box(0, 0, width, height)
        if region.x + region.width > width or region.y + region.height > height:
            raise SorterError(
                f"belt.region: {list(region)} is not inside the {width}x{height} picture"
            )
        share = taught and taught.smallest_share
        taught_px = _SMALL_SPECIMEN_SHARE * (share * max(self.size_px)) if share else None
        return Grid(region, self._belt.min_item_px or taught_px)

    def _bare_frame(self, like: Frame) -> Frame:
        """The background model, enlarged to a frame with the same layout as `like`."""
        x, y, width, height = self.grid.covered
        small = Image.fromarray(self.foreground.model.lit_rgb().clip(0, 255).astype(np.uint8))
        pixels = np.zeros((*like.rgb.shape[:2], like.pixel_bytes), np.uint8)
        pixels[y : y + height, x : x + width, :3] = np.asarray(small.resize((width, height)))
        return Frame.from_rgb(0, 0, pixels)
