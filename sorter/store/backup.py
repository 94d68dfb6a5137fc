"""A whole station as one ZIP file: its data folder, its settings and the files beside them."""

import contextlib
import lzma
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, NonNegativeInt, ValidationError

from sorter.core.errors import SorterError
from sorter.store.atomic import UNFINISHED, make_folder, replacing, sync_folder

FORMAT = 1
DATA, SETTINGS, BESIDE = "data/", "settings.yaml", "beside/"  # in the archive
SETTINGS_LINK = "settings-in-use"
_CONTENTS = "backup.json"
_MOST_CONTENTS_BYTES = 1 << 20
_OF_THIS_RUN = (
    "sorter.lock",
    "sorter.sock",
    "last-error.txt",
    "outputs-in-use.json",
    SETTINGS_LINK,
)
_SET_ASIDE = ("damaged-*", "replaced-*", UNFINISHED, "lost+found")
_JOURNALS = ("*.sqlite-wal", "*.sqlite-shm", "*.sqlite-journal")
_DAMAGE = (
    zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError, OverflowError, zlib.error,
    lzma.LZMAError,
)  # fmt: skip


def _plain(name: str) -> str:
    steps = set(name.split("/"))
    is_known = name == SETTINGS or name.startswith((DATA, BESIDE))
    if not is_known or steps & {"", ".", ".."} or "\0" in name:
        raise ValueError("not the name of a station's file")
    return name


class _Format(BaseModel):
    format: int


class Contents(_Format):
    made: datetime
    sizes: dict[Annotated[str, AfterValidator(_plain)], NonNegativeInt]  # of each file, in bytes


def note_settings_file(data: Path, config: Path | None) -> None:
    """So that a backup takes the settings that the line really runs on."""
    link, wanted = data / SETTINGS_LINK, config and config.absolute()
    with contextlib.suppress(OSError):
        if noted_settings_file(data) != wanted:
            link.unlink(missing_ok=True)
            if wanted:
                link.symlink_to(wanted)


def noted_settings_file(data: Path) -> Path | None:
    link = data / SETTINGS_LINK
    return link.readlink() if link.is_symlink() else None


def entries(data: Path) -> list[Path]:
    """What in a data folder belongs to the station, with the journals of its databases."""
    passing = (*_OF_THIS_RUN, *_SET_ASIDE)
    found = sorted(data.iterdir()) if data.is_dir() else []
    return [entry for entry in found if not any(map(entry.match, passing))]


def write_backup(path: Path, data: Path, others: Mapping[str, Path]) -> Contents:
    """Safe beside a running line. `others` are further files, by their name in the archive."""
    outside = {file.resolve() for file in (path, *others.values())}
    files = {
        DATA + file.relative_to(data).as_posix(): file
        for entry in entries(data)
        for file in (entry, *sorted(entry.rglob("*")))
        if file.is_file()
        and file.resolve() not in outside
        and not any(map(file.match, (*_JOURNALS, UNFINISHED)))
    } | dict(others)
    if not files:
        raise SorterError(f"{data} holds nothing to back up")
    if path.exists() and not _is_backup(path):
        raise SorterError(f"{path} exists and is no backup; choose another name")
    with replacing(path, 0o600) as target, zipfile.ZipFile(target, "w") as archive:
        for name, file in files.items():
            with (
                _snapshot(file, path.parent) as still,
                still.open("rb") as source,
                archive.open(name, "w", force_zip64=True) as member,
            ):
                shutil.copyfileobj(source, member, 1 << 20)
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        contents = Contents(format=FORMAT, made=datetime.now(UTC), sizes=sizes)
        archive.writestr(_CONTENTS, contents.model_dump_json())
    return contents


@contextlib.contextmanager
def unpacked(path: Path, data: Path) -> Iterator[tuple[Contents, Path]]:
    """The whole archive, checked, in a passing folder inside `data`."""
    with path.open("rb") as file, _scratch(data) as folder:
        try:
            with zipfile.ZipFile(file) as archive:
                contents = _contents(archive)
                needed_mb = sum(contents.sizes.values()) / 1e6
                if needed_mb > (free_mb := shutil.disk_usage(data).free / 1e6):
                    raise SorterError(f"it needs {needed_mb:.0f} MB, and {free_mb:.0f} are free")
                for name, size in contents.sizes.items():
                    _unpack(archive, name, size, folder / name)
        except SorterError as error:
            raise SorterError(f"{path}: {error}") from error
        except OSError as error:
            raise SorterError(f"{path}: cannot be unpacked ({error.strerror or error})") from error
        except _DAMAGE as error:
            raise SorterError(f"{path}: damaged, or not made by `sorter backup`") from error
        yield contents, folder


def move_out(data: Path, kept: Path) -> None:
    for entry in _recipes_first(entries(data)):
        make_folder(kept)
        entry.rename(kept / entry.name)
    sync_folder(data)


def move_in(new: Path, data: Path) -> None:
    folder = data.stat()
    for entry in reversed(_recipes_first(entries(new))):
        for file in (entry, *entry.rglob("*")):
            file.chmod(folder.st_mode & (0o2770 if file.is_dir() else _file_mode(folder)))
            if os.geteuid() == 0:
                os.chown(file, folder.st_uid, folder.st_gid)
        entry.rename(data / entry.name)
        sync_folder(data)


def _recipes_first(found: list[Path]) -> list[Path]:
    """They leave first and come last, so that after a power cut midway every item is rejected."""
    return sorted(found, key=lambda entry: not entry.name.startswith("recipes."))


def _file_mode(folder: os.stat_result) -> int:
    return 0o660 if folder.st_mode & 0o020 else 0o600


def _is_backup(path: Path) -> bool:
    with contextlib.suppress(*_DAMAGE, OSError), zipfile.ZipFile(path) as archive:
        return _CONTENTS in archive.namelist()
    return path.is_file() and path.stat().st_size == 0


def _contents(archive: zipfile.ZipFile) -> Contents:
    with archive.open(_CONTENTS) as member:
        text = member.read(_MOST_CONTENTS_BYTES)
    if _Format.model_validate_json(text).format > FORMAT:
        raise SorterError("made by a newer sorter; upgrade to restore it")
    try:
        return Contents.model_validate_json(text)
    except ValidationError as error:
        raise SorterError("its list of files is damaged") from error


def _unpack(archive: zipfile.ZipFile, name: str, size: int, to: Path) -> None:
    if archive.getinfo(name).file_size != size:  # no more than this is ever read
        raise zipfile.BadZipFile
    make_folder(to.parent)
    with archive.open(name) as member, replacing(to, 0o600) as file:
        shutil.copyfileobj(member, file, 1 << 20)


@contextlib.contextmanager
def _snapshot(file: Path, near: Path) -> Iterator[Path]:
    """A database as it was at one moment. Other files are only ever replaced whole."""
    if file.suffix != ".sqlite":
        yield file
        return
    with _scratch(near) as folder:
        try:
            with (
                contextlib.closing(sqlite3.connect(file, 30)) as source,
                contextlib.closing(sqlite3.connect(folder / file.name)) as copy,
            ):
                copy.execute("PRAGMA synchronous = OFF")
                source.backup(copy)
        except sqlite3.Error as error:
            raise SorterError(f"{file} cannot be copied to {near}: {error}") from error
        yield folder / file.name


@contextlib.contextmanager
def _scratch(inside: Path) -> Iterator[Path]:
    prefix, suffix = UNFINISHED.split("*")
    with tempfile.TemporaryDirectory(suffix, prefix, inside) as folder:
        yield Path(folder)
