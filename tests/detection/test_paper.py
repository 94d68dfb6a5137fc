import math

import numpy as np
import pytest

from sorter.core.pictures import Box, Cutout, Frame
from sorter.detection.paper import PaperMeter, find_item, nine_features


def test_a_rectangle_has_the_features_worked_out_by_hand():
    photo = np.zeros((60, 80, 3), np.uint8)
    photo[10:30, 20:35] = (200, 100, 100)
    photo[10:30, 35:50] = (100, 100, 200)
    features = nine_features(find_item(photo, None))
    shape = [600, 96, 4 * math.pi * 600 / 96**2]
    assert features == pytest.approx([0.375, 0.25, 0.375, 0.125, 0, 0.125, *shape], abs=1e-4)


@pytest.mark.parametrize("channel", range(3))
@pytest.mark.parametrize(("change", "found"), [(75, False), (76, True), (-75, False), (-76, True)])
def test_one_channel_must_differ_by_more_than_75(channel, change, found):
    empty = np.full((40, 40, 3), 120, np.uint8)
    photo = empty.copy()
    photo[10:20, 10:20, channel] = 120 + change
    assert (find_item(photo, empty) is not None) == found


@pytest.mark.parametrize(("pixel_bytes", "padding"), [(3, 0), (4, 0), (4, 24)])
@pytest.mark.parametrize("seed", range(3))
def test_colour_matches_numpy_in_every_memory_layout(pixel_bytes, padding, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 256, (90, 150 * pixel_bytes + padding), np.uint8)
    rgb = rows[:, : 150 * pixel_bytes].reshape(90, 150, pixel_bytes)[:, :, :3]
    rgb[:] = 10
    empty = Frame(0, 0, rows.copy(), 150, pixel_bytes)
    y, x = np.mgrid[:90, :150]
    items = [np.hypot(x - 40, y - 35) < 22, np.hypot(x - 135, y - 60) < 20]
    for item in items:
        rgb[item] = rng.integers((90, 0, 0), 256, (item.sum(), 3))
    frame = Frame(1, 0, rows, 150, pixel_bytes)
    meter = PaperMeter(empty, Box(7, 5, 143, 85))
    for item, region in zip(items, meter.measure(frame), strict=True):
        chromaticity = rgb[item] / rgb[item].sum(axis=1, keepdims=True)
        expected = [*chromaticity.mean(axis=0), *chromaticity.std(axis=0), item.sum()]
        assert region.features[:7] == pytest.approx(expected, abs=1e-5)
        assert nine_features(meter.cut_out(frame, region)) == pytest.approx(region.features)


@pytest.mark.parametrize("seed", range(4))
def test_subtraction_matches_numpy_frame_after_frame_on_any_belt(seed):
    rng = np.random.default_rng(seed)
    empty = rng.integers(0, (40, 256)[seed % 2], (70, 90, 3 + seed // 2), np.uint8)
    meter = PaperMeter(Frame.from_rgb(0, 0, empty))
    for _ in range(20):
        rgb = empty.copy()
        for y, x in rng.integers(0, 70, (rng.integers(4), 2)):
            rgb[y : y + 6, x : x + 9] = rng.integers(0, 256, empty.shape[2])
        expected = (np.abs(rgb.astype(int) - empty)[..., :3] > 75).any(axis=2)
        meter.measure(Frame.from_rgb(0, 0, rgb))
        mask = np.unpackbits(meter._finder.bits, axis=1, bitorder="little")
        assert np.array_equal(mask[2:72, 2:92], expected) and mask.sum() == expected.sum()


@pytest.mark.parametrize("size", [(1, 3000), (3001, 1), (2047, 3), (1999, 2), (229, 229)])
def test_a_mask_may_fill_a_picture_of_any_shape(size):
    rgb = np.full((size[1], size[0], 3), (200, 100, 100), np.uint8)
    features = nine_features(Cutout(rgb, np.ones(rgb.shape[:2], np.uint8), 1.0, size))
    assert features[:7] == pytest.approx([0.5, 0.25, 0.25, 0, 0, 0, rgb.size / 3], abs=1e-3)
