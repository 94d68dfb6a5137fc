"""Finds the items in a photo: first in an overview, and then each one in a close-up.

The constants were chosen by trial.
"""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from sorter.core.pictures import Box, Cutout, Ints, Pixels
from sorter.detection.background.backdrop import (
    backdrop_between,
    has_plain_border,
    lit_like,
    plain_backdrop,
)
from sorter.detection.background.grid import CELLS_PER_SMALLEST_ITEM, Bounds, Grid
from sorter.detection.finding import finder, outline
from sorter.detection.finding.blobs import Blob, clumps_of, find_blobs, joined
from sorter.detection.finding.completion import completed_mask
from sorter.detection.finding.resizing import shrunk

# The number of cells along the longer side of a picture that is given to the finder.
_SIDE_CELLS = 128  # as in its training scenes
_FINE_SIDE_CELLS = 256  # for a second overview, if the first shows nothing large
_MIN_SIDE_CELLS = 8
_LARGE_CELLS = 24  # the diameter from which a blob counts as large
# The finder sees each picture at several quarter turns, and at these sizes.
_OVERVIEW_ZOOMS = 1, 1
_CLOSE_UP_ZOOMS = 1, 1, 0.75, 0.5

_MIN_CONFIDENCE = 0.6  # lower than on a belt, since a photo nearly always shows an item
_CLOSE_UP_MARGIN = 0.15  # on each side, as a share of the item's length
# A small item may show only in part in the overview, so its close-up is so many times as wide.
_SMALL_ITEM_WIDENING = 1.25
_MIN_CLOSE_UP_PX = 96  # a smaller window would be enlarged to a blur
_FILLING_SHARE = 0.15  # of a photo's area; the mask of a larger item is completed by a watershed
_MIN_EDGE_CELL_PX = 1.5  # the edge is sought within one cell, so cells must be larger than pixels
_ASPECT_TOLERANCE = 0.03  # the share by which a photo's aspect ratio may differ from the belt's
_SCRAP_AREA_SHARE = 0.1  # of the usual item's area; anything smaller is a scrap
_MAX_AREA_RATIO = 2.5  # between an item and the usual one of its class
_MIN_SOLIDITY = 0.93  # area over that of the convex hull, from which a blob counts as rounded
_COMPACT_FILL = 0.25  # a blob that fills this share of the square on its length is not thin
_ITEM_RIM = np.ones((5, 5), np.uint8)


class Found(NamedTuple):
    """One item of a photo."""

    cutout: Cutout
    box: Box  # of the cut-out, in the photo's pixels


class _Segmentation(NamedTuple):
    """The finder's result for one part of the photo. Its blobs are measured in its own cells."""

    box: Box
    labels: Ints
    blobs: list[Blob]

    def mask(self, blobs: Sequence[Blob]) -> Pixels:
        return np.isin(self.labels, [blob.number for blob in blobs]).view(np.uint8)

    @property
    def cell_px(self) -> tuple[float, float]:
        """A cell's width and height."""
        return self.box.width / self.labels.shape[1], self.box.height / self.labels.shape[0]

    def in_photo(self, bounds: Bounds) -> Bounds:
        """Convert bounds from these cells to the photo's pixels."""
        left, top, right, bottom = np.multiply(bounds, self.cell_px * 2).tolist()
        return Bounds(left, top, right, bottom).moved(self.box.x, self.box.y)

    def mask_over(self, other: "_Segmentation", blobs: Sequence[Blob]) -> Pixels:
        """The mask of these blobs, in the cells of another segmentation."""
        zoom = np.divide(self.cell_px, other.cell_px)
        offset = np.subtract(self.box[:2], other.box[:2]) / other.cell_px + (zoom - 1) / 2
        move, size = np.column_stack([np.diag(zoom), offset]), other.labels.shape[::-1]
        return np.asarray(cv2.warpAffine(self.mask(blobs), move, size), np.uint8)


