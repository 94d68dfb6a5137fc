import math

import numpy as np
import pytest

from sorter.core.pictures import Cutout
from sorter.recognition.size import measure_size

Y, X = np.mgrid[:120, :120]


def turned(angle_deg):
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    x, y = X - 60.2, Y - 59.7
    return x * cos + y * sin, y * cos - x * sin


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 90, 130])
@pytest.mark.parametrize("kind", ["box", "ellipse"])
def test_known_shapes_measure_the_same_at_any_angle(kind, angle_deg):
    u, v = turned(angle_deg)
    mask = (abs(u) <= 40) & (abs(v) <= 20) if kind == "box" else np.hypot(u / 40, v / 20) <= 1
    cutout = Cutout(np.zeros((120, 120, 3), np.uint8), mask.astype(np.uint8), 2.0, (640, 480))
    size = measure_size(cutout, 0.25)
    assert (size.length_mm, size.width_mm) == pytest.approx((40, 20), abs=0.8)
    assert size.area_mm2 == pytest.approx(800 if kind == "box" else 200 * math.pi, rel=0.02)


@pytest.mark.parametrize("angle_deg", [0, 30, 75])
def test_a_pear_is_measured_from_end_to_end(angle_deg):
    u, v = turned(angle_deg)
    mask = (np.hypot(u + 15, v) <= 30) | ((u > -15) & (u <= 45) & (abs(v) <= 26 - 0.42 * (u + 15)))
    size = measure_size(Cutout(np.zeros((120, 120, 3), np.uint8), mask.astype(np.uint8), 1, (1, 1)))
    assert (size.length_px, size.width_px) == pytest.approx((90, 60), abs=1.5)


@pytest.mark.parametrize("radius_px", [12, 20, 35])
@pytest.mark.parametrize("stretch", [1, 1.5])
def test_round_items_measure_neither_small_nor_large(radius_px, stretch):
    errors = []
    for angle_deg, shift in np.random.default_rng(0).uniform(0, (180, 1), (20, 2)):
        u, v = turned(angle_deg)
        mask = (np.hypot((u + shift) / stretch, v - shift) <= radius_px).astype(np.uint8)
        size = measure_size(Cutout(np.zeros((120, 120, 3), np.uint8), mask, 1, (1, 1)))
        errors.append((size.length_px - 2 * radius_px * stretch, size.width_px - 2 * radius_px))
    assert np.mean(errors, axis=0) == pytest.approx((0, 0), abs=0.25)
