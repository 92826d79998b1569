"""Group `--watchlist` files into people by the rule that enrollment uses. Nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from sightlist import names
from sightlist.gallery.entries import Guests, ListedFace
from sightlist.lists.identity import (
    ConflictError,
    EnrollmentRequest,
    Identity,
    IdentityResolver,
    make_template,
)
from sightlist.results import Enrolment, Terms

type GuestFile = tuple[Enrolment, list[ListedFace]]


def group_guests(
    files: Iterable[GuestFile], resolver: IdentityResolver
) -> tuple[Guests, list[str]]:
    """Return each guest's files, and the paths of those whose face differs from the guest's."""
    files_by_name_key: dict[str, list[GuestFile]] = defaultdict(list)
    for outcome, faces in files:
        if faces:
            files_by_name_key[names.make_name_key(outcome.name)].append((outcome, faces))
    guests, refused_paths = defaultdict(list), []
    for guest_files in files_by_name_key.values():
        name = guest_files[0][0].name
        requests = [_make_request(name, *file) for file in guest_files]
        identities: list[Identity] = []
        for index in resolver.sort_by_consensus(requests):
            outcome, faces = guest_files[index]
            try:
                resolver.assign(requests[index], identities, "refuse")
                guests[name].append(faces)
            except ConflictError:
                refused_paths.append(outcome.source)
    return dict(guests), refused_paths


def _make_request(name: str, outcome: Enrolment, faces: list[ListedFace]) -> EnrollmentRequest:
    vectors, qualities = np.array([face.vector for face in faces]), [face.quality for face in faces]
    # Guest files are not hashed, so the path identifies the file.
    return EnrollmentRequest(name, Terms(), outcome.source, make_template(vectors, qualities))
