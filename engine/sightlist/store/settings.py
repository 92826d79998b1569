"""The few settings that belong to the store, and so hold for every process that opens it."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from sightlist.store.schema import settings

type Key = Literal["retention_days", "retention_began", "rewrite_due"]

DEFAULT_RETENTION_DAYS = 30


def get(connection: sa.Connection, key: Key) -> str | None:
    value: str | None = connection.scalar(sa.select(settings.c.value).where(settings.c.key == key))
    return value


def get_retention_days(connection: sa.Connection) -> int:
    return int(get(connection, "retention_days") or DEFAULT_RETENTION_DAYS)


def get_retention_cutoff(connection: sa.Connection) -> datetime:
    """Return the time before which hits have expired."""
    return datetime.now(UTC) - timedelta(get_retention_days(connection))


def faults(connection: sa.Connection) -> list[str]:
    """Those that receivers were told of, and not yet of their end. Each is `put` as `fault ...`."""
    return list(
        connection.scalars(sa.select(settings.c.value).where(settings.c.key.like("fault %")))
    )


def put(connection: sa.Connection, key: str, value: object) -> None:
    """None deletes it."""
    connection.execute(settings.delete().where(settings.c.key == key))
    if value is not None:
        connection.execute(settings.insert(), {"key": key, "value": str(value)})
