"""From files and folders to people on the list."""

import asyncio
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from sightlist import names
from sightlist.errors import InputError
from sightlist.gallery.crops import embed_crops
from sightlist.gallery.entries import ListedFace
from sightlist.gallery.margins import is_poorly_separated
from sightlist.lists import portraits
from sightlist.models import files
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.media import main_subject
from sightlist.results import Enrolment
from sightlist.store.people import NewFace, NewMedium, People
from sightlist.tracking.template import fuse
from sightlist.video import photos
from sightlist.video.files import files_in, is_clip, is_sidecar
from sightlist.video.photos import PhotoFile

type Status = Literal["enrolled", "unchanged", "refused", "skipped"]


@dataclass(frozen=True)
class Applicant:
    """A file, and whom it is said to show."""

    path: Path
    name: str
    stray: bool = False
    """It lay in a folder, and is no photo or clip."""
    person_id: int | None = None
    """Selects one of the people named `name`."""
    upload: PhotoFile | None = None
    """The content of a file that is in memory. Then `path` is only its name."""

    def outcome(self, status: Status, reason: object = None) -> Enrolment:
        return Enrolment(str(self.path), self.name, status, str(reason) if reason else None)


@dataclass(frozen=True)
class Examined:
    """What would become of a file, and what is to be stored of it."""

    outcome: Enrolment
    medium: NewMedium | None = None
    """None if the file was refused, or is enrolled already."""
    sha256: str | None = None
    is_exported: bool = False
    """The file holds crops that `people export` wrote."""


def applicants(paths: Iterable[Path | PhotoFile], name: str | None) -> Iterator[Applicant]:
    """In a folder, `Name.jpg` and everything under `Name/` are of Name, unless `name` is given.

    Names with one `names.make_name_key` all get the first spelling.
    """
    spellings: dict[str, str] = {}

    def get_name(text: str) -> str:
        return name or spellings.setdefault(names.make_name_key(text), _tidy(text))

    for path in paths:
        if isinstance(path, PhotoFile):
            yield Applicant(Path(path.name), get_name(Path(path.name).stem), upload=path)
            continue
        if not path.is_dir():
            yield Applicant(path, get_name(path.stem))
            continue
        for file in files_in(path):
            first, *deeper = file.relative_to(path).parts or [path.name]
            yield Applicant(file, get_name(first if deeper else file.stem), is_sidecar(file))


def by_person(files: Iterable[Applicant]) -> dict[str, list[Path]]:
    """Each person's photos and clips."""
    people: dict[str, list[Path]] = {}
    for file in files:
        if not file.stray:
            people.setdefault(file.name, []).append(file.path)
    return people


async def examine(engine: Engine, people: People | None, applicant: Applicant) -> Examined:
    """Embed the file, unless `people` has it under that name. It stores nothing."""
    if applicant.stray:
        return Examined(applicant.outcome("skipped", "not a photo or clip"))
    path = applicant.upload or applicant.path
    try:
        name = names.clean_person_name(applicant.name)

        def recognise() -> tuple[portraits.Portraits | None, str, bool]:
            exported = portraits.read(path)
            digest = exported.label.sha256 if exported else _sha256(path)
            return (
                exported,
                digest,
                bool(people and people.has_medium(name, digest, applicant.person_id)),
            )

        exported, sha256, known = await asyncio.to_thread(recognise)
        if known:
            return Examined(applicant.outcome("unchanged"), None, sha256, bool(exported))
        read_error = None
        if exported:
            source, grades, crops = exported.label.source, exported.label.grades, exported.crops
            embeddings = await embed_crops(engine, crops)
        else:
            subject = await main_subject(engine, path)
            looks, read_error = subject.looks, subject.read_error
            source, grades = path.name, [(look.quality, look.grey) for look in looks]
            embeddings = [look.embedding for look in looks]
            crops = await engine.download([look.crop for look in looks])
    except InputError as error:
        return Examined(applicant.outcome("refused", error))
    encoded = await asyncio.to_thread(lambda: [photos.encode(crop, ".png") for crop in crops])
    faces = [
        NewFace(crop, *grade, embedding)
        for crop, grade, embedding in zip(encoded, grades, embeddings, strict=True)
    ]
    tail, template = engine.embedder.impostor_tail, fuse(list(engine.centre(np.array(embeddings))))
    offset = float(engine.cohort.compute_offsets(template))
    return Examined(
        replace(
            applicant.outcome("enrolled"),
            quality=round(faces[0].quality, 2),
            poorly_separated=tail is not None and is_poorly_separated(offset, tail),
            read_error=read_error,
        ),
        NewMedium(names.printable(source), sha256, engine.embedder.identity, faces),
        sha256,
        bool(exported),
    )


async def admit_guest(engine: Engine, applicant: Applicant) -> tuple[Enrolment, list[ListedFace]]:
    """The faces of someone who is listed for one run. Nothing is stored."""
    if applicant.stray:
        return applicant.outcome("skipped", "not a photo or clip"), []
    try:
        names.clean_person_name(applicant.name)
        subject = await main_subject(engine, applicant.path)
        return replace(applicant.outcome("enrolled"), read_error=subject.read_error), [
            ListedFace(k.vector, k.quality, k.grey) for k in subject.looks
        ]
    except InputError as error:
        return applicant.outcome("refused", error), []


def _tidy(name: str) -> str:
    try:
        return names.clean_person_name(name)
    except InputError:  # refused later, with its file
        return name


def _sha256(path: Path | PhotoFile) -> str:
    if isinstance(path, PhotoFile):
        return hashlib.sha256(path.content).hexdigest()
    try:
        if not is_clip(path):
            photos.check_size(path)
        return files.sha256(path)
    except OSError as error:
        raise InputError(error.strerror) from None
