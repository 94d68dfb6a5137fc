import math

import numpy as np
import pytest

from sorter.core.pictures import Cutout
from sorter.detection.shape import lobes, measure_size

Y, X = np.mgrid[:120, :120]


def turned(angle_deg):
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    x, y = X - 60.2, Y - 59.7
    return x * cos + y * sin, y * cos - x * sin


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) <= radius


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 90, 130])
@pytest.mark.parametrize("kind", ["box", "ellipse"])
def test_known_shapes_measure_the_same_at_any_angle(kind, angle_deg):
    u, v = turned(angle_deg)
    mask = (abs(u) <= 40) & (abs(v) <= 20) if kind == "box" else np.hypot(u / 40, v / 20) <= 1
    cutout = Cutout(np.zeros((120, 120, 3), np.uint8), mask.astype(np.uint8), 2.0, (640, 480))
    size = measure_size(cutout, 0.25)
    assert (size.length_mm, size.width_mm) == pytest.approx((40, 20), abs=0.8)
    assert size.area_mm2 == pytest.approx(800 if kind == "box" else 200 * math.pi, rel=0.02)


@pytest.mark.parametrize(
    ("mask", "count"),
    [
        (disc(60, 60, 30), 1),
        ((abs(turned(30)[0]) < 50) & (abs(turned(30)[1]) < 8), 1),
        (disc(40, 60, 30) | disc(85, 60, 9) | ((abs(Y - 60) < 4) & (abs(X - 70) < 12)), 1),
        (disc(60, 60, 45) & ~disc(60, 40, 45), 1),
        (disc(38, 60, 23) | disc(82, 60, 23), 2),
        (disc(40, 45, 28) | disc(74, 73, 17), 2),
        (disc(25, 60, 18) | disc(60, 62, 18) | disc(90, 80, 18), 3),
    ],
    ids=["disc", "rod", "stalk", "crescent", "pair", "unequal pair", "chain"],
)
def test_only_a_waist_between_like_bulges_means_touching(mask, count):
    centres = lobes(mask.astype(np.uint8))
    assert len(centres) == count
    assert count == 1 or all(mask[round(y), round(x)] for x, y in centres)


@pytest.mark.parametrize("angle_deg", [0, 30, 75])
def test_a_pear_is_measured_from_end_to_end(angle_deg):
    u, v = turned(angle_deg)
    mask = (np.hypot(u + 15, v) <= 30) | ((u > -15) & (u <= 45) & (abs(v) <= 26 - 0.42 * (u + 15)))
    size = measure_size(Cutout(np.zeros((120, 120, 3), np.uint8), mask.astype(np.uint8), 1, (1, 1)))
    assert (size.length_px, size.width_px) == pytest.approx((90, 60), abs=1.5)
