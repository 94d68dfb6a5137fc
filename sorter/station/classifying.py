"""One verdict for each photo file, by the recipe in force."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.items import Verdict
from sorter.core.pictures import Cutout
from sorter.core.recipes import have_one_shape
from sorter.recognition.program import Program
from sorter.recognition.recogniser import NO_ITEM
from sorter.station.photo_items import Cutter, each_file
from sorter.station.recipes import Recipes


def classify_files(
    data: Path, files: Iterable[Path], title: str | None = None
) -> Iterator[tuple[Path, Verdict | SorterError, str | None]]:
    """Each file, its verdict or why it could not be read, and how the recipe was adapted to it."""
    recipes = Recipes(data)
    key = recipes.store.find(title)
    manifest, belt = recipes.store.peek(key)
    taught_px = manifest.examples[0].frame_size_px
    programs: dict[bool, Program] = {}
    for file, cutout in each_file(Cutter(manifest.method, belt).cut, files):
        if not isinstance(cutout, Cutout):
            yield file, cutout or NO_ITEM, None
            continue
        fits = have_one_shape([taught_px, cutout.frame_size_px])
        if fits not in programs:
            programs[fits] = recipes.program(key, cutout.frame_size_px)
        yield file, programs[fits].decider.decide([cutout])[0], programs[fits].note
