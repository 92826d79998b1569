"""Records that the store rejects are spooled, and replayed once."""

import errno
import os
import pwd
import shutil
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Hit, Receiver
from sightlist.arrays import Box
from sightlist.store import spool as spool_module
from sightlist.store.hits import NewHit, Stay
from sightlist.store.location import Location
from sightlist.store.outbox import Outbox
from sightlist.store.replay import SpoolReplayer
from sightlist.store.spool import HIT, SIGHTING_UPDATE, SightingUpdate, Spool, make_hit_key
from tests.conftest import both_stores
from tests.engine.alerts.test_failures import locked
from tests.recordings import mux, write_file
from tests.servers import Hook, wait_for

BOX = Box(1.0, 2.0, 30.0, 40.0)


@pytest.fixture
def site(empty, photos):
    empty.enroll(photos)
    return empty


@pytest.fixture
def spool(data):
    return Spool(Location.of(data))


def create_hit(name, person_id, age_days=0):
    time = datetime.now(UTC) - timedelta(age_days)
    return Hit(str(uuid.uuid4()), "door", 1, name, 0.7, 0.4, time, 1.0, 5, BOX, True, person_id)


def spool_hit(spool, name, person_id, age_days=0):
    hit = create_hit(name, person_id, age_days)
    spool.write(HIT, make_hit_key(hit), NewHit(hit, b"\xff\xd8snapshot", None, ["desk"]))
    return hit


@given(name=st.text(min_size=1), snapshot=st.binary(), scene=st.none() | st.binary())
def test_record_round_trips(name, snapshot, scene):
    spool, new = Spool(Location.of("unused")), NewHit(create_hit(name, 1), snapshot, scene, [name])
    assert HIT.adapter.validate_json(HIT.adapter.dump_json(new)) == new
    assert spool.read(HIT, make_hit_key(new.hit)) is None


def test_files_are_private_under_any_umask(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTLIST_SPOOL", str(root := tmp_path / "state"))
    previous_umask = os.umask(0)
    try:
        spool_hit(spool := Spool(Location.of(tmp_path)), "Grace", 1)
        spool.reserve_space()
    finally:
        os.umask(previous_umask)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (root, *root.rglob("*"))]
    assert sorted(modes) == [0o600, 0o600, 0o700, 0o700]


def test_full_disk_is_written_from_the_reserve_until_it_is_used_up(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTLIST_SPOOL", str(tmp_path))
    monkeypatch.setattr(spool_module, "RESERVE_BYTES", capacity := 2**18)
    (spool := Spool(Location.of(tmp_path))).reserve_space()

    def fail_if_over_capacity(_descriptor):
        if sum(path.stat().st_size for path in tmp_path.rglob("*.*")) > capacity:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail_if_over_capacity)
    new = NewHit(create_hit("Grace", 1), bytes(90_000))
    spool.write(HIT, "a", new)
    spool.write(HIT, "b", new)
    with pytest.raises(OSError, match="No space"):
        spool.write(HIT, "c", new)
    assert sorted(path.name for path in spool.directory.iterdir()) == ["a.hit", "b.hit"]


def test_reserve_leaves_half_of_the_free_space_to_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTLIST_SPOOL", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    Spool(Location.of(tmp_path)).reserve_space()
    assert (tmp_path / "spool.reserve").stat().st_size == 2**19


def test_only_a_live_source_preallocates_the_reserve(site, turns, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTLIST_SPOOL", str(root := tmp_path / "state"))
    list(site.watch(write_file(tmp_path / "a.mp4", mux("mp4"))))
    assert not root.exists()
    with site.watch(turns):
        wait_for((root / "spool.reserve").exists)


@pytest.mark.parametrize("home", [None, os.devnull])
def test_spool_is_in_the_data_directory_without_a_writable_home(site, tmp_path, monkeypatch, home):
    for name in ("SIGHTLIST_SPOOL", "XDG_STATE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)  # an arbitrary uid in a container
    if home:
        monkeypatch.setenv("HOME", home)
    hit = spool_hit(spool := Spool(site.runtime.database.location), "Guest", None)
    assert spool.directory.parent == tmp_path / "data/spool"
    assert [stored.id for stored in site.hits()] == [hit.id]

    postgres_spool = Spool(Location.of("postgresql://127.0.0.1/unused"))
    assert postgres_spool.list_keys(HIT) == []
    with pytest.raises(NotADirectoryError):
        spool_hit(postgres_spool, "Guest", None)


@both_stores
def test_concurrent_and_repeated_replays_store_and_queue_each_hit_once(site, spool):
    hits = [spool_hit(spool, "Grace", site.person("Grace").id) for _ in range(5)]
    contents = {path: path.read_bytes() for path in spool.directory.iterdir()}
    replayer = SpoolReplayer(site.runtime.database)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: replayer.try_replay(), range(2)))
    for path, content in contents.items():  # as after a kill between the commit and the deletion
        path.write_bytes(content)
    assert [hit.id for hit in site.hits()] == [hit.id for hit in reversed(hits)]
    assert Outbox(site.runtime.database).depths() == {"desk": 5}
    assert list(spool.directory.iterdir()) == []


