"""The default method: the nearest class, and then that class's own inspection."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sorter.core.items import NO_ITEM, Example, Reason, Spot, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Cutout, Floats, Ints
from sorter.core.recipes import ClassOptions
from sorter.recognition import combined
from sorter.recognition.features import GROUPS, describe, describe_patch
from sorter.recognition.features.parts import parts_of
from sorter.recognition.features.patch import SIDE, Patch, make_patch
from sorter.recognition.features.variations import variations
from sorter.recognition.inspector import RIM, WHOLE, Finding, Inspector, Look
from sorter.recognition.metric import Doubles, Taught
from sorter.recognition.part_bank import PartBank
from sorter.recognition.prototypes import Prototypes

STRICTNESS_STEP = 0.88
_USUAL_PARTS, _PARTS_WEIGHT = 0.65, 9.0
_MARGIN = 1.1  # how many times further the second class must be
_STRANGER, _STRANGER_TO_ITS_OWN = 1.3, 1.8  # limits beyond which an item is not merely flawed
_VARIED_EXAMPLES, _VARIED_OF_A_CLASS, _INSPECTED_EXAMPLES = 48, 10, 80
_CEILINGS = 232, 216, 200, 185, 170
_HARMLESS_CEILING, _CEILING_SLACK = 243, 1.01
_CLIPPED_SHARE = 0.01  # of an item's pixels
_MOSTLY = 0.9  # an item that is odd all over is another thing, not a flawed one
# A neighbour dents an item's outline. The rest of its rim is still inspected in full.
_DENTED, _OF_THE_OUTLINE = 1.6, ("shape", "profile", "outline")
_MOST_SPOTS, _SPOT_CELLS = 6, 7


class Models(NamedTuple):
    classes: combined.Combined
    inspectors: tuple[Inspector, ...]


@dataclass(frozen=True, slots=True)
class CombinedRecogniser:
    """Under brighter light than it was taught in, an item's bright parts clip and are lost.

    Such a view goes to models whose examples were clipped at the same level.
    """

    models: dict[int, Models]  # by that level, from 255 down
    strictness: float
    options: Mapping[str, ClassOptions]
    method = Method.COMBINED

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        level = 255
        if views[0].ceiling < _HARMLESS_CEILING and _exceeds(views[0], views[0].ceiling - 2):
            fitting = (n for n in self.models if n <= _CEILING_SLACK * views[0].ceiling)
            level = next(fitting, min(self.models))
            views = [_clipped(view, level) for view in views]
        patch = make_patch(views[0])
        features = np.mean([describe_patch(patch), *map(describe, views[1:])], axis=0)
        classes, inspectors = self.models[level]
        used = features[: len(classes.prototypes.whitening)]
        distances = classes.prototypes.distances(used[None])[0]
        finding = inspectors[self.nearest_good(distances)].inspect(Look(used, *parts_of(patch)))
        verdict = self.verdict(
            distances, classes.prototypes.spreads, used, finding, level, patch.contacts is not None
        )
        if verdict.reason is Reason.FLAWED:
            verdict = replace(verdict, flaws=_spots(patch, finding.odd_cells))
        return verdict, features

    def nearest_good(self, distances: Floats) -> int:
        labels, order = self.models[255].classes.labels, distances.argsort().tolist()
        return int(next((n for n in order if not self._options(labels[n]).is_bad), order[0]))

    def verdict(
        self,
        distances: Floats,
        spreads: Floats,
        features: Floats,
        finding: Finding,
        level: int = 255,
        is_touched: bool = False,
    ) -> Verdict:
        """`distances` are to each class, and `finding` is by the nearest that is not bad."""
        classes, inspectors = self.models[level]
        first = self.nearest_good(distances)
        nearest = classes.labels[first]
        strictness = self.strictness + self._options(nearest).strictness
        own = (finding.distances / STRICTNESS_STEP**strictness).tolist()
        among = (
            float(distances[first] / spreads[first]) / classes.limit / STRICTNESS_STEP**strictness
        )
        if (items := int(inspectors[first].items)) > 1:
            # A class of few items has a wide limit of its own, but odd parts still add doubt.
            weight = _PARTS_WEIGHT / max(items, 3) ** 2
            among *= (float(finding.distances[WHOLE + 1 :].max()) / _USUAL_PARTS) ** weight

        def oddest_group() -> str:
            if among > 1:
                return classes.group_names[classes.prototypes.furthest_group(features, first)]
            return classes.group_names[inspectors[first].whole.furthest_group(features, 0)]

        if is_touched and max(among, own[WHOLE]) > 1 and oddest_group() in _OF_THE_OUTLINE:
            among, own[WHOLE] = among / _DENTED, own[WHOLE] / _DENTED
        second = next((n for n in distances.argsort()[:2].tolist() if n != first), None)
        rival = None if second is None else classes.labels[second]
        margin = 1 + (_MARGIN - 1) * 1.4**strictness
        doubt = (
            0.0
            if second is None
            else (margin * distances[first] + 1e-3) / (distances[second] + 1e-6)
        )
        is_like_bad = rival is not None and self._options(rival).is_bad
        distance = max(*own, among, min(float(doubt), 10) if is_like_bad else 0)

        def rejected(reason: Reason, detail: str, rival: str | None = None) -> Verdict:
            return Verdict(None, nearest, distance, reason, detail, rival, finding.blemish_share)

        if is_like_bad and doubt > 1:
            return rejected(Reason.FLAWED, f"more like {rival} than a good {nearest}", rival)
        is_stranger = not (among <= _STRANGER and own[WHOLE] <= _STRANGER_TO_ITS_OWN)
        is_stranger |= own[WHOLE] > 1 and finding.blemish_share > _MOSTLY
        is_flawed = max(own[WHOLE + 1 :]) > 1
        # Among very uniform goods, one stain puts even the whole item far from its class.
        if (is_stranger and not (finding.is_local and is_flawed)) or (
            distance > 1 and not is_flawed
        ):
            return rejected(Reason.UNKNOWN, f"unlike {nearest} in {oddest_group()}")
        if doubt >= 1:
            verdict = rejected(Reason.AMBIGUOUS, f"between {nearest} and {rival}", rival)
        elif is_flawed:
            where = "outline" if own[RIM] == max(own[WHOLE + 1 :]) else "surface"
            verdict = replace(
                rejected(Reason.FLAWED, f"its {where} is unlike that of a good {nearest}"),
                is_only_blemished=own[RIM] <= 1,
            )
        else:
            verdict = Verdict(nearest, nearest, distance, blemish_share=finding.blemish_share)
        return verdict

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        for level, (classes, inspectors) in self.models.items():
            numbers = level, classes.limit
            for array in (
                numbers,
                classes.labels,
                classes.group_names,
                *_arrays(classes.prototypes),
            ):
                np.save(file, array)
            for inspector in inspectors:
                for array in _arrays(inspector):
                    np.save(file, array)
        return file.getvalue()

    @classmethod
    def from_bytes(
        cls, data: bytes, strictness: float, options: Mapping[str, ClassOptions]
    ) -> Self:
        file, models = io.BytesIO(data), {}

        def load(kind: Any) -> Any:
            return kind(*(np.load(file) for _ in fields(kind)))

        while file.tell() < len(data):
            (level, limit), labels, groups = (np.load(file).tolist() for _ in range(3))
            classes = combined.Combined(tuple(labels), tuple(groups), load(Prototypes), limit)
            inspectors = tuple(
                Inspector(
                    load(Prototypes),
                    load(PartBank),
                    load(PartBank),
                    *(np.load(file) for _ in range(3)),
                )
                for _ in labels
            )
            models[int(level)] = Models(classes, inspectors)
        return cls(models, strictness, options)

    def _options(self, label: str) -> ClassOptions:
        return self.options.get(label) or ClassOptions()


class CombinedTraining:
    def __init__(
        self, examples: Sequence[Example], taught: Taught, labels: Sequence[str], for_belt: bool
    ) -> None:
        self._examples, self._taught = examples, taught
        length = taught.features.shape[1]
        self._groups = {name: group for name, group in GROUPS.items() if group.stop <= length}
        cutouts = [example.cutout for example in examples]
        rows = [np.flatnonzero(taught.classes == number) for number in range(len(labels))]
        self._rows = [own[:: -(-len(own) // _INSPECTED_EXAMPLES)] for own in rows]
        self._nuisances = [_nuisance(cutouts, taught, own, _VARIED_OF_A_CLASS) for own in rows]
        self._own: dict[int, Doubles] = {}
        nuisance = _nuisance(cutouts, taught, np.arange(len(cutouts)), _VARIED_EXAMPLES)
        classes, self._held = combined.fit(taught, labels, self._groups, nuisance)
        inspectors = []
        for number, own in enumerate(self._rows):
            inspector, distances = self._inspector(number, cutouts, taught)
            inspectors.append(inspector)
            self._own.update(zip(own.tolist(), distances, strict=True))
        self.models = {255: Models(classes, tuple(inspectors))}
        for level in _CEILINGS if for_belt else ():
            if clips := [row for row, cutout in enumerate(cutouts) if _exceeds(cutout, level)]:
                clipped, features = list(cutouts), taught.features.copy()
                for row in clips:
                    clipped[row] = _clipped(cutouts[row], level)
                    features[row] = describe(clipped[row])[:length]
                dimmed = taught._replace(features=features)
                for number in np.unique(taught.classes[clips]).tolist():
                    inspectors[number] = self._inspector(number, clipped, dimmed)[0]
                classes = combined.fit(dimmed, labels, self._groups, nuisance)[0]
                self.models[level] = Models(classes, tuple(inspectors))

    def held_out(self, recogniser: CombinedRecogniser, row: int) -> Verdict:
        """By models that never saw its specimen."""
        distances, features = (
            self._held.distances[row],
            self._taught.features[row].astype(np.float32),
        )
        number = recogniser.nearest_good(distances)
        if number == self._taught.classes[row] and row in self._own:
            finding = Finding(self._own[row], 0.0, np.empty(0, np.int32))
        else:
            look = Look(features, *parts_of(make_patch(self._examples[row].cutout)))
            finding = self.models[255].inspectors[number].inspect(look)
        return recogniser.verdict(distances, self._held.spreads[row], features, finding)

    def _inspector(
        self, number: int, cutouts: Sequence[Cutout], taught: Taught
    ) -> tuple[Inspector, Doubles]:
        rows = self._rows[number]
        looks = [
            Look(taught.features[row].astype(np.float32), *parts_of(make_patch(cutouts[row])))
            for row in rows
        ]
        groups = list(self._groups.values())
        return Inspector.fit(looks, taught.specimens[rows], groups, self._nuisances[number])


def _spots(patch: Patch, cells: Ints) -> tuple[Spot, ...]:
    """Circles round the oddest cells."""
    points, spots = np.column_stack([cells % SIDE, cells // SIDE]).astype(float), list[Spot]()
    while len(points) and len(spots) < _MOST_SPOTS:
        is_near = np.linalg.norm(points - points[0], axis=1) <= 2 * _SPOT_CELLS
        centre = points[is_near].mean(axis=0)
        radius = float(np.linalg.norm(points[is_near] - centre, axis=1).max()) + 2
        along, across = ((centre - (SIDE - 1) / 2) * patch.cell_px).tolist()
        cos, sin = math.cos(patch.turn), math.sin(patch.turn)
        place = along * cos - across * sin, along * sin + across * cos, radius * patch.cell_px
        spots.append(Spot(*(round(value, 1) for value in place)))
        points = points[~is_near]
    return tuple(spots)


def _arrays(record: Any) -> Iterator[Any]:
    for value in (getattr(record, field.name) for field in fields(record)):
        yield from _arrays(value) if is_dataclass(value) else (value,)


def _exceeds(cutout: Cutout, level: float) -> bool:
    over = np.count_nonzero(cutout.rgb[cutout.mask.view(np.bool_)] >= level)
    return bool(over > _CLIPPED_SHARE * np.count_nonzero(cutout.mask))


def _clipped(cutout: Cutout, level: int) -> Cutout:
    return replace(cutout, rgb=np.minimum(cutout.rgb, np.uint8(level)))


def _nuisance(cutouts: Sequence[Cutout], taught: Taught, rows: Any, most: int) -> Doubles:
    """The covariance of the changes that another frame would have made to these rows."""
    rows, length = rows[:: -(-len(rows) // most)], taught.features.shape[1]
    changes = np.array(
        [describe(v)[:length] - taught.features[i] for i in rows for v in variations(cutouts[i])]
    )
    covariance: Doubles = changes.T @ changes / len(rows)
    return covariance
