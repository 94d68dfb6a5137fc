"""How far the picture of each blob has moved since the last frame.

An outline jumps when a blob enters, meets another or loses a faint part. Its picture does not.
"""

import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Floats, Ints, Pixels
from sorter.detection.blobs import Doubles
from sorter.detection.foreground import Foreground

_SAMPLES_A_SIDE = 12
_SURPRISE = 0.03  # added to the misfit for each cell of difference from the expected shift
_RIGID_AREA = 0.08
_MOST_STEPS = 6


class Shifts:
    def __init__(self, foreground: Foreground) -> None:
        self._foreground = foreground
        self._gain_before = np.ones(3, np.float32)

    def measure(self, old: Doubles, expected: Doubles, partners: Ints) -> Doubles:
        """For each track that has a blob, the shift in pixels. Rows start with a Blob's fields."""
        foreground, grid = self._foreground, self._foreground.grid
        return _measure(
            grid.seen, grid.before, foreground.model.light.gain, self._gain_before,
            foreground.blobs.numbers, old, foreground.blobs.rows, expected, partners, grid.columns,
            grid.cell_px, grid.left_px, grid.top_px,
        )  # fmt: skip


@kernel
def _misfit(
    seen: Pixels, before: Pixels, relit: Floats, cells: Ints, dx: int, dy: int, columns: int
) -> float:
    total, count = np.float32(0), 0
    for i in range(len(cells)):
        y, x = cells[i, 0], cells[i, 1]
        if 2 <= y - dy < seen.shape[1] - 2 and 2 <= x - dx < columns + 2:
            count += 1
            v, u = np.uint64(y - dy), np.uint64(x - dx)
            for c in range(3):
                total += abs(
                    np.float32(seen[c, np.uint64(y), np.uint64(x)]) - relit[c] * before[c, v, u]
                )
    return float(total / count + 3) if 8 * count > len(cells) else np.inf


@kernel
def _fraction(
    seen: Pixels, before: Pixels, relit: Floats, cells: Ints, dx: int, dy: int, columns: int
) -> tuple[float, float]:
    """What is left of a shift after whole cells, by one step of Lucas and Kanade's method."""
    xx = xy = yy = xt = yt = np.float32(0)
    for i in range(len(cells)):
        y, x = cells[i, 0], cells[i, 1]
        v, u = y - dy, x - dx
        if min(v, y, u, x) > 2 and max(v, y) < seen.shape[1] - 3 and max(u, x) < columns + 1:
            for c in range(3):
                now, then = seen[c], before[c]
                across = np.float32(now[y, x + 1]) - now[y, x - 1] + then[v, u + 1] - then[v, u - 1]
                down = np.float32(now[y + 1, x]) - now[y - 1, x] + then[v + 1, u] - then[v - 1, u]
                change = np.float32(4) * (relit[c] * then[v, u] - now[y, x])
                xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
                xt, yt = xt + across * change, yt + down * change
    damping = 0.01 * (xx + yy) + 1  # along a straight edge, nothing can be seen to move
    determinant = (xx + damping) * (yy + damping) - xy * xy
    by_x = ((yy + damping) * xt - xy * yt) / determinant
    by_y = ((xx + damping) * yt - xy * xt) / determinant
    return min(max(float(by_x), -1.0), 1.0), min(max(float(by_y), -1.0), 1.0)


@kernel
def _measure(
    seen: Pixels,
    before: Pixels,
    gain: Floats,
    gain_before: Floats,
    numbers: Ints,
    old: Doubles,
    new: Doubles,
    expected: Doubles,
    partners: Ints,
    columns: int,
    cell_px: int,
    left_px: int,
    top_px: int,
) -> Doubles:
    """Also keeps this frame's gain for the next."""
    moved, relit = expected.copy(), gain / gain_before
    room = np.empty((16 * _SAMPLES_A_SIDE**2, 2), np.int32)
    for i, partner in enumerate(partners):
        if partner < 0:
            continue
        blob, number = new[partner], new[partner, 0]
        left, top = int(blob[3] - left_px) // cell_px, int(blob[4] - top_px) // cell_px
        right, bottom = int(blob[5] - left_px) // cell_px, int(blob[6] - top_px) // cell_px
        edges = (blob[3:7] - old[i, 3:7]) / cell_px
        is_rigid = max(abs(edges[0] - edges[2]), abs(edges[1] - edges[3])) <= 1
        is_inside = min(left, top) > 2 and right < columns + 2 and bottom < len(numbers) - 2
        if is_rigid and is_inside and abs(blob[7] - old[i, 7]) < _RIGID_AREA * blob[7]:
            moved[i, 0], moved[i, 1] = blob[1] - old[i, 1], blob[2] - old[i, 2]
            continue  # its centre says as much, and more of a rod that moves lengthwise
        step, count = 1 + int(np.sqrt(blob[7]) / cell_px) // _SAMPLES_A_SIDE, 0
        # A slanting lattice, so that no straight edge falls between the samples.
        for y in range(max(top - 1, 2), min(bottom + 1, len(numbers) - 2)):
            first = max(left - 1, 2) + y * (step + 1) % (step * step)
            for x in range(first, min(right + 1, columns + 2), step * step):
                around = numbers[y - 1, x], numbers[y + 1, x], numbers[y, x - 1], numbers[y, x + 1]
                if number in around and count < len(room):
                    room[count, 0], room[count, 1] = y, x
                    count += 1
        cells = room[:count]
        hoped_x, hoped_y = expected[i, 0] / cell_px, expected[i, 1] / cell_px
        xs = (hoped_x, 0.0, edges[0], edges[2], (edges[0] + edges[2]) / 2)
        ys = (hoped_y, 0.0, edges[1], edges[3], (edges[1] + edges[3]) / 2)
        dx, dy, best = round(hoped_x), round(hoped_y), np.inf
        for turn in range(_MOST_STEPS):
            from_x, from_y = dx, dy
            for k in range(4 if turn else 5):
                x = from_x + (1, -1, 0, 0)[k] if turn else round(xs[k])
                y = from_y + (0, 0, 1, -1)[k] if turn else round(ys[k])
                if turn or not k or x != dx or y != dy:
                    misfit = _misfit(seen, before, relit, cells, x, y, columns)
                    misfit *= 1 + _SURPRISE * np.hypot(x - hoped_x, y - hoped_y)
                    if misfit < best:
                        dx, dy, best = x, y, misfit
            if turn and dx == from_x and dy == from_y:
                break
        by_x, by_y = _fraction(seen, before, relit, cells, dx, dy, columns)
        moved[i, 0], moved[i, 1] = (dx + by_x) * cell_px, (dy + by_y) * cell_px
    gain_before[0], gain_before[1], gain_before[2] = gain
    return moved
