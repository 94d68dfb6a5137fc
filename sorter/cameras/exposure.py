"""Choosing an exposure that keeps goods sharp and unclipped, whatever the camera."""

from collections.abc import Callable, Iterable

import numpy as np

from sorter.core.items import Example
from sorter.core.pictures import Cutout, Frame, Pixels
from sorter.core.settings import Settings
from sorter.core.settings.belt import BeltSettings

MOST_BLUR_PX = 2.0
JUDGED_ITEMS = 5
_UNSCALED_EXPOSURE_US = 4000  # while the belt's scale is not known
_WHITE = 250
_WATCH_S = 1.5
_MOST_CLIPPED = 0.003  # of the region; less is a glint
_DIMMEST_BELT = 40
_MOST_STOPS = 4
_MOST_OF_AN_ITEM = 0.2


def top_speed_px_s(settings: Settings) -> float | None:
    """At which items are judged, if that is known."""
    belt = settings.belt
    return 0 if settings.mode == "stop" else belt.mm_per_px and belt.max_speed_mm_s / belt.mm_per_px


def sharp_exposure_us(settings: Settings) -> int:
    if (speed_px_s := top_speed_px_s(settings)) is None:
        return _UNSCALED_EXPOSURE_US
    return round(1e6 * MOST_BLUR_PX / max(speed_px_s, 1))


def sample(frame: Frame, belt: BeltSettings) -> Pixels:
    """Some thousands of the region's pixels, copied."""
    x, y, width, height = belt.region or (0, 0, *frame.size_px)
    rgb = frame.rgb[y : y + height, x : x + width]
    rgb = rgb if rgb.size else frame.rgb  # the line says so if the region is outside
    step = max(1, max(rgb.shape) // 120)
    return rgb[::step, ::step].copy().reshape(-1, 3)


def spare_highlights(
    read: Callable[[], Frame], dim_to: Callable[[float], None], belt: BeltSettings
) -> None:
    """Halve the light while anything that lies or passes in view clips.

    A camera's own exposure makes a dark belt grey, and pale goods on it white.
    """
    for stop in range(1, _MOST_STOPS + 1):
        if not _sees_clipping(read, belt):
            return
        dim_to(0.5**stop)


def is_clipped(cutout: Cutout) -> bool:
    brightest = cutout.rgb[::2, ::2][cutout.mask[::2, ::2] > 0].max(axis=1)
    white = cutout.ceiling * _WHITE / 255
    return bool(np.count_nonzero(brightest >= white) > _MOST_OF_AN_ITEM * len(brightest))


def clipped_classes(examples: Iterable[Example]) -> list[str]:
    """Those of which most of the latest examples clip."""
    cutouts: dict[str, list[Cutout]] = {}
    for example in examples:
        cutouts.setdefault(example.label, []).append(example.cutout)
    return sorted(
        label
        for label, own in cutouts.items()
        if np.mean([is_clipped(cutout) for cutout in own[-JUDGED_ITEMS:]]) > 0.5
    )


def _sees_clipping(read: Callable[[], Frame], belt: BeltSettings) -> bool:
    until_s = read().time_s + _WATCH_S
    for _ in range(1000):  # whatever the camera's clock does
        frame = read()
        time_s, brightest = frame.time_s, sample(frame, belt).max(axis=1)
        del frame  # the camera's own buffer
        if np.median(brightest) < _DIMMEST_BELT or time_s > until_s:
            break
        if (brightest >= _WHITE).mean() > _MOST_CLIPPED:
            return True
    return False
