"""Checks that the camera sees the belt, and compares the light with the light when it was taught.

Both checks use the belt's "level", which is its typical red, green and blue. A "tint" is the
largest channel's gain divided by the smallest channel's. The constants were chosen by trial.
"""

import math

import cv2
import numpy as np

from sorter.core.checkpoint import Checkpoint
from sorter.core.faults import BLOCKED, DARK, OTHER_LIGHT, Fault
from sorter.core.jit import kernel
from sorter.core.pictures import BeltReference, Floats, Pixels
from sorter.detection.finding.foreground import Foreground

_DARK_SHARE = 0.4  # of the usual level; below it the view is dark
_BLACK_LEVEL = 5  # a picture with a lower mean is dark, whatever is usual
_BLOCKED_TINT = 1.4  # no lamp drifts so far, so something else is in front of the lens
# A change of light is undone up to this factor and tint.
_CORRECTABLE_FACTOR = 1.8
_CORRECTABLE_TINT = 1.25
# A view that was learnt anew is still the belt within this factor and tint.
_SAME_BELT_FACTOR = 1.15
_SAME_BELT_TINT = 1.1
_USUAL_LEVEL_S = 20.0  # the time constant by which the usual level follows a slow drift
_START_UP_FACTOR = 1.5  # before any goods, a view that gets so much brighter is the new usual
_MEASURE_INTERVAL_S = 0.5
_SAME_GAIN = 0.01  # a smaller change of the light's gain needs no new check
_OFFSET_LEVELS = 2  # added before dividing, as black says little about the light
_SAMPLES_PER_SIDE = 24
# Flare from passing goods moves a black belt by a level or two, which would read as a great change
# of light. So a channel is not trusted at the first of these levels, and fully from the second.
_TRUSTED_LEVELS = 8, 24


class ViewCheck:
    """Remembers the level of the real belt, since the background model learns a lens cap too."""

    def __init__(self, foreground: Foreground) -> None:
        self._foreground = foreground
        self._since_measured_s = 0.0
        self._is_black = False
        self._cleared_gain: list[float] | None = None  # at which the last check found no fault
        self._taught_cells: Floats | None = None
        self.measure()
        self._usual_level = self._first_level = self._level()
        self._taught_level: Floats | None = None
        self._is_taught_region = False
        self._is_confirmed = False  # goods have ridden by, so the usual level is the belt's
        self._is_other_view = False

    def set_taught(self, taught: BeltReference | None) -> None:
        """Take the belt that a recipe was taught on as the reference for the light."""
        grid, level_before = self._foreground.grid, self._level()
        self._taught_level = self._taught_cells = None
        self._is_taught_region = taught is not None and taught.region == grid.region
        if taught:
            self._taught_level = _interquartile_mean(_sampled(taught.rgb)) + _OFFSET_LEVELS
        if taught and self._is_taught_region:
            cells = cv2.resize(taught.rgb, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)
            self._taught_cells = _sampled(np.asarray(cells, np.uint8)) + np.float32(_OFFSET_LEVELS)
        self.measure()
        # The level is now measured another way, which is no change of light.
        self._usual_level = self._usual_level * self._level() / level_before
        self._first_level = self._first_level * self._level() / level_before

    def measure(self) -> None:
        """Measure the background model's level. Call it after any jump of the model."""
        seen, self._cleared_gain = self._foreground.change.seen, None
        cells = _sampled(self._foreground.model.mean.transpose(1, 2, 0))
        if self._taught_cells is not None and self._taught_level is not None:
            # Cell by cell, so that the belt's pattern and the lamp's hot spot cancel out.
            ratios = (cells + _OFFSET_LEVELS) / self._taught_cells
            cells = ratios * self._taught_level - _OFFSET_LEVELS
        self._model_level = _interquartile_mean(cells)
        self._is_black = bool(seen.max() < 3 * _BLACK_LEVEL and seen.mean() < _BLACK_LEVEL)

    def save_or_restore(self, checkpoint: Checkpoint) -> None:
        """Save or restore the levels of light that the view is compared with."""
        self._model_level = checkpoint.array("model level", self._model_level)
        self._usual_level = checkpoint.array("usual level", self._usual_level)
        self._first_level = checkpoint.array("first level", self._first_level)
        self._since_measured_s = checkpoint.number("level age", self._since_measured_s, 0)
        self._is_confirmed = checkpoint.flag("view is confirmed", self._is_confirmed)
        self._is_other_view = checkpoint.flag("view is another", self._is_other_view)

    def note_model_reset(self) -> None:
        """The whole view changed and was learnt anew. It is blocked if it is unlike the belt."""
        self.measure()
        change = _light_factors(self._level(), self._usual_level)
        is_same = _is_within(change, _SAME_BELT_FACTOR, _SAME_BELT_TINT)
        self._is_other_view = self._is_confirmed and not is_same

    def confirm_belt(self) -> None:
        """Take the present view for the belt, because goods were seen to ride through it."""
        self._usual_level, self._is_other_view = self._level(), False
        if not self._is_confirmed:
            self._first_level, self._is_confirmed = self._usual_level, True

    def fault(self, elapsed_s: float, has_recipe: bool) -> Fault | None:
        """What is wrong with the view now. The light's colour matters only with a recipe."""
        self._since_measured_s += elapsed_s
        if is_due := self._since_measured_s > _MEASURE_INTERVAL_S:
            self._since_measured_s = 0.0
            self.measure()
        # This runs for each frame, and the light has seldom changed.
        gain = self._foreground.model.light.gain.tolist()
        if self._cleared_gain and math.dist(gain, self._cleared_gain) < _SAME_GAIN:
            return None
        level, self._cleared_gain = self._level(), None
        is_usual = self._is_confirmed or _is_within(_light_factors(level, self._usual_level))
        if not is_usual and self._taught_level is not None and not self.differs_from_taught():
            self._usual_level = self._first_level = level  # the first frame did not show the belt
        if self._is_black or max((level / self._usual_level).tolist()) < _DARK_SHARE:
            return DARK
        change = _light_factors(self._usual_level, level).tolist()
        is_tinted = max(change) > _BLOCKED_TINT * min(change)
        if (is_tinted and (self._is_confirmed or min(change) < 1)) or self._is_other_view:
            return BLOCKED
        if is_due:
            is_starting_up = not self._is_confirmed and max(change) >= _START_UP_FACTOR
            weight = 1 if is_starting_up else _MEASURE_INTERVAL_S / _USUAL_LEVEL_S
            self._usual_level = self._usual_level + weight * (level - self._usual_level)
        has_reference = self._is_taught_region or self._is_confirmed
        if has_recipe and has_reference and self._correction() is None:
            return OTHER_LIGHT
        self._cleared_gain = gain
        return None

    def correction(self) -> Floats:
        """What to multiply red, green and blue by, to see items under the light of teaching."""
        correction = self._correction()
        return np.ones(3, np.float32) if correction is None else correction

    def differs_from_taught(self) -> bool:
        """Whether the belt is too unlike the taught one for a change of light to explain it."""
        taught = self._taught_level
        return taught is not None and not _is_within(_light_factors(self._level(), taught))

    def _correction(self) -> Floats | None:
        """The correction to the taught belt, or on another machine to the belt as first seen."""
        level, taught, first = self._level(), self._taught_level, self._first_level
        if taught is not None and _is_within(ratio := _light_factors(level, taught)):
            return ratio
        if not self._is_taught_region and _is_within(ratio := _light_factors(level, first)):
            return ratio
        return None

    def _level(self) -> Floats:
        """The belt's level under the present light."""
        return self._model_level * self._foreground.model.light.gain + np.float32(_OFFSET_LEVELS)


