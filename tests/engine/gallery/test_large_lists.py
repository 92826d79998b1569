"""The snapshot and compressed search, with `LARGE` turned down."""

import logging

import numpy as np
import pytest

from sightlist import InputError, ModelError, Sightlist
from sightlist.gallery import snapshot, watchlist
from sightlist.gallery.index import Gallery
from sightlist.store.templates import Templates
from sightlist.workers import examiners
from sightlist_calibration.vectors import unit
from tests import crowds, own_models
from tests.conftest import both_stores
from tests.servers import wait_for


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch, caplog):
    monkeypatch.setattr(watchlist, "LARGE", 600)
    caplog.set_level(logging.INFO, "sightlist")


@pytest.fixture
def fillers(models):
    return crowds.around(models.embedder.card, 2000)


@pytest.fixture
def large(empty, photos, fillers, tmp_path):
    empty.enroll(photos / "Grace.jpg", list="Guests")
    assert empty.import_embeddings(crowds.save(tmp_path / "a.npz", fillers)) == 2000
    return empty


def gallery(sightlist):
    sightlist.runtime.loop.submit(sightlist.runtime.watchlist.refresh()).result()
    return sightlist.runtime.watchlist.gallery


def named(sightlist, face):
    return sightlist.identify(face)[0].faces[0].person


def cached(sightlist):
    files = snapshot.folder_of(sightlist.runtime.settings.data).glob("*/*")
    return {path: path.read_bytes() for path in files}


@both_stores
def test_scores_are_exact_and_changes_apply_on_top(large, fillers, faces, photos, models, caplog):
    found, vectors = gallery(large), models.embedder.card.space().apply(fillers)
    assert (len(found), found.base.size(frozenset()), found.size(["guests"])) == (2001, 2001, 1)
    uncompressed = Gallery(128, found.cohort, models.tail)
    uncompressed.update(list(found.entries()), [])
    for row, query in enumerate(unit(vectors[:100] + 1.3 * vectors[100:200, ::-1])):
        best, expected = found.search(query)[0], uncompressed.search(query)[0]
        assert best.score + best.margin == pytest.approx(vectors[row] @ query, abs=1e-5)
        assert (best.entry.name, best.score) == (
            f"filler{row}",
            pytest.approx(expected.score, abs=1e-5),
        )
    assert [m.entry.name for m in found.search(vectors[0], 5, lists=["Guests"])] == ["Grace"]

    assert named(large, faces.grace) == "Grace"
    large.enroll(photos / "Eileen.jpg")
    large.edit("Grace", expires="2020-01-01")
    assert (named(large, faces.grace), named(large, faces.eileen)) == (None, "Eileen")
    assert b"filler1999" in b"".join(cached(large).values())
    large.remove("filler1999")
    left = b"".join(cached(large).values())
    assert b"filler1999" not in left
    assert found.base.get(2000).vector.tobytes() in left
    assert gallery(large).search(vectors[1999])[0].score < 0.5
    large.close()
    assert (len(gallery(large)), caplog.text.count("Building the index")) == (2000, 1)


def test_a_start_after_an_erasure_does_not_search_the_whole_store(large, data, monkeypatch):
    gallery(large)
    large.remove("filler7")
    monkeypatch.delattr(Templates, "all_unembedded")
    with Sightlist(data) as sightlist:
        assert len(gallery(sightlist)) == 2000


def test_a_damaged_stale_or_foreign_snapshot_is_rebuilt(large, fillers, tmp_path, caplog):
    def builds():
        large.close()
        size = len(gallery(large))
        return size, caplog.text.count("Building the index")

    large.backup(tmp_path / "backup")
    assert builds() == builds() == (2001, 1)
    path, content = next(item for item in cached(large).items() if item[0].name == "rows")
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert builds() == (2001, 2)
    large.import_embeddings(crowds.save(tmp_path / "b.npz", fillers[:400], "more"))
    assert builds() == (2401, 3)

    large.close()  # another store in its place, which has gone as far in another way
    (tmp_path / "backup").rename(tmp_path / "data/sightlist.db")
    large.import_embeddings(crowds.save(tmp_path / "b.npz", fillers[:401], "other"))
    assert builds() == (2402, 4)


def test_a_watch_goes_on_while_a_flood_of_people_is_indexed(
    empty, photos, turns, fillers, tmp_path
):
    empty.enroll(photos)
    with empty.watch(turns, watchlist=photos) as run:
        before = next(hits := iter(run))
        empty.import_embeddings(crowds.save(tmp_path / "a.npz", fillers))
        wait_for(lambda: next(hits).threshold > before.threshold + 0.05)
        assert {next(hits).person_id for _ in range(2)} == {1, 2}


