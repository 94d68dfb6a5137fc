"""Keeps the count of each box on disk, without the frame loop ever waiting for it."""

import contextlib
import threading
from collections.abc import Iterator

from sorter.station.live import Station
from sorter.store.boxes import read_ledger, write_ledger

_SPACING_S = 2.0  # between two writes, which wear an SD card; the gates' tally covers the gap


@contextlib.contextmanager
def keeping_boxes(station: Station) -> Iterator[None]:
    batches, has_changed, is_urgent = station.line.batches, threading.Event(), threading.Event()
    is_over = False

    def hear(is_pressing: bool) -> None:
        has_changed.set()
        if is_pressing:
            is_urgent.set()

    def save(may_be_idle: bool) -> None:
        with station.guard:
            ledger = batches.ledger()
        try:
            if ledger.boxes:
                idle = {"is_idle": ledger.is_idle and may_be_idle}
                write_ledger(station.data, ledger.model_copy(update=idle))
            station.warnings["boxes"] = None
        except OSError as error:
            station.warnings["boxes"] = (
                f"the counts of the boxes may be lost at a restart ({error.strerror})"
            )

    def keep() -> None:
        while has_changed.wait() and not is_over:
            has_changed.clear()
            is_urgent.clear()
            save(may_be_idle=False)
            if not is_over and not is_urgent.wait(_SPACING_S) and not has_changed.is_set():
                save(may_be_idle=True)

    station.warnings["boxes"], batches.on_change = None, hear
    batches.restore(read_ledger(station.data, {g.pin: g.name for g in station.settings.gates}))
    thread = threading.Thread(target=keep, name="boxes", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over = True
        hear(True)
        thread.join(_SPACING_S)
        save(may_be_idle=True)
