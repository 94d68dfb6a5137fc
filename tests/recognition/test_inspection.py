"""Comparison by place, the one threshold, screening and relighting, on drawn cut-outs."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.core.items import Example, Reason
from sorter.core.pictures import Cutout
from sorter.core.recipes import ClassOptions
from sorter.recognition.hand_picked import as_added, representative
from sorter.recognition.inspection.discriminant import Discriminant
from sorter.recognition.inspection.part_bank import PartBank
from sorter.recognition.inspection.score import (
    STRICTNESS_STEP,
    Calibration,
    Evidence,
    strictness_for_loss,
)
from sorter.recognition.recogniser import train

SIDE_PX = 128
RED, YELLOW, PALE = (200, 40, 35), (225, 195, 40), (205, 205, 200)
FRONT = {
    (22, -14): RED,
    (22, 14): YELLOW,
    (-30, 16): PALE,
    (-8, -14): PALE,
    (-28, -12): (25, 25, 30),
}
BACK = {(-24, 0): PALE, (0, 12): (25, 25, 30), (28, -10): PALE}


def drawn(seed, parts, is_round=False):
    """A green board or disc at a random angle. `parts` gives the colour of a dot at each place."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:SIDE_PX, :SIDE_PX] - SIDE_PX / 2
    angle = rng.uniform(0, 2 * math.pi)
    x = columns * math.cos(angle) + rows * math.sin(angle)
    y = rows * math.cos(angle) - columns * math.sin(angle)
    mask = np.hypot(x, y) < 48 if is_round else (abs(x) < 46) & (abs(y) < 30)
    rgb = np.where(mask[..., None], rng.normal((30, 115, 65), 2), (170.0, 170.0, 175.0))
    for place, colour in parts.items():
        left, top = rng.normal(place, 0.4)
        rgb[np.hypot(x - left, y - top) < 6] = colour
    rgb = cv2.GaussianBlur(rgb, (0, 0), 0.7) + rng.normal(0, 1.5, rgb.shape)
    return Cutout(rgb.clip(0, 255).astype(np.uint8), mask.astype(np.uint8), 1.0, (640, 480))


def taught(cutouts, label="board"):
    return [Example(label, str(number), cutout) for number, cutout in enumerate(cutouts)]


def accepted(recogniser, parts, count=10):
    return sum(bool(recogniser.decide([drawn(100 + n, parts)])[0].label) for n in range(count))


def layout_of(recogniser):
    return recogniser.models.by_ceiling[0].inspectors[0].good.layout


def mirrored(parts):
    return {(-x, y): colour for (x, y), colour in parts.items()}


BOARDS = taught(drawn(n, FRONT) for n in range(20))
WITHOUT_A_PART = {place: colour for place, colour in FRONT.items() if place != (-8, -14)}


@pytest.fixture(scope="module")
def boards():
    return train(BOARDS).recogniser


def test_good_boards_are_kept_at_any_angle(boards):
    assert accepted(boards, FRONT, 40) >= 36


@pytest.mark.parametrize(
    "parts",
    [
        WITHOUT_A_PART,
        WITHOUT_A_PART | {(-4, 12): PALE},
        FRONT | {(22, -14): YELLOW, (22, 14): RED},
        mirrored(FRONT),
    ],
    ids=["missing", "misplaced", "swapped", "mirrored"],
)
def test_a_good_part_in_the_wrong_place_is_caught(boards, parts):
    assert accepted(boards, parts) == 0


def test_a_misplaced_part_is_named_and_ringed(boards):
    verdict, _ = boards.decide([drawn(100, WITHOUT_A_PART | {(-4, 12): PALE})])
    assert verdict.reason is Reason.FLAWED and "layout" in verdict.detail
    # The board is turned, so only the ring's distance from its centre is known: 16 or 13 px.
    assert 8 < math.hypot(*verdict.flaws[0][:2]) < 21


def test_a_board_that_lacks_a_part_is_flawed_but_another_board_is_unknown(boards):
    short = {place: colour for place, colour in FRONT.items() if colour != RED}
    assert boards.decide([drawn(100, short)])[0].reason is Reason.FLAWED
    assert boards.decide([drawn(100, BACK, is_round=True)])[0].reason is Reason.UNKNOWN


