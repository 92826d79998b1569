"""Erase the images of rejected hits, which show someone who is not listed. The hit's row stays."""

from contextvars import copy_context
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from sightlist.store import audit_log
from sightlist.store.database import Database
from sightlist.store.schema import hits, scenes, snapshots

UNDO_PERIOD = timedelta(minutes=10)
_BATCH_SIZE = 500
_TIMEOUT_SECONDS = 1.0


def is_final() -> sa.ColumnElement[bool]:
    """Return the condition for hits that were rejected more than `UNDO_PERIOD` ago."""
    return (hits.c.review == "rejected") & (hits.c.reviewed < datetime.now(UTC) - UNDO_PERIOD)


def erase_due_images(database: Database) -> None:
    """It takes the write lock only if there is something to erase."""
    with database.read() as connection:
        if not connection.scalar(_select_due_hits().exists().select()):
            return
    while copy_context().run(_erase_batch, database) == _BATCH_SIZE:
        pass
    database.scrub()


def _erase_batch(database: Database) -> int:
    audit_log.acting.set("retention")
    with database.write(_TIMEOUT_SECONDS) as connection:
        if rows := connection.execute(_select_due_hits().limit(_BATCH_SIZE)).all():
            hit_ids, person_ids = zip(*rows, strict=True)
            for table in (snapshots, scenes):
                connection.execute(table.delete().where(table.c.hit_id.in_(hit_ids)))
            audit_log.note(
                connection, "erased", person_ids, f"images of rejected hits: {len(rows)}"
            )
    return len(rows)


def _select_due_hits() -> sa.Select[str, int | None]:
    has_snapshot = sa.exists().where(snapshots.c.hit_id == hits.c.id)
    return sa.select(hits.c.id, hits.c.person_id).where(is_final(), has_snapshot)
