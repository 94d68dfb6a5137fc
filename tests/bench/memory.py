"""Resident memory over a long run of the line and its history, on the virtual clock."""

import sys
import tempfile
import time
from pathlib import Path

from sorter.core.settings.history import HistorySettings
from sorter.history.recorder import Recorder
from sorter.line.replay import Replay
from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.trial import teach
from sorter.simulator.workload import workload
from tests.bench import report

frames = int(sys.argv[1]) if sys.argv[1:] else 500_000
settings, scene = workload(640, 480)
belt, replay = SimulatedBelt(scene), Replay(settings, teach(settings, scene))
with tempfile.TemporaryDirectory() as folder:
    recorder = Recorder(Path(folder), HistorySettings(max_mb=20))
    for number in range(1, frames + 1):
        for result in replay.step(belt.read()).finished:
            recorder.add(result, time.time(), "", may_wait=True)
        if number % (frames // 10) == 0:
            resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
            disk_mb = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
            counted = replay.line.status().counted
            report(frames=number, items=counted, resident_mb=resident_mb, history_mb=disk_mb)
    recorder.close()
