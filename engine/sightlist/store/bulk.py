"""Add people from embeddings alone, thousands to a transaction."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist.lists import ConflictPolicy
from sightlist.lists.identity import EnrollmentRequest, Identity, IdentityResolver
from sightlist.names import make_name_key
from sightlist.results import Terms
from sightlist.store import audit_log
from sightlist.store.database import Database
from sightlist.store.identities import IdentityLoader
from sightlist.store.people import amendment
from sightlist.store.schema import embeddings, faces, list_changes, media, people
from sightlist.store.templates import pack


class BatchResult(NamedTuple):
    added_count: int
    refusals: dict[int, str]
    """The reason, by row index in the batch."""


class _NewEmbedding(NamedTuple):
    identity: Identity
    sha256: str
    packed_vector: bytes


class EmbeddingImporter:
    """Stores each embedding as a file named `source`, with one face that has no crop."""

    def __init__(
        self,
        database: Database,
        loader: IdentityLoader,
        resolver: IdentityResolver,
        policy: ConflictPolicy,
        source: str,
        terms: Terms,
    ) -> None:
        self._database, self._loader, self._resolver = database, loader, resolver
        self._policy, self._source, self._terms = policy, source, terms

    def import_batch(self, names: Sequence[str], vectors: Floats) -> BatchResult:
        name_keys, templates = list(map(make_name_key, names)), self._loader.space.apply(vectors)
        new_embeddings, amended_ids, refusals = [], set(), {}
        with self._database.write() as connection:
            namesakes = self._loader.load(connection, set(name_keys))
            for index, packed_vector in enumerate(map(pack, vectors)):
                sha256 = hashlib.sha256(packed_vector).hexdigest()
                request = EnrollmentRequest(names[index], self._terms, sha256, templates[index])
                try:
                    identity, changed_terms, adds_file = self._resolver.assign(
                        request, namesakes[name_keys[index]], self._policy
                    )
                except InputError as error:
                    refusals[index] = str(error)
                    continue
                if changed_terms and identity.id is not None:
                    amended_ids.add(identity.id)
                if adds_file:
                    new_embeddings.append(_NewEmbedding(identity, sha256, packed_vector))
            if amended_ids:
                is_amended = people.c.id.in_(amended_ids)
                connection.execute(people.update().where(is_amended), amendment(self._terms))
            _insert_people(connection, namesakes)
            self._insert_embeddings(connection, new_embeddings)
            if changed_ids := amended_ids | {new.identity.id or 0 for new in new_embeddings}:
                rows = [{"person_id": person_id} for person_id in sorted(changed_ids)]
                connection.execute(list_changes.insert(), rows)
                audit_log.note(connection, "enrolled", changed_ids, "from embeddings")
        return BatchResult(len(new_embeddings), refusals)

    def _insert_embeddings(
        self, connection: sa.Connection, new_embeddings: Sequence[_NewEmbedding]
    ) -> None:
        if not new_embeddings:
            return
        by_file = {(new.identity.id, new.sha256): new.packed_vector for new in new_embeddings}
        rows: list[dict[str, Any]] = [
            {"person_id": person_id, "sha256": sha256, "source": self._source}
            for person_id, sha256 in by_file
        ]
        insert = media.insert().returning(media.c.id, media.c.person_id, media.c.sha256)
        by_medium_id = {row[0]: by_file[row[1], row[2]] for row in connection.execute(insert, rows)}
        rows = [
            {"medium_id": medium_id, "quality": 1, "grey": False, "crop": b""}
            for medium_id in by_medium_id
        ]
        face_rows = connection.execute(
            faces.insert().returning(faces.c.id, faces.c.medium_id), rows
        )
        rows = [
            {"face_id": row[0], "model": self._loader.model, "vector": by_medium_id[row[1]]}
            for row in face_rows
        ]
        connection.execute(embeddings.insert(), rows)


def _insert_people(connection: sa.Connection, namesakes: dict[str, list[Identity]]) -> None:
    """Insert the identities that have no id, and set it."""
    now, rows = datetime.now(UTC), []
    by_name: dict[str, list[Identity]] = defaultdict(list)
    for name_key, identities in namesakes.items():
        for identity in identities:
            if identity.id is None:
                by_name[identity.name].append(identity)
                values = {"name": identity.name, "name_key": name_key, "enrolled": now}
                rows.append({**values, **identity.terms})
    if rows:
        # RETURNING has no defined order. New rows of one name are equal, so any pairing is right.
        insert = people.insert().returning(people.c.name, people.c.id)
        for name, person_id in connection.execute(insert, rows):
            by_name[name].pop(0).id = person_id
