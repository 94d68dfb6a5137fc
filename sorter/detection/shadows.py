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
    plain = np.zeros(count)
    sums = np.zeros((count, 2, 7), np.float32)  # of the darker and of the lighter cells
    for y, start, stop, region in runs:
        for x in range(start, stop):
            kind = tone[y, x]
            plain[region] += kind >= _DARKER_THAN_SHADOW
            if kind < _DARKER_THAN_SHADOW or kind == brighter:
                own = sums[region, np.int64(kind == brighter)]
                own[0] += 1
                own[1] += kind
                own[2] += levels[y, x]
                own[3] += strength[y, x]
                for dy, dx in ((0, 1), (1, 0)):
                    one, other = np.int64(tone[y - dy, x - dx]), np.int64(tone[y + dy, x + dx])
                    if min(one, other) > 0 and max(one, other) < brighter:
                        own[6] += abs(one + other - 2 * np.int64(kind)) > _ROUGH
                for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                    if not tone[y + dy, x + dx]:
                        own[4] += 1
                        own[5] += (
                            np.float32(levels[y - dy, x - dx]) - levels[y + 2 * dy, x + 2 * dx]
                        )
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
            solid[y, x] = tone[y, x] >= least and (tone[y, x] != brighter or levels[y, x] > glare)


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
