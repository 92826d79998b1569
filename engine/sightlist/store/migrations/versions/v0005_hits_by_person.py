"""Indexes for one person's hits on one camera, or on one list."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("ix_hits_person", "hits")
    op.create_index("ix_hits_person", "hits", ["person", "time", "review", "list"])
    op.create_index("ix_hits_person_stream", "hits", ["person", "stream", "time", "review", "list"])