def test_a_part_whose_place_varies_may_not_be_missing():
    """Each cell is bare on some good board, so no range for single cells would catch this."""

    def with_part_at(x):
        return WITHOUT_A_PART | {(x, -14): PALE}

    places = np.random.default_rng(0).uniform(-12, 8, 30)
    recogniser = train(taught(drawn(n, with_part_at(x)) for n, x in enumerate(places))).recogniser
    levels = [recogniser.assess(drawn(100 + n, WITHOUT_A_PART)).finding.levels for n in range(5)]
    assert min(level[Evidence.LAYOUT] for level in levels) > 1
    assert accepted(recogniser, with_part_at(-2)) >= 8


def ringed(seed, is_cracked=False):
    """A disc with rings whose glints lie anywhere. A crack may run across them."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:SIDE_PX, :SIDE_PX] - SIDE_PX / 2
    radius, bearing = np.hypot(x, y), np.arctan2(y, x)
    glints = sum(np.sin(k * bearing + rng.uniform(0, 2 * math.pi)) for k in (1, 2, 3))
    grey = 110 + (45 + 10 * glints) * np.sin(radius / 2) + rng.normal(0, 1, x.shape)
    if is_cracked:
        grey[(abs(y) < 1) & (x > 20) & (x < 40)] *= 0.7
    mask = radius < 48
    rgb = np.dstack([cv2.GaussianBlur(np.where(mask, grey, 220), (0, 0), 0.7)] * 3)
    return Cutout(rgb.astype(np.uint8), mask.astype(np.uint8), 1.0, (640, 480))


def test_a_crack_across_a_pattern_is_found_by_the_direction_of_its_edges():
    recogniser = train(taught(ringed(n) for n in range(20))).recogniser
    assert sum(bool(recogniser.decide([ringed(100 + n)])[0].label) for n in range(20)) >= 16
    for cracked in (ringed(100 + n, is_cracked=True) for n in range(5)):
        verdict, _ = recogniser.decide([cracked])
        assert recogniser.assess(cracked).finding.levels[Evidence.EDGES] > 1
        assert verdict.reason is Reason.FLAWED and not verdict.is_only_blemished
        assert math.dist(verdict.flaws[0][:2], (30, 0)) < 10


def test_both_sides_are_learnt_and_each_is_still_inspected():
    recogniser = train(taught(drawn(n, (FRONT, BACK)[n % 2]) for n in range(24))).recogniser
    assert len(layout_of(recogniser).templates) == 2
    assert accepted(recogniser, FRONT) + accepted(recogniser, BACK) >= 18
    assert accepted(recogniser, mirrored(FRONT)) == 0


def test_goods_whose_spots_lie_anywhere_are_not_compared_by_place():
    places = np.random.default_rng(0).uniform(-28, 28, (12, 5, 2))
    spotted = (drawn(n, dict.fromkeys(map(tuple, own), PALE), True) for n, own in enumerate(places))
    assert layout_of(train(taught(spotted)).recogniser) is None


@pytest.mark.parametrize("count", [1, 2])
def test_flawed_examples_among_the_good_are_left_out_and_do_not_blind_it(count):
    stained = FRONT | {(0, 10): (120, 70, 20)}
    training = train(taught(drawn(n, stained if n < count else FRONT) for n in range(20)))
    assert np.flatnonzero(training.is_left_out).tolist() == list(range(count))
    assert accepted(training.recogniser, stained) == 0


def fruit(seed, rot=0.0):
    """A fruit of its own shape and hue, with a stalk. `rot` is how brown its blotches are."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:SIDE_PX, :SIDE_PX] - SIDE_PX / 2
    mask = np.hypot(x, y * rng.uniform(1, 1.3)) < rng.uniform(45, 58)
    grain, blotches = (cv2.GaussianBlur(rng.normal(size=mask.shape), (0, 0), s) for s in (1.5, 3))
    light = 1 + rng.uniform(0.1, 0.2) * grain + 0.002 * x
    rgb = light[..., None] * rng.uniform((170, 170, 30), (230, 200, 80))
    rgb += rot * (blotches > 0.03)[..., None] * ((130, 90, 60) - rgb)
    stalk_x, stalk_y = rng.uniform(-15, 15, 2)
    rgb[np.hypot(x - stalk_x, y - stalk_y) < 3] *= rng.uniform(0.6, 0.9, 3)
    return Cutout(rgb.clip(0, 255).astype(np.uint8), mask.astype(np.uint8), 1.0, (640, 480))


