"""Whether the camera can see the belt, and how the light on it differs from when it was taught."""

import numpy as np

from sorter.core.pictures import BeltReference, Floats, Pixels
from sorter.detection.belt import Foreground

DARK = "the picture is dark: the lights have failed, or the lens is covered"
BLOCKED = "the belt is hidden: the lens is covered, or the camera or a lamp has moved"
FROZEN = "the camera repeats one frame"

_DIMMEST, _BRIGHTEST = 0.45, 2.2  # of the usual light
_MOST_TINT = 1.4  # between the most and the least changed channel
_MOST_CHANGED = 0.8  # of the view
_BLACK_LEVEL = 5
_USUAL_LIGHT_S = 20.0  # light that is steady for this long becomes the usual light
_LEVEL_S = 1.0
_OFFSET = 2  # levels added before dividing, as black says little about the light


class Sight:
    def __init__(self, foreground: Foreground, taught: BeltReference | None, time_s: float) -> None:
        self._foreground = foreground
        self._level = foreground.model.level()
        self._first_level = self._level
        self._accepted_s = self._measured_s = time_s
        self._taught_level: Floats | None = None
        self.is_proven = False  # an item has been counted against this reference
        self.set_taught(taught)

    def set_taught(self, taught: BeltReference | None) -> None:
        self._taught_level = None if taught is None else _median_level(taught.rgb)
        self._is_same_camera = taught is not None and taught.region == self._foreground.grid.region
        self._measure_level()

    def fault(self, time_s: float) -> str | None:
        """Why the latest frame cannot be used."""
        foreground = self._foreground
        gains = foreground.model.gain.tolist()
        if max(gains) < _DIMMEST:
            return DARK
        if (
            min(gains) > _BRIGHTEST
            or max(gains) > _MOST_TINT * min(gains)
            or foreground.changed_share > _MOST_CHANGED
        ):
            return BLOCKED
        if time_s - self._accepted_s > _USUAL_LIGHT_S:
            self._accepted_s, self._measured_s = time_s, -np.inf
            foreground.accept_light()
        if time_s - self._measured_s > _LEVEL_S and self._taught_level is not None:
            self._measured_s = time_s
            self._measure_level()
        return None

    def started_dark(self) -> bool:
        """Whether the reference itself was taken with the lights off or the lens covered."""
        if self.is_proven:
            return False
        level = self._first_level * self._foreground.light
        taught = self._taught_level if self._is_same_camera else None
        return bool(level.max() < (_BLACK_LEVEL if taught is None else 0.35 * taught.max()))

    def reference_was_bad(self) -> bool:
        """Whether the view that differs from the reference is the better one of the two."""
        model = self._foreground.model
        seen, bare = (
            model.grid.seen[model.grid.inside].astype(np.float32),
            model.mean[model.grid.inside],
        )
        return not self.is_proven and bool(
            _detail(seen) > 1.3 * _detail(bare) or seen.mean() > 1.5 * bare.mean()
        )

    def correction(self) -> Floats:
        """What to multiply red, green and blue by, to see items under the light of teaching."""
        to_taught = self._to_taught()
        return np.reciprocal(self._foreground.light) if to_taught is None else to_taught

    def differs_from_taught(self) -> bool:
        return self._taught_level is not None and self._to_taught() is None

    def _to_taught(self) -> Floats | None:
        """None where the belt is too unlike the taught one for light to be the cause."""
        if self._taught_level is None:
            return None
        now = self._level * self._foreground.model.gain
        ratio = np.asarray((self._taught_level + _OFFSET) / (now + _OFFSET), np.float32)
        low, high = min(ratio.tolist()), max(ratio.tolist())
        return ratio if low > 0.5 and high < 2 and high < 1.25 * low else None

    def _measure_level(self) -> None:
        model = self._foreground.model
        self._level = _median_level(np.moveaxis(model.mean[model.grid.inside], 0, 2))


def _median_level(rgb: Floats | Pixels) -> Floats:
    """The mean colour of the middle half by brightness, which an item in view hardly shifts."""
    step = max(1, max(rgb.shape[:2]) // 24)
    colours = rgb[step // 2 :: step, step // 2 :: step].reshape(-1, 3).astype(np.float32)
    order = np.argsort(colours[:, 1])
    level: Floats = colours[order[len(order) // 4 : len(order) - len(order) // 4]].mean(axis=0)
    return level


def _detail(planes: Floats) -> float:
    return float(np.abs(np.diff(planes[1], axis=0)).mean() + np.abs(np.diff(planes[1])).mean())
