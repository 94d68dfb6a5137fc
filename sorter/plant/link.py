"""What the links share: threads that follow the station, and one that runs commands."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from sorter.core.errors import SorterError
from sorter.core.events import Counted, Event, Finished, Reader
from sorter.station.controls import Controls, Fields, run_command
from sorter.station.live import Station
from sorter.store.recipes import RecipeStore

log = logging.getLogger(__name__)

_MOST_EVENTS, _MOST_COMMANDS = 200, 16
_CATALOGUE_S, _LOADING_S = 2.0, 30.0
Answer = Callable[[SorterError | None], None]


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The numbers of all recipes, and of the classes of one."""

    title: str | None = None
    recipes: dict[str, int] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        return self.title and self.title.rpartition("@")[0]


class Link:
    """Nothing that goes wrong in a link reaches the line: it becomes a warning."""

    def __init__(self, name: str, station: Station, controls: Controls, period_s: float) -> None:
        self.name, self.station, self.controls = name, station, controls
        self.store, self.stop = RecipeStore(station.data), threading.Event()
        self.reader: Reader[Event] = station.events.attach(Reader(name, _MOST_EVENTS))
        self._period_s = period_s
        self._commands: queue.Queue[tuple[str, Fields, Answer]] = queue.Queue(_MOST_COMMANDS)
        self._catalogue, self._catalogued_s = Catalogue(), 0.0
        self._must_pause, self._has_changed = False, threading.Event()

    def start(self) -> None:
        self.refresh(self.station.status())
        for job in (self._listen, self._look, self._obey):
            threading.Thread(target=self._repeat, args=[job], name=self.name, daemon=True).start()

    def close(self) -> None:
        self.stop.set()

    def hear(self, event: Event) -> None:
        raise NotImplementedError

    def refresh(self, status: Fields) -> None:
        """Called every period, and at once when anything but the counts has changed."""
        raise NotImplementedError

    def warn(self, topic: str, problem: str | None) -> None:
        key = f"{self.name} {topic}"
        if problem and problem != self.station.warnings.get(key):
            log.warning("%s", problem)
        self.station.warnings[key] = problem

    def command(self, name: str, arguments: Fields, answer: Answer) -> None:
        """Commands run one after another, and `answer` hears of the refusal or of None."""
        if name == "pause" and self._commands.unfinished_tasks:  # it does not wait for its turn
            self._must_pause = True
            self._has_changed.set()
        try:
            self._commands.put_nowait((name, arguments, answer))
        except queue.Full:
            answer(SorterError("too many commands are waiting"))

    def catalogue(self, title: str | None, may_be_old: bool = True) -> Catalogue:
        """Of the recipe with this title. While the store cannot be read, the last one known."""
        known, now_s = self._catalogue, time.monotonic()
        if known.title == title and (may_be_old or now_s - self._catalogued_s < _CATALOGUE_S):
            return known
        if known.title != title:
            known = Catalogue(title, known.recipes)
        with contextlib.suppress(SorterError, OSError):  # the station warns of this itself
            classes = known.classes or (self._class_numbers(title) if title else {})
            known = Catalogue(title, self.store.numbers(), classes)
        self._catalogue, self._catalogued_s = known, now_s
        return known

    def _class_numbers(self, title: str) -> dict[str, int]:
        """Of that very version: the line runs it a moment longer than it is in force."""
        name, _, version = title.rpartition("@")
        return self.store.class_numbers(name, int(version))

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self.stop.is_set():
            try:
                job()
            except Exception as error:  # were its thread to end, a stale state would be served
                self.warn("error", f"the {self.name} link has had an error ({error!r})")

    def _listen(self) -> None:
        """Apart from `_look`, so that no result waits for the line's lock."""
        if event := self.reader.waiting.get():
            if not isinstance(event, Counted | Finished):
                self._has_changed.set()
            self.hear(event)

    def _look(self) -> None:
        self._has_changed.wait(self._period_s)
        self._has_changed.clear()
        if self._must_pause:
            self._must_pause = False
            self.controls.pause()
        self.refresh(self.station.status())

    def _obey(self) -> None:
        name, arguments, answer = self._commands.get()
        refusal: SorterError | None = SorterError("it failed unexpectedly")
        try:
            run_command(self.controls, name, arguments)
            if name == "use_recipe":
                self._await_recipe()
            refusal = None
        except SorterError as error:
            refusal = error
        finally:
            self._commands.task_done()
            answer(refusal)

    def _await_recipe(self) -> None:
        """Whoever hears "done" may feed the next goods."""
        key, deadline_s = self.store.find(None), time.monotonic() + _LOADING_S
        while (status := self.station.status())["recipe"] != key.title:
            if time.monotonic() > deadline_s:
                raise SorterError(status["fault"] or f"the line does not run {key.title}")
            time.sleep(0.02)
