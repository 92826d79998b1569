"""Name lookup, namesakes and renames in the store."""

import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
import sqlalchemy as sa

from sightlist import AmbiguousNameError, Box, Hit, InputError, NotFoundError, Sightlist
from sightlist.store import sqlite
from sightlist.store.hits import NewHit
from sightlist.store.location import Location
from sightlist.store.people import NewFace, NewMedium
from sightlist.store.revisions import upgrade
from tests.conftest import both_stores

V0005_ROWS = """
INSERT INTO people (name, enrolled, list) VALUES ('John Smith', '2020-01-01', 'Barred'),
    ('john  smith', '2020-01-01', 'Staff'), ('Erased', '2020-01-01', 'Staff');
DELETE FROM people WHERE id = 3;
INSERT INTO media (person_id, source, sha256) VALUES (1, 'a.jpg', 'a'), (2, 'b.jpg', 'b');
INSERT INTO faces (medium_id, quality, grey, crop)
    VALUES (1, 1, false, :blob), (2, 1, false, :blob);
INSERT INTO hits (id, person_id, person, stream, track, score, threshold, time, "offset", frame,
    box, last_seen, last_offset, best_score) VALUES ('h', 2, 'john  smith', 'door', 1, 1, 0,
    '2090-01-01 00:00:00', 0, 0, '[0, 0, 1, 1]', '2090-01-01 00:00:00', 0, 1)
"""


def add_person(sightlist, name, **terms):
    medium = NewMedium("a.jpg", "digest", "model", [NewFace(b"png", 1, False, np.ones(128))])
    return sightlist.runtime.people.save(name, terms, medium)


def add_hit(sightlist, hit_id, name, person_id=None):
    hit = Hit(
        hit_id, "door", 1, name, 1, 0, datetime.now(UTC), 0, 0, Box(0, 0, 1, 1), True, person_id
    )
    return sightlist.runtime.hits.save([NewHit(hit, b"jpeg")], {}, 5)


def get_hit_ids(sightlist, person=None):
    return sorted(hit.id for hit in sightlist.hits(person=person))


def write_v0005_store(engine):
    with engine.connect() as connection:
        upgrade(connection, "0005")
        for statement in V0005_ROWS.split(";"):
            connection.execute(sa.text(statement), {"blob": b"png"})
        connection.commit()
    engine.dispose()


def assert_v0005_rows_are_intact(sightlist):
    assert [(p.id, p.name, p.list, p.sources, p.hits) for p in map(sightlist.person, (1, 2))] == [
        (1, "John Smith", "Barred", ["a.jpg"], 0),
        (2, "john  smith", "Staff", ["b.jpg"], 1),
    ]
    assert sightlist.runtime.directory.crop(2) == b"png"
    assert get_hit_ids(sightlist, "JOHN SMITH") == ["h"]


@both_stores
def test_v0005_store_with_case_variants_opens_as_namesakes(data, tmp_path):
    if directory := (location := Location.of(data)).folder:
        directory.mkdir()
        write_v0005_store(sqlite.open_engine(directory / "sightlist.db"))
        shutil.copy(directory / "sightlist.db", tmp_path / "backup.db")
        with Sightlist(tmp_path / "restored") as restored:
            restored.restore(tmp_path / "backup.db")
            assert_v0005_rows_are_intact(restored)
    else:
        write_v0005_store(sa.create_engine(location.url))
    with Sightlist(data) as sightlist:
        assert_v0005_rows_are_intact(sightlist)
        assert add_person(sightlist, "John Smith") == 4  # the erased person's id is not reused
        sightlist.remove(2)
        assert sightlist.runtime.people.sources() == {1: "a.jpg", 3: "a.jpg"}


