"""What this machine can sustain."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.common import (
    ConfigOption,
    DataOption,
    JsonOption,
    print_json,
    say,
    settings_from,
    table,
    tell,
)

if TYPE_CHECKING:
    from sorter.core.settings import Settings
    from sorter.simulator.scene import Scene

app = typer.Typer()
_HEADROOM = 0.7  # of a core; the rest is for capture, the history and the console


@app.command()
def bench(
    frames: Annotated[int, typer.Option(min=100, max=1_000_000)] = 900,
    config: ConfigOption = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time each stage on simulated frames of your camera's size, with three items in view."""
    import numpy as np

    from sorter.line.replay import Replay
    from sorter.simulator.belt import SimulatedBelt
    from sorter.simulator.trial import teach
    from sorter.simulator.workload import workload
    from sorter.station.stages import timed_stages

    camera = settings_from(config).camera
    settings, scene = workload(camera.width_px, camera.height_px)
    tell("Teaching and warming up")
    belt, replay = SimulatedBelt(scene), Replay(settings, teach(settings, scene, count=5))

    def step_ms() -> float:
        frame = belt.read()
        assert frame is not None
        start_s = time.perf_counter()
        replay.step(frame)
        return 1000 * (time.perf_counter() - start_s)

    for _ in range(3 * round(scene.fps)):
        step_ms()
    with timed_stages() as spent_ns:
        times_ms = np.array([step_ms() for _ in range(frames)])
    mean_ms, p99_ms = float(times_ms.mean()), float(np.percentile(times_ms, 99))
    stages_ms = {stage: spent / 1e6 / frames for stage, spent in spent_ns.items()}
    stages_ms["the rest"] = mean_ms - sum(stages_ms.values())
    # The camera keeps one frame waiting, so a slow frame may take two periods.
    fps = int(1000 * _HEADROOM / max(mean_ms, p99_ms / 2))
    learned_per_s = _learned_items_per_s(settings, scene)
    size = f"{camera.width_px}x{camera.height_px}"
    if as_json:
        totals = {"mean_ms": mean_ms, "p99_ms": p99_ms, "worst_ms": times_ms.max(), "fps": fps}
        print_json({"size": size, "stages_ms": stages_ms, **totals, "learned_per_s": learned_per_s})
        return
    rows = [*stages_ms.items(), ("whole frame", mean_ms), ("99th percentile", p99_ms)]
    say(table(("stage", "ms"), [(name, round(ms, 3)) for name, ms in rows]))
    say(f"\nAt {size} this machine sustains about {fps} frames a second.")
    if learned_per_s:
        say(f"With learned features it judges about {learned_per_s:.1f} items a second.")


def _learned_items_per_s(settings: "Settings", scene: "Scene") -> float | None:
    """If every item needs the network, as with one class."""
    from sorter.recognition.learned import weights
    from sorter.recognition.recogniser import train
    from sorter.simulator.trial import show_examples

    if not weights.is_ready():
        return None
    examples, _ = show_examples(settings, scene.changed(kinds=scene.kinds[:1]), count=16)
    recogniser = train(examples[::2], learned=weights.MODEL).recogniser
    start_s = time.perf_counter()
    for example in examples[1::2]:
        recogniser.decide([example.cutout])
    return _HEADROOM * len(examples[1::2]) / (time.perf_counter() - start_s)
