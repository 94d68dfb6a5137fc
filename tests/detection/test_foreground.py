"""The default foreground, on scenes whose truth is known."""

import numpy as np
import pytest

from sorter.core.pictures import BeltReference, Box, Frame
from sorter.detection.background.belt_model import BeltModel
from sorter.detection.background.grid import Grid
from sorter.detection.background.light import Light
from sorter.detection.background.subtraction import CHANGED, subtract
from sorter.detection.checks.view_check import ViewCheck
from sorter.detection.finding import finder, outline
from sorter.detection.finding.blobs import MIN_CONFIDENCE
from sorter.detection.finding.foreground import Foreground
from sorter.detection.finding.priors import apply_priors

WIDTH, HEIGHT = 320, 240
Y, X = np.mgrid[:HEIGHT, :WIDTH]
BELT, RED = np.array([120, 125, 130]), (200, 50, 40)


def frame(*things, light=1.0, seed=0):
    rgb = np.tile(BELT.astype(float), (HEIGHT, WIDTH, 1))
    for where, colour in things:
        rgb[where] = colour
    rgb = rgb * light + np.random.default_rng(seed).normal(0, 2, rgb.shape)
    return Frame.from_rgb(seed, seed / 30, rgb.clip(0, 255).astype(np.uint8))


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def started(first):
    return Foreground(first, Grid(Box(0, 0, WIDTH, HEIGHT)))


def find(foreground, picture):
    foreground.compare(foreground.grid.sample(picture))
    return foreground.find()


def cut_out(foreground, picture, blob, light=None):
    rough = outline.rough_mask(foreground.labels, [blob.number], foreground.grid.covered)
    return outline.cut_out(picture.pixels, *rough, light)


@pytest.fixture
def foreground():
    return started(frame())


@pytest.mark.parametrize(("pixel_bytes", "padding"), [(3, 0), (3, 5), (4, 0), (4, 64)])
@pytest.mark.parametrize("region", [Box(0, 0, 640, 200), Box(13, 7, 501, 150), Box(3, 3, 90, 60)])
def test_cells_are_the_mean_of_their_taps_in_every_layout(pixel_bytes, padding, region):
    rows = np.random.default_rng(0).integers(0, 256, (200, 640 * pixel_bytes + padding), np.uint8)
    picture, grid = Frame(0, 0, rows, 640, pixel_bytes), Grid(region)
    cell, (x, y, width, height) = grid.cell_px, grid.covered
    cells = picture.rgb[y : y + height, x : x + width].reshape(
        grid.rows, cell, grid.columns, cell, 3
    )
    taps = cells[:, [cell // 4, 3 * cell // 4]][:, :, :, [k * cell // 8 for k in (1, 3, 5, 7)]]
    expected = np.moveaxis(taps.mean(axis=(1, 3)), 2, 0)
    assert np.abs(grid.sample(picture) - expected).max() <= 1.5  # three roundings up


def test_subtraction_matches_numpy():
    rng = np.random.default_rng(0)
    bare = rng.integers(60, 170, (3, 80, 100)).astype(np.uint8)
    model = BeltModel(bare, bare)
    limits = model.limits = rng.integers(6, 16, bare.shape).astype(np.uint8)
    model.light = Light(*(rng.uniform(0.9, 1, side).astype(np.float32) for side in bare.shape))
    lit = bare * np.einsum("c,y,x->cyx", *model.light)
    seen = np.rint(lit * rng.choice([1, 1, 1, 0.6, 1.3], (80, 100)))
    seen[0, ::7] += 20

    share = (seen.sum(axis=0) + 3) / (lit.sum(axis=0) + 3)
    lighter = (seen - lit).mean(axis=0)
    by_light = np.abs(lighter) / np.where(lighter > 0, limits[0], limits[1])
    by_tint = np.abs(seen - share * lit).max(axis=0) / limits[2]
    expected = CHANGED * np.maximum(by_light, by_tint)
    assert 0.3 < (expected > CHANGED).mean() < 0.7
    assert np.abs(subtract(seen.astype(np.uint8), model).difference - expected).max() <= 1.01


def test_the_finders_input_matches_numpy():
    rng, gain = np.random.default_rng(0), np.float32([1.2, 1, 0.9])
    seen, bare = rng.integers(0, 256, (2, 3, 70, 90), np.uint8)
    lit = np.minimum(bare * gain[:, None, None], 255)
    mean = (gain * bare.reshape(3, -1)[:, ::7].mean(axis=1))[:, None, None]
    opponents = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]])
    plain, relative = (
        np.einsum("pc,cyx->pyx", opponents, (seen - other) / (seen + other + 24))
        for other in (mean, lit)
    )
    red, green, blue = (lit - mean) / (lit + mean + 24)
    channels = np.dstack([*plain, green, *(relative / (0.12 + abs(relative))), red - blue])
    expected = np.pad(channels[5:45, 10:80], [(0, 24), (0, 26), (0, 0)], "edge")
    found = finder.network_input(seen, bare, gain, 5, 10, 40, 70)
    assert np.abs(found - (128 + 128 * expected).clip(0, 255)).max() < 0.51