@both_stores
def test_shared_name_requires_an_id_and_hits_follow_ids(empty):
    barred, staff = (add_person(empty, "John Smith", list=name) for name in ("Barred", "Staff"))
    add_hit(empty, "barred", "John Smith", barred)
    add_hit(empty, "staff", "John Smith", staff)
    add_hit(empty, "guest", "JOHN SMITH")
    for operation in (
        empty.person,
        empty.remove,
        lambda name: empty.remove(staff, name),
        lambda name: empty.edit(name, reason="x"),
        lambda name: empty.snooze(name, 5),
    ):
        with pytest.raises(AmbiguousNameError, match="id 1 on the list 'Barred', id 2 on the list"):
            operation("john smith")
    assert [person.hits for person in empty.people()] == [1, 1]
    assert get_hit_ids(empty, " john\u200b  smith") == ["barred", "guest", "staff"]
    assert get_hit_ids(empty, staff) == ["staff"]
    since = datetime(2020, 1, 1, tzinfo=UTC)
    assert list(empty.runtime.hits.stays("door", barred, since)) == ["barred"]
    assert [p.id for p in empty.runtime.directory.page(after=("John Smith", barred))] == [staff]
    empty.remove(staff)
    assert get_hit_ids(empty) == ["barred", "guest"]
    empty.remove("john smith", barred)
    assert get_hit_ids(empty) == []


@both_stores
def test_rename_updates_stored_and_in_flight_hits(empty):
    person_id, namesake_id = add_person(empty, "Jon"), add_person(empty, "Jon")
    add_hit(empty, "before", "Jon", person_id)
    add_hit(empty, "namesake", "Jon", namesake_id)
    assert empty.edit(person_id, name=" John\u00a0 Smith")[0].name == "John Smith"
    assert add_hit(empty, "in flight", "Jon", person_id)
    assert not add_hit(empty, "id reassigned by a restore", "Someone Else", person_id)
    assert [hit.person for hit in empty.hits(person="john smith")] == ["John Smith"] * 2
    assert get_hit_ids(empty, "Jon") == ["namesake"]
    assert (empty.log()[0].people, empty.log()[0].detail) == ([person_id], "renamed")
    with pytest.raises(InputError, match="renames one person"):
        empty.edit(person_id, namesake_id, name="Al")


def test_hit_filter_reports_an_unknown_person(empty):
    add_person(empty, "Jane Doe")
    add_hit(empty, "guest", "Émile")
    assert empty.hits(person="jane doe") == []
    assert get_hit_ids(empty, "E\u0301MILE") == ["guest"]
    with pytest.raises(NotFoundError, match=r"named 'jane'\. Did you mean 'Jane Doe'"):
        empty.hits(person="jane")
    empty.remove("Jane Doe", "émile")
    for person in ("Jane Doe", "Émile", 1, 2**70):
        with pytest.raises(NotFoundError):
            empty.hits(person=person)


@both_stores
def test_hit_filter_reports_an_unknown_list_or_stream(empty, caplog):
    add_person(empty, "Jane Doe", list="Barred")
    add_hit(empty, "guest", "Émile")
    assert empty.hits(list="barred") == []
    assert [hit.id for hit in empty.hits(stream="DOOR", list="Default")] == ["guest"]
    with pytest.raises(NotFoundError, match=r"named 'Bared'\. Did you mean 'Barred'"):
        empty.hits(list="Bared")
    assert empty.hits(stream="Door", review="confirmed") == []
    assert "stream name" not in caplog.text
    assert empty.hits(stream="dor") == []
    assert "No stored hit has the stream name 'dor'. Did you mean 'door'?" in caplog.text


@both_stores
def test_restore_that_reverts_a_rename_keeps_in_flight_hits(empty, tmp_path):
    person_id = add_person(empty, "Jon")
    empty.backup(tmp_path / "backup")
    for name in ("John", "John Smith"):
        empty.edit(person_id, name=name)
    empty.restore(tmp_path / "backup", replace=True)
    for name in ("Jon", "John", "John Smith"):
        assert add_hit(empty, name, name, person_id)
    assert not add_hit(empty, "other", "Someone Else", person_id)
    assert [hit.person for hit in empty.hits(person=person_id)] == ["Jon"] * 3
