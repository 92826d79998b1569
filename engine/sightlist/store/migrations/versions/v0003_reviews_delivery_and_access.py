"""Reviews, the outbox, accounts, the audit log and retention."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    def owner(table: str) -> sa.ForeignKey:
        return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")

    op.add_column("people", sa.Column("snoozed_until", sa.DateTime))
    op.create_index("ix_people_list", "people", ["list", "name"])
    op.create_index("ix_people_expires", "people", ["expires"])
    op.add_column("hits", sa.Column("list", sa.Text, nullable=False, server_default="default"))
    op.add_column("hits", sa.Column("link", sa.Text))
    op.add_column(
        "hits", sa.Column("poster", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("hits", sa.Column("review", sa.Text, nullable=False, server_default="pending"))
    op.add_column("hits", sa.Column("reviewer", sa.Text))
    op.add_column("hits", sa.Column("reviewed", sa.DateTime))
    op.execute(
        "UPDATE hits SET list = (SELECT list FROM people WHERE people.id = hits.person_id) "
        "WHERE person_id IS NOT NULL"
    )
    op.drop_index("ix_hits_person", "hits")
    op.create_index("ix_hits_person", "hits", ["person", "time", "review", "stream"])
    op.create_index("ix_hits_stream", "hits", ["stream", "time", "review", "list"])
    op.create_index("ix_hits_review", "hits", ["review", "time"])
    op.create_index("ix_hits_review_list", "hits", ["review", "list", "time"])
    op.create_index("ix_hits_list", "hits", ["list", "time"])
    op.create_table(
        "scenes",
        sa.Column("hit_id", sa.String(36), owner("hits"), primary_key=True),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("hit_id", sa.String(36), owner("hits"), index=True),
        sa.Column("fault", sa.Text),
        sa.Column("refusals", sa.Integer, nullable=False, server_default="0"),
        sa.Column("due", sa.DateTime),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_outbox_receiver", "outbox", ["receiver", "id"])
    op.create_table(
        "retained",
        sa.Column("receiver", sa.Text, primary_key=True),
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("hit_id", sa.String(36), nullable=False),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("folded", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("password", sa.Text, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("user_id", sa.Integer, owner("users"), nullable=False),
        sa.Column("expires", sa.DateTime, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        sa.Column("created", sa.DateTime, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("people", sa.JSON, nullable=False),
        sa.Column("detail", sa.Text),
        sqlite_autoincrement=True,
    )
    settings = op.create_table(
        "settings",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    if op.get_bind().scalar(sa.text("SELECT 1 FROM hits LIMIT 1")):
        # These hits were stored with no expiry, so their days count from now.
        now = datetime.now(UTC).isoformat()
        op.bulk_insert(settings, [{"key": "retention_began", "value": now}])