class PhotoItems:
    """The items in one photo. Blobs that touch form a clump, which may be one item or several.

    `bare_rgb` shows the belt with nothing on it. It is ignored if the photo was taken elsewhere.
    """

    def __init__(self, rgb: Pixels, bare_rgb: Pixels | None = None) -> None:
        self._rgb, self._photo = rgb, Image.fromarray(rgb)
        self._whole = Box(0, 0, *self._photo.size)
        self._bare = self._belt_model(bare_rgb)
        self._overview = self._segment(self._whole, _SIDE_CELLS)
        self._are_small = not any(blob.diameter > _LARGE_CELLS for blob in self._overview.blobs)
        if self._are_small:
            if self._bare.size == (1, 1):
                self._bare = self._backdrop_between_items()
            side_cells = min(_FINE_SIDE_CELLS, max(self._photo.size))
            if side_cells > _SIDE_CELLS:
                self._overview = self._segment(self._whole, side_cells)
        blobs = [blob for blob in self._overview.blobs if blob.confidence > _MIN_CONFIDENCE]
        self._clumps = sorted(clumps_of(blobs), key=lambda clump: -_prominence(joined(clump)))

    def main(self) -> Found | None:
        """Return the most prominent item, or None if the photo shows only backdrop."""
        return self._cut_out(self._clumps[0]) if self._clumps else None

    def each(self, is_one_item: Callable[[Cutout], bool] | None = None) -> list[Found]:
        """Return every item but scraps, in reading order.

        A clump is parted into its blobs, unless `is_one_item` says that it is a single item.
        """
        objects = []
        for clump in self._clumps:
            is_one = len(clump) > 1 and is_one_item and is_one_item(self._cut_out(clump).cutout)
            objects += [clump] if is_one else [[blob] for blob in clump]
        areas = np.array([joined(blobs).area for blobs in objects])
        # The mean is weighted by area, so that many scraps cannot lower it.
        usual_area = np.square(areas).sum() / max(areas.sum(), 1)
        found = map(self._cut_out, compress(objects, areas >= _SCRAP_AREA_SHARE * usual_area))
        return sorted(found, key=lambda one: (one.box.y, one.box.x))

    def of_one_class(self) -> list[Found]:
        """Return the items to teach from this photo.

        That is the main item alone, unless the photo plainly shows several: wholly in view, of
        about one size, and together at least half of all that was found.
        """
        objects = []
        for clump in self._clumps:
            is_parted = all(_is_rounded(self._overview.mask([blob])) for blob in clump)
            objects += [[blob] for blob in clump] if is_parted else [clump]
        wholes = [(blobs, joined(blobs).area) for blobs in objects if not joined(blobs).border]
        largest = max((area for _, area in wholes), default=0)
        usual = np.median(
            [area for _, area in wholes if area >= _SCRAP_AREA_SHARE * largest] or [0]
        )
        alike = [
            blobs
            for blobs, area in wholes
            if usual / _MAX_AREA_RATIO < area < usual * _MAX_AREA_RATIO
        ]
        # A pair that touches may be one item with a waist.
        is_pair = len(alike) == 2 and alike[0] + alike[1] in self._clumps
        is_most = 2 * sum(joined(t).area for t in alike) >= sum(joined(t).area for t in objects)
        if len(alike) < 2 or is_pair or not is_most:
            return [main] if (main := self.main()) else []
        return [self._cut_out(blobs) for blobs in alike]

    def _belt_model(self, bare_rgb: Pixels | None) -> Image.Image:
        """Return what the photo would show with no item in it. A plain backdrop is one pixel."""
        size, bare = _in_cells(self._whole, _FINE_SIDE_CELLS), None
        if bare_rgb is not None:
            height, width = bare_rgb.shape[:2]
            if abs(self._whole.width / self._whole.height * height / width - 1) < _ASPECT_TOLERANCE:
                bare = lit_like(
                    _planes(self._photo, size), _planes(Image.fromarray(bare_rgb), size)
                )
        if bare is None:
            overview = _planes(self._photo, _in_cells(self._whole, _SIDE_CELLS))
            bare = plain_backdrop(overview)[:, :1, :1]
        return Image.fromarray(np.dstack(list(bare)))

    def _backdrop_between_items(self) -> Image.Image:
        """A better belt model than a plain one, where small items leave much backdrop in view."""
        labels = self._overview.labels
        seen, plain = (_planes(one, labels.shape[::-1]) for one in (self._photo, self._bare))
        is_goods = np.asarray(cv2.dilate((labels > 0).view(np.uint8), _ITEM_RIM), np.uint8)
        bare = backdrop_between(seen, is_goods, plain).round().astype(np.uint8)
        return Image.fromarray(np.dstack(list(bare)))

    def _segment(
        self, box: Box, side_cells: int, zooms: Sequence[float] = _OVERVIEW_ZOOMS
    ) -> _Segmentation:
        """Run the finder on a part of the photo, once for each zoom, and average its logits."""
        size, (width, height) = _in_cells(box, side_cells), self._photo.size
        part = np.divide(
            (box.x, box.y, box.x + box.width, box.y + box.height), (width, height) * 2
        ).tolist()
        total = np.zeros((2, *size[::-1]), np.float32)
        for turns, zoom in enumerate(zooms):
            zoomed = _in_cells(box, round(zoom * side_cells))
            seen, bare = (
                np.ascontiguousarray(np.rot90(_planes(picture, zoomed, part), turns, (1, 2)))
                for picture in (self._photo, self._bare)
            )
            logits = finder.find(seen, bare, finder.SAME_LIGHT)
            total += [cv2.resize(np.rot90(plane, -turns), size) for plane in logits]
        total /= len(zooms)
        grid = Grid(Box(0, 0, *size), smallest_px=CELLS_PER_SMALLEST_ITEM)  # a cell for each pixel
        return _Segmentation(box, *find_blobs(finder.Logits(*total), grid, np.s_[:, :]))

    def _close_up(
        self, view: _Segmentation, blobs: Sequence[Blob]
    ) -> tuple[_Segmentation, Sequence[Blob]]:
        """Segment one object again, in cells that suit its size.

        Returns the close-up and the object's blobs in it, or the arguments if the two disagree.
        """
        bounds, (width, height) = view.in_photo(joined(blobs).bounds), self._photo.size
        length_px = max(bounds.width, bounds.height)
        widening = _SMALL_ITEM_WIDENING if self._are_small else 1
        side_px = max(widening * (1 + 2 * _CLOSE_UP_MARGIN) * length_px, _MIN_CLOSE_UP_PX)
        margin_px = (side_px - length_px) / 2
        left, top = max(int(bounds.left - margin_px), 0), max(int(bounds.top - margin_px), 0)
        right = min(math.ceil(bounds.right + margin_px), width)
        bottom = min(math.ceil(bounds.bottom + margin_px), height)
        box = Box(left, top, right - left, bottom - top)
        close = self._segment(box, round(widening * _SIDE_CELLS), _CLOSE_UP_ZOOMS)
        under = close.labels[view.mask_over(close, blobs) > 0]
        shared = np.bincount(under, minlength=close.labels.max() + 1)
        # The first segmentation may hold only a part of it, unless it was parted from neighbours.
        is_alone = not any(blob.clump for blob in blobs) or list(blobs) in clumps_of(view.blobs)
        groups = clumps_of(close.blobs) if is_alone else [[blob] for blob in close.blobs]
        same = []
        for group in groups:
            overlap, area = sum(shared[blob.number] for blob in group), joined(group).area
            if 2 * overlap > (min(area, len(under)) if is_alone else area):
                same += group
        is_agreed = 2 * sum(shared[blob.number] for blob in same) > len(under)
        return (close, same) if is_agreed else (view, blobs)

    def _completed(self, view: _Segmentation, blobs: Sequence[Blob]) -> _Segmentation | None:
        """Return a better mask, with the item labelled 1, if the item is large and has one."""
        size = _in_cells(self._whole, _FINE_SIDE_CELLS)
        whole = _Segmentation(self._whole, np.zeros(size[::-1], np.int32), [])
        mask = view.mask_over(whole, blobs)
        if mask.mean() < _FILLING_SHARE:
            return None
        rgb, bare_rgb = (np.dstack(list(_planes(one, size))) for one in (self._photo, self._bare))
        grown = completed_mask(rgb, bare_rgb, mask)
        return None if grown is None else whole._replace(labels=grown.astype(np.int32))

    def _cut_out(self, blobs: Sequence[Blob]) -> Found:
        """Return these blobs of the overview as one item, with its edge refined in a close-up."""
        is_whole_clump = list(blobs) in self._clumps
        view, blobs = self._close_up(self._overview, blobs)
        if view is not self._overview and joined(blobs).border:  # it is larger than it seemed
            view, blobs = self._close_up(view, blobs)
        labels, numbers = view.labels, [blob.number for blob in blobs]
        if is_whole_clump and (completed := self._completed(view, blobs)):
            view, labels, numbers = completed, completed.labels, [1]
        if (zoom := max(view.cell_px) / _MIN_EDGE_CELL_PX) < 1:
            size = [max(round(zoom * side), 1) for side in labels.shape[::-1]]
            coarse = np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))
            labels = coarse.copy() if np.isin(coarse, numbers).any() else labels
        rough, box = outline.rough_mask(labels, numbers, view.box)
        cutout = outline.cut_out(self._rgb, rough, box)
        height, width = (math.ceil(side * cutout.scale) for side in cutout.mask.shape)
        return Found(cutout, Box(max(box.x, 0), max(box.y, 0), width, height))


