"""The list, as it is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from sightlist import names
from sightlist.arrays import Floats
from sightlist.results import Action, Terms
from sightlist.store import audit_log, erasure, lookup
from sightlist.store.database import Database
from sightlist.store.lookup import PersonReference
from sightlist.store.outbox import mark_topics_stale
from sightlist.store.schema import embeddings, faces, hits, list_changes, media, people
from sightlist.store.templates import pack

# Built once, since each enrollment runs it.
_MEDIUM_OWNERS = (
    sa.select(people.c.id)
    .join(media)
    .where(people.c.name_key == sa.bindparam("name_key"), media.c.sha256 == sa.bindparam("sha256"))
)


class NewFace(NamedTuple):
    crop: bytes
    quality: float
    grey: bool
    embedding: Floats


class NewMedium(NamedTuple):
    """A photo or clip."""

    source: str
    sha256: str
    model: str
    faces: Sequence[NewFace]


class StoredCrop(NamedTuple):
    crop: bytes
    quality: float
    grey: bool


class StoredMedium(NamedTuple):
    person_id: int
    name: str
    terms: Terms
    source: str
    sha256: str
    faces: Sequence[StoredCrop]


class People:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has_medium(self, name: str, sha256: str, person_id: int | None = None) -> bool:
        """Whether anyone with `name`, or only `person_id` among them, has a file of `sha256`."""
        parameters = {"name_key": names.make_name_key(name), "sha256": sha256}
        with self._database.read() as connection:
            owner_ids = connection.scalars(_MEDIUM_OWNERS, parameters).all()
        return bool(owner_ids) if person_id is None else person_id in owner_ids

    def save(
        self, name: str, terms: Terms, medium: NewMedium | None, person_id: int | None = None
    ) -> int:
        """Apply `terms` and `medium` to `person_id`, or to a new person, and return the id.

        It checks nothing: `lists.identity.IdentityResolver` selects `person_id`.
        """
        with self._database.write() as connection:
            if person_id is None:
                person_id = _insert(
                    connection, people, name=name, enrolled=datetime.now(UTC), **terms
                )
            elif terms:
                _update_terms(connection, person_id, terms)
            if medium:
                _add(connection, person_id, medium)
            _insert(connection, list_changes, person_id=person_id)
            action: Action = "enrolled" if medium else "edited"
            audit_log.note(connection, action, [person_id])
        return person_id

    def edit(
        self, references: Sequence[PersonReference], terms: Terms, name: str | None = None
    ) -> list[int]:
        """Apply `terms` and a new `name`, and return the ids. Any error changes nobody."""
        with self._database.write() as connection:
            rows = [lookup.get_person(connection, reference) for reference in references]
            for person in {row.id: row for row in rows}.values():
                is_renamed = name is not None and _rename_person(connection, person, name)
                if _amend(connection, person, terms) or is_renamed:
                    _insert(connection, list_changes, person_id=person.id)
                    detail = "renamed" if is_renamed else None
                    audit_log.note(connection, "edited", [person.id], detail)
        return [row.id for row in rows]

    def remove(self, references: Sequence[PersonReference]) -> None:
        """Erase people with their faces and hits. Any error erases nobody."""
        if references:
            with erasure.erasing(self._database) as connection:
                # Resolved first, so that erasing one namesake cannot disambiguate a later name.
                targets = [_resolve_erasure_target(connection, item) for item in references]
                for target in dict(targets).values():
                    erasure.erase_person(connection, target)
            erasure.mention_brokers(self._database)

    @contextmanager
    def media(self) -> Iterator[Iterator[StoredMedium]]:
        """Every photo and clip of one moment, by name, read as they are needed."""
        query = sa.select(people, media.c.id.label("medium"), media.c.source, media.c.sha256)
        crops = sa.select(faces.c.crop, faces.c.quality, faces.c.grey).order_by(faces.c.id)
        crops = crops.where(faces.c.medium_id == sa.bindparam("medium"))
        with self._database.read() as connection:

            def whole(row: sa.Row[Any]) -> StoredMedium:
                own = connection.execute(crops, {"medium": row.medium})
                found = [StoredCrop(*face) for face in own if face.crop]
                return StoredMedium(row.id, row.name, _terms(row), row.source, row.sha256, found)

            rows = connection.execute(
                query.join(media).order_by(people.c.name, people.c.id, media.c.id)
            )
            yield map(whole, rows.all())

    def sources(self) -> dict[int, str]:
        """The file name of each photo or clip, by its id."""
        with self._database.read() as connection:
            return {row.id: row.source for row in connection.execute(media.select())}

    def newest_crops(self, count: int) -> list[bytes]:
        query = sa.select(faces.c.crop).where(sa.func.length(faces.c.crop) > 0)
        query = query.order_by(faces.c.id.desc()).limit(count)
        with self._database.read() as connection:
            return list(connection.scalars(query))


def amendment(terms: Terms) -> dict[str, object]:
    return {**terms, "amended": datetime.now(UTC)}


def _resolve_erasure_target(
    connection: sa.Connection, reference: PersonReference
) -> tuple[PersonReference, PersonReference]:
    """Return a deduplication key and the id, or the name if only `--watchlist` hits can have it."""
    if isinstance(reference, str) and not lookup.find_people(connection, reference):
        return names.make_name_key(reference), reference
    person_id = lookup.get_person(connection, reference).id
    return person_id, person_id


def _rename_person(connection: sa.Connection, person: sa.Row[Any], name: str) -> bool:
    """Update the name in `people` and `hits`. Returns False if it is unchanged."""
    if name == person.name:
        return False
    is_person, is_own_hit = people.c.id == person.id, hits.c.person_id == person.id
    # On PostgreSQL, this waits for transactions that are inserting hits under the old name.
    connection.execute(sa.select(people.c.id).where(is_person).with_for_update())
    digests = sorted({*(person.former_name_digests or ()), lookup.hash_name(person.name)})
    values = {"name": name, "name_key": names.make_name_key(name), "former_name_digests": digests}
    connection.execute(people.update().where(is_person), values)
    connection.execute(hits.update().where(is_own_hit), {"person": name})
    mark_topics_stale(connection, person.id)
    return True


def _add(connection: sa.Connection, person_id: int, new: NewMedium) -> None:
    medium = _insert(connection, media, person_id=person_id, source=new.source, sha256=new.sha256)
    for crop, quality, grey, embedding in new.faces:
        face = _insert(connection, faces, medium_id=medium, quality=quality, grey=grey, crop=crop)
        _insert(connection, embeddings, face_id=face, model=new.model, vector=pack(embedding))


def _insert(connection: sa.Connection, table: sa.Table, **values: object) -> int:
    key = connection.execute(table.insert(), values).inserted_primary_key
    assert key is not None
    return int(key[0])


def _terms(person: sa.Row[Any]) -> Terms:
    return Terms(list=person.list, reason=person.reason, expires=person.expires)


def _amend(connection: sa.Connection, person: sa.Row[Any], terms: Terms) -> bool:
    if changed := _terms(person) | terms != _terms(person):
        _update_terms(connection, person.id, terms)
    return changed


def _update_terms(connection: sa.Connection, person_id: int, terms: Terms) -> None:
    connection.execute(people.update().where(people.c.id == person_id), amendment(terms))
