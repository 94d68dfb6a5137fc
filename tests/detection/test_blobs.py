"""From logits to blobs, with logits that are drawn and not found."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.core.pictures import Box
from sorter.detection.background.grid import Grid
from sorter.detection.finding.blobs import clumps_of, find_blobs
from sorter.detection.finding.finder import Logits

GRID = Grid(Box(10, 20, 640, 480))
Y, X = np.mgrid[:120, :160] + 0.5
PAIR = (np.hypot(X - 50, Y - 60) < 16) | (np.hypot(X - 80, Y - 60) < 16)


def blobs_of(goods, contact=-8.0):
    goods = np.where(goods, 8, -8) if goods.dtype == bool else goods
    logits = Logits(*(np.float32(np.zeros(GRID.shape) + plane) for plane in (goods, contact)))
    return find_blobs(logits, GRID, np.s_[:, :])


@given(st.integers(0, 10_000))
def test_without_contact_blobs_are_opencvs_components(seed):
    coarse = np.random.default_rng(seed).random((12, 16))
    goods = cv2.resize(coarse, (160, 120), interpolation=cv2.INTER_CUBIC) > 0.7
    _, _, stats, centres = cv2.connectedComponentsWithStats(np.uint8(goods), connectivity=4)
    expected = [
        (16 * area, 12 + 4 * x, 22 + 4 * y, 10 + 4 * left, 20 + 4 * (top + height))
        for (left, top, _, height, area), (x, y) in zip(stats[1:], centres[1:], strict=True)
        if area >= 4
    ]
    found = [(b.area, b.x, b.y, b.left, b.bottom) for b in blobs_of(goods)[1]]
    assert np.array(sorted(found)) == pytest.approx(np.array(sorted(expected)), abs=0.01)


@pytest.mark.parametrize(
    ("contact", "count"),
    [
        (np.where(abs(X - 65) < 2, 4, -8), 2),
        (np.where(abs(X - 65) < 2, np.where(abs(Y - 60) < 1, -0.5, 4), -8), 2),
        (np.where(abs(X - 65) < 2, -1, -8), 1),
    ],
    ids=["plain", "weak in one spot", "faint"],
)
def test_items_are_parted_where_the_finder_sees_them_meet(contact, count):
    labels, blobs = blobs_of(PAIR, contact)
    assert [blob.area for blob in blobs] == pytest.approx([16 * PAIR.sum() / count] * count, 0.03)
    assert ((labels > 0) == PAIR).all() and len(clumps_of(blobs)) == 1
    assert all(bool(blob.clump) == (count > 1) for blob in blobs)


def test_goods_that_are_all_contact_are_not_lost():
    (blob,) = blobs_of(np.hypot(X - 50, Y - 60) < 4, 4.0)[1]
    assert (blob.x, blob.y) == (210, 260)


@pytest.mark.parametrize("left", [20.0, 20.2, 20.45, 20.8])
def test_edges_are_finer_than_cells(left):
    cover = (X + 0.5 - left).clip(0.001, 0.999) * ((X < 40) & (abs(Y - 60) < 10)) + 1e-6
    (blob,) = blobs_of(np.log(cover / (1 - cover)))[1]
    assert blob.left == pytest.approx(10 + 4 * left, abs=0.05) and blob.border == 0


def test_a_pack_stays_whole_though_a_line_of_its_print_has_the_belts_colour():
    pack = (abs(X - 80) < 20) & (abs(Y - 60) < 30)
    slits = (abs(Y - 60) < 1) & (abs(X - 80) > 8)
    _, (blob,) = blobs_of(pack & ~slits, np.where(abs(Y - 60) < 3, 4, -8))
    assert not blob.clump
