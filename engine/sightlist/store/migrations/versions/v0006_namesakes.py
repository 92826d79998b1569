"""People are identified by id: names may repeat, and are looked up by a normalized key."""

from itertools import batched

import sqlalchemy as sa
from alembic import op

from sightlist.names import make_name_key

revision = "0006"
down_revision = "0005"

_BATCH_SIZE = 10_000


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("people", sa.Column("name_key", sa.Text))
    op.add_column("people", sa.Column("former_name_digests", sa.JSON))
    update = sa.text("UPDATE people SET name_key = :name_key WHERE id = :id")
    rows = connection.exec_driver_sql("SELECT id, name FROM people").all()
    for batch in batched(rows, _BATCH_SIZE):
        connection.execute(
            update, [{"id": row.id, "name_key": make_name_key(row.name)} for row in batch]
        )
    if connection.dialect.name == "sqlite":
        _rebuild_sqlite_table(connection, has_rows=bool(rows))
    else:
        op.drop_constraint("people_name_key", "people")
        op.alter_column("people", "name_key", nullable=False)
    op.create_index("ix_people_name", "people", ["name", "id"])
    op.create_index("ix_people_name_key", "people", ["name_key"])
    op.drop_index("ix_hits_person_id", "hits")
    op.create_index("ix_hits_person_id", "hits", ["person_id", "person"])
    op.add_column(
        "retained", sa.Column("is_stale", sa.Boolean, nullable=False, server_default=sa.false())
    )


def _rebuild_sqlite_table(connection: sa.Connection, has_rows: bool) -> None:
    """SQLite drops a UNIQUE constraint only by copying the table and dropping the original."""
    if has_rows and connection.exec_driver_sql("PRAGMA foreign_keys").scalar():
        raise RuntimeError("expected `PRAGMA foreign_keys = OFF`: DROP TABLE people would cascade")
    last_id = connection.exec_driver_sql(
        "SELECT seq FROM sqlite_sequence WHERE name = 'people'"
    ).scalar()
    with op.batch_alter_table(
        "people",
        naming_convention={"uq": "uq_%(table_name)s_%(column_0_name)s"},
        table_kwargs={"sqlite_autoincrement": True},
    ) as table:
        table.drop_constraint("uq_people_name")
        table.alter_column("name_key", nullable=False)
    # The copy restarts the sequence at max(id), which would reuse the ids of erased people.
    connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = 'people'")
    if last_id:
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES ('people', ?)", (last_id,))
