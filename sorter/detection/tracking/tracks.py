"""A track: one object, followed from frame to frame, with the evidence that it is an item.

The evidence is averaged over distance and not time, so that it means the same at any belt speed.
Unless a comment says otherwise, the constants were chosen by trial on real and drawn clips.
"""

import math
from collections import deque
from typing import NamedTuple

from sorter.detection.background.grid import Grid
from sorter.detection.finding.blobs import Blob
from sorter.detection.tracking.matching import Shift

# Further than flicker or a trembling camera moves anything.
_DISPLACEMENT_VIEWS = 0.05
_AVERAGING_VIEWS = 0.15  # the distance over which riding share and stability are averaged
_MAX_FRAME_WEIGHT = 0.4  # of one frame in those averages
_FIRST_RIDING_SHARE = 0.3
_RIDING_SHARE = 0.5  # above this a track rides with the belt
_MAYBE_RIDING_SHARE = 0.2
_STABLE_AREA_CHANGE = 0.15  # the largest share by which a stable blob's area changes in a frame
_STABLE_AREA_CELLS = 3  # added to that, for the rounding of a small blob
_STABLE_SLIP_DIAMETERS = 0.03  # its centre and its edges move alike, within a cell and this much
_MAX_COAST_S = 0.5  # how long an unseen track is kept
_CUT_OFF_DIAMETERS = 0.6  # a disc that the view's edge cuts along this chord lacks 5% of its area
_MAX_SIGHTINGS = 48
# A track that was this clearly an item is kept for as long as it is merged with another.
_CLEAR_ITEM_SCORE = 0.7
_MERGED_AREA_RATIOS = 1.5, 5.0  # the merged blob's area over the track's own
# The weight of the latest frame in each running average, once a track is a few frames old.
_VELOCITY_WEIGHT = 0.5
_CENTRE_VELOCITY_WEIGHT = 0.3
_CONFIDENCE_WEIGHT = 0.25
_COASTING_WEIGHT = 0.3  # of the belt's velocity in that of an unseen track
# A blob's centre jumps when it gains or loses a part. Its move is skipped if the area changes
# beyond these factors, and is otherwise capped at this many times the track's step.
_CENTRE_AREA_RATIOS = 0.7, 1.4
_MAX_CENTRE_STEPS = 1.5
# The centre of a blob that is entering the view moves at half its speed. This allows for that.
_CENTRE_SPEED_FACTOR = 2.5


class Sighting(NamedTuple):
    """Where a track was in one frame, in frame pixels."""

    frame_index: int
    time_s: float
    x: float
    y: float
    area: float


class BeltMotion(NamedTuple):
    """What is known of the belt before a frame is matched."""

    velocity: Shift = 0.0, 0.0  # px/s, as last measured
    is_known: bool = False  # whether that still holds
    forward: Shift | None = None  # a unit vector


