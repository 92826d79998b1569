"""Each search, export and change has an audit entry, through every interface."""

import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

from sightlist import SettingsError, Sightlist
from sightlist.gallery.margins import Crowd
from sightlist.store import audit_log
from tests.engine.store.test_restore import add_hit, add_photo
from tests.scenes import Actor, film


def get_entries(sightlist):
    return [(entry.action, entry.detail) for entry in reversed(sightlist.log())]


def test_watch_logs_its_watchlist_and_outputs(empty, photos, faces, tmp_path):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)], rate=2)
    list(empty.watch(clip, watchlist=photos, tracks=tmp_path / "out", annotate=tmp_path / "out"))
    list(empty.watch(clip, annotate=tmp_path / "out", blur=False))
    assert get_entries(empty) == [
        ("searched", "video sources: 1; people from --watchlist: 2"),
        ("exported", "tracks"),
        ("exported", "annotated video"),
        ("searched", "video sources: 1"),
        ("unblurred", "annotated video"),
    ]
    assert empty.verify(tmp_path / "out/a.mp4", photos / "Grace.jpg").same
    assert get_entries(empty)[5:] == [("verified", None)]
    with pytest.raises(SettingsError, match="only to --annotate"):
        empty.watch(clip, blur=False)


@pytest.mark.parametrize("data_directory", ["missing", "regular-file/data"])
def test_verify_without_a_store_creates_none(faces, tmp_path, data_directory):
    (tmp_path / "regular-file").touch()
    with Sightlist(tmp_path / data_directory) as sightlist:
        assert sightlist.verify(faces.grace, faces.grace).same
    assert not (tmp_path / data_directory).exists()


def test_interrupted_identify_is_logged(listed, faces):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        listed.identify(faces.eileen, faces.grace, progress=interrupt)
    entry = listed.log(1)[0]
    assert (entry.action, entry.people) == ("searched", [listed.person("Eileen").id])


def test_snapshot_export_is_private_and_logged(empty, cli, tmp_path):
    add_hit(empty, "first", "Grace", person_id := add_photo(empty, "Grace"))
    cli("hits", "--snapshots", "out")
    path = tmp_path / "out/first.jpg"
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path.parent, path)] == [0o700, 0o600]
    assert (empty.log(1)[0].action, empty.log(1)[0].people) == ("exported", [person_id])
    path.chmod(0o644)
    assert empty.export_snapshots(empty.hits(), path.parent) == [path]
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o600, b"snapshot first")


def test_list_export_is_private(listed, tmp_path):
    listed.export_people(tmp_path / "list.csv")
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0] * 4


def test_entry_is_spooled_while_the_store_is_locked(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(audit_log, "_TIMEOUT_SECONDS", 0.01)
    add_photo(empty, "Grace")
    with closing(sqlite3.connect(tmp_path / "data/sightlist.db")) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        empty.backup(tmp_path / "backup")
    assert get_entries(empty) == [("enrolled", None), ("exported", "a backup")]
    entry = empty.log()[0]
    duplicate = audit_log.NewEntry(entry.time, entry.actor, entry.action, [], entry.detail)
    empty.runtime.audit_log.save_spooled([duplicate])  # as after a kill during the replay
    assert len(empty.log()) == 2


def test_calibration_and_migration_are_logged(empty, tmp_path):
    empty.runtime.calibrations.add({("door", False): Crowd(np.ones(4), 9)})
    empty.undo_calibration()
    empty.migrate(tmp_path / "target")
    assert get_entries(empty) == [
        ("configured", "camera door: calibrated"),
        ("configured", "camera door: calibration undone"),
        ("exported", "the store, to another database"),
    ]
