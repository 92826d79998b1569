"""Merge a backup's users and tokens into a store without reverting any change of access."""

from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from sightlist.store.copying import Row, read_rows
from sightlist.store.schema import audit_log, tokens, users

_NEVER = datetime.min.replace(tzinfo=UTC)


def merge_accounts(backup: sa.Connection, store: sa.Connection) -> None:
    """For each account name, keep the state of the side whose audit log changed it last.

    That state can be "removed". Call it before the audit logs are merged.
    """
    query = audit_log.select().where(audit_log.c.action == "configured")
    backup_log, store_log = list(read_rows(backup, query)), list(read_rows(store, query))
    for table, kind, key_column in ((users, "user", "folded"), (tokens, "token", "name")):
        backup_rows = {row[key_column]: row for row in read_rows(backup, table.select())}
        store_rows = {row[key_column]: row for row in read_rows(store, table.select())}
        store_ids = {row["id"] for row in store_rows.values()}
        last_id = max(store_ids.union(row["id"] for row in backup_rows.values()), default=0)
        for key in sorted(backup_rows.keys() | store_rows.keys()):
            backup_row, store_row = backup_rows.get(key), store_rows.get(key)
            prefixes = tuple(f"{kind} {row['name']}: " for row in (backup_row, store_row) if row)
            store_time = _find_last_change(store_log, prefixes)
            is_unknown = store_row is None and store_time == _NEVER
            if not is_unknown and _find_last_change(backup_log, prefixes) <= store_time:
                continue
            if store_row:  # this also ends a user's sessions
                store.execute(table.delete().where(table.c.id == store_row["id"]))
                store_ids.remove(store_row["id"])
            if backup_row:
                if backup_row["id"] in store_ids:
                    backup_row["id"] = last_id = last_id + 1
                store.execute(table.insert(), backup_row)


def _find_last_change(entries: Sequence[Row], prefixes: tuple[str, ...]) -> datetime:
    times = (entry["time"] for entry in entries if (entry["detail"] or "").startswith(prefixes))
    return max(times, default=_NEVER)
