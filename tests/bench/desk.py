"""Stop and look on other people's photos, put down and taken away by a drawn hand.

python -m tests.bench.desk FOLDER, which holds eth80, eth80-masks, lego, corel and flaws.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sorter.core.items import Example
from sorter.core.settings import Settings
from sorter.line.replay import Replay
from sorter.recognition.program import Program, Shapes
from sorter.recognition.recogniser import train
from tests.bench import report
from tests.desk import Desk

SIZE = 640, 480
TAUGHT = 5


def read(path, size=None):
    picture = Image.open(path).convert("RGB")
    return np.array(picture.resize(size) if size else picture)


def cut_out(data, path, zoom=0.8):
    mask = read(data / "eth80-masks" / path.parent.name / f"{path.stem}.png")[..., :1] > 127
    rgba = np.dstack([read(path) * mask, 255 * mask]).astype(np.uint8)
    return cv2.resize(rgba, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def desks(data):
    """Each with its bare view, and (class, picture) in the order in which they are shown."""
    rng, kinds = np.random.default_rng(0), sorted((data / "eth80").iterdir())
    paths = [path for kind in kinds for path in rng.permutation(sorted(kind.iterdir()))[:8]]
    toys = [(path.parent.name, cut_out(data, path)) for path in paths]
    concrete = read(sorted((data / "flaws/lemons/good").iterdir())[0])[:75, :75]
    concrete = np.pad(concrete, [(0, 225), (0, 325), (0, 0)], "symmetric")
    yield "toys on white", read(data / "lego/_empty/2021050112.jpg"), toys
    yield "toys on concrete", cv2.resize(concrete, SIZE), toys
    yield "toys on a picture", read(sorted((data / "corel").glob("*/*"))[0], SIZE), toys
    bricks = sorted((data / "lego").glob("[!_]*/20210516*"))
    bare = read(data / "lego/_empty/reference20210516160318.jpg")
    yield "bricks, as photographed", bare, [(path.parent.name, read(path)) for path in bricks]


def show(bare, things, watch=None):
    """The first few of each class are taught as they are seen, and the rest judged by them."""
    desk, replay = Desk(bare), Replay(Settings(mode="stop"))
    counts, examples, seen = Counter(), [], Counter()

    def run(*moves):
        steps = ((frame, replay.step(frame)) for move in moves for frame in move)
        return [(item, watch and watch(f, replay.line))[0] for f, s in steps for item in s.decided]

    def place(picture):
        items = run(desk.put(picture, *desk.rng.uniform(0.35, 0.65, 2) * SIZE), desk.wait(1))
        counts.update(placed=1, found=bool(items), extra=max(len(items) - 1, 0))
        counts.update(extra=len(run(desk.take(), desk.wait(0.6))))
        return items[0] if items else None

    run(desk.wait(0.6))
    later = []
    for label, picture in things:
        seen[label] += 1
        if seen[label] > TAUGHT:
            later.append((label, picture))
        elif item := place(picture):
            examples.append(Example(label, str(item.id), item.views[0]))
    recogniser = train(examples, for_belt=True).recogniser
    belt = replay.line.belt_reference()
    replay.line.load(Program("desk@1", recogniser, (), belt, Shapes.of(examples)))
    for label, picture in later:
        if item := place(picture):
            verdict = item.verdict
            counts.update(judged=1, nearest=verdict.nearest == label, right=verdict.label == label)
            counts.update(wrong=verdict.label not in (None, label))
    return {**counts, "faults": replay.line.status().faults}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, bare, things in desks(parser.parse_args().folder):
        report(desk=name, **show(bare, things))