def test_the_finder_sees_only_what_has_changed(foreground, monkeypatch):
    sizes, whole = [], finder.find
    monkeypatch.setattr(
        finder, "find", lambda *a, **k: sizes.append(a[0][0][a[3]].shape) or whole(*a, **k)
    )
    assert find(foreground, frame(seed=1)) == [] and sizes == []
    assert len(find(foreground, frame((disc(100, 90, 20), RED)))) == 1 and sizes == [(96, 96)]


@pytest.mark.parametrize("colour", [RED, (20, 20, 22), (240, 240, 240), (140, 125, 95)])
@pytest.mark.parametrize("light", [0.7, 1, np.array([1.15, 1.05, 0.95])])
def test_a_disc_is_found_whole_and_where_it_is_under_any_light(foreground, colour, light):
    assert find(foreground, frame(light=light, seed=1)) == []
    picture = frame((disc(100, 90, 30), colour), light=light, seed=2)
    (blob,) = find(foreground, picture)
    assert (blob.x, blob.y) == pytest.approx((100.5, 90.5), abs=1)
    cutout = cut_out(foreground, picture, blob, 1 / foreground.model.light.gain)
    assert cutout.mask.sum() * cutout.scale**2 == pytest.approx(np.pi * 30**2, rel=0.04)
    assert np.median(cutout.rgb[cutout.mask > 0], axis=0) == pytest.approx(colour, abs=20)


def test_a_shadow_is_left_out(foreground):
    blobs = find(foreground, frame((disc(115, 100, 30), 0.65 * BELT), (disc(100, 90, 30), RED)))
    (blob,) = (blob for blob in blobs if blob.confidence > MIN_CONFIDENCE)
    assert blob.area == pytest.approx(np.pi * 30**2, rel=0.12)


def test_the_priors_agree_with_plain_numpy():
    rng = np.random.default_rng(0)
    bare = rng.integers(0, 256, (3, 40, 50), np.uint8)
    seen = np.uint8(bare * rng.uniform(0.3, 0.9, (40, 50)) * rng.uniform(0.9, 1.1, bare.shape))
    difference, gain = rng.integers(0, 20, (40, 50), np.uint8), np.float32([1.1, 1, 0.95])
    shares = (seen + 8.0) / (bare * gain[:, None, None] + 8)
    low, high = shares.min(axis=0), shares.max(axis=0)
    is_shaded = (low > 0.45) & (high < 0.85) & (high < 1.12 * low)
    expected = -1.5 * is_shaded - np.interp(difference, (0, CHANGED / 2), (3, 0))
    apply_priors(goods := np.zeros((20, 30), np.float32), seen, bare, gain, difference, 5, 7)
    assert is_shaded.mean() > 0.05 and goods == pytest.approx(expected[5:25, 7:37], abs=1e-5)


