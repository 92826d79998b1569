"""The tables. A change here needs a migration, and `REVISION` raised to match."""

import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from sightlist.lists import DEFAULT_LIST
from sightlist.names import make_name_key

REVISION = "0008"
VECTOR = "<f4"


class UtcTime(sa.TypeDecorator[datetime]):
    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")


def _make_default_name_key(context: Any) -> str:
    return make_name_key(context.get_current_parameters()["name"])


metadata = sa.MetaData()

people = sa.Table(
    "people",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("enrolled", UtcTime, nullable=False),
    sa.Column("list", sa.Text, nullable=False, server_default=DEFAULT_LIST),
    sa.Column("reason", sa.Text),
    sa.Column("expires", UtcTime, index=True),
    sa.Column("snoozed_until", UtcTime),
    sa.Column("amended", UtcTime),
    sa.Column("name_key", sa.Text, nullable=False, index=True, default=_make_default_name_key),
    # Validates hits that were raised before a rename and are stored after it.
    sa.Column("former_name_digests", sa.JSON(none_as_null=True)),
    sa.Index("ix_people_name", "name", "id"),
    sa.Index("ix_people_list", "list", "name"),
    sqlite_autoincrement=True,  # a removed person's id is never used again
)

media = sa.Table(
    "media",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("person_id", sa.Integer, _owner("people"), nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.UniqueConstraint("person_id", "sha256", name="uq_media_content"),
)

faces = sa.Table(
    "faces",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("medium_id", sa.Integer, _owner("media"), nullable=False, index=True),
    sa.Column("quality", sa.Float, nullable=False),
    sa.Column("grey", sa.Boolean, nullable=False),
    sa.Column(
        "crop", sa.LargeBinary, nullable=False
    ),  # aligned, PNG; empty for an imported embedding
    sqlite_autoincrement=True,
)

embeddings = sa.Table(
    "embeddings",
    metadata,
    sa.Column("face_id", sa.Integer, _owner("faces"), primary_key=True),
    sa.Column("model", sa.String(64), primary_key=True),  # the identity of the model's card
    sa.Column("vector", sa.LargeBinary, nullable=False),  # little-endian float32, length 1
)

list_changes = sa.Table(
    "list_changes",
    metadata,
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("person_id", sa.Integer, nullable=False),
    sa.Column("nonce", sa.BigInteger, default=lambda: secrets.randbits(63)),
    sqlite_autoincrement=True,
)

hits = sa.Table(
    "hits",
    metadata,
    sa.Column("id", sa.String(36), primary_key=True),
    sa.Column("person_id", sa.Integer, _owner("people")),  # null for a run's guests
    sa.Column("person", sa.Text, nullable=False),  # equals people.name, also after a rename
    sa.Column("stream", sa.Text, nullable=False),
    sa.Column("track", sa.BigInteger, nullable=False),
    sa.Column("score", sa.Float, nullable=False),
    sa.Column("threshold", sa.Float, nullable=False),
    sa.Column("time", UtcTime, nullable=False, index=True),
    sa.Column("offset", sa.Float, nullable=False),
    sa.Column("frame", sa.BigInteger, nullable=False),
    sa.Column("box", sa.JSON, nullable=False),
    sa.Column("last_seen", UtcTime, nullable=False),
    sa.Column("last_offset", sa.Float, nullable=False),
    sa.Column("best_score", sa.Float, nullable=False),
    sa.Column("list", sa.Text, nullable=False, server_default=DEFAULT_LIST),
    sa.Column("link", sa.Text),
    sa.Column("poster", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("review", sa.Text, nullable=False, server_default="pending"),
    sa.Column("reviewer", sa.Text),
    sa.Column("reviewed", UtcTime),
    sa.Column("last_box", sa.JSON),
    sa.Index("ix_hits_person_id", "person_id", "person"),
    # The next three also hold the broader filters' columns, which saves a visit to the row.
    sa.Index("ix_hits_person", "person", "time", "review", "list"),
    sa.Index("ix_hits_person_stream", "person", "stream", "time", "review", "list"),
    sa.Index("ix_hits_stream", "stream", "time", "review", "list"),
    sa.Index("ix_hits_review", "review", "time"),
    sa.Index("ix_hits_review_list", "review", "list", "time"),
    sa.Index("ix_hits_list", "list", "time"),
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("hit_id", sa.String(36), _owner("hits"), primary_key=True),
    sa.Column("jpeg", sa.LargeBinary, nullable=False),
)

calibrations = sa.Table(
    "calibrations",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("run", sa.String(36), nullable=False),
    sa.Column("time", UtcTime, nullable=False),
    sa.Column("model", sa.String(64), nullable=False),
    sa.Column("stream", sa.Text, nullable=False),
    sa.Column("night", sa.Boolean, nullable=False),
    sa.Column("tracks", sa.Integer, nullable=False),
    sa.Column("mean", sa.LargeBinary, nullable=False),
    sa.Column("stretch", sa.Float, nullable=False),
)

scenes = sa.Table(
    "scenes",
    metadata,
    sa.Column("hit_id", sa.String(36), _owner("hits"), primary_key=True),
    sa.Column("jpeg", sa.LargeBinary, nullable=False),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("receiver", sa.Text, nullable=False),
    sa.Column("time", UtcTime, nullable=False),
    sa.Column("hit_id", sa.String(36), _owner("hits"), index=True),
    sa.Column("fault", sa.Text),  # as JSON, if it is not a hit
    sa.Column("refusals", sa.Integer, nullable=False, server_default="0"),
    sa.Column("due", UtcTime),
    sa.Index("ix_outbox_receiver", "receiver", "id"),
    sqlite_autoincrement=True,
)

retained = sa.Table(
    "retained",
    metadata,
    sa.Column("receiver", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),
    sa.Column("hit_id", sa.String(36), nullable=False),  # it outlives the hit, to say what to clear
    # Set by a rename, until the topic is published again.
    sa.Column("is_stale", sa.Boolean, nullable=False, server_default=sa.false()),
)

users = sa.Table(
    "users",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("folded", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("password", sa.Text, nullable=False),
    sa.Column("created", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("user_id", sa.Integer, _owner("users"), nullable=False),
    sa.Column("expires", UtcTime, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False, unique=True),
    sa.Column("created", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

audit_log = sa.Table(
    "audit_log",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("time", UtcTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("people", sa.JSON, nullable=False),
    sa.Column("detail", sa.Text),
    sqlite_autoincrement=True,
)

# One row for each erased person, photo or `--watchlist` hit. It holds no personal data.
tombstones = sa.Table(
    "tombstones",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("time", UtcTime, nullable=False),
    sa.Column("person_id", sa.Integer),
    sa.Column("enrolled", UtcTime),  # distinguishes another site's person with the same id
    sa.Column("medium_id", sa.Integer),  # set if only this photo was erased
    sa.Column("hit_id", sa.String(36)),
)

# One row for each run of a stream and UTC day.
track_counts = sa.Table(
    "track_counts",
    metadata,
    sa.Column("end_time", UtcTime, primary_key=True),
    sa.Column("run_id", sa.String(36), primary_key=True),
    sa.Column("stream", sa.Text, nullable=False),
    sa.Column("start_time", UtcTime, nullable=False),
    sa.Column("track_count", sa.Integer, nullable=False),
    sa.Column("false_alert_rate", sa.Float, nullable=False),
)

settings = sa.Table(
    "settings",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
