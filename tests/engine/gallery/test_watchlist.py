"""The gallery follows the store: through expiry, other threads, and a change of model."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sightlist import InputError, StoreError
from sightlist.gallery import roster
from sightlist.store.people import NewFace, NewMedium
from sightlist.store.templates import Templates
from sightlist.video import photos as images
from tests import own_models
from tests.conftest import both_stores


def lists(sightlist):
    listed = sightlist.runtime.watchlist
    sightlist.runtime.loop.submit(listed.refresh()).result()
    return {entry.name: entry.list for entry in listed.gallery.entries()}


@both_stores
def test_terms_are_set_changed_and_followed(empty, photos, monkeypatch):
    soon = datetime.now(UTC) + timedelta(hours=1)
    empty.enroll(photos, list="Staff", reason="why", expires=soon)
    assert lists(empty) == {"Grace": "Staff", "Eileen": "Staff"}
    assert [r.status for r in empty.enroll(photos, list="staff")] == ["unchanged"] * 2
    assert (
        empty.enroll(photos / "Eileen.jpg", list="VIP", on_conflict="update")[0].status == "updated"
    )
    with pytest.raises(InputError, match="Did you mean 'Grace'"):
        empty.edit("Eileen", "grase", list="x")
    (eileen,) = empty.edit("Eileen", reason="", expires="never")
    assert (eileen.list, eileen.reason, eileen.expires) == ("VIP", None, None)
    assert lists(empty) == {"Grace": "Staff", "Eileen": "VIP"}

    class Later(datetime):
        @classmethod
        def now(cls, tz):
            return soon

    def fail(*_):
        raise StoreError("locked")

    with monkeypatch.context() as patch:  # time passes, and the store cannot even be read
        patch.setattr(roster, "datetime", Later)
        patch.setattr(Templates, "changed", fail)
        with pytest.raises(StoreError):
            lists(empty)
    assert lists(empty) == {"Eileen": "VIP"}
    empty.edit("Grace", expires="never")
    assert empty.edit("Eileen", expires="2020-01-01")[0].expired
    assert lists(empty) == {"Grace": "Staff"}


@both_stores
def test_threads_may_enrol_remove_and_search_at_once(empty, photos, faces):
    empty.enroll(photos / "Grace.jpg")

    def churn(name):
        for _ in range(4):
            assert empty.enroll(photos / "Eileen.jpg", name=name)[0].status == "enrolled"
            for face, wanted in ((faces.eileen, "Eileen"), (faces.grace, "Grace")):
                assert empty.identify(face)[0].faces[0].person.startswith(wanted)
            empty.remove(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, [f"Eileen {number}" for number in range(4)]))
    assert lists(empty) == {"Grace": "default"}


def test_embedding_with_another_model_survives_a_kill(cli, empty, photos, faces, tmp_path):
    total, people = 3000, empty.runtime.people
    face = NewFace(images.encode(faces.driver[:16, :16], ".png"), 1, False, np.ones(128))
    people.save("Filler", {}, NewMedium("a.mp4", "0", "old", [face] * (total - 2)))
    empty.enroll(photos)
    tail = empty.runtime.models.embedder.card.model_dump(mode="json")["impostor_tail"]
    card = own_models.embedder(tmp_path, impostor_tail=tail)
    command = "identify", photos / "Grace.jpg", "--embedder", card, "--json"

    process = cli.start(*command)
    assert any(line.startswith("Embedded 128 of 3,000") for line in process.stderr)
    with closing(sqlite3.connect(tmp_path / "data/sightlist.db")) as other:
        other.execute("BEGIN IMMEDIATE")  # holds its next batch back
        process.kill()
        process.communicate()
        (done,) = other.execute(
            "SELECT count(*) FROM embeddings WHERE length(vector) = 256"
        ).fetchone()
    best = cli(*command).json[0]["candidates"][0]
    assert (best["person"], best["score"] > 0.9) == ("Grace", True)
    assert 0 < done < total
    assert f"with tiny: {total - done:,} to do" in cli.err
