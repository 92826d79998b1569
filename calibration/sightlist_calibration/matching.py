"""1:1 and open-set 1:N comparisons of unit vectors. A row of zeros is a face that was refused."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightlist_calibration.cohort import EmptyCohort, OffsetModel
from sightlist_calibration.metrics import Curve, blocks, curve
from sightlist_calibration.vectors import Floats

RANKS = 20
_NO_OFFSETS = EmptyCohort()


class Probes(NamedTuple):
    """What a search gave for each probe."""

    best: Floats
    """The top score."""
    rank: Floats
    """The mate's, from 1. Infinite if it was not found, or there is none."""
    mated: NDArray[np.bool_]
    """Whether the probe's person is listed."""

    def only(self, rows: NDArray[np.bool_]) -> "Probes":
        return Probes(self.best[rows], self.rank[rows], self.mated[rows])

    @property
    def mates(self) -> Floats:
        """The scores of the listed. Being taken for someone else is a miss at any threshold."""
        return np.where(self.rank == 1, self.best, -np.inf)[self.mated]


@dataclass(frozen=True)
class SearchScores:
    cmc: list[float]
    """The share of listed people's probes with their mate in the first 1, 2, 3... places."""
    tpir_at_fpir: Curve


def score_search(probes: Probes) -> SearchScores:
    ranks = probes.rank[probes.mated]
    cmc = [float((ranks <= rank).mean()) for rank in range(1, RANKS + 1) if len(ranks)]
    return SearchScores(cmc, curve(probes.mates, [probes.best[~probes.mated]]))


def search(
    vectors: Floats,
    people: NDArray[np.intp],
    gallery: Floats,
    listed: NDArray[np.intp],
    model: OffsetModel = _NO_OFFSETS,
) -> Probes:
    """`people` and `listed` number the person in each row of `vectors` and `gallery`."""
    best, rank = np.empty(len(vectors), np.float32), np.empty(len(vectors))
    gallery_offsets = model.compute_offsets(gallery)
    for part in blocks(len(vectors), len(gallery)):
        scores, own = vectors[part] @ gallery.T - gallery_offsets, people[part, None] == listed
        scores -= model.compute_offsets(vectors[part])[:, None]
        scores[~vectors[part].any(axis=1)] = -np.inf
        mate = np.where(own, scores, -np.inf).max(axis=1)
        ahead = ((scores >= mate[:, None]) & ~own).sum(axis=1)
        best[part], rank[part] = scores.max(axis=1), np.where(mate > -np.inf, ahead + 1, np.inf)
    return Probes(best, rank, np.isin(people, listed))


def pair_scores(
    vectors: Floats,
    left: NDArray[np.integer],
    right: NDArray[np.integer],
    model: OffsetModel = _NO_OFFSETS,
) -> Floats:
    """The scores of the rows `left` with the rows `right`: cosines less the offsets of `model`."""
    offsets = model.compute_offsets(vectors)
    usable, scores = np.asarray(vectors.any(axis=1)), np.empty(len(left), np.float32)
    for part in blocks(len(left), vectors.shape[1]):
        a, b = left[part], right[part]
        cosines = np.einsum("ij,ij->i", vectors[a], vectors[b])
        scores[part] = np.where(usable[a] & usable[b], cosines - offsets[a] - offsets[b], -np.inf)
    return scores


def all_pairs_curve(
    vectors: Floats, people: NDArray[np.intp], model: OffsetModel = _NO_OFFSETS
) -> Curve:
    """TAR at FAR over every pair. A refused face fails with its mates, and meets no stranger."""
    order = people.argsort(kind="stable")
    persons = np.split(order, np.flatnonzero(np.diff(people[order])) + 1)
    mates = [pair_scores(vectors[rows], *np.triu_indices(len(rows), 1), model) for rows in persons]
    usable = vectors.any(axis=1)
    return curve(np.concatenate(mates), _strangers(vectors[usable], people[usable], model))


def _strangers(vectors: Floats, people: NDArray[np.intp], model: OffsetModel) -> Iterator[Floats]:
    offsets = model.compute_offsets(vectors)
    for part in blocks(len(vectors), len(vectors)):
        yield (vectors[part] @ vectors.T - offsets[part, None] - offsets)[
            people[part, None] < people
        ]
