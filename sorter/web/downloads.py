"""Long answers, sent as they are made: in little memory, and leaving the line the interpreter."""

import itertools
import re
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import quote

from fastapi.responses import StreamingResponse

_PART_BYTES = 65_536
_SLICE_S = 0.0015  # of work, and then of rest

# However many reports are asked for at once, they cost the line no more than one.
one_report_at_a_time = threading.Lock()


def streamed(pieces: Iterator[bytes], media_type: str, **headers: str) -> StreamingResponse:
    parts = _parts(pieces)
    first = next(parts, b"")  # so that what fails at once is answered with its cause
    return StreamingResponse(itertools.chain([first], parts), 200, headers, media_type)


def csv_download(pieces: Iterator[bytes], title: str, lot: str | None) -> StreamingResponse:
    words = [title, *re.findall(r"\w+", (lot or "")[:60]), f"{datetime.now():%Y-%m-%d}"]
    name = "-".join(words) + ".csv"
    plain = name.encode("ascii", "ignore").decode()
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    return streamed(pieces, "text/csv", **{"Content-Disposition": disposition})


def _parts(pieces: Iterator[bytes]) -> Iterator[bytes]:
    while True:
        part = bytearray()
        with one_report_at_a_time:
            began_s = time.monotonic()
            while len(part) < _PART_BYTES and (piece := next(pieces, None)) is not None:
                part += piece
                if time.monotonic() - began_s > _SLICE_S:
                    time.sleep(_SLICE_S)
                    began_s = time.monotonic()
        if not part:
            return
        yield bytes(part)
