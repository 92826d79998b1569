import sqlite3
from contextlib import closing

import cv2
import pytest

from benchmarks.false_alerts import picture
from sightlist import Camera, InputError, SettingsError
from sightlist.calibrating.job import sources_of
from sightlist.gallery.entries import space_key
from tests import crowds, datasets
from tests.scenes import Actor, film, parade


def test_without_a_list_or_a_crowd_nothing_changes(empty, faces, footage, tmp_path):
    with pytest.raises(InputError, match="Enrol 5 people first"):
        empty.calibrate(footage)
    cv2.imwrite(str(tmp_path / "a.png"), faces.grace)
    for name in "abcde":
        empty.enroll(tmp_path / "a.png", name=name)
    with pytest.raises(InputError, match=r"walks, by day: it takes .* people, and 2 passed"):
        empty.calibrate(footage, out=tmp_path / "out")
    with pytest.raises(InputError, match=r"(?s)and 2 passed.*missing\.mp4: No such file"):
        empty.calibrate(tmp_path / "missing.mp4", footage)
    with pytest.raises(InputError, match="no calibration to undo"):
        empty.undo_calibration()
    assert not (tmp_path / "out").exists()


def test_recordings_take_the_name_and_settings_of_their_camera():
    door = Camera(name="door", url="rtsp://door.example/", min_face=50)
    assert [
        (c.stream, c.url, c.min_face) for c in sources_of(["a.mp4", "b.mp4"], [door], "door")
    ] == [
        ("door", "a.mp4", 50),
        ("door", "b.mp4", 50),
    ]
    with pytest.raises(SettingsError, match="Did you mean 'door'"):
        sources_of(["a.mp4"], [door], "dor")


@pytest.mark.datasets
def test_day_and_night_are_calibrated_apart_used_and_undone(cli, empty, faces, tmp_path):
    photos = [files[0] for files in datasets.lfw("test").values()][:130]
    (tmp_path / "people").mkdir()
    for index, photo in enumerate(photos[:40]):
        kind = "photo" if index % 2 else "infrared"
        cv2.imwrite(str(tmp_path / f"people/{index}.png"), picture(photo, kind))
    cv2.imwrite(str(tmp_path / "people/Grace.png"), faces.grace)
    empty.enroll(tmp_path / "people")
    for name, kind, crowd in (("a", "camera", photos[40:85]), ("b", "infrared", photos[85:])):
        parade(tmp_path / f"{name}.mp4", [picture(photo, kind, 60) for photo in crowd])
    visit = Camera(url=film(tmp_path / "c.mp4", [Actor(faces.grace, 0, 1)]), name="door")
    (before,) = empty.watch(visit)

    paths = "a.mp4", "missing.mp4", "b.mp4"
    day, night = cli("calibrate", *paths, "--camera", "door", "--json", code=1).json
    assert day["errors"] == ["missing.mp4: No such file or directory"]
    assert [(r["stream"], r["mode"]) for r in (day, night)] == [("door", "day"), ("door", "night")]
    for report in (day, night):
        hourly = report["false_alerts_an_hour"]
        assert 30 <= report["people"] <= 55
        assert hourly["low"] <= hourly["value"] <= hourly["high"]
        assert 0 < hourly["value"] <= 0.00102 * report["tracks_an_hour"]
    assert (tmp_path / "sightlist-calibration/calibration.png").read_bytes()[:4] == b"\x89PNG"
    with closing(sqlite3.connect(tmp_path / "data/sightlist.db")) as database:
        counts = [
            database.execute(f"select count(*) from {t}").fetchone()[0]
            for t in ("calibrations", "hits")
        ]
    assert counts == [2, 1]
    (after,) = empty.watch(visit)
    assert after.threshold == day["threshold"]
    assert (after.score, after.threshold) != (before.score, before.threshold)

    assert cli("calibrate", "--undo").out.split() == ["undone", "door"]
    assert [(hit.score, hit.threshold) for hit in empty.watch(visit)] == [
        (before.score, before.threshold)
    ]


def test_calibration_counts_only_the_lists_of_the_camera(empty, models, photos, footage, tmp_path):
    empty.import_embeddings(crowds.save(tmp_path / "a.npz", crowds.around(models.embedder.card, 9)))
    empty.enroll(photos, list="Barred")
    with pytest.raises(InputError, match="5 people on the camera's lists, and there are 2"):
        empty.calibrate(Camera(url=footage, lists=["Barred"]))


def test_default_space_is_that_of_stored_calibrations(models):
    """Calibrations are stored under this key, so a refitted mean would orphan them."""
    assert (
        space_key(models.embedder.card)
        == "975f1738f92bd33d84b750a84dc8d17a80d38b14ae05bfb4f7158b12848575c4"
    )
