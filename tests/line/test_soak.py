import pytest

from sorter.simulator.scene import Scene
from sorter.simulator.trial import sort, teach
from tests.bench.soak import line_for, soak


@pytest.mark.parametrize(
    "seed", [0, 1, 6]
)  # the first and last have holes that the grain may slip by
def test_a_random_line_with_random_troubles_keeps_its_promises(seed):
    counts = soak(seed, 400)
    assert counts["astray_while_ready"] == 0 and counts["right_bin"] > 200
    assert counts["bins_differ_by"] <= 8


def test_a_quick_restart_does_not_leave_the_grain_one_hole_behind():
    settings = line_for(11)
    starts_s = [3 + 2.53 * number for number in range(10)]
    steps = (0, 636), (0.3, 0), (0.8, 0), (1.1, 636)
    profile = [(start_s + after_s, speed) for start_s in starts_s for after_s, speed in steps]
    scene = Scene.from_settings(settings, items=220, speed_profile=profile, dropped_share=0.02)
    trial = sort(settings, scene, teach(settings, scene, count=12))
    assert scene.pattern == "holes" and trial.score.wrong_bin == 0
    assert trial.status.speed_mm_s == pytest.approx(636, rel=0.03)
