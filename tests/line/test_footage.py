"""Real footage, as filmed and as another camera might have filmed it."""

import csv
from contextlib import closing

import numpy as np
import pytest

from sorter.cameras.files import open_source
from sorter.core.pictures import Frame
from sorter.core.settings import Settings
from sorter.line.replay import Replay

VIEWS = {
    "as filmed": lambda rgb: rgb,
    "mirrored": lambda rgb: rgb[:, ::-1],
    "turned": np.rot90,
    "half size": lambda rgb: rgb[::2, ::2],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("clip", ["produce.gif", "plugs.mp4"])
def test_each_item_is_counted_once_as_it_crosses(real_data, clip, view):
    path = real_data / "clips" / clip
    with path.with_suffix(".csv").open() as file:
        crossings = [int(row["mid_frame"]) for row in csv.DictReader(file)]
    replay, times_s, counted_s = Replay(Settings()), [], []
    with closing(open_source(path, 30)) as camera:
        while frame := camera.read():
            times_s.append(frame.time_s)
            step = replay.step(Frame.from_rgb(frame.index, frame.time_s, VIEWS[view](frame.rgb)))
            counted_s += [item.time_s for item in step.decided]
    assert counted_s == pytest.approx([times_s[index] for index in crossings], abs=0.2001)
