"""Record erasures by id and time only, and find the rows of a backup that they apply to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import sqlalchemy as sa

from sightlist.store.copying import Row
from sightlist.store.schema import audit_log, media, people, tombstones


@dataclass
class ErasedRows:
    """Primary keys in a backup."""

    person_ids: set[int] = field(default_factory=set)
    medium_ids: set[int] = field(default_factory=set)
    hit_ids: set[str] = field(default_factory=set)
    photo_owner_ids: set[int] = field(default_factory=set)
    """The people to whom `medium_ids` belong."""


def record_person(connection: sa.Connection, person_id: int, medium_id: int | None = None) -> None:
    """Record the erasure of a person, or of their photo `medium_id`. Call it before the delete."""
    enrolled = connection.scalar(sa.select(people.c.enrolled).where(people.c.id == person_id))
    values = {"person_id": person_id, "enrolled": enrolled, "medium_id": medium_id}
    connection.execute(tombstones.insert(), {"time": datetime.now(UTC), **values})


def record_hits(connection: sa.Connection, hit_ids: Collection[str]) -> None:
    """Record the erasure of hits that have no `person_id`."""
    if hit_ids:
        now = datetime.now(UTC)
        connection.execute(tombstones.insert(), [{"time": now, "hit_id": key} for key in hit_ids])


def read_erased_person_ids(connection: sa.Connection) -> list[int]:
    """Omits an id that the restore of another site's backup has assigned to someone else."""
    is_listed = sa.exists().where(people.c.id == tombstones.c.person_id)
    query = sa.select(tombstones.c.person_id).where(tombstones.c.person_id.is_not(None), ~is_listed)
    return list(connection.scalars(query))


def find_erased_rows(backup: sa.Connection, tombstone_rows: Sequence[Row]) -> ErasedRows:
    """Another site's backup has the same ids, so a person must also match by enrollment time."""
    erased = ErasedRows()
    enrolled_query = sa.select(people.c.enrolled).where(people.c.id == sa.bindparam("id"))
    owner_query = sa.select(media.c.person_id).where(media.c.id == sa.bindparam("id"))
    # A tombstone from migration 0007 has the time of the person's first audit entry instead.
    log_times = set(backup.scalars(sa.select(audit_log.c.time))) if tombstone_rows else set()
    for row in tombstone_rows:
        if row["hit_id"] is not None:
            erased.hit_ids.add(row["hit_id"])
            continue
        person_id, medium_id = row["person_id"], row["medium_id"]
        enrolled = backup.scalar(enrolled_query, {"id": person_id})
        if enrolled is None or not (enrolled == row["enrolled"] or row["enrolled"] in log_times):
            continue
        if medium_id is None:
            erased.person_ids.add(person_id)
        elif backup.scalar(owner_query, {"id": medium_id}) == person_id:
            erased.medium_ids.add(medium_id)
            erased.photo_owner_ids.add(person_id)
    return erased
