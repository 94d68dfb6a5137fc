"""Items of the history that are taught, and keeping their labels in step with the recipe."""

import logging
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.items import Example
from sorter.store.history import reading, schema, writing
from sorter.store.history.renaming import rename_class
from sorter.store.manifest import Manifest

log = logging.getLogger(__name__)


def examples_of(db: sqlite3.Connection, ids: Iterable[int], label: str) -> list[Example]:
    examples, identity = [], _identity(db)
    for number in ids:
        if (cutout := reading.cutout(db, number)) is None:
            raise SorterError(f"there is no picture of item {number}")
        examples.append(Example(label, f"item {number} of history {identity}", cutout))
    return examples


def taught_items(db: sqlite3.Connection, manifest: Manifest) -> dict[int, str]:
    """The class of each item of this history that the recipe holds."""
    pattern = re.compile(rf"item (\d{{1,15}}) of history {_identity(db)}")
    found = ((pattern.fullmatch(e.specimen), e.label) for e in manifest.examples)
    return {int(match[1]): label for match, label in found if match}


def follow_in_history(data: Path, before: Manifest, after: Manifest) -> None:
    """Another version of a recipe is in force. A history that cannot follow does not undo that."""
    if not (data / schema.FILE_NAME).exists():
        return
    try:
        for old, new, _ in after.renames_since(before) if after.examples else ():
            rename_class(data, after.name, old, new)
        with schema.opened(data) as db:
            were, are = taught_items(db, before), taught_items(db, after)
            if gone := list(were.keys() - are.keys()):
                writing.clear_confirmed(db, gone)
            by_label = defaultdict(list)
            for number, label in are.items() - were.items():
                by_label[label].append(number)
            for label, ids in by_label.items():
                writing.confirm(db, ids, label)
    except (SorterError, OSError) as error:
        log.warning("The history's labels could not follow the recipe: %s", error)


def _identity(db: sqlite3.Connection) -> int:
    return schema.mark(db, "identity") % 10**6
