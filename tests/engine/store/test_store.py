import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations, product

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sightlist import Box, Hit, InputError, Sightlist, StoreError
from sightlist.store import schema
from sightlist.store.hits import HitFilter, Hits, NewHit
from sightlist.store.location import Location
from tests.conftest import both_stores
from tests.scenes import Actor, film


def opened(data):
    return Location.of(data).open()


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "sightlist.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@both_stores
def test_migrations_give_the_schema(data):
    with closing(opened(data)) as database, database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_the_data_is_private_to_its_owner(tmp_path):
    with closing(opened(tmp_path / "a b?%")) as database:
        modes = [stat.S_IMODE(p.stat().st_mode) for p in (database.path.parent, database.path)]
    assert modes == [0o700, 0o600]


@both_stores
def test_processes_may_create_the_store_together(cli):
    processes = [cli.start("people", "list") for _ in range(4)]
    assert [(p.communicate()[1][:17], p.returncode) for p in processes] == [
        ("The list is empty", 0)
    ] * 4


def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path):
    opened(tmp_path).close()
    sql(tmp_path, "UPDATE alembic_version SET version_num = '9999'")
    path = tmp_path / "sightlist.db"
    for content, reason in ((path.read_bytes(), "newer"), (b"notes " * 500, "not a database")):
        path.write_bytes(content)
        with pytest.raises(StoreError, match=reason):
            opened(tmp_path)
        assert path.read_bytes() == content


def test_removal_leaves_no_trace(empty, photos, faces, tmp_path):
    empty.enroll(photos)
    (hit,) = empty.watch(film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)]))
    ((crop, vector),) = sql(
        tmp_path / "data",
        "SELECT crop, vector FROM embeddings JOIN faces ON faces.id = face_id "
        "JOIN media ON media.id = medium_id WHERE source = 'Grace.jpg'",
    )
    traces = [b"Grace", crop[5000:5040], vector[:40], empty.snapshot(hit.id)[-60:]]
    empty.remove("Grace")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert [trace in stored for trace in [b"Eileen", *traces]] == [True, False, False, False, False]
    assert empty.identify(faces.grace)[0].faces[0].person is None


@both_stores
def test_one_unknown_name_removes_nobody(empty, photos):
    empty.enroll(photos)
    with pytest.raises(InputError, match="Did you mean 'Eileen'"):
        empty.remove("Grace", "eilen")
    assert len(empty.people()) == 2


@both_stores
def test_a_hit_on_someone_just_removed_is_not_stored(data):
    hit = Hit("id", "door", 1, "Grace", 0.9, 0.4, datetime.now(UTC), 0, 0, Box(0, 0, 1, 1), True)
    with closing(opened(data)) as database:
        assert not Hits(database).save([NewHit(replace(hit, person_id=7), b"jpeg")], {}, 1)
        assert Hits(database).find(HitFilter(), 10) == []


@both_stores
def test_any_filters_combine(data):
    choices = {
        "person": ("Grace", "Eileen"),
        "stream": ("door", "yard"),
        "review": ("pending", "confirmed"),
        "list": ("a", "b"),
    }
    rows = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    with closing(opened(data)) as database:
        store, now = Hits(database), datetime.now(UTC)
        for key, row in enumerate(rows):
            place = now, 0, 0, Box(0, 0, 1, 1), True
            hit = Hit(str(key), row["stream"], 1, row["person"], 1, 0, *place, list=row["list"])
            store.save([NewHit(hit, b"jpeg")], {}, 1)
            store.review([hit.id], row["review"])
        for size in range(5):
            for wanted in map(dict, combinations(rows[5].items(), size)):
                found = {int(hit.id) for hit in store.find(HitFilter(**wanted), 100)}
                assert found == {i for i, row in enumerate(rows) if wanted.items() <= row.items()}


def test_another_models_vectors_are_never_compared_and_crops_are_embedded_again(tmp_path, photos):
    with Sightlist(tmp_path) as sightlist:
        sightlist.enroll(photos)
        before = sightlist.identify(photos)
    sql(tmp_path, "UPDATE embeddings SET model = 'another', vector = zeroblob(2048)")
    with Sightlist(tmp_path) as sightlist:
        assert sightlist.identify(photos) == before
