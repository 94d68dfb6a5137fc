import pytest

from tests.bench.soak import soak


@pytest.mark.parametrize(
    "seed", [0, 1, 6]
)  # the first and last have holes that the grain may slip by
def test_a_random_line_with_random_troubles_keeps_its_promises(seed):
    counts = soak(seed, 400)
    assert counts["astray_while_ready"] == 0 and counts["right_bin"] > 200
    assert counts["bins_differ_by"] <= 8
