"""Fills the kernel cache, so that no later start or command has to. The installer runs it."""

import numpy as np

from sorter.core.methods import Method
from sorter.detection import stills
from sorter.history.search import WEIGHTS
from sorter.line.warm_up import warm_up
from sorter.recognition import ranking
from sorter.recognition.features import describe


def compile_kernels() -> None:
    warm_up(Method.COMBINED)
    warm_up(Method.PAPER)
    photo = np.full((64, 64, 3), 200, np.uint8)
    photo[20:44, 20:44] = 180, 40, 30
    stills.has_plain_backdrop(photo)
    features = describe(stills.find_item(photo) or stills.whole_picture(photo))
    ranking.distances(ranking.pack(features[None]), features, WEIGHTS)


if __name__ == "__main__":
    compile_kernels()
