"""Searching the collection by picture."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sorter.core.errors import SorterError
from sorter.core.pictures import Floats
from sorter.recognition import ranking
from sorter.recognition.features import FEATURE_VERSION, GROUPS, LENGTH, describe
from sorter.store.history import reading, schema, writing
from sorter.store.history.reading import Filter
from sorter.store.history.schema import Row

MOST_MARKS = 100
# With no classes to learn from, each group counts as it does for most goods. Size cannot be
# compared between cameras.
_GROUP_WEIGHTS = {"colour": 3.0, "hue": 2.0, "size": 0.0}
WEIGHTS = np.concatenate(
    [
        np.full(g.stop - g.start, _GROUP_WEIGHTS.get(name, 1) / (g.stop - g.start) ** 0.5)
        for name, g in GROUPS.items()
    ]
).astype(np.float32)


class Match(NamedTuple):
    row: Row
    distance: float


class Collection:
    """Every stored picture's description, held in memory from the first question on."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._guard = threading.RLock()
        self._identity: int | None = None
        self._vectors = np.empty((0, LENGTH), np.int16)  # with room to grow
        self.ids: NDArray[np.int64] = np.empty(0, np.int64)

    @property
    def vectors(self) -> ranking.Packed:
        return self._vectors[: len(self.ids)]

    @contextlib.contextmanager
    def current(self) -> Iterator[sqlite3.Connection]:
        """`ids` and `vectors` are up to date, and hold still, within the block."""
        with self._guard, schema.readable(self._data) as db:
            self._catch_up(db)
            yield db

    def features(self, ids: Sequence[int]) -> Floats:
        places = np.searchsorted(self.ids, ids).astype(np.intp)
        for number, place in zip(ids, places, strict=True):
            if place == len(self.ids) or self.ids[place] != number:
                raise SorterError(f"there is no picture of item {number}")
        return ranking.unpack(self.vectors[places])

    def search(
        self,
        like: Floats | int,
        wanted: Filter,
        top: int,
        relevant: Sequence[int] = (),
        irrelevant: Sequence[int] = (),
    ) -> list[Match]:
        """Most similar first, to a description or a stored item. What was marked is left out."""
        if len(relevant) + len(irrelevant) > MOST_MARKS:
            raise SorterError(f"at most {MOST_MARKS} results can be marked")
        with self.current() as db:
            query, marked = like, [*relevant, *irrelevant]
            if isinstance(like, int):
                query, marked = self.features([like])[0], [like, *marked]
            liked, disliked = np.vstack([query, self.features(relevant)]), self.features(irrelevant)
            while True:
                is_wanted = ~np.isin(self.ids, marked)
                if not wanted.takes_all:
                    is_wanted &= np.isin(self.ids, reading.matching_ids(db, wanted))
                places, distances = ranking.rank(
                    self.vectors, np.flatnonzero(is_wanted), WEIGHTS, liked, disliked, top
                )
                ids = self.ids[places].tolist()
                rows = reading.rows(db, ids)
                if len(rows) == len(ids):
                    return [Match(rows[i], d) for i, d in zip(ids, distances.tolist(), strict=True)]
                self._forget_pruned(db)

    def _catch_up(self, db: sqlite3.Connection) -> None:
        if self._identity != (identity := schema.mark(db, "identity")):
            self._identity, self.ids = identity, self.ids[:0]
        for batch in reading.vectors_after(db, int(self.ids[-1]) if len(self.ids) else 0):
            renewed = {
                number: ranking.pack(describe(cutout)).tobytes()
                for number, version, _ in batch
                if version != FEATURE_VERSION and (cutout := reading.cutout(db, number))
            }
            if renewed:
                writing.replace_vectors(db, FEATURE_VERSION, renewed)
            batch = [row for row in batch if row[1] == FEATURE_VERSION or row[0] in renewed]
            data = b"".join(renewed.get(number, stored) for number, _, stored in batch)
            if len(self.ids) + len(batch) > len(self._vectors):
                self._forget_pruned(db, room=len(batch))
            self._vectors[len(self.ids) :][: len(batch)] = np.frombuffer(data, np.int16).reshape(
                -1, LENGTH
            )
            self.ids = np.append(self.ids, np.array([row[0] for row in batch], np.int64))

    def _forget_pruned(self, db: sqlite3.Connection, room: int = 0) -> None:
        stored = reading.vector_ids(db)
        kept = np.isin(self.ids, stored)
        vectors = np.empty((len(stored) * 9 // 8 + room + 1000, LENGTH), np.int16)
        np.compress(kept, self.vectors, axis=0, out=vectors[: kept.sum()])
        self._vectors, self.ids = vectors, self.ids[kept]
