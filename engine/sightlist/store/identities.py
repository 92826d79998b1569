"""Load the people of a name with what `IdentityResolver` compares: terms, files and template."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import batched, groupby

import numpy as np
import sqlalchemy as sa

from sightlist.arrays import Floats
from sightlist.lists.identity import Identity, make_template
from sightlist.results import Terms
from sightlist.store.schema import VECTOR, embeddings, faces, media, people
from sightlist_export.card import EmbedderCard

type CropEmbedder = Callable[[Sequence[bytes]], Sequence[Floats]]
"""Returns one embedding for each PNG crop."""

_CROP_BATCH_SIZE = 128
_PEOPLE = (
    people.select()
    .where(people.c.name_key.in_(sa.bindparam("name_keys", expanding=True)))
    .order_by(people.c.id)
)
_HAS_MODEL = (embeddings.c.face_id == faces.c.id) & (embeddings.c.model == sa.bindparam("model"))
_FACES = (
    sa.select(media.c.person_id, media.c.sha256, faces.c.quality, embeddings.c.vector)
    .add_columns(sa.case((embeddings.c.vector.is_(None), faces.c.crop)).label("crop"))
    .select_from(media.outerjoin(faces).outerjoin(embeddings, _HAS_MODEL))
    .where(media.c.person_id.in_(sa.bindparam("person_ids", expanding=True)))
    .order_by(media.c.id)
)


class IdentityLoader:
    """`embed_crops` is called only for faces that were enrolled with another embedder."""

    def __init__(self, card: EmbedderCard, embed_crops: CropEmbedder) -> None:
        self.model, self.space, self._embed_crops = card.identity, card.space(), embed_crops

    def load(
        self, connection: sa.Connection, name_keys: Collection[str]
    ) -> defaultdict[str, list[Identity]]:
        """Return the people with each of `name_keys`, ordered by id."""
        by_name_key, by_id = defaultdict(list), {}
        for row in connection.execute(_PEOPLE, {"name_keys": list(name_keys)}):
            terms = Terms(list=row.list, reason=row.reason, expires=row.expires)
            by_id[row.id] = Identity(row.id, row.name, terms)
            by_name_key[row.name_key].append(by_id[row.id])
        if by_id:
            self._load_files(connection, by_id)
        return by_name_key

    def _load_files(self, connection: sa.Connection, by_id: dict[int, Identity]) -> None:
        rows = connection.execute(_FACES, {"person_ids": list(by_id), "model": self.model}).all()
        by_index = {
            index: np.frombuffer(row.vector, VECTOR) for index, row in enumerate(rows) if row.vector
        }
        unembedded_indexes = [index for index, row in enumerate(rows) if row.crop]
        for indexes in batched(unembedded_indexes, _CROP_BATCH_SIZE):
            crops = [rows[index].crop for index in indexes]
            by_index.update(zip(indexes, self._embed_crops(crops), strict=True))
        vectors = self.space.apply(np.array(list(by_index.values()))) if by_index else ()
        vector_by_index = dict(zip(by_index, vectors, strict=True))
        for (person_id, sha256), file_indexes in groupby(range(len(rows)), lambda i: rows[i][:2]):
            template = None
            if embedded := [index for index in file_indexes if index in vector_by_index]:
                template = make_template(
                    np.array([vector_by_index[index] for index in embedded]),
                    [rows[index].quality for index in embedded],
                )
            by_id[person_id].add_file(sha256, template)
