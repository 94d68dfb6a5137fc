"""Frames with each item's outline and decision drawn on."""

import zlib
from collections.abc import Iterable

from PIL import Image, ImageDraw

from sorter.core.pictures import Pixels
from sorter.line.views import Outline
from sorter.station.lettering import font

_UNDECIDED = "#ffffff"
_REJECTED = "#ff6b6b"
_CLASS_COLOURS = ("#6ee7a8", "#7dd3fc", "#fde047", "#d8b4fe", "#5eead4", "#bef264", "#a5b4fc")
_INK = "#10151c"
_LONGEST_TAG = 40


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
