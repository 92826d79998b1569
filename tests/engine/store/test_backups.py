"""Backups, upgrades, and a full disk."""

import logging
import resource
import sqlite3
import stat
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import numpy as np
import pytest

from sightlist import Box, Hit, Sightlist, SightlistError, StoreError
from sightlist.gallery.margins import Crowd
from sightlist.store import schema, sqlite
from sightlist.store.calibrations import Calibrations
from sightlist.store.hits import NewHit
from sightlist.store.people import NewFace, NewMedium
from sightlist.store.revisions import upgrade
from sightlist.store.templates import Templates
from tests.conftest import both_stores

FIRST_RELEASE = """
INSERT INTO people VALUES (1, 'Grace', '2020-01-01 00:00:00.000000');
INSERT INTO people VALUES (2, 'Eileen', '2020-01-01 00:00:00.000000');
INSERT INTO media VALUES (1, 1, 'a.jpg', 'a'), (2, 2, 'b.jpg', 'b');
INSERT INTO faces VALUES (1, 1, 0.9, 0, x'01');
INSERT INTO embeddings VALUES (1, 'model', x'0000803f');
INSERT INTO list_changes VALUES (1, 1), (2, 2);
INSERT INTO hits VALUES ('h', 1, 'Grace', 'door', 1, 0.9, 0.4, '2020-01-02 00:00:00.000000', 0, 0,
    '[0, 0, 1, 1]', '2020-01-02 00:00:00.000000', 0, 0.9);
INSERT INTO snapshots VALUES ('h', x'02');
"""


@pytest.fixture
def old(tmp_path):
    """A data folder as the first release left it."""
    (folder := tmp_path / "old").mkdir()
    with sqlite.open_engine(folder / "sightlist.db", alone=True).connect() as connection:
        sqlite.share(connection)
        upgrade(connection, "0001")
        connection.connection.executescript(FIRST_RELEASE)
    return folder


@contextmanager
def no_room():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def add(sightlist, name):
    card = sightlist.runtime.models.embedder.card
    # A vector near the mean passes the non-face classifier, which an arbitrary one may not.
    embedding = np.array(card.members[0].mean_embedding) + 1e-3
    face = NewFace(name.encode() * 5000, 1, False, embedding)
    medium = NewMedium("a.jpg", name, card.identity, [face])
    sightlist.runtime.people.save(name, {"reason": "why"}, medium)


def rows(sightlist):
    tables = set(schema.metadata.sorted_tables) - {schema.list_changes, schema.audit_log}
    with sightlist.runtime.database.read() as connection:
        return {
            t.name: connection.execute(t.select().order_by(*t.primary_key)).all() for t in tables
        }


def assert_whole(sightlist):
    grace = sightlist.person("Grace")
    assert (grace.sources, grace.hits, grace.list, grace.expires) == (["a.jpg"], 1, "default", None)
    assert sightlist.snapshot(sightlist.hits()[0].id) == b"\2"
    assert Templates(sightlist.runtime.database, "model").of([1]).embeddings.tolist() == [[1]]


@both_stores
def test_an_old_store_is_backed_up_and_upgraded_and_removal_erases_the_copy(old, empty, caplog):
    caplog.set_level(logging.INFO, "sightlist")
    copy = old / f"sightlist.db.before-{schema.REVISION}"
    with Sightlist(old) as sightlist:
        assert_whole(sightlist)
        assert f"A backup of it is in {copy}" in caplog.text
        before = copy.read_bytes()
        empty.restore(copy)
        assert_whole(empty)
        assert copy.read_bytes() == before
        sightlist.remove("Grace")
        assert f"Deleted {copy}" in caplog.text
        assert not any(b"Grace" in path.read_bytes() for path in old.iterdir())
    assert not list(old.parent.glob("data/*before*"))


def test_no_upgrade_without_a_backup(old):
    before = (old / "sightlist.db").read_bytes()
    with no_room(), pytest.raises(StoreError, match="cannot be backed up"):
        Sightlist(old).people()
    assert (old / "sightlist.db").read_bytes() == before
    assert not list(old.glob("*before*"))


def test_the_list_is_read_on_a_full_disk(empty, caplog):
    add(empty, "Grace")
    empty.close()
    with no_room(), caplog.at_level(logging.CRITICAL):  # pytest's own files cannot grow either
        assert [person.name for person in empty.people()] == ["Grace"]
        with pytest.raises(StoreError):
            empty.edit("Grace", list="x")
        assert empty.person("Grace").list == "default"
    assert empty.edit("Grace", list="x")[0].list == "x"


@both_stores
def test_a_backup_made_amid_writes_restores_every_table(empty, tmp_path):
    add(empty, "Grace")
    Calibrations(empty.runtime.database, "m").add({("door", False): Crowd(np.ones(4), 9)})
    done = threading.Event()

    def record():
        now = datetime.now(UTC)
        hit = Hit(str(now), "door", 1, "Grace", 0.9, 0.4, now, 0, 0, Box(0, 0, 1, 1), True)
        empty.runtime.hits.save([NewHit(hit, b"jpeg", b"scene", ["receiver"])], {}, 30)

    def keep_recording():
        while not done.is_set():
            record()

    record()
    (writer := threading.Thread(target=keep_recording)).start()
    try:
        empty.backup(tmp_path / "busy")
    finally:
        done.set()
        writer.join()
    empty.backup(tmp_path / "quiet")
    assert stat.S_IMODE((tmp_path / "busy").stat().st_mode) == 0o600
    with Sightlist(tmp_path / "other") as other:
        counts = other.restore(tmp_path / "busy")
        assert counts["hits"] == counts["snapshots"] > 0
        with pytest.raises(StoreError, match="--replace"):
            other.restore(tmp_path / "quiet")
        other.restore(tmp_path / "quiet", replace=True)
        assert rows(other) == rows(empty)
    with pytest.raises(SightlistError, match="already exists"):
        empty.backup(tmp_path / "busy")


@both_stores
def test_a_running_gallery_follows_a_restore(empty, data, tmp_path):
    def names():
        empty.runtime.loop.submit(empty.runtime.watchlist.refresh()).result()
        return {entry.name for entry in empty.runtime.watchlist.gallery.entries()}

    with Sightlist(tmp_path / "other") as other:  # the same ids and revision, of other people
        for sightlist, name in ((empty, "A"), (empty, "B"), (other, "B"), (other, "C")):
            add(sightlist, name)
        other.backup(tmp_path / "backup")
    assert names() == {"A", "B"}
    with Sightlist(data) as elsewhere:
        elsewhere.restore(tmp_path / "backup", replace=True)
    assert names() == {"B", "C"}


@both_stores
def test_a_newer_damaged_or_foreign_file_changes_nothing(empty, tmp_path):
    add(empty, "Grace")
    empty.backup(path := tmp_path / "backup")
    good, before = path.read_bytes(), rows(empty)

    def after(statement):
        path.write_bytes(good)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(statement)
        return path.read_bytes()

    for content, reason in (
        (after("UPDATE alembic_version SET version_num = '9999'"), "newer"),
        (after("DROP TABLE list_changes"), "not a Sightlist backup"),
        (good.replace(b"GraceGrace", b"GraceGrice", 1), "damaged"),
        (good[: len(good) // 2], "damaged"),
        (b"notes", "not a Sightlist backup"),
    ):
        path.write_bytes(content)
        with pytest.raises(StoreError, match=reason):
            empty.restore(path, replace=True)
        assert rows(empty) == before
