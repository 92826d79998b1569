"""`sightlist measure`: fill in what a card says about a model's behaviour."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from sightlist.arrays import Floats
from sightlist.camera import Camera
from sightlist.errors import InputError, SettingsError
from sightlist.exporting import samples
from sightlist.exporting.gates import calibrated, gates
from sightlist.exporting.job import require_faces
from sightlist.exporting.recognizability import measure_recognizability
from sightlist.exporting.samples import Samples
from sightlist.exporting.score_statistics import (
    MAX_COHORT_SIZE,
    MIN_GENUINE_PAIRS,
    EmbeddedImages,
    ScoreStatistics,
    compute_pair_scores,
    embed_images,
    fit_score_statistics,
    require_people,
)
from sightlist.gallery.index import threshold
from sightlist.models.graphs import Models
from sightlist.options import FALSE_ALERT_RATE
from sightlist.pipeline.enrolment import Applicant, by_person
from sightlist.pipeline.media import Medium
from sightlist_calibration.cohort import Cohort, project_cohort
from sightlist_calibration.ranges import Method
from sightlist_calibration.space import Space, fit_space
from sightlist_calibration.tail import MIN_PEOPLE
from sightlist_calibration.tpe import fit_tpe
from sightlist_export import probing, sessions
from sightlist_export.cache import write_whole
from sightlist_export.progress import Progress

log = logging.getLogger(__name__)

_MAX_PEOPLE = 5000


@dataclass(frozen=True)
class Measurement:
    people: int
    threshold: float
    """Of `verify`, at the default false-alert rate."""
    second_photos: int
    recognised: int
    """Of the second photos. Far fewer than all points to wrong preprocessing on the card."""
    cards: list[str]
    misses_without_tpe: float | None = None
    """Of second photos, where one pair of strangers in 10,000 passes."""
    misses_with_tpe: float | None = None
    errors: tuple[str, ...] = field(default=(), kw_only=True)
    """Each item of footage that could not be read."""


class EmbedderFit(NamedTuple):
    labeled: EmbeddedImages
    statistics: ScoreStatistics
    card_fields: dict[str, object]
    miss_rates: list[float]
    """Without TPE and with it. Empty unless TPE was fitted."""


def measure(
    models: Models,
    files: Iterable[Applicant],
    footage: Sequence[Camera | Medium],
    out: Path,
    method: Method,
    tpe: bool,
    progress: Progress,
    cohort_files: Iterable[Applicant] | None = None,
) -> Measurement:
    """Write the cards to `out`. INT8 ranges come from the people's photos and any `footage`."""
    if any(len(model.card.members) > 1 for model in models.distinct):
        raise SettingsError("Measure each model alone, and then use their cards together.")
    people = list(by_person(files).values())[:_MAX_PEOPLE]
    require_people(len(people), MIN_PEOPLE * (1 + tpe))
    labeled, statistics, fields, misses = fit_embedder(models, people, cohort_files, tpe, progress)
    persons = labeled.people
    bar, mates = threshold(statistics.tail, FALSE_ALERT_RATE, people=1), statistics.genuine_scores
    firsts = list(dict(zip(persons.tolist(), labeled.paths, strict=True)).values())

    scenes = samples.gather(models, firsts, progress=progress)
    errors: list[str] = []
    scenes += samples.gather(models, footage, 60, progress, errors.append) if footage else []
    fitting, held_out = require_faces(samples.split(scenes))
    models, _ = calibrated(models, Samples.of(fitting), method, progress)
    written = []
    for gate in gates(models, Samples.of(held_out)):
        card = gate.model.card
        facts: dict[str, object] = {
            "fingerprint": probing.fingerprint(gate.model.graph("fp32"), card)
        }
        if failures := gate.judge("INT8", sessions.runner(gate.model.graph("int8"))).failures:
            log.warning("%s. The card gets no INT8 ranges.", failures[0])
            facts["int8_ranges"] = {}
        if gate.model is models.embedder:
            facts |= fields
        if Path(card.file).is_absolute():
            facts["file"] = os.path.relpath(Path(card.file).resolve(), out.resolve())
        written.append(path := out / f"{card.name}.json")
        write_whole(path, card.model_copy(update=facts).to_json().encode())
    counts = len(mates), int((mates >= bar).sum())
    cards = list(map(str, written))
    return Measurement(len(set(persons)), bar, *counts, cards, *misses, errors=tuple(errors))


def fit_embedder(
    models: Models,
    people: Sequence[Sequence[Path]],
    cohort_files: Iterable[Applicant] | None,
    tpe: bool,
    progress: Progress,
) -> EmbedderFit:
    """Without `cohort_files`, the card's cohort is kept unless it is of labeled people."""
    embedder = models.embedder.card
    cohort_source: Floats | Cohort | None = None
    recognizability, space = embedder.recognizability, None
    if cohort_files is not None:
        cohort_paths = _select_cohort_paths(cohort_files)
        singles = [[path] for path in cohort_paths]
        cohort_source = embed_images(
            models, singles, False, progress, "Embedding the cohort"
        ).embeddings
        # Fitted on less diverse faces, it would reject the groups that they lack.
        recognizability = measure_recognizability(models, cohort_paths, progress)
    elif embedder.fingerprint and embedder.cohort and not embedder.cohort.is_of_labeled_people:
        # The fingerprint ties the centroids to this model. They need the card's space too.
        cohort_source, space = cast(Cohort, embedder.create_cohort()), cast(Space, embedder.space())
    else:
        log.warning(
            "Without --cohort, the false-alert rate holds only for people like those measured."
        )
    people = [paths[: 10 if tpe else 2] for paths in people]
    labeled = embed_images(models, people, space is None, progress, "Embedding everyone")
    embeddings, persons = labeled.embeddings, labeled.people
    space = space or fit_space(embeddings, persons)
    rows, comparison = np.ones(len(persons), bool), []
    if tpe:  # its tail and its worth are measured on people whom it has not seen
        rows = persons % 2 == 1
        if len(set(persons[~rows])) > (~rows).sum() - MIN_GENUINE_PAIRS:
            raise InputError(f"TPE needs {2 * MIN_GENUINE_PAIRS} people with two photos or more.")
        progress("Fitting TPE", 0, 1)
        plain, vectors = space, space.apply(embeddings[~rows])
        projection = fit_tpe(vectors, persons[~rows])
        if isinstance(cohort_source, Cohort):
            cohort_source = project_cohort(cohort_source, projection, vectors)
        if plain.projection is not None:
            projection = plain.projection @ projection
        space = Space(plain.mean, projection.round(4))
        comparison = [
            compute_pair_scores(s.apply(embeddings[rows]), persons[rows]) for s in (plain, space)
        ]
    statistics = fit_score_statistics(space, labeled, rows, cohort_source)
    misses = [round(float((m < np.quantile(i, 1 - 1e-4)).mean()), 4) for i, m in comparison]
    fields = statistics.to_card_fields() | {"recognizability": recognizability}
    return EmbedderFit(labeled, statistics, fields, misses)


def _select_cohort_paths(files: Iterable[Applicant]) -> list[Path]:
    """Up to `MAX_COHORT_SIZE`, evenly spaced, because the files may be sorted by group."""
    paths = [file.path for file in files if not file.stray]
    if len(paths) < MIN_PEOPLE:
        raise InputError(f"--cohort takes {MIN_PEOPLE} photos or more; there are {len(paths)}.")
    return paths[:: math.ceil(len(paths) / MAX_COHORT_SIZE)]
