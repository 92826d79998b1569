"""What ties a snapshot to its store, where a sighting was last, and when terms changed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("list_changes", sa.Column("nonce", sa.BigInteger))
    op.add_column("hits", sa.Column("last_box", sa.JSON))
    op.add_column("people", sa.Column("amended", sa.DateTime))
