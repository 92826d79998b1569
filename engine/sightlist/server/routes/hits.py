"""Hits and their reviews."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field, TypeAdapter, ValidationError

from sightlist.errors import InputError
from sightlist.json_text import to_json
from sightlist.results import Person, Review, StoredHit
from sightlist.server.access import OPERATOR, VIEWER
from sightlist.server.context import Site
from sightlist.server.routes.answers import Csv, Jpeg
from sightlist.server.shapes import MAX_ID, Body, Cursor, Limit, Page
from sightlist.store.hits import HitFilter, get_person_key
from sightlist.store.lookup import PersonReference
from sightlist.tables.delimited import write_rows

router = APIRouter(tags=["hits"])

_TIMES = TypeAdapter(datetime)
_FILTERS = "person", "person_id", "stream", "list", "review", "since", "until"
_CSV = (
    *("id", "time", "person", "person_id", "list", "stream", "score", "threshold", "best_score"),
    *("last_seen", "offset", "frame", "poster", "review", "reviewer", "reviewed", "link"),
)


def _time(text: str | None, name: str) -> datetime | None:
    """A + that was not encoded has become a space."""
    if not text:
        return None
    with suppress(ValidationError):
        if re.match(r"(19[7-9]|[2-8]\d\d)\d-\d\d-\d\d", text):
            time = _TIMES.validate_python(re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text))
            return time if time.tzinfo else time.replace(tzinfo=UTC)
    raise InputError(f"{name}: write it as 2030-12-31 or 2030-12-31T18:00:00Z")


def _filter(
    request: Request,
    person: str | None = None,
    person_id: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    stream: str | None = None,
    review: Literal[Review, ""] = "",
    list: str | None = None,
    since: Annotated[str | None, Query(description="ISO 8601. UTC without an offset.")] = None,
    until: str | None = None,
) -> HitFilter:
    if unknown := request.query_params.keys() - {*_FILTERS, "limit", "after"}:
        raise InputError(f"'{min(unknown)}' is no filter. They are: {', '.join(_FILTERS)}.")
    return HitFilter(
        (person or None) if person_id is None else person_id,
        stream or None,
        review or None,
        list or None,
        _time(since, "since"),
        _time(until, "until"),
    )


_Filter = Annotated[HitFilter, Depends(_filter)]


class Verdict(Body):
    hits: list[str] = Field(min_length=1, max_length=1000)
    verdict: Review = Field(description="`pending` takes a verdict back.")


@dataclass(frozen=True)
class Case:
    """One person's hits that wait for a verdict, newest first."""

    name: str
    person: Person | None
    """None for someone who was listed for one run."""
    hits: list[StoredHit]


@router.get("/hits", dependencies=VIEWER)
def list_hits(
    site: Site, hit_filter: _Filter, limit: Limit = 50, after: Cursor = None
) -> Page[StoredHit]:
    """Newest first."""
    found = site.runtime.hits.find(hit_filter, limit + 1, _place(after) if after else None)
    page = found[:limit]
    return Page(page, f"{page[-1].time:%Y%m%dT%H%M%S.%f}_{page[-1].id}" if found[limit:] else None)


@router.get("/hits.csv", dependencies=OPERATOR, response_class=Csv)
def export_hits(site: Site, hit_filter: _Filter) -> Response:
    """All that pass the filters. No text in it becomes a formula."""

    def lines() -> Iterator[str]:
        yield "\ufeff" + ",".join(_CSV) + "\r\n"
        for page in site.runtime.hits.pages(hit_filter):
            write_rows(text := io.StringIO(), ([_cell(hit, key) for key in _CSV] for hit in page))
            yield text.getvalue()

    site.runtime.hits.find(hit_filter, 1)  # raises `NotFoundError` before the response starts
    person_ids = (
        [] if hit_filter.person is None else site.runtime.directory.find_ids(hit_filter.person)
    )
    site.runtime.audit_log.add("exported", person_ids, "hits")
    headers = {"content-disposition": 'attachment; filename="hits.csv"'}
    return Csv(lines(), headers=headers)


@router.get("/hits/{hit_id}", dependencies=VIEWER)
def get_hit(site: Site, hit_id: str) -> StoredHit:
    return site.runtime.hits.get(hit_id)


@router.get("/hits/{hit_id}/snapshot", dependencies=VIEWER, response_class=Jpeg)
def get_snapshot(site: Site, hit_id: str) -> Response:
    """The face that matched."""
    return Jpeg(site.sightlist.snapshot(hit_id))


@router.get("/hits/{hit_id}/scene", dependencies=VIEWER, response_class=Jpeg)
def get_scene(site: Site, hit_id: str) -> Response:
    """The whole view with everyone else blurred, if the hit has `scene`."""
    return Jpeg(site.sightlist.scene(hit_id))


@router.get("/reviews", dependencies=VIEWER)
def review_queue(site: Site, limit: Limit = 500) -> list[Case]:
    """The newest hits that wait for a verdict, by person. Snoozed people are left out."""
    hits = site.runtime.hits.to_review(limit)
    people = site.runtime.directory.several({hit.person_id for hit in hits if hit.person_id})
    by_id = {person.id: person for person in people}
    cases: dict[PersonReference, Case] = {}
    for hit in hits:
        case = Case(hit.person, by_id.get(hit.person_id or 0), [])
        cases.setdefault(get_person_key(hit), case).hits.append(hit)
    return list(cases.values())


@router.post("/reviews", status_code=204, dependencies=OPERATOR)
def review_hits(site: Site, verdict: Verdict) -> None:
    site.sightlist.review(verdict.verdict, *verdict.hits)
    site.broadcast.send("review", to_json({"type": "review", **verdict.model_dump()}))


def _place(cursor: str) -> tuple[datetime, str]:
    time, _, key = cursor.partition("_")
    try:
        return datetime.strptime(f"{time}Z", "%Y%m%dT%H%M%S.%f%z"), key
    except ValueError:
        raise InputError("after: give the `next` of the page before") from None


def _cell(hit: StoredHit, key: str) -> object:
    value = getattr(hit, key)
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else value
