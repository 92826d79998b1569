"""Daily track counts, the denominator of each camera's observed false-alert rate."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "track_counts",
        sa.Column("end_time", sa.DateTime, primary_key=True),
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("stream", sa.Text, nullable=False),
        sa.Column("start_time", sa.DateTime, nullable=False),
        sa.Column("track_count", sa.Integer, nullable=False),
        sa.Column("false_alert_rate", sa.Float, nullable=False),
    )
