"""The Pi camera code, over the fake picamera2."""

import json
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from sorter.cameras.pi import PiCamera
from sorter.core.errors import SorterError
from sorter.core.pictures import CameraLock
from sorter.core.settings import Settings
from tests.rig import FAKES

LOCK = CameraLock("imx708", (2304, 1296), (320, 160), 8000, 2.0, (2.5, 1.5), 4.0)


@pytest.fixture(autouse=True)
def fake_pi(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_PI", str(tmp_path))
    monkeypatch.syspath_prepend(FAKES)
    yield
    sys.modules.pop("picamera2", None)


def opened(lock=LOCK, **camera):
    settings = Settings(camera={"width_px": 320, "height_px": 160, "fps": 50} | camera)
    return closing(PiCamera(settings, lock))


def noted(tmp_path, name):
    return json.loads((tmp_path / f"{name}.json").read_text())


def test_frames_are_red_first_uncopied_and_timed_at_mid_exposure():
    with opened() as camera:
        frame = camera.read()
        assert np.shares_memory(frame.rows, camera._camera._buffer)
    assert frame.rows.shape == (160, 4 * 320 + 64)
    assert np.median(frame.rgb, axis=(0, 1)) == pytest.approx((51, 71, 111), abs=4)
    assert (frame.time_s + 0.004 + 0.01) % 0.02 == pytest.approx(0.01, abs=1e-6)


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_those_it_missed():
    with opened() as camera:
        first = camera.read()
        time.sleep(0.3)
        second = camera.read()
    assert second.dropped_before == round((second.time_s - first.time_s) * 50) - 1 >= 13


def test_everything_that_adapts_is_switched_off(tmp_path):
    with opened(None) as camera:
        assert camera.lock == CameraLock(
            "imx708", (2304, 1296), (320, 160), 4000, 3.0, (2.1, 1.6), 3.2
        )
    controls = noted(tmp_path, "controls")
    assert (controls["ColourGains"], controls["AfMode"], controls["NoiseReductionMode"]) == (
        [2.1, 1.6],
        0,
        0,
    )
    assert controls["FrameDurationLimits"] == [20_000, 20_000]
    assert noted(tmp_path, "tuning")["algorithms"] == [
        {"rpi.alsc": {"n_iter": 0}},
        {"rpi.contrast": {"ce_enable": 0}},
    ]


def test_a_taught_lock_is_held_unless_the_settings_say_otherwise(tmp_path):
    with opened(exposure_us=500) as camera:
        assert (camera.lock.exposure_us, camera.lock.analogue_gain) == (500, 2.0)
        camera._camera.set_controls({"ExposureTime": 9000})
        with pytest.raises(SorterError, match="does not hold its exposure"):
            camera.read()


@pytest.mark.parametrize(("fps", "mode"), [(50, [2304, 1296]), (100, [1536, 864])])
def test_the_widest_view_that_is_fast_enough_is_pinned(tmp_path, fps, mode):
    with opened(fps=fps):
        assert noted(tmp_path, "configuration")["sensor"] == {"output_size": mode, "bit_depth": 10}


def test_an_impossible_rate_lists_the_modes():
    with pytest.raises(SorterError, match="1536x864 at 120"):
        opened(fps=200)


def test_a_numpy_that_picamera2_was_not_built_for_is_explained(tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SorterError, match="keeps apt's NumPy"):
        opened()
