"""Blobs, frame after frame, joined into tracks. Knows nothing of the belt but its likely shift."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sorter.core.pictures import Frame
from sorter.detection.blobs import Blob
from sorter.detection.foreground import Foreground
from sorter.detection.matching import match
from sorter.detection.shifts import Shifts

COAST_S = 0.5  # how long an unseen track is carried along
_TRAVEL = 0.05  # of the view: further than flicker or a trembling camera moves anything
_MEMORY = 0.15  # of the view: the stretch over which a track's standing is judged
_STEADY = 0.15  # of its area, from one frame to the next
_CUT_OFF = 0.6  # of its diameter: a disc with so long a chord lacks a twentieth of its area
_OUTLINE_LAG = 2.5

Shift = tuple[float, float]


class Sighting(NamedTuple):
    frame_index: int
    time_s: float
    x: float
    y: float
    area: float


@dataclass(slots=True, weakref_slot=True, eq=False)
class Track:
    blob: Blob  # predicted while it is unseen
    velocity: Shift  # px/s; the belt's until its own is measured
    standing: float  # lately, the share of the belt's way that it rode as a thing of its own
    path: deque[Sighting] = field(default_factory=lambda: deque(maxlen=48))
    is_seen: bool = True
    drift: Shift = (0.0, 0.0)  # the velocity of its outline
    moves: int = 0  # how many were measured
    unseen_s: float = 0.0
    journey: Shift = (0.0, 0.0)  # its last stretch of travel
    run_px: Shift = (0.0, 0.0)  # since then
    travelled: bool = False
    is_steady: bool = False  # clear of the edges, and of the same area as in the frame before
    steadiness: float = 0.0  # lately, the share of its way on which it was steady
    host: "Track | None" = None  # in whose blob it is hidden

    @property
    def is_riding(self) -> bool:
        return self.travelled and self.standing > 0.5

    @property
    def is_held(self) -> bool:
        """Whether it may yet prove to ride, and so must not be learnt as belt."""
        return self.travelled and self.standing > 0.2

    @property
    def is_pressed(self) -> bool:
        """Whether it rode along alone, and has now run into another item."""
        if self.host is None or self.blob.clump or min(self.standing, self.steadiness) < 0.7:
            return False
        return 1.5 < self.host.blob.area / self.blob.area < 5

    @property
    def is_crisp(self) -> bool:
        """Plainly a thing, however small: alone, rounded, and the same in each frame."""
        blob = self.blob
        return (
            self.steadiness > 0.55 and blob.contrast > 2.5 and blob.fill > 0.94 and not blob.clump
        )

    @property
    def outline_moves(self) -> bool:
        return math.hypot(*self.drift) > 0.2 * math.hypot(*self.velocity) and self.standing > 0.6

    @property
    def weight(self) -> float:
        """How much evidence there is of it."""
        return self.blob.area * min(self.blob.contrast, 4)

    @property
    def whole(self) -> bool:
        return self.blob.border < _CUT_OFF * 2 * math.sqrt(self.blob.area / math.pi)


class Tracker:
    def __init__(self, foreground: Foreground) -> None:
        view, cell_px = foreground.grid.covered, foreground.grid.cell_px
        self._shifts = Shifts(foreground)
        self._edges = view.x, view.y, view.x + view.width, view.y + view.height
        self._slack_px = float(cell_px)
        self._view_px = math.sqrt(view.width * view.height)
        self.tracks: list[Track] = []
        self.journeys: list[tuple[float, float, float]] = []  # in the last frame: x, y and weight

    def update(
        self,
        blobs: Sequence[Blob],
        frame: Frame,
        elapsed_s: float,
        belt: Shift,
        is_known: bool,
        forward: Shift | None,
        least_weight: float,
    ) -> Shift | None:
        """`belt` is its velocity as last known. Returns how far the items moved, if any did."""
        tracks = self.tracks
        old = np.array(
            [(*t.blob[3:8], *t.velocity, t.moves, *t.blob[1:3]) for t in tracks]
        ).reshape(-1, 10)
        new = np.array([(*blob[3:8], *blob[:3]) for blob in blobs]).reshape(-1, 8)
        expected, partners, hosts, parents = match(
            old, new, elapsed_s, self._slack_px, self._view_px
        )
        shifts = self._shifts.measure(old, new, expected, partners)
        matches = list(zip(tracks, shifts.tolist(), partners.tolist(), hosts.tolist(), strict=True))
        owners = {partner: track for track, _, partner, _ in matches}
        belt_px = math.hypot(*belt) * elapsed_s if is_known else 0.0
        kept, moves, self.journeys = [], [], []
        for track, shift, partner, host in matches:
            track.host = owners.get(host) if host >= 0 else None
            if partner >= 0:
                moved = self._follow(track, blobs[partner], shift, elapsed_s)
                self._judge(track, elapsed_s, belt_px, forward)
                is_sound = track.is_riding or (track.travelled and track.steadiness > 0.4)
                if is_sound and (track.weight >= least_weight or track.is_crisp):
                    moves.append((*moved, math.sqrt(track.weight) * (0.1 + track.is_steady)))
                kept.append(track)
            elif self._coast(track, shift, elapsed_s, belt):
                kept.append(track)
        for index, parent in enumerate(parents.tolist()):
            if index not in owners:
                # What breaks off an item must last longer before it is believed.
                standing = 0.0 if parent >= 0 else 0.3
                kept.append(Track(blobs[index], belt, standing))
        for track in kept:
            blob = track.blob
            track.path.append(Sighting(frame.index, frame.time_s, blob.x, blob.y, blob.area))
        self.tracks = kept
        return _consensus(moves)

    def expected_centres(self, elapsed_s: float) -> list[Shift]:
        return [
            (t.blob.x + t.velocity[0] * elapsed_s, t.blob.y + t.velocity[1] * elapsed_s)
            for t in self.tracks
            if t.is_seen or t.is_riding
        ]

    def fills_view(self, blob: Blob) -> bool:
        return 2 * (blob.right - blob.left) * (blob.bottom - blob.top) > self._view_px**2

    def _follow(self, track: Track, new: Blob, moved: Shift, elapsed_s: float) -> Shift:
        """Returns the best measure of its move."""
        old, was_seen = track.blob, track.is_seen
        track.blob, track.is_seen, track.unseen_s = new, True, 0.0
        by_centre = new.x - old.x, new.y - old.y
        track.is_steady = (
            was_seen
            and not (old.border or new.border)
            and abs(new.area - old.area) < _STEADY * old.area + 3 * self._slack_px**2
            and math.dist(by_centre, moved) < self._slack_px + 0.03 * math.sqrt(new.area)
        )
        dx, dy = moved = by_centre if track.is_steady else moved
        track.moves += 1
        rate = max(1 / track.moves, 0.5)
        track.velocity = _towards(track.velocity, (dx / elapsed_s, dy / elapsed_s), rate)
        most_px = 1.5 * math.hypot(dx, dy) + self._slack_px
        per_s = min(1.0, most_px / (math.hypot(*by_centre) + 1e-9)) / elapsed_s
        rate = max(1 / track.moves, 0.3)
        is_same = 0.7 < new.area / old.area < 1.4  # neither parted nor joined
        if is_same or new.border or track.moves == 1:
            track.drift = _towards(track.drift, (by_centre[0] * per_s, by_centre[1] * per_s), rate)
        x, y = track.run_px = track.run_px[0] + dx, track.run_px[1] + dy
        if track.moves > 1 and math.hypot(x, y) > _TRAVEL * self._view_px:
            track.travelled, track.journey, track.run_px = True, (x, y), (0.0, 0.0)
            self.journeys.append((x, y, track.weight))
        return moved

    def _judge(self, track: Track, elapsed_s: float, belt_px: float, forward: Shift | None) -> None:
        """Going forward raises its standing, and being left behind lowers it."""
        memory_px = _MEMORY * self._view_px
        vx, vy = track.velocity
        speed = math.hypot(vx, vy) + 1e-9
        along_x, along_y = forward or (vx / speed, vy / speed)
        if forward and track.journey[0] * along_x + track.journey[1] * along_y < 0:
            along_x, along_y = -along_x, -along_y  # the belt may be running backwards
        # The belt's grain moves inside a stain of light too, but its outline stays. The centre of
        # what is entering moves at half its speed.
        by_outline = _OUTLINE_LAG * (track.drift[0] * along_x + track.drift[1] * along_y)
        own_px = min(vx * along_x + vy * along_y, by_outline) * elapsed_s
        gained = min(own_px / memory_px, 0.4)
        lost = min(max(max(belt_px, speed * elapsed_s) - 2 * own_px, 0) / memory_px, 0.4)
        blob, (left, top, right, bottom) = track.blob, self._edges
        ends = (
            (blob.top - top, bottom - blob.bottom)
            if abs(along_y) > abs(along_x)
            else (blob.left - left, right - blob.right)
        )
        if max(ends) < _MEMORY * self._view_px:  # it is as long as the view, so its outline stays
            gained, lost = max(gained, 0), lost / 4
        track.standing = max(
            track.standing + gained * (1 - track.standing) - lost * track.standing, 0
        )
        own = min(speed * elapsed_s / memory_px, 0.4)
        track.steadiness += own * (track.is_steady - track.steadiness)

    def _coast(self, track: Track, shift: Shift, elapsed_s: float, belt: Shift) -> bool:
        """Carry an unseen track along. False when it is given up."""
        dx, dy = shift
        blob = track.blob = track.blob.moved(dx, dy)
        track.velocity = _towards(track.velocity, belt, 0.3)
        track.is_seen = track.is_steady = False
        track.unseen_s += elapsed_s
        if not track.is_pressed:
            kept = 1 - min(math.hypot(dx, dy) / (_MEMORY * self._view_px), 0.4)
            track.standing, track.steadiness = track.standing * kept, track.steadiness * kept
        view_left, view_top, view_right, view_bottom = self._edges
        in_view = view_left < blob.x < view_right and view_top < blob.y < view_bottom
        return in_view and track.is_held and (track.unseen_s <= COAST_S or track.is_pressed)


def _towards(old: Shift, new: Shift, rate: float) -> Shift:
    return old[0] + rate * (new[0] - old[0]), old[1] + rate * (new[1] - old[1])


def _consensus(moves: list[tuple[float, float, float]]) -> Shift | None:
    """Of shifts with weights, the mean of those near the median: one item may roll or stick."""
    if len(moves) < 2:
        return moves[0][:2] if moves else None
    axis = int(sum([abs(move[1]) - abs(move[0]) for move in moves]) > 0)
    moves.sort(key=lambda move: abs(move[axis]), reverse=True)
    remaining = sum([move[2] for move in moves]) * 0.49
    for middle in moves:
        remaining -= middle[2]
        if remaining <= 0:
            break
    reach = 1.5 + 0.1 * abs(middle[axis])
    x = y = weights = 0.0
    for move in moves:
        if abs(move[axis] - middle[axis]) <= reach:
            x, y, weights = x + move[0] * move[2], y + move[1] * move[2], weights + move[2]
    return x / weights, y / weights
