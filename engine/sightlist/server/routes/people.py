"""The list."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from pydantic import Field

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import ConflictPolicy
from sightlist.results import Enrolment, Person
from sightlist.server.access import ADMINISTRATOR, OPERATOR, VIEWER
from sightlist.server.context import Context, Site
from sightlist.server.routes.answers import Png
from sightlist.server.shapes import Body, Cursor, Id, Limit, Page
from sightlist.store.directory import Photo
from sightlist.video.photos import PhotoFile

router = APIRouter(tags=["people"])

MAX_FILES = 100
_Files = Annotated[list[UploadFile], File(description=f"Up to {MAX_FILES} photos, and no clips.")]
_Text = Annotated[str | None, Form()]
_Policy = Annotated[
    ConflictPolicy,
    Form(description="For a file with a listed person's name, but another face or other terms."),
]
type _EnrollFunction = Callable[..., list[Enrolment]]


class Change(Body):
    """What is left out stays as it is."""

    name: str | None = Field(None, description="Their hits follow the rename.")
    list: str | None = None
    reason: str | None = Field(None, description="An empty one clears it.")
    expires: str | None = Field(None, description="A date, a time, or `never`.")


class Snooze(Body):
    minutes: float = Field(description="0 ends it.")


@dataclass(frozen=True)
class Outcome(Enrolment):
    existing: bool = False
    """Someone of this name was on the list already, and the photo is now theirs."""


@router.get("/people", dependencies=VIEWER)
def list_people(
    site: Site,
    q: Annotated[str | None, Query(max_length=200, description="Any part of a name.")] = None,
    list: str | None = None,
    limit: Limit = 100,
    after: Cursor = None,
) -> Page[Person]:
    """By name."""
    found = site.runtime.directory.page(limit + 1, _parse_cursor(after) if after else None, list, q)
    page = found[:limit]
    return Page(page, f"{page[-1].id}_{page[-1].name}" if found[limit:] else None)


@router.post("/people", dependencies=OPERATOR)
async def enroll(
    site: Site,
    files: _Files,
    name: Annotated[str | None, Form(description="Without it, each file's stem.")] = None,
    list: _Text = None,
    reason: _Text = None,
    expires: _Text = None,
    on_conflict: _Policy = "refuse",
) -> Sequence[Outcome]:
    """One result for each file. Good files are kept when others are refused."""
    name = names.clean_person_name(name) if name else None
    enroll_files = partial(
        site.sightlist.enroll, list=list, reason=reason, expires=expires, on_conflict=on_conflict
    )
    return await _enroll_uploads(site, files, enroll_files, name, None)


@router.get("/people/{person_id}", dependencies=VIEWER)
def get_person(site: Site, person_id: Id) -> Person:
    return site.runtime.directory.get(person_id)


@router.patch("/people/{person_id}", dependencies=OPERATOR)
def edit_person(site: Site, person_id: Id, change: Change) -> Person:
    return site.sightlist.edit(person_id, **change.model_dump())[0]


@router.delete("/people/{person_id}", status_code=204, dependencies=ADMINISTRATOR)
def erase_person(site: Site, person_id: Id) -> None:
    """With their photos, vectors, hits, pictures and retained MQTT topics."""
    site.sightlist.remove(person_id)


@router.put("/people/{person_id}/snooze", dependencies=OPERATOR)
def snooze_person(site: Site, person_id: Id, snooze: Snooze) -> Person:
    """Their hits are still stored, but for so long not delivered or put up for review."""
    return site.sightlist.snooze(person_id, snooze.minutes)


@router.get("/people/{person_id}/portrait", dependencies=VIEWER, response_class=Png)
def get_portrait(site: Site, person_id: Id) -> Response:
    """Their best enrolled face."""
    return Png(site.runtime.directory.crop(person_id))


@router.get("/people/{person_id}/photos", dependencies=VIEWER)
def list_photos(site: Site, person_id: Id) -> list[Photo]:
    return site.runtime.directory.photos(get_person(site, person_id).id)


@router.post("/people/{person_id}/photos", dependencies=OPERATOR)
async def add_photos(
    site: Site, person_id: Id, files: _Files, on_conflict: _Policy = "refuse"
) -> Sequence[Outcome]:
    person = await asyncio.to_thread(get_person, site, person_id)
    enroll_files = partial(site.sightlist.enroll, on_conflict=on_conflict)
    return await _enroll_uploads(site, files, enroll_files, person.name, person.id)


@router.get("/people/{person_id}/photos/{photo_id}", dependencies=VIEWER, response_class=Png)
def get_photo(site: Site, person_id: Id, photo_id: Id) -> Response:
    """The aligned face, which is all that is kept of a photo."""
    return Png(site.runtime.directory.crop(person_id, photo_id))


@router.delete("/people/{person_id}/photos/{photo_id}", status_code=204, dependencies=OPERATOR)
def erase_photo(site: Site, person_id: Id, photo_id: Id) -> None:
    site.runtime.directory.remove_photo(person_id, photo_id)


@router.get("/lists", dependencies=VIEWER)
def list_lists(site: Site) -> dict[str, int]:
    """How many people are on each."""
    return site.runtime.directory.lists()


def _parse_cursor(cursor: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"([0-9]{1,9})_(.+)", cursor, re.DOTALL)):
        raise InputError("after: give the `next` of the page before")
    return match[2], int(match[1])


async def _enroll_uploads(
    site: Context,
    files: Sequence[UploadFile],
    enroll_files: _EnrollFunction,
    name: str | None,
    person_id: int | None,
) -> list[Outcome]:
    if len(files) > MAX_FILES:
        raise InputError(f"Send up to {MAX_FILES} files at a time.")
    enroll_upload = partial(_enroll_upload, site, enroll_files, name, person_id)
    return [await site.pace.run(partial(enroll_upload, file)) for file in files]


def _enroll_upload(
    site: Context,
    enroll_files: _EnrollFunction,
    name: str | None,
    person_id: int | None,
    file: UploadFile,
) -> Outcome:
    given = Path(names.printable(file.filename or ""))
    source, stem = given.name, given.stem
    refused = Outcome(source, name or stem, "refused")
    try:
        name = name or names.clean_person_name(stem)
    except InputError as error:
        return replace(refused, reason=str(error))
    existing_ids = site.runtime.directory.find_ids(name)
    upload = PhotoFile(source[-names.MAX_LENGTH :] or "photo", file.file.read())
    (result,) = enroll_files(upload, name=None if person_id else name, person_id=person_id)
    result = replace(result, source=source)
    if result.status == "refused" and (file.content_type or "").startswith("video/"):
        result = replace(result, reason=f"{result.reason}; enroll clips with `sightlist enroll`")
    return Outcome(**vars(result), existing=result.person_id in existing_ids)
