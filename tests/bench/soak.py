"""Random lines with random troubles, on the virtual clock, until so many items have passed."""

import argparse
import gc
import random
import tempfile
import time
from bisect import bisect_right
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sorter.core.items import Outcome
from sorter.history import reports
from sorter.history.recorder import Recorder
from sorter.line.replay import Replay
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.fruit import GOODS
from sorter.simulator.machine import Machine
from sorter.simulator.scene import Scene
from sorter.simulator.trial import GATE_PINS, machine_for, teach
from sorter.store.history.reading import Filter
from tests.bench import report
from tests.lines import KINDS

_SPECIMENS = 150  # of each kind, on one line


class Stocked:
    """A kind whose specimens come round again, turned and mirrored: drawing is slow."""

    def __init__(self, kind):
        self._kind, self._stock, self.length_mm = kind, [], kind.length_mm

    def draw(self, rng, length_px):
        if len(self._stock) < _SPECIMENS:
            self._stock.append(self._kind.draw(rng, length_px))
            return self._stock[-1]
        number, way = divmod(int(rng.integers(8 * _SPECIMENS)), 8)
        return np.rot90(self._stock[number], way)[:: 1 if way < 4 else -1]


def line_for(seed):
    rng = random.Random(seed)
    lag_ms = rng.uniform(3, 12)
    gates = [
        {"name": f"bin {i + 1}", "pin": pin, "distance_mm": 220 + 70 * i, "lag_ms": lag_ms}
        for i, pin in enumerate(GATE_PINS[:4])
    ]
    speed_mm_s = rng.uniform(500, 800)
    simulator = {"seed": seed, "random": True, "kinds": KINDS, "stranger_share": 0.1}
    simulator |= {"speed_mm_s": speed_mm_s, "item_mm": 26, "min_gap_mm": rng.uniform(8, 30)}
    return machine_for(
        KINDS,
        camera={"kind": "simulated", "fps": 30, "width_px": 256, "height_px": 64},
        belt={"mm_per_px": 1},
        gates=gates,
        history={"pictures_mb_per_day": 0, "batch_s": 1},
        simulator=simulator | {"items_per_s": speed_mm_s / rng.uniform(40, 60)},
    )


def troubled(scene, seconds, rng):
    """Something happens every few seconds. Also gives the times of lost frames and new recipes."""
    speeds, lights, faults, events, at_s = [], [], [], [], 3.0
    usual, light = scene.speed_mm_s, 1.0
    while (at_s := at_s + rng.uniform(2, 16)) < seconds:
        kind = rng.choice(["stop", "stop", "light", "light", "fault", "frames", "recipe"])
        ramp_s, lasts_s = rng.uniform(0.2, 1.5), rng.uniform(0.3, 3)
        if kind == "stop":
            low = rng.choice([0, 0, usual * rng.uniform(0.3, 0.9)])
            times_s = at_s, at_s + ramp_s, at_s + ramp_s + lasts_s, at_s + 2 * ramp_s + lasts_s
            speeds += zip(times_s, (usual, low, low, usual), strict=True)
        elif kind == "light":
            lights += [(at_s, light), (at_s + ramp_s - 0.19, light := rng.uniform(0.75, 1.2))]
        elif kind == "fault":
            name = rng.choice(["jam", "jam", "dark", "covered"])
            faults.append({"kind": name, "from_s": at_s, "to_s": at_s + lasts_s})
        else:
            events.append((at_s, kind))
        at_s += 2 * ramp_s + lasts_s
    changes = {"speed_profile": speeds, "light_profile": lights, "faults": faults}
    return scene.changed(**changes, dropped_share=rng.choice([0, 0, 0.02])), events


