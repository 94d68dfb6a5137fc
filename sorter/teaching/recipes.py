"""Changing recipes, and making them ready for a line."""

import contextlib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.items import Example
from sorter.core.pictures import BeltReference, CameraLock
from sorter.core.recipes import (
    DEFAULT_NAME,
    MOST_CLASSES,
    MOST_EXAMPLES,
    ClassOptions,
    Recipe,
    have_one_shape,
)
from sorter.recognition.default_method import CombinedRecogniser
from sorter.recognition.program import Program, Shapes
from sorter.recognition.recogniser import (
    MODEL_VERSION,
    Recogniser,
    Training,
    train,
)
from sorter.store.manifest import Manifest
from sorter.store.photos import clean_name
from sorter.store.recipes import Key, RecipeStore
from sorter.teaching.report import TeachingReport, report_on

NO_SIZE = "size is ignored, because the recipe was taught from pictures of another shape"


class Recipes:
    """Every change trains first and then saves a new version, so a failure changes nothing."""

    def __init__(self, data: Path) -> None:
        self.store = RecipeStore(data)

    def save(
        self, recipe: Recipe, note: str, activate: bool = True, after: Key | None = None
    ) -> TeachingReport:
        if len(recipe.examples) > MOST_EXAMPLES or len(recipe.counts) > MOST_CLASSES:
            raise SorterError(
                f"a recipe holds at most {MOST_EXAMPLES} examples of {MOST_CLASSES} classes"
            )
        training = _trained(recipe, recipe.size_applies)
        held_out = training.held_out()
        recipe = self.store.save(recipe, note, activate, after)
        self._keep(recipe, recipe.size_applies, training.recogniser)
        return report_on(recipe, held_out)

    def change(
        self, edit: Callable[[Recipe], Recipe], note: str, activate: bool = True
    ) -> TeachingReport:
        key = self.store.find(None)
        return self.save(edit(self.store.load(key)), note, activate, after=key)

    def change_class(
        self, label: str, edit: Callable[[ClassOptions], ClassOptions], activate: bool = True
    ) -> TeachingReport:
        def changed(recipe: Recipe) -> Recipe:
            if label not in recipe.counts:
                raise SorterError(f"{recipe.title} has no class {label!r}")
            return replace(
                recipe, options={**recipe.options, label: edit(recipe.options_of(label))}
            )

        return self.change(changed, f"set {label}"[:200], activate)

    def add_examples(
        self,
        examples: Sequence[Example],
        activate: bool = True,
        belt: BeltReference | None = None,
        camera: CameraLock | None = None,
        name: str | None = None,
        relabel: bool = False,
    ) -> TeachingReport:
        """To the recipe in force, or the latest of another name, or else a new one.

        With `relabel`, what was taught of the same specimens before is taken out.
        """
        if not examples:
            raise SorterError("there are no examples to learn from")
        note = f"added {len(examples)} of {', '.join(sorted({e.label for e in examples}))}"[:200]

        def add(recipe: Recipe) -> Recipe:
            if camera and (problem := camera_problem(recipe.camera, camera)):
                raise SorterError(problem)
            stale = {example.specimen for example in examples} if relabel else set()
            return replace(
                recipe,
                examples=(*(e for e in recipe.examples if e.specimen not in stale), *examples),
                belt=recipe.belt or belt,
                camera=recipe.camera or camera,
            )

        active = self.store.active()
        if active and name in (None, active[0]):
            return self.change(add, note, activate)
        name = clean_name(name or DEFAULT_NAME)
        is_known = self.store.latest(name) is not None
        base = self.store.load(self.store.find(name)) if is_known else Recipe(name, ())
        return self.save(add(base), note, activate)

    def remove(
        self, numbers: Collection[int], labels: Collection[str], activate: bool = True
    ) -> TeachingReport:
        """Examples are numbered from 1, as on the contact sheet."""
        labels = {clean_name(label) for label in labels}

        def without(recipe: Recipe) -> Recipe:
            missing = [f"class {label!r}" for label in labels if label not in recipe.counts]
            missing += [f"example {n}" for n in numbers if not 1 <= n <= len(recipe.examples)]
            if missing:
                raise SorterError(f"{recipe.title} has no {missing[0]}")
            numbered = enumerate(recipe.examples, 1)
            kept = tuple(e for n, e in numbered if n not in numbers and e.label not in labels)
            if len(kept) == len(recipe.examples):
                raise SorterError("name an example or a class to remove")
            return replace(recipe, examples=kept)

        return self.change(without, "removed examples", activate)

    def report(self, key: Key) -> TeachingReport:
        recipe = self.store.load(key)
        return report_on(
            recipe, _trained(replace(recipe, belt=None), recipe.size_applies).held_out()
        )

    def program(
        self, key: Key, frame_size_px: tuple[int, int] | None, may_use_size: bool = True
    ) -> Program:
        """The recipe adapted to frames of this size; with None, as it was taught."""
        manifest, belt = self.store.peek(key)
        sizes = {example.frame_size_px for example in manifest.examples}
        taught_size = may_use_size and manifest.use_size and have_one_shape(sizes)
        use_size = taught_size and (not frame_size_px or have_one_shape([*sizes, frame_size_px]))
        title = f"{key[0]}@{key[1]}"
        recogniser, shapes = self._kept(title, use_size, manifest) or self._train(key, use_size)
        note = NO_SIZE if taught_size and not use_size else None
        return Program(
            title,
            recogniser,
            manifest.routes,
            belt,
            shapes,
            manifest.camera,
            note,
            manifest.options,
        )

    def active_program(self, frame_size_px: tuple[int, int] | None) -> Program | None:
        key = self.store.active()
        return key and self.program(key, frame_size_px)

    def _train(self, key: Key, use_size: bool) -> tuple[Recogniser, Shapes]:
        recipe = self.store.load(key)
        recogniser = _trained(recipe, use_size).recogniser
        return recogniser, self._keep(recipe, use_size, recogniser)

    def _keep(self, recipe: Recipe, use_size: bool, recogniser: Recogniser) -> Shapes:
        shapes = Shapes.of(recipe.examples, use_size)
        if isinstance(recogniser, CombinedRecogniser):
            data = json.dumps(shapes).encode() + b"\n" + recogniser.to_bytes()
            self.store.keep_model(_model_key(recipe.title, use_size), data)
        return shapes

    def _kept(
        self, title: str, use_size: bool, manifest: Manifest
    ) -> tuple[Recogniser, Shapes] | None:
        if data := self.store.model(_model_key(title, use_size)):
            with contextlib.suppress(ValueError, EOFError):  # damaged: train again
                shapes, _, arrays = data.partition(b"\n")
                recogniser = CombinedRecogniser.from_bytes(
                    arrays, manifest.strictness, manifest.options
                )
                return recogniser, Shapes(*json.loads(shapes))
        return None


def camera_problem(taught: CameraLock | None, now: CameraLock | None) -> str | None:
    """Another camera or sensor mode sees other colours or another stretch of belt."""
    if not (taught and now) or (taught.model, taught.sensor_size_px) == (
        now.model,
        now.sensor_size_px,
    ):
        return None
    then, here = (
        f"{c.model} in mode {c.sensor_size_px[0]}x{c.sensor_size_px[1]}" for c in (taught, now)
    )
    return f"the recipe was taught with {then}, but the camera is {here}; start a new recipe"


def _trained(recipe: Recipe, use_size: bool) -> Training:
    options = recipe.method, recipe.strictness, use_size
    return train(
        recipe.examples, *options, for_belt=recipe.belt is not None, options=recipe.options
    )


def _model_key(title: str, use_size: bool) -> str:
    return f"{MODEL_VERSION} {use_size} {title}"
