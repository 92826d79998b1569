"""Hits, their pictures and their reviews, as they are stored."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from sightlist import names
from sightlist.arrays import Box
from sightlist.errors import NotFoundError
from sightlist.lists import DEFAULT_LIST
from sightlist.results import Hit, Review, StoredHit
from sightlist.store import audit_log, lookup, rejections
from sightlist.store.database import Database
from sightlist.store.list_names import read_distinct
from sightlist.store.lookup import PersonReference
from sightlist.store.schema import hits, outbox, people, scenes, snapshots

_PAGE = 1000
_FAIR_SHARE = 50
_COLUMNS = (
    *(hits.c[field.name] for field in fields(StoredHit) if field.name in hits.c),
    sa.exists().where(snapshots.c.hit_id == hits.c.id).label("snapshot"),
    sa.exists().where(scenes.c.hit_id == hits.c.id).label("scene"),
)
_NAMES = [str(column.name) for column in _COLUMNS]
# Built once, since each alert waits for them.
_EXISTS = sa.select(hits.c.id).where(hits.c.id == sa.bindparam("id"))
_PERSON = sa.select(people.c.name, people.c.former_name_digests, people.c.snoozed_until).where(
    people.c.id == sa.bindparam("id")
)
_PERSON_HELD = _PERSON.with_for_update(read=True, key_share=True)  # no erasure before the commit


class NewHit(NamedTuple):
    hit: Hit
    snapshot: bytes
    scene: bytes | None = None
    receivers: Sequence[str] = ()


class Stay(NamedTuple):
    """What is known of a sighting since its hit."""

    last_seen: datetime
    last_offset: float
    best_score: float
    last_box: Box
    poster: bool = False


@dataclass(frozen=True)
class HitFilter:
    """What is None is not filtered by."""

    person: PersonReference | None = None
    """A name selects every namesake, and the `--watchlist` hits of that name."""
    stream: str | None = None
    review: Review | None = None
    list: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class Hits:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def database(self) -> Database:
        return self._database

    def save(self, new: Sequence[NewHit], stays: Mapping[str, Stay], patience: float) -> set[str]:
        """With their places in the outbox, in one transaction.

        Gives the ids of the new hits, but for those of people just removed. A hit that is already
        there, as when a restarted worker reads a file again, stays as it is.
        """
        with self._database.write(patience, alone=False) as connection:
            stored = {item.hit.id for item in new if _add(connection, item)}
            for key, stay in stays.items():
                is_newer = hits.c.last_seen <= stay.last_seen  # a spooled update can be stale
                connection.execute(hits.update().where(hits.c.id == key, is_newer), stay._asdict())
        return stored

    def find(
        self, hit_filter: HitFilter, limit: int, after: tuple[datetime, str] | None = None
    ) -> list[StoredHit]:
        """Newest first, from the one that follows this time and id.

        Raises `NotFoundError` if neither a listed person nor a hit has the filter's `person` or
        `list`. `stream` and `list` ignore letter case and spacing.
        """
        query, narrow = (
            _newest_first(),
            hit_filter.person is not None or hit_filter.stream is not None,
        )
        with self._database.read() as connection:
            if hit_filter.person is not None:
                query = query.where(*_make_person_conditions(connection, hit_filter.person))
            if hit_filter.stream is not None:
                stream = _find_spelling(connection, hits.c.stream, hit_filter.stream)
                hit_filter = replace(hit_filter, stream=stream or hit_filter.stream)
            if hit_filter.list is not None:
                hit_filter = replace(
                    hit_filter, list=_resolve_list_name(connection, hit_filter.list)
                )
        for name in ("stream", "review", "list"):
            if (value := getattr(hit_filter, name)) is not None:
                # An expression has no index, which makes the planner take the narrower one.
                hidden = narrow and name in ("review", "list")
                column = sa.func.coalesce(hits.c[name], "") if hidden else hits.c[name]
                query = query.where(column == value)
        if hit_filter.since:
            query = query.where(hits.c.time >= hit_filter.since)
        if hit_filter.until and not (after and after[0] < hit_filter.until):
            query = query.where(hits.c.time < hit_filter.until)
        if after:
            time, key = after
            query = query.where(hits.c.time <= time, (hits.c.time < time) | (hits.c.id < key))
        return self._read(query.limit(limit))

    def read_stream_names(self) -> list[str]:
        with self._database.read() as connection:
            return read_distinct(connection, hits.c.stream)

    def pages(self, hit_filter: HitFilter) -> Iterator[list[StoredHit]]:
        """All of them, without holding a transaction open."""
        after = None
        while page := self.find(hit_filter, _PAGE, after):
            yield page
            after = page[-1].time, page[-1].id

    def get(self, hit_id: str) -> StoredHit:
        if found := self._read(sa.select(*_COLUMNS).where(hits.c.id == hit_id)):
            return found[0]
        raise _unknown(hit_id)

    def to_review(self, limit: int) -> list[StoredHit]:
        """The newest that wait for a verdict, but for those of people who are snoozed.

        If not all fit, those with most give way, so that a poster hides nobody.
        """
        kept: list[StoredHit] = []
        while True:
            room, others = limit - len(kept), _exclude_people_of(kept)
            page = self._read(_newest_first().where(*_unreviewed(), *others).limit(room + 1))
            counts = Counter(map(get_person_key, page))
            noisy = [key for key, count in counts.items() if count > _FAIR_SHARE]
            if len(page) <= room or not noisy:
                return kept + page[:room]
            for key in noisy:
                kept += [hit for hit in page if get_person_key(hit) == key][:_FAIR_SHARE]

    def count_to_review(self, most: int) -> int:
        some = sa.select(hits.c.time).where(*_unreviewed()).limit(most).subquery()
        with self._database.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(some)) or 0

    def review(self, hit_ids: Collection[str], verdict: Review) -> None:
        """If one id is unknown, none is changed. `pending` takes a verdict back."""
        rejections.erase_due_images(self._database)  # a new verdict must not retain them
        chosen, decided = hits.c.id.in_(hit_ids), verdict != "pending"
        values = {
            "review": verdict,
            "reviewer": audit_log.actor() if decided else None,
            "reviewed": datetime.now(UTC) if decided else None,
        }
        with self._database.write() as connection:
            rows = connection.execute(sa.select(hits.c.id, hits.c.person_id).where(chosen)).all()
            if missing := set(hit_ids) - {row.id for row in rows}:
                raise _unknown(min(missing))
            connection.execute(hits.update().where(chosen), values)
            for key, person_id in rows:
                audit_log.note(connection, "reviewed", [person_id], f"hit {key}: {verdict}")

    def picture(self, hit_id: str, scene: bool = False) -> bytes:
        table = scenes if scene else snapshots
        query = (
            sa.select(table.c.jpeg).join(hits).where(hits.c.id == hit_id, ~rejections.is_final())
        )
        with self._database.read() as connection:
            jpeg = connection.scalar(query)
        if jpeg is None:
            raise NotFoundError(f"No hit with the id '{hit_id}' has a {table.name[:-1]}.")
        return bytes(jpeg)

    def awaits_storing(self, hit: Hit) -> bool:
        """It is not there yet, and is of someone who is listed and not snoozed."""
        with self._database.read() as connection:
            state = None if _exists(connection, hit) else _get_person_state(connection, hit)
        return state is not None and not state.is_snoozed

    def is_person_erased(self, hit: Hit) -> bool:
        with self._database.read() as connection:
            return _get_person_state(connection, hit) is None

    def stays(self, stream: str, person: PersonReference, since: datetime) -> dict[str, Stay]:
        """Of their latest sightings before that camera, those that lasted until `since`."""
        columns = (hits.c[name] for name in Stay._fields)
        query = sa.select(hits.c.id, *columns).where(hits.c.stream == stream)
        with self._database.read() as connection:
            if isinstance(person, str):
                query = query.where(hits.c.person == person, hits.c.person_id.is_(None))
            else:
                query = query.where(*_make_id_conditions(person))
            rows = connection.execute(query.order_by(hits.c.time.desc()).limit(20))
            return {
                key: Stay(seen, offset, score, Box(*box), poster)
                for key, seen, offset, score, box, poster in rows
                if box and seen >= since
            }

    def _read(self, query: sa.Select[Any]) -> list[StoredHit]:
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        found = (dict(zip(_NAMES, row, strict=True)) for row in rows)
        return [StoredHit(**{**hit, "box": Box(*hit["box"]), "stored": True}) for hit in found]


def get_person_key(hit: Hit) -> PersonReference:
    """Return `person_id`, or the name for a `--watchlist` hit, which has no id."""
    return hit.person if hit.person_id is None else hit.person_id


def _find_spelling(connection: sa.Connection, column: sa.Column[str], name: str) -> str | None:
    """Return `name` as `column` has it, or None."""
    if connection.scalar(sa.select(sa.exists().where(column == name))):
        return name
    spellings = read_distinct(connection, column)
    return next((value for value in spellings if names.fold(value) == names.fold(name)), None)


def _resolve_list_name(connection: sa.Connection, name: str) -> str:
    columns = hits.c.list, people.c.list
    for column in columns:
        if spelling := _find_spelling(connection, column, name):
            return spelling
    if names.fold(name) == DEFAULT_LIST:
        return DEFAULT_LIST
    known_names = (value for column in columns for value in read_distinct(connection, column))
    raise NotFoundError(f"No list is named '{name}'.{names.suggestion(name, known_names)}")


def _make_person_conditions(
    connection: sa.Connection, reference: PersonReference
) -> list[sa.ColumnElement[bool]]:
    if not isinstance(reference, str):
        return _make_id_conditions(lookup.get_person(connection, reference).id)
    spellings = {row.name for row in lookup.find_people(connection, reference)}
    spellings.update(lookup.find_guest_names(connection, reference))
    if not spellings:
        raise lookup.make_not_found_error(connection, reference)
    return [hits.c.person.in_(spellings)]


def _make_id_conditions(person_id: int) -> list[sa.ColumnElement[bool]]:
    """The name selects an index that is ordered by time; `+ 0` disables the one on `person_id`."""
    name = sa.select(people.c.name).where(people.c.id == person_id).scalar_subquery()
    return [hits.c.person == name, hits.c.person_id + 0 == person_id]


def _exclude_people_of(excluded_hits: Sequence[Hit]) -> list[sa.ColumnElement[bool]]:
    person_ids = {hit.person_id for hit in excluded_hits if hit.person_id is not None}
    guest_names = {hit.person for hit in excluded_hits if hit.person_id is None}
    return [
        hits.c.person_id.is_(None) | hits.c.person_id.not_in(person_ids),
        hits.c.person_id.is_not(None) | hits.c.person.not_in(guest_names),
    ]


def _newest_first() -> sa.Select[Any]:
    return sa.select(*_COLUMNS).order_by(hits.c.time.desc(), hits.c.id.desc())


def _unreviewed() -> tuple[sa.ColumnElement[bool], ...]:
    now = datetime.now(UTC)
    snoozed = sa.exists().where(people.c.id == hits.c.person_id, people.c.snoozed_until > now)
    return hits.c.review == "pending", ~snoozed


def _unknown(hit_id: str) -> NotFoundError:
    return NotFoundError(f"No hit has the id '{hit_id}'.")


def _exists(connection: sa.Connection, hit: Hit) -> bool:
    return connection.scalar(_EXISTS, {"id": hit.id}) is not None


class _PersonState(NamedTuple):
    name: str
    is_snoozed: bool


def _get_person_state(
    connection: sa.Connection, hit: Hit, should_lock: bool = False
) -> _PersonState | None:
    """Return None if the person was erased, or if a restore gave their id to someone else."""
    if hit.person_id is None:
        return _PersonState(hit.person, is_snoozed=False)
    row = connection.execute(
        _PERSON_HELD if should_lock else _PERSON, {"id": hit.person_id}
    ).first()
    if row is None or not (
        row.name == hit.person or lookup.hash_name(hit.person) in (row.former_name_digests or ())
    ):
        return None
    return _PersonState(row.name, row.snoozed_until is not None and row.snoozed_until > hit.time)


def _add(connection: sa.Connection, new: NewHit) -> bool:
    if (person := _get_person_state(connection, hit := new.hit, should_lock=True)) is None:
        return False
    if _exists(connection, hit):
        return True
    stay = Stay(hit.time, hit.offset, hit.score, hit.box)
    connection.execute(hits.insert(), vars(hit) | stay._asdict() | {"person": person.name})
    for table, jpeg in ((snapshots, new.snapshot), (scenes, new.scene)):
        if jpeg:
            connection.execute(table.insert(), {"hit_id": hit.id, "jpeg": jpeg})
    if new.receivers and not person.is_snoozed:
        rows = [{"receiver": name, "time": hit.time, "hit_id": hit.id} for name in new.receivers]
        connection.execute(outbox.insert(), rows)
    return True
