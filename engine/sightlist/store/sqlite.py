"""What only SQLite needs: its connections, and the sealed copies that serve as backups."""

import os
import random
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sightlist.errors import StoreError

LOCK_SECONDS = 30
_MAGIC = b"SQLite format 3\0"
_HEADER = 100
_SEAL = slice(60, 64)  # the header's `user_version`, which SQLite leaves to us


def open_engine(path: Path, alone: bool = False) -> sa.Engine:
    """A connection that is `alone` locks the file, and so needs no `-shm` file beside it."""

    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None  # transactions begin where the caller says
        first = ["locking_mode = EXCLUSIVE"] if alone else []
        try:
            for pragma in (*first, "foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()  # or its lock would last until it is collected
            raise

    url = sa.URL.create("sqlite", database=str(path.absolute()))
    pool: dict[str, Any] = {"poolclass": sa.NullPool} if alone else {"max_overflow": -1}
    engine = sa.create_engine(url, connect_args={"timeout": 0 if alone else LOCK_SECONDS}, **pool)
    sa.event.listen(engine, "connect", configure)
    return engine


def begin_reading(shared: sa.Engine, alone: sa.Engine) -> sa.Connection:
    """From `alone` if there is no room for the `-shm` file that `shared` connections need."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            return _reading(shared)
        except sa.exc.OperationalError as error:
            if "disk" not in str(error.orig):  # "disk I/O error", or "disk is full"
                raise
        try:
            return _reading(alone)
        except sa.exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
        # SQLite's own wait would keep the shared lock that another such reader is waiting on.
        time.sleep(random.uniform(0.005, 0.05))


def share(connection: sa.Connection) -> None:
    """Let readers and a writer work at once. A backup that is put in place loses its seal."""
    if not is_shared(connection):
        connection.exec_driver_sql("PRAGMA user_version = 0")
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def is_shared(connection: sa.Connection) -> bool:
    return connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def copy(connection: sa.Connection, empty: Path) -> None:
    """Fill a file with one moment's state, while writers go on, and seal it with a checksum."""
    connection.rollback()  # VACUUM has a transaction of its own
    connection.exec_driver_sql("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(empty.absolute()),))
    seal(empty)


def seal(path: Path) -> None:
    checksum = _seal(path)
    with path.open("r+b") as file:
        file.seek(_SEAL.start)
        file.write(checksum)


@contextmanager
def reading_copy(path: Path) -> Iterator[sa.Connection]:
    """Nothing is written to the file or beside it."""
    if not _header(path).startswith(_MAGIC):
        raise StoreError(f"{path} is not a Sightlist backup.")
    if (wal := Path(f"{path.resolve()}-wal")).exists() and wal.stat().st_size:
        raise StoreError(f"{path} is a store in use, not a backup. Use `sightlist backup` on it.")
    uri = f"{path.absolute().as_uri()}?immutable=1"
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=sa.NullPool
    )
    with engine.connect() as connection:
        yield connection


def is_sound(connection: sa.Connection, path: Path) -> bool:
    """A plain copy of a store has no seal, so only its structure can be checked."""
    stated = _header(path)[_SEAL]
    return (
        (not any(stated) or stated == _seal(path))
        and connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"
        and connection.exec_driver_sql("PRAGMA foreign_key_check").first() is None
    )


def _reading(engine: sa.Engine) -> sa.Connection:
    connection = engine.connect()
    try:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql("PRAGMA schema_version").all()  # BEGIN opens no file
    except sa.exc.DBAPIError:
        connection.invalidate()
        connection.close()
        raise
    return connection


def _header(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEADER)
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from None


def _seal(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        file.seek(_HEADER)
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return (checksum or 1).to_bytes(4, "big")
