"""The default step on real clips, beside MOG2 with contours on the frames that it looks at.

python -m tests.bench.clips FOLDER     (the folder that tests.bench.footage takes)
"""

import json
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from sorter.cameras.files import open_source
from sorter.core.items import Example, Reason
from sorter.core.pictures import Frame
from sorter.core.settings import Settings
from sorter.line.replay import Replay
from sorter.line.warm_up import warm_up
from sorter.recognition.program import Program
from sorter.recognition.recogniser import train
from tests.bench import report
from tests.bench.frames import WARM_FRAMES, adaptive_peer, has_looked_at, race


def frames_of(folder, clip):
    with closing(open_source(folder / clip["file"], 30)) as camera:
        while frame := camera.read():
            x, y, width, height = clip.get("region", (0, 0, *frame.size_px))
            rgb = np.array(frame.rgb[y : y + height, x : x + width], order="C")
            yield rgb, Frame.from_rgb(frame.index, frame.time_s, rgb.copy())


def taught(folder, clip):
    """From the clip's own first items, so that every item is recognised and inspected."""
    replay = Replay(Settings())
    items = [item for _, frame in frames_of(folder, clip) for item in replay.step(frame).decided]
    whole = [item for item in items if item.verdict.reason is Reason.UNTAUGHT][:10]
    examples = [Example("goods", str(item.id), item.views[0]) for item in whole]
    return Program("clip@1", train(examples).recogniser) if examples else None


def measure(folder, clip):
    replay, peer = Replay(Settings(), taught(folder, clip)), adaptive_peer()
    times_ms, looked_ms = defaultdict(list), defaultdict(list)
    for number, (rgb, frame) in enumerate(frames_of(folder, clip)):
        both = {"mog2_ms": lambda: peer(rgb), "default_ms": lambda: replay.step(frame)}  # noqa: B023
        race(both, times_ms, number + WARM_FRAMES - 1)
        for name in times_ms if has_looked_at(frame, replay) else ():
            looked_ms[name].append(times_ms[name][-1])
    return frame.size_px, {name: float(np.mean(times)) for name, times in looked_ms.items()}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    warm_up()
    folder, speedups = Path(sys.argv[1]), []
    for name, clip in json.loads((folder / "clips.json").read_text()).items():
        size_px, mean = measure(folder, clip)
        speedups.append(mean["mog2_ms"] / mean["default_ms"])
        report(clip=name, size_px=size_px, **mean, speedup=speedups[-1])
    report(clip="median", speedup=float(np.median(speedups)), least=min(speedups))
