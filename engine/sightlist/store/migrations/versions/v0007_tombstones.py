"""Tombstones, which keep a restore from reviving erased rows."""

from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    tombstones = op.create_table(
        "tombstones",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("person_id", sa.Integer),
        sa.Column("enrolled", sa.DateTime),
        sa.Column("medium_id", sa.Integer),
        sa.Column("hit_id", sa.String(36)),
    )
    if rows := _derive_tombstones(op.get_bind()):
        op.bulk_insert(tombstones, rows)


def _derive_tombstones(connection: sa.Connection) -> list[dict[str, object]]:
    """Only the audit log records earlier erasures. Its first entry of a person gives `enrolled`."""
    log = sa.table(
        "audit_log",
        sa.column("id"),
        sa.column("time", sa.DateTime),
        sa.column("action"),
        sa.column("people", sa.JSON),
        sa.column("detail"),
    )
    erasures = connection.execute(log.select().where(log.c.action == "erased")).all()
    erased_ids = {person_id for entry in erasures for person_id in entry.people}
    if not erased_ids:
        return []
    first_times: dict[int, datetime] = {}
    query = sa.select(log.c.time, log.c.people).order_by(log.c.id)
    for time, person_ids in connection.execute(query):
        for person_id in erased_ids.intersection(person_ids):
            first_times.setdefault(person_id, time)
    return [
        {
            "time": entry.time,
            "person_id": person_id,
            "enrolled": first_times[person_id],
            "medium_id": int(entry.detail.split()[1]) if entry.detail.startswith("photo") else None,
        }
        for entry in erasures
        for person_id in entry.people
    ]
