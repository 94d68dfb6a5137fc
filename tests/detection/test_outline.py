import numpy as np
import pytest

from sorter.core.pictures import Box
from sorter.detection.finding.outline import BELT, ITEM, OTHER, cut_out


@pytest.mark.parametrize("gap_px", [0, 4])
def test_a_neighbour_adds_nothing_to_the_mask_and_is_a_contact_only_if_it_touches(gap_px):
    rgb, rough = np.full((48, 48, 3), (40, 70, 120), np.uint8), np.full((12, 12), BELT, np.uint8)
    rgb[12:36, 12:36], rough[3:9, 3:9] = (170, 190, 60), ITEM
    rgb[12:36, 36 + gap_px :], rough[3:9, 9 + gap_px // 4 :] = (255, 250, 20), OTHER
    cutout = cut_out(rgb, rough, Box(0, 0, 48, 48))
    assert cutout.mask.sum() == cutout.mask[12:36, 12:36].sum() > 0.9 * 24**2
    assert (cutout.contacts is None) == bool(gap_px)


def test_specks_of_belt_beside_the_edge_are_no_part_of_the_mask_but_a_second_piece_is():
    rgb, rough = np.full((96, 192, 3), 60, np.uint8), np.full((12, 24), BELT, np.uint8)
    rgb[24:72, 24:72], rough[3:9, 3:9] = 200, ITEM
    rgb[32:56, 128:152], rough[4:7, 16:19] = 200, ITEM
    expected = rgb[..., 0] == 200
    rgb[40:44, 75:79], rgb[50:54, 66:70] = 200, 60
    mask = cut_out(rgb, rough, Box(0, 0, 192, 96)).mask
    assert not mask[~expected].any()
    assert mask[25:71, 25:71].all()
    assert mask[33:55, 129:151].all()
