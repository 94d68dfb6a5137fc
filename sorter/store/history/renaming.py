"""Making the history follow a class that was renamed or merged."""

import re
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sorter.store.database import transaction
from sorter.store.history import schema
from sorter.store.history.schema import ADD_TO_TOTAL, Row

_ROWS_AT_ONCE = 4000
_SPELLS_AT_ONCE = 24
_FOLLOWING_S = 2  # a running line goes on with the old name for so long
_UNWRITTEN_S = 86_400  # rows wait in memory while the disk refuses them


class Rename(NamedTuple):
    recipe: str
    old: str
    new: str
    until: float  # rows counted by then take the new name, whenever they are written

    def reworded(self, detail: str | None) -> str | None:
        """Only where a verdict names a class: "colour" may be both a class and a word in it."""
        named = (
            rf"(^unlike |^between |^between .+ and |^more like | a good ){re.escape(self.old)}"
            r"(?= in | and | than |[,;:]|$)"
        )
        return detail and re.sub(named, lambda found: found[1] + self.new, detail)

    def applied_to(self, row: Row) -> Row:
        is_due = 0 <= self.until - row.time < _UNWRITTEN_S
        if not is_due or schema.recipe_name(row.recipe) != self.recipe:
            return row
        label, nearest = (self.new if n == self.old else n for n in (row.label, row.nearest))
        return replace(row, label=label, nearest=nearest, detail=self.reworded(row.detail))


def rename_class(data: Path, recipe_name: str, old: str, new: str) -> None:
    """Rows, totals and confirmed labels of that recipe's class read as `new`.

    It may be interrupted and called again. What names no recipe is taken for this one's.
    """
    if old == new:
        return
    rename = Rename(recipe_name, old, new, time.time() + _FOLLOWING_S)
    with schema.opened(data) as db:
        db.execute("DELETE FROM renames WHERE abs(until - ?) > ?", [rename.until, _UNWRITTEN_S])
        db.execute("INSERT INTO renames VALUES (?, ?, ?, ?)", rename)
        began_s = time.monotonic()
        for _ in _steps(db, rename):
            # SQLite has no queue of writers: the recorder gets in only while nobody writes.
            time.sleep(min(time.monotonic() - began_s, 0.1))
            began_s = time.monotonic()


def recent_renames(db: sqlite3.Connection) -> list[Rename]:
    return list(map(Rename._make, db.execute("SELECT * FROM renames ORDER BY rowid")))


def _steps(db: sqlite3.Connection, rename: Rename) -> Iterator[None]:
    """Yields between transactions."""
    db.create_function("reworded", 1, rename.reworded)
    names = rename._asdict()
    is_own = "(recipe IS NULL OR rtrim(recipe, '0123456789') = :recipe || '@')"
    first, last = (db.execute(f"SELECT {f}(id) FROM items").fetchone()[0] for f in ("min", "max"))
    elsewhere: set[tuple[str, str]] = set()  # hours and lots in which another recipe had the name
    for start in range(first or 0, (last or 0) + 1, _ROWS_AT_ONCE):
        within = f"id >= {start} AND id < {start + _ROWS_AT_ONCE}"
        elsewhere.update(
            db.execute(
                f"""SELECT DISTINCT strftime('%Y-%m-%d %H', time, 'unixepoch', 'localtime'), lot
                FROM items WHERE {within} AND label = :old AND NOT {is_own}""",
                names,
            )
        )
        db.execute(
            f"""UPDATE items NOT INDEXED SET label = iif(label = :old, :new, label),
            confirmed = iif(confirmed = :old, :new, confirmed),
            nearest = iif(nearest = :old, :new, nearest),
            detail = iif(instr(detail, :old), reworded(detail), detail)
            WHERE {within} AND {is_own}
            AND (:old IN (label, confirmed, nearest) OR instr(detail, :old))""",
            names,
        )
        yield

    spells = db.execute(
        "SELECT DISTINCT hour, lot FROM totals WHERE label = :old", names
    ).fetchall()
    own = "hour = :hour AND lot = :lot AND label = :old AND recipe IN (:recipe, :unnamed)"
    for start in range(0, len(spells), _SPELLS_AT_ONCE):
        with transaction(db):
            for hour, lot in spells[start : start + _SPELLS_AT_ONCE]:
                unnamed = rename.recipe if (hour, lot) in elsewhere else ""
                values = names | {"hour": hour, "lot": lot, "unnamed": unnamed}
                db.execute(
                    f"""INSERT INTO totals SELECT hour, lot, :new, reason, outcome, bin, grade,
                    is_ejected, size_step, recipe, count, length_mm, width_mm
                    FROM totals WHERE {own} {ADD_TO_TOTAL}""",
                    values,
                )
                db.execute(f"DELETE FROM totals WHERE {own}", values)
        yield
