"""The list as a gallery needs it: what has changed, and the embeddings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from sightlist.arrays import Floats
from sightlist.names import make_name_key
from sightlist.store.database import Database
from sightlist.store.schema import VECTOR, embeddings, faces, list_changes, media, people

BATCH = 5000


class Revision(NamedTuple):
    number: int = 0
    nonce: int | None = None
    """It tells this store's from that of a copy which has gone its own way."""


class StoredFace(NamedTuple):
    person_id: int
    name: str
    medium_id: int
    quality: float
    grey: bool
    list: str
    expires: datetime | None
    has_crop: bool
    """False for an imported embedding."""


@dataclass(frozen=True)
class Faces:
    faces: list[StoredFace]
    embeddings: Floats
    """One row for each of `faces`."""
    unembedded: list[int]
    """The ids of faces that this model has yet to embed, and which are left out."""
    foreign: set[int]
    """People who have only imported embeddings, of another model."""


class Templates:
    """Of one embedder."""

    def __init__(self, database: Database, model: str) -> None:
        self._database, self._model = database, model
        self._embedded = sa.and_(embeddings.c.face_id == faces.c.id, embeddings.c.model == model)

    def changed(self, since: int | None, most: int | None = None) -> tuple[Revision, list[int]]:
        """Who has changed after that revision, or everyone. A removal is a change too."""
        newest = sa.select(list_changes.c.revision, list_changes.c.nonce)
        if since is None:
            query = sa.select(people.c.id).order_by(people.c.id)
        else:
            query = sa.select(list_changes.c.person_id).where(list_changes.c.revision > since)
        with self._database.read() as connection:
            row = connection.execute(newest.order_by(list_changes.c.revision.desc()).limit(1))
            revision = Revision(*row.first() or ())
            if revision.number == since:
                return revision, []
            return revision, list(dict.fromkeys(connection.scalars(query.limit(most))))

    def removed(self, since: int) -> list[int]:
        """Those who changed after that revision, and are not there now."""
        there = sa.exists().where(people.c.id == list_changes.c.person_id)
        query = sa.select(list_changes.c.person_id).where(list_changes.c.revision > since, ~there)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def has_passed(self, revision: Revision) -> bool:
        if not revision.number:
            return True
        query = sa.select(list_changes.c.nonce).where(list_changes.c.revision == revision.number)
        with self._database.read() as connection:
            return [tuple(row) for row in connection.execute(query)] == [(revision.nonce,)]

    def find_ids(self, person_names: Collection[str]) -> list[int]:
        """Return the ids of everyone whose name has the key of one of `person_names`."""
        person_ids: list[int] = []
        with self._database.read() as connection:
            for name_keys in batched(map(make_name_key, person_names), BATCH):
                query = sa.select(people.c.id).where(people.c.name_key.in_(name_keys))
                person_ids += connection.scalars(query)
        return person_ids

    def of(self, person_ids: Sequence[int]) -> Faces:
        """Those who have none were removed."""
        columns = people.c.id, people.c.name, media.c.id, faces.c.quality, faces.c.grey
        more = people.c.list, people.c.expires, faces.c.id, sa.func.length(faces.c.crop) > 0
        query = (
            sa.select(*columns, *more, embeddings.c.vector)
            .select_from(people.join(media).join(faces).outerjoin(embeddings, self._embedded))
            .where(people.c.id.in_(sa.bindparam("ids", expanding=True)))
            .order_by(people.c.id, faces.c.id)
        )
        with self._database.read() as connection:
            rows = [
                row
                for ids in batched(person_ids, BATCH)
                for row in connection.execute(query, {"ids": ids})
            ]
        ready = [row for row in rows if row[9] is not None]
        lacking = [row for row in rows if row[9] is None]
        served = {row[0] for row in rows if row[8] or row[9] is not None} if lacking else set()
        vectors = np.frombuffer(b"".join(row[9] for row in ready), VECTOR)
        return Faces(
            [StoredFace._make((*row[:7], bool(row[8]))) for row in ready],
            vectors.reshape(len(ready), -1 if ready else 0),
            [row[7] for row in lacking if row[8]],
            {row[0] for row in lacking} - served,
        )

    def all_unembedded(self) -> list[int]:
        query = sa.select(faces.c.id).where(~sa.exists().where(self._embedded))
        with self._database.read() as connection:
            return list(connection.scalars(query.where(sa.func.length(faces.c.crop) > 0)))

    def unembedded(self, face_ids: Sequence[int]) -> dict[int, bytes]:
        """The crops of those of these faces that the model has yet to embed."""
        with self._database.read() as connection:
            return self._crops(connection, face_ids)

    def add(self, by_face: Mapping[int, tuple[bytes, Floats]]) -> None:
        """Each with its crop. Faces that were meanwhile removed, embedded or replaced by a restore
        are passed over."""
        with self._database.write() as connection:
            for key, crop in self._crops(connection, list(by_face)).items():
                if crop == by_face[key][0]:
                    values = {"face_id": key, "model": self._model, "vector": pack(by_face[key][1])}
                    connection.execute(embeddings.insert(), values)

    def _crops(self, connection: sa.Connection, face_ids: Sequence[int]) -> dict[int, bytes]:
        done = sa.exists().where(self._embedded)
        query = sa.select(faces.c.id, faces.c.crop).where(faces.c.id.in_(face_ids), ~done)
        return {row.id: row.crop for row in connection.execute(query)}


def pack(embedding: Floats) -> bytes:
    return embedding.astype(VECTOR).tobytes()
