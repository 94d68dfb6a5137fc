"""A webcam through the real kernel and FFmpeg, with the kernel's test driver as the camera.

Run `python -m tests.system.webcam` where `sudo modprobe vivid` has been done and no other webcam
is attached. A virtual machine will do.
"""

import subprocess
import sys
import time
from contextlib import closing

import numpy as np

from sorter.cameras.factory import attached_cameras, open_camera
from sorter.cameras.v4l2 import Control, Device, choose_webcam
from sorter.core import faults
from sorter.core.errors import SorterError
from sorter.core.settings import Settings


def main():
    (found,) = attached_cameras()
    print(found, choose_webcam(None).formats[:4])
    settings = Settings(camera=found.settings | {"height_px": 360, "fps": 10})
    with closing(Device(choose_webcam(None).path)) as device:
        assert device.values(Control.GAIN) == range(256) and not device.values(Control.FOCUS)
        assert device.get(Control.AUTO_GAIN) == 1
        lock = None
        for _ in range(2):  # settling, and then holding
            with closing(open_camera(settings, lock)) as camera:
                lock = camera.lock
                assert device.get(Control.AUTO_GAIN) == 0
                frames = [camera.read() for _ in range(20)]
                age_s = time.monotonic() - frames[-1].time_s
                period_s = np.median(np.diff([frame.time_s for frame in frames]))
                print(camera.lock, camera.warning, f"age {age_s:.3f} s, period {period_s:.4f} s")
                assert frames[0].size_px == (640, 360) and abs(period_s - 0.1) < 0.001
                red, green, blue = frames[-1].rgb[300, 440].tolist()  # the red bar
                assert red > 150 > 40 > max(green, blue)
                other = subprocess.run(
                    [sys.executable, "-m", "tests.system.webcam", "busy"], check=False
                )
                assert other.returncode == 0
            assert device.get(Control.AUTO_GAIN) == 1
    print("The webcam test passed.")


def busy():
    try:
        open_camera(Settings(camera={"kind": "usb"}))
    except SorterError as error:
        print(error)
        sys.exit(not (faults.CAMERA_BUSY.cause in str(error) and "python" in str(error)))
    sys.exit("it was not busy")


if __name__ == "__main__":
    busy() if sys.argv[1:] else main()
