"""Any folder of labelled people, as `enroll` takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightlist.api import Sightlist
from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist.evaluation.labels import read_groups
from sightlist.evaluation.photos import labelled_files, subjects
from sightlist.gallery.entries import entry_of
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import Gallery, threshold
from sightlist.options import PathLike
from sightlist_calibration.cohort import OffsetModel
from sightlist_calibration.matching import (
    RANKS,
    Probes,
    SearchScores,
    all_pairs_curve,
    score_search,
)
from sightlist_calibration.metrics import Curve, Share, share
from sightlist_calibration.tail import ImpostorTail
from sightlist_export.progress import Progress, quietly


@dataclass(frozen=True)
class Figures:
    people: int
    files: int
    refused: int
    tar_at_far: Curve
    search: SearchScores
    false_alerts: Share
    """Of the strangers' files, at the product's threshold."""
    misses: Share
    """Of the listed people's other files, refused ones included."""


@dataclass(frozen=True)
class FolderReport:
    false_alert_rate: float
    listed: int
    """The people on the longer of the two lists."""
    threshold: float
    overall: Figures
    groups: dict[str, Figures]
    refusals: list[str]


class _Faces(NamedTuple):
    """A row for each file. A refused file's vector is zeros."""

    vectors: Floats
    people: NDArray[np.intp]
    enrolled: NDArray[np.bool_]
    entries: dict[int, Entry]
    refusals: list[str]


def evaluate_folder(
    sightlist: Sightlist,
    folder: PathLike,
    *,
    groups: PathLike | None = None,
    progress: Progress = quietly,
) -> FolderReport:
    """Each half of the people is listed in turn, from their first usable file.

    Their other files are searched as mates, and all files of the other half as strangers.
    """
    files = labelled_files(Path(folder))
    group_of = read_groups(Path(groups), files) if groups else {}
    # With alternate people on each list, this order splits every group evenly.
    names = sorted(files, key=lambda name: (group_of.get(name, ""), name))
    tail, rate = sightlist.runtime.models.tail, sightlist.runtime.settings.false_alert_rate
    cohort = sightlist.runtime.engine.cohort
    faces = _embedded(sightlist, names, files, progress)
    if len(faces.entries) < 2:
        reason = f" {faces.refusals[0]}" if faces.refusals else ""
        raise InputError(f"{folder}: evaluation needs two or more people who enrol.{reason}")
    rows, probes = _searched(faces, cohort, tail, progress)
    listed = (len(faces.entries) + 1) // 2
    bar = threshold(tail, rate, listed)

    def figures(people: Sequence[int]) -> Figures:
        chosen = np.isin(faces.people, people)
        own, vectors = probes.only(chosen[rows]), faces.vectors[chosen]
        return Figures(
            people=len(people),
            files=len(vectors),
            refused=int((~vectors.any(axis=1)).sum()),
            tar_at_far=all_pairs_curve(vectors, faces.people[chosen], cohort),
            search=score_search(own),
            false_alerts=share(own.best[~own.mated] >= bar),
            misses=share(own.mates < bar),
        )

    by_group = {
        group: figures([i for i, name in enumerate(names) if group_of.get(name) == group])
        for group in sorted(set(group_of.values()))
    }
    return FolderReport(rate, listed, bar, figures(range(len(names))), by_group, faces.refusals)


def _embedded(
    sightlist: Sightlist, names: Sequence[str], files: Mapping[str, list[Path]], progress: Progress
) -> _Faces:
    engine, paths = sightlist.runtime.engine, [path for name in names for path in files[name]]
    people = np.repeat(np.arange(len(names)), [len(files[name]) for name in names])
    vectors = np.zeros((len(paths), engine.dimensions), np.float32)
    faces = _Faces(vectors, people, np.zeros(len(paths), bool), {}, [])
    for row, subject in enumerate(subjects(sightlist, paths, progress)):
        if isinstance(subject, InputError):
            faces.refusals.append(str(subject))
            continue
        vectors[row] = subject.vector
        if (person := int(people[row])) not in faces.entries:
            faces.entries[person] = entry_of(names[person], [subject.looks])
            faces.enrolled[row] = True
    for person in set(range(len(names))) - set(faces.entries):
        faces.enrolled[people.searchsorted(person)] = True  # the try; their other files are misses
    return faces


def _searched(
    faces: _Faces, cohort: OffsetModel, tail: ImpostorTail, progress: Progress
) -> tuple[NDArray[np.intp], Probes]:
    """Every search, and the row of the file that it was made with."""
    entries = list(faces.entries.values())
    galleries = [Gallery(faces.vectors.shape[1], cohort, tail) for _ in range(2)]
    for half, gallery in enumerate(galleries):
        gallery.update(entries[half::2], [])
    searches: list[tuple[int, float, float, bool]] = []
    for row, vector in enumerate(faces.vectors):
        progress("Searching", row, len(faces.vectors))
        if not vector.any():
            if not faces.enrolled[row]:
                searches.append((row, -np.inf, np.inf, True))
            continue
        name = faces.entries[int(faces.people[row])].name
        for gallery in galleries:
            mated = gallery.get(name) is not None
            if not (mated and faces.enrolled[row]):
                matches = gallery.search(vector, RANKS if mated else 1)
                ranks = (i for i, match in enumerate(matches, 1) if match.entry.name == name)
                searches.append((row, matches[0].score, next(ranks, np.inf), mated))
    rows, *columns = map(np.array, zip(*searches, strict=True))
    return rows, Probes(*columns)
