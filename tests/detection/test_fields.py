import numpy as np

from sorter.detection.stills.fields import slope


def test_an_edge_is_as_steep_where_it_meets_the_side_of_the_picture():
    ramp = np.tile(np.arange(8, dtype=np.float32) * 3, (6, 1))
    assert np.allclose(slope(ramp), 3)
