"""What the Python API returns. With `--json`, the command line prints the same fields."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict

from sightlist.arrays import Box
from sightlist.errors import InputError
from sightlist.lists import DEFAULT_LIST, ConflictPolicy

type Review = Literal["pending", "confirmed", "rejected"]
type Action = Literal[
    "enrolled", "edited", "erased", "searched", "verified", "reviewed", "snoozed", "exported",
    "restored", "unblurred", "logged_in", "configured",
]  # fmt: skip


@dataclass(frozen=True)
class Hit:
    """The alert for one sighting. `box` is in frame `frame`, `offset` seconds into the source."""

    id: str
    stream: str
    track: int
    person: str
    score: float
    threshold: float
    time: datetime
    offset: float
    frame: int
    box: Box
    stored: bool
    """False if the store could not take it yet, as on a full disk."""
    person_id: int | None = None
    """None for someone who is listed for one run."""
    list: str = DEFAULT_LIST
    link: str | None = None
    """To this moment in the camera's `recorder`."""


@dataclass(frozen=True, kw_only=True)
class StoredHit(Hit):
    """A hit, and what is known of its sighting since."""

    last_seen: datetime
    last_offset: float
    best_score: float
    poster: bool
    """The face has long kept so still that it is likely a picture."""
    snapshot: bool
    """False once the images of a rejected hit are erased."""
    scene: bool
    """Whether it has a scene picture."""
    review: Review
    reviewer: str | None
    reviewed: datetime | None


@dataclass(frozen=True)
class LogEntry:
    id: int
    time: datetime
    actor: str
    action: Action
    people: list[int]
    detail: str | None


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    enrolled: datetime
    sources: list[str]
    """The names of the files that the person was enrolled from."""
    hits: int
    list: str
    reason: str | None
    expires: datetime | None
    expired: bool
    """Then the person is no longer matched."""
    snoozed_until: datetime | None
    """Until then their hits are stored, but not delivered or put up for review."""


class Terms(TypedDict, total=False):
    """On which someone is listed. What is left out stays as it is."""

    list: str
    reason: str | None
    expires: datetime | None


@dataclass(frozen=True)
class Conflict:
    """How a refused file or row contradicts the listed people of its name."""

    message: str
    person_ids: list[int]
    choices: list[ConflictPolicy]
    """The values of `on_conflict` that would accept it."""


@dataclass(frozen=True)
class Enrolment:
    source: str
    name: str
    status: Literal["enrolled", "expired", "updated", "unchanged", "refused", "skipped"]
    """`updated`: the file was known, and the person's list, reason or expiry changed.
    `expired`: an exported file was stored for a person whose expiry has passed."""
    reason: str | None = None
    quality: float | None = None
    """Of the face that was enrolled, from 0.1 to 1. Under 0.5 it is poor."""
    person_id: int | None = None
    """None if the file was refused or skipped, and for a new person in a dry run."""
    conflict: Conflict | None = None
    poorly_separated: bool = False
    """The embedder separates faces like the enrolled one poorly, so expect more misses."""
    read_error: str | None = None
    """Which parts of a clip were not read. The faces of its other parts were used."""


@dataclass(frozen=True, kw_only=True)
class ImportedRow(Enrolment):
    row: int
    sheet: str | None
    """In a workbook of several."""
    terms: Terms
    """What the person's rows say between them."""


@dataclass(frozen=True)
class ListExport:
    table: str
    folder: str
    people: int
    photos: int


@dataclass(frozen=True)
class Doubt:
    """One finding of an audit of the list."""

    kind: Literal[
        "same_person",
        "look_alike",
        "unlike_own",
        "poor_photos",
        "poorly_separated",
        "unrecognizable",
    ]
    person: str
    source: str | None
    other: str | None
    score: float | None
    person_id: int | None = None
    other_id: int | None = None


@dataclass(frozen=True)
class Interval:
    """An estimate, with its 95% bounds."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class CameraCalibration:
    stream: str
    mode: str
    """`day`, or `night` for footage without colour."""
    people: int
    threshold_before: float
    threshold: float | None = None
    tracks_an_hour: float | None = None
    false_alerts_an_hour_before: Interval | None = None
    false_alerts_an_hour: Interval | None = None
    extra_misses: float | None = None
    """The share of good photos of listed people that lie between the two thresholds."""
    skipped: str | None = None
    errors: tuple[str, ...] = ()
    """The stream's footage that could not be read, in whole or in part. The rest was used."""


@dataclass(frozen=True)
class DetectedFace:
    box: Box
    score: float
    landmarks: list[tuple[float, float]]


@dataclass(frozen=True)
class Detection:
    """The faces of one photo, best first. With none, `error` says why."""

    source: str
    faces: list[DetectedFace]
    error: InputError | None = None


@dataclass(frozen=True)
class Candidate:
    person: str
    score: float
    person_id: int | None


@dataclass(frozen=True)
class IdentifiedFace:
    source: str
    box: Box
    person: str | None
    score: float
    threshold: float
    candidates: list[Candidate]
    usable: bool
    """False for a face too small, blurred, turned or cut off to be named."""
    frame: int
    offset: float


@dataclass(frozen=True)
class Identification:
    """The faces of one photo, or the tracks of one clip.

    `error` says why there are none, or which parts of a clip were not read.
    """

    source: str
    faces: list[IdentifiedFace]
    error: InputError | None = None


@dataclass(frozen=True)
class Verification:
    same: bool
    score: float
    threshold: float
    errors: tuple[str, ...] = ()
    """Each file, or part of a clip, that could not be read. The score is of the rest."""
