"""What an operator can do to a running line. The command line and the console both end up here."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, ValidationError, validate_call

from sorter.core.errors import SorterError
from sorter.core.items import Reason
from sorter.core.pictures import Box
from sorter.core.settings.base import Name
from sorter.detection.view_check import OTHER_LIGHT
from sorter.line.dust import DUSTY
from sorter.station import calibration
from sorter.station.live import Station
from sorter.station.picture_check import FRAMES, PictureCheck
from sorter.store.photos import clean_name
from sorter.teaching.lesson import MOST_ITEMS, Lesson
from sorter.teaching.recipes import Recipes, camera_problem

Fields = dict[str, Any]
_TEST_PULSE_S = 0.1
_SETTLING_S = 20.0
_NO_ITEM = "run one item past the camera first"


class Controls:
    """Each public method is a command, whose annotations check its arguments."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._calibrating = threading.Lock()

    def status(self) -> Fields:
        return self._station.status()

    def machine(self) -> Fields:
        station, settings = self._station, self._station.settings
        return {
            "mm_per_px": settings.belt.mm_per_px,
            "gates": [gate.model_dump() for gate in settings.gates],
            "routes": [route.model_dump(by_alias=True) for route in settings.routes],
            "reject_gate": settings.reject_gate,
            "camera": station.camera_lock and asdict(station.camera_lock),
            "simulated_kinds": station.feed_kinds,
        }

    def pause(self) -> Fields:
        self._station.remember(paused=True)
        return self.status()

    def resume(self) -> Fields:
        self._station.remember(paused=False)
        return self.status()

    def set_lot(self, name: str) -> Fields:
        self._station.remember(lot=clean_name(name) if name.strip() else "")
        return self.status()

    def relearn_belt(self) -> Fields:
        with self._station.guard:
            self._station.line.relearn_belt()
        return self.status()

    def new_belt(self) -> Fields:
        """The belt itself has changed, not the light: make it the recipe's reference."""
        station = self._paused()
        with station.guard:
            is_in_view = station.fault in (None, OTHER_LIGHT, DUSTY)
            belt = station.line.belt_reference(as_taught=False) if is_in_view else None
        if belt is None:
            raise SorterError(station.fault or "the camera is starting")
        Recipes(station.data).change(lambda recipe: replace(recipe, belt=belt), "new belt")
        return self.status()

    def settle_camera(self) -> Fields:
        """Find exposure, white balance and focus again, and keep them with the recipe in force."""
        station, recipes = self._paused(), Recipes(self._station.data)
        station.wants_settling = True
        deadline_s = time.monotonic() + _SETTLING_S
        while station.wants_settling and time.monotonic() < deadline_s:
            time.sleep(0.05)
        if station.wants_settling:
            station.wants_settling = False
            raise SorterError(station.fault or "the camera did not settle")
        lock, key = station.camera_lock, recipes.store.active()
        taught = key and recipes.store.peek(key)[0].camera
        if lock and taught and not camera_problem(taught, lock):
            recipes.change(lambda recipe: replace(recipe, camera=lock), "settled the camera")
        return self.status()

    def check_picture(self) -> Fields:
        station = self._station
        with station.guard:
            line = station.line.status()
            station.picture_checks.append(check := PictureCheck(line.region))
            if not station.guard.wait_for(
                lambda: check.is_done, 2 + FRAMES / station.settings.camera.fps * 2
            ):
                station.picture_checks.remove(check)
                raise SorterError(station.fault or "the camera gives too few frames")
        belt, lock = station.settings.belt, station.camera_lock
        speed_px_s = line.speed_px_s or (belt.mm_per_px and belt.max_speed_mm_s / belt.mm_per_px)
        return check.report(lock, speed_px_s)._asdict()

    def test_fire(
        self, gate: Name, angle_deg: Annotated[float, Field(ge=-90, le=90)] | None = None
    ) -> Fields:
        station = self._paused()
        chosen = calibration.gate_named(station.settings, gate)
        if (chosen.kind == "servo") != (angle_deg is not None):
            raise SorterError("give an angle for a servo gate, and only for one")
        if station.gates.is_paused:
            raise SorterError("the pause input is on, and someone may be working at the gates")
        if station.fault:
            raise SorterError(station.fault)
        length_s = chosen.pulse_ms / 1000 if chosen.pulse_ms else _TEST_PULSE_S
        if chosen.kind == "servo":
            length_s = 2 * chosen.lag_ms / 1000 + 0.5
        with station.guard:
            station.line.test_fire(gate, length_s, angle_deg)
        return self.status()

    def set_region(self, box: tuple[NonNegativeInt, NonNegativeInt, int, int]) -> Fields:
        station, new = self._paused(), Box(*box)
        with station.guard:
            line = station.line.status()
        if line.region is None or station.frame_size_px is None:
            raise SorterError(station.fault or "the camera is starting")
        width_px, height_px = station.frame_size_px
        if new.x + new.width > width_px or new.y + new.height > height_px:
            raise SorterError(f"the region is not inside the {width_px}x{height_px} picture")
        return self._calibrate(
            calibration.region_changes(station.settings, line.region, new, line.direction)
        )

    def calibrate_scale(self, length_mm: Annotated[float, Field(gt=0)]) -> Fields:
        """The last item that passed was this long."""
        item = self._paused().last_item
        if (
            item is None
            or item.is_split
            or item.verdict.reason in (Reason.TOUCHING, Reason.CUT_OFF)
        ):
            raise SorterError(f"{_NO_ITEM}, alone and wholly in view")
        return self._calibrate({(None, "mm_per_px"): round(length_mm / item.size.length_px, 5)})

    def calibrate_distance(self, gate: Name) -> Fields:
        """The last item that passed is now at the middle of this gate."""
        station = self._paused()
        calibration.gate_named(station.settings, gate)
        with station.guard:
            run_mm = station.line.last_item_run_mm
        if run_mm is None:
            raise SorterError(
                f"{_NO_ITEM}. If you did, the belt is too plain to follow: measure from the middle "
                "of the picture to the gate, and write that as distance_mm"
            )
        return self._calibrate({(gate, "distance_mm"): round(run_mm, 1)})

    def calibrate_lag(self, gate: Name, behind_mm: float) -> Fields:
        """The gate hits this far behind the middle of its items; ahead is negative."""
        station = self._paused()
        lag_ms = calibration.gate_named(station.settings, gate).lag_ms
        if not station.last_speed_mm_s:
            raise SorterError(f"{_NO_ITEM}, at the usual belt speed")
        lag_ms += 1000 * behind_mm / station.last_speed_mm_s
        return self._calibrate({(gate, "lag_ms"): round(lag_ms, 1)})

    def start_lesson(self, label: str) -> Fields:
        self._station.lesson = Lesson(clean_name(label))
        return self.lesson()

    def lesson(self) -> Fields:
        lesson = self._station.lesson
        if lesson is None:
            return {"label": None, "key": None, "ids": [], "whole_ids": [], "is_full": False}
        ids = lesson.ids(waisted_too=True)
        return {
            "label": lesson.label,
            "key": lesson.key,
            "ids": ids,
            "whole_ids": lesson.ids(),
            "is_full": len(ids) == MOST_ITEMS,
        }

    def cancel_lesson(self, key: str) -> Fields:
        if self._station.lesson and self._station.lesson.key == key:
            self._station.lesson = None
        return self.lesson()

    def finish_lesson(
        self, key: str, ids: set[int], activate: bool = True, recipe: str | None = None
    ) -> Fields:
        station, lesson = self._station, self._station.lesson
        if lesson is None or lesson.key != key:
            raise SorterError("this lesson has ended, or someone has started another")
        with station.guard:
            belt = station.line.belt_reference()
        report = Recipes(station.data).add_examples(
            lesson.examples(ids), activate, belt, station.camera_lock, recipe
        )
        station.lesson = None
        return report.fields()

    def feed(self, kind: str | None) -> Fields:
        """What the simulated belt carries: one kind, nothing with "", its own mix with None."""
        if self._station.feed is None:
            raise SorterError("this belt is not simulated")
        self._station.feed(kind)
        return self.status()

    def _paused(self) -> Station:
        if not self._station.state.paused:
            raise SorterError("pause sorting first")
        return self._station

    def _calibrate(self, changes: calibration.Changes) -> Fields:
        station = self._station
        with self._calibrating:
            entries = calibration.with_changes(station.written, station.state.calibration, changes)
            settings = calibration.calibrated(station.written, entries)
            station.remember(calibration=entries)
            with station.guard:
                station.line.configure(settings)
                station.settings = settings
        return self.status()


COMMANDS = frozenset(name for name in vars(Controls) if not name.startswith("_"))


def run_command(controls: Controls, name: str, arguments: object) -> Fields:
    if name not in COMMANDS or not isinstance(arguments, dict):
        raise SorterError(f"there is no command {name!r} with such arguments")
    try:
        result: Fields = _checked(name)(controls, **arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise SorterError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except OSError as error:
        raise SorterError(f"{error.filename}: {error.strerror}") from error
    return result


@cache
def _checked(name: str) -> Callable[..., Any]:
    method: Callable[..., Any] = getattr(Controls, name)
    return validate_call(config={"allow_inf_nan": False})(method)
