"""The state of a store that a restore must not revert: erasures, rejections, retention, the log."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from sightlist.store import lookup, schema, settings, tombstones
from sightlist.store.copying import Row, read_rows
from sightlist.store.outbox import mark_topics_stale
from sightlist.store.schema import embeddings, faces, hits, list_changes, media, people

APPEND_ONLY_TABLES = schema.audit_log, schema.tombstones

type _Photo = tuple[Row, list[tuple[Row, list[Row]]]]
"""A row of `media`, with each of its faces and their embeddings."""


class CarryOver:
    """Create it before the rows of `store` are replaced, and call `apply` afterwards."""

    def __init__(self, store: sa.Connection, backup: sa.Connection) -> None:
        self._store = store
        if store.dialect.name == "postgresql":  # searches write entries without the writer lock
            store.exec_driver_sql("LOCK TABLE audit_log IN EXCLUSIVE MODE")
        self._later_rows = {t: _read_missing_rows(t, store, backup) for t in APPEND_ONLY_TABLES}
        self.erased = tombstones.find_erased_rows(backup, self._later_rows[schema.tombstones])
        self._photos = _read_photos(store, backup, self.erased.photo_owner_ids)
        rejections = sa.select(hits.c.id.label("key"), hits.c.review, hits.c.reviewer)
        rejections = rejections.add_columns(hits.c.reviewed).where(hits.c.review == "rejected")
        self._rejections = list(read_rows(store, rejections))
        self._renamed_people = _read_renamed_people(store, backup)
        edited_people = sa.select(people.c.id, people.c.enrolled, people.c.expires)
        self._expiries = list(read_rows(store, edited_people.where(people.c.amended.is_not(None))))
        self._retention_days = settings.get(store, "retention_days")
        self._rewrite_due = settings.get(store, "rewrite_due")

    @property
    def excluded_ids(self) -> dict[sa.Table, set[Any]]:
        erased = self.erased
        return {people: erased.person_ids, media: erased.medium_ids, hits: erased.hit_ids}

    def apply(self) -> None:
        """It inserts explicit ids, so call `Database.continue_ids` afterwards."""
        store = self._store
        for table, rows in self._later_rows.items():
            last_id = _read_last_id(store, table)
            for row in rows:
                row["id"] = last_id = max(row["id"], last_id + 1)
            if rows:
                store.execute(table.insert(), rows)
        if self._rejections:
            store.execute(hits.update().where(hits.c.id == sa.bindparam("key")), self._rejections)
        for person in self._renamed_people:
            _apply_former_names(store, person)
        _restart_retention_of_reverted_expiries(store, self._expiries)
        if self._retention_days:
            settings.put(store, "retention_days", self._retention_days)
            settings.put(store, "retention_began", None)
        settings.put(store, "rewrite_due", self._rewrite_due)

    def refill_people_without_photos(self) -> None:
        """Someone whose backed-up photos were all erased keeps their current ones."""
        for person_id, photos in self._photos.items():
            has_photo = sa.exists().where(media.c.person_id == person_id)
            if not self._store.scalar(sa.select(has_photo)):
                for photo in photos:
                    _insert_photo(self._store, photo)
                self._store.execute(list_changes.insert(), {"person_id": person_id})


def _read_missing_rows(table: sa.Table, store: sa.Connection, backup: sa.Connection) -> list[Row]:
    """Return the rows of `store` that `backup` lacks. Ids are ignored: a merge can change them."""

    def make_key(row: Row) -> str:
        return repr([value for name, value in row.items() if name != "id"])

    query = table.select().order_by(table.c.id)
    backup_keys = set(map(make_key, read_rows(backup, query)))
    return [row for row in read_rows(store, query) if make_key(row) not in backup_keys]


def _read_renamed_people(store: sa.Connection, backup: sa.Connection) -> list[Row]:
    """Return the rows in `store` of the people who were renamed on either side."""
    query = sa.select(people.c.id).where(people.c.former_name_digests.is_not(None))
    return [
        row
        for person_id in {*store.scalars(query), *backup.scalars(query)}
        for row in read_rows(store, people.select().where(people.c.id == person_id))
    ]


def _apply_former_names(store: sa.Connection, replaced_row: Row) -> None:
    """Treat the restored name as a rename, so that hits in flight or in the spool are stored."""
    is_person = (people.c.id == replaced_row["id"]) & (
        people.c.enrolled == replaced_row["enrolled"]
    )
    if (restored := store.execute(people.select().where(is_person)).first()) is None:
        return
    digests = {*(restored.former_name_digests or ()), *(replaced_row["former_name_digests"] or ())}
    if restored.name != replaced_row["name"]:
        digests.add(lookup.hash_name(replaced_row["name"]))
        mark_topics_stale(store, restored.id)
    store.execute(people.update().where(is_person), {"former_name_digests": sorted(digests)})


def _restart_retention_of_reverted_expiries(store: sa.Connection, replaced_rows: list[Row]) -> None:
    """Count a reverted expiry as an edit, or the sweep after the restore would erase the person.

    Their tombstone would then keep a newer backup from bringing them back.
    """
    update = people.update().where(
        people.c.id == sa.bindparam("old_id"),
        people.c.enrolled == sa.bindparam("old_enrolled"),
        people.c.expires.is_distinct_from(sa.bindparam("old_expires", type_=people.c.expires.type)),
    )
    if parameters := [{f"old_{key}": value for key, value in row.items()} for row in replaced_rows]:
        store.execute(update.values(amended=datetime.now(UTC)), parameters)


def _read_last_id(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.max(table.c.id))) or 0


def _read_photos(
    store: sa.Connection, backup: sa.Connection, person_ids: Collection[int]
) -> dict[int, list[_Photo]]:
    def read_children(column: sa.Column[int], parent_id: int) -> list[Row]:
        return list(read_rows(store, column.table.select().where(column == parent_id)))

    photos = defaultdict(list)
    for person_id in person_ids:
        enrolled = sa.select(people.c.enrolled).where(people.c.id == person_id)
        if store.scalar(enrolled) != backup.scalar(enrolled):
            continue  # erased, or someone else has this id
        for medium in read_children(media.c.person_id, person_id):
            face_rows = [
                (face, read_children(embeddings.c.face_id, face["id"]))
                for face in read_children(faces.c.medium_id, medium["id"])
            ]
            photos[person_id].append((medium, face_rows))
    return photos


def _insert_photo(connection: sa.Connection, photo: _Photo) -> None:
    def insert_with_new_id(table: sa.Table, row: Row) -> int:
        values = {name: value for name, value in row.items() if name != "id"}
        return int(connection.execute(table.insert().returning(table.c.id), values).scalar_one())

    medium, face_rows = photo
    medium_id = insert_with_new_id(media, medium)
    for face, embedding_rows in face_rows:
        face_id = insert_with_new_id(faces, face | {"medium_id": medium_id})
        for embedding in embedding_rows:
            connection.execute(embeddings.insert(), embedding | {"face_id": face_id})
