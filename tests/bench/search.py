"""Precision in the top 20 on a folder of labelled photos, beside an HSV histogram."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from sorter.history.indexing import index_folder
from sorter.history.search import Collection
from sorter.history.search_evaluation import evaluate_search
from sorter.store import photos
from tests.bench import report

TOP = 20


def histogram_precision(folder):
    """18 x 4 x 4 bins, and Hellinger's distance."""
    labels, rooted = [], []
    for label, files in photos.list_classes(folder).items():
        for file in files:
            hsv = cv2.cvtColor(photos.load_photo(file).rgb, cv2.COLOR_RGB2HSV)
            counts = cv2.calcHist([hsv], [0, 1, 2], None, [18, 4, 4], [0, 180, 0, 256, 0, 256])
            labels.append(label)
            rooted.append(np.sqrt(counts.ravel() / counts.sum()))
    labels, alike = np.array(labels), np.array(rooted) @ np.array(rooted).T
    np.fill_diagonal(alike, -1)
    return float((labels[np.argsort(-alike)[:, :TOP]] == labels[:, None]).mean())


def scores(folder):
    with tempfile.TemporaryDirectory() as data:
        index_folder(Path(data), folder, True, print, lambda *_: None)
        found = evaluate_search(Collection(Path(data)), TOP)
    return {"histogram": histogram_precision(folder), **found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for one in parser.parse_args().folders:
        report(photos=one.name, **scores(one))
