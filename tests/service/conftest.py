import shutil

import pytest

from tests.rig import Rig


@pytest.fixture(scope="session")
def taught_red(tmp_path_factory):
    """A data folder, taught by running discs past the camera."""
    rig = Rig(tmp_path_factory.mktemp("taught"))
    try:
        rig.start(health="waiting")
        rig.sorter("learn", "red", "--items", 5)
        rig.stop()
    finally:
        rig.kill()
    return rig.data


@pytest.fixture
def untaught(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.kill()


@pytest.fixture
def rig(untaught, taught_red):
    shutil.copytree(taught_red, untaught.data, ignore=shutil.ignore_patterns("history*"))
    return untaught
