import struct
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from sorter.cameras.files import open_source
from sorter.core.errors import SorterError
from sorter.core.pictures import Frame
from sorter.drawing.video import AnnotatedVideo


def frames(path):
    with closing(open_source(path, 10)) as camera:
        return list(iter(camera.read, None))


def test_a_gif_keeps_its_own_uneven_times(tmp_path):
    first, *rest = (Image.new("RGB", (64, 48), (50 * n, 0, 0)) for n in range(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 300, 100])
    read = frames(tmp_path / "a.gif")
    assert [(round(f.time_s, 3), f.rgb[0, 0, 0]) for f in read] == [(0, 0), (0.1, 50), (0.4, 100)]


def test_a_phone_video_is_turned_upright(tmp_path):
    rgb = np.zeros((48, 64, 3), np.uint8)
    rgb[:, :32] = 255
    with closing(AnnotatedVideo(path := tmp_path / "http:a%d.mp4")) as video:
        for n in range(3):
            video.add(Frame.from_rgb(n, n / 7, rgb), [])
    level, clockwise = (
        struct.pack(">6i", *m) for m in ((65536, 0, 0, 0, 65536, 0), (0, 65536, 0, -65536, 0, 0))
    )
    before, _, after = path.read_bytes().rpartition(level)  # the track's matrix comes last
    path.write_bytes(before + clockwise + after)
    last = frames(path)[-1]
    assert last.size_px == (48, 64) and last.time_s == pytest.approx(2 / 7, abs=0.002)
    assert last.rgb[:30].min() > 200 > 50 > last.rgb[34:].max()


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for n in (10, 9, 100):
        Image.new("RGB", (64, 48), (n, 0, 0)).save(tmp_path / f"frame{n}.PNG")
    (tmp_path / "._frame9.PNG").write_bytes(b"litter")
    assert [(f.time_s, f.rgb[0, 0, 0]) for f in frames(tmp_path)] == [(0, 9), (0.1, 10), (0.2, 100)]
    Image.new("RGB", (48, 48)).save(tmp_path / "frame200.png")
    with pytest.raises(SorterError, match="differs in size"):
        frames(tmp_path)
