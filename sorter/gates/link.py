"""The line's end of the gate process: starts it, feeds its heartbeat, replaces it if it fails."""

import contextlib
import logging
import pickle
import select
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import astuple, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sorter.core.errors import SorterError
from sorter.core.faults import GATES_DIED, OTHER, PIN_UNUSABLE, Fault, FaultError, fault_of
from sorter.core.pulses import Pulse, PulseReport
from sorter.gates.channel import Channel
from sorter.gates.header import import_lgpio
from sorter.gates.pins import Pins
from sorter.gates.schedule import FINISH_S
from sorter.gates.wiring import Wiring

log = logging.getLogger(__name__)

BEAT_S = 0.03
_SILENT_BEATS = 5  # counted in beats, so that a stall of our own is not blamed on the gates
_START_S = 20.0
_RETRY_S = 1.0
_STOPPING_S = 0.2  # systemd stops both processes at once, and then nothing is to be restarted


class Signals(NamedTuple):
    may_fire: bool = False  # without it every gate rests, whatever was planned
    is_ready: bool = False
    is_fault: bool = False
    is_busy: bool = True
    full_pins: tuple[int, ...] = ()


class ProcessGates:
    """A `GateLink`. `signals` and `on_edge(pin, level, time_s)` are called from its own thread."""

    def __init__(self, wiring: Wiring, tally_folder: Path | None = None) -> None:
        self._wiring, self._tally_folder = wiring, tally_folder
        self.signals: Callable[[], Signals] = Signals
        self.on_edge: Callable[[int, float, float], None] | None = None
        self.fault: Fault | None = None
        self.is_paused = False  # by the pause input
        self.presses: deque[int] = deque(maxlen=64)  # of buttons, by pin, for the line to take
        self._guard = threading.Lock()
        self._unreported: dict[int, float] = {}  # when each is to start
        self._newest_id = -1
        self._reports: list[PulseReport] = []
        self._counts: deque[tuple[float, int]] = deque(maxlen=64)
        self._earlier_counts = 0
        self._closing = threading.Event()
        self._turns, self._is_rewiring = threading.RLock(), False
        self._start()
        self._keep_in_thread()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        """Whether the thread that feeds and watches the gate process still runs."""
        return self._is_rewiring or self._thread.is_alive()

    def send(self, pulse: Pulse) -> None:
        with self._guard:
            if pulse.id > self._newest_id:  # else a revision, perhaps of a pulse that is over
                self._newest_id = pulse.id
                if self.fault:
                    self._reports.append(PulseReport(pulse.id, "cancelled"))
                else:
                    self._unreported[pulse.id] = pulse.on_s
            if pulse.id in self._unreported:
                self._unreported[pulse.id] = min(self._unreported[pulse.id], pulse.on_s)
                self._channel.send("pulse", *astuple(pulse))

    def cancel(self, pulse_id: int) -> None:
        with self._guard:
            if not self.fault:
                self._channel.send("cancel", pulse_id)

    def reports(self) -> list[PulseReport]:
        with self._guard:
            reports, self._reports = self._reports, []
        return reports

    def encoder_counts(self, time_s: float) -> tuple[float, float] | None:
        """A time as near to this one as is known, and the count then."""
        with self._guard:
            counts = list(self._counts)
        for (after_s, after), (before_s, before) in pairwise(reversed(counts)):
            if before_s <= time_s < after_s:
                return time_s, before + (after - before) * (time_s - before_s) / (
                    after_s - before_s
                )
        return counts[-1] if counts else None

    def close(self) -> None:
        """Rest every output. Each pulse still out has its report afterwards."""
        with self._turns:
            if not self._closing.is_set():
                self._close()

    def rewire(self, wiring: Wiring) -> None:
        """Rest and release every pin, and take these. If that fails, it is tried again."""
        with self._turns:
            if self._closing.is_set():
                raise SorterError("the line is stopping")
            self._is_rewiring = True
            try:
                self._close()
                self._wiring = wiring
                self._start()
            finally:
                self._closing.clear()
                self._keep_in_thread()
                self._is_rewiring = False

    def _keep_in_thread(self) -> None:
        self._thread = threading.Thread(target=self._keep, name="gates", daemon=True)
        self._thread.start()

    def _close(self) -> None:
        self._closing.set()
        self._thread.join(_START_S)
        if not self.fault:
            self._channel.socket.shutdown(socket.SHUT_WR)
            travels_s = [gate.servo.travel_s for gate in self._wiring.gates.values() if gate.servo]
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.25 + FINISH_S + max(travels_s, default=0))
            self._listen(0)
            self._bury()

    def _start(self) -> None:
        if self._wiring.uses_pins and not self._wiring.mock:
            import_lgpio()  # now, so that resting the pins from here takes no time
        ours, theirs = socket.socketpair()
        # Started afresh, so that it holds none of the line's memory, threads or camera.
        command = [sys.executable, "-P", "-m", "sorter.gates.process", str(theirs.fileno())]
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            pickle.dump(replace(self._wiring, tally_folder=self._tally_folder), pipe)
        self._channel = Channel(ours)
        self._failure = OTHER.with_cause("the gate process did not start")
        if not self._listen(_START_S):
            self._bury()
            raise FaultError(self._failure)
        self.fault = None

    def _keep(self) -> None:
        silent_beats = 0
        while not self._closing.is_set():
            if self.fault:
                try:
                    self._start()
                    silent_beats = 0
                except (SorterError, OSError) as error:
                    self.fault = fault_of(error, OTHER)
                    self._closing.wait(_RETRY_S)
                continue
            self._beat()
            silent_beats += 1
            next_beat_s = time.monotonic() + BEAT_S
            while self._channel.is_open and (left_s := next_beat_s - time.monotonic()) > 0:
                if self._listen(left_s):
                    silent_beats = 0
            if silent_beats >= _SILENT_BEATS or not self._channel.is_open:
                self._bury()
                if not self._closing.wait(_STOPPING_S):
                    log.warning("%s", GATES_DIED)

    def _beat(self) -> None:
        signals = self.signals()
        with self._guard:
            self._channel.send("beat", time.monotonic(), *signals[:3])
            if self._wiring.lamps:
                is_busy = signals.is_busy or not signals.is_ready
                self._channel.send("lamps", is_busy, signals.full_pins)

    def _listen(self, timeout_s: float) -> bool:
        """Whether any news came."""
        select.select([self._channel.socket], [], [], timeout_s)
        has_news = False
        for kind, *values in self._channel.receive():
            if kind == "error":
                self._failure = PIN_UNUSABLE.with_cause(values[0])
                continue
            if kind == "presses":
                self.presses.extend(values)
                continue
            has_news = True
            time_s, self.is_paused, counts, edges, reports = values
            with self._guard:
                self._counts.append((time_s, self._earlier_counts + counts))
                self._reports += [PulseReport(*report) for report in reports]
                for report in reports:
                    self._unreported.pop(report[0], None)
            if self.on_edge:
                for edge in edges:
                    self.on_edge(*edge)
        return has_news

    def _bury(self) -> None:
        """The kernel keeps driving a dead process's outputs, so rest them from here."""
        with self._guard:
            self.fault = self.fault or GATES_DIED
            now_s = time.monotonic()
            for number, on_s in self._unreported.items():  # one that was due may have begun
                edges_s = (on_s, now_s) if on_s <= now_s else ()
                self._reports.append(PulseReport(number, "cancelled", *edges_s))
            self._unreported = {}
            if self._counts:  # the next process counts from 0, and the belt must not seem to jump
                self._earlier_counts = self._counts[-1][1]
            self._counts.clear()
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_RETRY_S)
        self._channel.socket.close()
        if self._process.returncode != 0:
            with contextlib.suppress(SorterError):
                Pins(self._wiring).close()
