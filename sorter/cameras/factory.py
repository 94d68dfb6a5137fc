"""Opening whichever real camera the settings name, and listing those that are attached."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from sorter.cameras.pi import PiCamera, import_picamera2
from sorter.cameras.v4l2 import find_webcams
from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock, Frame
from sorter.core.settings import Settings


class LiveCamera(Protocol):
    """A `Camera` that has no end."""

    lock: CameraLock

    @property
    def warning(self) -> str | None: ...

    def read(self) -> Frame: ...

    def close(self) -> None: ...


class Attached(NamedTuple):
    name: str
    settings: dict[str, str | int]  # the keys under `camera` that choose it
    problem: str | None = None


def open_camera(settings: Settings, lock: CameraLock | None = None) -> LiveCamera:
    """Holds `lock` if that was made with this camera and mode. Otherwise settles anew."""
    kind = settings.camera.kind
    if kind == "pi":
        return PiCamera(settings, lock)
    if kind == "simulated":
        raise SorterError("the simulated belt is no camera; `sorter run` and `sorter demo` run it")
    # A Pi camera's line need not load FFmpeg.
    from sorter.cameras.stream import StreamCamera
    from sorter.cameras.usb import UsbCamera

    return UsbCamera(settings, lock) if kind == "usb" else StreamCamera(settings)


def attached_cameras() -> Iterator[Attached]:
    """Takes no frames, so it is safe beside a running service."""
    with contextlib.suppress(SorterError):  # no picamera2, so no Pi camera
        for number, info in enumerate(import_picamera2().Picamera2.global_camera_info()):
            if "/usb" not in info["Id"]:
                yield Attached(info["Model"], {"kind": "pi", "number": number})
    for webcam in find_webcams():
        yield Attached(webcam.model, {"kind": "usb", "device": webcam.names[0]}, webcam.problem)
