"""Each way in which the soak has seen an item reach a wrong bin, made frequent."""

import itertools

import numpy as np
import pytest

from sorter.detection.finding import finder
from sorter.detection.tracking.tracker import Tracker
from sorter.simulator.trial import sort
from tests.bench.soak_lines import taught_line


def astray(score):
    return score.wrong_bin - score.misjudged


@pytest.mark.slow
def test_the_first_stop_of_a_belt_brings_no_neighbour_under_a_pulse():
    settings, scene, program = taught_line(5)
    scene = scene.changed(items=40, items_per_s=40, min_gap_mm=6, touching_share=0.3)
    speed, scores = scene.speed_mm_s, []
    for number, at_s in enumerate(np.linspace(1.4, 1.7, 12).tolist()):
        profile = (at_s, speed), (at_s + 0.2, 0), (at_s + 0.6, 0), (at_s + 0.8, speed)
        scores.append(
            sort(settings, scene.changed(seed=number, speed_profile=profile), program).score
        )
    assert sum(map(astray, scores)) == 0 and sum(score.right_bin for score in scores) > 50


@pytest.mark.slow
def test_what_touches_an_item_and_is_not_counted_is_not_swept_along_with_it(monkeypatch):
    # The finder seldom misses a contact, so it is made to miss all on one side of the belt.
    def half_blind(*args, **options):
        goods, contact = find(*args, **options)
        contact[: len(contact) // 3] = -8
        return finder.Logits(goods, contact)

    find = finder.find
    monkeypatch.setattr(finder, "find", half_blind)
    settings, scene, program = taught_line(27)
    steady = settings.model_copy(update={"belt": settings.belt.model_copy(update={"steady": True})})
    score = sort(steady, scene.changed(items=900, touching_share=0.5), program).score
    assert score.missed > 5 and astray(score) == 0 and score.right_bin > 300


@pytest.mark.parametrize(("line", "seed", "gap_mm", "touching"), [(5, 32, 7, 0), (12, 36, 5, 0.3)])
def test_evenly_spaced_goods_do_not_seem_to_ride_backwards(line, seed, gap_mm, touching):
    settings, scene, program = taught_line(line)
    changes = {"items_per_s": 60, "min_gap_mm": gap_mm, "touching_share": touching, "seed": seed}
    trial = sort(settings, scene.changed(items=50, **changes), program)
    assert trial.status.direction == "right" and trial.score.missed <= 8 and not astray(trial.score)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [None, {"pin": 5, "mm_per_count": 0.5}])
def test_the_line_goes_on_whenever_it_has_to_find_its_direction_again(monkeypatch, encoder):
    settings, scene, program = taught_line(27)
    belt = type(settings.belt)(mm_per_px=1, encoder=encoder)
    update, looks = Tracker.update, itertools.count(1)

    def slipping(*args):
        result = update(*args)
        return result._replace(was_aliased=result.was_aliased or next(looks) % 23 == 0)

    monkeypatch.setattr(Tracker, "update", slipping)
    scene = scene.changed(items=200, touching_share=0.5)
    score = sort(settings.model_copy(update={"belt": belt}), scene, program).score
    assert astray(score) == 0 and score.missed < 60


def worst_slip_mm(settings, scene, program, from_s=0.0):
    """The largest drift, within half a second, of the line's position from the true one."""
    errors_mm = []

    def watch(frame, _, line):
        detector = line._mode.detector
        if frame and frame.time_s > from_s:
            odometer = detector.motion.odometer
            error_mm = odometer.position_px - scene.speed_mm_s * detector.time_s
            errors_mm.append(error_mm if odometer.is_known and not line.fault else np.nan)

    status = sort(settings, scene, program, watch=watch).status
    return np.nanmax(
        np.ptp(np.lib.stride_tricks.sliding_window_view(errors_mm, 15), axis=1)
    ), status


@pytest.mark.slow
def test_a_camera_that_looks_along_the_belt_still_measures_its_run():
    settings, scene, program = taught_line(3)
    assert scene.perspective > 0.13
    assert worst_slip_mm(settings, scene.changed(items=150), program, from_s=3)[0] < 4


@pytest.mark.slow
def test_texture_that_has_gone_dark_does_not_move_the_belts_position():
    settings, scene, program = taught_line(22)
    faults = [{"kind": "dark", "from_s": s, "to_s": s + 0.1} for s in np.arange(2, 20, 1.13)]
    assert worst_slip_mm(settings, scene.changed(items=200, faults=faults), program, 1.5)[0] < 4


def test_one_lost_frame_is_no_fault_in_a_long_and_narrow_view():
    settings, scene, program = taught_line(3)
    trial = sort(settings, scene.changed(items=80, dropped_share=0.02), program)
    assert trial.status.dropped_frames > 2 and trial.status.faults == []
