"""The whole line against the simulated belt, which works out by itself where items land."""

import re
from dataclasses import replace

import pytest

from sorter.core.methods import Method
from sorter.detection.finding.resizing import shrunk
from sorter.line.belt.belt_mode import NO_MOTION
from sorter.line.planning.crowding import CROWDED, MISSING
from sorter.recognition.program import Program
from sorter.recognition.recogniser import train
from sorter.simulator.machine import Machine
from sorter.simulator.scene import Scene
from sorter.simulator.trial import machine_for, show_examples, sort, teach
from tests.lines import KINDS, fast_line, short_line, small_line

PLAIN = {"texture": 0, "seam": False, "items_per_s": 0.5, "items": 12}
STOP = [(4, 400), (4.5, 0), (8, 0), (8.5, 400)]
SWINGING_LIGHT = [(0, 1.25), (3, 1.25), (5, 1), (5.03, 1.25), (9, 1.25), (12, 0.75)]


def assert_well_sorted(score):
    assert (score.missed, score.counted_twice, score.phantoms, score.wrong_bin) == (0, 0, 0, 0)
    assert score.right_share >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"direction": "up"},
        {"direction": "down"},
        {"direction": "left", "pixel_bytes": 4, "row_padding_bytes": 64},
        {"dropped_share": 0.2},
        {"speed_profile": [(3, 400), (5, 150), (9, 500)]},
        {"speed_profile": STOP},
        {"items_per_s": 0.4, "items": 12},
    ],
    ids=str,
)
def test_items_land_in_their_bins(trial, changes):
    score, status = trial(**changes)
    assert_well_sorted(score)
    assert score.as_decided == score.placed == status.counted
    assert status.direction == changes.get("direction", "right")


@pytest.mark.slow
def test_under_swinging_light_each_item_is_counted_and_none_lands_in_a_wrong_bin(trial):
    score, status = trial(light_profile=SWINGING_LIGHT)
    assert (score.missed, score.counted_twice, score.phantoms, score.wrong_bin) == (0, 0, 0, 0)
    assert score.as_decided == score.placed == status.counted


@pytest.mark.slow
def test_under_swinging_light_nine_in_ten_land_in_their_bins(trial):
    assert_well_sorted(trial(light_profile=SWINGING_LIGHT)[0])


@pytest.mark.slow
def test_items_land_in_their_bins_under_a_lamp_that_is_dimmer_than_at_teaching(trial):
    score, status = trial(small_line(), light_profile=[(0, 0.75)])
    assert_well_sorted(score)
    assert score.as_decided == score.placed == status.counted


@pytest.mark.slow
@pytest.mark.parametrize(("off_mm", "most_right"), [(30, 0.7), (90, 0.5)])
def test_a_gate_distance_set_wrong_makes_the_score_fall(trial, off_mm, most_right):
    score, _ = trial(machine=Machine.from_settings(short_line()).moved(off_mm))
    assert score.right_share < most_right


@pytest.mark.slow
def test_twenty_small_items_a_second_land_as_decided():
    scene = Scene.from_settings(settings := fast_line(), items=200)
    score = sort(settings, scene, teach(settings, scene, count=10)).score
    assert score.as_decided == 200 and score.wrong_bin == 0


@pytest.mark.slow
def test_the_same_seed_gives_the_same_run(trial):
    assert trial(items=15, seed=3) == trial(items=15, seed=3) != trial(items=15, seed=4)


@pytest.mark.slow
def test_goods_in_view_at_the_start_spoil_nothing(trial):
    score, _ = trial(start_loaded=True)
    assert score.wrong_bin == score.counted_twice == 0 and score.right_bin >= 36


@pytest.mark.slow
def test_touching_items_are_split_and_each_goes_to_its_own_bin(trial):
    score, status = trial(touching_share=0.4)
    assert_well_sorted(score)
    assert status.counted == 40 and "touching" not in status.reasons


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 108))
def test_no_belt_drawn_at_random_sends_an_item_to_a_wrong_bin(seed):
    scene = Scene.from_settings(short_line(), random=True, seed=seed, items=30)
    trial = sort(short_line(), scene, teach(short_line(), scene, count=10))
    score = trial.score
    assert score.wrong_bin == 0 and score.right_share >= 0.8 and trial.status.faults == []
    assert score.missed + score.counted_twice + score.phantoms <= 2


