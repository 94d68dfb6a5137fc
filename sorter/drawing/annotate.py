"""Frames with each item's outline and decision drawn on."""

import zlib
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from sorter.core.items import Spot
from sorter.core.pictures import Cutout, Pixels
from sorter.drawing.lettering import font
from sorter.line.views import Outline
from sorter.recognition.size import moments

_UNDECIDED = "#ffffff"
_REJECTED = "#ff6b6b"
_CLASS_COLOURS = ("#6ee7a8", "#7dd3fc", "#fde047", "#d8b4fe", "#5eead4", "#bef264", "#a5b4fc")
_INK = "#10151c"
_FLAW, _FLAW_PICTURE_PX = "#ff00d4", 288
_LONGEST_TAG = 40


def with_flaws(cutout: Cutout, flaws: Sequence[Spot]) -> Image.Image:
    """The item, with a ring round each flaw."""
    zoom = max(1, _FLAW_PICTURE_PX // max(cutout.mask.shape)) if flaws else 1
    picture = Image.fromarray(cutout.rgb).resize([zoom * side for side in cutout.mask.shape[::-1]])
    _, x, y, *_ = moments(cutout.mask)
    pen = ImageDraw.Draw(picture)
    _ring(pen, zoom * (x + 0.5), zoom * (y + 0.5), flaws, zoom / cutout.scale, 3)
    return picture


def _ring(
    pen: ImageDraw.ImageDraw, x: float, y: float, flaws: Sequence[Spot], zoom: float, width_px: int
) -> None:
    for dx, dy, radius in flaws:
        pen.circle((x + zoom * dx, y + zoom * dy), zoom * radius + width_px, None, _FLAW, width_px)


def _centre(points: Sequence[tuple[int, int]]) -> tuple[float, float]:
    sums = cv2.moments(np.array(points, np.int32))
    return (sums["m10"] / sums["m00"], sums["m01"] / sums["m00"]) if sums["m00"] else points[0]


def draw(frame_rgb: Pixels, outlines: Iterable[Outline]) -> Image.Image:
    picture = Image.fromarray(frame_rgb)
    pen = ImageDraw.Draw(picture)
    unit_px = max(1, round(picture.width / 320))
    tags = []
    for outline in outlines:
        verdict = outline.verdict
        if verdict is None:
            colour = _UNDECIDED
        elif verdict.label is None:
            colour = _REJECTED
            tags.append((outline, f"reject: {verdict.reason}", colour))
        else:
            colour = _CLASS_COLOURS[zlib.crc32(verdict.label.encode()) % len(_CLASS_COLOURS)]
            tags.append((outline, verdict.label[:_LONGEST_TAG], colour))
        if verdict and verdict.flaws:
            x, y = _centre(outline.points)
            _ring(pen, x, y, verdict.flaws, 1, unit_px)
        pen.line([*outline.points, *outline.points[:1]], colour, unit_px, joint="curve")

    letters, pad_px = font(max(11, 7 * unit_px)), 2 * unit_px
    for outline, text, colour in tags:
        width, height = pen.textlength(text, letters) + 2 * pad_px, letters.size + 2 * pad_px
        box = outline.box
        left = max(0, min(box.x + (box.width - width) / 2, picture.width - width))
        top = max(0, box.y - height - pad_px)
        pen.rounded_rectangle((left, top, left + width, top + height), pad_px, colour)
        pen.text((left + width / 2, top + height / 2), text, _INK, letters, anchor="mm")
    return picture
