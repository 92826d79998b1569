"""The images of a rejected hit show an unlisted person, and are erased after the undo period."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sightlist import NotFoundError, Receiver
from sightlist.store import retention, schema
from tests.conftest import both_stores
from tests.engine.store.test_restore import add_hit, add_photo, dump_store
from tests.scenes import Actor, film
from tests.servers import Hook, Mosquitto, wait_for


def backdate_reviews(sightlist, minutes):
    reviewed = datetime.now(UTC) - timedelta(minutes=minutes)
    with sightlist.runtime.database.write() as connection:
        is_reviewed = schema.hits.c.reviewed.is_not(None)
        connection.execute(schema.hits.update().where(is_reviewed), {"reviewed": reviewed})


@both_stores
def test_rejected_images_are_erased_after_the_undo_period_and_the_row_stays(empty, tmp_path):
    person_id = add_photo(empty, "Grace")
    for hit_id in ("rejected", "confirmed", "undone"):
        add_hit(empty, hit_id, "Grace", person_id)
    empty.review("rejected", "rejected", "undone")
    empty.review("confirmed", "confirmed")
    backdate_reviews(empty, minutes=9)
    assert all(hit.snapshot and hit.scene for hit in empty.hits())
    empty.review("pending", "undone")
    backdate_reviews(empty, minutes=11)
    for read_image in (empty.snapshot, empty.scene):  # before any sweep
        with pytest.raises(NotFoundError):
            read_image("rejected")
    assert {hit.id: (hit.snapshot, hit.scene) for hit in empty.hits()} == {
        "rejected": (False, False),
        "confirmed": (True, True),
        "undone": (True, True),
    }
    content = dump_store(empty)
    assert (b"snapshot rejected" in content, b"scene rejected" in content) == (False, False)
    entry = empty.log(1)[0]
    assert (entry.actor, entry.action, entry.people) == ("retention", "erased", [person_id])
    assert len(empty.export_snapshots(empty.hits(), tmp_path / "out")) == 2


@pytest.mark.parametrize("operation", ["backup", "restore", "reopen"])
def test_no_operation_revives_the_images_of_a_final_rejection(empty, tmp_path, operation):
    add_hit(empty, "false", "Visitor")
    empty.backup(tmp_path / "earlier")
    empty.review("rejected", "false")
    backdate_reviews(empty, minutes=11)
    if operation == "restore":
        empty.restore(tmp_path / "earlier", replace=True)
    elif operation == "reopen":
        empty.review("pending", "false")
    empty.backup(tmp_path / "later")
    assert b"snapshot false" not in (tmp_path / "later").read_bytes()


def test_queued_message_of_a_rejected_hit_has_no_images(empty):
    add_hit(empty, "false", "Visitor")
    empty.review("rejected", "false")
    backdate_reviews(empty, minutes=11)
    with Hook() as hook:
        receiver = Receiver(name="desk", url=hook.url, secret=hook.SECRET, pictures=True)
        with empty.serve(receivers=[receiver], port=0):
            (event,) = wait_for(lambda: [e for e in hook.events() if e["type"] == "hit"])
    assert (event["review"], {"snapshot", "scene"} & event.keys()) == ("rejected", set())


@pytest.mark.services
def test_running_server_erases_images_and_clears_the_retained_topic(
    empty, photos, faces, tmp_path, monkeypatch
):
    monkeypatch.setattr(retention, "_REJECTION_POLL_SECONDS", 0.1)
    empty.enroll(photos / "Grace.jpg")
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)], rate=2)
    with (
        Mosquitto(tmp_path) as broker,
        empty.serve(clip, receivers=[Receiver(name="home", url=broker.url)], port=0),
    ):
        hit_id = json.loads(wait_for(lambda: broker.retained().get("sightlist/person/1")))["id"]
        empty.review("rejected", hit_id)
        backdate_reviews(empty, minutes=11)
        wait_for(lambda: "sightlist/person/1" not in broker.retained())
        wait_for(lambda: empty.log(1)[0].action == "erased")
