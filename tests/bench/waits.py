"""Seconds that a user waits, by the command line, Python and HTTP, for 40 photos and for 400.

The peer is starting Python and importing Numba.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

import sorter
from tests.bench import report
from tests.drawing import photo_folder
from tests.rig import Rig, wait_for

PAGES = (
    "/", "/api/status", "/live.jpg", "/api/machine", "/api/recipes", "/api/items",
    "/api/recipes/examples?name=default&label=red", "/api/recipes/report?title=default",
    "/api/recipes/strictness", "/api/recipes/preview?title=default", "/api/items/1/why",
    "/api/search?like=1", "/api/unknown", "/api/report", "/items.csv",
)  # fmt: skip


def seconds(work, *arguments, **options):
    start_s = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start_s


def process_s(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return seconds(subprocess.run, command, check=True, capture_output=True)


def by_command(root, folder, one, every):
    commands = {
        "teach": ("teach", folder),
        "add a photo": ("recipe", "add", "red", one),
        "classify all": ("classify", *every),
        "evaluate": ("evaluate", folder),
        "index": ("index", folder, "--no-fetch"),
        "search": ("search", "--like", one),
        "report": ("report",),
        "backup": ("backup", root / "backup.zip"),
    }
    times_s = {name: process_s("-m", "sorter", *command) for name, command in commands.items()}
    runs = [
        (process_s("-c", "import numba"), process_s("-m", "sorter", "classify", one))
        for _ in range(9)
    ]
    peer_s, own_s = map(min, zip(*runs, strict=True))
    return times_s | {"classify one": own_s, "peer": peer_s, "over the peer": own_s / peer_s}


def by_python(root, folder, one, every):
    times_s = {"teach": seconds(sorter.teach, folder, root / "own")}
    times_s["open"] = seconds(sorter.open_recipe, root / "own")
    recipe = sorter.open_recipe(root / "own")
    times_s["classify one"] = seconds(recipe.classify, one)
    return times_s | {"classify all": seconds(list, map(recipe.classify, every))}


def by_http(root, folder, one, every):
    """While the simulated belt runs. Each page is asked for once, so nothing is cached."""
    rig = Rig(root)
    rig.configure(camera={"kind": "simulated"}, console={"port": 0}, gates=[], routes=[])
    times_s = {"start": seconds(rig.start)}
    try:
        url = wait_for(lambda: rig.status()["console"])
        with httpx.Client(base_url=url, headers={"X-Sorter": "1"}, trust_env=False) as web:
            web.timeout, web.event_hooks = 120, {"response": [httpx.Response.raise_for_status]}
            key = web.post("/api/command/start_lesson", json={"label": "fruit"}).json()["key"]
            wait_for(lambda: len(rig.ask("lesson")["ids"]) >= 10)
            times_s |= {page: seconds(web.get, page) for page in PAGES}
            before, ids = rig.status()["recipe"], rig.ask("lesson")["ids"][:10]
            times_s["lesson in force"] = seconds(
                web.post, "/api/command/finish_lesson", json={"key": key, "ids": ids}
            ) + seconds(wait_for, lambda: rig.status()["recipe"] != before)
        return times_s
    finally:
        rig.kill()


if __name__ == "__main__":
    for count in (40, 400):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            os.environ |= {"SORTER_DATA": str(root / "data"), "SORTER_MODELS": str(root / "none")}
            folder = photo_folder(root / "photos", count=count // 2)
            for way in (by_command, by_python, by_http):
                times_s = way(root, folder, folder / "red" / "0.png", sorted(folder.glob("*/*")))
                report(photos=count, way=way.__name__, **times_s)