def find_item(rgb: Pixels, bare_rgb: Pixels | None = None) -> Cutout | None:
    """The main item. None if the photo shows only backdrop."""
    found = PhotoItems(rgb, bare_rgb).main()
    return found and found.cutout


def has_plain_backdrop(rgb: Pixels) -> bool:
    """Whether most of the photo's border is one colour."""
    photo = Image.fromarray(rgb)
    return has_plain_border(_planes(photo, _in_cells(Box(0, 0, *photo.size), _SIDE_CELLS)))


def whole_picture(rgb: Pixels) -> Cutout:
    """A picture with no backdrop to remove, as one item."""
    height, width = rgb.shape[:2]
    cutout = Cutout(np.array(rgb), np.ones((height, width), np.uint8), 1.0, (width, height))
    return shrunk(cutout, outline.LONGEST_SIDE_PX)


def _in_cells(box: Box, side_cells: int) -> tuple[int, int]:
    """Return the box's columns and rows, with `side_cells` along its longer side."""
    cell_px = max(box.width, box.height) / side_cells
    columns, rows = (max(round(px / cell_px), _MIN_SIDE_CELLS) for px in (box.width, box.height))
    return columns, rows


def _planes(
    picture: Image.Image, size: tuple[int, int], part: Sequence[float] = (0, 0, 1, 1)
) -> Pixels:
    """Return a part of a picture, resized, as planes of red, green and blue.

    `part` is the left, top, right and bottom edge, as shares of the picture's sides.
    """
    left, top, right, bottom = np.multiply(part, picture.size * 2).tolist()
    small = picture.resize(size, Image.Resampling.HAMMING, (left, top, right, bottom), 3.0)
    return np.array(cv2.split(np.asarray(small)), np.uint8)


def _prominence(blob: Blob) -> float:
    """Return its area, discounted if it is doubtful, or long and thin as a table's edge is."""
    fill = blob.area / max(blob.bounds.width, blob.bounds.height) ** 2
    return blob.area * min(fill, _COMPACT_FILL) * (2 * blob.confidence - 1) ** 2


def _is_rounded(mask: Pixels) -> bool:
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    return cv2.contourArea(contour) >= _MIN_SOLIDITY * cv2.contourArea(cv2.convexHull(contour))
