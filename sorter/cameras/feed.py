"""Pictures from a live FFmpeg input, which is drained at once so that no backlog builds."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from sorter.cameras.files import MAX_SIDE_PX, MIN_SIDE_PX
from sorter.core.errors import SorterError
from sorter.core.faults import CAMERA_HUNG, RESIZED, FaultError
from sorter.core.pictures import Pixels

FIRST_FRAME_S, FRAME_S = 10.0, 2.0
# FFmpeg would otherwise hold back five seconds of video to study it.
UNBUFFERED = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
_CATCH_UP_S = 0.3  # a reader that stumbles loses no frame younger than this
_SLOW_S = 1.0  # one that stays behind for this long gets only the newest
_MOST_WAITING = 300


class Arrival(NamedTuple):
    number: int
    arrived_s: float
    stamp_s: float | None  # by the sender's clock
    is_key: bool  # it can be decoded without those before
    data: bytes


class Feed:
    """One thread opens, reads and closes the input. The caller's decodes only what it needs."""

    def __init__(
        self, open_input: Callable[[], InputContainer], explain: Callable[[Exception], SorterError]
    ) -> None:
        self._explain = explain
        self._changed = threading.Condition()
        self._waiting: deque[Arrival] = deque()
        self._decoding: dict[int, Arrival] = {}
        self._decoder: Any = None
        self._reformatter = VideoReformatter()
        self._error: Exception | None = None
        self._is_closed, self._lost = False, 0
        self._decoded_number, self._drained_s = -1, time.monotonic()
        self.size_px: tuple[int, int] | None = None
        self._thread = threading.Thread(
            target=self._run, args=[open_input], name="camera", daemon=True
        )
        self._thread.start()

    def read(self) -> tuple[av.VideoFrame, Arrival, int]:
        """A picture, its packet, and how many were lost since the last."""
        deadline_s = time.monotonic() + (FRAME_S if self.size_px else FIRST_FRAME_S)
        if len(self._waiting) <= 1 or not self.size_px:
            self._drained_s = time.monotonic()
        while True:
            arrival, is_stale = self._take(deadline_s)
            for picture in self._decode(arrival):
                shown = self._decoding.pop(picture.pts or 0, None)
                if shown and not is_stale and not picture.is_corrupt:
                    lost, self._lost = self._lost if self.size_px else 0, 0
                    self._check_size(picture.width, picture.height)
                    return picture, shown, lost
                self._lost += 1

    def rgb(self, picture: av.VideoFrame, size_px: tuple[int, int]) -> Pixels:
        is_same = size_px == self.size_px
        rgb = self._reformatter.reformat(
            picture, *size_px, "rgb24", interpolation="BILINEAR" if is_same else "AREA"
        )
        return rgb.to_ndarray().astype(np.uint8, copy=False)

    def waiting(self, within_s: float = 0.0) -> Sequence[Arrival]:
        """What has come since the last read, giving the first this long to come."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, within_s)
            return list(self._waiting)

    def close(self) -> bool:
        """Whether the input was let go."""
        self._is_closed = True
        self._thread.join(FRAME_S + 1)
        return not self._thread.is_alive()

    def _take(self, deadline_s: float) -> tuple[Arrival, bool]:
        """The next packet, and whether it is only needed to decode a later one."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._waiting or self._error, deadline_s - time.monotonic()
            )
            now_s = time.monotonic()
            if not self._waiting or now_s > deadline_s:
                raise self._explain(self._error or TimeoutError()) from None
            since_s = now_s - _CATCH_UP_S * (now_s - self._drained_s < _SLOW_S)
            self._drop_before(since_s)
            arrival = self._waiting.popleft()
            return arrival, arrival.arrived_s < since_s and bool(self._waiting)

    def _drop_before(self, since_s: float) -> None:
        """As far as a later key frame allows."""
        needless, is_past_stale = 0, True
        for place, arrival in enumerate(self._waiting):
            if not is_past_stale:
                break
            needless = place if arrival.is_key else needless
            is_past_stale = arrival.arrived_s < since_s
        for _ in range(needless):
            self._waiting.popleft()

    def _decode(self, arrival: Arrival) -> list[av.VideoFrame]:
        if not arrival.is_key and arrival.number != self._decoded_number + 1:
            return []
        self._lost += arrival.number - self._decoded_number - 1
        packet = av.Packet(arrival.data)
        packet.pts = self._decoded_number = arrival.number  # its picture may come out later
        self._decoding = {n: a for n, a in self._decoding.items() if n > arrival.number - 32}
        self._decoding[arrival.number] = arrival
        with contextlib.suppress(av.FFmpegError):  # one damaged frame is a lost frame
            return list(self._decoder.decode(packet))
        self._lost += 1
        return []

    def _check_size(self, width_px: int, height_px: int) -> None:
        if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in (width_px, height_px)):
            raise FaultError(
                CAMERA_HUNG, f"each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels"
            )
        self.size_px = self.size_px or (width_px, height_px)
        if self.size_px != (width_px, height_px):
            raise FaultError(RESIZED)

    def _run(self, open_input: Callable[[], InputContainer]) -> None:
        try:
            with open_input() as container:
                self._drain(container)
            raise EOFError
        except Exception as error:  # never raised as it is: FFmpeg's errors quote the address
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _drain(self, container: InputContainer) -> None:
        stream = container.streams.video[0]
        self._decoder = _decoder_like(stream.codec_context)
        for number, packet in enumerate(container.demux(stream)):
            now_s, pts, unit_s = time.monotonic(), packet.pts, packet.time_base
            stamp_s = None if pts is None or unit_s is None else float(pts * unit_s)
            # Copied, because a webcam's packet is a buffer of its driver.
            arrival = Arrival(number, now_s, stamp_s, packet.is_keyframe, bytes(packet))
            del packet
            if self._is_closed:
                return
            with self._changed:
                if len(self._waiting) >= _MOST_WAITING:
                    self._waiting.clear()
                if arrival.data:
                    self._waiting.append(arrival)
                self._drop_before(now_s - _CATCH_UP_S)
                self._changed.notify_all()


def _decoder_like(source: Any) -> Any:
    """One of our own, as the input's goes when that closes."""
    decoder: Any = av.CodecContext.create(source.name, "r")
    decoder.extradata = source.extradata
    decoder.options = {"max_pixels": str(MAX_SIDE_PX**2)}
    if source.name == "mjpeg":
        decoder.options["err_detect"] = "explode"  # else half a JPEG is shown over the last one
    if source.name == "rawvideo":
        decoder.width, decoder.height, decoder.pix_fmt = source.width, source.height, source.pix_fmt
    return decoder
