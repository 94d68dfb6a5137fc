"""From cells that differ to single things, without specks or shadows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import kernel
from sorter.core.pictures import Ints, Pixels
from sorter.detection.evidence import BRIGHTER, UNIT, Evidence
from sorter.detection.grid import Grid
from sorter.detection.regions import RegionFinder
from sorter.detection.shadows import bridge, without_shadows
from sorter.detection.splitting import hollowed, split, thin_parts

MOST_BLOBS = 256
_CREASE = 0.85  # of the light on both sides of it
_LEAST_CELLS = 4
_ROUNDED, _SHAPELY = 0.96, 0.88  # fills; two discs that touch have 0.89
_LEAST_RADIUS = 2.0  # in cells, of a part of a clump
Doubles = NDArray[np.float64]
Places = Callable[[], Iterable[tuple[float, float]]]


class Blob(NamedTuple):
    """Something that is not belt, in one frame. Lengths are in frame pixels."""

    number: int  # its cells have this in `BlobFinder.numbers`
    x: float
    y: float
    left: float
    top: float
    right: float
    bottom: float
    area: float
    contrast: float  # 1 is just unlike the belt
    border: float  # how much of its outline is the edge of the view
    fill: float  # of the ellipse with the same moments
    clump: int  # shared by the parts of one outline; 0 if it lies alone

    @classmethod
    def of(cls, row: list[float]) -> Self:
        """From a kernel's row, which may be longer."""
        return tuple.__new__(cls, (int(row[0]), *row[1:_CLUMP], int(row[_CLUMP])))


_AREA, _BORDER, _FILL, _CLUMP = map(Blob._fields.index, ("area", "border", "fill", "clump"))
_NO_ROWS = np.zeros((0, len(Blob._fields)))


def joined(pieces: Sequence[Blob]) -> Blob:
    if len(pieces) == 1:
        return pieces[0]
    area = sum(p.area for p in pieces)
    return pieces[0]._replace(
        x=sum(p.x * p.area for p in pieces) / area,
        y=sum(p.y * p.area for p in pieces) / area,
        left=min(p.left for p in pieces),
        top=min(p.top for p in pieces),
        right=max(p.right for p in pieces),
        bottom=max(p.bottom for p in pieces),
        area=area,
    )


