import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sightlist import Camera, SightlistError, StoreError, processes
from sightlist.pipeline.run import Plan
from sightlist.timing import allowed_cores
from sightlist.workers import share, supervisor
from tests.engine.alerts.test_failures import locked
from tests.scenes import Actor, film
from tests.servers import PATIENCE, wait_for


@pytest.fixture
def workers(monkeypatch):
    """The processes that the supervisor has started."""
    started, popen = [], subprocess.Popen

    def start(command, **options):
        process = popen(command, **options)
        if processes.PROGRAM in command:
            started.append(process)
        return process

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory, faces):
    cast = Actor(faces.grace, 0, 1), Actor(faces.driver, 1, 119), Actor(faces.eileen, 119, 120)
    return film(tmp_path_factory.mktemp("long") / "long.mp4", cast, rate=6)


@pytest.fixture(scope="module")
def stay(tmp_path_factory, faces):
    """For cameras, which lose their first seconds if the machine is slow to start."""
    path = tmp_path_factory.mktemp("stay") / "stay.mp4"
    return film(path, [Actor(faces.grace, 0, 200)], size=(480, 320), rate=3)


def test_workers_give_the_hits_and_counts_of_one_process(
    listed, footage, workers, tmp_path, caplog
):
    def outcome(**options):
        run = listed.watch(*[footage] * 3, tmp_path / "gone.mp4", **options)
        hits = sorted((hit.stream, hit.person, hit.frame, hit.score) for hit in run)
        return hits, run.summary.streams

    hits, streams = outcome(workers=2)
    assert "gone.mp4: No such file" in caplog.text
    assert (hits, streams) == outcome()
    assert (len(hits), [process.returncode for process in workers]) == (6, [0, 0])


def test_a_killed_worker_is_restarted_and_a_file_neither_loses_nor_repeats_a_hit(
    empty, photos, long_clip, workers, caplog
):
    empty.enroll(photos)
    hits = []
    for hit in (run := empty.watch(long_clip, workers=1)):
        hits.append(hit)
        if len(hits) == 1:
            workers[0].kill()
    assert [hit.person for hit in hits] == ["Grace", "Eileen"]
    assert {hit.id for hit in empty.hits()} == {hit.id for hit in hits}
    assert (run.summary.hits, run.summary.frames, len(workers)) == (2, 720, 2)
    assert "Worker 1 died (signal 9)" in caplog.text


def test_replayed_hits_of_a_killed_worker_are_not_counted_as_unstored(
    empty, photos, turns, workers, tmp_path
):
    empty.enroll(photos)
    with empty.watch(turns, workers=1) as run:
        wait_for(lambda: run.summary.hits)
        with locked(tmp_path):
            wait_for(lambda: run.summary.unstored)
            workers[0].kill()
            workers[0].wait()
        wait_for(lambda: not run.summary.unstored)
    assert not run.summary.has_losses
    assert len(empty.hits()) >= run.summary.hits


def test_a_camera_comes_back_and_the_other_worker_is_not_disturbed(listed, stay, workers, tmp_path):
    cameras = [Camera(url=stay, name=name, realtime=True, cooldown=PATIENCE) for name in "ab"]
    with listed.watch(*cameras, workers=2, tracks=tmp_path) as run:
        wait_for(lambda: run.summary.hits == 2)
        workers[0].kill()  # either camera's: the two start side by side
        wait_for(lambda: len(workers) == 3)
        looks = [stream.looks for stream in run.summary.streams]
        wait_for(lambda: all(s.looks > looks[i] + 1 for i, s in enumerate(run.summary.streams)))
    assert [stream.hits for stream in run.summary.streams] == [1, 1]  # her sighting goes on
    assert len(list(tmp_path.glob("?.2.txt"))) == 1
    assert [process.returncode for process in workers] == [-9, 0, 0]


def test_a_file_that_always_kills_its_worker_is_given_up(listed, long_clip, workers, monkeypatch):
    monkeypatch.setattr(share, "_RETRY_SECONDS", [0])
    with listed.watch(long_clip, workers=1, every_frame=True) as run:
        for count in (1, 2, 3):
            wait_for(
                lambda n=count: len(workers) == n and run.summary.streams[0].state == "running"
            )
            workers[-1].kill()
        assert len(list(run)) <= 1
    assert (run.summary.streams[0].state, len(workers)) == ("failed", 3)


def test_a_worker_that_cannot_start_ends_the_run(listed, footage, monkeypatch):
    monkeypatch.setattr(processes, "PROGRAM", "raise SystemExit(7)")
    monkeypatch.setattr(share, "_RETRY_SECONDS", [0])
    with pytest.raises(SightlistError, match="cannot start: exit code 7"):
        list(listed.watch(footage, workers=1))


def test_a_workers_error_is_raised_as_it_is(empty, footage, tmp_path):
    empty.people()
    (tmp_path / "data").rename(tmp_path / "moved")
    (tmp_path / "data").touch()
    with pytest.raises(StoreError, match="as the data folder"):
        list(empty.watch(footage, workers=1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives threads process ids")
def test_a_worker_obeys_a_signal_that_reaches_another_of_its_threads(listed, stay, workers):
    with listed.watch(Camera(url=stay, realtime=True), workers=1) as run:
        wait_for(lambda: run.summary.hits)
        _, second, *_ = Path(f"/proc/{workers[0].pid}/task").iterdir()
        os.kill(int(second.name), signal.SIGTERM)
        assert workers[0].wait(PATIENCE) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_its_parent(cli, photos, stay, tmp_path, number):
    (tmp_path / "streams.yaml").write_text(f"streams: [{{url: {stay}, realtime: true}}]")
    parent = cli.start("watch", "--config", "streams.yaml", "--workers", 1, "--watchlist", photos)
    assert "Grace" in parent.stdout.readline()
    os.kill(parent.pid, number)
    _, errors = parent.communicate(timeout=60)  # the worker holds stderr open while it lives
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("cores", "cameras", "gpus", "count"),
    [
        (2, 100, 0, 1),
        (32, 4, 0, 1),
        (32, 100, 0, 5),
        (6, 8, 1, 1),
        (16, 200, 1, 7),
        (16, 8, 4, 4),
        (16, 1, 4, 1),
    ],
)
def test_the_default_number_of_workers(monkeypatch, cores, cameras, gpus, count):
    monkeypatch.setenv("SIGHTLIST_CORES", str(cores))
    assert supervisor.suitable_count(Plan([Camera(url="a.mp4")] * cameras), gpus) == count


@pytest.mark.parametrize(("cores", "cameras", "count"), [(2, 11, 1), (2, 12, 2), (32, 200, 32)])
def test_many_live_cameras_get_a_worker_a_core(monkeypatch, cores, cameras, count):
    monkeypatch.setenv("SIGHTLIST_CORES", str(cores))
    plan = Plan([Camera(url="a.mp4", realtime=True)] * cameras)
    assert supervisor.suitable_count(plan, 0) == count


def test_each_of_those_workers_keeps_to_its_core(listed, long_clip, workers, monkeypatch):
    two = (2 * allowed_cores())[:2]
    monkeypatch.setenv("SIGHTLIST_CORES", "2")
    monkeypatch.setattr(supervisor, "allowed_cores", lambda: two)
    with listed.watch(*[Camera(url=long_clip, realtime=True)] * 12) as run:
        wait_for(lambda: all(stream.analysed for stream in run.summary.streams))
        places = [core for process in workers for core in os.sched_getaffinity(process.pid)]
    assert (sorted(places), len(run.summary.streams)) == (two, 12)
