"""Blobs, frame after frame, joined into tracks. Knows nothing of the belt but its likely shift."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sorter.core.pictures import Frame
from sorter.detection.blobs import Blob, Doubles
from sorter.detection.following import FIELDS, Shift, advance
from sorter.detection.foreground import Foreground
from sorter.detection.matching import match
from sorter.detection.shifts import Shifts

_CUT_OFF = 0.6  # of its diameter: a disc with so long a chord lacks a twentieth of its area
_FIRST_TOLD, _VX, _MOVES, _DRIFT = map(FIELDS.index, ("origin", "vx", "moves", "drift_x"))


class Sighting(NamedTuple):
    frame_index: int
    time_s: float
    x: float
    y: float
    area: float


class Track:
    """One thing, from frame to frame. `following.py` works out what is said of it here."""

    blob: Blob  # predicted while it is unseen
    velocity: Shift  # px/s; the belt's until its own is measured
    journey: Shift  # its last stretch of travel
    standing: float  # lately, the share of the belt's way that it rode as a thing of its own
    steadiness: float  # lately, the share of its way on which it was whole and kept its area
    weight: float  # how much evidence there is of it
    is_seen: bool
    travelled: bool
    is_riding: bool
    is_held: bool  # it may yet prove to ride, and so must not be learnt as belt
    is_crisp: bool  # plainly a thing, however small: alone, rounded, and the same in each frame
    outline_moves: bool
    host: "Track | None"  # in whose blob it is hidden

    def __init__(self) -> None:
        self.seen: deque[tuple[int, float, Blob]] = deque(maxlen=48)

    @property
    def path(self) -> list[Sighting]:
        return [Sighting(index, time_s, b.x, b.y, b.area) for index, time_s, b in self.seen]

    @property
    def whole(self) -> bool:
        return self.blob.border < _CUT_OFF * 2 * math.sqrt(self.blob.area / math.pi)


class Tracker:
    def __init__(self, foreground: Foreground) -> None:
        self._foreground, self._shifts = foreground, Shifts(foreground)
        x, y, width, height = foreground.grid.covered
        self._edges = np.array([x, y, x + width, y + height], np.float64)
        self._slack_px, self._view_px = float(foreground.grid.cell_px), foreground.grid.view_px
        self.journeys: list[tuple[float, float, float]] = []  # in the last frame: x, y and weight
        self.forget()

    def forget(self) -> None:
        self.tracks: list[Track] = []
        self.rows: Doubles = np.zeros((0, len(FIELDS)))  # the same tracks, for the kernels

    def update(
        self, frame: Frame, elapsed_s: float, belt: Shift, is_known: bool, forward: Shift,
        least_weight: float,
    ) -> bool:  # fmt: skip
        """Follow the foreground's last blobs. `belt` is its velocity as last known.

        True if the tracks turn out to have been following the wrong ones.
        """
        old, found = self.rows, self._foreground.blobs
        expected, partners, hosts, parents, has_slipped = match(
            old, _VX, _MOVES, found.rows, elapsed_s, self._slack_px, self._view_px
        )
        matches = self._shifts.measure(old, expected, partners), partners, hosts, parents
        self.rows = advance(
            old, found.rows, matches, elapsed_s, belt, math.hypot(*belt) * elapsed_s * is_known,
            forward, self._edges, self._slack_px, least_weight,
        )  # fmt: skip
        before, self.tracks, self.journeys = self.tracks, [], []
        for row in self.rows.tolist():
            (
                origin, partner, host, vx, vy, x, y, standing, steadiness, weight, has_arrived,
                travelled, is_riding, is_held, is_crisp, outline_moves,
            ) = row[_FIRST_TOLD:_DRIFT]  # fmt: skip
            t = before[int(origin)] if origin >= 0 else Track()
            t.blob = found.blobs[int(partner)] if partner >= 0 else Blob.of(row)
            t.host, t.is_seen = before[int(host)] if host >= 0 else None, partner >= 0
            t.velocity, t.journey, t.travelled = (vx, vy), (x, y), travelled > 0
            t.standing, t.steadiness, t.weight = standing, steadiness, weight
            t.is_riding, t.is_held, t.is_crisp = is_riding > 0, is_held > 0, is_crisp > 0
            t.outline_moves = outline_moves > 0
            t.seen.append((frame.index, frame.time_s, t.blob))
            self.tracks.append(t)
            if has_arrived:
                self.journeys.append((x, y, weight))
        return has_slipped

    def expected_centres(self, elapsed_s: float) -> list[Shift]:
        return [
            (t.blob.x + t.velocity[0] * elapsed_s, t.blob.y + t.velocity[1] * elapsed_s)
            for t in self.tracks
            if t.is_seen or t.is_riding
        ]

    def fills_view(self, blob: Blob) -> bool:
        return 2 * (blob.right - blob.left) * (blob.bottom - blob.top) > self._view_px**2
