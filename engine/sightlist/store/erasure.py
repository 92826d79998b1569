"""Take people and photos out of the store for good."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from sightlist.errors import InputError, StoreError
from sightlist.gallery import snapshot
from sightlist.store import audit_log, lookup, settings, tombstones
from sightlist.store.database import Database
from sightlist.store.lookup import PersonReference
from sightlist.store.outbox import Outbox
from sightlist.store.replay import SpoolReplayer
from sightlist.store.schema import hits, list_changes, people

log = logging.getLogger(__name__)


@contextmanager
def erasing(database: Database) -> Iterator[sa.Connection]:
    """A transaction, after which what it deleted is gone from the data folder.

    SQLite zeroes deleted rows, but not the stale copies that it left while moving them.
    """
    SpoolReplayer(database).try_replay()  # a `--watchlist` hit is found by its name in the store
    try:
        with database.write() as connection:
            since = connection.scalar(sa.select(sa.func.max(list_changes.c.revision))) or 0
            yield connection
            changed = sa.select(list_changes.c.person_id).where(list_changes.c.revision > since)
            changed_ids = connection.scalars(changed).all()
            settings.put(connection, "rewrite_due", uuid.uuid4())
            database.discard_copies()  # before the commit: afterwards, nobody would try again
    except InputError:
        # The person is unknown if this repeats an erasure that was killed after its commit.
        complete_erasures(database)
        raise
    complete_erasures(database, changed_ids)
    if not database.may_rewrite(at_night=False):
        nightly = " A running watch does so at 03:00." if database.may_rewrite(True) else ""
        log.info("`sightlist retention --rewrite` rids the files of stray fragments.%s", nightly)


def complete_erasures(database: Database, changed_ids: Sequence[int] = ()) -> None:
    """Remove the copies of rows that committed erasures left outside the tables. Idempotent."""
    with database.read() as connection:
        if not (changed_ids or settings.get(connection, "rewrite_due")):
            return
        erased_ids = tombstones.read_erased_person_ids(connection)
    snapshot.wipe(database.location, [*changed_ids, *erased_ids])
    if database.may_rewrite(at_night=False):
        rewrite(database)
    else:
        database.scrub()
    SpoolReplayer(database).erase_obsolete()


def erase_person(
    connection: sa.Connection, reference: PersonReference, keep_guest_hits: bool = False
) -> None:
    """Delete one person with their faces and hits, or raise as `lookup.get_person` does.

    `--watchlist` hits have only a name. They are deleted with the last person of that name, unless
    `keep_guest_hits` is set, or by that name alone if nobody on the list has it.
    """
    if isinstance(reference, str) and not lookup.find_people(connection, reference):
        if not (hit_count := _erase_guest_hits(connection, reference)):
            raise lookup.make_not_found_error(connection, reference)
        audit_log.note(connection, "erased", detail=f"hits: {hit_count}")
        return
    person = lookup.get_person(connection, reference)
    tombstones.record_person(connection, person.id)
    hit_count = connection.execute(hits.delete().where(hits.c.person_id == person.id)).rowcount
    connection.execute(people.delete().where(people.c.id == person.id))
    connection.execute(list_changes.insert(), {"person_id": person.id})
    has_namesake = sa.exists().where(people.c.name_key == person.name_key)
    if not (keep_guest_hits or connection.scalar(sa.select(has_namesake))):
        hit_count += _erase_guest_hits(connection, person.name)
    audit_log.note(connection, "erased", [person.id], f"hits: {hit_count}")


def _erase_guest_hits(connection: sa.Connection, name: str) -> int:
    has_name = hits.c.person.in_(lookup.find_guest_names(connection, name))
    delete = hits.delete().where(hits.c.person_id.is_(None), has_name).returning(hits.c.id)
    hit_ids = connection.scalars(delete).all()
    tombstones.record_hits(connection, hit_ids)
    return len(hit_ids)


def rewrite(database: Database) -> None:
    """If an erasure is waiting for it."""
    with database.read() as connection:
        if not (due := settings.get(connection, "rewrite_due")):
            return
    try:
        database.rewrite()
        database.scrub()  # before `rewrite_due` is cleared, so that a kill cannot skip it
        with database.write() as connection:
            if settings.get(connection, "rewrite_due") == due:
                settings.put(connection, "rewrite_due", None)
    except StoreError as error:
        log.warning("%s. Fragments of what was erased may stay until it can be rewritten.", error)
        database.scrub()


def mention_brokers(database: Database) -> None:
    for broker in {broker for broker, _ in Outbox(database).orphans()}:
        log.info("Retained topics on %s are cleared once a watch reaches that broker.", broker)
