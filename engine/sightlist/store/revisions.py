"""Which version of the tables a database has, and the way to the newest."""

from pathlib import Path

import sqlalchemy as sa

from sightlist.errors import StoreError
from sightlist.store.schema import REVISION


def revision_of(connection: sa.Connection, path: object) -> str | None:
    """None before the first migration. One that this release does not know is refused."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    found = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    if not (len(found) == len(REVISION) and found.isdecimal()):
        raise StoreError(f"{path} was not written by Sightlist.")
    if found > REVISION:
        raise StoreError(f"{path} was written by a newer Sightlist. Upgrade to open it.")
    return found


def begin_sqlite_upgrade(connection: sa.Connection) -> None:
    """Open the transaction for `upgrade`, with foreign keys disabled on this connection.

    A migration that rebuilds a table drops the original, which would cascade to its child rows.
    """
    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")  # a no-op inside a transaction
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    """Within the connection's open transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, revision)
