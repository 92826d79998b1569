"""The detector rests where nothing changes, and nobody is missed for it."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera
from sightlist.arrays import Box
from sightlist.backends.cpu.backend import CpuBackend
from sightlist.demo import paste
from sightlist.models.detection import scan_view
from sightlist.pipeline.regions import Regions
from sightlist.pipeline.scanner import Scanner
from sightlist.video.frame import Frame, View
from tests.scenes import Actor, encode

WIDTH, HEIGHT, RATE = 1920, 1080, 12


@pytest.fixture
def scans(monkeypatch):
    """The share of a whole scan's pixels that each scan took."""
    shares, detect = [], CpuBackend._detect

    def noting(backend, search):
        if not search.close_up:
            shares.append(search.view.width * search.view.height / (768 * 448))
        return detect(backend, search)

    monkeypatch.setattr(CpuBackend, "_detect", noting)
    return shares


def room(path, seconds, cast=(), change=lambda image, now: image):
    texture = np.random.default_rng(0).integers(70, 150, (18, 32, 3), np.uint8)
    walls, images = cv2.resize(texture, (WIDTH, HEIGHT)), []
    for now in np.arange(seconds * RATE) / RATE:
        image = walls
        for actor in (actor for actor in cast if actor.start <= now < actor.end):
            paste(image := image.copy(), actor.picture, *actor.place(now), actor.width)
        images.append(change(image, now))
    return encode(path / "room.mp4", images, options={"preset": "ultrafast", "crf": "18"})


def test_a_small_face_after_a_quiet_spell_is_found_at_once(listed, faces, tmp_path, scans):
    visit = Actor(faces.grace, 9.5, 10.2, (1500, 300), (1600, 320), width=85)
    run = listed.watch(room(tmp_path, 11, [visit]))
    (hit,) = run
    assert (hit.person, visit.shown_in(hit)) == ("Grace", True)
    assert hit.box.w < 48
    assert hit.offset < 9.9
    assert sum(scans) < run.summary.analysed / 6


def test_frames_that_the_reader_keeps_back_change_nothing(
    listed, faces, tmp_path, scans, monkeypatch
):
    cast = [Actor(faces.grace, start, start + 0.6, (900, 500)) for start in (0.5, 4.3, 8)]
    camera, outcomes = Camera(url=room(tmp_path, 10, cast), cooldown=2), []
    for _ in range(2):
        run = listed.watch(camera)
        hits = [(hit.frame, hit.track, hit.score) for hit in run]
        outcomes.append((hits, run.summary.analysed, sorted(scans)))
        scans.clear()
        monkeypatch.setattr(Scanner, "passes_over", lambda *_: False)
    assert outcomes[0] == outcomes[1]
    assert len(hits) == 3


def test_changing_light_is_no_reason_to_search(listed, tmp_path, scans):
    clip = room(tmp_path, 4, change=lambda image, now: cv2.convertScaleAbs(image, beta=-12 * now))
    assert list(listed.watch(clip)) == []
    assert len(scans) <= 4


def test_someone_who_stands_still_keeps_one_track_until_replaced(listed, faces, tmp_path):
    cast = Actor(faces.grace, 0, 6, (400, 700)), Actor(faces.eileen, 6, 7.5, (400, 700))
    run = listed.watch(room(tmp_path, 8, cast), tracks=tmp_path)
    assert [(hit.person, hit.offset < 6) for hit in run] == [("Grace", True), ("Eileen", False)]
    rows = np.loadtxt(tmp_path / "room.txt", delimiter=",")
    assert rows[rows[:, 0] <= 6 * RATE, 1].tolist() == [1] * 36
    assert rows[-1, 0] <= 7.5 * RATE  # and no face is carried on after it has gone


def test_a_face_that_fades_in_is_found(listed, faces, tmp_path):
    def fade(image, now):
        paste(shown := image.copy(), faces.grace, 900, 500, 170)
        return cv2.addWeighted(image, 1 - now / 5, shown, now / 5, 0)

    assert [hit.person for hit in listed.watch(room(tmp_path, 5, change=fade))] == ["Grace"]


@pytest.mark.parametrize("zones", [[], [[(0.05, 0.05), (1, 0.95)]]])
def test_regions_find_what_whole_scans_find(listed, faces, tmp_path, scans, zones):
    cast = [
        Actor(faces.grace, 0.6, 3, (0, 300), (700, 350), width=110),
        Actor(faces.eileen, 0, 3, (1500, 700), width=420),
    ]
    clip = room(tmp_path, 3, cast, lambda image, _: np.ascontiguousarray(image[::-1, ::-1]))
    camera, rows = Camera(url=clip, rotation=180, zones=zones, rate=RATE), []
    for every_frame in (False, True):
        list(listed.watch(camera, tracks=tmp_path, every_frame=every_frame))
        rows.append(np.loadtxt(tmp_path / "room.txt", delimiter=","))
        assert every_frame or np.median(scans) < 0.2
    parts, wholes = (table[np.lexsort((table[:, 1], table[:, 0])), :6] for table in rows)
    assert parts == pytest.approx(wholes, abs=10, rel=0)


@given(
    st.sampled_from([0, 90, 180, 270]),
    st.sampled_from([0, 90, 180, 270]),
    st.sampled_from([(1, 1), (2, 1)]),
    st.floats(0.05, 0.95),
    st.floats(0.05, 0.95),
)
def test_a_region_holds_its_place_however_the_picture_is_turned(tag, turn, stretch, across, down):
    frame = Frame(None, WIDTH, HEIGHT, tag, stretch)
    x, y = across * WIDTH, down * HEIGHT
    stored = View.whole(frame).to_stored() @ (x, y, 1)
    regions = Regions(scan_view(frame, 0.39, turn=turn), stored[None, :2])
    (view,) = regions.views()
    column, row, _ = np.linalg.inv(view.matrix) @ (x, y, 1)
    assert 16 < column < view.width - 16 <= 80
    assert 16 < row < view.height - 16 <= 80
    assert regions.touch(Box(x - 1, y - 1, 2, 2))
    assert not regions.touch(Box(x + 90, y, 40, 40))
