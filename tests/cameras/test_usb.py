"""Webcams, over a fake of the two things that reach the driver: ioctls, and FFmpeg's input."""

import errno
import fcntl
import itertools
import json
import os
import struct
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.cameras import exposure, problems, usb_controls, v4l2
from sorter.cameras.factory import open_camera
from sorter.cli.commands.cameras import app
from sorter.core import faults
from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.settings import Settings
from sorter.core.settings.loading import load_settings
from sorter.service.checks import check_machine
from tests.stream_servers import jpeg

AUTO_WHITE, GAIN, MAINS, KELVIN = 0x98090C, 0x980913, 0x980918, 0x98091A
AUTO_EXPOSURE, EXPOSURE, VARY_RATE, FOCUS, AUTO_FOCUS = (0x9A0900 + n for n in (1, 2, 3, 10, 12))
LIMITS = {AUTO_WHITE: (0, 1), GAIN: (0, 255), KELVIN: (2800, 6500), AUTO_EXPOSURE: (0, 3)}
LIMITS |= {EXPOSURE: (3, 2047), VARY_RATE: (0, 1), FOCUS: (0, 250), AUTO_FOCUS: (0, 1)}
FRESH = {AUTO_WHITE: 1, GAIN: 0, KELVIN: 6500, AUTO_EXPOSURE: 3, EXPOSURE: 250, VARY_RATE: 1}
FRESH |= {FOCUS: 35, AUTO_FOCUS: 1, MAINS: 1}
LIMITS |= {MAINS: (0, 2)}
RULED_BY = {EXPOSURE: (AUTO_EXPOSURE, 1), KELVIN: (AUTO_WHITE, 0), FOCUS: (AUTO_FOCUS, 0)}
LOCK = CameraLock("C920", (160, 120), (160, 120), 2000, 64, None, 50, 4000)
NAME, READOUT_S = "usb-046d_C920_A1B2-video-index0", 0.03


