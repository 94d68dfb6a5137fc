"""What a station remembers across restarts, apart from recipes and history."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.settings.base import Section
from sorter.store.atomic import make_folder, write_atomically

FILE_NAME = "station.json"


class Calibrated(Section):
    """It stands only while the settings file still says `replaces`, so a later edit wins."""

    gate: str | None  # None for a key of `belt`
    key: str
    value: Any
    replaces: Any


class State(Section):
    format: Literal[1] = 1
    paused: bool = False
    lot: str = ""
    camera: CameraLock | None = None
    calibration: tuple[Calibrated, ...] = ()


def read_state(data: Path) -> State:
    path = data / FILE_NAME
    try:
        return State.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return State()
    except ValidationError as error:
        raise SorterError(
            f"{path}: damaged, or from a newer sorter; remove it and calibrate again"
        ) from error


def write_state(data: Path, state: State) -> None:
    make_folder(data)
    write_atomically(data / FILE_NAME, state.model_dump_json(indent=1).encode())
