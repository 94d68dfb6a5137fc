"""Teaching and sorting on the simulated belt."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.common import (
    DataOption,
    JsonOption,
    VideoOption,
    complain,
    data_folder,
    err,
    out,
    print_json,
    start_logging,
    table,
)
from sorter.core.errors import SorterError

if TYPE_CHECKING:
    from sorter.core.settings import Settings
    from sorter.recognition.program import Program
    from sorter.simulator.goods import Kind
    from sorter.simulator.scoring import Score

app = typer.Typer()
_FLAWED_SHARE = 0.05


@app.command()
def demo(
    items: Annotated[int, typer.Option(min=1, max=10_000_000)] = 200,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    photos: Annotated[
        Path | None, typer.Option(help="Carry the items in this folder, a subfolder a class.")
    ] = None,
    video: VideoOption = None,
    console: Annotated[bool, typer.Option(help="Run in real time, with the console.")] = False,
    taught: Annotated[bool, typer.Option(help="With --console: teach it first.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The console's.")] = 8080,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach and sort on the simulated belt. It needs no camera and no pins."""
    from sorter.cli.progress import progress
    from sorter.drawing.video import AnnotatedVideo
    from sorter.simulator import trial
    from sorter.simulator.fruit import FRUIT
    from sorter.simulator.scene import Scene

    if console:
        if photos or video:
            raise SorterError("--console cannot be combined with --photos or --video")
        _with_console(data, seed, taught, port)
        return
    with contextlib.ExitStack() as parts:
        film = video and parts.enter_context(contextlib.closing(AnnotatedVideo(video)))
        catalogue: dict[str, Kind] = dict(FRUIT)
        settings, program = trial.machine_for(Scene().kinds), None
        if photos:
            settings, catalogue, program = _from_photos(photos, data_folder(data))
        flawed_share = 0.0 if photos else _FLAWED_SHARE
        scene = Scene.from_settings(settings, seed=seed, items=items, flawed_share=flawed_share)
        if program is None:
            err.print(f"Teaching {', '.join(scene.kinds)} from {trial.TAUGHT_ITEMS} items each")
            program = trial.teach(settings, scene, catalogue)
        tell, counted = parts.enter_context(progress("Sorting")), 0

        def watch(frame: Any, step: Any, line: Any) -> None:
            nonlocal counted
            if film and frame:
                film.add(frame, line.outlines())
            if step.decided:
                counted += len(step.decided)
                tell(min(counted, items), items)

        result = trial.sort(settings, scene, program, catalogue, watch=watch)
    if as_json:
        print_json(result.score.fields() | {"outcomes": result.status.outcomes})
    else:
        _print_bins(result.score, settings)


def _from_photos(folder: Path, data: Path) -> tuple[Settings, dict[str, Kind], Program | None]:
    """By the recipe in force, if it knows any of these classes. The others are then strangers."""
    from dataclasses import replace

    from sorter.core.methods import Method
    from sorter.simulator.goods import photographed
    from sorter.simulator.trial import GATE_PINS, machine_for
    from sorter.teaching.photo_items import read_folder
    from sorter.teaching.recipes import Recipes

    catalogue = photographed(read_folder(folder, Method.COMBINED, complain)[0])
    recipes, program, kinds = Recipes(data), None, list(catalogue)[: len(GATE_PINS)]
    if key := recipes.store.active():
        labels = {example.label for example in recipes.store.peek(key)[0].examples}
        if known := [kind for kind in catalogue if kind in labels]:
            # The photos were not taken on this belt, nor from this height.
            program = replace(recipes.program(key, None, may_use_size=False), belt=None, routes=())
            kinds = known
            err.print(f"Sorting with {program.recipe}")
    strangers = [kind for kind in catalogue if kind not in kinds]
    share = 0.1 if strangers else 0
    simulator = {"kinds": kinds, "strangers": strangers, "stranger_share": share}
    return machine_for(kinds, simulator=simulator), catalogue, program


def _with_console(data: Path | None, seed: int, taught: bool, port: int) -> None:
    from sorter.service.running import serve
    from sorter.simulator.scene import Scene
    from sorter.simulator.trial import machine_for, show_examples
    from sorter.teaching.recipes import Recipes

    start_logging()
    simulator = {"seed": seed, "stranger_share": 0.1, "flawed_share": _FLAWED_SHARE}
    settings = machine_for(
        Scene().kinds, 1, simulator=simulator, console={"port": port}, history={"batch_s": 1}
    )
    # Never the default folder, which may be a real line's.
    with tempfile.TemporaryDirectory() as scratch:
        folder = data or Path(scratch)
        if taught and Recipes(folder).store.active() is None:
            err.print("Teaching")
            examples, belt = show_examples(settings, Scene.from_settings(settings))
            Recipes(folder).add_examples(examples, belt=belt)
        serve(folder, settings)


def _print_bins(score: Score, settings: Settings) -> None:
    own_bins = {route.label: route.bin for route in settings.routes}
    rows = []
    for kind in sorted({kind for kind, _ in score.bins}, key=lambda k: (k not in own_bins, k)):
        own = own_bins.get(kind)
        total = sum(count for (name, _), count in score.bins.items() if name == kind)
        rejected, right = score.bins[kind, None], score.bins[kind, own] if own else 0
        rows.append((kind, own or "(reject)", total, right, total - right - rejected, rejected))
    out.print(table(("kind", "its bin", "placed", "in its bin", "wrong bin", "reject bin"), rows))
    out.print(
        f"\n{score.right_bin} of {score.placed} in the right bin, {score.wrong_bin} in a wrong, "
        f"{score.rejected} needlessly rejected; {score.missed} missed, "
        f"{score.counted_twice} counted twice."
        + (
            f" {score.flawed_caught} of {score.flawed} flawed ones were caught."
            if score.flawed
            else ""
        )
    )
