"""What stands still in view: a jam, an item on a stopped belt, or no item at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from sorter.detection.belt import Foreground
from sorter.detection.odometer import Odometer
from sorter.detection.tracks import Track

_GHOST_S = 0.25
_FIXTURE_S = 1.5
_JAM_S = 1.0
_JAM_RUN = 0.3  # of the view: how far the belt must run under a thing that stays
_CRUMB = 0.2  # of a usual item's area


@dataclass(slots=True)
class _Rest:
    x: float
    y: float
    since_s: float
    belt_run_px: float = 0.0
    is_real: bool = False
    is_jam: bool = False


class Standstill:
    def __init__(self, foreground: Foreground) -> None:
        self._foreground = foreground
        self._view_px = max(foreground.grid.covered[2:])
        self._rests: dict[Track, _Rest] = {}
        self._usual_area = 0.0
        self.is_jammed = False

    def note_item(self, area: float) -> None:
        self._usual_area += (0.1 if self._usual_area else 1) * (area - self._usual_area)

    def update(
        self, tracks: Sequence[Track], time_s: float, elapsed_s: float, odometer: Odometer
    ) -> list[Track]:
        """Returns the tracks that are left when those that are no items are taken for belt."""
        known, self._rests = self._rests, {}
        self.is_jammed = False
        reach_px = 0.02 * self._view_px
        kept = []
        for track in tracks:
            blob, rest = track.blob, known.get(track)
            if rest is None or abs(blob.x - rest.x) + abs(blob.y - rest.y) > reach_px:
                self._rests[track] = _Rest(blob.x, blob.y, time_s)
                kept.append(track)
                continue
            if track.numbers:
                rest.belt_run_px += odometer.speed_px_s * elapsed_s if odometer.is_known else 0
                if self._absorbs(track, rest, time_s - rest.since_s):
                    continue
            self.is_jammed |= rest.is_jam
            self._rests[track] = rest
            kept.append(track)
        return kept

    def _absorbs(self, track: Track, rest: _Rest, still_s: float) -> bool:
        foreground = self._foreground
        if still_s > _GHOST_S and not rest.is_real:
            if foreground.is_ghost(track.numbers):
                foreground.absorb(track.numbers, might_be_item=False)
                return True
            rest.is_real = True
        is_stuck = still_s > _JAM_S and abs(rest.belt_run_px) > _JAM_RUN * self._view_px
        if track.travelled and track.blob.area > _CRUMB * self._usual_area:
            rest.is_jam |= is_stuck
        elif is_stuck or (still_s > _FIXTURE_S and not track.travelled):
            foreground.absorb(track.numbers, might_be_item=True)
            return True
        return False
