"""What can be wrong with a camera, in an operator's words. A detail may follow each text."""

import contextlib
import os
from pathlib import Path

from sorter.core.errors import SorterError

MISSING = "no camera was found"
BUSY = "the camera is busy"
FORBIDDEN = "the camera may not be used"
AMBIGUOUS = "several webcams fit"
HUNG = "the camera gives no frames"
FAILED = "the camera failed"
UNHELD = "the camera does not hold its exposure; lower camera.exposure_us or camera.fps"
NOT_A_PI_CAMERA = "this is a webcam, not a Pi camera: set camera.kind to usb"
NO_ANSWER = "the camera's stream does not answer"
LOGIN_REFUSED = "the camera's stream refuses the user name or password"
NOT_A_STREAM = "the camera's address gives no MJPEG or RTSP video"
BEHIND = "the camera's stream falls behind: lower its size or rate, or improve the network"
RESIZED = "the camera changed the size of its frames"

# Warnings: the line sorts on.
UNFOCUSED = "the camera found nothing to focus on: put an item in view and settle it again"
UNLOCKED = "this webcam cannot hold these steady, so colours may drift"
UNCALIBRATED = "the stream's delay is not calibrated, so gates fire only for items far apart"
UNEVEN = "the stream's frames come unevenly, so pulses that might miss are withheld"
CLIPPED = (
    "the items are too bright for the camera, which loses their colour: settle it with these "
    "items or a white card in view, and teach them again"
)


def busy(device: str) -> SorterError:
    """Names whoever has a file open whose path begins so."""
    holders = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            files = (str(link.readlink()) for link in (process / "fd").iterdir())
            if int(process.name) != os.getpid() and any(f.startswith(device) for f in files):
                holders.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    held_by = ", ".join(holders) or "another program, perhaps the sorter service"
    return SorterError(f"{BUSY}: it is held by {held_by}")
