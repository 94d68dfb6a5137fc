"""Annotated frames as a video file."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from sorter.core.errors import SorterError
from sorter.core.pictures import Frame
from sorter.drawing.annotate import draw
from sorter.line.views import Outline

_VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
_TIME_BASE = Fraction(1, 90_000)


class AnnotatedVideo:
    """An H.264 video that keeps the frames' own times. Closing twice is harmless."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _VIDEO_SUFFIXES:
            raise SorterError(f"{path}: a video's name must end in {', '.join(_VIDEO_SUFFIXES)}")
        # Opened here, so that a bad path stops the run before it starts.
        self._file = path.open("wb")
        self._container = av.open(self._file, "w")
        self._stream: av.VideoStream | None = None
        self._first_s = 0.0
        self._last_tick = -1

    def add(self, frame: Frame, outlines: Iterable[Outline]) -> None:
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
            self._stream.width, self._stream.height = (side + side % 2 for side in frame.size_px)
            self._stream.pix_fmt = "yuv420p"
            self._stream.time_base = self._stream.codec_context.time_base = _TIME_BASE
            self._first_s = frame.time_s
        picture = av.VideoFrame.from_ndarray(np.asarray(draw(frame.rgb, outlines)), "rgb24")
        tick = round((frame.time_s - self._first_s) / _TIME_BASE)
        picture.pts = self._last_tick = max(tick, self._last_tick + 1)
        picture.time_base = _TIME_BASE
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file, self._container:
            if self._stream is not None:
                self._container.mux(self._stream.encode())


class LiveVideo:
    """The same, encoded beside the frame loop. Frames that it has no time for are left out."""

    def __init__(self, path: Path) -> None:
        self._video = AnnotatedVideo(path)
        self._encoder = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None

    def add(self, frame: Frame, outlines: Iterable[Outline]) -> None:
        if self._job is None or (self._job.done() and not self._job.exception()):
            kept = replace(frame, rows=frame.rows.copy())
            self._job = self._encoder.submit(self._video.add, kept, outlines)

    def close(self) -> None:
        self._encoder.shutdown()
        self._video.close()
        if self._job:
            self._job.result()
