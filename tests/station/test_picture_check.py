import cv2
import numpy as np
import pytest

from sorter.core.pictures import CameraLock, Frame
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.scene import Scene
from sorter.station.picture_check import BLANK, DARK, PictureCheck


def report(exposure_us=1000, **changes):
    scene = Scene(width_px=320, height_px=240, mm_per_px=1.4, start_loaded=True, **changes)
    belt, check = SimulatedBelt(scene), PictureCheck(None)
    while not check.is_done:
        check.add(belt.read())
    return check.report(CameraLock("", (1, 1), (1, 1), exposure_us), 600)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"light_profile": [(0, 2.3)]}, "clipped"),
        ({"light_profile": [(0, 0.04)]}, "dark"),
        ({"light_profile": [(n / 30, 0.85 + 0.05 * (n % 3)) for n in range(30)]}, "flickers"),
        ({"exposure_us": 10_000}, "blur by 6 pixels"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_problem_is_named_alone(changes, problem):
    (found,) = report(**changes).problems
    assert problem in found


def test_a_good_picture_has_none_even_on_a_black_belt_and_blur_lowers_the_focus_figure():
    assert report().problems == report(belt_rgb=(10, 10, 10)).problems == []
    assert report(exposure_ms=20).sharpness < 0.8 * report().sharpness


@pytest.mark.parametrize("rgb", [(2, 2, 3), (34, 26, 22), (150, 40, 25), (190, 190, 180)])
@pytest.mark.parametrize(("noise", "grain_px"), [(0, 1), (4, 1), (6, 8)])
def test_a_covered_lens_is_never_good_whatever_glows_through_the_cover(rgb, noise, grain_px):
    rng, check = np.random.default_rng(0), PictureCheck(None)
    y, x = np.ogrid[-1:1:240j, -1:1:320j]
    glow = (1 - 0.2 * (x - 0.3) ** 2 - 0.15 * y**2)[..., None] * rgb
    while not check.is_done:
        grain = rng.normal(0, noise, (240 // grain_px, 320 // grain_px, 3))
        picture = (glow + cv2.resize(grain, (320, 240))).clip(0, 255).astype(np.uint8)
        check.add(Frame.from_rgb(0, 0, picture))
    assert {BLANK, DARK} & set(check.report(None, None).problems)


def test_a_bare_belt_is_good_until_the_line_says_that_it_is_hidden():
    belt, check = SimulatedBelt(Scene()), PictureCheck(None)
    belt.feed([])
    while not check.is_done:
        check.add(belt.read())
    assert check.report(None, None).problems == []
    assert check.report(None, None, "hidden").problems == ["hidden"]
