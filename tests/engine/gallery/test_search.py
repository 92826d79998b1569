import logging

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera, Sightlist
from sightlist.gallery.entries import ListedFace, entry_of
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import Gallery
from sightlist.gallery.margins import Crowd, compute_margin
from sightlist_calibration.cohort import EmptyCohort
from sightlist_calibration.tail import ImpostorTail
from sightlist_calibration.vectors import unit


@given(st.integers(0, 30), st.floats(0, 0.2))
def test_a_regular_visitor_does_not_hide_their_own_entry(others, noise):
    random, crowd = np.random.default_rng(others), Crowd()
    regular = unit(random.normal(size=128))
    for _ in range(100):
        for vector in [
            regular + random.normal(0, noise, 128),
            *random.normal(size=(others // 10, 128)),
        ]:
            crowd.add(unit(vector))
    assert compute_margin(0, regular, crowd) <= 0.12


def test_a_clip_counts_as_one_photo():
    a, b = (ListedFace(vector, 1.0, False) for vector in np.eye(2, dtype=np.float32))
    assert entry_of("", [[a] * 5, [b]]).vector == pytest.approx([0.5**0.5] * 2)


def test_a_camera_has_its_own_rate_and_extrapolation_is_said_once(listed, footage, caplog):
    caplog.set_level(logging.INFO)
    loose = Camera(url=footage, name="loose", false_alert_rate=0.01)
    thresholds = {hit.stream: hit.threshold for hit in listed.watch(loose, footage)}
    assert thresholds["loose"] < thresholds["walks"] - 0.04
    assert "extrapolated" not in caplog.text
    assert len(list(listed.watch(Camera(url=footage, false_alert_rate=1e-7)))) == 2
    assert caplog.text.count("extrapolated") == 1


def test_the_audit_finds_second_names_wrong_photos_and_poor_ones(cli, faces, photos, tmp_path):
    files = {
        "Grace/a.png": faces.grace,
        "Grace/b.png": faces.grace[:, ::-1],
        "Grace/wrong.png": faces.driver,
        "Eileen.png": faces.eileen,
        "E. Collins.png": cv2.resize(faces.eileen, None, fx=0.35, fy=0.35),
    }
    (tmp_path / "people/Grace").mkdir(parents=True)
    for name, image in files.items():
        cv2.imwrite(str(tmp_path / "people" / name), image)
    assert "E. Collins.png: a poor picture" in cli("enroll", "people", "--on-conflict", "add").err
    found = [
        (d["kind"], d["person"], d["other"] or d["source"])
        for d in cli("people", "audit", "--json").json
    ]
    assert sorted(found) == [
        ("poor_photos", "E. Collins", None),
        ("same_person", "E. Collins", "Eileen"),
        ("unlike_own", "Grace", "wrong.png"),
    ]
    with Sightlist(tmp_path / "clean") as sightlist:
        sightlist.enroll(photos)
        assert sightlist.audit() == []


def test_namesakes_have_separate_entries():
    gallery, vectors = Gallery(2, EmptyCohort(), ImpostorTail(0, 0.1)), np.eye(2, dtype=np.float32)
    gallery.update([Entry("John Smith", vectors[0], 1), Entry("John Smith", vectors[1], 2)], [])
    assert [gallery.search(vector)[0].entry.person_id for vector in vectors] == [1, 2]
    gallery.update([], [1])
    assert [entry.person_id for entry in gallery.entries()] == [2]


@pytest.mark.parametrize(
    ("guest_photo", "expected"), [("Grace.jpg", [1]), ("Eileen.jpg", [1, None])]
)
def test_guest_joins_stored_namesake_only_with_same_face(
    empty, photos, footage, tmp_path, guest_photo, expected
):
    empty.enroll(photos / "Grace.jpg")
    (guest_directory := tmp_path / "guests").mkdir()
    (guest_directory / "Grace.jpg").write_bytes((photos / guest_photo).read_bytes())
    assert [hit.person_id for hit in empty.watch(footage, watchlist=guest_directory)] == expected
