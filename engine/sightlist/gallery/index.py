"""One template for each listed person, searched with FAISS."""

import heapq
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import faiss
import numpy as np

from sightlist import names
from sightlist.arrays import Floats
from sightlist.gallery import mirror
from sightlist.gallery.compressed import Compressed
from sightlist.gallery.entry import Entry, EntryKey, hash_key
from sightlist.gallery.margins import Crowd, compute_margin
from sightlist.gallery.mirror import Mirror
from sightlist_calibration.cohort import OffsetModel
from sightlist_calibration.list_reference import MAX_SAMPLE_SIZE, ListReference
from sightlist_calibration.tail import ImpostorTail

_SMALLEST_LIST = 20
"""Shorter lists are given this one's threshold: few entries do not make look-alikes rarer."""
_RERANKED = 8
_MAX_CACHED_OFFSETS = 50_000


@dataclass(frozen=True, slots=True)
class Match:
    entry: Entry
    score: float
    """The cosine, less the `margin`."""
    margin: float


def comparisons(people: int, tests: float, floor: bool = True) -> float:
    return max(people, _SMALLEST_LIST if floor else 1) * tests


def threshold(tail: ImpostorTail, rate: float, people: int, tests: float = 1) -> float:
    """The score that a stranger passes at `rate`, in `tests` searches among `people`."""
    return round(tail.threshold(rate, comparisons(people, tests)), 4)


class _Shelf:
    """The vectors of one list."""

    def __init__(self, dimensions: int, gpu: int | None) -> None:
        self.index = faiss.IndexIDMap(faiss.IndexFlatIP(dimensions))
        self.mirror = Mirror(dimensions, gpu) if gpu is not None and mirror.available() else None

    def update(self, vectors: dict[int, Floats], stale: list[int]) -> None:
        if stale:
            self.index.remove_ids(np.array(stale, np.int64))
        if vectors:
            self.index.add_with_ids(
                np.stack(list(vectors.values())), np.fromiter(vectors, np.int64)
            )
        if self.mirror:
            self.mirror.follow(self.index, removed=bool(stale))

    def nearest(self, vector: Floats, count: int) -> list[tuple[float, int]]:
        cosines, keys = (self.mirror or self.index).search(vector[None], count)
        return [
            pair for pair in zip(cosines[0].tolist(), keys[0].tolist(), strict=True) if pair[1] >= 0
        ]


class Gallery:
    """Not for several threads at once: FAISS has no locks."""

    def __init__(
        self, dimensions: int, cohort: OffsetModel, tail: ImpostorTail, gpu: int | None = None
    ) -> None:
        self._dimensions, self.cohort, self._tail = dimensions, cohort, tail
        self._references: dict[frozenset[str], tuple[ListReference, dict[int, float]]] = {}
        self._hashes: dict[int, int] = {}
        self._shelves: dict[str, _Shelf] = defaultdict(lambda: _Shelf(dimensions, gpu))
        self._entries: dict[int, Entry] = {}
        self._keys: dict[EntryKey, int] = {}
        self._next_key = 0
        self.base: Compressed | None = None
        """The bulk of a large list. The rest is searched exactly."""

    def __len__(self) -> int:
        return self.size()

    def size(self, lists: Collection[str] = ()) -> int:
        exact: int = sum(shelf.index.ntotal for shelf in self._chosen(lists))
        return exact + (self.base.size(_folded(lists)) if self.base else 0)

    def get(self, key: EntryKey) -> Entry | None:
        entry = self._entries.get(self._keys.get(key, -1))
        return entry or (self.base.get(key) if self.base and isinstance(key, int) else None)

    def update(self, entries: list[Entry], removed: Iterable[EntryKey]) -> None:
        """Add `entries`, in place of any with the same keys, and drop the `removed` keys."""
        self._references.clear()
        stale: dict[str, list[int]] = defaultdict(list)
        fresh: dict[str, dict[int, Floats]] = defaultdict(dict)
        for entry_key in (*removed, *(entry.key for entry in entries)):
            if (key := self._keys.pop(entry_key, None)) is not None:
                stale[_fold(self._entries.pop(key).list)].append(key)
                del self._hashes[key]
        for key, entry in enumerate(entries, self._next_key):
            self._entries[key], self._keys[entry.key] = entry, key
            self._hashes[key] = hash_key(entry.key)
            fresh[_fold(entry.list)][key] = entry.vector
        self._next_key += len(entries)
        for name in stale.keys() | fresh.keys():
            self._shelves[name].update(fresh[name], stale[name])

    def entries(self) -> Iterable[Entry]:
        return chain(list(self._entries.values()), self.base.entries() if self.base else ())

    def search(
        self,
        vector: Floats,
        count: int = 1,
        *,
        crowd: Crowd | None = None,
        lists: Collection[str] = (),
    ) -> list[Match]:
        """The `count` best matches of a unit `vector` on `lists`, or on any list, best first.

        The nearest by cosine are ranked again by normalized score. `crowd` is of the camera that
        saw the face.
        """
        faiss.omp_set_num_threads(1)  # per thread; OpenMP's idle workers would spin on our cores
        near = [
            p for shelf in self._chosen(lists) for p in shelf.nearest(vector, count + _RERANKED)
        ]
        if self.base:  # whose rows are told from keys by their sign
            found = self.base.nearest(vector, count + _RERANKED, _folded(lists))
            near += [(c, ~row) for c, row in found]
        reference, entry_offsets = self._get_reference(_folded(lists))
        probe_offset = float(reference.compute_offsets(vector))
        matches: list[Match] = []
        for cosine, key in sorted(near, key=lambda pair: -pair[0]):
            if len(matches) >= count and cosine - probe_offset <= matches[count - 1].score:
                break
            entry = self.base.entry(~key) if self.base and key < 0 else self._entries[key]
            if entry is None:
                continue
            if key not in entry_offsets:
                if len(entry_offsets) >= _MAX_CACHED_OFFSETS:
                    entry_offsets.clear()
                entry_offsets[key] = float(reference.compute_offsets(entry.vector))
            margin = compute_margin(probe_offset + entry_offsets[key], entry.vector, crowd)
            insort(matches, Match(entry, cosine - margin, margin), key=lambda match: -match.score)
        return matches[:count]

    def _get_reference(self, lists: frozenset[str]) -> tuple[ListReference, dict[int, float]]:
        """The reference of the folded `lists`, and the entries' offsets computed with it so far.

        Its sample is the people with the lowest key hashes, so it depends only on who is listed:
        every process has the same one, with or without a `base`, whatever the order of changes.
        """
        if lists not in self._references:
            sample = self.base.get_sample(lists, MAX_SAMPLE_SIZE) if self.base else []
            for shelf in self._chosen(lists):
                keys = faiss.vector_to_array(shelf.index.id_map).tolist()
                for key in heapq.nsmallest(MAX_SAMPLE_SIZE, keys, key=self._hashes.__getitem__):
                    sample.append((self._hashes[key], self._entries[key].vector))
            vectors = [v for _, v in sorted(sample, key=lambda pair: pair[0])[:MAX_SAMPLE_SIZE]]
            matrix = np.array(vectors, np.float32).reshape(-1, self._dimensions)
            self._references[lists] = ListReference(matrix, self.cohort, self._tail), {}
        return self._references[lists]

    def _chosen(self, lists: Collection[str]) -> list[_Shelf]:
        wanted = _folded(lists)
        return [shelf for name, shelf in self._shelves.items() if not wanted or name in wanted]


_fold = lru_cache(1024)(names.fold)


def _folded(lists: Collection[str]) -> frozenset[str]:
    return frozenset(map(_fold, lists))