class Driver:
    """As uvcvideo: a second node for metadata, and stale values while an automatic is on."""

    def __init__(self, folder):
        self.folder, self.controls, self.error, self.card = folder, dict(FRESH), None, 1.0
        self.nodes, self.needs = {}, 80
        self.plug(0, NAME, "C920")

    def plug(self, number, name, model, formats=(b"YUYV", b"MJPG"), driver=b"uvcvideo"):
        for n, abilities in ((number, 0x4200001), (number + 1, 0x4A00000)):
            (self.folder / f"video{n}").touch()
            self.nodes[f"video{n}"] = driver, model.encode(), abilities, formats
        (link := self.folder / "v4l/by-id" / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../video{number}")

    def ioctl(self, descriptor, request, argument):
        assert request >> 16 & 0x3FFF == len(argument) and request >> 8 & 255 == ord("V")
        driver, card, own, formats = self.nodes[Path(f"/proc/self/fd/{descriptor}").resolve().name]
        call, (first, second) = request & 255, struct.unpack_from("Ii", argument)
        if call == 0:
            struct.pack_into("16s32s32sIII", argument, 0, driver, card, b"", 0, 0x84A00001, own)
        elif call == 2 and second == 1 and first < len(formats):
            argument[44:48] = formats[first]
        elif call == 2 or first not in self.controls:
            raise OSError(errno.EINVAL, "Invalid argument")
        elif call == 36:
            struct.pack_into("iii", argument, 40, *LIMITS[first], 1)
        elif call == 27:
            struct.pack_into("i", argument, 4, self.controls[first])
        elif first == AUTO_EXPOSURE and second not in (1, 3):
            raise OSError(errno.EINVAL, "Invalid argument")
        elif first in RULED_BY and self.controls[RULED_BY[first][0]] != RULED_BY[first][1]:
            raise OSError(errno.EACCES, "Permission denied")
        else:
            assert call == 28
            self.controls[first] = int(np.clip(second, *LIMITS[first]))

    @contextmanager
    def open(self, path, mode, kind, options):
        assert (kind, options["input_format"]) == ("v4l2", "mjpeg")
        self.fail_if_told()
        stream = SimpleNamespace(codec_context=SimpleNamespace(name="mjpeg", extradata=None))
        yield SimpleNamespace(streams=SimpleNamespace(video=[stream]), demux=self.packets)

    def fail_if_told(self):
        if self.error:
            raise OSError(self.error, os.strerror(self.error))

    def packets(self, stream):
        for _ in itertools.count():
            time.sleep(0.004)
            self.fail_if_told()
            packet = av.Packet(jpeg(self.picture()))
            packet.pts = round(1e6 * (time.monotonic() - READOUT_S))
            packet.time_base, packet.is_keyframe = Fraction(1, 10**6), True
            yield packet

    def picture(self):
        """A grey belt that needs 8 ms at the lowest gain, under light of 4000 K."""
        now, light, warmth = dict(self.controls), 1.0, 1.0
        if now.get(AUTO_EXPOSURE) == 1:
            light = now[EXPOSURE] / self.needs * (1 + now[GAIN] / 32)
        if now.get(AUTO_WHITE) == 0:
            warmth = now[KELVIN] / 4000
        linear = np.full((120, 160, 3), (0.2 * warmth, 0.2, 0.2 / warmth)) * light
        linear[:32, :32] *= self.card
        return (255 * linear.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


@pytest.fixture
def driver(tmp_path, monkeypatch):
    driver = Driver(tmp_path)
    monkeypatch.setattr(v4l2, "DEVICES", tmp_path)
    monkeypatch.setattr(fcntl, "ioctl", driver.ioctl)
    monkeypatch.setattr(av, "open", driver.open)
    monkeypatch.setattr(usb_controls, "_SETTLE_S", 0.2)
    monkeypatch.setattr(exposure, "_WATCH_S", 0.1)
    return driver


def opened(lock=LOCK, **camera):
    return closing(open_camera(Settings(camera={"kind": "usb"} | camera), lock))


@pytest.fixture
def in_step(driver, monkeypatch):
    """Each frame is made when it is read, so that a busy test machine cannot delay a control."""
    from sorter.cameras.usb import UsbCamera

    read = UsbCamera.read

    def fresh(camera):
        frame = read(camera)
        return frame.from_rgb(frame.index, frame.time_s, driver.picture())

    monkeypatch.setattr(UsbCamera, "read", fresh)


def test_settling_holds_the_picture_that_the_automatics_gave_with_a_short_exposure(driver, in_step):
    automatic = driver.picture()[60, 80].tolist()
    with opened(None) as camera:
        assert driver.picture()[60, 80].tolist() == pytest.approx(automatic, abs=6)
        assert (camera.lock.exposure_us, camera.lock.lens_position) == (4000, 35)
        switches = AUTO_EXPOSURE, AUTO_WHITE, AUTO_FOCUS, VARY_RATE
        assert [driver.controls[switch] for switch in switches] == [1, 0, 0, 0]
        assert camera.warning is None


def test_on_a_laptop_the_exposure_spans_whole_flashes_and_every_check_passes(
    driver, in_step, tmp_path
):
    driver.needs, driver.card = 270, 3
    settings = load_settings(Path(__file__).parents[2] / "config/webcam.yaml")
    with closing(open_camera(settings)) as camera:
        assert camera.lock.exposure_us == 20_000 and 0 < camera.lock.analogue_gain < 20
    findings = {found.check: found for found in check_machine(tmp_path / "data", settings)}
    assert all(found.ok for found in findings.values()), findings
    assert findings["gpio"].message == "no pin is set up"


def test_settling_spares_a_white_card(driver, in_step):
    driver.card = 12
    with opened(None):
        assert 170 < driver.picture()[8, 8].max() < 250


def test_a_lock_is_held_frames_have_the_drivers_time_and_closing_gives_the_automatics_back(driver):
    with opened() as camera:
        assert [driver.controls[c] for c in (EXPOSURE, GAIN, KELVIN, FOCUS)] == [20, 64, 4000, 50]
        assert camera.lock == LOCK
        frames = [(camera.read(), time.monotonic()) for _ in range(10)]
    assert all(READOUT_S + 0.001 <= now_s - frame.time_s < 1 for frame, now_s in frames)
    assert frames[-1][0].rgb[60, 80].tolist() == pytest.approx([108] * 3, abs=3)
    assert [driver.controls[c] for c in (AUTO_EXPOSURE, AUTO_WHITE, AUTO_FOCUS)] == [3, 1, 1]


def test_a_saved_exposure_is_cut_to_the_frame(driver):
    with opened(replace(LOCK, exposure_us=30_000), fps=60) as camera:
        assert camera.lock.exposure_us == 15_000


def test_a_webcam_without_controls_works_and_says_what_drifts(driver):
    driver.controls = {}
    with opened(None) as camera:
        assert camera.warning == f"{problems.UNLOCKED}: exposure, white balance"
        assert camera.read().size_px == (160, 120)


def test_a_busy_or_unplugged_webcam_is_explained_and_left_as_it_is(driver):
    driver.error = errno.EBUSY
    with pytest.raises(SorterError, match=faults.CAMERA_BUSY.cause):
        opened()
    assert driver.controls == FRESH
    driver.error = None
    with opened() as camera, pytest.raises(SorterError, match="USB cable"):
        driver.error = errno.ENODEV
        while True:
            camera.read()
    (driver.folder / "video0").unlink()
    with pytest.raises(SorterError, match=faults.CAMERA_MISSING.cause):
        opened()


def test_a_webcam_is_chosen_by_name_and_never_at_random(driver):
    driver.plug(2, "usb-Laptop-video-index2", "Laptop", formats=[b"GREY"])
    driver.plug(14, "platform-isp", "bcm2835-isp", driver=b"bcm2835-isp")
    assert v4l2.choose_webcam(None).model == "C920"
    driver.plug(4, "usb-Laptop-video-index0", "Laptop")
    with pytest.raises(SorterError, match=f"{faults.SEVERAL_WEBCAMS.cause}.*{NAME}"):
        v4l2.choose_webcam(None)
    for name in ("laptop", "usb-Laptop-video-index0", str(driver.folder / "video4")):
        assert v4l2.choose_webcam(name).path.name == "video4"
    with pytest.raises(SorterError, match=f"{faults.CAMERA_MISSING.cause}.*Brio.*{NAME}"):
        v4l2.choose_webcam("Brio")


def test_the_listing_gives_the_settings_that_choose_each(driver):
    assert f'camera: {{kind: "usb", device: "{NAME}"}}' in CliRunner().invoke(app).output
    listed = json.loads(CliRunner().invoke(app, ["--json"]).output)
    with opened(**listed["settings"]) as camera:
        assert camera.lock.model == listed["name"]