@pytest.mark.parametrize("first", [0, 200, 400, 600])
def test_examples_with_a_faint_wide_flaw_are_left_out_though_good_ones_have_starker_spots(first):
    training = train(taught(fruit(first + n, rot=0.25 if n < 2 else 0) for n in range(20)))
    assert training.is_left_out[:2] == [True, True]
    verdicts = [training.recogniser.decide([fruit(100 + n, rot=0.25)])[0] for n in range(10)]
    assert not any(verdict.label for verdict in verdicts)


def test_a_part_vouches_for_a_mark_as_far_as_it_resembles_it():
    parts = np.random.default_rng(0).normal(0, 0.1, (400, 3)).astype(np.float32)
    bank = PartBank.fit(parts, np.arange(400, dtype=np.int32) % 20, max_centroids=16)
    mark = np.float32([-3, 0, 0])
    assert bank.vouching(parts, mark) < 0.1
    assert bank.vouching(np.vstack([parts, 0.8 * mark]), mark) == pytest.approx(0.8, abs=0.03)


def test_scraps_from_a_short_lesson_are_left_out_and_do_not_blind_it():
    """A hand that moves an item gives a few scraps, in a lesson too short to tell them."""
    whole = drawn(50, FRONT)
    columns = np.arange(SIDE_PX)
    scraps = [replace(whole, mask=whole.mask * (columns < cut)) for cut in (45, 52, 58)]
    examples = [Example("board", f"lesson hand item {n}", scrap) for n, scrap in enumerate(scraps)]
    examples += [Example("board", f"lesson k{n} item 1", drawn(n, FRONT)) for n in range(7)]
    training = train(examples)
    assert training.is_left_out == [True] * 3 + [False] * 7
    assert accepted(training.recogniser, WITHOUT_A_PART) == 0
    assert accepted(training.recogniser, FRONT) >= 8


def test_an_odd_example_that_a_person_added_is_learnt_and_leaves_the_threshold_alone():
    marked = FRONT | {(0, 10): (120, 70, 20)}
    examples = BOARDS + as_added(taught(drawn(50 + n, marked) for n in range(3)))
    training = train(examples)
    assert not any(training.is_left_out)
    assert training.is_representative == [True] * 20 + [False] * 3
    assert accepted(training.recogniser, marked) >= 7
    assert accepted(training.recogniser, WITHOUT_A_PART) == 0


def test_a_faint_spot_counts_for_less_than_other_evidence_and_a_stark_one_as_much():
    evidence = np.full((40, len(Evidence)), np.nan)
    evidence[:, : Evidence.LAYOUT] = np.random.default_rng(0).normal(0, 0.17, (40, 4))
    calibration = Calibration.fit(evidence, 40)

    def score_of(kind, deviations):
        one = calibration.medians.copy()
        one[kind] += deviations * calibration.spreads[kind]
        return calibration.scores(one)

    assert score_of(Evidence.SPOT, 1.5) < score_of(Evidence.WHOLE, 1.5) - 0.5
    assert score_of(Evidence.SPOT, 5) == pytest.approx(score_of(Evidence.WHOLE, 5), abs=0.01)


def test_hand_picked_examples_count_where_a_class_has_few_others():
    assert all(representative(BOARDS[:3] + as_added(BOARDS[3:])))


def test_bad_examples_do_not_raise_the_loss():
    bad = taught((drawn(50 + n, WITHOUT_A_PART) for n in range(20)), "short")
    recogniser = train(BOARDS + bad, options={"short": ClassOptions(is_bad=True)}).recogniser
    assert accepted(recogniser, FRONT, 40) >= 36
    assert recogniser.decide([drawn(100, WITHOUT_A_PART)])[0].rival == "short"


