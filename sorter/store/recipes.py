"""Every version of every recipe, and which is in force. Versions are never changed or removed."""

import contextlib
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.pictures import BeltReference
from sorter.core.recipes import Recipe, RecipeVersion
from sorter.store.database import opened, transaction
from sorter.store.manifest import Manifest, read_manifest, write_manifest

_MIGRATIONS = (
    """
    CREATE TABLE pictures (hash TEXT PRIMARY KEY, png BLOB NOT NULL);
    CREATE TABLE versions (
        name TEXT NOT NULL, version INTEGER NOT NULL, saved TEXT NOT NULL, note TEXT NOT NULL,
        manifest TEXT NOT NULL, PRIMARY KEY (name, version));
    CREATE TABLE activations (id INTEGER PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL);
    CREATE TABLE models (key TEXT PRIMARY KEY, data BLOB NOT NULL)
    """,
)
_KEPT_MODELS = 8
Key = tuple[str, int]  # name and version


class RecipeStore:
    def __init__(self, data: Path) -> None:
        self.path = data / "recipes.sqlite"

    def active(self) -> Key | None:
        if not self.path.exists():
            return None
        with self._open() as db:
            return _active(db)

    def versions(self) -> list[RecipeVersion]:
        if not self.path.exists():
            return []
        with self._open() as db:
            active = _active(db)
            rows = db.execute("SELECT name, version, saved, note FROM versions ORDER BY 1, 2")
            return [
                RecipeVersion(n, v, saved, note, (n, v) == active) for n, v, saved, note in rows
            ]

    def find(self, title: str | None) -> Key:
        """NAME@VERSION, a name's latest version, or with None the active one."""
        if title is None:
            if (active := self.active()) is None:
                raise SorterError("nothing is taught yet; start with `sorter teach`")
            return active
        versions = self.versions()
        found = [v for v in versions if v.title == title] or [
            v for v in versions if v.name == title
        ]
        if not found:
            raise SorterError(f"there is no recipe {title!r}; see `sorter recipe list`")
        return found[-1].name, found[-1].version

    def latest(self, name: str) -> Manifest | None:
        found = [version for version in self.versions() if version.name == name]
        return self.peek((name, found[-1].version))[0] if found else None

    def load(self, key: Key) -> Recipe:
        with self._open() as db:
            return _manifest(db, key).to_recipe(_picture_reader(db), key[1])

    def peek(self, key: Key) -> tuple[Manifest, BeltReference | None]:
        """All but the examples' pictures, which are slow to read."""
        with self._open() as db:
            manifest = _manifest(db, key)
            return manifest, manifest.belt_reference(_picture_reader(db))

    def save(self, recipe: Recipe, note: str, activate: bool, after: Key | None = None) -> Recipe:
        """Store a new version. With `after`, only if that one is still in force."""
        text, pictures = write_manifest(recipe)
        saved = datetime.now(UTC).isoformat(timespec="seconds")
        with self._open() as db, transaction(db):
            if after is not None and _active(db) != after:
                raise SorterError("someone else changed the recipe meanwhile; try again")
            latest = db.execute("SELECT max(version) FROM versions WHERE name = ?", [recipe.name])
            key = recipe.name, (latest.fetchone()[0] or 0) + 1
            db.executemany("INSERT OR IGNORE INTO pictures VALUES (?, ?)", pictures.items())
            db.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?)", [*key, saved, note, text])
            if activate:
                _activate(db, key)
        return replace(recipe, version=key[1])

    def activate(self, key: Key) -> None:
        with self._open() as db, transaction(db):
            _manifest(db, key)
            _activate(db, key)

    def roll_back(self) -> Key:
        """Undo the last activation."""
        self.find(None)
        with self._open() as db, transaction(db):
            db.execute("DELETE FROM activations WHERE id = (SELECT max(id) FROM activations)")
            if (key := _active(db)) is None:
                raise SorterError("no earlier recipe has been in force")
            return key

    def model(self, key: str) -> bytes | None:
        with self._open() as db:
            row = db.execute("SELECT data FROM models WHERE key = ?", [key]).fetchone()
            return row and bytes(row[0])

    def keep_model(self, key: str, data: bytes) -> None:
        """Only saves time, so a full or read-only disk is no error."""
        with contextlib.suppress(SorterError), self._open() as db, transaction(db):
            newest = db.execute(
                "INSERT OR REPLACE INTO models VALUES (?, ?)", [key, data]
            ).lastrowid
            db.execute("DELETE FROM models WHERE rowid <= ? - ?", [newest, _KEPT_MODELS])

    def _open(self) -> AbstractContextManager[sqlite3.Connection]:
        return opened(self.path, _MIGRATIONS, "PRAGMA synchronous = EXTRA")


def _active(db: sqlite3.Connection) -> Key | None:
    key: Key | None = db.execute(
        "SELECT name, version FROM activations ORDER BY id DESC"
    ).fetchone()
    return key


def _activate(db: sqlite3.Connection, key: Key) -> None:
    if _active(db) != key:
        db.execute("INSERT INTO activations (name, version) VALUES (?, ?)", key)


def _manifest(db: sqlite3.Connection, key: Key) -> Manifest:
    row = db.execute("SELECT manifest FROM versions WHERE name = ? AND version = ?", key).fetchone()
    if row is None:
        raise SorterError(f"there is no recipe {key[0]}@{key[1]}")
    return read_manifest(row[0])


def _picture_reader(db: sqlite3.Connection) -> Callable[[str], bytes]:
    def read(name: str) -> bytes:
        row = db.execute("SELECT png FROM pictures WHERE hash = ?", [name]).fetchone()
        if row is None:
            raise SorterError("a picture of the recipe is missing")
        return bytes(row[0])

    return read
