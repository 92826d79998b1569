"""What is wrong with a list, as far as its own faces can tell."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from sightlist.gallery.entries import Graded, entry_of, grade_of
from sightlist.gallery.index import threshold
from sightlist.gallery.margins import is_poorly_separated
from sightlist.gallery.watchlist import Watchlist
from sightlist.models.quality import GOOD
from sightlist.results import Doubt
from sightlist.store.templates import StoredFace
from sightlist_calibration.cohort import OffsetModel, compute_score
from sightlist_calibration.vectors import unit

_UNLIKE = 0.01  # a photo is unlike its person if one stranger in so many scores as high
_TWINS = 0.05  # of a person's own second photos, so few score lower than two names of one person


def audit(
    watchlist: Watchlist,
    media: Mapping[int, Mapping[int, list[Graded]]],
    person_names: Mapping[int, str],
    sources: Mapping[int, str],
    mate_scores: tuple[float, ...],
) -> list[Doubt]:
    """`media` has the faces by person id and medium id. `sources` has each medium's file name."""
    same = float(np.quantile(mate_scores, _TWINS)) if mate_scores else 1
    doubts = list(_pairs(watchlist, max(same, watchlist.threshold())))
    bar = watchlist.tail.threshold(_UNLIKE)
    for person_id, own in media.items():
        name = person_names[person_id]
        for key, score in _likeness(watchlist.gallery.cohort, own) if len(own) > 1 else ():
            if score < bar:
                doubts.append(
                    Doubt("unlike_own", name, sources[key], None, round(score, 4), person_id)
                )
        if grade_of([face for faces in own.values() for face in faces]).quality < GOOD:
            doubts.append(Doubt("poor_photos", name, None, None, None, person_id))
    for entry in watchlist.gallery.entries():
        offset = float(watchlist.gallery.cohort.compute_offsets(entry.vector))
        if is_poorly_separated(offset, watchlist.tail):
            doubts.append(
                Doubt("poorly_separated", entry.name, None, None, round(offset, 4), entry.person_id)
            )
    return doubts


def list_unrecognizable(faces: Iterable[StoredFace], sources: Mapping[int, str]) -> list[Doubt]:
    """One finding for each photo or clip that has any of the rejected `faces`."""
    return [
        Doubt("unrecognizable", face.name, sources[medium_id], None, None, face.person_id)
        for medium_id, face in {face.medium_id: face for face in faces}.items()
    ]


def _likeness(cohort: OffsetModel, own: Mapping[int, list[Graded]]) -> Iterator[tuple[int, float]]:
    """Each medium's score against the template that the person's others would give."""
    weighted = {
        key: entry_of("", [faces]).vector * grade_of(faces).quality for key, faces in own.items()
    }
    total = np.sum(list(weighted.values()), axis=0)
    for key, vector in weighted.items():
        yield key, compute_score(cohort, unit(vector), unit(total - vector))


def _pairs(watchlist: Watchlist, same: float) -> Iterator[Doubt]:
    """Those who would raise each other's alerts."""
    gallery, pairs = watchlist.gallery, {}
    bar = threshold(watchlist.tail, watchlist.rate, len(gallery))
    for entry in gallery.entries():
        for match in gallery.search(entry.vector, 6):
            if match.entry.key != entry.key and match.score >= bar:
                people = sorted((e.name, e.person_id) for e in (entry, match.entry))
                pairs[frozenset((entry.key, match.entry.key))] = people, match.score
    for ((name, person_id), (other, other_id)), score in sorted(
        pairs.values(), key=lambda pair: -pair[1]
    ):
        yield Doubt(
            "same_person" if score >= same else "look_alike",
            name,
            None,
            other,
            round(score, 4),
            person_id,
            other_id,
        )
