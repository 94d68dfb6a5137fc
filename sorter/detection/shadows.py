"""Which of the cells that differ are a thing, and which only light or shade on the belt."""

import numpy as np

from sorter.core.jit import kernel
from sorter.core.pictures import Ints, Pixels

_DARKER_THAN_SHADOW = 62  # percent
_SHARP = 0.5  # the share of its full difference that an item reaches within three cells
_ROUGH, _ROUGH_SHARE = 10, 0.35  # a bend in darkness, in percent; of the cells
_GLARE = 0.06  # of the view
_LINE, _SHORTEST_LINE = 1.1, 12  # area over outline, so up to two cells wide; and in cells


@kernel
def without_shadows(
    runs: Ints,
    count: int,
    tone: Pixels,
    strength: Pixels,
    levels: Pixels,
    codes: tuple[int, int],
    solid: Pixels,
) -> None:
    """Light and shade keep the belt's hue, and fade softly.

    So a darker region is an item only if its edge is sharp, and there is no plain item in it to
    cast it. It is part of one if it is mottled, which no shadow is. A lighter one is an item
    unless it is soft and large.
    """
    brighter, unit = codes
    cells, out = tone.ravel(), solid.ravel()
    for i in range(len(cells)):
        out[i] = cells[i] >= np.uint8(brighter)
    aparts, strengths, stride = levels.ravel(), strength.ravel(), tone.shape[1]
    plain = np.zeros(count)
    sums = np.zeros((count, 2, 7), np.float32)  # of the darker and of the lighter cells
    for i in range(len(runs)):
        region, plains = np.uint64(runs[i, 3]), 0
        for at in range(runs[i, 0] * stride + runs[i, 1], runs[i, 0] * stride + runs[i, 2]):
            kind = np.int64(cells[np.uint64(at)])
            plains += int(kind >= _DARKER_THAN_SHADOW)
            if kind >= _DARKER_THAN_SHADOW and kind != brighter:
                continue
            rough = edge = step = np.int64(0)
            for gap in (1, stride):
                one, other = (
                    np.int64(cells[np.uint64(at - gap)]),
                    np.int64(cells[np.uint64(at + gap)]),
                )
                is_dark = (min(one, other) > 0) & (max(one, other) < brighter)
                rough += is_dark & (abs(one + other - 2 * kind) > _ROUGH)
                for way, beside in ((gap, other), (-gap, one)):
                    inner, outer = aparts[np.uint64(at - way)], aparts[np.uint64(at + 2 * way)]
                    edge += beside == 0
                    step += (beside == 0) * (np.int64(inner) - np.int64(outer))
            apart, strong = np.int64(aparts[np.uint64(at)]), np.int64(strengths[np.uint64(at)])
            for k, value in enumerate((np.int64(1), kind, apart, strong, edge, step, rough)):
                sums[region, np.uint64(kind == brighter), k] += value
        plain[region] += plains
    for y, start, stop, region in runs:
        area, darkness, apart, strong, edge, step, rough = sums[region, 0]
        least = float(_DARKER_THAN_SHADOW)
        is_line = area < _LINE * edge and area > _SHORTEST_LINE  # a joint, a seam or a scratch
        if (
            area > 2 * plain[region]
            and not is_line
            and strong > 1.6 * unit * area
            and step / edge > _SHARP * apart / area
        ):
            least = 0.65 * darkness / area
        if rough > _ROUGH_SHARE * area and 4 * plain[region] > area and not is_line:
            least = 1.0
        area, _, apart, _, edge, step, _ = sums[region, 1]
        is_glare = area > _GLARE * tone.size and step / edge < _SHARP * apart / area
        glare = 2 * apart / area if is_glare else 0
        for x in range(start, stop):
            cell = np.uint64(y * stride + x)
            out[cell] = (cells[cell] >= least) & (
                (cells[cell] != brighter) | (aparts[cell] > glare)
            )


@kernel
def bridge(solid: Pixels, tone: Pixels, scratch: Pixels, mask: Pixels) -> None:
    """Add the shade that lies in a narrow gap of an item: a closing by five cells each way."""
    cells, work, out, tones = solid.ravel(), scratch.ravel(), mask.ravel(), tone.ravel()
    stride = solid.shape[1]
    for turn, gap in enumerate((1, stride, 1, stride)):
        source, target = (out if turn else cells, work) if gap == 1 else (work, out)
        a, b, c, d, e = (
            source,
            source[gap:],
            source[2 * gap :],
            source[3 * gap :],
            source[4 * gap :],
        )
        target[: 2 * gap] = target[len(target) - 2 * gap :] = 0
        middle = target[2 * gap :]
        if turn < 2:
            for i in range(len(e)):
                middle[i] = a[i] | b[i] | c[i] | d[i] | e[i]
        else:
            for i in range(len(e)):
                middle[i] = a[i] & b[i] & c[i] & d[i] & e[i]
    for i in range(len(out)):
        out[i] = cells[i] | (out[i] & (tones[i] != 0))
