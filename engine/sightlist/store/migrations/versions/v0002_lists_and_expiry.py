"""Each person's list, reason and expiry."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("people", sa.Column("list", sa.Text, nullable=False, server_default="default"))
    op.add_column("people", sa.Column("reason", sa.Text))
    op.add_column("people", sa.Column("expires", sa.DateTime))
