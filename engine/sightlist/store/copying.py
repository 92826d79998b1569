"""Copy rows from one database to another, of either kind."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import sqlalchemy as sa

type Row = dict[str, Any]

_BATCH_SIZE = 1000


def read_rows(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Row]:
    return map(dict, connection.execute(query.execution_options(yield_per=_BATCH_SIZE)).mappings())


def copy_tables(
    tables: Sequence[sa.Table],
    source: sa.Connection,
    target: sa.Connection,
    excluded_ids: Mapping[sa.Table, set[Any]] | None = None,
) -> None:
    """`tables` are in dependency order. Rows in `excluded_ids` and their children are skipped."""
    skipped_ids = {table: set((excluded_ids or {}).get(table, ())) for table in tables}
    for table in tables:
        for rows in batched(_read_included_rows(table, source, skipped_ids), _BATCH_SIZE):
            target.execute(table.insert(), rows)


def _read_included_rows(
    table: sa.Table, source: sa.Connection, skipped_ids: Mapping[sa.Table, set[Any]]
) -> Iterator[Row]:
    """Adds the id of each skipped row to `skipped_ids`."""
    references = [(key.parent.name, key.column.table) for key in table.foreign_keys]
    filters = [(name, ids) for name, t in [("id", table), *references] if (ids := skipped_ids[t])]
    for row in read_rows(source, table.select()):
        if not any(row[name] in ids for name, ids in filters):
            yield row
        elif "id" in row:
            skipped_ids[table].add(row["id"])
