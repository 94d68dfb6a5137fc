"""Light that differs from the light at teaching: highlights that clip, and a photo's light."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from sorter.core.pictures import Cutout
from sorter.recognition.classifier.metric import Doubles, Numbers

# All chosen by trial.
_CLIPPED_SHARE = 0.01  # of an item's pixels; fewer that clip do not matter
_MIN_CHANGE = 0.02  # of the light in any channel; a smaller change is never undone
_MAX_CHANGE = 0.3  # a larger change is taken to be another backdrop, not other light
_MAX_DRIFT = 0.08  # of a camera's white balance from photo to photo, in any channel
_DRIFT_RANGE = 3  # times the drift that a quarter of the examples exceed
_MAX_GREY_TINT = 0.2  # a more colourful backdrop changes tint with shade, and so shows no drift
_DRIFT_STEP = 0.01  # it is undone in whole steps, so that a photo in steady light stays as it is
_DARK_LEVELS = 4  # added to a backdrop's colour, so that noise in black is no change of light
_MAX_EXAMPLES = 100  # the most examples whose backdrops are measured
_MIN_PIXELS = 16  # of backdrop; fewer say nothing of the light
_SAMPLED_PIXELS = 600  # of the backdrop, to which its light is fitted
_FITTING_ROUNDS = 3
_NEAR_ERRORS = 2.0  # a pixel is left out of the fit if its error is over this many median errors


def exceeds(cutout: Cutout, level: float) -> bool:
    """Whether clipping at this level would change the item."""
    over = np.count_nonzero(cutout.rgb[cutout.mask.view(np.bool_)] >= level)
    return bool(over > _CLIPPED_SHARE * np.count_nonzero(cutout.mask))


def clipped(cutout: Cutout, level: int) -> Cutout:
    """The cut-out as a sensor would see it whose white lies at this level."""
    return replace(cutout, rgb=np.minimum(cutout.rgb, np.uint8(level)))


@dataclass(frozen=True, slots=True)
class TaughtBackdrop:
    """The light round the examples, from which a photo's change of light can be read."""

    usual: Doubles  # as `_light_on_backdrop` gives it
    tolerances: Doubles  # how far the examples' own backdrops stray from that
    max_drift: float  # of their white balance; 0 if it was steady, or cannot be seen

    @classmethod
    def fit(cls, cutouts: Sequence[Cutout]) -> Self:
        sample = cutouts[:: -(-len(cutouts) // _MAX_EXAMPLES)]
        lights = np.array([*map(_light_on_backdrop, sample)])
        usual = np.median(lights, axis=0)
        strays = np.abs(lights - usual).max(axis=2)
        tolerances = np.maximum(2 * np.quantile(strays, 0.75, axis=0), _MIN_CHANGE)
        drifts = [np.abs(_drift(usual - light)).max() for light in lights]
        max_drift = min(_DRIFT_RANGE * float(np.quantile(drifts, 0.75)), _MAX_DRIFT)
        is_grey = np.abs(_drift(usual)).max() < _MAX_GREY_TINT
        return cls(usual, tolerances, max_drift if is_grey else 0.0)

    def balanced(self, cutout: Cutout) -> Cutout:
        """The cut-out with the usual white balance, if its own has drifted as the examples' did."""
        if not self.max_drift:
            return cutout
        drift = _drift(self.usual - _light_on_backdrop(cutout))
        if not 0 < np.abs(drift).max() <= self.max_drift:
            return cutout
        rgb = cv2.transform(cutout.rgb, np.diag(np.exp(drift)))
        return replace(cutout, rgb=np.asarray(rgb, np.uint8))

    def relit(self, cutout: Cutout) -> Cutout | None:
        """The cut-out under the light at teaching, or None if no change of light is plain."""
        change = self.usual - _light_on_backdrop(cutout)
        sizes = np.abs(change).max(axis=1)
        is_plain = sizes > self.tolerances
        if not is_plain.any() or sizes.max() > _MAX_CHANGE:
            return None
        terms = _plane_terms(cutout, np.arange(cutout.mask.size).reshape(cutout.mask.shape))
        rgb = cutout.rgb * np.exp(terms @ (change * is_plain[:, None]))
        return replace(cutout, rgb=rgb.clip(0, 255).round().astype(np.uint8))


def _drift(change: Doubles) -> Doubles:
    """The part of a change of light that is white balance: a logarithm for each channel."""
    drift: Doubles = _DRIFT_STEP * np.rint((change[0] - change[0].mean()) / _DRIFT_STEP)
    return drift


def _light_on_backdrop(cutout: Cutout) -> Doubles:
    """A plane through the logarithms of R, G and B round the item, with a row for each term.

    It is fitted to the pixels that lie nearest to it, so that shadows and neighbours have no say.
    """
    outside = np.flatnonzero(cutout.mask == 0)
    if len(outside) < _MIN_PIXELS:
        return np.zeros((3, 3))
    sample = outside[np.linspace(0, len(outside) - 1, _SAMPLED_PIXELS).astype(int)]
    terms = _plane_terms(cutout, sample)
    logs = np.log(cutout.rgb.reshape(-1, 3)[sample] + float(_DARK_LEVELS))
    plane = np.vstack([np.median(logs, axis=0), np.zeros((2, 3))])
    for _ in range(_FITTING_ROUNDS):
        errors = np.abs(logs - terms @ plane).sum(axis=1)
        is_near = errors <= _NEAR_ERRORS * np.median(errors)
        plane = np.linalg.lstsq(terms[is_near], logs[is_near], rcond=None)[0]
    return plane


def _plane_terms(cutout: Cutout, pixels: Numbers) -> Doubles:
    """For each of these flat indices: 1, and the pixel's x and y from -0.5 to 0.5."""
    height, width = cutout.mask.shape
    x, y = (pixels % width + 0.5) / width - 0.5, (pixels // width + 0.5) / height - 0.5
    return np.stack([np.ones_like(x), x, y], axis=-1)
