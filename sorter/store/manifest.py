"""A recipe as JSON beside PNG pictures named by their hash: the form both stored and exported."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, ValidationError

from sorter.core.errors import SorterError
from sorter.core.items import Example
from sorter.core.methods import Method
from sorter.core.pictures import BeltReference, Box, CameraLock
from sorter.core.recipes import MOST_EXAMPLES, MOST_STRICTNESS, ClassOptions, Recipe
from sorter.core.settings.base import Name, Section
from sorter.core.settings.routes import Route
from sorter.store.cutouts import cutout_from_png, cutout_to_png, from_png, to_png
from sorter.store.photos import clean_name

FORMAT = 2
_Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Side = Annotated[int, Field(gt=0, le=1_000_000)]
_Label = Annotated[Name, AfterValidator(clean_name)]


class _Example(Section):
    label: _Label
    specimen: str = Field(max_length=1000)
    picture: _Hash
    scale: float = Field(gt=0, le=1e6)
    frame_size_px: tuple[_Side, _Side]


class _Belt(Section):
    picture: _Hash
    frame_size_px: tuple[_Side, _Side]
    region: tuple[int, int, int, int]


class _Options(Section):
    is_bad: bool = False
    strictness: float = Field(0, ge=-MOST_STRICTNESS, le=MOST_STRICTNESS)
    weighed: tuple[tuple[PositiveFloat, PositiveFloat], ...] = Field((), max_length=1000)


class _Format(Section, extra="ignore"):
    format: int


class Manifest(Section):
    format: int
    name: _Label
    method: Method
    strictness: float = Field(ge=-MOST_STRICTNESS, le=MOST_STRICTNESS)
    use_size: bool
    routes: tuple[Route, ...]
    belt: _Belt | None
    camera: CameraLock | None
    examples: tuple[_Example, ...] = Field(min_length=1, max_length=MOST_EXAMPLES)
    classes: dict[_Label, _Options] = Field(default_factory=dict)  # from format 2 on

    @property
    def options(self) -> dict[str, ClassOptions]:
        return {label: ClassOptions(**dict(own)) for label, own in self.classes.items()}

    def to_recipe(self, picture: Callable[[str], bytes], version: int = 0) -> Recipe:
        examples = tuple(
            Example(
                e.label, e.specimen, cutout_from_png(picture(e.picture), e.scale, e.frame_size_px)
            )
            for e in self.examples
        )
        belt = self.belt_reference(picture)
        options = self.method, self.strictness, self.use_size, self.routes
        return Recipe(self.name, examples, *options, belt, self.camera, version, self.options)

    def belt_reference(self, picture: Callable[[str], bytes]) -> BeltReference | None:
        if (belt := self.belt) is None:
            return None
        return BeltReference(from_png(picture(belt.picture)), belt.frame_size_px, Box(*belt.region))


def read_manifest(text: str | bytes) -> Manifest:
    try:
        if (found := _Format.model_validate_json(text).format) > FORMAT:
            raise SorterError(
                f"the recipe has format {found}, from a newer sorter; upgrade to use it"
            )
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise SorterError(f"the recipe is damaged ({where}: {first['msg']})") from error


def write_manifest(recipe: Recipe) -> tuple[str, dict[str, bytes]]:
    """The JSON text, and the pictures it names."""
    pictures: dict[str, bytes] = {}

    def keep(png: bytes) -> str:
        name = hashlib.sha256(png).hexdigest()
        pictures[name] = png
        return name

    belt = recipe.belt
    manifest = Manifest(
        format=FORMAT,
        name=recipe.name,
        method=recipe.method,
        strictness=recipe.strictness,
        use_size=recipe.use_size,
        routes=recipe.routes,
        belt=belt
        and _Belt(
            picture=keep(to_png(belt.rgb)), frame_size_px=belt.frame_size_px, region=belt.region
        ),
        camera=recipe.camera,
        classes={
            label: _Options(**asdict(own))
            for label, own in recipe.options.items()
            if label in recipe.counts
        },
        examples=tuple(
            _Example(
                label=e.label,
                specimen=e.specimen,
                picture=keep(cutout_to_png(e.cutout)),
                scale=e.cutout.scale,
                frame_size_px=e.cutout.frame_size_px,
            )
            for e in recipe.examples
        ),
    )
    return manifest.model_dump_json(by_alias=True), pictures
