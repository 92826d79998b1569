"""What is still to be delivered, and what a broker retains for us."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from sightlist.errors import NotFoundError
from sightlist.results import StoredHit
from sightlist.store import rejections, settings
from sightlist.store.database import Database, Lock
from sightlist.store.hits import Hits
from sightlist.store.schema import hits, outbox, retained
from sightlist.store.schema import settings as settings_table

_PATIENCE = 1.0
_RECEIVER_KEY_PREFIX = "receiver "
CAMERA = ""
"""Stands for the hit of a retained topic that is about a camera."""


class Letter(NamedTuple):
    id: int
    hit_id: str | None
    fault: str | None
    """As JSON."""
    refusals: int


class ReceiverDigests(NamedTuple):
    """Identify the settings under which a receiver's queue was filled."""

    destination: str
    filters: str


class Outbox:
    """A hit's letters are written with it, by `Hits.save`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_fault(self, receivers: Sequence[str], fault: str, topic: str, open_: bool) -> None:
        """An open one is remembered under its `topic`, so that a later run can close it."""
        now = datetime.now(UTC)
        with self._database.write(_PATIENCE, alone=False) as connection:
            settings.put(connection, f"fault {topic}", fault if open_ else None)
            for receiver in receivers:
                connection.execute(
                    outbox.insert(), {"receiver": receiver, "time": now, "fault": fault}
                )

    def open_faults(self) -> list[str]:
        with self._database.read() as connection:
            return settings.faults(connection)

    def due(self, receiver: str, limit: int) -> list[Letter]:
        """Oldest first."""
        ready = outbox.c.due.is_(None) | (outbox.c.due <= datetime.now(UTC))
        query = (
            sa.select(*(outbox.c[name] for name in Letter._fields))
            .where(outbox.c.receiver == receiver, ready)
            .order_by(outbox.c.id)
        )
        with self._database.read() as connection:
            return [Letter(*row) for row in connection.execute(query.limit(limit))]

    def delete(self, letter_ids: Collection[int]) -> None:
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(outbox.delete().where(outbox.c.id.in_(letter_ids)))

    def postpone(self, letter: Letter, due: datetime) -> None:
        values = {"refusals": letter.refusals + 1, "due": due}
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(outbox.update().where(outbox.c.id == letter.id), values)

    def depths(self) -> dict[str, int]:
        query = sa.select(outbox.c.receiver, sa.func.count()).group_by(outbox.c.receiver)
        with self._database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def create_lock(self, receiver: str) -> Lock:
        """The process that holds it is the only one to empty that receiver's queue."""
        return self._database.lock(f"receiver {receiver}")

    def read_receiver_digests(self) -> dict[str, ReceiverDigests]:
        key, value = settings_table.c.key, settings_table.c.value
        query = sa.select(key, value).where(key.startswith(_RECEIVER_KEY_PREFIX))
        with self._database.read() as connection:
            return {
                row.key.removeprefix(_RECEIVER_KEY_PREFIX): ReceiverDigests(*row.value.split())
                for row in connection.execute(query)
            }

    def move_queues(
        self, targets: Mapping[str, str], digests: Mapping[str, ReceiverDigests] | None = None
    ) -> None:
        """Move each queue to its target and record `digests`, atomically: names can be swapped."""
        with self._database.write(_PATIENCE, alone=False) as connection:
            if targets:
                target = sa.case(dict(targets), value=outbox.c.receiver)
                update = outbox.update().where(outbox.c.receiver.in_(targets))
                connection.execute(update.values(receiver=target))
            for name, values in (digests or {}).items():
                settings.put(connection, _RECEIVER_KEY_PREFIX + name, " ".join(values))

    def read_hit_groups(self, queue: str) -> list[tuple[str, str]]:
        """The distinct stream and list of the hits in `queue`."""
        query = sa.select(hits.c.stream, hits.c.list).join(outbox).where(outbox.c.receiver == queue)
        with self._database.read() as connection:
            return [(row.stream, row.list) for row in connection.execute(query.distinct())]

    def move_hit_group(self, queue: str, target: str, stream: str, list_name: str) -> None:
        in_group = sa.exists().where(
            hits.c.id == outbox.c.hit_id, hits.c.stream == stream, hits.c.list == list_name
        )
        update = outbox.update().where(outbox.c.receiver == queue, in_group)
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(update.values(receiver=target))

    def delete_older(self, queue: str, cutoff: datetime) -> None:
        """Takes the write lock only if there is something to delete."""
        conditions = outbox.c.receiver == queue, outbox.c.time < cutoff
        with self._database.read() as connection:
            if not connection.scalar(sa.select(sa.exists().where(*conditions))):
                return
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(outbox.delete().where(*conditions))

    def retain(self, broker: str, topics: Collection[str], hit_id: str) -> None:
        """Call it before publishing, so that no topic can be forgotten."""
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(retained.delete().where(*_topics(broker, topics)))
            rows = [{"receiver": broker, "topic": topic, "hit_id": hit_id} for topic in topics]
            connection.execute(retained.insert(), rows)

    def of_cameras(self, broker: str) -> set[str]:
        query = sa.select(retained.c.topic).where(retained.c.hit_id == CAMERA)
        with self._database.read() as connection:
            return set(connection.scalars(query.where(retained.c.receiver == broker)))

    def orphans(self, broker: str | None = None) -> list[tuple[str, str]]:
        """The broker and topic of each whose hit was erased, expired, or is finally rejected."""
        is_valid = sa.exists().where(hits.c.id == retained.c.hit_id, ~rejections.is_final())
        query = sa.select(retained.c.receiver, retained.c.topic).where(
            retained.c.hit_id != CAMERA, ~is_valid
        )
        if broker is not None:
            query = query.where(retained.c.receiver == broker)
        with self._database.read() as connection:
            return [(row[0], row[1]) for row in connection.execute(query)]

    def get_renamed_hits(self, broker: str) -> list[StoredHit]:
        """Return the hits whose retained topics on `broker` still have a person's former name."""
        query = sa.select(retained.c.hit_id).where(
            retained.c.receiver == broker,
            retained.c.is_stale,
            ~retained.c.topic.endswith("/config"),  # not republished once `home_assistant` is off
        )
        with self._database.read() as connection:
            hit_ids = connection.scalars(query.distinct()).all()
        renamed_hits = []
        for hit_id in hit_ids:
            with suppress(NotFoundError):  # erased since: `orphans` returns its topics
                renamed_hits.append(Hits(self._database).get(hit_id))
        return renamed_hits

    def release(self, broker: str, topics: Collection[str]) -> None:
        with self._database.write(_PATIENCE, alone=False) as connection:
            connection.execute(retained.delete().where(*_topics(broker, topics)))


def mark_topics_stale(connection: sa.Connection, person_id: int) -> None:
    """Have the retained topics of a renamed person's hits published again."""
    hit_ids = sa.select(hits.c.id).where(hits.c.person_id == person_id)
    connection.execute(retained.update().where(retained.c.hit_id.in_(hit_ids)), {"is_stale": True})


def _topics(broker: str, topics: Collection[str]) -> tuple[sa.ColumnElement[bool], ...]:
    return retained.c.receiver == broker, retained.c.topic.in_(topics)