class BlobFinder:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._marked, self._solid, self._mask, self._scratch = (grid.blank() for _ in range(4))
        self._regions = RegionFinder(grid.shape)
        self.numbers: Ints = np.zeros(grid.shape, np.int32)
        self.blobs: list[Blob] = []
        self.rows: Doubles = _NO_ROWS  # the same blobs, for the kernels
        self._hollowed: list[int] = []
        self._numbered = 0, 0  # the first row that has any number, and that after the last
        self.changed_share = self.usual_area = 0.0

    def find(
        self, evidence: Evidence, expected: Places, keep: Callable[[Doubles], Doubles]
    ) -> None:
        """`keep` picks among the rows of what was found, in which a speck has no area."""
        self.blobs, self.rows = [], _NO_ROWS
        grid, regions, mask = self._grid, self._regions, self._mask
        changed = _open(evidence.tone, self._scratch, self._marked)
        self.changed_share = changed / (grid.rows * grid.columns)
        if not changed:
            return
        regions.find(self._marked)
        without_shadows(
            regions.runs, len(regions.boxes), evidence.tone, evidence.strength, evidence.levels,
            (BRIGHTER, UNIT), self._solid,
        )  # fmt: skip
        bridge(self._solid, evidence.tone, self._scratch, mask)
        regions.fill(mask)  # before opening, so that a thin rim keeps what it encloses
        if not _open(mask, self._scratch, mask):
            return
        rows = self._label(evidence)
        if sum([self._trim(index) for index in self._hollowed if rows[index, _BORDER]]):
            rows = self._label(evidence)
        if self._hollowed:
            rows = self._split_clumps(evidence, rows, expected)
        rows = keep(rows)
        if len(rows) > MOST_BLOBS:
            rows = rows[np.argsort(-rows[:, _AREA], kind="stable")[:MOST_BLOBS]]
        self.blobs, self.rows = list(map(Blob.of, rows.tolist())), rows

    def _split_clumps(self, evidence: Evidence, whole: Doubles, expected: Places) -> Doubles:
        grid, clumps, count = self._grid, [], len(whole)
        known = Counter(self.numbers[cell] for x, y in expected() if (cell := grid.cell_at(x, y)))
        for index in self._hollowed:
            if (parts := self._split(evidence, index, count, known[index + 1])) > 1:
                clumps.append((index, slice(count, count + parts)))
                count += parts
        rows = self._measure(evidence, count) if clumps else whole
        for index, own in clumps:
            areas, fills = rows[own, _AREA], rows[own, _FILL]
            rows[own, _CLUMP] = index + 1
            is_one_size = 0.6 < areas.sum() / (self.usual_area + 1) < 1.3
            if areas[fills > (_ROUNDED if is_one_size else _SHAPELY)].sum() < areas.sum() / 2:
                # They are rags of one thing.
                numbers = self.numbers[self._window(index)]
                numbers[(numbers > own.start) & (numbers <= own.stop)] = index + 1
                rows[index], rows[own] = whole[index], 0
        return rows

    def _label(self, evidence: Evidence) -> Doubles:
        self._regions.find(self._mask, diagonal=False)
        self._numbered = _number(self._regions.runs, self.numbers, *self._numbered)
        self._hollowed = hollowed(self._regions.runs, self._regions.boxes).tolist()
        return self._measure(evidence, len(self._regions.boxes))

    def _window(self, index: int) -> tuple[slice, slice]:
        left, top, right, bottom = self._regions.boxes[index, :4].tolist()
        return slice(top - 1, bottom + 1), slice(left - 1, right + 1)

    def _outline(self, index: int) -> tuple[tuple[slice, slice], Pixels]:
        window = self._window(index)
        return window, (self.numbers[window] == index + 1).view(np.uint8)

    def _trim(self, index: int) -> bool:
        """Thin strips that run out of the view are rails, seams or wires, and no item."""
        window, outline = self._outline(index)
        strips = thin_parts(outline)
        if strips is not None:
            self._mask[window] &= ~strips
        return strips is not None

    def _measure(self, evidence: Evidence, count: int) -> Doubles:
        grid = self._grid
        return _measure(
            self._regions.runs, self.numbers, evidence.strength, UNIT, count, grid.columns,
            grid.cell_px, grid.left_px, grid.top_px,
        )  # fmt: skip

    def _split(self, evidence: Evidence, index: int, count: int, known: int) -> int:
        """Give the parts of a region the numbers after `count`."""
        window, outline = self._outline(index)
        numbers = self.numbers[window]
        body = _body(
            outline,
            self._solid,
            evidence.levels,
            self._grid.seen[1],
            window[0].start,
            window[1].start,
        )
        parts, found = split(
            outline, outline & (evidence.tone[window] != 0), body, _LEAST_RADIUS, known
        ) or (numbers, 1)
        if found > 1:
            np.copyto(numbers, parts + count, where=parts > 0)
        return found


@kernel
def _open(tone: Pixels, scratch: Pixels, marked: Pixels) -> int:
    """Mark the cells that belong to a 2x2 block of cells that are not 0, and count them."""
    stride = tone.shape[1]
    cells, corners, out = tone.ravel(), scratch.ravel(), marked.ravel()
    right, below, across = cells[1:], cells[stride:], cells[stride + 1 :]
    for i in range(len(across)):
        corners[i] = min(min(cells[i], right[i]), min(below[i], across[i])) != 0
    right, below, across = corners[1:], corners[stride:], corners[stride + 1 :]
    out = out[stride + 1 :]
    count = np.int32(0)
    for i in range(len(across) - stride):
        out[i] = corners[i] | right[i] | below[i] | across[i]
        count = np.int32(count + out[i])
    return int(count)


