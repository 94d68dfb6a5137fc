"""The service: camera, line, gates, history, control socket and console, wired together."""

import contextlib
import ctypes
import functools
import gc
import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sorter.core.errors import SorterError
from sorter.core.faults import RECIPE_UNUSABLE, STARTING, cause_of, worst
from sorter.core.platforms import require_linux
from sorter.core.settings import Settings
from sorter.gates.link import ProcessGates
from sorter.gates.wiring import wiring_of
from sorter.history.recorder import Recorder
from sorter.line.line import Watch
from sorter.line.warm_up import warm_up
from sorter.service import control
from sorter.service.camera_source import CameraSource, SimulatedSource
from sorter.service.links import linked
from sorter.service.notify import notify
from sorter.station.boxes import keeping_boxes
from sorter.station.calibration import calibrated
from sorter.station.camera_view import is_measured_anew
from sorter.station.controls import Controls, run_command
from sorter.station.live import Station
from sorter.station.recipe_loader import RecipeLoader
from sorter.station.resting import note_outputs
from sorter.store.backup import note_settings_file
from sorter.store.state import read_state

log = logging.getLogger(__name__)

_M_ARENA_MAX = -8  # from glibc's malloc.h
_RECIPE_POLL_S = 0.3  # short enough that a change of recipe seems immediate
_WATCHDOG_S = 0.5  # between two messages to systemd's watchdog, well within its timeout
# How long a thread may keep the interpreter from another. The frame loop waits this long after each
# kernel, so Python's default of 5 ms would make it miss frames.
_SWITCH_INTERVAL_S = 0.0002
_GC_THRESHOLD = 2000  # allocations; low, so that each collection is brief


def serve(
    data: Path, written: Settings, watch: Watch | None = None, config: Path | None = None
) -> dict[str, Any]:
    """Sort until SIGTERM or Ctrl-C. Returns the last status."""
    require_linux("sorting in real time")
    _tune_process()
    with control.sole_use(data), _remembering_errors(data), contextlib.ExitStack() as parts:
        state = read_state(data)
        settings = calibrated(written, state.calibration)
        # Asked first, because `note_outputs` replaces the settings of the last run.
        has_new_scale = is_measured_anew(data, written, settings)
        note_outputs(data, settings)
        note_settings_file(data, config)
        stop = parts.enter_context(_stopping())
        recorder = parts.enter_context(contextlib.closing(Recorder(data, settings.history)))
        gates = parts.enter_context(contextlib.closing(ProcessGates(wiring_of(settings), data)))
        station = Station(data, written, state, gates, recorder)
        parts.push(lambda _, error, __: station.flight_recorder.close(error and str(error)))
        parts.enter_context(keeping_boxes(station))
        warm_up()
        controls = Controls(station)
        console = _console_thread(station, controls, stop) if settings.console.enabled else None
        loader = RecipeLoader(station)
        loader.refresh()
        source = (
            SimulatedSource(station)
            if settings.camera.kind == "simulated"
            else CameraSource(station, loader.taught_lock, has_new_scale)
        )
        parts.callback(source.close)
        parts.enter_context(control.serving(data, functools.partial(run_command, controls)))
        threading.Thread(target=_load_recipes, args=(station, loader, stop), daemon=True).start()
        if console:
            console.start()
        parts.enter_context(linked(station, controls))
        gc.freeze()  # a full collection stops every thread, the gates' heartbeat too
        gc.set_threshold(_GC_THRESHOLD)
        gates.signals = station.signals
        try:
            _sort(station, source, loader, stop, watch)
        finally:  # the outputs first: closing a camera can hang
            notify("STOPPING=1")
            with station.guard:
                station.flight_recorder.expect_stop()
                station.line.finish()
            gates.close()
            stop.set()
            step = station.handle(None)
            if watch:
                watch(None, step, station.line)
        last_fault = worst(station.camera_fault, station.recipe_fault, station.line.fault)
        status = asdict(station.line.status()) | {"fault": cause_of(last_fault)}
        if isinstance(source, SimulatedSource):
            status["simulated"] = source.belt.score().fields()
        return status


def _tune_process() -> None:
    """Make the interpreter hand over between threads quickly, and keep one heap for all."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with contextlib.suppress(AttributeError):  # only glibc has `mallopt`
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _sort(
    station: Station,
    source: CameraSource | SimulatedSource,
    loader: RecipeLoader,
    stop: threading.Event,
    watch: Watch | None,
) -> None:
    """The frame loop. It also tells systemd that the service is ready, and feeds its watchdog."""

    def advance() -> bool:
        """Handle one frame, and return whether systemd may be told that all is well.

        No frame outlives this call, as a camera cannot free a buffer that is still in use.
        """
        frame = source.read(loader.taught_lock)
        step = station.handle(frame)
        for item in step.decided:
            source.note(item)
        if watch:
            with station.guard:
                watch(frame, step, station.line)
        # A restart would not mend a camera, and the console must stay up to explain it.
        return not station.gates.fault and (fed_s is not None or station.camera_fault != STARTING)

    fed_s = None
    while not stop.is_set():
        if cause := station.dead_thread:
            raise SorterError(f"{cause}; the journal has the cause, and a restart mends it")
        if not advance():
            continue
        now_s = time.monotonic()
        if fed_s is None or now_s - fed_s > _WATCHDOG_S:
            notify("READY=1" if fed_s is None else "WATCHDOG=1")
            fed_s = now_s


def _load_recipes(station: Station, loader: RecipeLoader, stop: threading.Event) -> None:
    """A thread that follows the recipe in force, and logs each change of the status message."""
    told = None
    while not stop.wait(_RECIPE_POLL_S):
        try:
            loader.refresh()
        except Exception as error:  # were this thread to end, the line would keep a stale recipe
            station.recipe_fault = RECIPE_UNUSABLE.with_detail(repr(error))
        if told != (message := station.status()["message"]) and not stop.is_set():
            told = message
            log.info("%s", message)
            notify(f"STATUS={message}")


def _console_thread(
    station: Station, controls: Controls, stop: threading.Event
) -> threading.Thread:
    """Load the console, which is so slow that beside the frame loop it would lose frames."""
    from sorter.web.server import prepare_console  # a station without one never loads it

    serve_console = prepare_console(station, controls)
    return threading.Thread(target=serve_console, args=(stop,), name="console", daemon=True)


@contextlib.contextmanager
def _stopping() -> Iterator[threading.Event]:
    """An event that is set when a signal asks the process to end."""
    stop = threading.Event()

    def ask_to_stop(*_: object) -> None:
        threading.Thread(target=stop.set).start()  # a handler itself must take no lock

    numbers = signal.SIGTERM, signal.SIGINT, signal.SIGHUP
    before = [signal.signal(number, ask_to_stop) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextlib.contextmanager
def _remembering_errors(data: Path) -> Iterator[None]:
    """Store an error that ends the block, so that `sorter status` can say why nothing runs."""
    path = data / control.LAST_ERROR
    try:
        yield
    except SorterError as error:
        cause = str(error).encode(errors="replace")
        with contextlib.suppress(OSError):
            if not path.exists() or path.read_bytes() != cause:
                path.write_bytes(cause)
        raise
    path.unlink(missing_ok=True)
