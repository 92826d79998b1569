"""Check a backup, and put its rows, or another store's, in place of a store's."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from sightlist.errors import StoreError
from sightlist.new_files import create_staging_directory
from sightlist.store import schema, sqlite
from sightlist.store.access_merge import merge_accounts
from sightlist.store.audit_log import note
from sightlist.store.carry_over import APPEND_ONLY_TABLES, CarryOver
from sightlist.store.copying import copy_tables
from sightlist.store.database import Database
from sightlist.store.location import FILE_NAME
from sightlist.store.replay import SpoolReplayer
from sightlist.store.retention import Retention
from sightlist.store.revisions import begin_sqlite_upgrade, revision_of, upgrade
from sightlist.store.schema import REVISION, list_changes, metadata, people, retained
from sightlist.store.tombstones import ErasedRows

log = logging.getLogger(__name__)

_LONG_AGO = datetime.fromtimestamp(0, UTC)
_OWN = list_changes, retained  # what running watches and brokers have been told, which goes on
# A backup's sessions are never restored, because logouts since then are not recorded.
_ACCESS_TABLES = schema.users, schema.tokens, schema.sessions


def check(backup: Path) -> str:
    """Its revision. A newer, damaged or foreign file is refused."""
    try:
        with sqlite.reading_copy(backup) as connection:
            ours = sa.inspect(connection).has_table(list_changes.name)
            if not ours or (revision := revision_of(connection, backup)) is None:
                raise StoreError(f"{backup} is not a Sightlist backup.")
            if sqlite.is_sound(connection, backup):
                return revision
    except (sa.exc.DBAPIError, UnicodeDecodeError):
        pass
    raise StoreError(f"{backup} is damaged, or was changed after it was made.")


def restore(database: Database, backup: Path, revision: str, replace: bool) -> dict[str, int]:
    """In one transaction, which running watches take up. Gives each table's number of rows.

    Erasures, rejections, changes of access, the retention and the audit log are not reverted.
    """
    tables = [table for table in metadata.sorted_tables if table not in _OWN]
    replaced_tables = [table for table in tables if table not in _ACCESS_TABLES]
    with ExitStack() as stack:
        try:
            source = stack.enter_context(
                sqlite.reading_copy(backup) if revision == REVISION else _upgraded(backup, database)
            )
            for table in tables:
                source.execute(table.select().limit(0))
        except (sa.exc.DBAPIError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error.orig
            raise StoreError(f"Cannot restore {backup}: {reason}") from None
        with database.write() as target:
            if not replace:
                advice = "To replace its list and hits with the backup's, add --replace."
                _require_empty(database, target, tables, advice)
            carry_over = CarryOver(target, source)
            merge_accounts(source, target)
            with _replace_rows(database, source, target, replaced_tables):
                copy_tables(replaced_tables, source, target, carry_over.excluded_ids)
                carry_over.apply()
            carry_over.refill_people_without_photos()
            row_counts = _count_rows(target, tables)
            note(target, "restored", detail="from a backup")
    _report_erased_rows(carry_over.erased)
    if replace:  # the backup has hits and images that this store's retention had erased
        Retention(database).try_sweep()
    database.scrub()
    return row_counts


def migrate(source: Database, target: Database) -> dict[str, int]:
    """Nothing can be written to the source meanwhile."""
    SpoolReplayer(source).replay()  # the target has another spool
    tables = [table for table in metadata.sorted_tables if table is not list_changes]
    with source.write() as source_connection, target.write() as target_connection:
        _require_empty(target, target_connection, tables, "Give an empty database.")
        note(source_connection, "exported", detail="the store, to another database")
        carry_over = CarryOver(target_connection, source_connection)
        with _replace_rows(target, source_connection, target_connection, tables):
            copy_tables(tables, source_connection, target_connection, carry_over.excluded_ids)
            carry_over.apply()
        row_counts = _count_rows(target_connection, tables)
        note(target_connection, "restored", detail="from another database")
    target.scrub()
    return row_counts


def _require_empty(
    database: Database, connection: sa.Connection, tables: Sequence[sa.Table], advice: str
) -> None:
    ignored_tables = *APPEND_ONLY_TABLES, schema.track_counts  # any run fills these
    for table in tables:
        if table not in ignored_tables and connection.scalar(table.select().exists().select()):
            raise StoreError(f"{database.label} is not empty. {advice}")


@contextmanager
def _replace_rows(
    database: Database, source: sa.Connection, target: sa.Connection, tables: Sequence[sa.Table]
) -> Iterator[None]:
    """Empty `tables` in `target`, for the block to fill."""
    # The store's own log of changes goes on, and names everyone who goes or comes.
    log_everyone = list_changes.insert().from_select(["person_id"], sa.select(people.c.id))
    target.execute(log_everyone)
    for table in reversed(tables):
        target.execute(table.delete())
    # The audit log has the ids of erased people, which nobody else may get.
    if highest_id := source.scalar(sa.select(sa.func.max(list_changes.c.person_id))):
        target.execute(people.insert(), {"id": highest_id, "name": "", "enrolled": _LONG_AGO})
        database.continue_ids(target)
        target.execute(people.delete())
    yield
    database.continue_ids(target)
    target.execute(log_everyone)


def _count_rows(connection: sa.Connection, tables: Sequence[sa.Table]) -> dict[str, int]:
    count = sa.select(sa.func.count())
    return {table.name: connection.scalar(count.select_from(table)) or 0 for table in tables}


def _report_erased_rows(erased: ErasedRows) -> None:
    if erased.person_ids or erased.medium_ids:
        message = "Erased since the backup, and not restored: people: %d, photos: %d."
        log.info(message, len(erased.person_ids), len(erased.medium_ids))


@contextmanager
def _upgraded(backup: Path, database: Database) -> Iterator[sa.Connection]:
    """A scratch copy of an older backup, with the present tables."""
    with create_staging_directory(database.location.folder) as directory:
        path = shutil.copyfile(backup, directory / FILE_NAME)
        with sqlite.open_engine(path, alone=True).connect() as connection:
            begin_sqlite_upgrade(connection)
            upgrade(connection)
            yield connection
