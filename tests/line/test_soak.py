import pytest

from sorter.core.items import Size
from sorter.simulator.feeder import Placed
from sorter.simulator.machine import Machine
from sorter.simulator.referee import Riding
from sorter.simulator.scene import Scene
from sorter.simulator.trial import sort, teach
from tests.bench.soak import BROKEN, soak
from tests.bench.soak_audit import Audit
from tests.bench.soak_lines import ejector_for, line_for


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3, 10])
def test_a_random_line_with_random_troubles_fills_no_wrong_bin(seed):
    counts = soak(seed, 400, is_plain=True).counts
    # These belts are crowded and keep stopping, so many pulses are rightly withheld.
    assert counts["astray_while_ready"] == 0 and counts["right_bin"] > 200
    assert counts["fired_but_passed"] + counts["landed_but_not_fired"] <= 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "items"), [("ejector", 300), ("lanes", 250), ("boxes", 200), ("tray", 12)]
)
def test_no_other_machine_breaks_a_rule_of_the_soak(machine, items):
    counts = soak(2, items, machine_name=machine).counts
    assert not any(counts[key] for key in BROKEN) and counts["right_bin"] > items / 3
    assert machine != "boxes" or counts["boxes"]


@pytest.mark.slow
def test_the_soak_finds_an_ejector_that_is_not_where_the_settings_say(monkeypatch):
    built = Machine.from_settings
    monkeypatch.setattr(Machine, "from_settings", lambda settings: built(settings).moved(40))
    assert soak(2, 60, machine_name="ejector").counts["escaped_while_ready"] > 2


def test_an_escape_that_a_pause_hides_counts_as_announced_only_if_its_fault_follows():
    def mishaps(is_fault_raised):
        audit = Audit(Machine.from_settings(ejector_for(2)))
        stranger = Placed("durian", True, 0, 0, 26, 0, 26, Size(26, 26, 500, 1))
        audit.note_ready(time_s=1, run_mm=200)  # the jet is at 220 mm
        audit.land(Riding(stranger, []), None)
        if is_fault_raised:
            audit.note_escape()
        audit.close()
        return list(audit.counts)

    assert (mishaps(True), mishaps(False)) == (["escaped_and_announced"], ["escaped_in_a_fault"])


@pytest.mark.slow
def test_the_soak_finds_gates_that_are_not_where_the_settings_say(monkeypatch):
    built = Machine.from_settings
    monkeypatch.setattr(Machine, "from_settings", lambda settings: built(settings).moved(40))
    counts = soak(1, 100).counts
    assert counts["astray_while_ready"] > 5 and counts["fired_but_passed"] > 5


@pytest.mark.slow
def test_a_quick_restart_does_not_leave_the_measured_position_one_hole_behind():
    settings = line_for(11)
    starts_s = [3 + 2.53 * number for number in range(10)]
    steps = (0, 636), (0.3, 0), (0.8, 0), (1.1, 636)
    profile = [(start_s + after_s, speed) for start_s in starts_s for after_s, speed in steps]
    scene = Scene.from_settings(settings, items=220, speed_profile=profile, dropped_share=0.02)
    trial = sort(settings, scene, teach(settings, scene, count=12))
    assert scene.pattern == "holes" and trial.score.wrong_bin == 0
    assert trial.status.speed_mm_s == pytest.approx(636, rel=0.03)


@pytest.mark.slow
def test_the_holes_of_a_belt_are_not_things_too_small_to_count():
    assert soak(1006, 200, machine_name="ejector").counts["fault 35"] == 0


@pytest.mark.slow
def test_a_reject_whose_end_lies_under_a_good_neighbour_is_ejected():
    """On this line a pear covers a third of a mango, whose outline therefore ends early."""
    assert soak(3031, 400, machine_name="ejector").counts["escaped_while_ready"] == 0
