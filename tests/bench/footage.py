"""Counting on real clips, as filmed and as another camera might have filmed them.

python -m tests.bench.footage FOLDER

The folder's clips.json gives each clip's `file`, the frames of its `crossings`, the `slack` in
frames, and perhaps a `region`, the labelled `frames` and crossings that are right `either` way.
"""

import json
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from sorter.cameras.files import open_source
from sorter.core.pictures import Frame
from sorter.core.settings import Settings
from sorter.line.replay import Replay
from tests.bench import report

VIEWS = {
    "as filmed": lambda rgb: rgb,
    "mirrored": lambda rgb: rgb[:, ::-1],
    "turned": np.rot90,
    "half size": lambda rgb: cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "a second late": lambda rgb: rgb,
}
SETTLING_FRAMES = 15


def tally(folder, clip, view):
    replay, items, first = Replay(Settings()), [], None
    with closing(open_source(folder / clip["file"], 30)) as camera:
        while frame := camera.read():
            if view != "a second late" or frame.time_s >= 1:
                first = frame.index if first is None else first
                x, y, width, height = clip.get("region", (0, 0, *frame.size_px))
                rgb = VIEWS[view](frame.rgb[y : y + height, x : x + width])
                items += replay.step(Frame.from_rgb(frame.index, frame.time_s, rgb)).decided
    start, stop = clip.get("frames", (0, sys.maxsize))
    left = sorted((i for i in items if start <= i.frame_index <= stop), key=lambda i: i.frame_index)
    early = [at for at in clip["crossings"] if first and at <= first + SETTLING_FRAMES]
    counts = Counter(alarmed=bool(replay.line.status().faults))
    for at in sorted([*clip["crossings"], *clip.get("either", [])]):
        item = next((i for i in left if abs(i.frame_index - at) <= clip["slack"]), None)
        left = [other for other in left if other is not item]
        if at in clip["crossings"] and at not in early:
            is_refused = item is not None and item.verdict.reason != "untaught"
            counts.update(true=1, found=item is not None, refused=is_refused)
    counts["extra"] = len(left)
    return counts


def f1(counts):
    tried = counts["true"] + counts["found"] + counts["extra"]
    return 200 * counts["found"] / tried if tried else 100.0


def tallies(folder, view):
    clips = json.loads((folder / "clips.json").read_text())
    return {name: tally(folder, clip, view) for name, clip in clips.items()}


if __name__ == "__main__":
    for view in VIEWS:
        by_clip = tallies(Path(sys.argv[1]), view)
        for name, counts in (*by_clip.items(), ("all", sum(by_clip.values(), Counter()))):
            report(view=view, clip=name, f1=f1(counts), **{k: int(n) for k, n in counts.items()})
