"""From taught pictures to something that decides, by any of the three methods."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Self

import numpy as np

from sorter.core.errors import SorterError
from sorter.core.items import Example, Reason, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Cutout, Floats
from sorter.detection.paper import nine_features
from sorter.recognition import combined
from sorter.recognition.features import (
    FEATURE_VERSION,
    GROUPS,
    LENGTH,
    LENGTH_WITHOUT_SIZE,
    describe,
)
from sorter.recognition.features.variations import variations
from sorter.recognition.metric import Doubles, Taught
from sorter.recognition.mknn import Knn, Mknn
from sorter.recognition.paper import PaperClassifier
from sorter.recognition.prototypes import Prototypes

MODEL_VERSION = f"{FEATURE_VERSION}.3"  # raise the second part with any change to learning
NO_ITEM = Verdict(None, reason=Reason.NO_ITEM, detail="no item was found")
_VARIED_EXAMPLES = 48
_CEILINGS = 232, 216, 200, 185, 170
_HARMLESS_CEILING, _CEILING_SLACK = 243, 1.01
_CLIPPED_SHARE = 0.01  # of an item's pixels


@dataclass(frozen=True, slots=True)
class CombinedRecogniser:
    """Under brighter light than it was taught in, an item's bright parts clip and are lost.

    Such a view goes to a model whose examples were clipped at the same level.
    """

    models: dict[int, combined.Combined]  # by that level, from 255 down
    method = Method.COMBINED

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        level = 255
        if views[0].ceiling < _HARMLESS_CEILING and _exceeds(views[0], views[0].ceiling - 2):
            fitting = (n for n in self.models if n <= _CEILING_SLACK * views[0].ceiling)
            level = next(fitting, min(self.models))
            views = [_clipped(view, level) for view in views]
        features = describe(views[0])
        for view in views[1:]:
            features += describe(view)
        features /= len(views)
        model = self.models[level]
        return model.decide(features[: len(model.prototypes.whitening)]), features

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        for level, model in self.models.items():
            numbers = level, model.limit, model.margin
            for array in (numbers, model.labels, model.group_names, *astuple(model.prototypes)):
                np.save(file, array)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        file, models = io.BytesIO(data), {}
        while file.tell() < len(data):
            (level, limit, margin), labels, groups = (np.load(file).tolist() for _ in range(3))
            prototypes = Prototypes(*(np.load(file) for _ in fields(Prototypes)))
            models[int(level)] = combined.Combined(
                tuple(labels), tuple(groups), prototypes, limit, margin
            )
        return cls(models)


@dataclass(frozen=True, slots=True)
class PaperRecogniser:
    model: PaperClassifier
    side_px: int  # the longer side of the frames in whose pixels area and perimeter are counted
    method = Method.PAPER

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        return self.model.decide(paper_features(views[0], self.side_px)), None


@dataclass(frozen=True, slots=True)
class MknnRecogniser:
    model: Knn
    length: int
    method = Method.MKNN

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        features = describe(views[0])
        return self.model.decide(for_neighbours(features[: self.length])), features


Recogniser = CombinedRecogniser | PaperRecogniser | MknnRecogniser


@dataclass(frozen=True, slots=True)
class Training:
    recogniser: Recogniser
    held_out: Callable[[], list[Verdict | None]]  # None for an example that is its class's only


def train(
    examples: Sequence[Example],
    method: Method = Method.COMBINED,
    strictness: float = 0,
    use_size: bool = True,
    measure: Callable[[Cutout], Floats] = describe,
    for_belt: bool = False,
) -> Training:
    """`for_belt` prepares for a line that corrects changes of light."""
    if not examples:
        raise SorterError("there are no examples to learn from")
    names = [example.label for example in examples]
    labels = sorted(set(names))
    numbers = {label: number for number, label in enumerate(labels)}
    classes = np.array([numbers[name] for name in names])
    items: dict[tuple[str, str], int] = {}
    specimens = np.array([items.setdefault((e.label, e.specimen), len(items)) for e in examples])
    item_counts = Counter(label for label, _ in items)

    def each(judge: Callable[[int], Verdict]) -> Callable[[], list[Verdict | None]]:
        return lambda: [judge(i) if item_counts[n] > 1 else None for i, n in enumerate(names)]

    if method is Method.PAPER:
        side_px = max(examples[0].cutout.frame_size_px)
        nines = [paper_features(example.cutout, side_px) for example in examples]
        paper = PaperClassifier(nines, names)
        return Training(
            PaperRecogniser(paper, side_px),
            each(lambda i: paper.decide(nines[i], specimens == specimens[i])),
        )
    length = LENGTH if use_size else LENGTH_WITHOUT_SIZE
    features = np.array([measure(example.cutout)[:length] for example in examples])
    if method is Method.MKNN:
        mknn = Mknn(for_neighbours(features), names)
        return Training(
            MknnRecogniser(mknn, length),
            each(lambda i: mknn.decide(for_neighbours(features[i]), specimens == specimens[i])),
        )
    groups = {name: group for name, group in GROUPS.items() if group.stop <= length}
    taught = Taught(features.astype(np.float64), classes, specimens)
    model, held = combined.fit(taught, labels, groups, _nuisance(examples, features), strictness)
    models = {255: model}
    for level in _CEILINGS if for_belt else ():
        if any(_exceeds(example.cutout, level) for example in examples):
            clipped = [replace(e, cutout=_clipped(e.cutout, level)) for e in examples]
            rows = np.array([describe(example.cutout)[:length] for example in clipped])
            taught = taught._replace(features=rows.astype(np.float64))
            models[level], _ = combined.fit(
                taught, labels, groups, _nuisance(clipped, rows), strictness
            )
    return Training(
        CombinedRecogniser(models),
        each(lambda i: model.verdict(held.distances[i], held.spreads[i], features[i])),
    )


def paper_features(cutout: Cutout, side_px: int) -> Doubles:
    features = nine_features(cutout)
    zoom = cutout.scale * side_px / max(cutout.frame_size_px)
    features[6:8] *= zoom**2, zoom
    return features


def for_neighbours(features: Floats) -> Floats:
    """Scaled so that neighbours of one class lie about 1 apart, beside which MKNN adds its 0.5."""
    scaled: Floats = features / np.float32(features.shape[-1] ** 0.5)
    return scaled


def _exceeds(cutout: Cutout, level: float) -> bool:
    over = np.count_nonzero(cutout.rgb[cutout.mask.view(np.bool_)] >= level)
    return bool(over > _CLIPPED_SHARE * np.count_nonzero(cutout.mask))


def _clipped(cutout: Cutout, level: int) -> Cutout:
    return replace(cutout, rgb=np.minimum(cutout.rgb, np.uint8(level)))


def _nuisance(examples: Sequence[Example], features: Floats) -> Doubles:
    rows = range(0, len(examples), -(-len(examples) // _VARIED_EXAMPLES))
    length = features.shape[1]
    changes = np.array(
        [describe(v)[:length] - features[i] for i in rows for v in variations(examples[i].cutout)],
        np.float64,
    )
    covariance: Doubles = changes.T @ changes / len(rows)
    return covariance
