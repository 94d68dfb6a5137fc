"""The default foreground: whatever differs from a belt that is learnt as it runs."""

from collections.abc import Sequence

import numpy as np

from sorter.core.pictures import Blob, Box, Floats, Frame, Pixels
from sorter.detection.belt import matte
from sorter.detection.belt.blobs import BlobFinder
from sorter.detection.belt.first_sight import first_sight
from sorter.detection.belt.grid import Grid
from sorter.detection.belt.holes import hole_pitch
from sorter.detection.belt.shelf import Shelf
from sorter.detection.regions import trace_boundary


class Foreground:
    """Starts from one frame. Blob numbers hold until the next `find`."""

    def __init__(self, frame: Frame, region: Box, min_item_px: int | None = None) -> None:
        self.grid = grid = Grid(region, min_item_px)
        grid.sample(frame)
        grid.hole_pitch = hole_pitch(grid.seen[grid.inside])
        grid.sample(frame)
        sight = first_sight(grid)
        self.model = sight.model
        self._blobs = BlobFinder(grid)
        self._shelf = Shelf(self.model)
        suspects, beneath = grid.blank(), np.zeros_like(self.model.mean)
        suspects[grid.inside], beneath[grid.inside] = sight.suspects, sight.beneath
        self._shelf.add_suspects(suspects, beneath)
        self._first_light = np.ones(3, np.float32)  # the light of the model, over the first frame's

    def find(self, frame: Frame) -> list[Blob]:
        model = self.model
        self.grid.sample(frame)
        model.compare()
        blobs = self._blobs.find(model.tone, model.strength, model.held)
        if self._blobs.marked_cells and self._shelf.restore_moved():
            model.compare()
            blobs = self._blobs.find(model.tone, model.strength, model.held)
        return blobs

    @property
    def changed_share(self) -> float:
        """How much of the region differed from the belt in the last frame."""
        return self._blobs.marked_cells / (self.grid.rows * self.grid.columns)

    @property
    def light(self) -> Floats:
        """Red, green and blue of the light now, over that of the first frame."""
        return self._first_light * self.model.gain

    def accept_light(self) -> None:
        self._first_light = self.light
        self._shelf.relight(self.model.gain)
        self.model.fold_gain()

    def bare_rgb(self) -> Floats:
        """The belt under the present light, one pixel a cell."""
        return np.moveaxis(self.model.mean[self.grid.inside], 0, 2) * self.model.gain

    def cut_out(self, frame: Frame, numbers: Sequence[int], light: Floats) -> matte.Placed:
        return matte.cut_out(frame, self.grid, self._blobs.regions, numbers, light)

    def is_ghost(self, numbers: Sequence[int]) -> bool:
        """Whether its edge is in the model, not the picture: something has been taken away."""
        mask = self._mask_of(numbers)
        edges = []
        for picture in (self.grid.seen, self.model.mean * self.model.gain[:, None, None]):
            inner, cells = picture[self.grid.inside].astype(np.float32), mask[self.grid.inside]
            across = np.abs(inner[..., 2:] - inner[..., :-2])[:, cells[:, 2:] != cells[:, :-2]]
            down = np.abs(inner[:, 2:] - inner[:, :-2])[:, cells[2:] != cells[:-2]]
            edges.append(across.sum() + down.sum())
        return bool(edges[1] > edges[0])

    def absorb(self, numbers: Sequence[int], might_be_item: bool) -> None:
        self._shelf.absorb(self._mask_of(numbers), might_be_item)

    def boundary(self, number: int) -> tuple[tuple[int, int], ...]:
        _, top, _, _, _, first_x = self._blobs.regions.boxes[number].tolist()
        points = np.empty((2048, 2), np.int32)
        steps, _ = trace_boundary(self._blobs.mask, first_x, top, points)
        cell_px = self.grid.cell_px
        corner = self.grid.left_px + cell_px // 2, self.grid.top_px + cell_px // 2
        return tuple(map(tuple, (points[:steps] * cell_px + corner).tolist()))

    def _mask_of(self, numbers: Sequence[int]) -> Pixels:
        cells, column, row = matte.cells_of(self._blobs.regions, numbers)
        mask = self.grid.blank()
        mask[row : row + cells.shape[0], column : column + cells.shape[1]] = cells
        return mask
