"""The store in one SQLite file, for one machine."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from sightlist.errors import SightlistError, StoreError
from sightlist.new_files import delete_abandoned_staging_directories, new_file
from sightlist.store import sqlite
from sightlist.store.database import Database
from sightlist.store.location import FILE_NAME, Location
from sightlist.store.revisions import begin_sqlite_upgrade, revision_of, upgrade
from sightlist.store.schema import REVISION
from sightlist.store.sqlite import LOCK_SECONDS

log = logging.getLogger(__name__)

REWRITE_AT_ONCE = 1_000_000_000
"""Bytes. A larger store would be locked for too long by day."""
_COPY = f"{FILE_NAME}.before-"
"""Begins the name of each copy that Sightlist itself makes in the data folder."""


class _FileLock:
    def __init__(self, path: Path) -> None:
        self._file = FileLock(path, mode=0o600, thread_local=False)

    def try_acquire(self) -> bool:
        if not self._file.is_locked:
            with suppress(OSError):  # as `Timeout` is too
                self._file.acquire(blocking=False)
        return self._file.is_locked

    def release(self) -> None:
        self._file.release()


class SqliteDatabase(Database):
    def __init__(self, location: Location) -> None:
        assert location.folder
        folder = location.folder
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                if not any(folder.iterdir()):  # one with other files in it is not ours to close
                    with suppress(PermissionError):
                        folder.chmod(0o700)
                self.path.touch(mode=0o600)
        except OSError as error:
            raise StoreError(f"Cannot use {folder} as the data folder: {error.strerror}") from None
        super().__init__(location, str(self.path), sqlite.open_engine(self.path))
        self._alone = sqlite.open_engine(self.path, alone=True)
        self._writer = threading.Lock()  # SQLite's own wait for a writer polls
        self._cramped = False
        try:
            with self.read() as connection:
                ready = revision_of(connection, self.label) == REVISION
                ready = ready and sqlite.is_shared(connection)
            if not ready:
                with FileLock(folder / "migration.lock", mode=0o600):
                    self._migrate()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """It works on a full disk."""
        with self._errors(), sqlite.begin_reading(self._engine, self._alone) as connection:
            cramped = connection.engine is self._alone
            if cramped and not self._cramped:
                log.warning("%s can be read but not written. Is the disk full?", self.path)
            self._cramped = cramped
            yield connection

    @contextmanager
    def _begin_writing(self, patience: float, alone: bool) -> Iterator[sa.Connection]:
        if not self._writer.acquire(timeout=patience):
            raise StoreError(f"{self.path}: database is locked")
        try:
            with self._connect() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
                try:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
                yield connection
        finally:
            self._writer.release()

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds copies of deleted rows."""
        with self._connect() as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                log.warning(
                    "%s is busy, so traces of what was erased stay in it until every program "
                    "has closed it.",
                    self.path,
                )

    def rewrite(self) -> None:
        """It needs free space of twice its size."""
        with self._writer, self._connect() as connection:
            connection.exec_driver_sql("VACUUM")

    def may_rewrite(self, at_night: bool) -> bool:
        with self.read() as connection:
            pages, size = (
                connection.exec_driver_sql(f"PRAGMA page_{key}").scalar_one()
                for key in ("count", "size")
            )
        return at_night or pages * size <= REWRITE_AT_ONCE

    def lock(self, name: str) -> _FileLock:
        return _FileLock(
            self.path.with_name(f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.lock")
        )

    def back_up(self, target: Path) -> None:
        with new_file(target) as draft, self.read() as connection:
            try:
                sqlite.copy(connection, draft)
            except sa.exc.DBAPIError as error:
                raise StoreError(f"Cannot copy {self.path} to {target}: {error.orig}") from None

    def discard_copies(self, before: datetime | None = None) -> None:
        delete_abandoned_staging_directories(self.path.parent)
        for copy in sorted(self.path.parent.glob(f"{_COPY}*")):
            try:
                if before and copy.stat().st_mtime >= before.timestamp():
                    continue
                copy.unlink(missing_ok=True)
            except OSError as error:
                raise StoreError(f"Cannot delete {copy}: {error.strerror}") from None
            log.info("Deleted %s, an older copy of the store that could hold what is erased.", copy)

    def continue_ids(self, connection: sa.Connection) -> None:
        """SQLite sees to that."""

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._errors(), self._engine.connect() as connection:
            yield connection

    def _migrate(self) -> None:
        with self.read() as connection:
            revision = revision_of(connection, self.label)
        if revision not in (None, REVISION):
            self._keep_a_copy()
        with self._connect() as connection:
            sqlite.share(connection)
        if revision != REVISION:
            engine = sqlite.open_engine(self.path)
            try:
                with self._errors(), engine.connect() as connection:
                    begin_sqlite_upgrade(connection)
                    upgrade(connection)
                    connection.commit()
            finally:
                engine.dispose()  # its connection has foreign keys disabled

    def _keep_a_copy(self) -> None:
        copy = self.path.with_name(_COPY + REVISION)
        try:
            for earlier in copy.parent.glob(f"{copy.name}*"):  # of an upgrade that was cut short
                earlier.unlink()
            self.back_up(copy)
        except (SightlistError, OSError) as error:
            raise StoreError(
                f"The store needs an upgrade, and is left as it is because it cannot be backed up "
                f"first. {error}"
            ) from None
        log.info("Upgrading the store. A backup of it is in %s.", copy)
