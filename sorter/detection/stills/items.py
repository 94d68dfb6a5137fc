"""The things in one photo, each cut out as it would be on the belt."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.pictures import Box, Cutout, Pixels
from sorter.detection import outline
from sorter.detection.regions import MARGIN, RegionFinder, blank_mask, paint_region
from sorter.detection.splitting import split
from sorter.detection.stills.backdrop import Backdrop, reduced
from sorter.detection.stills.evidence import item_mask

MOST_ITEMS = 256
_LEAST_AREA = 24  # in cells, which are the pixels of the reduced photo
_LEAST_RADIUS = 2.5
_SCRAP = 0.1  # of the usual item's area
_ALIKE = 2.5  # between the areas of two items of one class
_ROUNDED = 0.93  # of its convex hull


class Found(NamedTuple):
    cutout: Cutout
    box: Box  # of the cut-out, in the photo's pixels


class PhotoItems:
    def __init__(self, rgb: Pixels, backdrop: Backdrop | None = None) -> None:
        self._rgb, photo = rgb, reduced(rgb)
        self._rows, self._columns = photo.shape[1:]
        self._solid = blank_mask(self._rows, self._columns)
        inside = np.s_[MARGIN : MARGIN + self._rows, MARGIN : MARGIN + self._columns]
        bare = backdrop.lit_like(photo) if backdrop else None
        self._solid[inside] = item_mask(photo, bare, backdrop is not None and backdrop.is_fixed)
        self._filled, self._regions = self._solid.copy(), RegionFinder(self._solid.shape)
        self._regions.fill(self._filled)
        self._regions.find(self._filled)
        left, top, right, bottom, area, _ = self._regions.boxes.T
        # Rails and table edges are long and thin; of two plump things the larger is meant.
        plumpness = np.minimum(area / np.maximum(right - left, bottom - top) ** 2, 0.25)
        merit = np.where(area >= _LEAST_AREA, area * plumpness, 0)
        self._ranked: list[int] = np.argsort(-merit)[: np.count_nonzero(merit)][
            :MOST_ITEMS
        ].tolist()

    def main(self) -> Found | None:
        return self._cut_out(self._mask_of(self._ranked[0])) if self._ranked else None

    def wholes(self, most: int) -> list[Found]:
        """Every thing, scraps too, with none parted."""
        return [self._cut_out(self._mask_of(region)) for region in self._ranked[:most]]

    def each(self, is_one_item: Callable[[Cutout], bool] | None = None) -> list[Found]:
        """Every thing that is more than a scrap, with those that touch parted, in reading order."""
        masks = []
        for whole in map(self._mask_of, self._ranked):
            parts = self._parts(whole)
            is_one = len(parts) > 1 and is_one_item and is_one_item(self._cut_out(whole).cutout)
            masks += [whole] if is_one else parts
        areas = np.array([np.count_nonzero(mask) for mask in masks])
        usual = np.square(areas).sum() / max(areas.sum(), 1)
        found = [self._cut_out(m) for m, a in zip(masks, areas, strict=True) if a >= _SCRAP * usual]
        return sorted(found[:MOST_ITEMS], key=lambda one: (one.box.y, one.box.x))

    def of_one_class(self) -> list[Found]:
        """Several only where they are plainly several of a kind: whole, and of one size."""
        wholes = [mask for mask in map(self._mask_of, self._ranked) if self._is_in_view(mask)]
        masks = []
        for whole in wholes:
            parts = self._parts(whole)
            masks += parts if all(map(_is_rounded, parts)) else [whole]
        areas = [cv2.countNonZero(mask) for mask in masks]
        usual = float(np.median([a for a in areas if a >= _SCRAP * max(areas)] or [0]))
        alike = [
            m for m, a in zip(masks, areas, strict=True) if usual / _ALIKE < a < usual * _ALIKE
        ]
        # A pair that touches may be one item with a waist.
        is_pair = len(alike) == 2 and any(((w > 0) == (alike[0] | alike[1])).all() for w in wholes)
        if len(alike) < 2 or is_pair or 2 * sum(map(np.count_nonzero, alike)) < self._filled.sum():
            return [main] if (main := self.main()) else []
        return [self._cut_out(mask) for mask in alike[:MOST_ITEMS]]

    def _mask_of(self, region: int) -> Pixels:
        mask = np.zeros_like(self._filled)
        paint_region(self._regions.runs, region, mask)
        return mask

    def _is_in_view(self, mask: Pixels) -> bool:
        x, y, width, height = cv2.boundingRect(mask)
        return (
            min(x, y) > MARGIN
            and x + width < MARGIN + self._columns
            and y + height < MARGIN + self._rows
        )

    def _parts(self, mask: Pixels) -> list[Pixels]:
        solid = mask & self._solid
        parts, count = split(mask, solid, solid, _LEAST_RADIUS) or (mask, 1)
        return [(parts == number).view(np.uint8) for number in range(1, count + 1)]

    def _cut_out(self, mask: Pixels) -> Found:
        x, y, width, height = cv2.boundingRect(mask)
        rim = outline.RIM
        window = np.s_[y - rim : y + height + rim, x - rim : x + width + rim]
        rough = np.where(
            mask[window], np.uint8(outline.ITEM), self._filled[window] * np.uint8(outline.OTHER)
        )
        zoom_x, zoom_y = self._rgb.shape[1] / self._columns, self._rgb.shape[0] / self._rows
        left, top = round((x - rim - MARGIN) * zoom_x), round((y - rim - MARGIN) * zoom_y)
        right = round((x + width + rim - MARGIN) * zoom_x)
        bottom = round((y + height + rim - MARGIN) * zoom_y)
        cutout = outline.cut_out(self._rgb, Box(left, top, right - left, bottom - top), rough)
        height, width = (math.ceil(side * cutout.scale) for side in cutout.mask.shape)
        return Found(cutout, Box(max(left, 0), max(top, 0), width, height))


def _is_rounded(mask: Pixels) -> bool:
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    return cv2.contourArea(contour) >= _ROUNDED * cv2.contourArea(cv2.convexHull(contour))
