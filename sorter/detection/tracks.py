"""Blobs, frame after frame, joined into tracks. Knows nothing of the belt but its likely shift."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from sorter.core.pictures import Blob, Box

MOST_BLOBS = 256
COAST_S = 0.5  # how long an unseen track is carried along
_TRAVEL = 0.04  # of the view: further than flicker or a trembling camera moves anything
_VOTERS = 6
_SLIP_RATE = 0.4

Shift = tuple[float, float]


class Sighting(NamedTuple):
    frame_index: int
    time_s: float
    x: float
    y: float
    area: float


@dataclass(slots=True, weakref_slot=True, eq=False)
class Track:
    blob: Blob  # all its pieces together; predicted while it is unseen
    born: Shift
    numbers: tuple[int, ...]  # its blobs in this frame; none while it is unseen
    path: deque[Sighting] = field(default_factory=lambda: deque(maxlen=48))
    seen_frames: int = 1
    unseen_s: float = 0.0
    slip: Shift = (0.0, 0.0)  # its own speed over the belt, in px/s
    run_px: Shift = (0.0, 0.0)  # its measured moves, added up; growing or shrinking is none
    travelled: bool = False
    whole: bool = False  # clear of every edge of the view
    is_steady: bool = False  # whole, and of the same area as in the frame before
    met_another: bool = False
    parent: "Track | None" = None  # in the frame in which it split off
    pieces_frames: int = 0


class Tracker:
    def __init__(self, view: Box, cell_px: int) -> None:
        self._edges = view.x, view.y, view.x + view.width, view.y + view.height
        self._slack_px = float(cell_px)
        self._view_px = max(view.width, view.height)
        self.tracks: list[Track] = []

    def update(
        self,
        blobs: Sequence[Blob],
        frame_index: int,
        time_s: float,
        elapsed_s: float,
        expected: Shift,
        is_guess: bool,
    ) -> tuple[float | None, float | None]:
        """Returns how far the items moved in x and in y, where they show it."""
        if len(blobs) > MOST_BLOBS:
            blobs = sorted(blobs, key=lambda blob: -blob.area)[:MOST_BLOBS]
        pairs = self._pairs(blobs, expected, elapsed_s)
        fit = sum([pair[0] for pair in pairs])
        if self.tracks and blobs and (is_guess or fit < 0.3 * min(len(blobs), len(self.tracks))):
            expected = self._vote(blobs, expected)
            pairs = self._pairs(blobs, expected, elapsed_s)

        found: dict[Track, list[Blob]] = {}
        owners: dict[int, Track] = {}
        for _, _, track, blob in pairs:
            if track not in found and blob.number not in owners:
                found[track], owners[blob.number] = [blob], track
        parents: dict[int, Track] = {}
        swallowed = set()
        if len(pairs) > len(found):
            for _, shared, track, blob in pairs:
                if blob.number not in owners and shared > 0.6 * _box_area(blob):
                    if self._is_piece(blob, track, found[track][0]):
                        found[track].append(blob)
                        owners[blob.number] = track
                    else:
                        parents.setdefault(blob.number, track)
                elif track not in found and shared > 0.6 * _box_area(track.blob):
                    swallowed.add(track)
                    host = owners[blob.number]
                    host.met_another |= _are_two_items(host, track)

        kept = []
        moves: tuple[list[tuple[float, float]], list[tuple[float, float]]] = [], []
        for track in self.tracks:
            track.parent = None
            if pieces := found.get(track):
                self._follow(track, pieces, expected, elapsed_s, moves)
            elif track in swallowed or not self._coast(track, expected, elapsed_s):
                continue
            kept.append(track)
        kept += [self._start(b, parents.get(b.number)) for b in blobs if b.number not in owners]
        for track in kept:
            blob = track.blob
            track.path.append(Sighting(frame_index, time_s, blob.x, blob.y, blob.area))
        self.tracks = kept
        return _consensus(moves[0]), _consensus(moves[1])

    def _pairs(
        self, blobs: Sequence[Blob], expected: Shift, elapsed_s: float
    ) -> list[tuple[float, float, Track, Blob]]:
        """Overlap over union, overlap, track and blob; best first."""
        pairs = []
        slack = self._slack_px
        for track in self.tracks:
            dx, dy = (
                expected[0] + track.slip[0] * elapsed_s,
                expected[1] + track.slip[1] * elapsed_s,
            )
            old = track.blob
            left, top = old.left + dx - slack, old.top + dy - slack
            right, bottom = old.right + dx + slack, old.bottom + dy + slack
            for blob in blobs:
                _, _, _, x0, y0, x1, y1, _ = blob
                if x0 < right and x1 > left and y0 < bottom and y1 > top:
                    # Conditions, as `min` and `max` are slow calls in Python 3.11.
                    width = (x1 if x1 < right else right) - (x0 if x0 > left else left)
                    height = (y1 if y1 < bottom else bottom) - (y0 if y0 > top else top)
                    shared = width * height
                    union = (right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) - shared
                    pairs.append((shared / union, shared, track, blob))
        pairs.sort(key=itemgetter(0), reverse=True)
        return pairs

    def _vote(self, blobs: Sequence[Blob], expected: Shift) -> Shift:
        """The shift that lays most tracks on a blob; of near equals, the least surprising."""
        tracks = sorted(self.tracks, key=lambda track: -track.blob.area)[:_VOTERS]
        blobs = sorted(blobs, key=lambda blob: -blob.area)[: 2 * _VOTERS]
        candidates = [expected]
        for old in (track.blob for track in tracks):
            for new in blobs:
                dx, dy = new.x - old.x, new.y - old.y
                along, across = max(abs(dx), abs(dy)), min(abs(dx), abs(dy))
                alike = 0.6 < new.area / old.area < 1.6
                if alike and along < self._view_px / 3 and across < self._slack_px + 0.15 * along:
                    candidates.append((dx, dy))

        def merit(shift: Shift) -> float:
            fits = (max(_fit(track.blob, shift, blob) for blob in blobs) for track in tracks)
            surprise = abs(shift[0] - expected[0]) + abs(shift[1] - expected[1])
            return sum(fits) - 1.5 * surprise / self._view_px

        return max(candidates, key=merit)

    def _is_piece(self, blob: Blob, track: Track, main: Blob) -> bool:
        """A small part that came off stays with its item. Two of like size soon part for good."""
        fits = main.area + blob.area < 1.3 * track.blob.area or not track.whole
        return fits and (blob.area < 0.3 * main.area or track.pieces_frames < 3)

    def _follow(
        self,
        track: Track,
        pieces: list[Blob],
        expected: Shift,
        elapsed_s: float,
        moves: tuple[list[tuple[float, float]], list[tuple[float, float]]],
    ) -> None:
        old, new = track.blob, pieces[0] if len(pieces) == 1 else _joined(pieces)
        was_whole, track.whole = track.whole, self._is_whole(new)
        is_steady = was_whole and track.whole and abs(new.area - old.area) < 0.12 * old.area
        track.is_steady = is_steady
        if track.numbers and is_steady and track.travelled and track.seen_frames > 3:
            # What nearly every track does in nearly every frame, spelt out for speed.
            dx, dy, (slip_x, slip_y) = new.x - old.x, new.y - old.y, track.slip
            track.slip = (
                slip_x + _SLIP_RATE * ((dx - expected[0]) / elapsed_s - slip_x),
                slip_y + _SLIP_RATE * ((dy - expected[1]) / elapsed_s - slip_y),
            )
            moves[0].append((dx, 1.0))
            moves[1].append((dy, 1.0))
        elif track.numbers:
            moved = self._moved(old, new, is_steady, expected)
            slip, run_px = list(track.slip), list(track.run_px)
            for axis, move in enumerate(moved):
                if move is not None:
                    slip[axis] += _SLIP_RATE * ((move[0] - expected[axis]) / elapsed_s - slip[axis])
                    most_px = 2 * abs(expected[axis]) + self._slack_px
                    run_px[axis] += min(max(move[0], -most_px), most_px)
                    moves[axis].append((move[0], move[1] * (1 if track.travelled else 1e-3)))
            # Slip is believed only of a track with a past: a new one measures the belt instead.
            track.slip = (slip[0], slip[1]) if track.seen_frames > 3 else (0.0, 0.0)
            track.run_px = run_px[0], run_px[1]
        if not track.travelled:
            if new.area > 2 * old.area:  # what was seen before was only a part of it
                track.born = new.x - expected[0], new.y - expected[1]
            track.travelled = self._has_travelled(track, new)
        track.blob = new
        if len(pieces) == 1:
            track.numbers, track.pieces_frames = (new.number,), 0
        else:
            track.numbers = tuple(piece.number for piece in pieces)
            track.pieces_frames += 1
        track.seen_frames += 1
        track.unseen_s = 0.0

    def _has_travelled(self, track: Track, blob: Blob) -> bool:
        offsets = blob.x - track.born[0], blob.y - track.born[1]
        return any(
            run * offset > 0 and min(abs(run), abs(offset)) > _TRAVEL * self._view_px
            for run, offset in zip(track.run_px, offsets, strict=True)
        )

    def _moved(
        self, old: Blob, new: Blob, is_steady: bool, expected: Shift
    ) -> list[tuple[float, float] | None]:
        """For x and y, the shift and how much to trust it."""
        if is_steady:
            return [(new.x - old.x, 1.0), (new.y - old.y, 1.0)]
        moved: list[tuple[float, float] | None] = []
        for axis in (0, 1):
            low, high = 3 + axis, 5 + axis
            low_free = min(old[low], new[low]) > self._edges[axis]
            high_free = max(old[high], new[high]) < self._edges[2 + axis]
            by_low, by_high = new[low] - old[low], new[high] - old[high]
            if low_free and high_free:
                agree = abs(by_low - by_high) <= 2 * self._slack_px
                moved.append(((by_low + by_high) / 2, 0.1) if agree else None)
            elif low_free or high_free:
                by_edge = by_low if low_free else by_high
                # One edge alone may have jumped because the blob met something.
                surprise = abs(by_edge - expected[axis]) - abs(expected[axis]) - 2 * self._slack_px
                is_likely = surprise <= 0 or (
                    new.area < 4 * old.area and surprise < old[high] - old[low]
                )
                moved.append((by_edge, 0.05) if is_likely else None)
            else:
                moved.append(None)
        return moved

    def _coast(self, track: Track, expected: Shift, elapsed_s: float) -> bool:
        """Carry an unseen track along. False when it is given up."""
        dx, dy = expected
        n, x, y, left, top, right, bottom, area = track.blob
        track.blob = Blob(n, x + dx, y + dy, left + dx, top + dy, right + dx, bottom + dy, area)
        track.numbers, track.is_steady = (), False
        track.unseen_s += elapsed_s
        in_view = (
            self._edges[0] < x + dx < self._edges[2] and self._edges[1] < y + dy < self._edges[3]
        )
        patience_s = min(
            COAST_S, elapsed_s * (track.seen_frames - 1) * (2 if track.travelled else 0.2)
        )
        return in_view and track.unseen_s <= patience_s

    def _start(self, blob: Blob, parent: Track | None) -> Track:
        track = Track(blob, (blob.x, blob.y), (blob.number,), whole=self._is_whole(blob))
        if parent is not None:
            track.parent, parent.met_another = parent, False
        return track

    def _is_whole(self, blob: Blob) -> bool:
        left, top, right, bottom = self._edges
        return blob.left > left and blob.top > top and blob.right < right and blob.bottom < bottom


def _box_area(blob: Blob) -> float:
    return (blob.right - blob.left) * (blob.bottom - blob.top)


def _fit(old: Blob, shift: Shift, new: Blob) -> float:
    width = min(old.right + shift[0], new.right) - max(old.left + shift[0], new.left)
    height = min(old.bottom + shift[1], new.bottom) - max(old.top + shift[1], new.top)
    shared = max(width, 0) * max(height, 0)
    return shared / (_box_area(old) + _box_area(new) - shared)


def _joined(pieces: Sequence[Blob]) -> Blob:
    area = sum(p.area for p in pieces)
    x, y = sum(p.x * p.area for p in pieces) / area, sum(p.y * p.area for p in pieces) / area
    left, top = min(p.left for p in pieces), min(p.top for p in pieces)
    right, bottom = max(p.right for p in pieces), max(p.bottom for p in pieces)
    return Blob(pieces[0].number, x, y, left, top, right, bottom, area)


def _are_two_items(one: Track, other: Track) -> bool:
    settled = all(t.whole and t.travelled and t.seen_frames > 3 for t in (one, other))
    return settled and 0.3 < one.blob.area / other.blob.area < 3.3


def _consensus(moves: list[tuple[float, float]]) -> float | None:
    """The weighted mean of the shifts near the weighted median: one item may roll or stick."""
    if len(moves) < 2:
        return moves[0][0] if moves else None
    moves.sort()
    remaining = total = weights = 0.0
    for _, weight in moves:
        remaining += weight / 2
    for middle, weight in moves:  # noqa: B007
        remaining -= weight
        if remaining <= 0:
            break
    reach = 1.5 + 0.1 * abs(middle)
    for shift, weight in moves:
        if middle - reach <= shift <= middle + reach:
            total, weights = total + shift * weight, weights + weight
    return total / weights
