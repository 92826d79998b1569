"""From a person's faces to their entry in the gallery."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from sightlist import names
from sightlist.arrays import Floats
from sightlist.gallery.entry import Entry
from sightlist.gallery.margins import Grade
from sightlist.lists.identity import FaceMatcher
from sightlist.models.recognizability import is_recognizable
from sightlist.store.templates import Faces, StoredFace
from sightlist.tracking.template import fuse
from sightlist_calibration.space import JointSpace, Space
from sightlist_export.card import EmbedderCard


class Graded(Protocol):
    """A `Look`, or a stored face."""

    @property
    def vector(self) -> Floats: ...
    @property
    def quality(self) -> float: ...
    @property
    def grey(self) -> bool: ...


class ListedFace(NamedTuple):
    vector: Floats
    quality: float
    grey: bool


Guests = Mapping[str, list[list[ListedFace]]]
"""People who are listed for one run: by name, the faces of each photo or clip."""


def entry_of(name: str, media: Iterable[Sequence[Graded]]) -> Entry:
    return Entry(name, _template(list(media)), None)


def _template(media: Sequence[Sequence[Graded]]) -> Floats:
    """Averaged within each photo or clip, then across them, so a clip counts as one photo.

    One template a person also means one chance a person for a stranger to match.
    """
    everything = [face for faces in media for face in faces]
    if len(everything) == 1:
        return everything[0].vector
    vectors = [fuse([f.vector for f in faces], [f.quality for f in faces]) for faces in media]
    return fuse(vectors, [max(f.quality for f in faces) for faces in media])


def split_unrecognizable(stored: Faces, card: EmbedderCard) -> tuple[Faces, list[StoredFace]]:
    """The faces to match, and those whose crop carries no usable identity.

    Enrollment refuses such crops, but an older store or an imported list may hold them.
    """
    if not stored.faces:
        return stored, []
    has_crop = np.array([face.has_crop for face in stored.faces])
    keep = is_recognizable(card, stored.embeddings, has_norm=False) | ~has_crop
    kept_faces, rejected_faces = (list(compress(stored.faces, mask)) for mask in (keep, ~keep))
    return replace(stored, faces=kept_faces, embeddings=stored.embeddings[keep]), rejected_faces


def media_of(found: Faces, space: Space | JointSpace) -> dict[int, dict[int, list[Graded]]]:
    """By the person's id, then by that of each photo or clip."""
    media: dict[int, dict[int, list[Graded]]] = defaultdict(dict)
    vectors = space.apply(found.embeddings) if found.faces else ()
    for face, vector in zip(found.faces, vectors, strict=True):
        faces = media[face.person_id].setdefault(face.medium_id, [])
        faces.append(ListedFace(vector, face.quality, face.grey))
    return media


def stored_entries(found: Faces, card: EmbedderCard, guests: Guests | None = None) -> list[Entry]:
    """Return the entries of unexpired people. A guest with the same name and face is merged in."""
    found, _ = split_unrecognizable(found, card)
    now, people = datetime.now(UTC), {face.person_id: face for face in found.faces}
    guests = guests or {}
    guest_names = {names.make_name_key(name): name for name in guests}
    entries, matcher = [], FaceMatcher.from_card(card) if guests else None
    for key, media in media_of(found, card.space()).items():
        if not (person := people[key]).expires or person.expires > now:
            vector = _template([*media.values()])
            guest_name = guest_names.get(names.make_name_key(person.name)) if guests else None
            if matcher and guest_name and matcher.is_match(_template(guests[guest_name]), vector):
                vector = _template([*media.values(), *guests[guest_name]])
            else:
                guest_name = None
            entries.append(Entry(person.name, vector, key, person.list, person.expires, guest_name))
    return entries


def grade_of(faces: Sequence[Graded]) -> Grade:
    weights = [max(face.quality, 1e-3) for face in faces]
    grey = sum(weight for weight, face in zip(weights, faces, strict=True) if face.grey)
    return Grade(max(weights), grey / sum(weights))


def space_key(card: EmbedderCard) -> str:
    """The same only where vectors can be compared."""
    spaces = [(member.mean_embedding, member.projection) for member in card.members]
    return hashlib.sha256(f"{card.identity} {spaces}".encode()).hexdigest()
