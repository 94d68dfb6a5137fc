import shutil

import pytest

from tests.rig import Rig
from tests.virtual import VirtualRig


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


@pytest.fixture
def virtual(tmp_path, taught_red, monkeypatch):
    rig = VirtualRig(tmp_path, monkeypatch)
    shutil.copytree(taught_red, rig.data, ignore=shutil.ignore_patterns("history*"))
    yield rig
    rig.kill()
