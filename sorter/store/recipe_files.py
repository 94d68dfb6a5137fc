"""One recipe as one ZIP file, to carry to another machine."""

import hashlib
import zipfile
import zlib
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.recipes import Recipe
from sorter.store.atomic import replacing
from sorter.store.manifest import read_manifest, write_manifest

MOST_BYTES = 2**30  # unpacked, and again as pixels
_MOST_MEMBER_BYTES = 32 * 2**20
_MANIFEST = "recipe.json"


def export_recipe(recipe: Recipe, path: Path) -> None:
    text, pictures = write_manifest(recipe)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, text, zipfile.ZIP_DEFLATED)
        for name, png in pictures.items():
            archive.writestr(f"pictures/{name}.png", png)


def import_recipe(path: Path) -> Recipe:
    pixel_bytes = 0

    def picture(name: str) -> bytes:
        nonlocal pixel_bytes
        png = archive.read(f"pictures/{name}.png")
        if hashlib.sha256(png).hexdigest() != name:
            raise SorterError("a picture in it is damaged")
        pixel_bytes += 4 * int.from_bytes(png[16:20]) * int.from_bytes(png[20:24])  # PNG's header
        if pixel_bytes > MOST_BYTES:
            raise SorterError("its pictures are too large")
        return png

    try:
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()]
            if sum(sizes) > MOST_BYTES or max(sizes, default=0) > _MOST_MEMBER_BYTES:
                raise SorterError("too large to be a recipe")
            return read_manifest(archive.read(_MANIFEST)).to_recipe(picture)
    except SorterError as error:
        raise SorterError(f"{path}: {error}") from error
    except (zipfile.BadZipFile, KeyError, zlib.error, RuntimeError, EOFError) as error:
        raise SorterError(f"{path}: not an exported recipe ({error})") from error
