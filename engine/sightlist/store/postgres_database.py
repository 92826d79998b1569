"""The store in PostgreSQL, which several machines can share."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from sightlist.errors import SettingsError
from sightlist.new_files import new_file
from sightlist.store import sqlite
from sightlist.store.copying import copy_tables
from sightlist.store.database import Database
from sightlist.store.location import Location
from sightlist.store.revisions import revision_of, upgrade
from sightlist.store.schema import REVISION, metadata

log = logging.getLogger(__name__)

_COPY = "sightlist_before_"
# A server that vanishes without a word is noticed within seconds, and so is a client.
_CONNECTION = {
    "application_name": "sightlist",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
_NOTICE_DEATH = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; " \
    "SET tcp_keepalives_count = 3"  # fmt: skip


def _key(name: str) -> sa.ColumnElement[int]:
    digest = hashlib.sha256(f"sightlist {name}".encode()).digest()
    return sa.literal(int.from_bytes(digest[:8], "big", signed=True), sa.BigInteger)


class _AdvisoryLock:
    """It lasts as long as its connection."""

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine, self._name, self._held = engine, name, False
        self._connection: sa.Connection | None = None

    def try_acquire(self) -> bool:
        ask = sa.true() if self._held else sa.func.pg_try_advisory_lock(_key(self._name))
        try:
            if not self._connection:
                self._connection = self._engine.connect()
                self._connection.execution_options(isolation_level="AUTOCOMMIT")
            self._held = bool(self._connection.scalar(sa.select(ask)))
        except sa.exc.DBAPIError:
            self.release()
        return self._held

    def release(self) -> None:
        if connection := self._connection:
            with suppress(sa.exc.DBAPIError):
                connection.invalidate()
                connection.close()
        self._connection, self._held = None, False


class PostgresDatabase(Database):
    def __init__(self, location: Location) -> None:
        try:
            url = sa.make_url(location.url)
            engine = sa.create_engine(
                url,
                connect_args={k: v for k, v in _CONNECTION.items() if k not in url.query},
                pool_pre_ping=True,
                pool_size=2,
                max_overflow=-1,
                hide_parameters=True,
            )
        except ImportError:
            raise SettingsError("PostgreSQL needs its extra: pip install '.[postgres]'") from None
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError("Write the URL as postgresql://user:password@host/name.") from None
        if "@" in (url.host or ""):  # an error would quote it, with the password's end
            raise SettingsError("Write an @ in the database's password as %40.")

        @sa.event.listens_for(engine, "connect")
        def configure(connection: sa.engine.interfaces.DBAPIConnection, _: object) -> None:
            connection.cursor().execute(_NOTICE_DEATH)
            connection.commit()

        super().__init__(location, location.label, engine)
        try:
            with self.read() as connection:
                ready = revision_of(connection, self.label) == REVISION
            if not ready:
                self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._errors(), self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    def lock(self, name: str) -> _AdvisoryLock:
        return _AdvisoryLock(self._engine, name)

    def back_up(self, target: Path) -> None:
        with new_file(target) as draft, self.read() as source:
            with sqlite.open_engine(draft, alone=True).connect() as copy:
                copy.exec_driver_sql("BEGIN")
                upgrade(copy)
                copy_tables(metadata.sorted_tables, source, copy)
                copy.commit()
            sqlite.seal(draft)

    def discard_copies(self, before: datetime | None = None) -> None:
        with self.read() as connection:
            copies = [s for s in sa.inspect(connection).get_schema_names() if s.startswith(_COPY)]
        for copy in copies:
            made = copy.rpartition("_")[2]
            if made.isdecimal() and not (before and int(made) >= before.timestamp()):
                with self.write() as connection:
                    connection.execute(sa.schema.DropSchema(copy, cascade=True, if_exists=True))
                log.info("Dropped %s, an older copy of the store that could hold the erased.", copy)

    def rewrite(self) -> None:
        with self._errors(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"VACUUM FULL {', '.join(metadata.tables)}")

    def may_rewrite(self, at_night: bool) -> bool:
        """Never: here it shuts out readers too."""
        return False

    def scrub(self) -> None:
        """That is left to autovacuum."""

    def continue_ids(self, connection: sa.Connection) -> None:
        for table in metadata.sorted_tables:
            if (column := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                highest = sa.select(sa.func.max(column)).scalar_subquery()
                beyond = sa.func.greatest(highest, sa.func.nextval(sequence))
                connection.execute(sa.select(sa.func.setval(sequence, beyond)))

    @contextmanager
    def _begin_writing(self, patience: float, alone: bool) -> Iterator[sa.Connection]:
        """Those who write alone commit in the order of their ids, on which watches rely."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {patience * 1000:.0f}")
            if alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_key("writer"))))
            yield connection

    def _migrate(self) -> None:
        with self.write(patience=3600) as connection:
            revision = revision_of(connection, self.label)
            if revision not in (None, REVISION):
                copy = f"{_COPY}{REVISION}_{int(time.time())}"
                ours = {*metadata.tables, "alembic_version"}
                connection.execute(sa.schema.CreateSchema(copy))
                for name in ours.intersection(sa.inspect(connection).get_table_names()):
                    connection.exec_driver_sql(f"CREATE TABLE {copy}.{name} AS TABLE {name}")
                log.info("Upgrading the store. A copy of its tables is in the schema %s.", copy)
            if revision != REVISION:
                upgrade(connection)