@both_stores
def test_importing_embeddings_resumes_and_refuses_what_is_not_this_models(
    empty, fillers, cli, tmp_path
):
    path = tmp_path / "a.npz"
    assert empty.import_embeddings(crowds.save(path, fillers[:30])) == 30
    assert (
        cli("people", "import-embeddings", crowds.save(path, fillers[:50]), "--json").json[0][
            "added"
        ]
        == 20
    )
    np.savez(path, names=[7, 7], embeddings=fillers[:2].astype("f2"))
    added_count = empty.import_embeddings(path, list="x", on_conflict="add")
    assert (added_count, len(empty.person("7").sources)) == (2, 2)
    assert empty.export_people(tmp_path / "out.csv").photos == 0
    for arrays, reason in (
        ({"names": ["a"]}, "needs the arrays"),
        ({"names": np.array(["a"], object), "embeddings": fillers[:1]}, "hold objects"),
        ({"names": ["a"], "embeddings": fillers[:1, :64]}, r"shape \[1, 128\]"),
        ({"names": ["a", "b"], "embeddings": fillers[:2] * [[1], [np.nan]]}, "embedding 1"),
        ({"names": ["a", " "], "embeddings": fillers[:2]}, "name 1"),
        ({"names": range(99), "embeddings": fillers[:99, ::-1]}, "different models"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=reason):
            empty.import_embeddings(path)
    assert len(empty.people()) == 51


def test_people_without_photos_are_never_silently_missed_by_another_model(
    large, models, faces, tmp_path
):
    tail = models.embedder.card.model_dump(mode="json")["impostor_tail"]
    card = own_models.embedder(tmp_path, impostor_tail=tail)
    with (
        Sightlist(tmp_path / "data", embedder=card) as other,
        pytest.raises(ModelError, match="another model"),
    ):
        other.identify(faces.grace)


def test_bulk_enrolment_in_several_processes_gives_the_same_results(
    empty, photos, tmp_path, monkeypatch
):
    files = [*sorted(photos.iterdir()), tmp_path / "missing.jpg", photos / "Grace.jpg"]
    with Sightlist(tmp_path / "plain") as plain:
        expected = plain.enroll(*files)
    monkeypatch.setattr(examiners, "FILES_A_PROCESS", 1)
    monkeypatch.setenv("SIGHTLIST_CORES", "2")
    assert empty.enroll(*files) == expected
    assert [result.status for result in expected] == [
        "enrolled",
        "enrolled",
        "refused",
        "unchanged",
    ]


def test_a_reader_that_lags_takes_nobody_out_of_a_newer_snapshot(empty, fillers, tmp_path):
    assert len(gallery(empty)) == 0
    with Sightlist(tmp_path / "data") as other:
        other.import_embeddings(crowds.save(tmp_path / "a.npz", fillers))
        assert len(gallery(other)) == len(gallery(empty)) == 2000
        assert len(list(gallery(other).entries())) == 2000


def test_people_are_matched_while_a_flood_of_edits_is_indexed(large, tmp_path):
    found, listed = gallery(large), large.runtime.watchlist
    large.import_embeddings(tmp_path / "a.npz", reason="renewed", on_conflict="update")
    large.remove("Grace")
    large.runtime.loop.submit(listed.refresh(patient=False)).result()
    assert len(list(found.entries())) == len(found) == 2000


def test_those_who_expire_in_a_snapshot_stop_counting(large, tmp_path):
    large.import_embeddings(tmp_path / "a.npz", expires="2090-01-01", on_conflict="update")
    found = gallery(large)
    found.base.expire(4e9)
    assert (len(found), found.base.hollow) == (1, True)


def test_a_restore_that_changes_everyones_id_loses_nobody(empty, fillers, tmp_path):
    names = [str(number) for number in range(290)]
    with Sightlist(tmp_path / "other") as other:
        for sightlist, order in ((empty, 1), (other, -1)):
            np.savez(tmp_path / "a.npz", names=names[::order], embeddings=fillers[:290])
            sightlist.import_embeddings(tmp_path / "a.npz")
        other.backup(tmp_path / "backup")
    assert len(gallery(empty)) == 290
    empty.restore(tmp_path / "backup", replace=True)
    assert len(gallery(empty)) == 290
