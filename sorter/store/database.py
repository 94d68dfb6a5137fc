"""Opening SQLite files, and bringing their schema up to date."""

import contextlib
import sqlite3
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.store.atomic import make_folder

_BUSY_S = 30


def connect(path: Path, migrations: Sequence[str], pragmas: str = "") -> sqlite3.Connection:
    """`migrations[n]` turns schema n into n + 1. The connection commits each statement."""
    make_folder(path.parent)
    if not path.exists():
        path.touch()
        if path.parent.stat().st_mode & stat.S_IWGRP:  # the service shares it with its operators
            with contextlib.suppress(OSError):
                path.chmod(0o660)
    db = sqlite3.connect(path, _BUSY_S, isolation_level=None, check_same_thread=False)
    try:
        if _version(db, path, migrations) < len(migrations):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with transaction(db):
                for migration in migrations[_version(db, path, migrations) :]:
                    for statement in migration.split(";"):
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(migrations)}")
        db.executescript(pragmas)
    except BaseException:
        db.close()
        raise
    return db


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield db


@contextlib.contextmanager
def opened(
    path: Path, migrations: Sequence[str], pragmas: str = ""
) -> Iterator[sqlite3.Connection]:
    """A connection for one job, whose errors name the file."""
    try:
        with contextlib.closing(connect(path, migrations, pragmas)) as db:
            yield db
    except sqlite3.Error as error:
        raise SorterError(f"{path}: {error}") from error


def _version(db: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise SorterError(
            f"{path}: written by a newer sorter (format {version}); upgrade to open it"
        )
    return version
