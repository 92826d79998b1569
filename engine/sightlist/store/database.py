"""What the rest of the store needs of SQLite or PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from sightlist.errors import StoreError
from sightlist.store.location import Location
from sightlist.store.sqlite import LOCK_SECONDS


class Lock(Protocol):
    """Held by one of the processes that share the store, until it lets go or dies."""

    def try_acquire(self) -> bool: ...

    def release(self) -> None: ...


class Database(ABC):
    """Shared by any number of threads and processes. It is up to date once it is open."""

    def __init__(self, location: Location, label: str, engine: sa.Engine) -> None:
        self.location, self.label, self._engine = location, label, engine
        self._own = threading.local()

    @abstractmethod
    def read(self) -> AbstractContextManager[sa.Connection]:
        """One consistent view."""

    @contextmanager
    def write(self, patience: float = LOCK_SECONDS, alone: bool = True) -> Iterator[sa.Connection]:
        """All or nothing, and on the disk when the outermost such block ends.

        It waits so long for its turn. Unless it is `alone`, others may write meanwhile.
        """
        if outer := getattr(self._own, "connection", None):
            yield outer
            return
        with self._errors(), self._begin_writing(patience, alone) as connection:
            self._own.connection = connection
            try:
                yield connection
            finally:
                self._own.connection = None
            connection.commit()

    @abstractmethod
    def lock(self, name: str) -> Lock: ...

    @abstractmethod
    def back_up(self, target: Path) -> None:
        """A consistent, private SQLite file, made while others write."""

    @abstractmethod
    def discard_copies(self, before: datetime | None = None) -> None:
        """Delete the copies made before upgrades. Whatever erases for good must call this."""

    @abstractmethod
    def rewrite(self) -> None:
        """Build the files anew from their rows, which locks the store for a while."""

    @abstractmethod
    def may_rewrite(self, at_night: bool) -> bool:
        """Whether that lock is short enough to take without being asked."""

    @abstractmethod
    def scrub(self) -> None:
        """Get rid of as many copies of deleted rows as can be done quickly."""

    @abstractmethod
    def continue_ids(self, connection: sa.Connection) -> None:
        """Call it after copying in rows that bring their own ids."""

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begin_writing(
        self, patience: float, alone: bool
    ) -> AbstractContextManager[sa.Connection]: ...

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            # PostgreSQL's further lines quote the rows.
            reason = str(error.orig).partition("\n")[0].rstrip(".")
            raise StoreError(f"{self.label}: {reason}") from None
