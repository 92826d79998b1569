"""Fit what an embedder's card says about scores: the space, the cohort and the impostor tail."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Floats
from sightlist.backends.cpu.choice import reference
from sightlist.errors import InputError
from sightlist.exporting.augmentation import AUGMENTATIONS
from sightlist.gallery.crops import embed_crops
from sightlist.models.graphs import Models
from sightlist.pipeline import queries
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.timing import StageClock
from sightlist_calibration.cohort import Cohort, Condition, fit_cohort, refit_cohort
from sightlist_calibration.space import Space
from sightlist_calibration.tail import MIN_PEOPLE, ImpostorTail, fit_tail
from sightlist_export.card import CohortStatistics
from sightlist_export.progress import Progress

log = logging.getLogger(__name__)

MAX_COHORT_SIZE = 20_000
MIN_GENUINE_PAIRS = 50
_MAX_AUGMENTED_PEOPLE = 600
_SAME_PERSON = 0.6  # pairs above this cosine are taken for one person under two names
_DEVIATIONS = 5  # or above so many: a weak embedder's impostors reach further


class EmbeddedImages(NamedTuple):
    """One row for each image that enrollment accepts, in the given order."""

    paths: list[Path]
    embeddings: Floats
    """`[image_count, dimensions]`."""
    people: NDArray[np.intp]
    augmented: dict[int, list[Floats]]
    """By person number, for the first people: an embedding for each of `AUGMENTATIONS`."""


@dataclass(frozen=True)
class ScoreStatistics:
    space: Space
    cohort: CohortStatistics
    tail: ImpostorTail
    genuine_cosines: Floats
    genuine_scores: Floats

    def to_card_fields(self) -> dict[str, Any]:
        projection, cosines = self.space.projection, self.genuine_cosines
        has_percentiles = len(cosines) >= MIN_GENUINE_PAIRS
        return {
            "mean_embedding": _round_values(self.space.mean, 5),
            "projection": () if projection is None else _round_values(projection, 4),
            "cohort": self.cohort,
            "impostor_tail": self.tail,
            "mate_scores": _round_values(np.percentile(cosines, range(101)), 3)
            if has_percentiles
            else (),
        }


def embed_images(
    models: Models, people: Sequence[Sequence[Path]], augment: bool, progress: Progress, title: str
) -> EmbeddedImages:
    """Embed each person's images at FP32. Raises `InputError` under `MIN_PEOPLE` usable people."""
    items = [(path, number) for number, paths in enumerate(people) for path in paths]
    clock, rows, augmented = StageClock(), [], dict[int, list[Floats]]()
    augmented_count = min(len(people) // 3, _MAX_AUGMENTED_PEOPLE) if augment else 0

    async def embed_image(path: Path, number: int) -> Floats | None:
        subject = await queries.portrait(engine, path)
        if isinstance(subject, InputError):
            return None
        if number < augmented_count and path == people[number][0]:
            (crop,) = await engine.download([subject.looks[0].crop])
            random = np.random.default_rng(number)
            crops = [augmentation(crop, random) for augmentation in AUGMENTATIONS]
            augmented[number] = await embed_crops(engine, crops)
        return subject.looks[0].embedding

    with closing(reference(models, clock)) as backend, closing(EventLoop()) as loop:
        engine = Engine(models, backend, clock)
        embeddings = loop.in_order((embed_image(*item) for item in items), 3 * backend.depth)
        for index, embedding in enumerate(embeddings):
            progress(title, index, len(items))
            if embedding is not None:
                rows.append((*items[index], embedding))
    require_people(len({number for _, number, _ in rows}))
    paths, numbers, vectors = zip(*rows, strict=True)
    return EmbeddedImages(
        list(paths), np.array(vectors), np.array(numbers), dict(sorted(augmented.items()))
    )


def fit_score_statistics(
    space: Space,
    labeled: EmbeddedImages,
    rows: NDArray[np.bool_],
    cohort_source: Floats | Cohort | None,
) -> ScoreStatistics:
    """The tail is fitted on `rows` of `labeled`.

    `cohort_source` is unlabeled embeddings to cluster, a cohort in `space` whose centroids are
    kept, or None to cluster the labeled people.
    """
    vectors, people = space.apply(labeled.embeddings[rows]), labeled.people[rows]
    _, genuine_cosines = compute_pair_scores(vectors, people)  # refuses a wrong card early
    if isinstance(cohort_source, Cohort):
        cohort, offsets = refit_cohort(cohort_source, vectors, people)
    else:
        conditions = list(_list_conditions(space, labeled, cohort_source))
        cohort, offsets = fit_cohort(conditions, vectors, people)
    impostor_scores, genuine_scores = compute_pair_scores(vectors, people, offsets)
    statistics = CohortStatistics(
        temperature=cohort.temperature,
        baseline=cohort.baseline,
        weights=_round_values(cohort.weights, 5),
        centroids=_round_values(cohort.centroids, 3),
        is_of_labeled_people=cohort_source is None,
    )
    tail = fit_tail(impostor_scores)
    return ScoreStatistics(space, statistics, tail, genuine_cosines, genuine_scores)


def _list_conditions(
    space: Space, labeled: EmbeddedImages, unlabeled: Floats | None
) -> Iterator[Condition]:
    if unlabeled is None:
        people, first_rows = np.unique(labeled.people, return_index=True)
        yield Condition(space.apply(labeled.embeddings[first_rows]), people)
    else:
        vectors = space.apply(unlabeled)
        is_first = [(vectors[:i] @ v).max(initial=0) < _SAME_PERSON for i, v in enumerate(vectors)]
        require_people(sum(is_first))
        yield Condition(vectors[is_first], np.full(sum(is_first), -1))
    augmented = space.apply(np.array(list(labeled.augmented.values())))
    for index in range(len(AUGMENTATIONS)):
        yield Condition(augmented[:, index], np.array(list(labeled.augmented)))


def compute_pair_scores(
    vectors: Floats, people: NDArray[np.intp], offsets: Floats | None = None
) -> tuple[Floats, Floats]:
    """Impostor and genuine scores, from two images of each person. `people` is sorted.

    Without `offsets` they are cosines. Pairs that are one person under two names are left out.
    """
    rows = np.flatnonzero(np.append([True, True], people[2:] != people[:-2]))
    vectors, people, impostor_parts, genuine_parts = vectors[rows], people[rows], [], []
    row_offsets = np.zeros(len(rows), np.float32) if offsets is None else offsets[rows]
    for index in range(len(rows)):
        scores = vectors[:index] @ vectors[index] - row_offsets[:index] - row_offsets[index]
        is_genuine = people[:index] == people[index]
        impostor_parts.append(scores[~is_genuine].astype(np.float32))
        genuine_parts.append(scores[is_genuine])
    impostors = np.concatenate(impostor_parts)
    same_person = max(_SAME_PERSON, _DEVIATIONS * float(impostors.std()))
    if same_person >= 1 or (impostors >= same_person).mean() > 0.001:
        raise InputError(
            "Too many of these people look the same to the embedder. Check `channels`, `mean` "
            "and `deviation` on its card, and that each person has one name."
        )
    if same_person > _SAME_PERSON and offsets is not None:
        log.warning(
            "Strangers' scores spread widely (deviation %.2f). Unless the embedder is a weak one, "
            "check `channels`, `mean` and `deviation` on its card.",
            impostors.std(),
        )
    return impostors[impostors < same_person], np.concatenate(genuine_parts)


def require_people(count: int, min_count: int = MIN_PEOPLE) -> None:
    if count < min_count:
        raise InputError(
            f"This takes usable photos of {min_count:,} different people or more, as Name.jpg or "
            f"Name/; there are {count}."
        )


def _round_values(values: Floats, digits: int) -> tuple[Any, ...]:
    """Nested tuples of floats whose JSON has at most `digits` decimals."""
    if values.ndim > 1:
        return tuple(_round_values(row, digits) for row in values)
    return tuple(round(value, digits) for value in values.tolist())
