"""Writes finished items to the history, off the frame loop. No disk trouble stops a line."""

import contextlib
import json
import logging
import queue
import shutil
import sqlite3
import threading
import time
from collections import deque
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.events import Finished, Reader
from sorter.core.items import ItemResult
from sorter.core.pictures import Cutout, Floats
from sorter.core.settings.history import HistorySettings
from sorter.detection.resizing import shrunk
from sorter.recognition.features import FEATURE_VERSION, describe
from sorter.recognition.features.patch import LONGEST_SIDE_PX
from sorter.recognition.ranking import pack
from sorter.store.cutouts import cutout_to_png
from sorter.store.history import schema, writing
from sorter.store.history.schema import Row
from sorter.store.history.writing import Entry, Picture

log = logging.getLogger(__name__)

_MOST_WAITING = 500
_MOST_UNWRITTEN = 20_000  # rows, kept without their pictures while the disk refuses them
_JOURNAL_BYTES = 8e6  # the write-ahead log and the next batch
_KEPT_FREE_BYTES = 200e6  # for recipes and the system
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def stored_picture(cutout: Cutout, features: Floats | None = None) -> Picture:
    cutout = shrunk(cutout, LONGEST_SIDE_PX)  # all that features see, at a quarter of the bytes
    vector = pack(describe(cutout) if features is None else features).tobytes()
    return Picture(
        cutout.scale, cutout.frame_size_px, cutout_to_png(cutout), FEATURE_VERSION, vector
    )


class Recorder:
    def __init__(self, data: Path, settings: HistorySettings) -> None:
        self._data, self._settings = data, settings
        self.reader = Reader("history", _MOST_WAITING, Finished)
        self._waiting = self.reader.waiting
        self._unwritten: deque[Entry] = deque(maxlen=_MOST_UNWRITTEN)
        self._db: sqlite3.Connection | None = None
        self._notice: str | None = None
        self._problem: str | None = None
        self._overflowed = 0
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        """Items that will never be in the history."""
        return self.reader.dropped + self._overflowed

    @property
    def warning(self) -> str | None:
        lost = f"{self.lost} items are missing from the history" if self.lost else None
        return self._problem or self._notice or lost

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def add(self, result: ItemResult, crossed_at: float, lot: str, may_wait: bool = False) -> None:
        """`crossed_at` is by the wall clock."""
        self.reader.put(Finished(result, crossed_at, lot), may_wait)

    def close(self, timeout_s: float = 5) -> None:
        with contextlib.suppress(queue.Full):
            self._waiting.put(None, timeout=timeout_s)
        self._thread.join(timeout_s)

    def _run(self) -> None:
        is_open = True
        while is_open:
            due_s = time.monotonic() + self._settings.batch_s
            with contextlib.suppress(queue.Empty):
                while is_open and (left_s := due_s - time.monotonic()) > 0:
                    if is_open := (news := self._waiting.get(timeout=left_s)) is not None:
                        self._overflowed += len(self._unwritten) == _MOST_UNWRITTEN
                        self._unwritten.append(_entry(news.result, news.crossed_at, news.lot))
            if self._unwritten:
                self._write()
        if self._db:
            self._db.close()

    def _write(self, may_start_anew: bool = True) -> None:
        try:
            self._db = db = self._db or schema.connect(self._data)
            room_bytes = (
                shutil.disk_usage(self._data).free + (self._data / schema.FILE_NAME).stat().st_size
            )
            most_bytes = min(
                self._settings.max_mb * 1e6, max(room_bytes - _KEPT_FREE_BYTES, room_bytes / 2)
            )
            writing.add(db, self._unwritten)
            self._unwritten.clear()
            writing.prune(db, max(most_bytes - _JOURNAL_BYTES, most_bytes / 2))
            self._problem = None
        except (sqlite3.Error, OSError, SorterError) as error:
            if self._db:
                self._db.close()
            self._db = None
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED and may_start_anew:
                with contextlib.suppress(OSError):
                    kept = writing.set_aside(self._data)
                    self._notice = (
                        f"the history was damaged and has started anew; the old one is {kept.name}"
                    )
                    log.warning("%s", self._notice)
                    return self._write(may_start_anew=False)
            if self._problem is None:
                log.warning("the history cannot be written: %s", error)
            self._problem = f"the history cannot be written ({error}); sorting goes on"
            rows = (Entry(entry.row, None) for entry in self._unwritten)
            self._unwritten = deque(rows, _MOST_UNWRITTEN)
        return None


def _entry(result: ItemResult, crossed_at: float, lot: str) -> Entry:
    item, verdict, size = result.item, result.item.verdict, result.item.size

    def after_ms(time_s: float | None) -> float | None:
        return None if time_s is None else round(1000 * (time_s - item.time_s), 2)

    row = Row(
        time=crossed_at,
        lot=lot,
        label=verdict.label,
        nearest=verdict.nearest,
        distance=verdict.distance,
        reason=verdict.reason,
        detail=verdict.detail,
        outcome=result.outcome,
        note=result.note,
        bin=item.bin,
        recipe=item.recipe,
        length_px=size.length_px,
        width_px=size.width_px,
        area_px=size.area_px,
        mm_per_px=size.mm_per_px,
        planned_on_ms=after_ms(result.planned_on_s),
        planned_off_ms=after_ms(result.planned_off_s),
        real_on_ms=after_ms(result.real_on_s),
        real_off_ms=after_ms(result.real_off_s),
        grade=item.grade,
        weight_g=item.weight_g,
        blemish_percent=verdict.blemish_percent,
        flaws=json.dumps(verdict.flaws) if verdict.flaws else None,
        is_ejected=item.is_ejected,
    )
    return Entry(row, stored_picture(item.views[0], item.features) if item.views else None)
