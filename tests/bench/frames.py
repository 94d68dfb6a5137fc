"""Time per frame beside OpenCV, on the same changing frames, one thread each.

python tests/bench/frames.py [--json] [--frames N]

`default` is the whole step on a frame that is looked at. `every_frame` is its mean over all frames.
"""

import argparse
import gc
import json
import os
import time
from collections import defaultdict
from itertools import compress

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from sorter.core.pictures import Frame
from sorter.detection.paper import THRESHOLD, PaperMeter
from sorter.line.replay import Replay
from sorter.line.warm_up import warm_up
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.trial import teach
from sorter.simulator.workload import workload

SIZES = (640, 480), (1456, 1088)
WARM_FRAMES = 150


def peer(rgb, empty, least_area):
    """What a user would write instead: the paper's nine features of each item, in OpenCV."""
    same = cv2.inRange(cv2.absdiff(rgb, empty), (0, 0, 0), (THRESHOLD,) * 3)
    mask = cv2.bitwise_not(same)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    found = []
    for contour in contours:
        area = cv2.contourArea(contour)
        if area < least_area:
            continue
        x, y, width, height = box = cv2.boundingRect(contour)
        colour = rgb[y : y + height, x : x + width].astype(np.float32)
        total = cv2.transform(colour, np.ones((3, 3), np.float32))
        mean, spread = cv2.meanStdDev(
            cv2.divide(colour, total), mask=mask[y : y + height, x : x + width]
        )
        found.append((box, mean, spread, area, len(contour), 4 * np.pi * area / len(contour) ** 2))
    return found


def adaptive_peer():
    """What a user would write for a belt whose light changes: MOG2, then contours."""
    subtractor = cv2.createBackgroundSubtractorMOG2()

    def find(rgb):
        mask = cv2.threshold(subtractor.apply(rgb), 200, 255, cv2.THRESH_BINARY)[1]
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return [cv2.boundingRect(one) for one in contours if cv2.contourArea(one) > 50]

    return find


def has_looked_at(frame, replay):
    """The line passes over frames in which the belt has hardly moved. Its peers do not."""
    return replay.line._mode.detector.time_s == frame.time_s


def check_same_items(theirs, paper, outlines, least_area, width_px):
    """Items near the least area, or half out of view, may fairly differ."""
    ours = {tuple(region.box): region.features for region in paper}
    for box, mean, _, area, steps, _ in theirs:
        if area > 4 * least_area:
            assert np.allclose(ours[box][:3], mean.ravel(), atol=0.01), "colours differ"
            assert ours[box][7] == steps, "perimeters differ"
            x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
            covers = (b.x <= x <= b.x + b.width and b.y <= y <= b.y + b.height for b in outlines)
            assert box[0] == 0 or any(covers), "the default step missed an item"
    for b in outlines:
        if b.x > 0 and b.x + b.width < 0.98 * width_px:
            assert any(b.x <= t[0][0] + t[0][2] / 2 <= b.x + b.width for t in theirs), (
                "an extra item"
            )


def race(contestants, times_ms, number):
    """Each goes first in turn, so that none always finds the frame in the cache."""
    names, results = list(contestants), {}
    for name in names[number % len(names) :] + names[: number % len(names)]:
        start = time.perf_counter()
        results[name] = contestants[name]()
        if number >= WARM_FRAMES:
            times_ms[name].append(1000 * (time.perf_counter() - start))
    return results


def measure(size, frames, pixel_bytes):
    settings, scene = workload(*size)
    program = teach(settings, scene, count=8)
    if pixel_bytes == 3:
        scene = scene.changed(pixel_bytes=3, row_padding_bytes=0)
    times_ms = defaultdict(list)
    least_area = (size[0] // 40) ** 2

    belt, replay = SimulatedBelt(scene), Replay(settings, program)
    first = belt.read()
    meter, empty = PaperMeter(first), first.rgb.copy()
    replay.step(first)
    in_view, is_looked_at = 0, []
    for number in range(frames + WARM_FRAMES):
        frame = belt.read()
        rgb = np.array(frame.rgb, order="C")  # the peer gets its best layout for nothing
        frame = Frame(frame.index, frame.time_s, frame.rows.copy(), size[0], pixel_bytes)
        done = race(
            {
                "peer": lambda: peer(rgb, empty, least_area),  # noqa: B023
                "paper": lambda: meter.measure(frame, least_area),  # noqa: B023
                "default": lambda: replay.step(frame),  # noqa: B023
            },
            times_ms,
            number,
        )
        boxes = [outline.box for outline in replay.line.outlines()]
        check_same_items(done["peer"], done["paper"], boxes, least_area, size[0])
        in_view += len(boxes) * (number >= WARM_FRAMES)
        is_looked_at.append(has_looked_at(frame, replay))
    status = replay.line.status()
    assert status.outcomes["fired"] > 0.7 * (status.counted - status.in_flight) > 0

    bare = SimulatedBelt(scene.changed(kinds=(), stranger_share=0))
    replay = Replay(settings, program)
    for number in range(frames + WARM_FRAMES):
        frame = bare.read()
        race({"empty": lambda: replay.step(frame), "copy": frame.rows.copy}, times_ms, number)  # noqa: B023

    adaptive = adaptive_peer()
    for number in range(WARM_FRAMES - 10, WARM_FRAMES + 30):
        rgb = np.array(belt.read().rgb, order="C")
        race({"mog2": lambda: adaptive(rgb)}, times_ms, number)  # noqa: B023

    times_ms["every_frame"] = times_ms["default"]
    times_ms["default"] = list(compress(times_ms["default"], is_looked_at[WARM_FRAMES:]))
    mean = {name: float(np.mean(times)) for name, times in times_ms.items()}
    return {
        "size": f"{size[0]}x{size[1]}",
        "pixel_bytes": pixel_bytes,
        "items_in_view": in_view / frames,
        **{f"{name}_ms": value for name, value in mean.items()},
        "default_p99_ms": float(np.percentile(times_ms["default"], 99)),
        "default_worst_ms": max(times_ms["default"]),
        "paper_speedup": mean["peer"] / mean["paper"],
        "default_speedup": mean["peer"] / mean["default"],
        "skipping_saving": mean["default"] / mean["every_frame"],
        "mog2_speedup": mean["mog2"] / mean["default"],
        "empty_copies": mean["empty"] / mean["copy"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--frames", type=int, default=1200)
    parser.add_argument("--pixel-bytes", type=int, choices=(3, 4), default=4)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    warm_up()
    gc.freeze()
    rows = [measure(size, args.frames, args.pixel_bytes) for size in SIZES]
    usual, large = rows
    summary = {
        "paper_speedup": min(row["paper_speedup"] for row in rows),
        "default_speedup": usual["default_speedup"],
        "large_speedup": large["default_speedup"],
        "mog2_speedup": usual["mog2_speedup"],
        "empty_copies": max(row["empty_copies"] for row in rows),
    }
    for row in (*rows, summary):
        row = {k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()}
        print(json.dumps(row) if args.json else "".join(f"{k:18}{v}\n" for k, v in row.items()))


if __name__ == "__main__":
    main()
