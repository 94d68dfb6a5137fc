"""Finds flawed items that slipped in among the good examples of a class."""

from collections.abc import Sequence

import numpy as np

from sorter.recognition.classifier.metric import Doubles, Numbers
from sorter.recognition.inspection.evidence import (
    GoodModel,
    Measured,
    area_evidence,
    spot_evidence,
    spot_scores,
)
from sorter.recognition.inspection.score import ENOUGH_ITEMS, Calibration

# All chosen by trial, on good beans and lemons with flawed ones among them, and on clean sets.
_OUTLIER_DISTANCE = 1.6  # by the other examples, whose threshold is at 1
_MIN_ITEMS = 15  # among fewer, an odd one is as likely to be a variety that belongs to the class
_MIN_RIGID_ITEMS = 8  # the same, for goods that are made alike
_MAX_SHARE = 0.15  # of the items, that may be left out
_RARE_SHARE = 0.1  # a mark that more of the items show is part of the class
_AREA_RATIO = 1.7  # of an item's worst area to the median item's
_SPOT_RATIO = 2.1  # the same, of its worst spot
_RATIO_GROWTH = 0.1  # the power by which both grow with the items, as more show starker marks
_MAX_VOUCHING = 0.5  # an item that explains more of another's mark than this has that mark too


def find_outliers(
    model: GoodModel,
    views: Sequence[Measured],
    specimens: Numbers,
    held_out: Doubles,
    items_left_out: int,
) -> Numbers:
    """Return the specimens that are far from the others, or that bear a rare, stark mark.

    `held_out` has the evidence about each view, by a model that never saw its specimen.
    `items_left_out` were found in earlier rounds, and are no longer among these.
    """
    items = len(np.unique(specimens)) + items_left_out
    most = int(_MAX_SHARE * items) - items_left_out
    if most <= 0 or items < (_MIN_RIGID_ITEMS if model.layout else _MIN_ITEMS):
        return specimens[:0]
    found = _far_specimens(specimens, held_out, most) + _marked_specimens(model, views, specimens)
    return np.array(list(dict.fromkeys(found))[:most], np.intp)


def _far_specimens(specimens: Numbers, held_out: Doubles, most: int) -> list[int]:
    """Return up to `most` specimens that are beyond `_OUTLIER_DISTANCE`, the worst first.

    Each is judged by a calibration without it, since an outlier widens one that it is part of.
    """
    items = len(np.unique(specimens))
    scores = Calibration.fit(held_out, items).scores(held_out)
    found: list[int] = []
    for row in np.argsort(-scores):
        if specimens[row] in found:
            continue
        others = held_out[~np.isin(specimens, [*found, specimens[row]])]
        distance = Calibration.fit(others, items - len(found) - 1).distance(held_out[row])
        if distance <= _OUTLIER_DISTANCE or len(found) == most:
            break
        found.append(int(specimens[row]))
    return found


def _marked_specimens(model: GoodModel, views: Sequence[Measured], specimens: Numbers) -> list[int]:
    """Return the specimens with a mark that few others show: first wide ones, then small ones.

    Holding out does not find these, because two examples with one mark vouch for each other. So
    each is compared with only those parts that many items have. A wide mark, such as rot, may be
    too faint to make its item an outlier, and yet teach that all such skin is good.
    """
    items = len(np.unique(specimens))
    common = model.surface.shared_by(max(round(_RARE_SHARE * items), 1) + 1)
    surfaces = [common.anomaly_scores(view.surface.features) for view in views]
    spots = list(map(spot_scores, views, surfaces))
    growth = max(items / ENOUGH_ITEMS, 1) ** _RATIO_GROWTH
    wide_rows = _standing_out(list(map(area_evidence, surfaces)), _AREA_RATIO * growth)
    rows = _standing_out(list(map(spot_evidence, spots)), _SPOT_RATIO * growth)
    # A fainter case of the same mark would still teach that it is good, so it goes too.
    for mark in [views[row].surface.features[spots[row].argmax()] for row in rows]:
        vouching = np.array([common.vouching(view.surface.features, mark) for view in views])
        rows += np.flatnonzero(vouching > _MAX_VOUCHING).tolist()
    return [int(specimens[row]) for row in wide_rows + rows]


def _standing_out(evidence: Sequence[float], max_ratio: float) -> list[int]:
    """Return the rows that are over this many times the median, the worst first."""
    ratios = np.exp(np.array(evidence) - np.median(evidence))
    return [int(row) for row in np.argsort(-ratios) if ratios[row] > max_ratio]
