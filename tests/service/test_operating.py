import json
import socket
import time

import pytest

from tests.rig import GATE, LOW_GATE, READY, wait_for


def test_a_fresh_station_waits_with_ready_off_and_counts_items_as_untaught(untaught):
    untaught.start(health="waiting")
    wait_for(lambda: untaught.status()["reasons"].get("untaught"))
    assert "Nothing is taught" in untaught.sorter("status")
    assert "another sorter is running" in untaught.sorter("run", ok=False)
    assert "picture is good" in untaught.sorter("check")
    untaught.stop()
    untaught.assert_whole_history(ready=[0], lamp=[0])
    assert "no sorter is running" in untaught.sorter("status", ok=False)


def test_missing_pins_are_an_error_and_never_a_fake(untaught):
    untaught.switch("no-header", True)
    for command in ("run", "check", "status"):
        assert "no GPIO chip" in untaught.sorter(command, ok=False)
    assert 1 not in untaught.levels(GATE) + untaught.levels(READY)


def test_bad_settings_stop_the_start_before_any_pin_moves(untaught):
    untaught.configure(signals={"ready_pin": GATE})
    assert "signals.ready_pin" in untaught.sorter("run", ok=False)
    assert not (untaught.folder / "pins.log").exists()


def test_the_watchdog_is_fed_only_while_the_frame_loop_turns(rig, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path.name}{time.monotonic()}")
        rig.env["NOTIFY_SOCKET"] = "@" + systemd.getsockname()[1:].decode()
        rig.start()
        systemd.settimeout(5)
        wait_for(lambda: systemd.recv(999) == b"READY=1")
        wait_for(lambda: systemd.recv(999) == b"WATCHDOG=1")
        rig.switch("deadlock", True)
        wait_for(lambda: b"Not sorting" in systemd.recv(999))
        systemd.settimeout(1.5)
        with pytest.raises(TimeoutError):
            while True:
                assert systemd.recv(999).startswith(b"STATUS=")


def test_a_pause_outlasts_a_restart_and_only_then_may_a_gate_be_test_fired(rig):
    rig.start()
    assert "pause sorting first" in rig.sorter("test-fire", "low", ok=False)
    rig.sorter("pause")
    rig.stop()
    edges = len(rig.history(GATE))
    rig.start(health="paused").sorter("test-fire", "low")
    wait_for(lambda: rig.status()["outcomes"]["cancelled"] >= 2)
    assert (len(rig.history(GATE)), rig.levels(LOW_GATE)) == (edges, [1, 0, 1])
    assert rig.levels(READY) == [0, 1, 0]
    rig.sorter("resume")
    rig.whole_pulse()


def test_a_new_class_and_a_rollback_take_effect_while_it_runs(rig):
    rig.switch("green", True)
    rig.start()
    wait_for(lambda: rig.status()["reasons"].get("unknown"))
    rig.sorter("learn", "green", "--items", 3)
    wait_for(lambda: rig.status()["labels"].get("green"))
    assert '"new_class": null' in rig.sorter("recipe", "preview", "default@1", "--json")
    rig.sorter("recipe", "rollback")
    wait_for(lambda: rig.status()["recipe"] == "default@1")
    assert rig.levels(GATE) == [0]


def test_the_camera_lock_is_kept_with_the_recipe_and_settling_makes_a_new_version(rig):
    rig.configure(belt={"mm_per_px": 1, "max_speed_mm_s": 700})
    rig.start().sorter("pause")
    controls = rig.folder / "controls.json"
    assert json.loads(controls.read_text())["ExposureTime"] == 4000
    rig.sorter("settle")
    assert json.loads(controls.read_text())["ExposureTime"] == 2857  # two pixels of blur
    wait_for(lambda: rig.status()["recipe"] == "default@2")
    rig.sorter("recipe", "rollback")
    wait_for(lambda: rig.ask("machine")["camera"]["exposure_us"] == 4000)


def test_check_names_a_numpy_that_numba_refuses(untaught):
    (untaught.folder / "numba.py").write_text("raise ImportError('Numba needs NumPy 2.5 or less')")
    untaught.env["PYTHONPATH"] += f":{untaught.folder}"
    assert "Numba and NumPy do not fit" in untaught.sorter("check", ok=False)


def test_calibrating_and_a_new_belt_work_from_the_command_line(rig):
    rig.start().sorter("pause")
    wait_for(lambda: rig.status()["counted"])
    assert "mm_per_px is now" in rig.sorter("calibrate", input="many\n40,0\n\n\n\n\n")
    rig.sorter("new-belt")
    wait_for(lambda: rig.status()["recipe"] == "default@2")