@kernel
def _number(runs: Ints, numbers: Ints, top: int, bottom: int) -> tuple[int, int]:
    cells = numbers.ravel()
    cells[top * numbers.shape[1] : bottom * numbers.shape[1]] = 0
    for i in range(len(runs)):
        for x in range(runs[i, 1], runs[i, 2]):
            cells[np.uint64(runs[i, 0] * numbers.shape[1] + x)] = runs[i, 3] + 1
    return (int(runs[0, 0]), int(runs[-1, 0]) + 1) if len(runs) else (0, 0)


@kernel
def _body(
    outline: Pixels, solid: Pixels, levels: Pixels, green: Pixels, top: int, left: int
) -> Pixels:
    """The cells that are mostly item: they differ at least half as much as their neighbours."""
    body = np.zeros_like(outline)
    for y in range(top, top + outline.shape[0]):
        for x in range(left, left + outline.shape[1]):
            if outline[y - top, x - left] and solid[y, x]:
                across = min(levels[y, x - 1], levels[y, x + 1])
                down = min(levels[y - 1, x], levels[y + 1, x])
                most = max(levels[y, x - 1], levels[y, x + 1], levels[y - 1, x], levels[y + 1, x])
                body[y - top, x - left] = levels[y, x] >= max(0.5 * most, 0.7 * max(across, down))
                for dy, dx in ((0, 2), (2, 0), (1, 1), (1, -1)):
                    if green[y, x] + 2 < _CREASE * min(
                        green[y - dy, x - dx], green[y + dy, x + dx]
                    ):
                        body[y - top, x - left] = 0
    return body


@kernel
def _measure(
    runs: Ints,
    numbers: Ints,
    strength: Pixels,
    unit: int,
    count: int,
    columns: int,
    cell_px: int,
    left_px: int,
    top_px: int,
) -> Doubles:
    """A row of a Blob's fields for each number. A speck's area is 0."""
    sums = np.zeros((count, 12), np.int64)
    sums[:, :2] = 1 << 30
    last_row = len(numbers) - 3
    for y, start, stop, _ in runs:
        x = start
        while x < stop:
            first, number, strong = x, numbers[y, x], 0
            while x < stop and numbers[y, x] == number:
                strong += strength[y, x]
                x += 1
            own, length = sums[number - 1], x - first
            total = length * (first + x - 1) // 2
            own[0], own[1], own[2] = min(own[0], first), min(own[1], y), max(own[2], x)
            own[3] = y + 1
            own[4] += length
            own[5] += total
            own[6] += length * y
            own[7] += ((x - 1) * x * (2 * x - 1) - (first - 1) * first * (2 * first - 1)) // 6
            own[8] += length * y * y
            own[9] += total * y
            own[10] += strong
            own[11] += length if y == 2 or y == last_row else (first == 2) + (x == columns + 2)
    rows = np.zeros((count, 12))
    for n in range(count):
        left, top, right, bottom, area, sum_x, sum_y, xx, yy, xy, strong, border = sums[n]
        if area < _LEAST_CELLS:
            continue
        mean_x, mean_y = sum_x / area, sum_y / area
        spread = (xx / area - mean_x**2 + 1 / 12) * (yy / area - mean_y**2 + 1 / 12)
        spread -= (xy / area - mean_x * mean_y) ** 2
        rows[n, 0] = n + 1
        for k, cells in enumerate(
            (mean_x + 0.5, mean_y + 0.5, 1.0 * left, 1.0 * top, 1.0 * right, 1.0 * bottom)
        ):
            rows[n, 1 + k] = (top_px if k & 1 else left_px) + cell_px * cells
        rows[n, 7], rows[n, 8], rows[n, 9] = (
            area * cell_px**2,
            strong / area / unit,
            border * cell_px,
        )
        rows[n, 10] = area / (4 * math.pi * math.sqrt(spread))
    return rows
