"""What became of each pulse into a box, noted as it happens so that it outlives a kill.

A ring of records, never synced: it is good until the machine restarts. Loads nothing heavy.
"""

import contextlib
import os
import queue
import struct
import threading
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

FILE_NAME = "batches.tally"
_RECORD, _SLOTS = struct.Struct("<qiid"), 4096


class Fate(IntEnum):
    UNSURE = 1  # begun, or cut short
    WHOLE = 2


class Entry(NamedTuple):
    ticket: int
    pin: int
    fate: int
    grams: float


class Tally:
    """Writes in a thread, as a busy disk must not delay an edge."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._entries: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="tally", daemon=True)

    def add(self, entry: Entry) -> None:
        if self._folder is None:
            return
        self._entries.put(entry)
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._entries.put(None)
            self._thread.join(2)

    def _write(self) -> None:
        while (entry := self._entries.get()) and self._folder:
            with contextlib.suppress(OSError):
                write_entry(self._folder / FILE_NAME, entry)


def write_entry(path: Path, entry: Entry) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.pwrite(descriptor, _RECORD.pack(*entry), entry.ticket % _SLOTS * _RECORD.size)
    finally:
        os.close(descriptor)


def read_entries(path: Path) -> list[Entry]:
    """In the order of their tickets."""
    raw = path.read_bytes()
    records = _RECORD.iter_unpack(raw[: len(raw) - len(raw) % _RECORD.size])
    return sorted(entry for entry in map(Entry._make, records) if entry.fate)
