"""Backing a station up, and putting it on another card."""

import contextlib
import os
import shutil
from datetime import datetime
from pathlib import Path

from sorter.core.errors import SorterError
from sorter.core.settings.loading import load_settings
from sorter.service import control
from sorter.store import backup
from sorter.store.atomic import UNFINISHED, make_folder, replacing
from sorter.store.backup import BESIDE, DATA, SETTINGS
from sorter.store.credentials import read_credentials
from sorter.store.history import schema
from sorter.store.recipes import RecipeStore
from sorter.store.state import read_state


def back_up(path: Path, data: Path, config: Path | None) -> tuple[backup.Contents, list[Path]]:
    """Also returns the files that the settings name, and that are not in the backup."""
    others, left_out = {}, []
    if config:
        settings, folder = load_settings(config), config.absolute().parent
        others[SETTINGS] = config
        named = settings.console.certificate_file, settings.console.key_file, settings.mqtt.ca_file
        for file in filter(None, named):
            if file.is_relative_to(folder) and ".." not in file.parts and file.is_file():
                others[BESIDE + file.relative_to(folder).as_posix()] = file
            else:
                left_out.append(file)
    return backup.write_backup(path, data, others), left_out


def restore(
    path: Path, data: Path, config: Path, may_replace: bool
) -> tuple[backup.Contents, Path | None]:
    """Nothing changes unless the whole backup opens. Also returns where what it replaced is."""
    with contextlib.ExitStack() as parts:
        try:
            parts.enter_context(control.sole_use(data))
        except SorterError as error:
            raise SorterError(f"{error}; stop it first") from error
        if not may_replace:
            _refuse_to_replace(backup.entries(data))
        for leftover in data.glob(UNFINISHED):
            shutil.rmtree(leftover, ignore_errors=True)
        contents, new = parts.enter_context(backup.unpacked(path, data))
        _must_open(path, new)
        places = {
            new / name: config if name == SETTINGS else config.parent / name.removeprefix(BESIDE)
            for name in contents.sizes
            if not name.startswith(DATA)
        }
        in_the_way = [
            place
            for source, place in places.items()
            if place.exists() and place.read_bytes() != source.read_bytes()
        ]
        if not may_replace:
            _refuse_to_replace(in_the_way)
        for place in places.values():
            make_folder(place.parent)
            if not os.access(place.parent, os.W_OK):
                raise SorterError(f"{place} cannot be written; use sudo, or another --config")
        if any(path.resolve().is_relative_to(entry.resolve()) for entry in backup.entries(data)):
            raise SorterError(f"move {path} out of {data} first")
        kept = data / f"replaced-{datetime.now():%Y%m%d-%H%M%S-%f}"
        for place in in_the_way:
            _copy(place, kept / "settings" / place.name, data)
        backup.move_out(data, kept)
        for source, place in places.items():
            _copy(source, place, data)
        backup.move_in(new / DATA, data)
        backup.note_settings_file(data, config if SETTINGS in contents.sizes else None)
    return contents, kept if kept.exists() else None


def _refuse_to_replace(files: list[Path]) -> None:
    if files:
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        raise SorterError(f"this would replace {files[0]}{more}; add --force if it should")


def _must_open(path: Path, new: Path) -> None:
    try:
        if (new / SETTINGS).exists():
            load_settings(new / SETTINGS)
        read_state(new / DATA)
        read_credentials(new / DATA)
        if key := (store := RecipeStore(new / DATA)).active():
            store.peek(key)
        if (new / DATA / schema.FILE_NAME).exists():
            with schema.opened(new / DATA):
                pass
    except SorterError as error:
        raise SorterError(f"{path}: {str(error).replace(f'{new}/', '')}") from error


def _copy(source: Path, place: Path, data: Path) -> None:
    """Settings may hold passwords, so only those who share the data folder may read them."""
    make_folder(place.parent)
    with replacing(place, 0o600) as file:
        file.write(source.read_bytes())
        if (folder := data.stat()).st_mode & 0o020:
            os.fchown(file.fileno(), -1, folder.st_gid)
            os.fchmod(file.fileno(), 0o640)
        elif os.geteuid() == 0:
            os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
