"""The numbers by which pictures are compared. All can be worked out again from the pictures."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sorter.store.database import transaction

Table = Literal["vectors", "scenes"]  # of items, and of indexed photos as a whole
Part = Literal["item", "scene"]
Stored = tuple[int, int, bytes]  # id, version and data

_AMONG = "id IN (SELECT value FROM json_each(?))"


def ids_after(db: sqlite3.Connection, table: Table, number: int) -> NDArray[np.int64]:
    text = db.execute(f"SELECT group_concat(id) FROM {table} WHERE id > ?", [number]).fetchone()[0]
    return np.sort(np.fromstring(text or "", np.int64, sep=","))


def stored(db: sqlite3.Connection, table: Table, ids: Sequence[int]) -> list[Stored]:
    query = f"SELECT * FROM {table} WHERE {_AMONG} ORDER BY id"
    return db.execute(query, [json.dumps(ids)]).fetchall()


def between(db: sqlite3.Connection, table: Table, first: int, last: int) -> list[Stored]:
    query = f"SELECT * FROM {table} WHERE id BETWEEN ? AND ? ORDER BY id"
    return db.execute(query, [first, last]).fetchall()


def all_there(db: sqlite3.Connection, ids: Sequence[int]) -> bool:
    found = db.execute(f"SELECT count(*) FROM vectors WHERE {_AMONG}", [json.dumps(ids)])
    return bool(found.fetchone()[0] == len(set(ids)))


def replace(
    db: sqlite3.Connection, table: Table, version: int, vectors: Mapping[int, bytes]
) -> None:
    with transaction(db):
        db.executemany(
            f"UPDATE {table} SET version = ?, data = ? WHERE id = ?",
            [(version, vector, number) for number, vector in vectors.items()],
        )


def embeddings(
    db: sqlite3.Connection, part: Part, model: str, ids: Sequence[int]
) -> dict[int, bytes]:
    query = f"SELECT id, {part} FROM embeddings WHERE {_AMONG} AND model = ? AND {part} NOT NULL"
    return dict(db.execute(query, [json.dumps(ids), model]))


def keep_embeddings(
    db: sqlite3.Connection, part: Part, model: str, vectors: Mapping[int, bytes]
) -> None:
    with transaction(db):
        for number, vector in vectors.items():
            db.execute("DELETE FROM embeddings WHERE id = ? AND model != ?", [number, model])
            db.execute(
                f"""INSERT INTO embeddings (id, model, {part}) SELECT id, ?, ? FROM vectors
                WHERE id = ? ON CONFLICT DO UPDATE SET {part} = excluded.{part}""",
                [model, vector, number],
            )