def test_bad_examples_may_lie_on_both_sides_of_the_good():
    rng = np.random.default_rng(0)
    good, bad = rng.normal(0, 1, (60, 5)), rng.normal(0, 1, (60, 5))
    bad[:, 0] += np.resize([5, -5], 60)  # too pale, or too dark
    discriminant = Discriminant.fit(good[:30], bad[:30], np.array(["off colour"] * 30))
    of_good, of_bad = ([discriminant.locate(row)[0] for row in rows[30:]] for rows in (good, bad))
    assert np.quantile(of_good, 0.9) < 0.5 < np.quantile(of_bad, 0.1)


SIDE_LIGHT = np.linspace(0.85, 1.15, SIDE_PX)[:, None]


@pytest.mark.parametrize("gain", [0.85, (1.06, 1, 0.94), SIDE_LIGHT, SIDE_LIGHT[:, None]])
def test_a_photo_in_other_light_is_relit_from_its_backdrop(boards, gain):
    views = [under_light(drawn(100 + n, FRONT), gain) for n in range(10)]
    as_photos, uncorrected = (
        [recogniser.decide([view])[0].distance for view in views]
        for recogniser in (replace(boards, is_for_photos=True), boards)
    )
    assert sum(distance <= 1 for distance in as_photos) >= 9
    assert np.median(as_photos) < np.median(uncorrected)


def under_light(view, gain):
    return replace(view, rgb=(view.rgb * gain).round().clip(0, 255).astype(np.uint8))


def test_a_camera_that_sets_its_own_white_balance_does_not_hide_a_discoloured_item():
    drifts = [(1 - d, 1 + d, 1 - d) for d in np.random.default_rng(0).uniform(-0.05, 0.05, 40)]
    photos = [under_light(drawn(n, {}, is_round=True), gain) for n, gain in enumerate(drifts)]
    recogniser = replace(train(taught(photos[:20])).recogniser, is_for_photos=True)
    greener = [under_light(v, np.where(v.mask[..., None], (0.9, 1.1, 0.9), 1)) for v in photos[20:]]
    kept, escaped = (
        sum(bool(recogniser.decide([view])[0].label) for view in views)
        for views in (photos[20:], greener)
    )
    assert kept >= 18
    assert escaped == 0


def test_a_slightly_tinted_backdrop_is_no_drift_if_the_examples_showed_none(boards):
    view = drawn(100, FRONT)
    on_cream = under_light(view, np.where(view.mask[..., None], 1, (1.05, 1, 0.95)))
    assert boards.models.backdrop.balanced(on_cream) is on_cream


def test_two_odd_items_among_eight_do_not_open_the_threshold_to_a_plain_flaw():
    evidence = np.full((9, len(Evidence)), np.nan)
    evidence[:, : Evidence.TILES] = np.random.default_rng(0).normal(0, 0.05, (9, Evidence.TILES))
    evidence[-3:, Evidence.LAYOUT] = 1.2, 1.5, 2.2
    assert Calibration.fit(evidence[:8], 8).distance(evidence[8]) > 1


@pytest.mark.parametrize("loss", [0.05, 0.2])
@pytest.mark.parametrize(("items", "tolerance"), [(20, 0.6), (80, 0.35)])
@pytest.mark.parametrize("spread", [0.15, 0.25])
def test_the_threshold_loses_about_the_share_that_is_asked_for(spread, items, tolerance, loss):
    """Few items lean on a prior spread, so goods that vary more than it lose a little more."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(40):
        evidence = np.full((items + 100, len(Evidence)), np.nan)
        evidence[:, : Evidence.LAYOUT] = rng.normal(0, spread, (items + 100, Evidence.LAYOUT))
        evidence[:, : Evidence.LAYOUT] += rng.normal(0, spread / 2, (items + 100, 1))
        calibration = Calibration.fit(evidence[:items], items)
        threshold = STRICTNESS_STEP ** strictness_for_loss(loss)
        shares += [calibration.distance(row) > threshold for row in evidence[items:]]
    assert np.mean(shares) == pytest.approx(loss, rel=tolerance)


def test_an_earlier_view_under_another_part_of_the_lamp_does_not_cost_a_good_item(boards):
    best = drawn(100, FRONT)
    shaded = replace(best, rgb=np.uint8(best.rgb * np.linspace(0.5, 1, SIDE_PX)[:, None]))
    assert boards.decide([best, shaded])[0].distance == boards.decide([best])[0].distance < 1
