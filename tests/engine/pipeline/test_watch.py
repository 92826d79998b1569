import asyncio
import errno
import sqlite3
import threading
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from sightlist import Camera, SettingsError, Sightlist
from sightlist.backends.cpu.backend import CpuBackend
from sightlist.pipeline.batching import Batcher
from sightlist.video.photos import decode
from sightlist.video.writer import VideoWriter
from tests.scenes import Actor, film
from tests.servers import wait_for


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    cast = [
        Actor(faces.grace, 0, 3, (100, 150), (500, 180), width=130),
        Actor(faces.driver, 0.5, 4, (560, 220), (200, 220), width=130),
        Actor(faces.eileen, 2, 4, (80, 130), width=130),
    ]
    return film(tmp_path_factory.mktemp("clip") / "door.mp4", cast, rate=30)


def essence(hits):
    return [replace(hit, id="", time=None, stream="") for hit in hits]


def test_a_file_gives_the_same_hits_alone_and_among_others(listed, clip, carphone):
    alone = list(listed.watch(clip))
    assert [hit.person for hit in alone] == ["Grace", "Eileen"]
    together = list(listed.watch(carphone, *[clip] * 10))
    for name in ["door", *(f"door-{number}" for number in range(2, 11))]:
        assert essence(hit for hit in together if hit.stream == name) == essence(alone)


def test_a_hit_is_stored_before_it_is_announced_with_the_matched_face(listed, clip):
    for hit in listed.watch(clip):
        assert hit.id in [stored.id for stored in listed.hits()]
        (result,) = listed.identify(decode(listed.snapshot(hit.id)))
        assert [face.person for face in result.faces] == [hit.person]


def test_strangers_leave_nothing_on_disk(tmp_path, photos, carphone):
    def contents():
        with closing(sqlite3.connect(tmp_path / "sightlist.db")) as connection:
            statements = [
                line
                for line in connection.iterdump()
                if "audit_log" not in line and "track_counts" not in line  # times and counts only
            ]
        return statements, {path.name: path.stat().st_size for path in tmp_path.rglob("*")}

    with Sightlist(tmp_path) as sightlist:
        sightlist.enroll(photos)
    before = contents()
    with Sightlist(tmp_path) as sightlist:
        run = sightlist.watch(carphone)
        assert list(run) == []
    assert run.summary.streams[0].looks > 0
    assert contents() == before
    with Sightlist(tmp_path) as sightlist:
        assert sightlist.identify(carphone)[0].faces[0].person is None
        entry = sightlist.log()[0]
    assert (entry.action, entry.people, entry.detail) == ("searched", [], "faces: 1")


def test_a_watchlist_is_for_one_run(empty, photos, clip):
    empty.enroll(photos / "Eileen.jpg")
    assert [h.person for h in empty.watch(clip, watchlist=photos / "Grace.jpg")] == [
        "Grace",
        "Eileen",
    ]
    assert [person.name for person in empty.people()] == ["Eileen"]
    assert [hit.person for hit in empty.watch(clip)] == ["Eileen"]
    empty.remove("Grace")
    assert {hit.person for hit in empty.hits()} == {"Eileen"}


def test_changes_by_another_process_reach_a_running_watch(empty, cli, faces, photos, tmp_path):
    stay = film(tmp_path / "stay.mp4", [Actor(faces.grace, 0, 90)], size=(480, 320), rate=6)
    with empty.watch(Camera(url=stay, realtime=True)) as run:

        def offset():
            return run.summary.streams[0].offset

        hits = iter(run)
        cli("enroll", photos / "Grace.jpg")
        enrolled = offset()
        assert next(hits).offset <= enrolled + 2
        cli("people", "remove", "Grace")
        removed = offset()
        wait_for(lambda: offset() > removed + 2)
        assert (empty.hits(), run.summary.hits) == ([], 1)
        cli("enroll", photos / "Grace.jpg", "--name", "G. Hopper")
        assert next(hits).person == "G. Hopper"


def test_tracks_are_written_for_analysed_frames(listed, clip, tmp_path):
    run = listed.watch(Camera(url=clip, name="../door"), tracks=tmp_path / "mot")
    first, _ = run
    (path,) = (tmp_path / "mot").iterdir()
    rows = np.loadtxt(path, delimiter=",")
    assert rows.shape[1] == 10
    assert len(set(rows[:, 0])) == run.summary.analysed < 30
    (row,) = rows[(rows[:, 0] == first.frame + 1) & (rows[:, 1] == first.track)]
    assert row[2:6] == pytest.approx(first.box, abs=8)


