"""What was not accepted is ejected, or the line is at fault until a person has seen to it."""

import math
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from sorter.core.faults import EJECTOR_OVERWORKED, ESCAPE, FROZEN
from sorter.core.pulses import PulseReport
from sorter.detection.detector import Detector
from sorter.detection.finding import finder
from sorter.gates.inline import InlineGates
from sorter.line.belt.area_check import AreaCheck
from sorter.line.planning.ejector import COASTED_PAST, PURGE_BROKE_OFF, PURGE_FELL_SHORT
from sorter.line.planning.purge import RUN_UNSEEN
from sorter.line.replay import Replay
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.machine import Machine
from sorter.simulator.scene import Scene
from sorter.simulator.trial import sort
from tests.edges import highest_duty, spells_of
from tests.lines import KINDS, obeying_ready, short_line

JET = {"name": "jet", "pin": 17, "distance_mm": 350, "width_mm": 20, "lag_ms": 15}
JET |= {"max_duty_percent": 100}  # these lines reject everything
GOOD, BAD = KINDS[:2]
_QUICK_BELT = {"mm_per_px": 1.4, "max_speed_mm_s": 1200}  # so that a blind purge is short
_ENCODED_BELT = _QUICK_BELT | {"encoder": {"pin": 20, "mm_per_count": 0.5}}
_LONE_ITEM = {"items": 1, "bare_start_s": 3, "seam": False}  # it comes after the first purge


def ejector_line(jet=None, **sections):
    line = {"gates": [JET | (jet or {})], "routes": [{"class": GOOD, "gate": None}]}
    return short_line(reject_gate="jet", signals={"ready_pin": 4}, **line | sections)


def lenient(program):
    """For a test of one item's pulse, which must not hang on whether that item is recognised."""
    return replace(program, decider=replace(program.decider, strictness=-5))


def run(program, settings, watch=None, **changes):
    scene = Scene.from_settings(
        settings, **{"items": 12, "kinds": [BAD], "items_per_s": 1.5} | changes
    )
    trial = sort(settings, scene, program, watch=watch)
    passed = {kind for kind, landed in trial.score.bins if landed is None}
    return passed, trial.status


@pytest.mark.parametrize("how", ["relearn", "lost position"])
def test_rejects_whose_place_is_lost_are_purged(program, how):
    def watch(frame, _, line):
        if frame and frame.index in (101, 160) and how == "relearn":
            line.relearn_belt()
        elif frame and frame.index in (101, 160):
            line._mode.detector.motion.lose_sight()
            line._mode._lose_position()

    passed, status = run(program, ejector_line(), watch, items_per_s=2.5)
    assert not passed and status.outcomes["cancelled"] >= 2 and status.faults == []


def test_what_the_counter_overlooks_is_ejected(program, monkeypatch):
    look = Detector.look

    def overlook(detector, *arguments):
        crossings = look(detector, *arguments)
        detector.counter.strays.clear()
        return crossings if detector.time_s < 3 else []

    monkeypatch.setattr(Detector, "look", overlook)
    passed, status = run(program, ejector_line())
    assert not passed and 0 < status.counted < 6


