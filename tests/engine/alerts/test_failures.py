"""A store that is locked or full, and a process that is stopped or killed."""

import json
import resource
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from sightlist.alerts import ledger
from sightlist.store import replay
from sightlist.store.location import Location
from sightlist.store.spool import HIT, Spool
from tests import kills
from tests.scenes import Actor, film
from tests.servers import wait_for


@pytest.fixture
def watching(cli, empty, photos, turns, tmp_path):
    empty.enroll(photos)
    (tmp_path / "s.yaml").write_text(
        f"streams: [{{url: {turns.url}, realtime: true, cooldown: 0}}]"
    )
    return cli.start("watch", "--config", "s.yaml", "--json")


@contextmanager
def locked(folder):
    with closing(sqlite3.connect(folder / "data/sightlist.db", timeout=30)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def full(process):
    """No file of the process can be written, and it is told so as on a full disk."""
    before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


def read_until(process, stored):
    hits = [json.loads(process.stdout.readline())]
    while hits[-1]["stored"] != stored:
        hits.append(json.loads(process.stdout.readline()))
    return hits


@pytest.mark.parametrize("fault", ["locked", "full"])
def test_alerts_go_on_while_the_store_fails_and_are_stored_later(watching, empty, tmp_path, fault):
    hits = read_until(watching, True)
    with locked(tmp_path) if fault == "locked" else full(watching):
        hits += read_until(watching, False) + read_until(watching, False)
        assert hits[-1]["id"] not in {hit.id for hit in empty.hits()}
    hits += read_until(watching, True)
    assert {hit["id"] for hit in hits} <= {hit.id for hit in empty.hits()}
    watching.send_signal(signal.SIGTERM)
    rest, errors = watching.communicate(timeout=30)
    summary = json.loads(rest.splitlines()[-1])
    assert (watching.returncode, summary["unstored"], summary["store_error"]) == (0, 0, None)
    assert errors.count("Alerts go on") == errors.count("The store works again") == 1


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_hits_announced_while_the_store_is_locked_survive_the_process(
    watching, empty, tmp_path, stop_signal
):
    hits = read_until(watching, True)
    with locked(tmp_path):
        hits += read_until(watching, False) + read_until(watching, False)
        if stop_signal == signal.SIGKILL:  # an alert does not wait for a slow disk
            spool = Spool(Location.of(tmp_path / "data"))
            wait_for(lambda: any(key.endswith(hits[-1]["id"]) for key in spool.list_keys(HIT)))
        watching.send_signal(stop_signal)
        events = list(map(json.loads, watching.stdout))
        errors = watching.communicate(timeout=30)[1]
    stored_ids = {hit.id for hit in empty.hits()}
    assert {hit["id"] for hit in hits} <= stored_ids
    assert all(map(empty.snapshot, stored_ids))
    if stop_signal == signal.SIGTERM:
        summary = events[-1]
        assert (watching.returncode, summary["hits"]) == (1, len(stored_ids))
        assert "locked" in summary["store_error"]
        assert f"are stored at the next start: {summary['unstored']}" in errors


@pytest.mark.parametrize("is_spool_usable", [True, False])
def test_hits_past_the_memory_limit_are_lost_only_without_a_spool(
    empty, photos, turns, tmp_path, monkeypatch, caplog, is_spool_usable
):
    monkeypatch.setattr(ledger, "MAX_WAITING", 1)
    monkeypatch.setattr(replay, "_POLL_SECONDS", 0.2)
    if not is_spool_usable:
        monkeypatch.setenv("SIGHTLIST_SPOOL", str(photos / "Grace.jpg"))
    empty.enroll(photos)
    with empty.watch(turns) as run:
        with locked(tmp_path):
            wait_for(lambda: run.summary.unstored >= 3)
            assert ("Cannot write to the spool" in run.summary.store_error) != is_spool_usable
        wait_for(lambda: not run.summary.store_error)
        wait_for(lambda: not (is_spool_usable and run.summary.unstored))
    assert run.summary.unstored == run.summary.hits - len(empty.hits())
    assert bool(run.summary.unstored) == ("The oldest are lost" in caplog.text) != is_spool_usable


def test_a_kill_loses_nothing_that_was_confirmed(photos, faces, tmp_path):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 2)])
    confirmed, missing = kills.endure(tmp_path, photos / "Grace.jpg", clip, 4)
    assert all(confirmed.values())
    assert not missing
