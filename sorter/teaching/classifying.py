"""Verdicts on photo files, by the recipe in force."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sorter.core.errors import SorterError
from sorter.core.items import NO_ITEM, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Box, Cutout
from sorter.core.recipes import have_one_shape
from sorter.teaching.photo_items import Cutter, each_file
from sorter.teaching.recipes import Recipes


class Answer(NamedTuple):
    file: Path
    verdict: Verdict | SorterError  # or why the file could not be read
    box: Box | None = None  # where the item lies, if each was asked for
    note: str | None = None  # how the recipe was adapted to the photo
    cutout: Cutout | None = None


def classify_files(
    data: Path, files: Iterable[Path], title: str | None = None, each_item: bool = False
) -> Iterator[Answer]:
    recipes = Recipes(data)
    key = recipes.store.find(title)
    manifest, belt = recipes.store.peek(key)
    if each_item and manifest.method is Method.PAPER:
        raise SorterError("the paper's method takes one item a photo, so --each needs another")
    cutter, taught_px = Cutter(manifest.method, belt), manifest.examples[0].frame_size_px
    programs = {True: recipes.program(key, taught_px)}
    is_one_item = programs[True].goods.is_one_item or (lambda _: False)

    def cut(file: Path) -> Sequence[tuple[Cutout, Box | None]]:
        if each_item:
            return cutter.cut_each(file, is_one_item)
        return [(cutout, None)] if (cutout := cutter.cut(file)) else []

    for file, found in each_file(cut, files):
        if isinstance(found, SorterError) or not found:
            yield Answer(file, found if isinstance(found, SorterError) else NO_ITEM)
            continue
        for cutout, box in found:
            fits = have_one_shape([taught_px, cutout.frame_size_px])
            if fits not in programs:
                programs[fits] = recipes.program(key, cutout.frame_size_px)
            verdict = programs[fits].decider.decide([cutout])[0]
            yield Answer(file, verdict, box, programs[fits].note, cutout)
