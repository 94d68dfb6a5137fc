"""From taught pictures to something that decides, by any of the three methods."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sorter.core.errors import SorterError
from sorter.core.items import Example, Method, Reason, Verdict
from sorter.core.pictures import Cutout, Floats
from sorter.learning import combined
from sorter.learning.mknn import Mknn
from sorter.learning.paper import PaperClassifier
from sorter.vision.features import FEATURE_VERSION, GROUPS, describe
from sorter.vision.paper import nine_features
from sorter.vision.shape import lobes

MODEL_VERSION = 100 + FEATURE_VERSION
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Recogniser:
    _arrays: Arrays

    @cached_property
    def method(self) -> Method:
        return Method(str(self._arrays["method"]))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set(self._arrays["labels"].tolist())))

    @cached_property
    def waisted_labels(self) -> frozenset[str]:
        return frozenset(self._arrays["waisted"].tolist())

    @cached_property
    def _model(self) -> combined.Combined | PaperClassifier | Mknn:
        vectors, labels = self._arrays["vectors"], self._arrays["labels"].tolist()
        if self.method is Method.COMBINED:
            groups = {n: g for n, g in GROUPS.items() if n != "size" or self._arrays["use_size"]}
            return combined.fit(vectors, labels, groups, float(self._arrays["strictness"]))
        return (PaperClassifier if self.method is Method.PAPER else Mknn)(vectors, labels)

    def decide(self, views: Sequence[Cutout]) -> tuple[Verdict, Floats | None]:
        if not views:
            return Verdict(None, reason=Reason.NO_ITEM, detail="no item was found"), None
        if self.method is Method.PAPER:
            return self._model.decide(nine_features(views[0]).astype(np.float32)), None
        features = np.array([describe(view) for view in views])
        return self._model.decide(
            features if self.method is Method.COMBINED else features[0]
        ), features[0]

    def held_out(self) -> list[Verdict]:
        return [
            self._model.decide(v[None] if self.method is Method.COMBINED else v)
            for v in self._arrays["vectors"]
        ]

    def to_arrays(self) -> Arrays:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(dict(arrays))


def train(
    examples: Sequence[Example],
    method: Method = Method.COMBINED,
    *,
    strictness: float = 0,
    use_size: bool = True,
) -> Recogniser:
    if not examples:
        raise SorterError("there are no examples to learn from")
    measure = nine_features if method is Method.PAPER else describe
    waisted = Counter(e.label for e in examples if len(lobes(e.cutout.mask)) > 1)
    arrays = {
        "method": method.value,
        "labels": [e.label for e in examples],
        "vectors": [measure(e.cutout) for e in examples],
        "waisted": list(waisted),
        "strictness": strictness,
        "use_size": use_size,
    }
    return Recogniser({name: np.array(value) for name, value in arrays.items()})