def test_what_the_finder_overlooks_among_good_items_is_ejected(program, monkeypatch):
    """Too few are overlooked for a fault, so only the subtraction can catch them."""
    find = finder.find

    def blind_to_orange(seen, bare, gain, window=np.s_[:, :], widens=False):
        logits = find(seen, bare, gain, window, widens)
        red, green, blue = seen[:, *window].astype(int)
        is_orange = np.uint8((green < 0.7 * red) & (blue < 0.4 * green) & (red > 120))
        cores = cv2.morphologyEx(is_orange, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
        logits.goods[cv2.dilate(cores, np.ones((13, 13), np.uint8)) > 0] = -8
        return logits

    monkeypatch.setattr(finder, "find", blind_to_orange)
    settings = ejector_line()
    kinds = [GOOD] * 4 + ["sunkist orange"]
    scene = Scene.from_settings(settings, items=40, kinds=kinds, stranger_share=0, min_gap_mm=60)
    trial = sort(settings, scene.changed(bare_start_s=3), lenient(program))
    landed = trial.score.bins
    assert trial.score.missed == landed["sunkist orange", "jet"] >= 4
    assert landed["sunkist orange", None] == 0 and landed[GOOD, "jet"] <= 1
    assert trial.status.faults == []


def test_an_item_whose_own_gate_fails_is_ejected(program, monkeypatch):
    send = InlineGates.send

    def refuse_the_bin(gates, pulse):
        send(gates, replace(pulse, gate=pulse.gate if pulse.gate == "jet" else "gone"))

    monkeypatch.setattr(InlineGates, "send", refuse_the_bin)
    gates = [JET | {"distance_mm": 550}, JET | {"name": "bin", "pin": 27}]
    settings = ejector_line(gates=gates, routes=[{"class": BAD, "gate": "bin"}])
    passed, status = run(program, settings, items=8)
    assert not passed and status.outcomes["cancelled"] >= 5 and status.faults == []


@pytest.mark.parametrize("what", ["clump", "purge"])
@pytest.mark.parametrize("is_refused", [False, True])
def test_a_second_lane_that_refuses_its_pulse_is_a_fault(program, monkeypatch, what, is_refused):
    """What may be several things, or is not placed at all, needs every lane."""
    send, at_work = InlineGates.send, []

    def refuse_the_second_lane(gates, pulse):
        is_second = pulse.gate == "right" if what == "purge" else pulse.id - 1 in at_work
        if is_refused and at_work and is_second:
            pulse = replace(pulse, gate="gone")
        elif at_work:
            at_work.append(pulse.id)
        send(gates, pulse)

    def watch(frame, _, line):
        if frame and frame.index == 105:  # the purge of the start is over
            at_work.append(-9)
            if what == "purge":
                line.hold("paused")
                line.hold(None)

    monkeypatch.setattr(InlineGates, "send", refuse_the_second_lane)
    monkeypatch.setattr(AreaCheck, "may_be_several", lambda *_: True)
    lanes = [JET | {"lane_mm": [-140, 0]}, JET | {"name": "right", "pin": 27, "lane_mm": [0, 140]}]
    line = {"gates": lanes, "routes": [{"class": GOOD, "gate": None}], "belt": _QUICK_BELT}
    settings = short_line(reject_gate=["jet", "right"], signals={"ready_pin": 4}, **line)
    goods = {"kinds": [GOOD if what == "purge" else BAD], "stranger_share": 0, "lateral_spread": 0}
    _, status = run(program, settings, watch, items=8, **goods)
    assert status.faults == [ESCAPE.cause] * is_refused


@pytest.mark.parametrize("kept_share", [0.67, 0.69, 0.71])
def test_a_doubtful_push_past_the_ejector_is_a_fault(program, monkeypatch, kept_share):
    """The pulse falls short, as it does when the belt stops under it."""
    send = InlineGates.send

    def cut_short(gates, pulse):
        share = kept_share if pulse.gate == "bin" else 1
        send(gates, replace(pulse, off_s=pulse.on_s + share * (pulse.off_s - pulse.on_s)))

    monkeypatch.setattr(InlineGates, "send", cut_short)
    gates = [JET, JET | {"name": "bin", "pin": 27, "distance_mm": 550, "width_mm": 4}]
    settings = ejector_line(gates=gates, routes=[{"class": BAD, "gate": "bin"}], belt=_QUICK_BELT)
    _, status = run(lenient(program), settings, **_LONE_ITEM)
    assert status.outcomes["fired"] == 0 and status.faults == [ESCAPE.cause]


def test_the_purge_of_a_slow_belt_rests_the_valve_and_misses_nothing(program):
    belt_settings = {"mm_per_px": 1.4, "encoder": {"pin": 20, "mm_per_count": 0.5}}
    settings, edges = (
        ejector_line({"distance_mm": 120, "max_duty_percent": 50}, belt=belt_settings),
        [],
    )
    scene = Scene.from_settings(settings, kinds=[], speed_mm_s=10, duration_s=13)
    belt = SimulatedBelt(scene)
    list(Replay(settings, program, lambda *edge: edges.append(edge)).run(belt, belt.encoder_mm))
    spells = spells_of(edges, 17)
    assert highest_duty(spells, 10) <= 0.4
    rests_s = [on_s - off_s for (_, off_s), (on_s, _) in pairwise(spells)]
    assert len(rests_s) > 10 and max(rests_s) * 10 < JET["width_mm"]


def test_ready_drops_before_the_ejector_runs_out_of_duty(program):
    settings = ejector_line({"max_duty_percent": 35})
    scene = Scene.from_settings(settings, kinds=[BAD], items=14, duration_s=24)
    belt = SimulatedBelt(scene, Machine.from_settings(settings))
    replay = Replay(settings, program, belt.pin_edge, is_attended=True)
    list(obeying_ready(replay, belt, ramp_s=0.5))
    assert replay.line.status().faults == [EJECTOR_OVERWORKED.cause]
    assert belt.score().right_bin == 14


def test_a_blind_purge_waits_for_as_long_as_ready_holds_the_belt(program):
    """Rejects lie before the ejector, the view is bare, and a fault outlasts the purge."""
    settings, edges = ejector_line({"distance_mm": 700}, belt=_QUICK_BELT), []
    scene = Scene.from_settings(settings, kinds=[BAD], items=2, items_per_s=3, duration_s=14)
    belt = SimulatedBelt(scene, Machine.from_settings(settings))

    def hear(*edge):
        belt.pin_edge(*edge)
        edges.append(edge)

    replay = Replay(settings, program, hear, is_attended=True)
    line, stopped_s = replay.line, None
    for frame, _ in replay.run(belt):
        if frame and stopped_s is None and (line.last_item_run_mm or 0) > 250:
            stopped_s = frame.time_s
            line._interlock.note_escape()
            belt.drive(False, stopped_s, ramp_s=0.2)
            line.relearn_belt()
        elif frame and line.fault and frame.time_s > stopped_s + 5:
            line.acknowledge_escape()
            belt.drive(True, frame.time_s + 0.05, ramp_s=0.2)
    assert belt.score().right_bin == 2
    assert not [s for _, _, s in edges if stopped_s + 2 < s < stopped_s + 5]


def test_a_belt_that_starts_after_a_blind_purge_ran_out_is_a_fault(program):
    """Goods stand in view, and something other than `ready` holds the belt."""
    speeds = [(3, 300), (3.2, 0), (7, 0), (7.2, 300)]

    def watch(frame, _, line):
        if frame and frame.index == 105:
            line.relearn_belt()

    settings = ejector_line(belt=_QUICK_BELT)
    _, status = run(program, settings, watch, speed_mm_s=300, speed_profile=speeds, items=8)
    # Goods that were learnt as belt may then seem stuck, which is a further fault.
    assert status.faults[0] == PURGE_FELL_SHORT.cause


@pytest.mark.parametrize(("max_mm_s", "faults"), [(1200, [PURGE_FELL_SHORT.cause]), (700, [])])
def test_a_belt_that_proves_slower_than_a_finished_purge_assumed_is_a_fault(
    program, max_mm_s, faults
):
    """The view is bare, so nothing shows the belt's speed until the purge has ended."""
    settings = ejector_line(belt=_QUICK_BELT | {"max_speed_mm_s": max_mm_s})
    _, status = run(program, settings, speed_mm_s=250, bare_start_s=6, items=2, kinds=[GOOD])
    assert status.faults == faults


def test_a_purge_that_never_saw_the_belt_move_is_warned_of_until_it_does(program):
    """The view is bare, so the belt may have stood with goods just before the ejector."""
    warnings = []
    late_start = {"speed_profile": [(3, 0), (3.2, 400)], "items": 2, "kinds": [GOOD]}

    def watch(_, __, line):
        warnings.append(line.status().warning)

    run(program, ejector_line(belt=_QUICK_BELT), watch, **late_start)
    assert (warnings[15], warnings[89], warnings[-1]) == (None, RUN_UNSEEN, None)


def test_repeated_frames_drop_ready_before_unseen_goods_reach_a_near_ejector(program):
    settings = ejector_line({"distance_mm": 100}, belt={"mm_per_px": 1.4, "max_speed_mm_s": 600})
    frozen, frozen_s = {"faults": [{"kind": "repeat", "from_s": 3, "to_s": 4}]}, []

    def watch(frame, _, line):
        if frame and line.fault == FROZEN:
            frozen_s.append(frame.time_s)

    run(program, settings, watch, kinds=[GOOD], speed_mm_s=600, duration_s=3.5, **frozen)
    assert (frozen_s[0] - 3) * 600 < 100


def test_a_position_lost_as_a_purge_ends_gets_an_unbroken_pulse(program):
    """Short pulses would only glance off goods at this speed."""
    settings, edges, lost_s = ejector_line({"distance_mm": 200}), [], None
    scene = Scene.from_settings(settings, kinds=[GOOD], speed_mm_s=700, items=12, items_per_s=5)
    belt = SimulatedBelt(scene.changed(bare_start_s=0, stranger_share=0))
    replay = Replay(settings, program, lambda *edge: edges.append(edge), 2 / scene.fps)
    for frame, _ in replay.run(belt):
        mode = replay.line._mode
        if lost_s is None and [level for pin, level, _ in edges if pin == 17][-2:] == [1, 0]:
            assert mode._planner.ejector.purge.is_running, "the frame is older than the pulse's end"
            mode.skip_to(lost_s := frame.time_s)
            mode._planner.run_purge(0.0)
    on_s, off_s = spells_of(edges, 17)[1]
    assert on_s < lost_s + 0.1 and off_s - on_s > 0.25


def test_ready_would_drop_before_an_item_passes_a_gate_that_has_no_pulse(program, monkeypatch):
    """Were the frames to stop, it would pass its own gate and ride on among the good ones."""
    sent, send, margins_s = [], InlineGates.send, []
    monkeypatch.setattr(InlineGates, "send", lambda gates, p: (sent.append(p), send(gates, p)))
    gates = [JET | {"distance_mm": 450}, JET | {"name": "bin", "pin": 27, "distance_mm": 550}]
    settings = ejector_line(gates=gates, routes=[{"class": BAD, "gate": "bin"}])

    def watch(frame, _, line):
        run_mm = line.last_item_run_mm
        if frame and run_mm and not any(pulse.gate == "bin" for pulse in sent):
            margins_s.append((550 - run_mm) / 900 - line.stall_s)

    run(lenient(program), settings, watch, speed_mm_s=900, **_LONE_ITEM | {"bare_start_s": 6})
    assert len(margins_s) > 5 and min(margins_s) > 1 / settings.camera.fps


def test_an_escape_stands_until_it_is_acknowledged(program):
    settings = ejector_line({"lane_mm": [160, 168]})
    belt = SimulatedBelt(Scene.from_settings(settings, kinds=[BAD], items=1, duration_s=9))
    replay = Replay(settings, program, is_attended=True)
    for _ in range(240):
        replay.step(belt.read())
    assert replay.line.fault == ESCAPE
    replay.line.acknowledge_escape()
    for _ in range(3):
        replay.step(belt.read())
    assert replay.line.fault is None


@pytest.mark.parametrize("during", ["pause", "purge"])
@pytest.mark.parametrize("lane_mm", [[160, 168], [-140, 140]])
def test_a_reject_that_no_lane_can_purge_is_a_fault(program, during, lane_mm):
    """It crosses the middle of the view while the gates rest, or in a stretch that is purged."""
    jet = {"lane_mm": lane_mm, "max_on_ms": 2000}  # so that the purge is one unbroken pulse
    settings, interrupted = ejector_line(jet, belt=_QUICK_BELT), []

    def watch(frame, _, line):
        if line.status().counted:
            line.hold(None)
        elif not interrupted and any(blob.x > 90 for blob, _ in line.in_view()):
            interrupted.append(frame.index)
            if during == "pause":
                line.hold("paused")
            else:
                line._mode._distrust_view()

    passed, status = run(program, settings, watch, item_mm=40, **_LONE_ITEM)
    is_beside = lane_mm == [160, 168]
    assert interrupted and bool(passed) == is_beside
    assert status.faults == [ESCAPE.cause] * is_beside


def test_frozen_frames_are_a_fault_on_the_virtual_clock_too(trial):
    score, status = trial(faults=[{"kind": "repeat", "from_s": 3, "to_s": 4}], items=15)
    assert (status.faults, status.fault, score.wrong_bin) == ([FROZEN.cause], None, 0)


@pytest.mark.parametrize("is_boxed", [False, True])
def test_a_report_that_crosses_its_cancel_is_checked_against_the_belt(
    program, monkeypatch, is_boxed
):
    """The gate fires far too early, and the line is paused before it has heard."""
    batches = [{"name": "boxes", "gates": ["bin 1"], "items": 5}] * is_boxed
    settings, sent = short_line(batches=batches), []
    belt = SimulatedBelt(Scene.from_settings(settings, kinds=[GOOD], items=9, stranger_share=0))
    replay = Replay(settings, program, is_attended=True)
    monkeypatch.setattr(InlineGates, "send", lambda _, pulse: sent.append(pulse))
    while not sent:
        replay.step(belt.read())
    replay.line.hold("paused")
    replay.line.collect()
    assert replay.line.status().in_flight == 1 and replay.line.batches.ledger().is_idle != is_boxed
    report = PulseReport(sent[0].id, "fired", sent[0].on_s - 0.2, sent[0].off_s - 0.2)
    monkeypatch.setattr(InlineGates, "reports", lambda _: [report])
    [result] = replay.line.collect().finished
    assert (result.outcome, result.note) == ("cancelled", "paused")
    assert [box["is_doubtful"] for box in replay.line.batches.status()] == [True] * is_boxed


@pytest.mark.parametrize("after_pulse_s", [-0.06, 0])
def test_an_item_that_a_pause_stops_short_of_a_slow_gate_is_not_fired(program, after_pulse_s):
    """The pulse is over, or nearly, but the belt stops during the gate's lag."""
    pusher = {"name": "pusher", "pin": 17, "distance_mm": 450, "width_mm": 20, "lag_ms": 300}
    settings = short_line(
        gates=[pusher],
        routes=[{"class": GOOD, "gate": "pusher"}],
        batches=[{"name": "boxes", "gates": ["pusher"], "items": 5}],
    )
    scene = Scene.from_settings(settings, kinds=[GOOD], items=1, stranger_share=0, seam=False)
    fired, program = [], lenient(program)
    sort(settings, scene, program, watch=lambda _, step, __: fired.extend(step.finished))
    pause_s = fired[0].real_off_s + after_pulse_s

    def pause(frame, _, line):
        if frame:
            line.hold("paused" if pause_s < frame.time_s < pause_s + 1 else None)

    speeds = [(pause_s + 0.03, 400), (pause_s + 0.18, 0), (pause_s + 1, 0), (pause_s + 1.2, 400)]
    trial = sort(settings, scene.changed(speed_profile=speeds), program, watch=pause)
    assert trial.score.bins == {(GOOD, None): 1}
    assert (trial.status.outcomes["fired"], trial.status.batches[0]["count"]) == (0, 0)


def interrupt_before_the_jet(program, before_mm, how):
    """One bad item is this far from the jet when the belt, which obeys `ready`, has to stop.

    Returns whether the item was ejected, and the faults that a person had to acknowledge.
    """
    settings = ejector_line({"width_mm": 10}, belt=_QUICK_BELT)
    scene = Scene.from_settings(settings, kinds=[BAD], item_mm=40, **_LONE_ITEM)
    belt = SimulatedBelt(scene, Machine.from_settings(settings))
    replay = Replay(settings, program, belt.pin_edge, is_attended=True, is_live=True)
    line, began_s, was_ready, acknowledged = replay.line, math.inf, True, []
    for frame, _ in replay.run(belt):
        if frame is None:
            break
        if began_s == math.inf and (line.last_item_run_mm or 0) > JET["distance_mm"] - before_mm:
            began_s = frame.time_s
            if how != "pause":
                fault = {"kind": how, "from_s": began_s, "to_s": began_s + 1}
                belt.scene = scene.changed(faults=[fault])
        is_paused = how == "pause" and began_s <= frame.time_s < began_s + 1
        if how == "pause" and began_s <= frame.time_s < began_s + 1.1:
            replay.hold("paused" if is_paused else None)
        if frame.time_s < began_s + 0.9:
            line.acknowledge_escape()  # which must do nothing, as no escape has been shown
        elif line.fault and frame.time_s > began_s + 2:
            acknowledged.append(line.fault)
            line.acknowledge_escape()
        if was_ready != (line.fault is None and not is_paused):
            was_ready = not was_ready
            belt.drive(was_ready, frame.time_s + 0.02, ramp_s=0.3)
    return belt.score().right_bin == 1, set(acknowledged)


@pytest.mark.parametrize(("before_mm", "how"), [(60, "pause"), (200, "repeat"), (200, "dark")])
def test_a_reject_that_coasts_past_the_resting_ejector_is_a_fault(program, before_mm, how):
    _, acknowledged = interrupt_before_the_jet(program, before_mm, how)
    assert acknowledged - {PURGE_BROKE_OFF} == {COASTED_PAST}


@pytest.mark.parametrize("before_mm", [80, 95, 110, 125, 140])
def test_wherever_a_pause_leaves_a_reject_it_is_ejected_or_a_fault(program, before_mm):
    is_ejected, acknowledged = interrupt_before_the_jet(program, before_mm, "pause")
    assert is_ejected or acknowledged
    assert before_mm < 125 or not acknowledged, "it stopped well short of the jet"


@pytest.mark.parametrize("before_mm", [139, 152, 165, 200])
def test_a_reject_on_which_the_purge_has_to_rest_is_ejected_or_a_fault(program, before_mm):
    """The jet's longest on-time ends a pulse of the purge after 114 mm, and half a push fails."""
    settings = ejector_line({"width_mm": 4, "max_on_ms": 300}, belt=_QUICK_BELT)
    purges = []

    def purge_once(_, __, line):
        if not purges and (line.last_item_run_mm or 0) > JET["distance_mm"] - before_mm:
            purges.append(line.last_item_run_mm)
            line.hold("paused")
            line.hold(None)

    passed, status = run(program, settings, purge_once, item_mm=40, **_LONE_ITEM)
    assert purges and (not passed or ESCAPE.cause in status.faults)
    assert before_mm < 200 or not status.faults, "it lay well clear of the rest"


def lose_a_reject(program, jet, before_mm, **changes):
    """The belt is learnt anew when one bad item is this far from the jet, so its place is lost."""
    has_relearnt = []

    def relearn(_, __, line):
        if not has_relearnt and (line.last_item_run_mm or 0) > JET["distance_mm"] - before_mm:
            has_relearnt.append(True)
            line.relearn_belt()

    settings = ejector_line(jet, belt=_ENCODED_BELT)
    return run(program, settings, relearn, item_mm=40, **_LONE_ITEM | changes)


@pytest.mark.parametrize("before_mm", [138, 150])
def test_a_purge_that_rests_where_a_reject_may_lie_unseen_is_a_fault(program, before_mm):
    passed, status = lose_a_reject(program, {"width_mm": 4, "max_on_ms": 300}, before_mm)
    assert passed and status.faults == [PURGE_BROKE_OFF.cause]
    passed, status = lose_a_reject(program, {"width_mm": 4, "max_on_ms": 1000}, before_mm)
    assert not passed and status.faults == []


@pytest.mark.parametrize("before_mm", [15, 20, 25, 30, 40])
def test_a_rest_in_the_purge_of_a_slow_belt_is_no_fault(program, before_mm):
    """Short pulses follow the first long one, and at this speed they leave no gap."""
    jet, slow = {"lag_ms": 10, "max_on_ms": 200}, {"speed_mm_s": 100, "bare_start_s": 7}
    passed, status = lose_a_reject(program, jet, before_mm, **slow)
    assert not passed and status.faults == []


@pytest.mark.parametrize("width_mm", [16, 18, 22, 24])
def test_a_clump_swept_long_after_a_purge_is_no_gap_in_it(program, monkeypatch, width_mm):
    """The width decides how far short of the purge's end its last reported pulse falls."""
    losses = []

    def lose_position_once(_, __, line):
        if not losses and (line.last_item_run_mm or 0) > 100:
            losses.append(line.last_item_run_mm)
            line._mode._lose_position()

    monkeypatch.setattr(AreaCheck, "may_be_several", lambda *_: True)
    settings = ejector_line(
        {"width_mm": width_mm, "lag_ms": 10, "pulse_ms": 20}, belt=_ENCODED_BELT
    )
    goods = {"items": 2, "items_per_s": 0.15, "speed_mm_s": 150, "bare_start_s": 5, "seam": False}
    passed, status = run(program, settings, lose_position_once, item_mm=40, **goods)
    assert losses and not passed and status.faults == []


def crossing_time_s(settings, scene, program):
    """When the first item of this scene crosses the middle of the view."""
    reached_s = []

    def note_place(frame, _, line):
        if frame and line.last_item_run_mm:
            reached_s.append(frame.time_s - line.last_item_run_mm / scene.speed_mm_s)

    sort(settings, scene, program, watch=note_place)
    return reached_s[0]


def test_a_purge_that_begins_again_after_a_blackout_still_reports_its_rests(program):
    """The belt stands while it is assumed to run, so the unseen goods are still there."""
    settings = ejector_line({"width_mm": 4, "max_on_ms": 300}, belt=_QUICK_BELT)
    goods = _LONE_ITEM | {"items": 3, "items_per_s": 1.6}
    scene = Scene.from_settings(settings, kinds=[BAD], item_mm=40, **goods)
    crossed_s = crossing_time_s(settings, scene, program)
    stop_s = crossed_s + 0.65
    speeds = [(stop_s - 0.2, 400), (stop_s, 0), (stop_s + 2.6, 0), (stop_s + 2.9, 400)]
    blackout = {"kind": "dark", "from_s": crossed_s - 0.5, "to_s": stop_s + 0.3}
    trial = sort(settings, scene.changed(speed_profile=speeds, faults=[blackout]), program)
    assert trial.status.faults[1:] == [PURGE_BROKE_OFF.cause]


@pytest.mark.parametrize(("before_mm", "ramp_s"), [(26, 0.3), (44, 0.3), (62, 0.6), (74, 1.0)])
def test_a_belt_that_starts_long_after_ready_loses_no_reject_in_silence(program, before_mm, ramp_s):
    """The measured speed lags, so short pulses that are spaced by it leave gaps."""
    settings = ejector_line({"width_mm": 10, "lag_ms": 6}, belt=_ENCODED_BELT)
    scene = Scene.from_settings(settings, kinds=[BAD], item_mm=24, **_LONE_ITEM)
    crossed_s = crossing_time_s(settings, scene, program)
    stop_s = crossed_s + (JET["distance_mm"] - before_mm) / scene.speed_mm_s + 0.1
    speeds = [(stop_s - 0.2, 400), (stop_s, 0), (stop_s + 4, 0), (stop_s + 4 + ramp_s, 400)]

    def relearn(frame, _, line):
        if frame and frame.index == round((stop_s + 0.5) * scene.fps):
            line.relearn_belt()

    trial = sort(settings, scene.changed(speed_profile=speeds), program, watch=relearn)
    assert trial.score.right_bin == 1 or trial.status.faults == [PURGE_BROKE_OFF.cause]
    assert trial.score.right_bin == 1 or before_mm < 40, "there was time to see the belt start"


@pytest.mark.parametrize("before_mm", [190, 200])
def test_a_reject_that_its_own_pulse_missed_during_a_purge_is_a_fault(
    program, monkeypatch, before_mm
):
    """The valve is late, which moves the purge's rest onto a reject that lay clear of it."""
    send, purges = InlineGates.send, []

    def send_late(gates, pulse):
        times_s = pulse.on_s, pulse.off_s, pulse.late_after_s
        on_s, off_s, late_after_s = (time_s + 0.1 * len(purges) for time_s in times_s)
        send(gates, replace(pulse, on_s=on_s, off_s=off_s, late_after_s=late_after_s))

    def purge_once(_, __, line):
        if not purges and (line.last_item_run_mm or 0) > JET["distance_mm"] - before_mm:
            purges.append(line.last_item_run_mm)
            line.hold("paused")
            line.hold(None)

    monkeypatch.setattr(InlineGates, "send", send_late)
    settings = ejector_line({"width_mm": 4, "max_on_ms": 300}, belt=_QUICK_BELT)
    passed, status = run(program, settings, purge_once, item_mm=40, **_LONE_ITEM)
    assert purges and (not passed or status.faults == [ESCAPE.cause])


def test_a_gap_in_the_frames_that_loses_the_position_for_one_look_is_a_fault(program):
    """Goods crossed the middle unseen, and how far the belt carried them is unknown."""
    settings = ejector_line({"distance_mm": 200}, belt=_QUICK_BELT)
    scene = Scene.from_settings(settings, kinds=[GOOD], stranger_share=0, duration_s=8)
    belt, replay = SimulatedBelt(scene), Replay(settings, program, is_attended=True, is_live=True)
    for frame in obeying_ready(replay, belt, ramp_s=0.2):
        if frame.index == 120:
            belt.index += 13
            replay.line.detector.motion.lose_sight()
    assert replay.line.fault == COASTED_PAST
