"""The list as people browse it: pages of entries, and their photos."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from sightlist import names
from sightlist.errors import InputError, NotFoundError
from sightlist.results import Person
from sightlist.store import audit_log, erasure, lookup, tombstones
from sightlist.store.database import Database
from sightlist.store.lookup import PersonReference
from sightlist.store.schema import faces, hits, list_changes, media, people


@dataclass(frozen=True)
class Photo:
    """What was kept of one enrolled photo or clip."""

    id: int
    source: str
    quality: float


class Directory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self,
        limit: int | None = None,
        after: tuple[str, int] | None = None,
        list_name: str | None = None,
        text: str | None = None,
    ) -> list[Person]:
        """Ordered by (name, id), starting behind `after`. `text` is any part of a name."""
        chosen: list[sa.ColumnElement[bool]] = []
        if after is not None:
            chosen.append(sa.tuple_(people.c.name, people.c.id) > after)
        if list_name is not None:
            chosen.append(people.c.list == list_name)
        if text_key := names.make_name_key(text or ""):
            chosen.append(people.c.name_key.contains(text_key, autoescape=True))
        return self._read(chosen, limit)

    def get(self, reference: PersonReference) -> Person:
        """Raises `NotFoundError`, or `AmbiguousNameError` for a name that several people share."""
        with self._database.read() as connection:
            person_id = lookup.get_person(connection, reference).id
        if matches := self.several([person_id]):
            return matches[0]
        raise NotFoundError(f"Nobody on the list has the id {person_id}.")  # erased concurrently

    def find_ids(self, reference: PersonReference) -> list[int]:
        with self._database.read() as connection:
            return [row.id for row in lookup.find_people(connection, reference)]

    def several(self, keys: Collection[int]) -> list[Person]:
        return self._read([people.c.id.in_(keys)])

    def lists(self) -> dict[str, int]:
        """How many are on each."""
        query = sa.select(people.c.list, sa.func.count()).group_by(people.c.list)
        with self._database.read() as connection:
            return {row[0]: row[1] for row in sorted(connection.execute(query))}

    def photos(self, key: int) -> list[Photo]:
        query = (
            sa.select(media.c.id, media.c.source, sa.func.max(faces.c.quality))
            .join(faces)
            .where(media.c.person_id == key)
            .group_by(media.c.id)
            .order_by(media.c.id)
        )
        with self._database.read() as connection:
            return [Photo(r[0], r[1], round(r[2], 2)) for r in connection.execute(query)]

    def crop(self, key: int, photo: int | None = None) -> bytes:
        """The best face of one photo, or of the person, as a PNG."""
        query = (
            sa.select(faces.c.crop)
            .join(media)
            .where(media.c.person_id == key, sa.func.length(faces.c.crop) > 0)
        )
        if photo is not None:
            query = query.where(media.c.id == photo)
        with self._database.read() as connection:
            crop = connection.scalar(query.order_by(faces.c.quality.desc(), faces.c.id).limit(1))
        if not crop:
            raise NotFoundError("There is no such photo.")
        return bytes(crop)

    def remove_photo(self, key: int, photo: int) -> None:
        with erasure.erasing(self._database) as connection:
            own = connection.scalars(sa.select(media.c.id).where(media.c.person_id == key)).all()
            if photo not in own:
                raise NotFoundError("There is no such photo.")
            if len(own) == 1:
                raise InputError("This is the only photo. Add another first, or erase the person.")
            tombstones.record_person(connection, key, medium_id=photo)
            connection.execute(media.delete().where(media.c.id == photo))
            connection.execute(list_changes.insert(), {"person_id": key})
            audit_log.note(connection, "erased", [key], f"photo {photo}")

    def snooze(self, key: int, until: datetime | None) -> None:
        with self._database.write() as connection:
            connection.execute(people.update().where(people.c.id == key), {"snoozed_until": until})
            detail = f"until {until:%Y-%m-%d %H:%M %Z}" if until else "ended"
            audit_log.note(connection, "snoozed", [key], detail)

    def _read(self, chosen: list[sa.ColumnElement[bool]], limit: int | None = None) -> list[Person]:
        count = sa.select(sa.func.count()).where(hits.c.person_id == people.c.id).scalar_subquery()
        query = people.select().where(*chosen).order_by(people.c.name, people.c.id).limit(limit)
        own = media.c.person_id.in_(query.with_only_columns(people.c.id))
        files = sa.select(media.c.person_id, media.c.source).where(own).order_by(media.c.id)
        sources = defaultdict(list)
        with self._database.read() as connection:
            for person_id, source in connection.execute(files):
                sources[person_id].append(source)
            rows = connection.execute(query.add_columns(count.label("hits"))).all()
        now = datetime.now(UTC)
        return [
            Person(
                *(row.id, row.name, row.enrolled, sources[row.id], row.hits),
                *(row.list, row.reason, row.expires),
                expired=row.expires is not None and row.expires <= now,
                snoozed_until=row.snoozed_until if (row.snoozed_until or now) > now else None,
            )
            for row in rows
        ]
