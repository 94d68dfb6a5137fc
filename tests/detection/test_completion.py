"""Large items in photos that are partly the colour of the backdrop."""

import cv2
import numpy as np

from sorter.detection.finding.completion import completed_mask

Y, X = np.mgrid[-100:100, -100:100]
DISC = np.hypot(X, Y) < 80
BARE = np.full((200, 200, 3), 200, np.uint8)
HUB = (np.hypot(X, Y) < 48).view(np.uint8)
BITTEN = (DISC & (np.hypot(X - 70, Y) > 35)).view(np.uint8)


def photo(noise_levels):
    """A disc that fades towards the backdrop's grey on its right, but keeps an edge."""
    grey = np.where(DISC, 130 + 0.6 * X, 200)
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, noise_levels, X.shape), (3, 3), 0)
    return np.dstack([(grey + texture * ~DISC).clip(0, 255).astype(np.uint8)] * 3)


def test_a_mask_that_stops_where_there_is_no_edge_is_completed():
    grown = completed_mask(photo(1), BARE, BITTEN)
    assert np.count_nonzero(grown != DISC) < 0.03 * DISC.sum()


def test_a_mask_is_left_alone_if_it_is_whole_or_the_backdrop_is_rough():
    assert completed_mask(photo(1), BARE, DISC.view(np.uint8)) is None
    assert completed_mask(photo(60), BARE, BITTEN) is None


def with_hub(grey_area):
    return np.dstack([np.select([HUB > 0, grey_area], [20, 130], 200).astype(np.uint8)] * 3)


def test_a_bold_middle_gets_the_grey_rim_that_lies_all_round_it():
    grown = completed_mask(with_hub(DISC), BARE, HUB)
    assert np.count_nonzero(grown != DISC) < 0.03 * DISC.sum()


def test_a_shadow_on_one_side_is_no_rim_and_nor_is_a_dish_that_the_bare_picture_shows():
    shadow, dish = np.hypot(X - 25, Y) < 55, np.dstack([np.where(DISC, 130, 200)] * 3)
    for grey_area, bare in (shadow, BARE), (DISC, dish.astype(np.uint8)):
        grown = completed_mask(with_hub(grey_area), bare, HUB)
        assert grown is None or grown.sum() < 1.05 * HUB.sum()