def test_replay_skips_erased_people_and_expired_hits_and_follows_a_rename(site, spool):
    grace_id, eileen_id = site.person("Grace").id, site.person("Eileen").id
    site.remove("Eileen")  # as on another machine, which cannot reach this spool
    site.edit(grace_id, name="G. Hopper")
    site.retention(7)
    spool_hit(spool, "Eileen", eileen_id)
    spool_hit(spool, "Grace", grace_id, age_days=8)
    recent_hit = spool_hit(spool, "Grace", grace_id, age_days=6)
    SpoolReplayer(site.runtime.database).replay()
    assert Outbox(site.runtime.database).depths() == {"desk": 1}
    assert [(hit.id, hit.person) for hit in site.hits()] == [(recent_hit.id, "G. Hopper")]
    assert list(spool.directory.iterdir()) == []


@pytest.mark.parametrize("name", ["Grace", "Guest"])
def test_erasure_leaves_nothing_of_the_person_in_the_spool(site, spool, name):
    spool_hit(spool, name, site.person(name).id if name == "Grace" else None)
    other_hit = spool_hit(spool, "Eileen", site.person("Eileen").id)
    (spool.directory / "killed.part").write_text(name)
    site.remove(name)
    assert list(spool.directory.iterdir()) == []
    assert [hit.id for hit in site.hits()] == [other_hit.id]


def test_erasure_and_retention_reach_the_spool_while_the_store_is_locked(site, spool, tmp_path):
    eileen_id = site.person("Eileen").id
    site.remove("Eileen")
    spool_hit(spool, "Eileen", eileen_id)
    expired_hit = spool_hit(spool, "Guest", None, age_days=31)
    os.utime(
        spool.directory / f"{make_hit_key(expired_hit)}.hit", (0, expired_hit.time.timestamp())
    )
    kept_hit = spool_hit(spool, "Grace", site.person("Grace").id)
    with locked(tmp_path):
        SpoolReplayer(site.runtime.database).erase_obsolete()
        SpoolReplayer(site.runtime.database).try_replay()
    assert spool.list_keys(HIT) == [make_hit_key(kept_hit)]


def test_migrate_takes_the_spooled_hits_along(site, spool, tmp_path):
    spool_hit(spool, "Grace", site.person("Grace").id)
    assert site.migrate(tmp_path / "target")["hits"] == 1


def test_stale_sighting_update_does_not_shorten_a_sighting(site, spool):
    hit = spool_hit(spool, "Guest", None)
    for seconds in (20, 10):
        stay = Stay(hit.time + timedelta(seconds=seconds), seconds, 0.8, BOX)
        spool.write(SIGHTING_UPDATE, hit.id, SightingUpdate(hit.id, stay))
        assert site.hits()[0].last_offset == 20


def test_invalid_record_is_reported_and_blocks_no_other(site, spool, caplog):
    hit = spool_hit(spool, "Guest", None)
    (spool.directory / "0.hit").write_text('[{"id": ')
    assert [stored.id for stored in site.hits()] == [hit.id]
    assert "0.invalid is not a valid spool record" in caplog.text


def test_each_receiver_gets_each_event_once_across_a_restart(site, turns, tmp_path):
    def get_store_faults(hook):
        return [event["active"] for event in hook.events("fault") if event["kind"] == "store"]

    with Hook() as online_hook, Hook() as offline_hook:
        hooks = {"online": online_hook, "offline": offline_hook}
        receivers = [
            Receiver(name=name, url=hook.url, secret=hook.SECRET, pictures=True)
            for name, hook in hooks.items()
        ]
        offline_hook.stop()
        with site.watch(turns, receivers=receivers, workers=1) as run:
            wait_for(online_hook.events)
            with locked(tmp_path):
                wait_for(lambda: not online_hook.events()[-1]["stored"])
                wait_for(lambda: get_store_faults(online_hook))
                run.close()
        offline_hook.start()
        with site.serve(receivers=receivers, port=0):
            wait_for(lambda: all(False in get_store_faults(hook) for hook in hooks.values()))
            wait_for(lambda: not Outbox(site.runtime.database).depths())
    hit_ids = sorted(hit.id for hit in site.hits())
    assert len(hit_ids) == run.summary.hits
    for hook in hooks.values():
        assert sorted(event["id"] for event in hook.events()) == hit_ids
        assert get_store_faults(hook) == [True, False]
    assert all("snapshot" in event for event in offline_hook.events())
    assert any("snapshot" in event for event in online_hook.events() if not event["stored"])
