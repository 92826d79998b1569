"""A restore reverts no erasure, rejection, change of access, retention or audit entry."""

import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from sightlist import Box, Hit, Sightlist
from sightlist.store import schema, sqlite
from sightlist.store.hits import NewHit
from sightlist.store.people import NewFace, NewMedium
from sightlist.store.revisions import upgrade
from sightlist.store.templates import Templates
from tests.conftest import both_stores

OLD_PASSWORD, NEW_PASSWORD = "the old password", "the new password"


def add_photo(sightlist, name, source="a.jpg"):
    face = NewFace(f"crop {name} {source}".encode(), 1, False, np.ones(128))
    person_id = next(iter(sightlist.runtime.directory.find_ids(name)), None)
    medium = NewMedium(source, source, "model", [face])
    return sightlist.runtime.people.save(name, {}, medium, person_id)


def add_hit(sightlist, hit_id, name, person_id=None, age_days=0):
    time = datetime.now(UTC) - timedelta(age_days)
    hit = Hit(hit_id, "door", 1, name, 0.9, 0.4, time, 0, 0, Box(0, 0, 1, 1), True, person_id)
    new_hit = NewHit(hit, f"snapshot {hit_id}".encode(), f"scene {hit_id}".encode(), ["desk"])
    sightlist.runtime.hits.save([new_hit], {}, 30)


def dump_store(sightlist):
    """Return all rows as bytes, and for SQLite the files too."""
    database = sightlist.runtime.database
    with database.read() as connection:
        rows = [connection.execute(t.select()).all() for t in schema.metadata.sorted_tables]
    files = database.location.folder.iterdir() if database.location.folder else ()
    return repr([list(map(tuple, table)) for table in rows]).encode() + b"".join(
        path.read_bytes() for path in files
    )


def get_names(sightlist):
    return [person.name for person in sightlist.people()]


@both_stores
def test_restore_keeps_erasures_and_stores_nothing_about_the_erased(empty, tmp_path):
    for name in ("Grace", "Eileen"):
        add_hit(empty, name.lower(), name, add_photo(empty, name))
    add_hit(empty, "visit", "Visitor")
    empty.backup(tmp_path / "backup")
    empty.remove("Grace", "Visitor")
    add_photo(empty, "Later")
    for _ in range(2):
        row_counts = empty.restore(tmp_path / "backup", replace=True)
        assert (row_counts["people"], row_counts["hits"], row_counts["outbox"]) == (1, 1, 1)
        content = dump_store(empty)
        assert [text in content for text in (b"Eileen", b"Grace", b"Visitor")] == [1, 0, 0]


@both_stores
def test_restore_into_a_store_emptied_by_erasure_reuses_no_id(empty, tmp_path):
    add_photo(empty, "Grace")
    empty.backup(tmp_path / "before")
    empty.remove("Grace")
    empty.backup(tmp_path / "after")
    empty.restore(tmp_path / "before", replace=True)
    assert get_names(empty) == []
    with Sightlist(tmp_path / "replacement") as replacement:
        replacement.restore(tmp_path / "after")
        replacement.restore(tmp_path / "before", replace=True)
        assert get_names(replacement) == []
        assert add_photo(replacement, "New") == 2


@both_stores
def test_erasure_does_not_apply_to_another_site_with_the_same_id_and_name(empty, tmp_path):
    with Sightlist(tmp_path / "other") as other:
        assert add_photo(other, "Grace") == add_photo(empty, "Grace")
        other.backup(tmp_path / "backup")
    empty.remove("Grace")
    for _ in range(2):
        empty.restore(tmp_path / "backup", replace=True)
        assert get_names(empty) == ["Grace"]
    assert [entry.action for entry in empty.log()].count("enrolled") == 2


