"""Cohort score normalization: how much higher than usual a face scores against other people.

An embedder packs some groups of people, and faces in some conditions, closer together than
others. Each vector gets an offset that grows with its similarity to the nearest part of a diverse
cohort, and a score is the cosine less the offsets of both vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightlist_calibration.vectors import Floats, unit

MIN_CLUSTER_SIZE = 20
"""Each centroid is the mean of at least this many people, so it is nobody's embedding."""
_MAX_CENTROID_COUNT = 256
_TARGET_CLUSTER_SIZE = 25
_TEMPERATURE_PER_DEVIATION = 0.135  # times the standard deviation of impostor cosines
_BASELINE_QUANTILE = 0.8
_FOLD_COUNT = 5


class OffsetModel(Protocol):
    def compute_offsets(self, vectors: Floats) -> Floats:
        """From unit vectors `[..., dimensions]` to offsets `[...]`, which are never negative."""


@dataclass(frozen=True)
class Cohort:
    """`offset = max(density - baseline, 0)`, where `density` is a soft maximum of the
    products with the centroids: `temperature * log(weights @ exp(products / temperature))`."""

    centroids: Floats
    """`[centroid_count, dimensions]`: means of unit vectors, so shorter than 1."""
    weights: Floats
    """`[centroid_count]`: each cluster's fraction of its condition."""
    temperature: float
    baseline: float
    """The density that 80% of the people whom the impostor tail was fitted on stay under."""

    def compute_offsets(self, vectors: Floats) -> Floats:
        return self.convert_to_offsets(self.compute_densities(vectors))

    def compute_densities(self, vectors: Floats) -> Floats:
        products = vectors @ self.centroids.T
        return np.asarray(
            self.temperature
            * np.log(np.exp(products / self.temperature, dtype=np.float64) @ self.weights)
        )

    def convert_to_offsets(self, densities: Floats) -> Floats:
        return np.asarray(np.maximum(densities - self.baseline, 0))


@dataclass(frozen=True)
class EmptyCohort:
    """For a card without cohort statistics: every offset is 0."""

    def compute_offsets(self, vectors: Floats) -> Floats:
        return np.zeros(vectors.shape[:-1], np.float32)


@dataclass(frozen=True)
class JointCohort:
    """For the vectors of a `JointSpace`: the mean of the members' offsets."""

    cohorts: Sequence[OffsetModel]
    dimensions: Sequence[int]

    def compute_offsets(self, vectors: Floats) -> Floats:
        parts = np.split(vectors, np.cumsum(self.dimensions[:-1]), axis=-1)
        pairs = zip(self.cohorts, parts, strict=True)
        return np.asarray(np.mean([c.compute_offsets(unit(part)) for c, part in pairs], axis=0))


def compute_score(model: OffsetModel, first: Floats, second: Floats) -> float:
    """The normalized score of two unit vectors."""
    return float(first @ second - model.compute_offsets(np.stack([first, second])).sum())


def compute_score_matrix(model: OffsetModel, vectors: Floats) -> Floats:
    """The normalized scores `[count, count]` between unit `vectors`, `[count, dimensions]`."""
    offsets = model.compute_offsets(vectors)
    return np.asarray(vectors @ vectors.T - offsets[:, None] - offsets)


class Condition(NamedTuple):
    """The part of a cohort that shares one kind of image. It has at most one row a person."""

    vectors: Floats
    people: NDArray[np.intp]


def cluster_vectors(vectors: Floats) -> NDArray[np.intp]:
    """A cluster index for each of `vectors`, `[count, dimensions]`, by spherical k-means.

    Clusters under `MIN_CLUSTER_SIZE` are dissolved into their neighbors.
    """
    import faiss

    if len(vectors) < MIN_CLUSTER_SIZE:
        raise ValueError(f"expected {MIN_CLUSTER_SIZE} vectors or more, got {len(vectors)}")
    count = min(max(len(vectors) // _TARGET_CLUSTER_SIZE, 1), _MAX_CENTROID_COUNT)
    kmeans = faiss.Kmeans(vectors.shape[1], count, spherical=True, min_points_per_centroid=1)
    kmeans.train(vectors.astype(np.float32))
    products = vectors @ kmeans.centroids.T
    while True:
        labels: NDArray[np.intp] = products.argmax(axis=1)
        sizes = np.bincount(labels, minlength=products.shape[1])
        if sizes.min() >= MIN_CLUSTER_SIZE:
            return labels
        products = np.delete(products, sizes.argmin(), axis=1)


def fit_cohort(
    conditions: Sequence[Condition],
    reference: Floats,
    reference_people: NDArray[np.intp],
) -> tuple[Cohort, Floats]:
    """The cohort, and the offsets of `reference`, each from a cohort without its person.

    `conditions` are clustered apart. `reference` is `[count, dimensions]`: the vectors that the
    impostor tail will be fitted on, of the people numbered in `reference_people`.
    """
    temperature = _fit_temperature(reference, reference_people)
    densities = np.empty(len(reference))
    for fold in range(_FOLD_COUNT):
        is_held_out = reference_people % _FOLD_COUNT == fold
        others = _cluster_conditions(conditions, reference_people[is_held_out], temperature)
        densities[is_held_out] = others.compute_densities(reference[is_held_out])
    return _fit_baseline(_cluster_conditions(conditions, [], temperature), densities)


def project_cohort(cohort: Cohort, projection: Floats, vectors: Floats) -> Cohort:
    """Estimate the centroids of `unit(member @ projection)` without the cohort's members.

    A member is its centroid plus a residual, which `projection` is assumed to scale as it scales
    the unit `vectors`, `[count, dimensions]`.
    """
    projected = cohort.centroids @ projection
    squared_gain = np.square(vectors @ projection).sum(axis=1).mean()
    squared_residuals = (1 - np.square(cohort.centroids).sum(axis=1)).clip(0)
    member_norms = np.sqrt(np.square(projected).sum(axis=1) + squared_gain * squared_residuals)
    return replace(cohort, centroids=(projected / member_norms[:, None]).round(3))


def refit_cohort(
    cohort: Cohort, reference: Floats, reference_people: NDArray[np.intp]
) -> tuple[Cohort, Floats]:
    """Like `fit_cohort`, but it keeps the centroids, which must be of other people."""
    cohort = replace(cohort, temperature=_fit_temperature(reference, reference_people))
    return _fit_baseline(cohort, cohort.compute_densities(reference))


def _fit_temperature(reference: Floats, reference_people: NDArray[np.intp]) -> float:
    sample = reference[np.unique(reference_people, return_index=True)[1][:1000]]
    deviation = float((sample @ sample.T)[np.triu_indices(len(sample), 1)].std())
    return round(_TEMPERATURE_PER_DEVIATION * deviation, 5)


def _fit_baseline(cohort: Cohort, densities: Floats) -> tuple[Cohort, Floats]:
    cohort = replace(cohort, baseline=round(float(np.quantile(densities, _BASELINE_QUANTILE)), 5))
    return cohort, cohort.convert_to_offsets(densities)


def _cluster_conditions(
    conditions: Sequence[Condition], excluded_people: ArrayLike, temperature: float
) -> Cohort:
    centroids, weights = [], []
    for condition in conditions:
        vectors = condition.vectors[~np.isin(condition.people, excluded_people)]
        labels = cluster_vectors(vectors)
        for label, size in enumerate(np.bincount(labels)):
            centroids.append(vectors[labels == label].mean(axis=0))
            weights.append(size / len(vectors))
    return Cohort(np.array(centroids, np.float32).round(3), np.array(weights), temperature, 0)
