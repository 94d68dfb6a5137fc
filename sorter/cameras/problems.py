"""What can be wrong with a camera while the line sorts on, and who holds a busy one."""

import contextlib
import os
from pathlib import Path

from sorter.core.faults import CAMERA_BUSY, FaultError

UNFOCUSED = "the camera found nothing to focus on: put an item in view and settle it again"
UNLOCKED = "this webcam cannot hold these steady, so colours may drift"
UNCALIBRATED = "the stream's delay is not calibrated, so gates fire only for items far apart"
UNEVEN = "the stream's frames come unevenly, so pulses that might miss are withheld"
CLIPPED = (
    "the items are too bright for the camera, which loses their colour: settle it with these "
    "items or a white card in view, and teach them again"
)


def busy(device: str) -> FaultError:
    """Names whoever has a file open whose path begins so."""
    holders = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            files = (str(link.readlink()) for link in (process / "fd").iterdir())
            if int(process.name) != os.getpid() and any(f.startswith(device) for f in files):
                holders.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    held_by = ", ".join(holders) or "another program, perhaps the sorter service"
    return FaultError(CAMERA_BUSY, f"it is held by {held_by}")
