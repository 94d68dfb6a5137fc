"""Questions to the history."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sorter.core.pictures import Cutout
from sorter.store.cutouts import cutout_from_png
from sorter.store.history.schema import Row, mark

_NEWEST = 2**62


@dataclass(frozen=True, slots=True)
class Filter:
    label: str | None = None  # what a person said, or else what the line decided
    outcome: str | None = None
    reason: str | None = None
    lot: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def takes_all(self) -> bool:
        return all(value is None for value in astuple(self))


class Total(NamedTuple):
    period: str
    label: str  # empty for a reject
    reason: str
    outcome: str
    bin: str
    grade: str
    is_ejected: int  # 0, 1 or UNRECORDED
    size_step: int
    items: int
    length_mm: float  # summed
    width_mm: float


def page(db: sqlite3.Connection, wanted: Filter, before: int | None, limit: int) -> list[Row]:
    """Newest first."""
    where, values = _where(db, wanted, before)
    found = db.execute(
        f"SELECT * FROM items WHERE {where} ORDER BY id DESC LIMIT ?", [*values, limit]
    )
    return [Row(*row) for row in found]


def oldest_first(db: sqlite3.Connection, wanted: Filter, after: int, limit: int) -> list[Row]:
    """Of the line."""
    where, values = _where(db, wanted, after=after)
    query = f"SELECT * FROM items WHERE {where} AND +file IS NULL ORDER BY id LIMIT ?"
    return [Row(*row) for row in db.execute(query, [*values, limit])]


def latest_of_line(db: sqlite3.Connection, limit: int) -> list[Row]:
    query = "SELECT * FROM items WHERE +file IS NULL ORDER BY id DESC LIMIT ?"
    return [Row(*row) for row in db.execute(query, [limit])]


def matching_ids(db: sqlite3.Connection, wanted: Filter) -> NDArray[np.int64]:
    """Of those with a picture. Up to the mark, only the few that are protected have one."""
    pruned_to = mark(db, "pictures")
    new, new_values = _where(db, wanted, after=pruned_to)
    old, old_values = _where(db, wanted, before=pruned_to + 1)
    found = db.execute(
        f"""SELECT group_concat(id) FROM (SELECT id FROM items WHERE {new} UNION ALL
        SELECT id FROM vectors CROSS JOIN items NOT INDEXED USING (id) WHERE {old})""",
        [*new_values, *old_values],
    )
    return np.fromstring(found.fetchone()[0] or "", np.int64, sep=",")


def rows(db: sqlite3.Connection, ids: Iterable[int]) -> dict[int, Row]:
    """Those that still have their picture."""
    found = db.execute(
        """SELECT items.* FROM items JOIN vectors USING (id)
        WHERE id IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(ids))],
    )
    return {row[0]: Row(*row) for row in found}


def cutout(db: sqlite3.Connection, number: int) -> Cutout | None:
    found = db.execute("SELECT * FROM pictures WHERE id = ?", [number]).fetchone()
    return found and cutout_from_png(found[4], found[1], (found[2], found[3]))


def unlabelled_ids(db: sqlite3.Connection, reasons: Iterable[str], limit: int) -> list[int]:
    """The newest pictures, rejected for these reasons or indexed, that nobody has labelled."""
    ids: list[tuple[int]] = []
    for where, values in [("outcome IS NULL", []), *(("reason = ?", [r]) for r in reasons)]:
        ids += db.execute(
            f"""SELECT id FROM items JOIN vectors USING (id) WHERE {where}
            AND +confirmed IS NULL ORDER BY items.id DESC LIMIT ?""",
            [*values, limit],
        )
    return sorted((number for (number,) in ids), reverse=True)[:limit]


def confirmed_labels(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT id, confirmed FROM items WHERE confirmed IS NOT NULL"))


def indexed_files(db: sqlite3.Connection) -> dict[str, tuple[str, bool]]:
    """Each file's stamp, and whether it has a label."""
    found = db.execute("SELECT file, file_stamp, confirmed FROM items WHERE file IS NOT NULL")
    return {file: (stamp, label is not None) for file, stamp, label in found}


def vectors_after(db: sqlite3.Connection, number: int) -> Iterator[list[tuple[int, int, bytes]]]:
    """Batches of id, version and data, in order."""
    query = "SELECT * FROM vectors WHERE id > ? ORDER BY id LIMIT 2000"
    while batch := db.execute(query, [number]).fetchall():
        yield batch
        number = batch[-1][0]


def vector_ids(db: sqlite3.Connection) -> NDArray[np.int64]:
    text = db.execute("SELECT group_concat(id) FROM vectors").fetchone()[0]
    return np.fromstring(text or "", np.int64, sep=",")


def lots(db: sqlite3.Connection) -> list[str]:
    query = "SELECT lot FROM totals WHERE lot != '' GROUP BY lot ORDER BY max(hour) DESC LIMIT 200"
    return [lot for (lot,) in db.execute(query)]


def totals(db: sqlite3.Connection, wanted: Filter, period: str) -> list[Total]:
    """By "hour", "day", "month" or "lot". Times count in whole hours of local time."""
    column = {
        "hour": "hour || ':00'",
        "day": "substr(hour, 1, 10)",
        "month": "substr(hour, 1, 7)",
        "lot": "lot",
    }[period]
    since = "" if wanted.since is None else _local(wanted.since)[:13]
    until = "9" if wanted.until is None else _local(wanted.until).removesuffix(":00")
    found = db.execute(
        f"""SELECT {column}, label, reason, outcome, bin, grade, is_ejected, size_step,
        sum(count), sum(length_mm), sum(width_mm) FROM totals
        WHERE hour >= ? AND hour < ? AND lot = coalesce(?, lot) GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        [since, until, wanted.lot],
    )
    return [Total(*total) for total in found]


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _where(
    db: sqlite3.Connection, wanted: Filter, before: int | None = None, after: int = 0
) -> tuple[str, list[Any]]:
    first, last = 0, _NEWEST
    since, until = (moment and moment.timestamp() for moment in (wanted.since, wanted.until))
    if wanted.since or wanted.until:
        # Bounds on the id, so that a page of an old day costs no more than today's.
        first, last = db.execute(
            "SELECT min(first_id), max(last_id) FROM hours WHERE hour BETWEEN ? AND ?",
            [(since or 0) // 3600, (until or _NEWEST) // 3600],
        ).fetchone()
    tests = {
        "id >= ?": max(first or 0, after + 1),
        "id <= ?": min(last or 0, _NEWEST if before is None else before - 1),
        "coalesce(confirmed, label) = ?": wanted.label,
        "outcome = ?": wanted.outcome,
        "reason = ?": wanted.reason,
        "lot = ?": wanted.lot,
        "time >= ?": since,
        "time < ?": until,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given), list(given.values())
