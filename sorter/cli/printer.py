"""Printing for a live line, which must never wait for a terminal or a pipe."""

import contextlib
import queue
import sys
import threading

_MOST_WAITING = 10_000


class Printer:
    def __init__(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue(_MOST_WAITING)
        self.dropped = 0
        self._thread = threading.Thread(target=self._print, name="printer", daemon=True)
        self._thread.start()

    def add(self, line: str) -> None:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            self.dropped += 1

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put(None, timeout=2)
        self._thread.join(2)

    def _print(self) -> None:
        while (line := self._lines.get()) is not None:
            with contextlib.suppress(OSError):
                print(line, file=sys.stdout, flush=True)
