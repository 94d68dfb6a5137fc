"""Giving a class another name, a short transaction at a time."""

import re
import sqlite3
from collections.abc import Iterator

from sorter.store.database import transaction
from sorter.store.history.writing import ADD_TO_TOTAL

_ROWS_AT_ONCE = 4000
_HOURS_AT_ONCE = 24


def rename_steps(db: sqlite3.Connection, recipe: str, old: str, new: str) -> Iterator[None]:
    """Yields between transactions. What names no recipe is taken for this one's."""
    # Where a verdict's detail names a class. "colour" may be both a class and a word in it.
    named = re.compile(
        rf"(^unlike |^between |^between .+ and |^more like | a good ){re.escape(old)}"
        r"(?= in | and | than |[,;:]|$)"
    )
    db.create_function("reworded", 1, lambda text: text and named.sub(lambda m: m[1] + new, text))
    names = {"recipe": recipe, "old": old, "new": new}
    is_own = "(recipe IS NULL OR rtrim(recipe, '0123456789') = :recipe || '@')"

    first, last = (
        db.execute(f"SELECT {end}(id) FROM items").fetchone()[0] for end in ("min", "max")
    )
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

    spells = db.execute("SELECT DISTINCT hour, lot FROM totals WHERE label = ?", [old]).fetchall()
    own = "hour = :hour AND lot = :lot AND label = :old AND recipe IN (:recipe, :unnamed)"
    for start in range(0, len(spells), _HOURS_AT_ONCE):
        with transaction(db):
            for hour, lot in spells[start : start + _HOURS_AT_ONCE]:
                unnamed = recipe if (hour, lot) in elsewhere else ""
                values = names | {"hour": hour, "lot": lot, "unnamed": unnamed}
                db.execute(
                    f"""INSERT INTO totals SELECT hour, lot, :new, reason, outcome, bin, grade,
                    is_ejected, size_step, count, length_mm, width_mm, recipe
                    FROM totals WHERE {own} {ADD_TO_TOTAL}""",
                    values,
                )
                db.execute(f"DELETE FROM totals WHERE {own}", values)
        yield