@both_stores
def test_restore_keeps_photo_erasures_and_leaves_nobody_without_a_photo(empty, tmp_path):
    person_ids = [add_photo(empty, name, "erased.jpg") for name in ("Grace", "Eileen")]
    add_photo(empty, "Grace", "kept.jpg")
    empty.backup(tmp_path / "backup")
    add_photo(empty, "Eileen", "later.jpg")
    directory = empty.runtime.directory
    for person_id in person_ids:
        directory.remove_photo(person_id, directory.photos(person_id)[0].id)
    for _ in range(2):
        empty.restore(tmp_path / "backup", replace=True)
        assert [person.sources for person in empty.people()] == [["later.jpg"], ["kept.jpg"]]
        assert len(Templates(empty.runtime.database, "model").of(person_ids).embeddings) == 2
        assert b"erased.jpg" not in dump_store(empty)


@both_stores
def test_restore_keeps_changes_of_access(empty, tmp_path):
    accounts = empty.accounts
    ada = accounts.add_user("ada", OLD_PASSWORD, "operator")
    bob = accounts.add_user("bob", OLD_PASSWORD, "viewer")
    revoked, revoked_secret = accounts.add_token("script", "operator")
    _, kept_secret = accounts.add_token("monitor", "viewer")
    ended_sessions = [accounts.open_session(user) for user in (ada, ada, bob)]
    empty.backup(tmp_path / "backup")
    accounts.close_session(ended_sessions[0])
    accounts.change_user(ada.id, NEW_PASSWORD, "viewer")
    accounts.remove_user(bob.id)
    accounts.remove_token(revoked.id)
    current_session = accounts.open_session(ada)
    empty.restore(tmp_path / "backup", replace=True)
    assert [(user.name, user.role) for user in accounts.users()] == [("ada", "viewer")]
    assert accounts.check_password("ada", NEW_PASSWORD)
    assert [bool(accounts.by_token(secret)) for secret in (revoked_secret, kept_secret)] == [0, 1]
    assert not any(map(accounts.by_session, ended_sessions))
    assert accounts.by_session(current_session)


@both_stores
def test_restore_adds_unknown_accounts_and_applies_newer_revocations(empty, tmp_path):
    with Sightlist(tmp_path / "primary") as primary:
        revoked, _ = primary.accounts.add_token("revoked", "viewer")
        primary.backup(tmp_path / "older")
        empty.restore(tmp_path / "older")
        primary.accounts.remove_token(revoked.id)
        _, secret = primary.accounts.add_token("primary", "viewer")
        primary.backup(tmp_path / "newer")
    empty.accounts.add_token("standby", "viewer")
    empty.restore(tmp_path / "newer", replace=True)
    empty.accounts.add_token("third", "viewer")
    assert [token.name for token in empty.accounts.tokens()] == ["primary", "standby", "third"]
    assert empty.accounts.by_token(secret).name == "primary"


@both_stores
def test_restore_keeps_retention_rejections_and_the_audit_log(empty, tmp_path):
    empty.retention(365)
    add_hit(empty, "old", "Visitor", age_days=20)
    add_hit(empty, "false", "Visitor")
    empty.backup(tmp_path / "backup")
    empty.retention(7)
    empty.review("rejected", "false")
    expected_log = empty.log()
    empty.restore(tmp_path / "backup", replace=True)
    assert b"snapshot old" not in dump_store(empty)
    assert empty.retention() == 7
    assert [(hit.id, hit.review) for hit in empty.hits()] == [("false", "rejected")]
    assert (empty.log()[0].action, empty.log()[1:]) == ("restored", expected_log)


RELEASED_ROWS = """
INSERT INTO people (id, name, enrolled) VALUES
    (1, 'Grace', '2027-01-01 00:00:01.000000'), (2, 'Eileen', '2027-01-01 00:00:02.000000');
INSERT INTO media VALUES (1, 1, 'a.jpg', 'a'), (2, 2, 'erased.jpg', 'b'), (3, 2, 'kept.jpg', 'c');
INSERT INTO list_changes (person_id) VALUES (1), (2);
INSERT INTO tokens VALUES (1, 'script', 'viewer', 'digest', '2027-01-01 00:00:03.000000');
INSERT INTO audit_log VALUES
    (1, '2027-01-01 00:00:01.000900', 'local:a', 'enrolled', '[1]', NULL),
    (2, '2027-01-01 00:00:02.000900', 'local:a', 'enrolled', '[2]', NULL),
    (3, '2027-01-01 00:00:03.000900', 'local:a', 'configured', '[]', 'token script: added');
"""
RELEASED_ERASURES = """
DELETE FROM media WHERE id < 3; DELETE FROM people WHERE id = 1; DELETE FROM tokens;
INSERT INTO audit_log VALUES
    (4, '2027-01-02 00:00:01.000000', 'local:a', 'erased', '[1]', 'hits: 0'),
    (5, '2027-01-02 00:00:02.000000', 'local:a', 'erased', '[2]', 'photo 2'),
    (6, '2027-01-02 00:00:03.000000', 'local:a', 'erased', '[]', 'hits: 1'),
    (7, '2027-01-02 00:00:04.000000', 'local:a', 'configured', '[]', 'token script: removed');
"""


