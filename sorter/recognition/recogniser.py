"""From taught pictures to something that decides, by any of the three methods."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from sorter.core.errors import SorterError
from sorter.core.items import NO_ITEM, Example, Verdict
from sorter.core.methods import Method
from sorter.core.pictures import Cutout, Floats
from sorter.core.recipes import ClassOptions
from sorter.detection.paper import nine_features
from sorter.recognition.classifier.metric import Doubles
from sorter.recognition.classifier.paper import PaperClassifier
from sorter.recognition.default_method import CombinedRecogniser
from sorter.recognition.default_training import CombinedTraining
from sorter.recognition.features import FEATURE_VERSION, LENGTH, LENGTH_WITHOUT_SIZE, describe
from sorter.recognition.hand_picked import representative
from sorter.recognition.learned import network
from sorter.recognition.search.mknn import Mknn, for_neighbours

MODEL_VERSION = f"{FEATURE_VERSION}.20"  # raise the second part with any change to learning


@dataclass(frozen=True, slots=True)
class PaperRecogniser:
    """Decides by the combined nearest mean classifier of Abdullah and Ku-Mahamud."""

    model: PaperClassifier
    side_px: int  # the longer side of the frames in whose pixels area and perimeter are counted
    method = Method.PAPER

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        return self.model.decide(paper_features(views[0], self.side_px)), None


@dataclass(frozen=True, slots=True)
class MknnRecogniser:
    """Decides by modified k nearest neighbours, on the default method's features."""

    model: Mknn
    length: int  # how many of the features it uses
    method = Method.MKNN

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return NO_ITEM, None
        features = describe(views[0])
        return self.model.decide(for_neighbours(features[: self.length])), features


Recogniser = CombinedRecogniser | PaperRecogniser | MknnRecogniser


@dataclass(frozen=True, slots=True)
class Training:
    """A recogniser, and what it makes of each example when that one's specimen is held out."""

    recogniser: Recogniser
    judge: Callable[[int, Recogniser], Verdict]  # the held-out verdict on the example in a row
    can_hold_out: Sequence[bool]  # false for the only item of a class
    is_representative: Sequence[bool]  # false for an example that was hand-picked
    is_left_out: Sequence[bool]  # true for a good example that looks flawed, and was not learnt

    def held_out(self) -> list[Verdict | None]:
        """Return a verdict on each example, or None for one that cannot be held out."""
        return [
            self.judge(row, self.recogniser) if can else None
            for row, can in enumerate(self.can_hold_out)
        ]


def train(
    examples: Sequence[Example],
    method: Method = Method.COMBINED,
    strictness: float = 0,
    use_size: bool = True,
    measure: Callable[[Cutout], Floats] = describe,
    for_belt: bool = False,
    options: Mapping[str, ClassOptions] | None = None,
    learned: str | None = None,
) -> Training:
    """Return a recogniser for these examples, and the means to judge each of them held out.

    `measure` gives the features of a cut-out, and may be a cache. `for_belt` prepares for a line
    that corrects changes of light. `options` are by class. `learned` names a pretrained model.
    """
    if not examples:
        raise SorterError("there are no examples to learn from")
    names = [example.label for example in examples]
    labels = sorted(set(names))
    options = options or {}
    bad = {label for label in labels if label in options and options[label].is_bad}
    if bad and (method is not Method.COMBINED or bad == set(labels)):
        raise SorterError("a bad class needs the default method, and a good class beside it")
    if learned and method is not Method.COMBINED:
        raise SorterError("learned features need the default method")
    if learned:
        network.load(learned)
    items: dict[tuple[str, str], int] = {}
    specimens = np.array([items.setdefault((e.label, e.specimen), len(items)) for e in examples])
    item_counts = Counter(label for label, _ in items)
    usable = [item_counts[name] > 1 for name in names], representative(examples)
    none_left_out = [False] * len(names)

    if method is Method.PAPER:
        side_px = max(examples[0].cutout.frame_size_px)
        nines = [paper_features(example.cutout, side_px) for example in examples]
        paper = PaperClassifier(nines, names)

        def by_paper(row: int, _: Recogniser) -> Verdict:
            return paper.decide(nines[row], specimens == specimens[row])

        return Training(PaperRecogniser(paper, side_px), by_paper, *usable, none_left_out)

    length = LENGTH if use_size else LENGTH_WITHOUT_SIZE
    features = np.array([measure(example.cutout)[:length] for example in examples])
    if method is Method.MKNN:
        mknn = Mknn(for_neighbours(features), names)

        def by_mknn(row: int, _: Recogniser) -> Verdict:
            return mknn.decide(for_neighbours(features[row]), specimens == specimens[row])

        return Training(MknnRecogniser(mknn, length), by_mknn, *usable, none_left_out)

    training = CombinedTraining(examples, features, specimens, bad, for_belt, bool(learned))
    assess = cache(training.held_out)

    def by_combined(row: int, recogniser: Recogniser) -> Verdict:
        assert isinstance(recogniser, CombinedRecogniser)
        return recogniser.verdict(assess(row))

    recogniser = CombinedRecogniser(training.models, strictness, options)
    return Training(recogniser, by_combined, *usable, training.left_out.tolist())


def paper_features(cutout: Cutout, side_px: int) -> Doubles:
    """The paper's nine features, with area and perimeter as in a frame of this longer side."""
    features = nine_features(cutout)
    zoom = cutout.scale * side_px / max(cutout.frame_size_px)
    features[6:8] *= zoom**2, zoom
    return features
