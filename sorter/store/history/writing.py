"""Adding to the history, and keeping it under its cap."""

import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sorter.store.database import transaction
from sorter.store.history.schema import (
    COLUMNS,
    FILE_NAME,
    SIZE_STEP,
    UNSIZED,
    Row,
    mark,
    recipe_name,
)

_INSERT = f"INSERT INTO items VALUES (NULL{', ?' * (len(COLUMNS) - 1)})"
_PRUNED_AT_ONCE = 100
_ROW_BYTES = 250  # about, with its indexes
ADD_TO_TOTAL = """ON CONFLICT DO UPDATE SET count = count + excluded.count,
    length_mm = length_mm + excluded.length_mm, width_mm = width_mm + excluded.width_mm"""
_UNPROTECTED = "confirmed IS NULL AND file IS NULL"


class Picture(NamedTuple):
    scale: float
    frame_size_px: tuple[int, int]
    png: bytes
    vector_version: int
    vector: bytes


class Entry(NamedTuple):
    row: Row
    picture: Picture | None


def add(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    """All or nothing. A file that was indexed before is replaced, and keeps its label."""
    with transaction(db):
        for row, picture in entries:
            values = {column: getattr(row, column) for column in COLUMNS[1:]}
            if row.file is not None:
                old = "SELECT id, confirmed FROM items WHERE file = ?"
                for number, confirmed in db.execute(old, [row.file]).fetchall():
                    values["confirmed"] = row.confirmed or confirmed
                    _delete(db, [number], "items", "pictures", "vectors")
            number = db.execute(_INSERT, list(values.values())).lastrowid
            db.execute(
                """INSERT INTO hours VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET last_id = excluded.last_id""",
                [int(row.time // 3600), number, number],
            )
            if row.file is None:
                _total(db, row)
            if picture:
                scale, frame_size_px, png, version, vector = picture
                db.execute(
                    "INSERT INTO pictures VALUES (?, ?, ?, ?, ?)",
                    [number, scale, *frame_size_px, png],
                )
                db.execute("INSERT INTO vectors VALUES (?, ?, ?)", [number, version, vector])


def confirm(db: sqlite3.Connection, ids: Sequence[int], label: str) -> None:
    with transaction(db):
        db.executemany("UPDATE items SET confirmed = ? WHERE id = ?", [(label, i) for i in ids])


def clear_confirmed(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """They read as the line decided again."""
    with transaction(db):
        db.executemany("UPDATE items SET confirmed = NULL WHERE id = ?", [[i] for i in ids])


def replace_vectors(db: sqlite3.Connection, version: int, vectors: dict[int, bytes]) -> None:
    with transaction(db):
        db.executemany(
            "UPDATE vectors SET version = ?, data = ? WHERE id = ?",
            [(version, vector, number) for number, vector in vectors.items()],
        )


def used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def prune(db: sqlite3.Connection, most_bytes: float, budget_s: float = 1.0) -> None:
    """Old pictures go first. Rows go once they would fill half the cap by themselves.

    Totals, indexed pictures and whatever a person labelled stay.
    """
    deadline_s = time.monotonic() + budget_s
    while used_bytes(db) > most_bytes and time.monotonic() < deadline_s:
        newest = db.execute("SELECT max(id) FROM items").fetchone()[0] or 0
        pictures_to, items_to = mark(db, "pictures"), mark(db, "items")
        has_many_rows = (newest - items_to) * _ROW_BYTES > most_bytes / 2
        if pictures_to > items_to and (has_many_rows or pictures_to >= newest):
            _prune(db, "items", pictures_to, "items")
        elif pictures_to < newest:
            _prune(db, "pictures", newest, "pictures", "vectors")
        else:
            break
    # Freed pages are used again, so only a lowered cap leaves many to give back.
    if db.execute("PRAGMA freelist_count").fetchone()[0] * 4096 > most_bytes / 10:
        db.executescript("PRAGMA incremental_vacuum(2000)")


def set_aside(data: Path) -> Path:
    """Keep a damaged history under another name, so that a new one can start."""
    kept = data / f"damaged-{datetime.now():%Y%m%d-%H%M%S-%f}-{FILE_NAME}"
    for suffix in ("-wal", "-shm", ""):
        if (file := data / (FILE_NAME + suffix)).exists():
            file.rename(f"{kept}{suffix}")
    return kept


def _prune(db: sqlite3.Connection, name: str, most_id: int, *tables: str) -> None:
    with transaction(db):
        rows = db.execute(
            f"SELECT id, {_UNPROTECTED} FROM items WHERE id > ? AND id <= ? ORDER BY id LIMIT ?",
            [mark(db, name), most_id, _PRUNED_AT_ONCE],
        ).fetchall()
        _delete(db, [number for number, may_go in rows if may_go], *tables)
        db.execute(
            "UPDATE marks SET value = ? WHERE name = ?", [rows[-1][0] if rows else most_id, name]
        )


def _delete(db: sqlite3.Connection, ids: Sequence[int], *tables: str) -> None:
    for table in tables:
        db.executemany(f"DELETE FROM {table} WHERE id = ?", [[number] for number in ids])


def _total(db: sqlite3.Connection, row: Row) -> None:
    length_mm, width_mm = row.size.length_mm or 0, row.size.width_mm or 0
    is_sized = length_mm > 0 and row.label is not None
    step = math.floor(math.log(length_mm, SIZE_STEP)) if is_sized else UNSIZED
    hour = f"{datetime.fromtimestamp(row.time):%Y-%m-%d %H}"
    names = [
        name or "" for name in (row.lot, row.label, row.reason, row.outcome, row.bin, row.grade)
    ]
    db.execute(
        f"INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?) {ADD_TO_TOTAL}",
        [hour, *names, bool(row.is_ejected), step, length_mm, width_mm, recipe_name(row.recipe)],
    )
