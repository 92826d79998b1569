"""How many tracks each camera has searched for, and how its hits of that period were reviewed."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from sightlist.store.schema import hits, track_counts


class TrackCount(NamedTuple):
    """The total of one run of one stream in one UTC day, so writing it twice has no effect."""

    run_id: str
    stream: str
    start_time: datetime
    end_time: datetime
    """The midnight that ends the day."""
    track_count: int
    false_alert_rate: float

    @property
    def key(self) -> str:
        return f"{self.end_time:%Y%m%d}-{self.run_id}"


class ReviewedDay(NamedTuple):
    stream: str
    start_time: datetime
    track_count: int
    expected_count: float
    rejected_count: int
    pending_count: int


def write_track_counts(connection: sa.Connection, counts: Iterable[TrackCount]) -> None:
    columns = track_counts.c
    for count in counts:
        is_same_row = (columns.run_id == count.run_id) & (columns.end_time == count.end_time)
        stored_count = connection.scalar(sa.select(columns.track_count).where(is_same_row))
        if stored_count is None:
            connection.execute(track_counts.insert(), count._asdict())
        elif stored_count < count.track_count:
            update = track_counts.update().where(is_same_row)
            connection.execute(update.values(track_count=count.track_count))


def read_reviewed_days(connection: sa.Connection, since: datetime) -> list[ReviewedDay]:
    """Return each stream's days that began after `since`, oldest first.

    A hit counts only if tracks were being counted on its day. A poster is no passing track.
    """
    columns = track_counts.c
    days = (
        sa.select(
            columns.stream,
            columns.end_time,
            sa.func.min(columns.start_time).label("start_time"),
            sa.func.sum(columns.track_count).label("track_count"),
            sa.func.sum(columns.track_count * columns.false_alert_rate).label("expected_count"),
        )
        .where(columns.end_time > since)
        .group_by(columns.stream, columns.end_time)
        .subquery()
    )
    count_hits = sa.select(sa.func.count()).where(
        hits.c.stream == days.c.stream,
        hits.c.time >= days.c.start_time,
        hits.c.time < days.c.end_time,
        ~hits.c.poster,
    )
    # An expression has no index, which makes the planner use the one on stream and time.
    review = sa.func.coalesce(hits.c.review, "")
    query = sa.select(
        *(days.c[name] for name in ("stream", "start_time", "track_count", "expected_count")),
        *(count_hits.where(review == value).scalar_subquery() for value in ("rejected", "pending")),
    )
    rows = connection.execute(query.where(days.c.start_time >= since).order_by(days.c.end_time))
    return [ReviewedDay(*row) for row in rows]
