import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from sorter.detection.finding.stills import PhotoItems, find_item
from sorter.detection.finding.waist import has_neck, has_two_notches

Y, X = np.mgrid[:120, :120]


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) <= radius


@pytest.mark.parametrize(
    ("mask", "is_notched"),
    [
        (disc(60, 60, 30), False),
        ((abs(X - Y) < 8) & disc(60, 60, 50), False),
        (disc(60, 60, 45) & ~disc(60, 40, 45), False),
        (disc(60, 60, 40) & ~disc(60, 60, 22), False),
        (disc(40, 60, 24) | disc(80, 60, 24), True),
        (disc(40, 45, 28) | disc(74, 73, 17), True),
    ],
    ids=["disc", "rod", "crescent", "washer", "peanut", "unequal"],
)
def test_two_shapes_that_touch_have_two_notches_and_one_shape_has_not(mask, is_notched):
    assert has_two_notches(mask.astype(np.uint8)) == is_notched


@pytest.mark.parametrize(
    ("mask", "is_necked"),
    [
        (disc(40, 60, 24) | disc(80, 60, 24), True),
        (disc(40, 45, 28) | disc(74, 73, 19), True),
        (disc(60, 60, 30) | disc(95, 60, 9) | disc(45, 28, 8), False),
        ((abs(X - Y) < 8) & disc(60, 60, 50), False),
    ],
    ids=["peanut", "unequal", "egg with scraps of shadow", "rod"],
)
def test_a_neck_joins_two_bulges(mask, is_necked):
    """A class is taught as waisted by this, and touching pairs of it may then count as one."""
    assert has_neck(mask.astype(np.uint8)) == is_necked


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
    # Solid things touch, and do not merge: with a deep overlap and no crease they are one.
    items = PhotoItems(photo_of((200, 180), (258, 180)))
    assert len(items.of_one_class()) == len(items.each(lambda _: True)) == 1
    assert len(items.each()) == 2


def test_a_tiny_photo_that_its_item_fills_gives_an_item_or_none():
    rng, found = np.random.default_rng(0), 0
    for _ in range(150):
        width, height = rng.integers(16, 61, 2).tolist()
        picture, file, margin = (
            Image.new("RGB", (width, height)),
            io.BytesIO(),
            rng.integers(-12, 3),
        )
        ImageDraw.Draw(picture).ellipse((margin, margin, width - margin, height - margin), "yellow")
        picture.save(file, "JPEG")
        cutout = find_item(np.asarray(Image.open(file)))
        if margin >= 0:
            true_area = np.count_nonzero(np.asarray(picture)[..., 0])
            assert cutout.mask.sum() == pytest.approx(true_area, rel=0.2)
            found += 1
    assert found > 20


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3), (7, 7)], ids=str)
def test_a_photo_of_any_shape_is_read(size):
    assert find_item(np.full((*size, 3), 90, np.uint8)) is None


@pytest.mark.parametrize("seed", range(10))
def test_no_patch_of_grey_card_joins_a_seed(seed):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:200, :200]
    card = 130 * (1 + rng.normal(0, 0.0006) * (x - 100) + 0.02 * np.sin(y / 23 + seed))
    is_seed = np.hypot((x - 100) / 42, (y - rng.uniform(80, 120)) / 22) < 1
    rgb = np.where(is_seed[..., None], rng.normal((170, 140, 90), 12), card[..., None])
    file = io.BytesIO()
    Image.fromarray(np.uint8(rgb + rng.normal(0, 2.5, rgb.shape))).save(file, "JPEG", quality=80)
    assert find_item(np.asarray(Image.open(file))).mask.sum() == pytest.approx(is_seed.sum(), 0.05)


def bolt_under_uneven_light(seed):
    """A photo of a thin bolt along the ribs of a belt whose sides are dim, and the bolt's area."""
    rng, across = np.random.default_rng(seed), np.linspace(-1, 1, 640)
    light = (1 - across**2 / 2) * (1 + 0.06 * np.sin(25 * across))
    rgb = np.tile(light[None, :, None] * (60, 200, 130), (480, 1, 1))
    middle, angle = rng.uniform((260, 200), (380, 280)), rng.normal(0, 0.1)
    half = 120 * np.array([np.sin(angle), np.cos(angle)])
    tip, head = np.int32([middle - half, middle + half]).tolist()
    mask = cv2.circle(cv2.line(np.zeros((480, 640), np.uint8), tip, head, 1, 14), head, 14, 1, -1)
    rgb[mask > 0] = 40, 90, 80
    rgb = cv2.GaussianBlur(rgb, (0, 0), 1) + rng.normal(0, 2, rgb.shape)
    return rgb.clip(0, 255).astype(np.uint8), mask.sum()


def test_most_thin_bolts_under_uneven_light_are_found_whole():
    shares = []
    for rgb, area_px in map(bolt_under_uneven_light, range(10)):
        cutout = find_item(rgb)
        shares.append(cutout.mask.sum() * cutout.scale**2 / area_px if cutout else 0)
    assert sum(abs(share - 1) < 0.2 for share in shares) >= 7
