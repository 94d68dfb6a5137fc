"""Whether a class is rigid, on discs that carry a random print."""

import cv2
import numpy as np
import pytest

from sorter.core.pictures import Cutout
from sorter.recognition.inspection.alignment import Normalised, learn_templates


def random_print(rng):
    blots = cv2.GaussianBlur(rng.normal(size=(80, 80)), (0, 0), 2.5)
    return 30 * blots / blots.std()


def is_rigid(prints):
    mask = cv2.circle(np.zeros((80, 80), np.uint8), (40, 40), 36, 1, cv2.FILLED)
    pictures = (np.dstack([(128 + one).clip(0, 255).astype(np.uint8)] * 3) for one in prints)
    items = [Normalised.of(Cutout(rgb, mask, 1.0, (80, 80))) for rgb in pictures]
    return bool(learn_templates(items, np.arange(len(items))))


@pytest.mark.parametrize("seed", range(3))
def test_two_odd_examples_that_match_each_other_do_not_make_a_loose_class_rigid(seed):
    """Two are too few for a template of their own, so their match must not count."""
    rng = np.random.default_rng(seed)
    usual, odd = random_print(rng), random_print(rng)
    loose = [usual + 0.65 * random_print(rng) for _ in range(3)]
    assert is_rigid([usual] * 6 + [odd] * 2)
    assert not is_rigid([usual] * 3 + loose + [odd] * 2)
