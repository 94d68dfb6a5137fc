import pytest

from sorter.core.pictures import CameraLock
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.scene import Scene
from sorter.station.picture_check import PictureCheck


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