def test_every_frame_embeds_every_face(listed, faces, tmp_path):
    cast = Actor(faces.grace, 0, 1, (150, 180)), Actor(faces.eileen, 0, 1, (450, 180))
    run = listed.watch(film(tmp_path / "a.mp4", cast, rate=30), every_frame=True)
    assert len(list(run)) == 2
    assert (run.summary.analysed, run.summary.streams[0].looks) == (30, 60)


def test_annotation_keeps_every_frame_and_marks_the_listed(listed, clip, tmp_path):
    first, _ = hits = list(listed.watch(clip, annotate=tmp_path))
    assert essence(hits) == essence(listed.watch(clip))
    with av.open(tmp_path / "door.mp4") as container:
        frames = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert len(frames) == 120
    x, y, w, h = map(int, first.box)
    around = frames[first.frame][y - 8 : y + h + 8, x - 8 : x + w + 8]
    assert cv2.inRange(around, (0, 0, 170), (90, 90, 255)).any(axis=1).mean() > 0.7


def test_annotation_never_overwrites_a_source(listed, clip):
    with pytest.raises(SettingsError, match="overwritten"):
        listed.watch(clip, annotate=clip.parent)


@pytest.mark.parametrize(("option", "name"), [("annotate", "door.mp4"), ("tracks", "door.txt")])
def test_outputs_replace_only_their_own_kind(listed, clip, tmp_path, option, name):
    for _ in range(2):
        assert list(listed.watch(clip, **{option: tmp_path}))
    (tmp_path / name).write_bytes(clip.read_bytes())
    with pytest.raises(SettingsError, match="not Sightlist's"):
        listed.watch(clip, **{option: tmp_path})


def test_an_output_on_a_full_disk_costs_no_hit(listed, clip, tmp_path, caplog, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(VideoWriter, "write", full)
    assert len(list(listed.watch(clip, annotate=tmp_path))) == 2
    assert caplog.text.count("No space left") == 1


def test_a_live_source_drops_and_a_file_waits(empty, clip, monkeypatch):
    detect, gate = CpuBackend._detect, threading.Event()
    monkeypatch.setattr(CpuBackend, "_detect", lambda *a: gate.wait(60) and detect(*a))
    monkeypatch.setattr("sightlist.video.reader._PHASES", iter([0]))
    run = empty.watch(Camera(url=clip, name="live", realtime=True), clip)
    wait_for(lambda: run.summary.streams[0].frames == 120)
    held = run.summary.streams[1].frames
    gate.set()
    list(run)
    live, file = run.summary.streams
    assert held < 60
    assert (file.dropped, file.frames) == (0, 120)
    assert live.analysed <= 5
    assert live.analysed + live.dropped == file.analysed


def test_a_backend_fault_ends_the_run_with_its_error(empty, clip, monkeypatch):
    monkeypatch.setattr(CpuBackend, "_embed", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(empty.watch(clip, clip))


def test_leaving_early_frees_every_thread(tmp_path, photos, clip):
    before = set(threading.enumerate())
    with Sightlist(tmp_path) as sightlist:
        run = sightlist.watch(*[clip] * 4, watchlist=photos)
        for _ in run:
            break
        assert not run.running
    wait_for(lambda: not set(threading.enumerate()) - before)


def test_the_api_works_inside_an_event_loop(listed, clip):
    async def main():
        return list(listed.watch(clip))

    assert len(asyncio.run(main())) == 2


def test_requests_that_meet_a_busy_backend_are_batched_and_keep_their_results():
    calls = []

    def submit(items):
        calls.append((items, Future()))
        return calls[-1][1]

    async def main():
        batcher = Batcher(submit, SimpleNamespace(batch_size=4, depth=1, interval=0, gpu=None))
        results = asyncio.gather(*(batcher([n, -n]) for n in range(1, 5)))
        while not results.done():
            await asyncio.sleep(0)
            for items, future in calls:
                if not future.done():
                    future.set_result([item * 10 for item in items])
        return results.result()

    assert asyncio.run(main()) == [[10 * n, -10 * n] for n in range(1, 5)]
    assert [len(items) for items, _ in calls] == [2, 4, 2]