@both_stores
def test_erasures_from_revision_0005_apply_to_its_backups(data, tmp_path):
    backup = tmp_path / "backup"
    with sqlite.open_engine(backup, alone=True).connect() as connection:
        upgrade(connection, "0005")
        connection.connection.executescript(RELEASED_ROWS)
    if data.startswith("postgres"):
        url = data.replace("postgresql:", "postgresql+psycopg:")
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            upgrade(connection, "0005")
            connection.exec_driver_sql(RELEASED_ROWS + RELEASED_ERASURES)
    else:
        Path(data).mkdir()
        (store_path := Path(data, "sightlist.db")).write_bytes(backup.read_bytes())
        with closing(sqlite3.connect(store_path)) as connection:
            connection.executescript(RELEASED_ERASURES)
    with Sightlist(data) as sightlist:
        sightlist.restore(backup, replace=True)
        assert [(p.name, p.sources) for p in sightlist.people()] == [("Eileen", ["kept.jpg"])]
        assert sightlist.accounts.tokens() == []
        assert len(sightlist.log()) == 8


@pytest.fixture(scope="module")
def empty_store_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    with Sightlist(directory) as sightlist:
        sightlist.people()
    return (directory / "sightlist.db").read_bytes()


@settings(max_examples=5)
@given(
    st.lists(
        st.tuples(st.sampled_from(["add", "erase", "backup", "restore"]), st.integers(0, 9)),
        min_size=10,
        max_size=14,
    )
)
def test_any_sequence_of_restores_gives_the_backup_minus_the_erased(empty_store_content, steps):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sightlist.db").write_bytes(empty_store_content)
        with Sightlist(directory) as sightlist:
            expected, erased, backups = set(), set(), []
            for number, (action, index) in enumerate([("add", 0), ("backup", 0), *steps]):
                if action == "add":
                    add_photo(sightlist, name := f"Person {number}")
                    expected.add(name)
                elif action == "erase" and expected:
                    sightlist.remove(name := sorted(expected)[index % len(expected)])
                    erased.add(name)
                elif action == "backup":
                    sightlist.backup(path := Path(directory, f"{number}.backup"))
                    backups.append((path, set(expected)))
                elif action == "restore":
                    path, names = backups[index % len(backups)]
                    sightlist.restore(path, replace=True)
                    expected = set(names)
                expected -= erased
                assert set(get_names(sightlist)) == expected


def backdate_expiry(sightlist, age_days):
    time = datetime.now(UTC) - timedelta(age_days)
    with sightlist.runtime.database.write() as connection:
        connection.execute(schema.people.update(), {"expires": time, "amended": time})


@both_stores
def test_restore_of_a_since_extended_expiry_erases_nobody(empty, tmp_path):
    add_photo(empty, "Grace")
    backdate_expiry(empty, 40)
    empty.backup(tmp_path / "expired")
    empty.edit("Grace", expires="never")
    empty.backup(tmp_path / "extended")
    empty.restore(tmp_path / "expired", replace=True)
    assert empty.person("Grace").expired
    empty.restore(tmp_path / "extended", replace=True)
    assert empty.person("Grace").expires is None


def test_retention_of_an_expired_person_keeps_recent_watchlist_hits(empty):
    add_photo(empty, "Grace")
    add_hit(empty, "guest", "Grace")
    backdate_expiry(empty, 40)
    empty.retention()
    assert (get_names(empty), [hit.id for hit in empty.hits()]) == ([], ["guest"])