def test_holes_are_filled_and_pieces_within_one_outline_joined(foreground):
    stripe = (np.abs(X - 220.5) < 3) & disc(220, 120, 30)
    things = (disc(90, 120, 30) | disc(220, 120, 30), RED), (disc(90, 120, 12), BELT)
    areas = [blob.area for blob in find(foreground, frame(*things, (stripe, 0.7 * BELT)))]
    assert areas == pytest.approx([np.pi * 30**2] * 2, rel=0.1)


def test_goods_that_have_stained_the_model_do_not_tint_the_correction_for_light(foreground):
    check = ViewCheck(foreground)
    foreground.model.mean[0, :, :30] += 100  # red goods, as light in green as the belt is
    check.measure()
    assert check.correction() == pytest.approx([1, 1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("taught", "now", "correction"),
    [
        ((1, 3, 0), (0, 2, 0), (1, 1, 1)),  # flare on a black belt
        ((2, 100, 80), (0, 80, 64), (1.25, 1.25, 1.25)),  # a green belt has no red to measure
        ((100, 100, 100), (100, 90, 100), (1, 1.11, 1)),
    ],
)
def test_black_has_no_say_in_the_correction_for_light(taught, now, correction):
    first = Frame.from_rgb(0, 0, np.full((HEIGHT, WIDTH, 3), now, np.uint8))
    region = Box(0, 0, WIDTH, HEIGHT)
    check = ViewCheck(Foreground(first, Grid(region, None)))
    check.set_taught(BeltReference(np.full((60, 80, 3), taught, np.uint8), first.size_px, region))
    assert check.correction() == pytest.approx(correction, abs=0.01)
    assert not check.differs_from_taught()


def test_a_seam_is_no_item_and_hides_none(foreground):
    seam = np.abs(X - 150) < 4, 0.6 * BELT
    assert find(foreground, frame(seam)) == []
    (blob,) = find(foreground, frame(seam, (disc(150, 90, 30), RED)))
    assert blob.area == pytest.approx(np.pi * 30**2, rel=0.15)


def test_bands_of_flicker_and_a_patch_of_sun_are_no_items():
    bands = 1 + 0.25 * np.sin(Y[..., None] / 15)
    sun = 1 + 0.3 * np.exp(-(np.hypot(X - 120, Y - 100)[..., None] ** 2) / 80**2)
    for light in bands, sun:
        blobs = find(started(frame()), frame((disc(100, 90, 20), RED), light=light))
        (blob,) = (blob for blob in blobs if blob.area > WIDTH * HEIGHT / 35**2)  # the least item
        assert blob.area == pytest.approx(np.pi * 20**2, rel=0.2)


@pytest.mark.parametrize("is_held", [True, False])
def test_what_stays_becomes_belt_unless_it_is_held(foreground, is_held):
    stopped = frame((disc(100, 90, 30), RED))
    for _ in range(150):
        blobs = find(foreground, stopped)
        foreground.learn(blobs if is_held else [], 0.4, patience_s=1)
    assert [blob.area for blob in blobs] == pytest.approx([np.pi * 30**2] * is_held, rel=0.1)


def test_an_item_in_the_first_frame_leaves_no_ghost():
    foreground = started(frame((disc(100, 90, 30), RED)))
    (blob,) = find(foreground, frame((disc(180, 90, 30), RED), seed=1))
    assert blob.x == pytest.approx(180, abs=2)


@pytest.mark.parametrize("radius", [20, 60, 74, 78, 88, 110])
def test_a_cutout_keeps_the_cameras_pixels_up_to_192(foreground, radius):
    picture = frame((np.hypot((X - 160) / radius, (Y - 120) / 18) < 1, RED))
    cutout = cut_out(foreground, picture, *find(foreground, picture))
    rim_px = 2 * foreground.grid.cell_px
    assert max(cutout.mask.shape) == pytest.approx(min(2 * (radius + rim_px), 192), abs=3)
    assert cutout.mask.sum() * cutout.scale**2 == pytest.approx(np.pi * radius * 18, rel=0.04)
