import base64
import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import cv2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sightlist import Camera
from sightlist.pipeline.pictures import FrameRenderer
from sightlist.store.hits import NewHit
from sightlist.video.photos import decode
from tests.conftest import both_stores
from tests.scenes import Actor, film
from tests.servers import PATIENCE, picture_of, wait_for

ODD = '=1+1 <b>"a/b"</b> #+ 100%_\''


@pytest.fixture(scope="module")
def pair(tmp_path_factory, faces):
    """Grace and a stranger, side by side for a long time."""
    cast = Actor(faces.grace, 0, 100, (160, 180)), Actor(faces.driver, 0, 100, (480, 180))
    return film(tmp_path_factory.mktemp("pair") / "pair.mp4", cast, rate=3)


def enrol(client, *files, **fields):
    parts = [("files", (file.name, file.read_bytes())) for file in files]
    return client.post("/api/v1/people", files=parts, data=fields).json()


@both_stores
def test_people_and_their_photos(serve, photos, faces, tmp_path):
    api = serve()[1]["operator"]
    (tmp_path / "notes.txt").write_text("notes")
    good, bad = enrol(
        api, photos / "Eileen.jpg", tmp_path / "notes.txt", reason="Why", list="Staff"
    )
    assert (good["name"], good["status"], bad["status"]) == ("Eileen", "enrolled", "refused")
    assert (bad["source"], bad["reason"]) == ("notes.txt", "not a photo in a known format")
    person = f"/api/v1/people/{enrol(api, photos / 'Grace.jpg', name=ODD)[0]['person_id']}"

    assert (
        "face differs" in enrol(api, photos / "Grace.jpg", name="Eileen", list="VIP")[0]["reason"]
    )
    first = api.get("/api/v1/people", params={"limit": 1}).json()
    second = api.get("/api/v1/people", params={"limit": 1, "after": first["next"]}).json()
    assert [p["name"] for p in first["items"] + second["items"]] == [ODD, "Eileen"]
    assert (second["next"], second["items"][0]["reason"]) == (None, "Why")
    for text, count in (("%_", 1), ("EILE", 1), ("_ile", 0)):
        assert len(api.get("/api/v1/people", params={"q": text}).json()["items"]) == count
    assert api.get("/api/v1/lists").json() == {"Staff": 1, "default": 1}

    assert (
        api.patch(person, json={"list": "staff", "expires": "2099-01-01"}).json()["list"] == "Staff"
    )
    assert "2030-12-31" in api.patch(person, json={"expires": "soon"}).json()["detail"]
    more = {"files": ("../../x.png", cv2.imencode(".png", faces.grace)[1].tobytes())}
    assert api.post(f"{person}/photos", files=more).json()[0]["status"] == "enrolled"
    one, other = api.get(f"{person}/photos").json()
    assert other["source"] == "x.png"
    assert decode(api.get(f"{person}/photos/{other['id']}").content).shape == (112, 112, 3)
    assert api.delete(f"{person}/photos/{one['id']}").status_code == 204
    assert "only photo" in api.delete(f"{person}/photos/{other['id']}").text


def test_identify_and_verify_are_logged_by_id(serve, photos, tmp_path):
    _, clients = serve()
    api = clients["operator"]
    grace, eileen = ((photos / f"{name}.jpg").read_bytes() for name in ("Grace", "Eileen"))
    enrol(api, photos / "Grace.jpg")
    found = [api.post("/api/v1/identify", files={"file": f}).json() for f in (eileen, grace)]
    assert [faces[0]["person"] for faces in found] == [None, "Grace"]
    assert not api.post("/api/v1/verify", files={"a": grace, "b": eileen}).json()["same"]
    refusal = api.post("/api/v1/identify", files={"file": ("a.mp4", b"junk")})
    assert (refusal.status_code, refusal.json()["detail"][:18]) == (422, "a.mp4: not a photo")
    log = clients["administrator"].get("/api/v1/log")
    mine = [
        (e["action"], e["people"]) for e in log.json()["items"] if e["actor"] == "token:operator"
    ]
    assert mine[:0:-1] == [("enrolled", [1]), ("searched", []), ("searched", [1]), ("verified", [])]
    assert "Grace" not in log.text


