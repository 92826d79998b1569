import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sightlist import Box, Camera, Hit, NotFoundError
from sightlist.store import schema, sqlite_database
from sightlist.store.hits import NewHit
from sightlist.store.people import NewFace, NewMedium
from sightlist.video.photos import decode
from tests.conftest import both_stores
from tests.scenes import Actor, film


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def add(sightlist, name, **terms):
    face = NewFace(b"crop", 1, False, np.ones(128))
    sightlist.runtime.people.save(name, terms, NewMedium("a.jpg", "a", "model", [face]))


def hit(key, person, time):
    return NewHit(Hit(key, "door", 1, person, 0.9, 0.4, time, 0, 0, Box(0, 0, 1, 1), True), b"jpeg")


@both_stores
def test_hits_expire_after_thirty_days_and_so_do_expired_people(empty):
    for days in (1, 31):
        add(empty, f"expired{days}", expires=ago(days))
    with empty.runtime.database.write() as connection:
        connection.execute(schema.people.update(), {"enrolled": ago(99)})
    add(empty, "slip", expires=ago(999))
    empty.runtime.hits.save([hit(str(days), "a", ago(days)) for days in (1, 29, 31)], {}, 1)
    assert [found.id for found in empty.hits()] == ["1", "29"]
    with pytest.raises(NotFoundError):
        empty.snapshot("31")
    assert [person.name for person in empty.people()] == ["expired1", "slip"]
    assert (empty.log()[0].actor, empty.log()[0].people) == ("retention", [2])
    assert (empty.retention(7), len(empty.hits()), empty.retention()) == (7, 1, 7)


@pytest.mark.parametrize("large", [False, True])
def test_erasure_leaves_none_of_the_stale_copies_that_sqlite_makes(
    empty, tmp_path, monkeypatch, large
):
    monkeypatch.setattr(sqlite_database, "REWRITE_AT_ONCE", 0 if large else 10**9)
    draw = random.Random(0)
    names = [f"name{draw.getrandbits(60):x}" for _ in range(900)]
    empty.runtime.hits.save([hit(str(n), names[n % 900], ago(0)) for n in range(2700)], {}, 1)
    empty.remove(*names[:600])
    if large:
        empty.retention(rewrite=True)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert [name for name in names if name.encode() in stored] == names[600:]


def test_a_scene_shows_its_person_alone_and_a_still_face_is_flagged(empty, photos, faces, tmp_path):
    cast = [
        Actor(faces.grace, 0, 35, (110, 180)),
        Actor(faces.eileen, 0, 35, (290, 150), (340, 210)),
        Actor(faces.driver, 0, 35, (530, 180)),
    ]
    empty.enroll(photos)
    clip = film(tmp_path / "a.mp4", cast, rate=2)
    hits = list(empty.watch(Camera(url=clip, scene=True, ignore=[[(0.7, 0), (1, 1)]])))
    for found in hits:
        (result,) = empty.identify(decode(empty.scene(found.id)))
        assert [face.person for face in result.faces if face.usable] == [found.person]
    assert {found.person: found.poster for found in empty.hits()} == {
        "Grace": True,
        "Eileen": False,
    }


def test_a_camera_reports_its_face_sizes_and_poor_tracks(listed, faces, tmp_path):
    cast = [
        Actor(faces.driver, 2.5 * n, 2.5 * n + 1, to=(400, 180), width=(170, 56)[n % 2])
        for n in range(6)
    ]
    list(run := listed.watch(film(tmp_path / "a.mp4", cast, rate=6)))
    health = run.summary.streams[0].health
    assert (health.tracks, health.poor_share) == (6, 0.5)
    assert health.face_px[0] < 36 < 60 < health.face_px[2]
    assert health.false_alerts_a_day == pytest.approx(24 * health.tracks_an_hour * 0.001, rel=0.05)
