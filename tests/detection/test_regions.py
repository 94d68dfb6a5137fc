import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.detection.paper import trace_boundary
from sorter.detection.regions import MARGIN, RegionFinder, blank_mask, paint_region

cv2 = pytest.importorskip("cv2")
ndimage = pytest.importorskip("scipy.ndimage")


@st.composite
def masks(draw):
    height, width = draw(st.integers(1, 30)), draw(st.integers(1, 140))
    noise = np.random.default_rng(draw(st.integers(0, 10**6))).random((height, width))
    mask = blank_mask(height, width)
    mask[MARGIN : MARGIN + height, MARGIN : MARGIN + width] = noise < draw(st.floats(0.1, 1))
    return mask


def each_region(mask):
    finder = RegionFinder(mask.shape)
    finder.find(mask)
    for number, box in enumerate(finder.boxes.tolist()):
        alone = np.zeros_like(mask)
        paint_region(finder.runs, number, alone)
        yield box, alone


@given(masks())
def test_regions_match_scipy(mask):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    found = list(each_region(mask))
    assert len(found) == count
    for number, ((left, top, right, bottom, area, _), alone) in enumerate(found, 1):
        assert np.array_equal(alone, labels == number)
        assert (left, top, right - left, bottom - top) == cv2.boundingRect(alone)
        assert area == alone.sum()


@given(masks())
def test_chain_code_matches_opencv(mask):
    for box, alone in each_region(mask):
        (contour,), _ = cv2.findContours(alone, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        bits = np.packbits(np.pad(mask, ((0, 0), (0, 8))), axis=1, bitorder="little")
        steps, enclosed = trace_boundary(bits, box[5], box[1])
        assert enclosed == ndimage.binary_fill_holes(alone).sum()
        assert steps == (len(contour) if alone.sum() > 1 else 0)
