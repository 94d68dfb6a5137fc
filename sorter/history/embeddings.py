"""Learned features of stored pictures. Each is worked out once, and kept."""

import contextlib
import sqlite3
from collections.abc import Callable

import numpy as np

from sorter.core.pictures import Floats
from sorter.history.subjects import Subject
from sorter.history.vectors import Ids
from sorter.recognition.learned import network, weights
from sorter.store.history import descriptions, reading
from sorter.store.history.descriptions import Part

_MODEL = f"{weights.MODEL} {network.VERSION}"
_BATCH = 20


def of_subject(subject: Subject, part: Part) -> Floats:
    if part == "scene":
        return network.embed_picture(subject.whole)
    return network.describe(subject.cutout).embedding


def of_stored(db: sqlite3.Connection, part: Part, ids: Ids, most_new: int) -> Floats:
    """For as many of the first ids as take no more than `most_new` runs of the network."""
    known, new = descriptions.embeddings(db, part, _MODEL, ids.tolist()), dict[int, bytes]()
    rows = []
    for number in ids.tolist():
        if number not in known:
            if len(new) >= most_new:
                break
            known[number] = new[number] = _work_out(db, part, number).astype("<f2").tobytes()
        rows.append(known[number])
    if new:
        with contextlib.suppress(sqlite3.OperationalError):  # on a full disk, again next time
            descriptions.keep_embeddings(db, part, _MODEL, new)
    return np.frombuffer(b"".join(rows), "<f2").reshape(-1, network.LENGTH).astype(np.float32)


def complete(db: sqlite3.Connection, progress: Callable[[int, int], None]) -> None:
    """Those of every indexed photo."""
    ids = descriptions.ids_after(db, "scenes", 0)
    for start in range(0, len(ids), _BATCH):
        for part in ("item", "scene"):
            of_stored(db, part, ids[start : start + _BATCH], _BATCH)
        progress(min(start + _BATCH, len(ids)), len(ids))


def _work_out(db: sqlite3.Connection, part: Part, number: int) -> Floats:
    if part == "scene" and (rgb := reading.whole_photo(db, number)) is not None:
        return network.embed_picture(rgb)
    cutout = reading.cutout(db, number)
    return network.describe(cutout).embedding if cutout else np.zeros(network.LENGTH, np.float32)
