"""Counts of real clips, from the file and from a stream on loopback, in real time.

python -m tests.bench.streams FOLDER [NAME...], where FOLDER holds clips.json and its clips.
Compression can change a count, so each stream's own frames are also replayed from files.
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import av

from sorter.cameras.files import open_source
from tests.rig import Rig, wait_for
from tests.stream_servers import Server


def counts(file, region, folder):
    with closing(open_source(file, 30)) as source:
        frames = list(iter(source.read, None))
    fps = (len(frames) - 1) / (frames[-1].time_s - frames[0].time_s)
    rig, belt = Rig(folder), {"region": region}

    def replayed(source):
        rig.config.write_text(json.dumps({"belt": belt, "camera": {"fps": fps}}))
        return rig.sorter("run", "--source", source, "--json").count('"outcome":')

    found = {"file": replayed(file), "frames": len(frames)}
    for kind in ("http", "rtsp"):
        with Server(kind, [frame.rgb for frame in frames], fps) as server:
            camera = {"kind": "stream", "url": server.url, "fps": fps}
            settings = {"camera": camera, "belt": belt, "console": {"enabled": False}}
            rig.config.write_text(json.dumps(settings))
            rig.launch()
            server.has_ended.wait(200 + len(frames) / fps)
        try:
            wait_for(lambda: "camera" in (rig.status().get("fault") or ""))
            status = rig.status()
        finally:
            rig.kill()
        decoder = av.CodecContext.create("mjpeg" if kind == "http" else "h264", "r")
        with tempfile.TemporaryDirectory() as copies:
            for n, data in enumerate(server.frames):
                decoder.decode(av.Packet(data))[0].to_image().save(f"{copies}/{n}.ppm")
            found[kind] = {"its_frames": replayed(copies), "streamed": status["counted"]}
        found[kind]["dropped"] = status["dropped_frames"]
    return found


def main(folder, *names):
    for name, clip in json.loads((Path(folder) / "clips.json").read_text()).items():
        if name in names or not names:
            with tempfile.TemporaryDirectory() as scratch:
                found = counts(Path(folder) / clip["file"], clip.get("region"), Path(scratch))
            print(name, json.dumps(found), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
