"""What each frame does to a track's record: its motion, and how far it is believed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sorter.core.jit import inlined, kernel
from sorter.core.pictures import Ints
from sorter.detection.blobs import Doubles

COAST_S = 0.5  # how long an unseen track is carried along
_TRAVEL = 0.05  # of the view: further than flicker or a trembling camera moves anything
_MEMORY = 0.15  # of the view: the stretch over which a track's standing is judged
_STEADY = 0.15  # of its area, from one frame to the next
_OUTLINE_LAG = 2.5

# A row of numbers. The first twelve are its blob, which is predicted while it is unseen.
_BLOB = "number x y left top right bottom area contrast border fill clump"
_TOLD = "origin partner host vx vy journey_x journey_y standing steadiness weight"
_FLAGS = "has_arrived travelled is_riding is_held is_crisp outline_moves"
_OWN = "drift_x drift_y run_x run_y moves unseen_s is_steady dx dy vote"
FIELDS = f"{_BLOB} {_TOLD} {_FLAGS} {_OWN}".split()
_RECORD = np.dtype([(name, np.float64) for name in FIELDS])
_WIDTH = len(FIELDS)

Shift = tuple[float, float]
Record = Any
Matches = tuple[Doubles, Ints, Ints, Ints]  # shifts, partners, hosts and parents


@inlined
def _follow(track: Record, new: Record, dx: float, dy: float, time_s: float, slack: float) -> None:
    """`new` has its blob of this frame, and the track still that of the last."""
    by_x, by_y = new.x - track.x, new.y - track.y
    track.is_steady = (
        track.partner >= 0
        and not (track.border or new.border)
        and abs(new.area - track.area) < _STEADY * track.area + 3 * slack**2
        and math.hypot(by_x - dx, by_y - dy) < slack + 0.03 * math.sqrt(new.area)
    )
    track.dx, track.dy = (by_x, by_y) if track.is_steady else (dx, dy)
    track.unseen_s = 0
    track.moves += 1
    rate = max(1 / track.moves, 0.5)
    track.vx += rate * (track.dx / time_s - track.vx)
    track.vy += rate * (track.dy / time_s - track.vy)
    most_px = 1.5 * math.hypot(track.dx, track.dy) + slack
    per_s = min(1.0, most_px / (math.hypot(by_x, by_y) + 1e-9)) / time_s
    is_same = 0.7 < new.area / track.area < 1.4  # neither parted nor joined
    if is_same or new.border or track.moves == 1:
        rate = max(1 / track.moves, 0.3)
        track.drift_x += rate * (by_x * per_s - track.drift_x)
        track.drift_y += rate * (by_y * per_s - track.drift_y)


@inlined
def _travel(track: Record, view_px: float) -> None:
    track.run_x += track.dx
    track.run_y += track.dy
    if track.moves > 1 and math.hypot(track.run_x, track.run_y) > _TRAVEL * view_px:
        track.journey_x, track.journey_y = track.run_x, track.run_y
        track.travelled = track.has_arrived = 1
        track.run_x = track.run_y = 0


@inlined
def _judge(
    track: Record, time_s: float, belt_px: float, forward: Shift, edges: Doubles, view_px: float
) -> None:
    """Going forward raises its standing, and being left behind lowers it."""
    memory_px, speed = _MEMORY * view_px, math.hypot(track.vx, track.vy) + 1e-9
    along_x, along_y = forward
    if not (along_x or along_y):
        along_x, along_y = track.vx / speed, track.vy / speed
    elif track.journey_x * along_x + track.journey_y * along_y < 0:
        along_x, along_y = -along_x, -along_y  # the belt may be running backwards
    # The belt's grain moves inside a stain of light too, but its outline stays. The centre of
    # what is entering moves at half its speed.
    by_outline = _OUTLINE_LAG * (track.drift_x * along_x + track.drift_y * along_y)
    own_px = min(track.vx * along_x + track.vy * along_y, by_outline) * time_s
    gained = min(own_px / memory_px, 0.4)
    lost = min(max(max(belt_px, speed * time_s) - 2 * own_px, 0) / memory_px, 0.4)
    free_px = max(track.left - edges[0], edges[2] - track.right)
    if abs(along_y) > abs(along_x):
        free_px = max(track.top - edges[1], edges[3] - track.bottom)
    if free_px < memory_px:  # it is as long as the view, so its outline stays
        gained, lost = max(gained, 0), lost / 4
    track.standing = max(track.standing + gained * (1 - track.standing) - lost * track.standing, 0)
    track.steadiness += min(speed * time_s / memory_px, 0.4) * (track.is_steady - track.steadiness)


@inlined
def _coast(
    track: Record, dx: float, dy: float, time_s: float, belt: Shift, host_px2: float, view_px: float
) -> bool:
    """Carry an unseen track along. False when its time is up."""
    track.x, track.left, track.right = track.x + dx, track.left + dx, track.right + dx
    track.y, track.top, track.bottom = track.y + dy, track.top + dy, track.bottom + dy
    track.vx += 0.3 * (belt[0] - track.vx)
    track.vy += 0.3 * (belt[1] - track.vy)
    track.is_steady = 0
    track.unseen_s += time_s
    rode_alone = not track.clump and min(track.standing, track.steadiness) >= 0.7
    if rode_alone and 1.5 < host_px2 / track.area < 5:  # it has run into another item
        return True
    kept = 1 - min(math.hypot(dx, dy) / (_MEMORY * view_px), 0.4)
    track.standing, track.steadiness = track.standing * kept, track.steadiness * kept
    return bool(track.unseen_s <= COAST_S)


@inlined
def _sum_up(track: Record, least_weight: float) -> None:
    track.weight = track.area * min(track.contrast, 4)
    track.is_riding = track.travelled > 0 and track.standing > 0.5
    track.is_held = track.travelled > 0 and track.standing > 0.2
    is_shapely = track.contrast > 2.5 and track.fill > 0.94 and not track.clump
    track.is_crisp = track.steadiness > 0.55 and is_shapely
    drifts = math.hypot(track.drift_x, track.drift_y) > 0.2 * math.hypot(track.vx, track.vy)
    track.outline_moves = drifts and track.standing > 0.6
    is_sound = track.is_riding > 0 or (track.travelled > 0 and track.steadiness > 0.4)
    has_say = (
        is_sound and track.partner >= 0 and (track.weight >= least_weight or track.is_crisp > 0)
    )
    track.vote = has_say * math.sqrt(track.weight) * (0.1 + track.is_steady)


@kernel
def advance(
    old: Doubles, blobs: Doubles, matches: Matches, time_s: float, belt: Shift, belt_px: float,
    forward: Shift, edges: Doubles, slack: float, least_weight: float,
) -> Doubles:  # fmt: skip
    """The tracks that go on, then the new ones. `origin` and `host` are rows of `old`, or -1.

    `belt` is its velocity and `belt_px` how far it is known to have run. `forward` may be 0, 0.
    """
    shifts, partners, hosts, parents = matches
    view_px = math.sqrt((edges[2] - edges[0]) * (edges[3] - edges[1]))
    rows = np.zeros((len(old) + len(blobs) + 1, _WIDTH))
    records: NDArray[Any] = rows.ravel().view(_RECORD)
    owners, count = np.full(len(blobs), -1), 0
    for i, partner in enumerate(partners):
        if partner >= 0:
            owners[partner] = i
    for i in range(len(old) + len(blobs)):
        track, partner = records[count], partners[i] if i < len(old) else i - len(old)
        if i >= len(old) and owners[partner] >= 0:
            continue
        for k in range(_WIDTH):
            rows[count, k] = old[i, k] if i < len(old) else 0
        is_kept, track.has_arrived = True, 0
        track.origin, track.host = i if i < len(old) else -1, -1
        if partner >= 0:
            for k in range(blobs.shape[1]):
                rows[-1, k] = blobs[partner, k]
            if i < len(old):
                _follow(track, records[-1], shifts[i, 0], shifts[i, 1], time_s, slack)
            for k in range(blobs.shape[1]):
                rows[count, k] = blobs[partner, k]
        if i >= len(old):
            # What breaks off an item must last longer before it is believed.
            track.standing = 0.0 if parents[partner] >= 0 else 0.3
            track.vx, track.vy = belt
        elif partner >= 0:
            _travel(track, view_px)
            _judge(track, time_s, belt_px, forward, edges, view_px)
        else:
            track.host = owners[hosts[i]] if hosts[i] >= 0 else -1
            host_px2 = blobs[hosts[i], 7] if track.host >= 0 else 0.0
            is_kept = _coast(track, shifts[i, 0], shifts[i, 1], time_s, belt, host_px2, view_px)
        track.partner = partner
        _sum_up(track, least_weight)
        in_view = edges[0] < track.x < edges[2] and edges[1] < track.y < edges[3]
        count += partner >= 0 or (is_kept and in_view and track.is_held > 0)
    return rows[:count]


@kernel
def consensus(
    rows: Doubles, axis: int, middle_px: float, slope: float
) -> tuple[float, float, float]:
    """How far the items moved along an axis, as seen in the middle of the view; NaN if none did.

    One may roll or stick, so it is the mean of those near the median. `slope` is the share by
    which they seem faster for each pixel from the middle. Also gives two sums to learn that from.
    """
    tracks: NDArray[Any] = rows.ravel().view(_RECORD)
    moves, places = np.empty(len(tracks)), np.empty(len(tracks))
    for i, track in enumerate(tracks):
        seen_px = track.dy if axis else track.dx
        places[i] = (track.y if axis else track.x) - seen_px / 2 - middle_px
        moves[i] = seen_px / (1 + slope * places[i])
    total, median = 0.0, math.nan
    for track in tracks:
        total += track.vote
    for i in range(len(tracks)):
        further = 0.0
        for k in range(len(tracks) if tracks[i].vote else 0):
            further += tracks[k].vote * (abs(moves[k]) >= abs(moves[i]))
        if further >= 0.49 * total > 0 and not abs(moves[i]) <= abs(median):
            median = moves[i]
    votes = moved = steady = centre = 0.0
    is_near = np.abs(moves - median) <= 1.5 + 0.1 * abs(median)
    for i, track in enumerate(tracks):
        votes, moved = votes + is_near[i] * track.vote, moved + is_near[i] * track.vote * moves[i]
        is_near[i] &= track.vote * track.is_steady > 0
        steady, centre = steady + is_near[i], centre + is_near[i] * places[i]
    moved /= votes
    together = squares = 0.0
    for i in range(len(tracks)):
        if is_near[i]:
            off_px = (places[i] - centre / steady) * moved
            together += off_px * moves[i] * (1 + slope * places[i])
            squares += off_px**2
    return moved, together, squares
