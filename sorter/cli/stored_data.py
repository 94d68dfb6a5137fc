"""For the commands that only read what is stored."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.folders import data_folder


def existing_data(given: Path | None) -> Path:
    """As `data_folder`, but a folder that was named must be there."""
    if given is not None and not given.is_dir():
        raise SorterError(f"{given}: there is no such data folder; check --data and SORTER_DATA")
    return data_folder(given)


@contextlib.contextmanager
def reading_history() -> Iterator[None]:
    """Adds the command that mends a damaged history. The console has a button instead."""
    from sorter.store.history.schema import DamagedHistoryError

    try:
        yield
    except DamagedHistoryError as error:
        raise SorterError(f"{error}: run `sorter mend-history`") from error