@kernel
def _light_factors(level: Floats, target: Floats) -> Floats:
    """The factor on each channel's light that takes the belt from one level to another.

    A channel that is nearly black in both follows the others. As all get so, the factors go to 1.
    """
    low, high = _TRUSTED_LEVELS
    trusts, logs, factors = np.empty(3), np.empty(3), np.empty(3, np.float32)
    for c in range(3):
        trusts[c] = min(max((max(level[c], target[c]) - low) / (high - low), 0), 1)
        logs[c] = trusts[c] * math.log(target[c] / level[c])
    mean_log = logs.sum() / max(trusts.sum(), 1)
    for c in range(3):
        factors[c] = math.exp(logs[c] + (1 - trusts[c]) * mean_log)
    return factors


def _is_within(
    ratio: Floats, factor: float = _CORRECTABLE_FACTOR, tint: float = _CORRECTABLE_TINT
) -> bool:
    """Whether a ratio of two levels is within this factor of 1, and has less than this tint."""
    ratios = ratio.tolist()
    low, high = min(ratios), max(ratios)
    return bool(low > 1 / factor and high < factor and high < tint * low)


def _sampled(rgb: Floats | Pixels) -> Floats:
    step = max(1, max(rgb.shape[:2]) // _SAMPLES_PER_SIDE)
    return np.array(rgb[step // 2 :: step, step // 2 :: step], np.float32, order="C")


def _interquartile_mean(rgb: Floats) -> Floats:
    """The mean of the middle half of each channel, which an item in view hardly shifts.

    Each is trimmed by itself, since red goods on a green belt may differ from it in red alone.
    """
    levels = np.sort(rgb.reshape(-1, 3).T)
    quarter = levels.shape[1] // 4
    return np.asarray(levels[:, quarter : levels.shape[1] - quarter].mean(axis=1), np.float32)
