"""Who did what. Listed people appear by id alone, so the log can outlive their erasure."""

import getpass
import logging
import os
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from sightlist.errors import StoreError
from sightlist.results import Action, LogEntry
from sightlist.store.database import Database
from sightlist.store.schema import audit_log

log = logging.getLogger(__name__)

acting: ContextVar[str | None] = ContextVar("acting", default=None)
"""The server sets it for each request."""
_TIMEOUT_SECONDS = 2.0


class NewEntry(NamedTuple):
    """The fields are columns of `audit_log`."""

    time: datetime
    actor: str
    action: Action
    people: list[int]
    detail: str | None


def actor() -> str:
    return acting.get() or _local_user()


def note(
    connection: sa.Connection,
    action: Action,
    people: Iterable[int | None] = (),
    detail: str | None = None,
) -> None:
    """In the transaction of the deed itself. `detail` must name no listed person or file."""
    connection.execute(audit_log.insert(), _make_entry(action, people, detail)._asdict())


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, action: Action, people: Iterable[int | None] = (), detail: str | None = None
    ) -> None:
        """Log an action that only reads the store.

        If the store cannot be written, a server request raises `StoreError`. A local user's entry
        is spooled, so that a full disk or a lock prevents no watch or backup.
        """
        entry = _make_entry(action, people, detail)
        try:
            with self._database.write(_TIMEOUT_SECONDS, alone=False) as connection:
                connection.execute(audit_log.insert(), entry._asdict())
        except StoreError as error:
            if acting.get():
                raise
            self._spool_entry(entry, error)

    def save_spooled(self, entries: Iterable[NewEntry]) -> None:
        """Saving an entry twice has no effect."""
        with self._database.write(_TIMEOUT_SECONDS, alone=False) as connection:
            for entry in entries:
                is_same = audit_log.c.time == entry.time, audit_log.c.actor == entry.actor
                if not connection.scalar(sa.select(sa.exists().where(*is_same))):
                    connection.execute(audit_log.insert(), entry._asdict())

    def _spool_entry(self, entry: NewEntry, store_error: StoreError) -> None:
        from sightlist.store import spool  # it imports this module

        try:
            key = spool.make_key(entry.time, str(os.getpid()))
            spool.Spool(self._database.location).write(spool.AUDIT_ENTRY, key, entry)
        except OSError as error:
            message = "%s. The spool failed too (%s), so this is missing from the audit log."
            log.warning(message, store_error, error.strerror)

    def read(self, limit: int, before: int | None = None) -> list[LogEntry]:
        """Newest first."""
        query = audit_log.select().order_by(audit_log.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(audit_log.c.id < before)
        with self._database.read() as connection:
            return [LogEntry(**row) for row in connection.execute(query).mappings()]


def _make_entry(action: Action, people: Iterable[int | None], detail: str | None) -> NewEntry:
    person_ids = sorted({key for key in people if key is not None})
    return NewEntry(datetime.now(UTC), actor(), action, person_ids, detail)


@cache
def _local_user() -> str:
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return f"local:{os.getuid()}"