class Track:
    """One object, followed from frame to frame.

    Three running averages, each from 0 to 1, tell an item from a stain, a shadow or a glint:
    `riding_share` is how much of the belt's recent travel it has moved along with, `stability`
    is on how much of its recent path it was whole and kept its size, and `confidence` is the
    finder's probability that it is goods.
    """

    def __init__(self, blob: Blob, velocity: Shift, grid: Grid) -> None:
        self._grid = grid
        self.blob = blob  # predicted while it is unseen
        self.velocity = velocity  # px/s; the belt's until its own is measured
        self.step: Shift | None = None  # how far it moved in the last frame, if that was measurable
        self.displacement: Shift | None = None  # its latest sizeable move; None if it has made none
        self.riding_share = _FIRST_RIDING_SHARE
        self.stability = 0.0
        self.confidence = blob.confidence
        self.is_seen = True
        self.is_stable = False  # in the last frame it was whole, and kept its size
        self.occluded_by: Track | None = None  # the track whose blob has swallowed this one's
        self.matched_frames = 0
        self.sightings: deque[Sighting] = deque(maxlen=_MAX_SIGHTINGS)
        self._centre_velocity: Shift = 0.0, 0.0
        self._moved: Shift = 0.0, 0.0  # since `displacement` was last set
        self._unseen_s = 0.0

    @property
    def is_riding(self) -> bool:
        """Whether it moves with the belt."""
        return self.displacement is not None and self.riding_share > _RIDING_SHARE

    @property
    def may_be_riding(self) -> bool:
        """Whether it moves enough that the background model must not learn it as belt."""
        return self.displacement is not None and self.riding_share > _MAYBE_RIDING_SHARE

    @property
    def is_whole(self) -> bool:
        """Whether the edge of the view cuts off no more than a sliver."""
        return self.blob.border < _CUT_OFF_DIAMETERS * self.blob.diameter

    def update(self, blob: Blob, predicted: Shift, elapsed_s: float, belt: BeltMotion) -> bool:
        """Continue the track with its blob in a new frame. True if `displacement` was set anew."""
        self._measure_step(blob, predicted)
        step = self.step or (belt.velocity[0] * elapsed_s, belt.velocity[1] * elapsed_s)
        self.matched_frames += 1
        self._average_velocities(blob, step, elapsed_s)
        weight = max(1 / (self.matched_frames + 1), _CONFIDENCE_WEIGHT)
        self.confidence += weight * (blob.confidence - self.confidence)
        self.blob, self.is_seen, self.occluded_by, self._unseen_s = blob, True, None, 0.0

        if self.step:
            self._moved = self._moved[0] + step[0], self._moved[1] + step[1]
        is_far = math.hypot(*self._moved) > _DISPLACEMENT_VIEWS * self._grid.view_px
        is_displaced = is_far and self.matched_frames > 1
        if is_displaced:
            self.displacement, self._moved = self._moved, (0.0, 0.0)
        self._average_riding(elapsed_s, belt)
        return is_displaced

    def coast(
        self, shift: Shift, elapsed_s: float, belt: BeltMotion, occluded_by: "Track | None"
    ) -> bool:
        """Move the track by prediction, as it has no blob in this frame. False once it is lost."""
        blob = self.blob = self.blob.moved(*shift)
        self.velocity = _towards(self.velocity, *belt.velocity, _COASTING_WEIGHT)
        self.step, self.is_seen, self.is_stable, self.occluded_by = None, False, False, occluded_by
        self._unseen_s += elapsed_s
        x, y, width, height = self._grid.covered
        if not (x < blob.x < x + width and y < blob.y < y + height):
            return False
        was_clear = not blob.clump and min(self.riding_share, self.stability) >= _CLEAR_ITEM_SCORE
        least_ratio, most_ratio = _MERGED_AREA_RATIOS
        if (
            was_clear
            and occluded_by
            and least_ratio < occluded_by.blob.area / blob.area < most_ratio
        ):
            return True  # it has run into another item, and is still there
        kept = 1 - self._weight_of(math.hypot(*shift))
        self.riding_share, self.stability = self.riding_share * kept, self.stability * kept
        return self._unseen_s <= _MAX_COAST_S and self.may_be_riding

    def _measure_step(self, blob: Blob, predicted: Shift) -> None:
        """Set `is_stable` and `step`: by the centre of a stable blob, and else by its edges."""
        old, cell_px = self.blob, self._grid.cell_px
        by_centre = blob.x - old.x, blob.y - old.y
        by_edges = _shift_of_edges(old, blob, predicted, self._grid)
        max_area_change = _STABLE_AREA_CHANGE * old.area + _STABLE_AREA_CELLS * cell_px**2
        max_slip_px = cell_px + _STABLE_SLIP_DIAMETERS * blob.diameter
        self.is_stable = (
            self.is_seen
            and not (old.border or blob.border)
            and abs(blob.area - old.area) < max_area_change
            and math.dist(by_centre, by_edges or predicted) < max_slip_px
        )
        tolerance_px = 2 * cell_px + math.hypot(*predicted) / 2
        if self.is_stable:
            self.step = by_centre
        elif self.matched_frames > 1 and math.dist(by_edges or predicted, predicted) > tolerance_px:
            self.step = None  # it has merged with another blob, or split from one
        else:
            self.step = by_edges

    def _average_velocities(self, blob: Blob, step: Shift, elapsed_s: float) -> None:
        """Update the running averages of the track's velocity, and of its centre's."""
        old, (dx, dy) = self.blob, step
        weight = max(1 / self.matched_frames, _VELOCITY_WEIGHT)
        self.velocity = _towards(self.velocity, dx / elapsed_s, dy / elapsed_s, weight)
        least_ratio, most_ratio = _CENTRE_AREA_RATIOS
        has_kept_size = least_ratio < blob.area / old.area < most_ratio
        if has_kept_size or blob.border or self.matched_frames == 1:
            centre_dx, centre_dy = blob.x - old.x, blob.y - old.y
            cap_px = _MAX_CENTRE_STEPS * math.hypot(dx, dy) + self._grid.cell_px
            per_s = min(1.0, cap_px / (math.hypot(centre_dx, centre_dy) + 1e-9)) / elapsed_s
            weight = max(1 / self.matched_frames, _CENTRE_VELOCITY_WEIGHT)
            self._centre_velocity = _towards(
                self._centre_velocity, centre_dx * per_s, centre_dy * per_s, weight
            )

    def _average_riding(self, elapsed_s: float, belt: BeltMotion) -> None:
        """Update `riding_share` and `stability`.

        Moving forward raises the riding share, and going at under half the belt's speed lowers it.
        """
        (vx, vy), speed = self.velocity, math.hypot(*self.velocity) + 1e-9
        along_x, along_y = belt.forward or (vx / speed, vy / speed)
        if belt.forward and self.displacement and _dot(self.displacement, along_x, along_y) < 0:
            along_x, along_y = -along_x, -along_y  # the belt may be running backwards
        # One edge of a stain may move, so a track rides only as fast as its centre does too.
        centre_px_s = _CENTRE_SPEED_FACTOR * _dot(self._centre_velocity, along_x, along_y)
        own_px_s = min(_dot(self.velocity, along_x, along_y), centre_px_s)
        belt_px_s = max(math.hypot(*belt.velocity) * belt.is_known, speed)
        gained = self._weight_of(own_px_s * elapsed_s)
        lost = self._weight_of(max(belt_px_s - 2 * own_px_s, 0) * elapsed_s)
        share = self.riding_share
        self.riding_share = max(share + gained * (1 - share) - lost * share, 0)
        self.stability += self._weight_of(speed * elapsed_s) * (self.is_stable - self.stability)

    def _weight_of(self, distance_px: float) -> float:
        """The weight in a running average of a frame that covers this distance."""
        return min(distance_px / (_AVERAGING_VIEWS * self._grid.view_px), _MAX_FRAME_WEIGHT)


