"""Seconds that a user waits for each command, on a small folder of photos and on ten times that.

The peer is starting Python and importing Numba. Each time is the best of a few runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import report
from tests.drawing import photo_folder


def seconds(*arguments, runs=1):
    times_s = []
    for _ in range(runs):
        start_s = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def measure(root, count):
    os.environ |= {"SORTER_DATA": str(root / "data"), "SORTER_MODELS": str(root / "none")}
    folder = photo_folder(root / "photos", count=count // 2)
    one, every = folder / "red" / "0.png", sorted(folder.glob("*/*"))
    commands = {
        "teach": ("teach", folder),
        "add a photo": ("recipe", "add", "red", one),
        "classify one": ("classify", one),
        "classify all": ("classify", *every),
        "evaluate": ("evaluate", folder),
        "index": ("index", folder, "--no-fetch"),
        "search": ("search", "--like", one),
        "report": ("report",),
        "backup": ("backup", root / "backup.zip"),
    }
    peer_s = seconds("-c", "import numba", runs=5)
    for name, command in commands.items():
        taken_s = seconds("-m", "sorter", *command, runs=5 if name == "classify one" else 1)
        report(photos=count, command=name, seconds=taken_s, over_peer=taken_s / peer_s)


if __name__ == "__main__":
    for count in (40, 400):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), count)
