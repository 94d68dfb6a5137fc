"""Making the history follow a class that was renamed or merged."""

import time
from pathlib import Path

from sorter.store.history import schema
from sorter.store.history.renaming import rename_steps


def rename_class(data: Path, recipe_name: str, old: str, new: str) -> None:
    """Rows, totals and confirmed labels of that recipe's class read as `new`.

    It may be interrupted and called again. Other recipes' classes keep their name.
    """
    if old == new or not (data / schema.FILE_NAME).exists():
        return
    with schema.opened(data) as db:
        began_s = time.monotonic()
        for _ in rename_steps(db, recipe_name, old, new):
            # SQLite has no queue of writers: the recorder gets in only while nobody writes.
            time.sleep(min(time.monotonic() - began_s, 0.1))
            began_s = time.monotonic()
