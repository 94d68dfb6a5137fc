import pytest

from tests.rig import Rig, wait_for


@pytest.fixture
def empty_station(tmp_path):
    """`sorter demo --console` with nothing taught, and its address."""
    rig = Rig(tmp_path)
    rig.start("-m", "sorter", "demo", "--console", "--no-taught", "--port", "0", health="waiting")
    yield rig, wait_for(lambda: rig.status().get("console"))
    rig.kill()
