"""A phone's MJPEG over HTTP, or an RTSP camera."""

import errno
import math

import av
from av.container import InputContainer

from sorter.cameras import problems
from sorter.cameras.feed import FRAME_S, UNBUFFERED, Arrival, Feed
from sorter.cameras.stream_clock import PacedClock, StampedClock
from sorter.core import faults
from sorter.core.errors import SorterError
from sorter.core.faults import FaultError
from sorter.core.pictures import CameraLock, Frame
from sorter.core.settings import Settings
from sorter.core.settings.camera import CameraSettings

_CONNECT_S = 5.0
_MAY_REPEAT_S = 5.0  # a still picture changes only with each key frame
_UNEVEN_MM = 30.0  # of belt, at its top speed
_PATIENCE_S = 5.0
_LEAST_STEP_S = 0.001
_OPTIONS = UNBUFFERED | {
    "protocol_whitelist": "http,https,tcp,tls",
    "http_proxy": "none",  # a proxy named in the environment is not to see the password
    "rtsp_transport": "tcp",  # a lost datagram would smear the picture until the next key frame
    "allowed_media_types": "video",
}


class StreamCamera:
    """`delay_s` runs from an exposure to the soonest that its frame can be here."""

    def __init__(self, line: Settings) -> None:
        settings = line.camera
        assert settings.url is not None
        self._url, self.delay_s = settings.url, settings.delay_s
        self._is_timed = settings.delay_ms is not None and line.mode == "belt"
        self._uneven_s = _UNEVEN_MM / line.belt.max_speed_mm_s
        self._even_at_s = math.inf
        self._is_rtsp = self._url.shown.startswith("rtsp")
        self._clock = StampedClock() if self._is_rtsp else PacedClock(settings.fps)
        self._index = -1
        self._time_s, self._jitter_s = -math.inf, 0.0
        self._feed = Feed(self._open, self._explain)
        try:
            self._first: tuple[av.VideoFrame, Arrival, int] | None = self._feed.read()
        except BaseException:
            self.close()
            raise
        sent_px = self._first[0].width, self._first[0].height
        self.lock = CameraLock("a stream", sent_px, _fitted(sent_px, settings))

    @property
    def warning(self) -> str | None:
        return problems.UNEVEN if self._is_timed and self._jitter_s > self._uneven_s else None

    def read(self) -> Frame:
        (picture, arrival, dropped), self._first = self._first or self._feed.read(), None
        time_s, self._jitter_s = self._clock.time(arrival, self._feed.waiting)
        if not self.warning:
            self._even_at_s = arrival.arrived_s
        elif arrival.arrived_s - self._even_at_s > _PATIENCE_S:
            # Frames may be queued on the way. Only a new connection surely has the known delay.
            raise FaultError(faults.STREAM_BEHIND)
        self._time_s = max(time_s, self._time_s + _LEAST_STEP_S)
        self._index += 1 + dropped
        rgb = self._feed.rgb(picture, self.lock.size_px)
        time_s = self._time_s - self.delay_s
        return Frame.from_rgb(self._index, time_s, rgb, dropped, self._jitter_s, _MAY_REPEAT_S)

    def close(self) -> None:
        self._feed.close()

    def _open(self) -> InputContainer:
        # Named, so that FFmpeg follows no playlist that the address might give.
        kind = "rtsp" if self._is_rtsp else "mpjpeg"
        return av.open(self._url.whole, "r", kind, _OPTIONS, timeout=(_CONNECT_S, FRAME_S))

    def _explain(self, error: Exception) -> SorterError:
        where = self._url.shown
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return FaultError(faults.LOGIN_REFUSED, f"check those for {where}")
        if self._feed.size_px:
            return FaultError(faults.CAMERA_HUNG, f"its stream at {where} has stopped")
        # FFmpeg gives EIO both for a name that is not found and for a web page.
        if isinstance(error, OSError | av.ExitError) and error.errno != errno.EIO:
            return FaultError(faults.STREAM_SILENT, f"check that {where} is on and sending")
        return FaultError(faults.NOT_A_STREAM, f"check {where} and what follows it")


def _fitted(sent_px: tuple[int, int], settings: CameraSettings) -> tuple[int, int]:
    """Shrunk to the sides that the settings give, keeping its shape."""
    sides = zip(("width_px", "height_px"), sent_px, strict=True)
    shares = [getattr(settings, key) / px for key, px in sides if key in settings.model_fields_set]
    share = min([1.0, *shares])
    return max(1, round(share * sent_px[0])), max(1, round(share * sent_px[1]))
