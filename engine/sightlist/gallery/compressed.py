"""Search a snapshot: 4-bit codes find a few candidates, whose exact vectors then score them."""

from collections.abc import Collection, Iterable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from sightlist import names
from sightlist.arrays import Floats
from sightlist.gallery.entry import Entry, hash_person_ids
from sightlist.gallery.snapshot import Snapshot, code_bytes

_CANDIDATES = 160  # more than are asked for
_SAMPLE_ROW_COUNT = 8192  # enough for a full sample until nearly all have been removed


class Coder:
    """Product quantisation."""

    def __init__(self, dimensions: int, centroids: Collection[float] = ()) -> None:
        self._width = 6 * code_bytes(dimensions)
        self._index = faiss.IndexPQ(self._width, self._width // 3, 4, faiss.METRIC_INNER_PRODUCT)
        if centroids:
            faiss.copy_array_to_vector(np.array(centroids, np.float32), self._index.pq.centroids)
            self._index.is_trained = True

    def train(self, vectors: Floats) -> list[float]:
        self._index.pq.cp.min_points_per_centroid = 1
        self._index.train(
            self.padded(np.resize(vectors, (max(len(vectors), 16), vectors.shape[1])))
        )
        centroids: list[float] = faiss.vector_to_array(self._index.pq.centroids).tolist()
        return centroids

    def encode(self, vectors: Floats) -> NDArray[np.uint8]:
        codes: NDArray[np.uint8] = self._index.sa_encode(self.padded(vectors))
        return codes

    def index_of(self, codes: NDArray[np.uint8]) -> Any:
        plain = faiss.clone_index(self._index)
        plain.add_sa_codes(np.ascontiguousarray(codes))
        fast = faiss.IndexPQFastScan(plain, 32)
        fast.orig_codes = None
        return fast

    def padded(self, vectors: Floats) -> Floats:
        wide = np.zeros((len(vectors), self._width), np.float32)
        wide[:, : vectors.shape[1]] = vectors
        return wide


class Compressed:
    """People can only leave it. Whoever changes goes to the exact part of the gallery."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._rows, header = snapshot, snapshot.rows, snapshot.header
        self.header = header
        self._coder = Coder(header.dimensions, header.centroids)
        self._lists = self._rows["list"].copy()
        """Each row's list, from 1. It is 0 for someone who has left."""
        self._sizes = np.bincount(self._lists, minlength=len(header.lists) + 1)
        self.wiped: list[int] = snapshot.ids[self._lists == 0].tolist()
        ends = self._rows["expires"].copy()
        self._expiring = np.flatnonzero(ends)
        self._expiring = self._expiring[ends[self._expiring].argsort()]
        self._ends = ends[self._expiring]
        self._folded = [None, *map(names.fold, header.lists)]
        self._views: dict[frozenset[str], tuple[Any, NDArray[np.intp], list[int]]] = {}
        self._rows_by_hash: dict[frozenset[str], NDArray[np.intp]] = {}

    def prepare(self, lists: frozenset[str]) -> tuple[Any, NDArray[np.intp], list[int]]:
        """The index of these lists or of all, its rows, and the lists' numbers.

        It takes a moment to make, and any thread may do that.
        """
        if lists not in self._views:
            numbers = [
                n for n, name in enumerate(self._folded) if n and (not lists or name in lists)
            ]
            rows = np.flatnonzero(np.isin(self._lists, numbers))
            index = self._coder.index_of(self._rows["code"][rows]) if len(rows) else None
            hashes = hash_person_ids(self._snapshot.ids[rows])
            self._rows_by_hash[lists] = rows[hashes.argsort()[:_SAMPLE_ROW_COUNT]]
            self._views[lists] = index, rows, numbers
        return self._views[lists]

    def size(self, lists: frozenset[str]) -> int:
        chosen = self._sizes[self.prepare(lists)[2]] if lists else self._sizes[1:]
        return int(chosen.sum())

    def holding(self, person_ids: Iterable[int]) -> list[int]:
        rows = self._snapshot.find(person_ids)
        held: list[int] = self._snapshot.ids[rows[self._lists[rows] > 0]].tolist()
        return held

    def remove(self, person_ids: Iterable[int]) -> None:
        self._drop(np.unique(self._snapshot.find(person_ids)))

    def expire(self, now: float) -> bool:
        """Remove those whose expiry has passed. Returns whether there were any."""
        if due := int(self._ends.searchsorted(now, "right")):
            self._drop(self._expiring[:due])
            self._expiring, self._ends = self._expiring[due:], self._ends[due:]
        return bool(due)

    @property
    def hollow(self) -> bool:
        """So many have left that their codes would crowd the others out of the candidates."""
        return bool(self._sizes[0] > len(self._lists) / 2)

    def _drop(self, rows: NDArray[np.intp]) -> None:
        self._sizes -= np.bincount(self._lists[rows], minlength=len(self._sizes))
        self._sizes[0] += len(rows)
        self._lists[rows] = 0

    def get(self, person_id: int) -> Entry | None:
        return next(map(self.entry, self._snapshot.find([person_id]).tolist()), None)

    def entry(self, row: int) -> Entry | None:
        """None for someone who has left, or whom another process has just wiped."""
        name, record = self._snapshot.name(row), self._rows[row : row + 1].copy()[0]
        if not (self._lists[row] and record["list"]):
            return None
        list_name = self._snapshot.header.lists[record["list"] - 1]
        return Entry(name, record["vector"], int(self._snapshot.ids[row]), list_name)

    def entries(self) -> Iterable[Entry]:
        return filter(None, map(self.entry, range(len(self._rows))))

    def get_sample(self, lists: frozenset[str], count: int) -> list[tuple[int, Floats]]:
        """The id hashes and vectors of the `count` people on `lists` with the lowest hashes."""
        self.prepare(lists)
        rows = self._rows_by_hash[lists]
        rows = rows[self._lists[rows] > 0][:count]
        hashes = hash_person_ids(self._snapshot.ids[rows]).tolist()
        return list(zip(hashes, self._rows["vector"][rows], strict=True))

    def nearest(self, vector: Floats, count: int, lists: frozenset[str]) -> list[tuple[float, int]]:
        """Exact cosines, with their rows."""
        index, rows, _ = self.prepare(lists)
        if index is None:
            return []
        found = index.search(self._coder.padded(vector[None]), count + _CANDIDATES)[1][0]
        rows = rows[found[found >= 0]]
        rows = rows[self._lists[rows] > 0]
        cosines = self._rows["vector"][rows] @ vector.astype(np.float32)
        best = np.argsort(-cosines)[:count]
        return list(zip(cosines[best].tolist(), rows[best].tolist(), strict=True))
