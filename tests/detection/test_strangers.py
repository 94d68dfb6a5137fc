"""A dull thing among bold goods, as a stone is among fruit, is found like any of them."""

import cv2
import numpy as np
import pytest

from sorter.detection.finding import finder
from sorter.detection.finding.foreground import _span

BOLD = (240, 130, 10), (200, 40, 40), (200, 210, 60)


def fruit_and_a_stone(seed, belt, rows, columns):
    """A row of shaded balls on a grainy belt, the bare belt, and the middle of the dull ball."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:rows, :columns]
    grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(0.05, 0.4), y.shape), (0, 0), 1)
    rgb, radius = np.multiply(belt, 1 + grain[..., None]), rng.uniform(8, 14)
    places = np.arange(radius + 4, columns - radius, 2 * radius + rng.uniform(6, 20))
    lighter = rng.uniform(1.8, 3.5) if max(belt) < 100 else rng.uniform(0.35, 0.6)
    stone, stone_at = lighter * np.exp(rng.normal(0, 0.12, 3)) * belt, rng.choice(places[1:-1])
    for place in places:
        out = np.hypot(x - place, y - rows / 2 - rng.uniform(-10, 10)) / radius
        shading = 0.55 + 0.45 * np.sqrt(1 - out[out < 1, None] ** 2)
        rgb[out < 1] = shading * (stone if place == stone_at else BOLD[rng.integers(3)])
        if place == stone_at:
            middle = out < 0.8
    rgb = cv2.GaussianBlur(rgb, (0, 0), 0.6) + rng.normal(0, 1.5, rgb.shape)
    seen, bare = (np.array(cv2.split(np.uint8(p.clip(0, 255)))) for p in (rgb, 0 * rgb + belt))
    return seen, bare, middle


@pytest.mark.parametrize("shape", [(64, 256), (120, 160)])
@pytest.mark.parametrize("belt", [(35, 35, 38), (70, 70, 70), (30, 90, 130), (170, 170, 165)])
def test_a_stone_among_fruit_is_found(belt, shape, request):
    if shape[0] == 64 and max(belt) < 50:
        reason = "a known limit: in a narrow view of a nearly black belt, a few are missed"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    scenes = (fruit_and_a_stone(seed, belt, *shape) for seed in range(25))
    logits = [
        finder.find(*two, finder.SAME_LIGHT, widens=True).goods[stone].mean()
        for *two, stone in scenes
    ]
    assert min(logits) > 0 and np.median(logits) > 2


def test_a_single_row_of_goods_is_shown_to_the_finder_with_enough_belt_to_find_a_stone():
    window, missed = (_span(36, 84, 120), slice(None)), 0  # the rows that the fruit covers
    for seed in range(200):
        *two, stone = fruit_and_a_stone(seed, (35, 35, 38) if seed % 2 else (70, 70, 70), 120, 160)
        missed += finder.find(*two, finder.SAME_LIGHT, window).goods[stone[window]].mean() < 0
    assert missed < 10
