import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.rig")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# No test finds this machine's model, or downloads one, unless it asks for `model`.
os.environ |= {"SORTER_MODELS": "/dev/null/models"}

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def real_data():
    """Other people's photos and footage, which are not part of the repository."""
    folder = Path(os.environ.get("SORTER_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real photos and footage; set SORTER_TEST_DATA")
    return folder


@pytest.fixture
def sorter(tmp_path):
    """Run the real command with its own data folder, `tmp_path / "data"`."""

    def run(*args, ok=True):
        done = subprocess.run(
            [sys.executable, "-m", "sorter", *map(str, args)],
            env=os.environ | {"SORTER_DATA": str(tmp_path / "data")},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stderr
        return done

    return run