def _shift_of_edges(old: Blob, new: Blob, predicted: Shift, grid: Grid) -> Shift | None:
    """How far a blob's box has moved, by those of its edges that are not the view's.

    A blob's centre jumps when it enters the view or meets another, but one of its edges does not.
    None if it spans the view in the direction in which it should move.
    """
    x, y, width, height = grid.covered
    near_px, shifts = grid.cell_px / 2, []
    for expected, old_low, new_low, old_high, new_high, low, high in (
        (predicted[0], old.left, new.left, old.right, new.right, x, x + width),
        (predicted[1], old.top, new.top, old.bottom, new.bottom, y, y + height),
    ):
        by_low, by_high = new_low - old_low, new_high - old_high
        has_low = old_low > low + near_px and new_low > low + near_px
        has_high = old_high < high - near_px and new_high < high - near_px
        if has_low and has_high and abs(by_low - by_high) < 2 * grid.cell_px:
            shifts.append((by_low + by_high) / 2)
        elif has_low and has_high:
            shifts.append(min(by_low, by_high, key=lambda move: abs(move - expected)))
        elif has_low or has_high:
            shifts.append(by_low if has_low else by_high)
        elif abs(expected) > math.hypot(*predicted) / 2:
            return None
        else:
            shifts.append(0.0)
    return shifts[0], shifts[1]


def _towards(old: Shift, x: float, y: float, weight: float) -> Shift:
    """One step of a running average."""
    return old[0] + weight * (x - old[0]), old[1] + weight * (y - old[1])


def _dot(vector: Shift, x: float, y: float) -> float:
    return vector[0] * x + vector[1] * y
