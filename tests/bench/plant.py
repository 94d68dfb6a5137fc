"""The links to the plant, on the real service at 20 items a second.

A PLC takes --results results, first in peace and then beside a dead broker, stalled readers,
20 more clients and malformed packets.
"""

import argparse
import contextlib
import itertools
import json
import random
import socket
import struct
import tempfile
import threading
from pathlib import Path

import httpx
import numpy as np

from sorter.simulator.scene import Scene
from sorter.simulator.trial import show_examples
from sorter.teaching.recipes import Recipes
from tests import peers
from tests.bench import report
from tests.bench.live import lateness_ms, percentiles, resident_mb
from tests.lines import fast_line
from tests.rig import Rig, wait_for

# The service, writing down when each item was decided.
TIMED = """
import sys, time
from sorter.line.totals import Totals
from sorter.cli.main import main
count, file = Totals.count, open(sys.argv.pop(), "w", buffering=1)
def timed(*args):  # by id, as warming up counts items too
    print(number := count(*args), time.monotonic(), file=file)
    return number
Totals.count = timed
main()
"""


@contextlib.contextmanager
def trouble(port, url):
    stop, noise = threading.Event(), random.Random(0)

    def poll():
        with peers.Plc(port, "127.0.0.2") as plc:
            while not stop.wait(0.02):
                plc.read(0, 125)

    def follow():
        for _ in peers.server_events(url):
            if stop.is_set():
                return

    def garble():
        while not stop.wait(0.01):
            with contextlib.suppress(OSError), peers.Plc(port, "127.0.0.2") as plc:
                plc.end.sendall(peers.malformed(noise))
                plc.end.shutdown(socket.SHUT_WR)
                plc.end.recv(300)

    threads = [threading.Thread(target=job) for job in [poll] * 20 + [follow] * 4 + [garble]]
    with (
        peers.stalled(port, struct.pack(">HHHBBHH", 1, 0, 6, 1, 4, 0, 125) * 50_000),
        peers.stalled(httpx.URL(url).port, b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    ):
        for thread in threads:
            thread.start()
        try:
            yield
            assert all(thread.is_alive() for thread in threads)
        finally:
            stop.set()
            for thread in threads:
                thread.join()


def measure(settings, taught, load, results):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as parts:
        rig, broker, port = Rig(Path(folder)), peers.Broker(Path(folder)), peers.free_port()
        parts.callback(rig.kill)
        parts.callback(broker.start().kill)
        links = {"modbus": {"port": port, "writers": ["127.0.0.1"]}}
        links["mqtt"] = broker.settings | {"items": True}
        written = settings.model_dump(mode="json", exclude_unset=True, by_alias=True)
        rig.config.write_text(json.dumps(written | links))
        Recipes(rig.data).add_examples(taught[0], belt=taught[1])
        rig.start("-c", TIMED, "run", "--json", rig.folder / "decided.txt")
        url, plc = wait_for(lambda: rig.status()["console"]), parts.enter_context(peers.Plc(port))
        taken, memory_mb = [], []
        with trouble(port, url) if load == "trouble" else contextlib.nullcontext():
            if load == "trouble":
                broker.kill()
            plc.catch_up()
            for _ in range(4):
                taken += [plc.take() for _ in range(results // 4)]
                memory_mb.append(round(resident_mb(rig.process.pid), 1))
        status = rig.status()
        rig.stop()
        decided_s = dict(np.loadtxt(rig.folder / "decided.txt").tolist())
        delays_ms = [1000 * (seen_s - decided_s[result.id]) for result, seen_s in taken]
        score = json.loads(rig.log.splitlines()[-1])["summary"]["simulated"]
        report(
            load=load, results=len(taken), overruns=sum(result.overrun for result, _ in taken),
            out_of_turn=sum(b.id != a.id + 1 for (a, _), (b, _) in itertools.pairwise(taken)),
            readable_median_ms=float(np.median(delays_ms)),
            readable_p99_ms=float(np.percentile(delays_ms, 99)),
            **percentiles(lateness_ms(rig.data)), **status["outcomes"],
            **{key: score[key] for key in ("placed", "missed", "as_decided")},
            **{key: status[key] for key in ("dropped_frames", "dropped_events", "faults")},
            memory_mb_by_quarter=memory_mb,
        )  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=10_000)
    parser.add_argument("--load", choices=["peace", "trouble"], action="append")
    arguments = parser.parse_args()
    settings = fast_line(console={"port": 0})
    taught = show_examples(settings, Scene.from_settings(settings))
    for load in arguments.load or ["peace", "trouble"]:
        measure(settings, taught, load, arguments.results)