def test_hits_reviews_export_and_erasure(serve, empty, photos, footage, tmp_path):
    empty.enroll(photos / "Grace.jpg", name=ODD, reason="A secret reason")
    empty.enroll(photos / "Eileen.jpg")
    list(empty.watch(*(Camera(url=footage, name=name, scene=True) for name in ("a", "b", "+c"))))
    _, clients = serve()
    api = clients["operator"]

    def hits(**params):
        return api.get("/api/v1/hits", params=params).json()

    page, paged = {"next": None}, []
    for _ in range(3):
        paged += (page := hits(limit=2, **{"after": page["next"]} if paged else {}))["items"]
    assert (paged, len(paged), page["next"]) == (hits()["items"], 6, None)
    assert len(hits(person=ODD, stream="+c")["items"]) == 1
    assert (
        len(
            hits(person="eileen", list="DEFAULT", stream="", since="2020-01-01T00:00 02:00")[
                "items"
            ]
        )
        == 3
    )
    assert [hits(camera="a")["detail"][:12], hits(since="20300101")["detail"][:6]] == [
        "'camera' is ",
        "since:",
    ]
    assert hits(person_id=2, until="2020-01-01")["items"] == []

    queue = {case["name"]: case["hits"] for case in api.get("/api/v1/reviews").json()}
    assert {hit["stream"] for hit in queue[ODD]} == {"a", "b", "+c"}
    ids = [hit["id"] for hit in queue[ODD]]
    assert api.post("/api/v1/reviews", json={"hits": ids[:2], "verdict": "confirmed"}).is_success
    assert [hit["reviewer"] for hit in hits(review="confirmed")["items"]] == ["token:operator"] * 2
    api.put("/api/v1/people/2/snooze", json={"minutes": 5})
    assert [len(case["hits"]) for case in api.get("/api/v1/reviews").json()] == [1]
    assert api.get("/api/v1/status").json()["to_review"] == 1

    text = api.get("/api/v1/hits.csv", params={"stream": "+c"}).content.decode("utf-8-sig")
    rows = {row["person"]: row["stream"] for row in csv.DictReader(text.splitlines())}
    assert rows == {f"'{ODD}": "'+c", "Eileen": "'+c"}

    with closing(sqlite3.connect(tmp_path / "data/sightlist.db")) as store:
        query = "SELECT crop, vector FROM faces JOIN embeddings ON face_id = id WHERE id = 1"
        crop, vector = store.execute(query).fetchone()
    snapshot = api.get(f"/api/v1/hits/{ids[0]}/snapshot").content
    traces = [ODD.encode(), b"Grace", b"secret reason", crop[200:230], vector[:30]]
    traces += [snapshot[900:920]]

    def found():
        stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
        return [trace in stored for trace in traces]

    assert all(found())
    assert clients["administrator"].delete("/api/v1/people/1").status_code == 204
    assert not any(found())
    assert api.get(f"/api/v1/hits/{ids[0]}/scene").status_code == 404
    assert [entry.action for entry in empty.log(5)] == [
        *("erased", "exported", "snoozed", "reviewed", "reviewed")
    ]


@both_stores
def test_a_noisy_poster_hides_nobody_from_the_review_queue(serve, empty, photos, footage):
    empty.enroll(photos)
    grace, eileen = empty.watch(footage)
    later = [replace(grace, id=f"{n}", time=eileen.time + timedelta(0, n + 1)) for n in range(600)]
    empty.runtime.hits.save([NewHit(hit, b"", None, []) for hit in later], {}, 10)
    queue = serve()[1]["viewer"].get("/api/v1/reviews").json()
    assert [(case["name"], len(case["hits"])) for case in queue] == [("Grace", 50), ("Eileen", 1)]


@pytest.mark.parametrize("workers", [None, 1])
def test_live_pictures_events_and_metrics(serve, empty, photos, pair, workers, monkeypatch):
    made, preview = [], FrameRenderer.render_preview
    monkeypatch.setattr(FrameRenderer, "render_preview", lambda *a: made.append(a) or preview(*a))
    _, clients = serve(
        Camera(url=pair, name=ODD, realtime=True, cooldown=PATIENCE), workers=workers
    )
    api = clients["viewer"]
    with api.stream("GET", "/api/v1/events") as stream:
        lines = stream.iter_lines()
        next(lines)
        empty.enroll(photos / "Grace.jpg")
        assert "event: hit" in lines  # a busy machine may report a fault first
        hit = json.loads(next(lines).removeprefix("data:"))
    assert (hit["type"], hit["person"], hit["stream"], made) == ("hit", "Grace", ODD, [])

    def shown(role, **params):
        answer = picture_of(clients[role], ODD, **params)
        if answer.status_code == 200:
            assert {face["person"] for face in answer.json()["faces"]} == {"Grace", None}
            found = empty.detect(decode(base64.b64decode(answer.json()["jpeg"])))[0].faces
            return len([face for face in found if face.score > 0.85])
        return answer.status_code

    assert (shown("viewer"), shown("viewer", blur=False), shown("operator", blur=False)) == (
        1,
        403,
        2,
    )
    assert empty.log(1)[0].action == "unblurred"

    wait_for(lambda: api.get("/api/v1/cameras").json()[0]["looks"])  # a worker has reported
    families = {f.name: f.samples for f in text_string_to_metric_families(api.get("/metrics").text)}
    assert [(s.labels, s.value) for s in families["sightlist_hits"]] == [({"stream": ODD}, 1)]
    assert [s.labels["state"] for s in families["sightlist_camera_state"] if s.value] == ["running"]
    assert families["sightlist_stage_latency_seconds"][-1].value > 0
    assert api.get("/api/v1/cameras").json()[0]["width"] == 640
