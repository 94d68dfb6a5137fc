"""The changes that can be made to a recipe. Each takes a manifest and gives another."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.plain import without_keys
from sorter.core.recipes import known_name
from sorter.core.routes import Route
from sorter.core.settings import Settings
from sorter.store.manifest import Manifest, Rename, StoredExample, StoredOptions
from sorter.store.photos import clean_name

_SEEN_ON_THE_BELT = re.compile(r"lesson \w+ item \d+|item \d+ of history \d+")
_MOST_WEIGHED = 200


def taught_class(manifest: Manifest, label: str) -> str:
    labels = manifest.labels
    if (label := known_name(clean_name(label), labels)) not in labels:
        listed = ", ".join(labels[:20]) or "none"
        raise SorterError(f"{manifest.name} has no class {label!r}; it has {listed}")
    return label


def add(manifest: Manifest, examples: Iterable[StoredExample], relabel: bool = False) -> Manifest:
    """With `relabel`, what was taught of the same specimens before is taken out."""
    labels, added = dict.fromkeys(manifest.labels), []
    for example in examples:
        labels[label := known_name(example.label, labels)] = None
        added.append(example.model_copy(update={"label": label}))
    stale = {example.specimen for example in added} if relabel else set()
    kept = (example for example in manifest.examples if example.specimen not in stale)
    return manifest.but(examples=(*kept, *added))


def replace_folder(manifest: Manifest, examples: Sequence[StoredExample]) -> Manifest:
    """What was added in other ways stays, and so do the names that classes were given since."""
    taught = set(manifest.labels)
    names = {label: label for label in {example.label for example in examples}}
    for old, new, _ in manifest.renames:
        names |= {label: new for label in names if names[label] == old and label not in taught}
    names = {label: known_name(new, taught) for label, new in names.items()}

    def stays(example: StoredExample) -> bool:
        if example.from_folder is None and example.label in names.values():
            return bool(_SEEN_ON_THE_BELT.fullmatch(example.specimen))
        return not example.from_folder

    kept = manifest.but(examples=tuple(filter(stays, manifest.examples)))
    return add(kept, (e.model_copy(update={"label": names[e.label]}) for e in examples))


def with_camera(manifest: Manifest, camera: CameraLock | None) -> Manifest:
    if problem := camera_problem(manifest.camera, camera):
        raise SorterError(problem)
    return manifest.but(camera=manifest.camera or camera)


def numbered(manifest: Manifest, numbers: Iterable[int]) -> set[str]:
    """The ids of examples that are numbered from 1, as on the contact sheet."""
    ids = set()
    for number in numbers:
        if not 1 <= number <= len(manifest.examples):
            raise SorterError(f"{manifest.name} has no example {number}")
        ids.add(manifest.examples[number - 1].id)
    return ids


def remove(manifest: Manifest, ids: Collection[str], labels: Iterable[str] = ()) -> Manifest:
    unwanted = {taught_class(manifest, label) for label in labels}
    _check_ids(manifest, ids, bool(unwanted))
    kept = (e for e in manifest.examples if e.label not in unwanted and e.id not in ids)
    return _without_lost_classes(manifest, tuple(kept))


def relabel(manifest: Manifest, ids: Collection[str], label: str) -> Manifest:
    _check_ids(manifest, ids)
    change = {"label": known_name(clean_name(label), manifest.labels)}
    moved = (e.model_copy(update=change) if e.id in ids else e for e in manifest.examples)
    return _without_lost_classes(manifest, tuple(moved))


def rename(manifest: Manifest, old: str, new: str, lines_routes: Sequence[Route] = ()) -> Manifest:
    """To the name of another class, this merges them, and that class's routes and options hold."""
    old = taught_class(manifest, old)
    others = [label for label in manifest.labels if label != old]
    if (new := known_name(clean_name(new), others)) == old:
        raise SorterError(f"the class is already called {old!r}")
    by_line = {route.label.casefold() for route in lines_routes}
    if new.casefold() not in by_line and not manifest.routes_of(old):
        own = [route for route in lines_routes if route.label.casefold() == old.casefold()]
        manifest = manifest.but(routes=(*manifest.routes, *_for_class(own, old)))
    elif new in others:
        manifest = manifest.but(routes=tuple(r for r in manifest.routes if r.label != old))
    step = Rename(old, new, new in others)
    return with_name(manifest, step).but(renames=(*manifest.renames, step))


def with_name(manifest: Manifest, step: Rename) -> Manifest:
    old, new, is_merge = step
    moved = () if is_merge and manifest.routes_of(new) else manifest.routes_of(old)
    lost = {old, new} if moved else {old}
    classes = dict(manifest.classes)
    if (own := classes.pop(old, None)) and not is_merge:
        classes[new] = own
    return manifest.but(
        examples=tuple(
            e.model_copy(update={"label": new}) if e.label == old else e for e in manifest.examples
        ),
        routes=(*(r for r in manifest.routes if r.label not in lost), *_for_class(moved, new)),
        classes=classes,
    )


def set_class(manifest: Manifest, label: str, **changes: Any) -> Manifest:
    label = taught_class(manifest, label)
    own = StoredOptions(**dict(manifest.classes.get(label, StoredOptions())) | changes)
    return manifest.but(classes=manifest.classes | {label: own})


def add_weights(manifest: Manifest, label: str, weighed: Iterable[tuple[float, float]]) -> Manifest:
    known = manifest.classes.get(taught_class(manifest, label), StoredOptions()).weighed
    return set_class(manifest, label, weighed=(*known, *weighed)[-_MOST_WEIGHED:])


def set_routes(manifest: Manifest, routes: Iterable[Route], line: Settings | None) -> Manifest:
    """They are checked against the classes and, where it is known, against the line."""
    spelt = [r.model_copy(update={"label": taught_class(manifest, r.label)}) for r in routes]
    if line and (problems := list(line.route_problems(spelt))):
        raise SorterError(without_keys("; ".join(problems)))
    return manifest.but(routes=tuple(spelt))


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


def _for_class(routes: Iterable[Route], label: str) -> list[Route]:
    return [route.model_copy(update={"label": label}) for route in routes]


def _check_ids(manifest: Manifest, ids: Collection[str], may_be_empty: bool = False) -> None:
    if not ids and not may_be_empty:
        raise SorterError("choose an example or a class")
    if set(ids) - {example.id for example in manifest.examples}:
        raise SorterError("someone has removed one of these examples meanwhile; look again")


def _without_lost_classes(manifest: Manifest, examples: tuple[StoredExample, ...]) -> Manifest:
    lost = set(manifest.labels) - {example.label for example in examples}
    return manifest.but(
        examples=examples,
        routes=tuple(route for route in manifest.routes if route.label not in lost),
        classes={label: own for label, own in manifest.classes.items() if label not in lost},
    )
