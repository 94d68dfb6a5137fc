"""The published subtraction and its nine features (Abdullah and Ku-Mahamud, equations 1-5)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Box, Cutout, Frame, Ints, Pixels
from sorter.vision.regions import MARGIN, RegionFinder, blank_mask, paint_region, trace_boundary

THRESHOLD = 75
Doubles = NDArray[np.float64]
_NO_POINTS = np.empty((0, 2), np.int32)


class PaperRegion(NamedTuple):
    number: int
    box: Box
    features: tuple[float, ...]  # r, g, b means; r, g, b spreads; area, perimeter, compactness


class PaperMeter:
    """Subtracts one fixed picture of the bare belt, at full resolution."""

    def __init__(self, empty: Frame, region: Box | None = None) -> None:
        self._region = region or Box(0, 0, *empty.size_px)
        self._empty = empty.rows.copy()
        self._mask = blank_mask(self._region.height, self._region.width)
        self._finder = RegionFinder(self._mask.shape)

    def measure(self, frame: Frame, min_area_px: int = 1) -> list[PaperRegion]:
        """Every region of a frame laid out in memory like the empty one."""
        x, y, width, height = self._region
        _subtract(frame.rows, self._empty, frame.pixel_bytes, x, y, width, height, self._mask)
        self._finder.find(self._mask)
        return _describe(frame, self._mask, self._finder, x, y, min_area_px)

    def cut_out(self, frame: Frame, found: PaperRegion) -> Cutout:
        """A region from the last `measure`, with a small margin."""
        mask = np.zeros_like(self._mask)
        paint_region(self._finder.runs, found.number, mask)
        x, y, width, height = self._region
        left, top = found.box.x - x, found.box.y - y
        window = np.s_[
            max(top - 4, 0) : min(top + found.box.height + 4, height),
            max(left - 4, 0) : min(left + found.box.width + 4, width),
        ]
        rgb = frame.rgb[y:, x:][window].copy()
        return Cutout(rgb, mask[MARGIN:, MARGIN:][window].copy(), 1.0, frame.size_px)


def find_item(rgb: Pixels, empty_rgb: Pixels | None) -> Cutout | None:
    """The largest region of a photo. With no empty picture, the median border colour stands in."""
    if empty_rgb is None:
        border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])
        empty_rgb = np.broadcast_to(np.median(border, axis=0).astype(np.uint8), rgb.shape)
    if empty_rgb.shape != rgb.shape:
        raise ValueError("the photo and the empty picture differ in size")
    meter, frame = PaperMeter(Frame.from_rgb(0, 0, empty_rgb)), Frame.from_rgb(0, 0, rgb)
    regions = meter.measure(frame, min_area_px=9)
    return meter.cut_out(frame, max(regions, key=_area_px)) if regions else None


def nine_features(cutout: Cutout) -> Doubles:
    """The features of the largest region in a cutout's mask."""
    height, width = cutout.mask.shape
    mask = blank_mask(height, width)
    mask[MARGIN : MARGIN + height, MARGIN : MARGIN + width] = cutout.mask != 0
    finder = RegionFinder(mask.shape)
    finder.find(mask)
    regions = _describe(Frame.from_rgb(0, 0, cutout.rgb), mask, finder, 0, 0, 1)
    return np.array(max(regions, key=_area_px).features) if regions else np.zeros(9)


def _area_px(region: PaperRegion) -> float:
    return region.features[6]


def _describe(
    frame: Frame, mask: Pixels, finder: RegionFinder, x: int, y: int, min_area_px: int
) -> list[PaperRegion]:
    x, y = x - MARGIN, y - MARGIN
    colours = np.zeros((len(finder.boxes), 6))
    _colour_moments(frame.rows, frame.pixel_bytes, x, y, finder.runs, finder.boxes, colours)
    regions = []
    for number in np.flatnonzero(finder.boxes[:, 4] >= min_area_px).tolist():
        left, top, right, bottom, _, first_x = finder.boxes[number].tolist()
        perimeter, area = trace_boundary(mask, first_x, top, _NO_POINTS)
        compactness = 4 * math.pi * area / max(perimeter, 1) ** 2
        features = (*colours[number].tolist(), area, perimeter, compactness)
        box = Box(left + x, top + y, right - left, bottom - top)
        regions.append(PaperRegion(number, box, features))
    return regions


