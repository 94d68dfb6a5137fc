"""Gives the installed service a virtual camera that films the simulated belt, and fake pins."""

from pathlib import Path

from PIL import Image

from sorter.simulator.belt import SimulatedBelt
from sorter.simulator.scene import Scene

frames = Path("/opt/frames")
frames.mkdir(exist_ok=True)
belt = SimulatedBelt(Scene(kinds=("washington apple",), items=6, fps=15, speed_mm_s=300))
while frame := belt.read():
    Image.fromarray(frame.rgb).save(frames / f"{frame.index:04}.jpg", quality=92)

Path("/usr/share/libcamera/pipeline/virtual/virtual.yaml").write_text(f"""
Virtual0:
  supported_formats: [{{width: 640, height: 480, frame_rates: [30, 120]}}]
  frames: {{path: {frames}}}
""")
drop_in = Path("/etc/systemd/system/sorter.service.d")
drop_in.mkdir(exist_ok=True)
(drop_in / "fake-pins.conf").write_text("[Service]\nEnvironment=FAKE_PI=/var/lib/sorter\n")
