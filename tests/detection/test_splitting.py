import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.detection.regions import RegionFinder, blank_mask
from sorter.detection.splitting import hollowed, split
from sorter.detection.stills import PhotoItems

Y, X = np.mgrid[:120, :120]


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) <= radius


@pytest.mark.parametrize(
    ("mask", "count"),
    [
        (disc(60, 60, 30), 1),
        ((abs(X - Y) < 8) & disc(60, 60, 50), 1),
        (disc(40, 60, 30) | disc(85, 60, 9) | ((abs(Y - 60) < 4) & (abs(X - 70) < 12)), 1),
        (disc(60, 60, 45) & ~disc(60, 40, 45), 1),
        (disc(60, 60, 40) & ~disc(60, 60, 22), 1),
        (disc(46, 60, 24) | disc(74, 60, 24), 1),
        (disc(38, 60, 23) | disc(82, 60, 23), 2),
        (disc(40, 45, 28) | disc(74, 73, 17), 2),
        (disc(25, 60, 18) | disc(60, 62, 18) | disc(90, 80, 18), 3),
    ],
    ids=["disc", "rod", "stalk", "crescent", "washer", "peanut", "pair", "unequal", "chain"],
)
def test_only_a_narrow_waist_between_like_bulges_parts_a_mask(mask, count):
    mask = mask.astype(np.uint8)
    parts, found = split(mask, mask, mask, 2.0) or (mask, 1)
    assert found == count == parts.max() and ((parts > 0) == mask).all()


@given(st.integers(0, 10_000))
def test_hollows_agree_with_opencvs_hull(seed):
    rng, mask = np.random.default_rng(seed), blank_mask(120, 120)
    mask[:120, :120] = disc(60, 60, 20) | disc(*rng.uniform(40, 80, 2), rng.uniform(12, 25))
    regions = RegionFinder(mask.shape)
    regions.find(mask)
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(cv2.findNonZero(mask)), 1)
    lacking = hull.sum() / mask.sum() - 1
    is_hollowed = len(hollowed(regions.runs, regions.boxes)) == 1
    assert is_hollowed == (lacking > 0.06) or 0.03 < lacking < 0.09


def photo_of(*places, joints=False):
    y, x = np.mgrid[:360, :480]
    rgb = np.tile(np.array([60.0, 170, 120]), (360, 480, 1))
    if joints:
        rgb[((x + 15 * (y // 40 % 2)) % 50 < 2) | ((y % 40 < 2) & (x % 50 > 34))] *= 0.3
    for u, v in places:
        rgb[np.hypot(x - u, y - v) < 30] = 170, 90, 60
    return (rgb + np.random.default_rng(0).normal(0, 2, rgb.shape)).clip(0, 255).astype(np.uint8)


def areas(found):
    return [one.cutout.mask.sum() * one.cutout.scale**2 / (np.pi * 30**2) for one in found]


def test_the_joints_of_a_belt_are_no_part_of_a_photos_item():
    assert areas([PhotoItems(photo_of((240, 180), joints=True)).main()]) == [pytest.approx(1, 0.05)]


def test_every_item_of_a_photo_is_found_and_those_that_touch_are_parted():
    items = PhotoItems(photo_of((90, 90), (148, 90), (300, 100), (200, 260)))
    assert areas(items.each()) == pytest.approx([1] * 4, rel=0.07)
    assert areas(items.of_one_class()) == pytest.approx([1] * 4, rel=0.07)


def test_a_lone_pair_is_taught_whole_as_it_may_be_one_item():
    items = PhotoItems(photo_of((200, 180), (250, 180)))
    assert len(items.of_one_class()) == len(items.each(lambda _: True)) == 1
    assert len(items.each()) == 2
