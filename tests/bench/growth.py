"""How time grows with items in view, classes and examples, beside the usual job in the same run."""

import time
from dataclasses import replace

import numpy as np

from sorter.line.replay import Replay
from sorter.recognition.recogniser import train
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.trial import show_examples, teach
from sorter.simulator.workload import workload
from tests.bench import report


def frame_ms(settings, scene, program):
    belt, replay, times_ms, in_view = SimulatedBelt(scene), Replay(settings, program), [], []
    for _ in range(900):
        frame = belt.read()
        start_s = time.perf_counter()
        replay.step(frame)
        times_ms.append(1000 * (time.perf_counter() - start_s))
        in_view.append(len(replay.line.outlines()))
    return float(np.mean(times_ms[200:])), float(np.mean(in_view[200:]))


def recoloured(examples, classes, count):
    rng = np.random.default_rng(0)
    tints = rng.uniform(0.5, 1, (classes, 3))
    for number in range(count):
        kind = number % classes
        base = examples[kind % 4 * 20 + int(rng.integers(19))]
        rgb = base.cutout.rgb * tints[kind] * rng.normal(1, 0.02, 3)
        cutout = replace(base.cutout, rgb=rgb.clip(0, 255).astype(np.uint8))
        yield replace(base, label=str(kind), specimen=str(number), cutout=cutout)


settings, scene = workload(640, 480)
program = teach(settings, scene)
usual_ms, in_view = frame_ms(settings, scene, program)
report(job="usual", in_view=in_view, frame_ms=usual_ms)

crowd_settings, crowd = workload(640, 480, in_view=36, item_mm=10)
crowd = crowd.changed(min_gap_mm=1, lateral_spread=1)
crowd_ms, in_view = frame_ms(crowd_settings, crowd, teach(crowd_settings, crowd))
report(job="crowded", in_view=in_view, frame_ms=crowd_ms, growth=crowd_ms / usual_ms)

examples, _ = show_examples(settings, scene)
for classes, count in ((4, 80), (100, 1000), (100, 10_000)):
    many = list(recoloured(examples, classes, count))
    start_s = time.perf_counter()
    recogniser = train(many).recogniser
    train_s = time.perf_counter() - start_s
    mean_ms, _ = frame_ms(settings, scene, replace(program, decider=recogniser))
    report(
        classes=classes,
        examples=count,
        train_s=train_s,
        frame_ms=mean_ms,
        growth=mean_ms / usual_ms,
    )