@pytest.mark.slow
@pytest.mark.parametrize("belt", [{}, {"encoder": {"pin": 20, "mm_per_count": 0.5}}], ids=str)
@pytest.mark.parametrize(("lag_ms", "least_fired"), [(15, 40), (300, 8)])
def test_a_belt_that_keeps_stopping_fills_no_wrong_bin(trial, belt, lag_ms, least_fired):
    gates = [dict(gate) | {"lag_ms": lag_ms} for gate in small_line().gates]
    steps = (0, 400), (0.2, 0), (0.8, 0), (1, 400)
    stops = [(2 * turn + time_s, speed) for turn in range(1, 60) for time_s, speed in steps]
    settings = small_line(gates=gates, belt={"mm_per_px": 1.4} | belt)
    score, status = trial(settings, speed_profile=stops, items=60, items_per_s=2)
    landed = sum(count for (_, where), count in score.bins.items() if where)
    assert score.wrong_bin == 0 and status.faults == []
    assert landed >= status.outcomes["fired"] - 1 >= least_fired


@pytest.mark.slow
def test_a_belt_that_is_known_to_stop_gently_needs_smaller_gaps(trial):
    gates = [dict(gate) | {"lag_ms": 300} for gate in small_line().gates]
    steps = (0, 400), (1.2, 0), (1.6, 0), (2.8, 400)
    stops = [(4 * turn + time_s, speed) for turn in range(1, 20) for time_s, speed in steps]
    changes = {"speed_profile": stops, "items": 24, "items_per_s": 2, "min_gap_mm": 60}
    wary_score, wary = trial(small_line(gates=gates), **changes)
    score, _ = trial(small_line(gates=gates, belt={"mm_per_px": 1.4, "stop_ms": 1200}), **changes)
    assert score.wrong_bin == 0 and score.right_bin > 1.5 * wary_score.right_bin
    assert re.match(f"{CROWDED}.* use gaps of .* a lag_ms of .* stop_ms is", wary.warning)


@pytest.mark.slow
def test_the_gap_that_the_status_asks_for_mends_the_withholding(trial):
    settings = short_line(gates=[dict(gate) | {"lag_ms": 300} for gate in short_line().gates])
    _, status = trial(settings, items=20, items_per_s=9)
    gap_mm = int(re.search(r"gaps of (\d+) mm", status.warning)[1])
    _, status = trial(settings, items=20, items_per_s=9, min_gap_mm=gap_mm)
    assert status.outcomes["conflict"] <= 1 and status.warning is None and gap_mm < 150


def test_pulses_that_miss_because_the_belt_stops_are_warned_of(trial):
    gates = [dict(gate) | {"lag_ms": 300} for gate in short_line().gates]
    steps = (0, 400), (0.2, 0), (0.4, 0), (0.6, 400)
    stops = [(1.3 * turn + time_s, speed) for turn in range(1, 30) for time_s, speed in steps]
    _, status = trial(short_line(gates=gates), speed_profile=stops, items=16, min_gap_mm=130)
    assert status.outcomes["late"] >= 5 and status.warning == MISSING


@pytest.mark.slow
def test_a_slow_gate_on_a_steady_belt_withholds_nothing(trial):
    gates = [dict(gate) | {"lag_ms": 300} for gate in short_line().gates]
    score, status = trial(short_line(gates=gates, belt={"mm_per_px": 1.4, "steady": True}))
    assert_well_sorted(score)
    assert status.outcomes["conflict"] == 0


@pytest.mark.slow
def test_the_planner_forgets_what_has_left_the_belt():
    settings = short_line(belt={"mm_per_px": 1.4, "encoder": {"pin": 20, "mm_per_count": 0.5}})
    sizes, scene = [], Scene.from_settings(settings, items=80)
    sort(
        settings,
        scene,
        None,
        watch=lambda _, __, line: sizes.append(len(line._mode._planner._bodies)),
    )
    assert 5 < max(sizes) < 20


@pytest.mark.slow
def test_a_recipe_of_small_cutouts_still_sorts():
    """Format 1 kept a belt's items at 42 to 80 pixels."""
    scene = Scene.from_settings(settings := machine_for(KINDS), items=40)
    examples, belt = show_examples(settings, scene, count=12)
    small = [replace(e, cutout=shrunk(e.cutout, 60)) for e in examples]
    program = Program("old@1", train(small, for_belt=True).recogniser, belt=belt)
    assert_well_sorted(sort(settings, scene, program).score)


