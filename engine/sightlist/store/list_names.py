"""Query the distinct names of lists, streams and guests, by index alone."""

import sqlalchemy as sa

from sightlist.store.database import Database
from sightlist.store.schema import people


def read_distinct(
    connection: sa.Connection, column: sa.Column[str], *conditions: sa.ColumnElement[bool]
) -> list[str]:
    """A loose index scan: one index seek for each distinct value, whatever the number of rows."""
    first_value = sa.select(sa.func.min(column).label("value")).where(*conditions)
    values = first_value.cte(recursive=True)
    next_value = first_value.where(column > values.c.value).scalar_subquery()
    values = values.union_all(sa.select(next_value).where(values.c.value.is_not(None)))
    return [value for value in connection.scalars(sa.select(values.c.value)) if value is not None]


def read_list_names(database: Database) -> list[str]:
    """Return the lists that have members. A run can poll it with a million people enrolled."""
    with database.read() as connection:
        return read_distinct(connection, people.c.list)