class Ledger:
    """Holds what the line said of each item against where the item landed."""

    def __init__(self, machine, tell):
        self._machine, self._tell = machine, tell
        self._changes_mm = []  # how far the belt had run when `ready` fell, rose, fell, ...
        self.results, self.counts = {}, Counter()

    def note_ready(self, is_ready, run_mm):
        if is_ready == len(self._changes_mm) % 2:
            self._changes_mm.append(run_mm)

    def land(self, riding, landed):
        results = [self.results.pop(item.id, None) for item in riding.items]
        fired = {r.item.bin for r in results if r and r.outcome is Outcome.FIRED}
        is_misjudged = landed in (item.bin for item in riding.items)
        if landed and landed not in self._machine.right_bins(riding.placed) and not is_misjudged:
            gate = next(gate for gate in self._machine.gates if gate.name == landed)
            is_ready = (
                not bisect_right(self._changes_mm, riding.placed.at_mm + gate.distance_mm) % 2
            )
            kind = "astray_while_ready" if is_ready else "astray_in_a_fault"
        elif fired != ({landed} if landed else set()):
            kind = "fired_but_passed" if fired else "landed_but_not_fired"
        else:
            return
        self.counts[kind] += 1
        self._tell(kind, riding, landed, results)


def soak(seed, items, tell=lambda *mishap: None):
    """One line. Raises AssertionError if it breaks a promise of the machine's own."""
    settings, rng = line_for(seed), random.Random(f"troubles {seed}")
    scene, machine = Scene.from_settings(settings, items=items), Machine.from_settings(settings)
    program = teach(settings, scene, count=12)
    scene, events = troubled(scene, items / scene.items_per_s, rng)
    belt = SimulatedBelt(scene, machine, {name: Stocked(kind) for name, kind in GOODS.items()})
    ledger, on_s, ids = Ledger(machine, tell), {}, []
    belt.referee.on_landing = ledger.land

    def hear(pin, level, time_s):
        belt.pin_edge(pin, level, time_s)
        if level:
            on_s.setdefault(pin, time_s)
        elif pin in on_s:
            assert time_s - on_s.pop(pin) <= settings.gates[0].max_on_ms / 1000 + 1e-6, "stuck"

    replay = Replay(settings, program, hear, 1 / scene.fps)
    with tempfile.TemporaryDirectory() as data:
        with closing(Recorder(Path(data), settings.history)) as recorder:
            for frame, step in replay.run(belt):
                for item in step.decided:
                    belt.count(item)
                for result in step.finished:
                    ids.append(result.item.id)
                    ledger.results[result.item.id] = result
                    recorder.add(result, time.time(), "soak", may_wait=True)
                if frame is None:
                    continue
                ledger.note_ready(not replay.line.fault, belt.run_mm(frame.time_s + 1 / scene.fps))
                if events and frame.time_s > events[0][0]:
                    if events.pop(0)[1] == "frames":
                        belt.index += rng.randint(2, 20)
                    else:
                        decider = replace(program.decider, strictness=rng.uniform(-1, 1))
                        replay.line.load(
                            replace(program, recipe=f"soak@{frame.index}", decider=decider)
                        )
        told = reports.summary(reports.read_totals(Path(data), Filter(), "month"))
    score, status = belt.score(), replay.line.status()
    assert not on_s, "an output is still on"
    assert sorted(ids) == list(range(1, status.counted + 1)), "not one outcome each"
    assert told["items"] == status.counted and Counter(told["bins"]) == Counter(status.bins)
    keys = "placed", "right_bin", "rejected", "misjudged", "missed", "counted_twice", "phantoms"
    ledger.counts.update({key: getattr(score, key) for key in keys})
    ledger.counts.update(status.outcomes)
    return ledger.counts


def tell_of_a_stray(seed, kind, riding, landed, results):
    if kind.startswith("astray"):
        report(
            seed=seed, mishap=kind, kind=riding.placed.kind, at_mm=riding.placed.at_mm, bin=landed
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--each", type=int, default=5000, help="items of one seed")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    args, total = parser.parse_args(), Counter()
    cv2.setNumThreads(1)
    for seed in range(args.seed, args.seed + args.items // args.each):
        counts = soak(seed, args.each, partial(tell_of_a_stray, seed))
        total.update(counts)
        gc.collect()
        resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
        report(seed=seed, **counts, resident_mb=resident_mb)
    report(seed="all", **total)
