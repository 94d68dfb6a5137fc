"""Whatever in a frame is not belt."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import BeltReference, Box, Cutout, Floats, Frame, Ints, Pixels
from sorter.detection import outline
from sorter.detection.belt_model import BeltModel
from sorter.detection.blobs import Blob, BlobFinder, Doubles, Places, joined
from sorter.detection.colour_odds import ColourOdds
from sorter.detection.evidence import Evidence
from sorter.detection.grid import Grid
from sorter.detection.perforations import Perforations

_MOST_UNLIKE = 0.75  # of the view; beyond it, the belt is not the taught one


class Foreground:
    """Starts from one frame. Blob numbers hold until the next `find`."""

    def __init__(self, frame: Frame, grid: Grid, taught: BeltReference | None = None) -> None:
        self.grid = grid
        grid.sample(frame)
        self.evidence = Evidence(grid.shape)
        self.perforations = Perforations(grid)
        self.blobs = BlobFinder(grid)
        self.largest_hole_px2 = self.large_px2 = np.inf
        self.start_again()
        if taught is not None and taught.region == grid.region:
            self._start_from(taught)

    def start_again(self) -> None:
        """Take the last frame for the belt."""
        self.model = BeltModel(self.grid, self.grid.seen)
        self.odds = ColourOdds(self.grid, self.model)

    def _start_from(self, taught: BeltReference) -> None:
        """One frame cannot tell a full belt from its goods, but the recipe knows the belt."""
        grid, bare = self.grid, self.grid.seen.copy()
        rgb = cv2.resize(taught.rgb, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)
        bare[grid.inside] = np.moveaxis(rgb, 2, 0)
        first_frames, self.model = self.model, BeltModel(grid, bare)
        self.compare()
        if np.count_nonzero(self.evidence.tone) > _MOST_UNLIKE * grid.rows * grid.columns:
            self.model = first_frames
        self.odds = ColourOdds(grid, self.model)

    def compare(self) -> None:
        """Set the light and the evidence from the grid's last sample."""
        model, light = self.model, self.model.light
        light.follow(model.bare, model.held)
        self.evidence.compare(
            self.grid.seen, model.bare, model.limits, light.gain, light.by_row, light.by_column
        )

    def find(self, frame: Frame, elapsed_s: float, expected: Places = tuple) -> list[Blob]:
        """`expected` gives the places at which things are known to be."""
        self.grid.sample(frame)
        self.compare()
        self.odds.apply(self.evidence.tone, elapsed_s)
        self.perforations.apply(self.evidence.tone, elapsed_s, self.largest_hole_px2)
        self.blobs.find(self.evidence, expected, self._real)
        return self.blobs.blobs

    def _real(self, rows: Doubles) -> Doubles:
        grid, model = self.grid, self.model
        return _without_ghosts(
            grid.seen, model.bare, model.light.gain, self.blobs.numbers, rows, self.large_px2,
            grid.columns, grid.left_px, grid.top_px, grid.cell_px,
        )  # fmt: skip

    def hold(self, blobs: Iterable[Blob]) -> None:
        """Keep these, and the shadows beside them, from being learnt as belt."""
        grid, edges_px = self.grid, np.array([edge for blob in blobs for edge in blob[3:7]])
        _hold(self.model.held, edges_px, grid.left_px, grid.top_px, grid.cell_px)

    def cut_out(self, frame: Frame, blobs: Sequence[Blob], light: Floats) -> Cutout:
        """These blobs of the last frame, as one item. Colours are multiplied by `light`."""
        grid, cell_px = self.grid, self.grid.cell_px
        rows, columns = window = grid.window(joined(blobs)[3:7], outline.RIM * cell_px)
        kinds = np.full(max([blob.number for blob in blobs]) + 2, outline.OTHER, np.uint8)
        kinds[0] = outline.BELT
        for blob in blobs:
            kinds[blob.number] = outline.ITEM
        rough = kinds.take(self.blobs.numbers[window], mode="clip")
        outline.peel(rough, self.evidence.levels[window].copy())
        x, y = grid.left_px + columns.start * cell_px, grid.top_px + rows.start * cell_px
        box = Box(x, y, rough.shape[1] * cell_px, rough.shape[0] * cell_px)
        return outline.cut_out(frame.pixels, box, rough, light, reach_cells=2)

    def is_reflection(self, faint: Blob, other: Blob) -> bool:
        """Whether it departs from the belt just as the other does, but far less."""
        changes = []
        for blob in faint, other:
            rows, columns = self.grid.window(blob[3:7], 0)
            cells = self.blobs.numbers[rows, columns] == blob.number
            seen, bare = (p[:, rows, columns][:, cells] for p in (self.grid.seen, self.model.bare))
            changes.append(seen.mean(axis=1) - self.model.light.gain * bare.mean(axis=1))
        share = changes[0] @ changes[1] / (changes[1] @ changes[1])
        off = np.linalg.norm(changes[0] - share * changes[1]) / np.linalg.norm(changes[0])
        return bool(0 < share < 0.4 and off < 0.35)

    def boundary(self, blob: Blob) -> Ints:
        """In frame pixels."""
        grid = self.grid
        rows, columns = window = grid.window(blob[3:7], 0)
        mask = (self.blobs.numbers[window] == blob.number).view(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cells = max(contours, key=len)[:, 0] + (columns.start, rows.start)
        points: Ints = cells * grid.cell_px + grid.cell_px // 2 + (grid.left_px, grid.top_px)
        return points

    def bare_rgb(self) -> Floats:
        """The belt under the present light, one pixel a cell."""
        rgb: Floats = np.moveaxis(self.model.mean[self.grid.inside], 0, 2) * self.model.light.gain
        return rgb


@kernel
def _hold(held: Pixels, edges_px: Doubles, left_px: int, top_px: int, cell_px: int) -> None:
    held[:] = 0
    for left, top, right, bottom in edges_px.reshape(-1, 4):
        x, y = (int(left - left_px) // cell_px, int(top - top_px) // cell_px)
        stop_x, stop_y = int(right - left_px) // cell_px + 2, int(bottom - top_px) // cell_px + 2
        held[max(y - 2, 0) : max(stop_y, 0), max(x - 2, 0) : max(stop_x, 0)] = 1


@kernel
def _without_ghosts(
    seen: Pixels, bare: Pixels, gain: Floats, numbers: Ints, blobs: Doubles, large_px2: float,
    columns: int, left_px: int, top_px: int, cell_px: int,
) -> Doubles:  # fmt: skip
    """A ghost's edge is in the model and not in the picture: a mistake that has yet to heal."""
    real, count, stride = np.empty_like(blobs), 0, numbers.shape[1]
    cells, now, then = numbers.ravel(), seen.reshape(3, -1), bare.reshape(3, -1)
    for blob in blobs:
        in_picture = in_model = 0.0
        number = int(blob[0])
        left, right = int(blob[3] - left_px) // cell_px, int(blob[5] - left_px) // cell_px
        top, bottom = int(blob[4] - top_px) // cell_px, int(blob[6] - top_px) // cell_px
        # A large item in front of clutter has the clutter's edges in its outline.
        for y in range(max(top, 4), min(bottom, len(numbers) - 4) if blob[7] <= large_px2 else 0):
            for at in range(y * stride + max(left, 4) + y % 2, y * stride + min(right, columns), 2):
                if cells[np.uint64(at)] != number:
                    continue
                for step in (1, -1, stride, -stride):
                    if not cells[np.uint64(at + step)]:
                        inner, outer = np.uint64(at - step), np.uint64(at + 2 * step)
                        for c in range(3):
                            in_picture += abs(np.float32(now[c, inner]) - now[c, outer])
                            in_model += gain[c] * abs(np.float32(then[c, inner]) - then[c, outer])
        for k in range(len(blob)):
            real[count, k] = blob[k]
        count += blob[7] > 0 and in_model <= 3 * in_picture
    return real[:count]
