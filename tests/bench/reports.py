"""What the heaviest requests cost a line at 20 items a second, with a year of history.

That is a million rows of totals, a million items and 300,000 pictures.
"""

import contextlib
import io
import re
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from sorter.simulator.scene import Scene
from sorter.simulator.trial import show_examples
from sorter.store.history import schema, writing
from sorter.teaching.recipes import Recipes
from tests.bench import report
from tests.bench.collection import entries
from tests.drawing import photo
from tests.lines import fast_line
from tests.rig import Rig, wait_for

ITEMS = 1_000_000
REQUESTS = (
    "/api/report?by=hour&brief=true",
    "/api/report?by=hour",
    "/api/report?by=lot",
    "/report.csv?by=hour",
    "/items.csv",
    "/api/history/choices",
    f"/api/search?like={ITEMS}",
    f"/api/search?like={ITEMS}&outcome=fired",
    "/api/search",
)


def fill(data):
    hours = (datetime(2026, 1, 1) + timedelta(hours=n) for n in range(8760))
    totals = (
        (f"{hour:%Y-%m-%d %H}", f"{hour:week %W}", f"class {n // 6}", "", "fired", "bin 1", "", 0,
         40 + n % 6, "default", 9, 500, 400)
        for hour in hours for n in range(115)
    )  # fmt: skip
    with schema.opened(data) as db:
        writing.add(db, entries(ITEMS, pictured=0.3))
        db.execute("BEGIN")
        db.executemany(f"INSERT OR IGNORE INTO totals VALUES (?{', ?' * 12})", totals)
        schema.set_mark(db, "pictures", ITEMS * 7 // 10)
        db.execute("COMMIT")


def memory_mb(pid, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def measure(rig, name, work):
    pid, before = rig.process.pid, rig.status()
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    resident_mb, start_s = memory_mb(pid, "VmRSS"), time.monotonic()
    size_bytes = work()
    seconds, after = time.monotonic() - start_s, rig.status()
    report(
        request=name, seconds=seconds, answer_mb=size_bytes / 1e6,
        added_mb=memory_mb(pid, "VmHWM") - resident_mb, items=after["counted"] - before["counted"],
        late=after["outcomes"].get("late", 0) - before["outcomes"].get("late", 0),
        dropped_frames=after["dropped_frames"] - before["dropped_frames"],
    )  # fmt: skip


def main():
    settings = fast_line(console={"port": 0})
    taught = show_examples(settings, Scene.from_settings(settings))
    rgb = np.array(Image.fromarray(photo("red")).resize((4000, 3000)))
    Image.fromarray(rgb).save(jpeg := io.BytesIO(), "JPEG")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as parts:
        rig = Rig(Path(folder))
        parts.callback(rig.kill)
        rig.config.write_text(settings.model_dump_json(exclude_unset=True, by_alias=True))
        Recipes(rig.data).add_examples(taught[0], belt=taught[1])
        fill(rig.data)
        rig.start()
        url = wait_for(lambda: rig.status()["console"])
        web = httpx.Client(base_url=url, headers={"X-Sorter": "1"}, trust_env=False, timeout=600)
        parts.enter_context(web)

        def fetch(path):
            method, body = ("POST", jpeg.getvalue()) if path == "/api/search" else ("GET", None)
            with web.stream(method, path, content=body) as answer:
                return sum(map(len, answer.raise_for_status().iter_raw()))

        time.sleep(2 * settings.history.batch_s)
        measure(rig, "none", lambda: time.sleep(20) or 0)
        for path in REQUESTS:
            measure(rig, path, lambda path=path: fetch(path))
        rig.stop()


if __name__ == "__main__":
    main()