@inlined
def _any_channel(flags: Pixels, pixel_bytes: int, out: Pixels) -> None:
    for x in range(len(out)):
        out[x] = flags[pixel_bytes * x] | flags[pixel_bytes * x + 1] | flags[pixel_bytes * x + 2]


@kernel
def _subtract(
    rows: Pixels,
    empty: Pixels,
    pixel_bytes: int,
    left: int,
    top: int,
    width: int,
    height: int,
    mask: Pixels,
) -> None:
    flags = np.empty(width * pixel_bytes, np.uint8)
    start = left * pixel_bytes
    for y in range(height):
        seen, bare = rows[top + y, start:], empty[top + y, start:]
        hits = np.uint8(0)
        for i in range(len(flags)):
            difference = np.uint8(max(seen[i], bare[i]) - min(seen[i], bare[i]))
            flags[i] = difference > np.uint8(THRESHOLD)
            hits = np.uint8(hits | flags[i])
        out = mask[y + 2, 2 : 2 + width]
        # A literal stride lets the compiler use interleaved vector loads.
        if not hits:
            for x in range(width):
                out[x] = 0
        elif pixel_bytes == 3:
            _any_channel(flags, 3, out)
        else:
            _any_channel(flags, 4, out)


@inlined
def _split_channels(pixels: Pixels, pixel_bytes: int, count: int, planes: Pixels) -> None:
    for x in range(count):
        planes[0, x] = pixels[pixel_bytes * x]
        planes[1, x] = pixels[pixel_bytes * x + 1]
        planes[2, x] = pixels[pixel_bytes * x + 2]


@kernel
def _colour_moments(
    rows: Pixels, pixel_bytes: int, left: int, top: int, runs: Ints, boxes: Ints, colours: Doubles
) -> None:
    """Mean and standard deviation of each region's chromaticity. Black counts as neutral."""
    planes = np.zeros((3, rows.shape[1] + 32), np.uint8)
    third, zero = np.float32(1 / 3), np.float32(0)
    for i in range(len(runs)):
        count = runs[i, 2] - runs[i, 1]
        pixels = rows[top + runs[i, 0], (left + runs[i, 1]) * pixel_bytes :]
        # Whole vectors, with the excess masked below, beat a scalar tail on runs this short.
        padded = (count + 31) & ~31
        if pixel_bytes == 3:
            _split_channels(pixels, 3, min(padded, len(pixels) // 3), planes)
        else:
            _split_channels(pixels, 4, min(padded, len(pixels) // 4), planes)
        # Sums are taken about neutral, which keeps single precision accurate.
        r1 = g1 = r2 = g2 = b2 = zero
        for x in range(padded):
            red, green = np.float32(planes[0, x]), np.float32(planes[1, x])
            total = red + green + np.float32(planes[2, x])
            counts = (np.int32(x) < np.int32(count)) & (total > zero)
            share = np.float32(1) / max(total, np.float32(1))
            r = red * share - third if counts else zero
            g = green * share - third if counts else zero
            r1 += r
            g1 += g
            r2 += r * r
            g2 += g * g
            b2 += (r + g) * (r + g)
        sums = colours[runs[i, 3]]
        sums[0] += r1
        sums[1] += g1
        sums[2] -= r1 + g1
        sums[3] += r2
        sums[4] += g2
        sums[5] += b2
    for region in range(len(boxes)):
        for channel in range(3):
            mean = colours[region, channel] / boxes[region, 4]
            variance = colours[region, 3 + channel] / boxes[region, 4] - mean * mean
            colours[region, channel] = mean + 1 / 3
            colours[region, 3 + channel] = math.sqrt(max(variance, 0.0))