def test_items_never_seen_whole_are_counted_and_rejected_as_such(trial):
    narrow = short_line(belt={"mm_per_px": 1.4, "region": [0, 76, 256, 40]})
    _, status = trial(narrow, lateral_spread=0, items=10)
    assert status.reasons == {"cut off": 10}


def test_with_nothing_taught_items_are_counted_as_untaught():
    status = sort(short_line(), Scene.from_settings(short_line(), items=10), None).status
    assert (status.reasons, status.outcomes["passed"]) == ({"untaught": 10}, 10)


def test_on_a_plain_belt_pulses_are_cancelled_rather_than_guessed(trial):
    score, status = trial(**PLAIN)
    assert (
        status.outcomes["cancelled"] >= 5 and score.wrong_bin == 0 and status.warning == NO_MOTION
    )


@pytest.mark.parametrize(
    ("belt", "changes"),
    [
        ({"steady": True}, {}),
        ({"encoder": {"pin": 20, "mm_per_count": 0.5}}, {"speed_profile": STOP}),
    ],
    ids=["steady", "encoder"],
)
def test_a_plain_belt_is_followed_by_other_means(trial, belt, changes):
    score, _ = trial(short_line(belt={"mm_per_px": 1.4} | belt), **PLAIN, **changes)
    assert score.as_decided == 12


@pytest.mark.slow
def test_a_wide_gate_withholds_pulses_that_would_take_a_neighbour(trial):
    gates = [dict(gate) | {"width_mm": 130} for gate in short_line().gates]
    score, status = trial(short_line(gates=gates), items_per_s=2.5, min_gap_mm=15)
    assert status.outcomes["conflict"] >= 5 and status.outcomes["fired"] and score.wrong_bin == 0


def test_a_pulse_that_would_be_late_is_not_fired(trial):
    gates = [
        dict(gate) | {"distance_mm": 60 + i, "lag_ms": 250}
        for i, gate in enumerate(short_line().gates)
    ]
    slow = short_line(gates=gates, belt={"mm_per_px": 1.4, "max_speed_mm_s": 100})
    score, status = trial(slow, items=12, items_per_s=1, stranger_share=0)  # four times too fast
    assert status.outcomes["late"] >= 10 and status.outcomes["fired"] == score.wrong_bin == 0


@pytest.mark.slow
def test_one_class_is_graded_by_length(trial):
    routes = [
        {"class": "pear", "gate": "bin 1", "length_mm": {"min": 97}},
        {"class": "pear", "gate": "bin 2", "length_mm": {"max": 97}},
    ]
    score, status = trial(short_line(routes=routes), kinds=["pear"], stranger_share=0)
    assert min(status.bins["bin 1"], status.bins["bin 2"]) >= 8 and score.right_bin >= 32


@pytest.mark.slow
def test_a_flap_turns_to_an_angle_for_each_class_and_throws_nothing_astray(trial):
    flap = {"name": "flap", "kind": "servo", "pin": 18, "distance_mm": 400, "lag_ms": 200}
    routes = [{"class": k, "gate": "flap", "angle_deg": 7.5 * (i + 1)} for i, k in enumerate(KINDS)]
    score, status = trial(short_line(gates=[flap], routes=routes), items_per_s=1.2, items=120)
    assert len(status.bins) == 4 and status.outcomes["conflict"] and score.wrong_bin == 0


@pytest.mark.parametrize("changes", [{}, {"start_loaded": True}, {"touching_share": 0.2}], ids=str)
def test_an_ejector_lets_only_good_items_pass(trial, changes):
    settings = short_line(
        routes=[{"class": KINDS[0], "gate": None}], reject_gate="bin 1", signals={"ready_pin": 4}
    )
    score, _ = trial(settings, kinds=KINDS[:2], **changes)
    passed = {kind for kind, landed in score.bins if landed is None}
    assert passed == {KINDS[0]} and score.bins[KINDS[0], None] >= 8


@pytest.mark.parametrize("method", [Method.PAPER, Method.MKNN])
def test_the_published_methods_sort_a_belt_too(method):
    scene = Scene.from_settings(short_line(), items=20, kinds=KINDS[:2], stranger_share=0)
    examples, belt = show_examples(short_line(), scene, count=8)
    program = Program("x@1", train(examples, method).recogniser, belt=belt)
    assert sort(short_line(), scene, program).score.right_bin >= 14
