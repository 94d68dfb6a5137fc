"""Groups of unknown items, each with a proposed label. Only what a person confirms is taught."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.core.errors import SorterError
from sorter.core.items import Reason
from sorter.core.pictures import Floats
from sorter.history.search import WEIGHTS, Collection
from sorter.recognition import ranking
from sorter.recognition.features import describe
from sorter.recognition.mknn import Mknn
from sorter.store.history import reading, schema
from sorter.store.manifest import Manifest
from sorter.store.photos import clean_name
from sorter.teaching.following import examples_of, taught_items
from sorter.teaching.recipes import Recipes
from sorter.teaching.report import TeachingReport

MOST_UNKNOWN = 300
_UNKNOWN = Reason.UNKNOWN, Reason.FLAWED, Reason.AMBIGUOUS, Reason.UNTAUGHT
_MOST_VOTERS = 2000
_STRANGE = 2.0  # times the usual distance between neighbours of one class


class Group(NamedTuple):
    ids: list[int]
    label: str | None  # None while nothing is labelled
    confidence: float  # the proposal's mean share of the votes, over the group
    looks_new: bool  # MKNN always names a class, however far away it is


def for_voting(features: Floats) -> Floats:
    """Scaled so that neighbours lie about 1 apart, beside which MKNN adds its 0.5."""
    scaled: Floats = features * np.sqrt(WEIGHTS / WEIGHTS.sum())
    return scaled


def propose(data: Path, collection: Collection) -> list[Group]:
    """The latest unknown items, largest group first."""
    recipes = Recipes(data)
    manifest = recipes.working(recipes.name_of(None))
    voters = _taught(recipes, manifest)
    with collection.current() as db:
        taught = taught_items(db, manifest).keys()  # they vote as examples, in the draft too
        waiting = set(reading.unlabelled_ids(db, _UNKNOWN, MOST_UNKNOWN)) - taught
        ids = np.intersect1d(list(waiting), collection.ids).astype(int)[::-1]
        unknown = collection.features(ids.tolist())
        labels = reading.confirmed_labels(db)
        others = np.intersect1d(list(labels.keys() - taught), collection.ids)
        stored = _spread(others.astype(int).tolist())
        voters += zip((labels[i] for i in stored), collection.features(stored), strict=True)
    groups = ranking.group(ranking.pack(unknown), WEIGHTS)
    if not voters or not groups:
        return [Group(ids[members].tolist(), None, 0.0, True) for members in groups]

    known = for_voting(np.array([features for _, features in voters]))
    mknn = Mknn(known, [label for label, _ in voters])
    usual = [
        mknn.decide(known[i], (known == known[i]).all(axis=1)).distance or 1.0
        for i in range(0, len(known), 1 + len(known) // 50)
    ]
    proposals = []
    for members in groups:
        votes: defaultdict[str, float] = defaultdict(float)
        asked = for_voting(unknown[members[:30]])
        for label, share in map(mknn.vote, asked):
            votes[label] += share / len(asked)
        label = max(votes, key=lambda name: votes[name])
        apart = np.median([mknn.decide(vector).distance or 0 for vector in asked])
        looks_new = bool(apart > _STRANGE * np.median(usual))
        proposals.append(Group(ids[members].tolist(), label, votes[label], looks_new))
    return proposals


def confirm(
    data: Path, ids: Sequence[int], label: str, activate: bool = True, recipe: str | None = None
) -> TeachingReport:
    """Teach these items as a class, old or new. They bear its name while that is in force."""
    label, ids = clean_name(label), list(dict.fromkeys(ids))
    if len(ids) > MOST_UNKNOWN:
        raise SorterError(f"at most {MOST_UNKNOWN} items can be confirmed at once")
    with schema.opened(data) as db:
        examples = examples_of(db, ids, label)
    return Recipes(data).add_examples(examples, activate, name=recipe, relabel=True)


def _taught(recipes: Recipes, manifest: Manifest) -> list[tuple[str, Floats]]:
    most, counts, newest = _MOST_VOTERS // max(1, len(manifest.labels)), Counter[str](), []
    for example in reversed(manifest.examples):
        counts[example.label] += 1
        if counts[example.label] <= most:
            newest.append(example)
    if not newest:
        return []
    with recipes.store.pictures() as read:
        return [(example.label, describe(example.cutout(read))) for example in newest]


def _spread(ids: list[int]) -> list[int]:
    return ids[:: 1 + len(ids) // _MOST_VOTERS]
