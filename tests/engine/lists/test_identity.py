"""Enrollment assigns each file to one person, and refuses conflicts."""

import re
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import InputError
from sightlist.gallery.entries import ListedFace, stored_entries
from sightlist.lists.identity import EnrollmentRequest, FaceMatcher, IdentityResolver
from sightlist.store import schema
from sightlist.store.templates import Faces, StoredFace
from sightlist.workers import examiners
from sightlist_calibration.cohort import EmptyCohort
from tests.conftest import both_stores
from tests.scenes import Actor, film


@pytest.fixture(scope="module")
def images(tmp_path_factory, faces):
    """`a1.jpg` to `c3.jpg`: three different files of each of three people."""
    directory = tmp_path_factory.mktemp("images")
    for letter, face in zip("abc", vars(faces).values(), strict=True):
        for number, image in enumerate((face, face[:, ::-1], face[8:, 8:]), 1):
            cv2.imwrite(str(directory / f"{letter}{number}.jpg"), image)
    return directory


def get_entries(sightlist):
    return [(person.name, person.list, sorted(person.sources)) for person in sightlist.people()]


def get_statuses(results):
    return " ".join(result.status for result in results)


def import_rows(sightlist, images, text, **options):
    path = images / "table.csv"
    path.write_text(text)
    dry_run_statuses = get_statuses(sightlist.import_people(path, dry_run=True, **options))
    assert get_statuses(sightlist.import_people(path, **options)) == dry_run_statuses
    return dry_run_statuses


@both_stores
def test_other_face_under_a_listed_name_is_refused_or_becomes_a_namesake(empty, images):
    empty.enroll(images / "a1.jpg", name="John Smith", list="Barred")
    for terms in ({}, {"list": "Barred"}, {"list": "Staff"}):
        (result,) = empty.enroll(images / "b1.jpg", name="john  SMITH", **terms)
        assert (result.status, result.conflict.choices) == ("refused", ["add", "namesake"])
        assert "face differs from that of John Smith (id 1 on the list 'Barred')" in result.reason
    assert "adding it would change their list from 'Barred' to 'Staff'" in result.reason
    files = images / "b1.jpg", images / "b2.jpg"
    for statuses in ("enrolled enrolled", "unchanged unchanged"):
        results = empty.enroll(*files, name="John Smith", list="Staff", on_conflict="namesake")
        assert (get_statuses(results), {r.person_id for r in results}) == (statuses, {2})
    results = empty.enroll(*(images / f"{x}3.jpg" for x in "abc"), name="JOHN SMITH")
    assert [result.person_id for result in results] == [1, 2, None]
    assert get_entries(empty) == [
        ("John Smith", "Barred", ["a1.jpg", "a3.jpg"]),
        ("John Smith", "Staff", ["b1.jpg", "b2.jpg", "b3.jpg"]),
    ]
    results = empty.identify(images / "a2.jpg", images / "b2.jpg")
    assert [result.faces[0].candidates[0].person_id for result in results] == [1, 2]

    (result,) = empty.enroll(images / "c1.jpg", name="John Smith", on_conflict="add")
    assert (result.status, result.conflict.person_ids) == ("refused", [1, 2])
    assert get_statuses(empty.enroll(images / "a1.jpg", person_id=2)) == "refused"
    assert empty.enroll(images / "c1.jpg", person_id=2, on_conflict="add")[0].person_id == 2


@pytest.mark.parametrize("change", [{"list": "Staff"}, {"reason": ""}, {"expires": "never"}])
def test_change_of_terms_requires_the_update_policy(empty, images, change):
    terms = {"list": "Barred", "reason": "Theft", "expires": "2090-01-01"}
    empty.enroll(images / "a1.jpg", name="Al", **terms)
    before = empty.people()
    results = empty.enroll(images / "a1.jpg", images / "a2.jpg", name="Al", **terms | change)
    assert [result.conflict.choices for result in results] == [["update"], ["update", "namesake"]]
    results = empty.enroll(images / "b1.jpg", name="Al", on_conflict="update", **change)
    assert get_statuses(results) == "refused"
    assert empty.people() == before
    results = empty.enroll(images / "a1.jpg", name="Al", on_conflict="update", **change)
    assert get_statuses(results) == "updated"
    assert empty.people() != before


@pytest.mark.parametrize("files_per_process", [400, 3])
def test_directory_keeps_the_majority_face(empty, images, tmp_path, monkeypatch, files_per_process):
    monkeypatch.setattr(examiners, "FILES_A_PROCESS", files_per_process)
    monkeypatch.setattr(examiners, "cores", lambda: 2)
    layout = {"Ada Lovelace": ["a1", "b1", "b2"], "ada  lovelace": ["b3"], "Bo": ["a2", "c1"]}
    for name, stems in layout.items():
        (directory := tmp_path / "people" / name).mkdir(parents=True)
        for stem in stems:
            shutil.copy(images / f"{stem}.jpg", directory)
    refused = [r.source[-6:] for r in empty.enroll(tmp_path / "people") if r.status == "refused"]
    assert refused == ["a1.jpg", "c1.jpg"]
    assert get_entries(empty) == [
        ("Ada Lovelace", "default", ["b1.jpg", "b2.jpg", "b3.jpg"]),
        ("Bo", "default", ["a2.jpg"]),
    ]


def test_watchlist_guest_follows_the_same_rule(empty, images, faces, tmp_path, caplog):
    empty.enroll(images / "b1.jpg", name="Ada Lovelace")
    (directory := tmp_path / "guests/ada  LOVELACE").mkdir(parents=True)
    for stem in ("a1", "b2", "b3"):
        shutil.copy(images / f"{stem}.jpg", directory)
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1), Actor(faces.eileen, 1, 2)])
    hits = empty.watch(clip, watchlist=tmp_path / "guests")
    assert [(hit.person, hit.person_id) for hit in hits] == [("Ada Lovelace", 1)]
    assert "a1.jpg: not used, as the face differs" in caplog.text


@pytest.mark.parametrize(("margin", "expected_guest_name"), [(-0.005, None), (0.005, "ADA")])
def test_guest_merges_at_the_enrollment_bound(models, margin, expected_guest_name):
    card = models.embedder.card.model_copy(update={"cohort": None})
    embeddings = np.random.default_rng(0).normal(size=(2, 128)).astype(np.float32)
    vector, other = card.space().apply(embeddings)
    orthogonal = other - (other @ vector) * vector
    angle = np.arccos(FaceMatcher.from_card(card).min_score + margin)
    guest_vector = np.cos(angle) * vector + np.sin(angle) * orthogonal / np.linalg.norm(orthogonal)
    face = StoredFace(1, "Ada", 1, 1, False, "Barred", None, has_crop=False)
    guests = {"ADA": [[ListedFace(guest_vector, 1, False)]]}
    (entry,) = stored_entries(Faces([face], embeddings[:1], [], set()), card, guests)
    assert entry.merged_guest_name == expected_guest_name


def test_text_output_tells_namesakes_apart(empty, images, faces, tmp_path, cli):
    empty.enroll(images / "a1.jpg", images / "b1.jpg", name="Al", on_conflict="namesake")
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1), Actor(faces.eileen, 1, 2)], rate=4)
    for command in ("watch", "identify"):
        assert sorted(re.findall(r"Al \(id (\d)\)", cli(command, clip).out)) == ["1", "2"]


def test_faces_of_another_embedder_are_compared_by_their_crops(empty, images):
    empty.enroll(images / "a1.jpg", name="Al")
    with empty.runtime.database.write() as connection:
        connection.execute(schema.embeddings.update(), {"model": "another"})
    results = empty.enroll(images / "b1.jpg", images / "a2.jpg", name="Al")
    assert get_statuses(results) == "refused enrolled"


def test_file_that_would_never_match_is_refused(empty, images):
    (result,) = empty.enroll(images / "a1.jpg", name="Al", expires="2020-01-01")
    assert (result.status, empty.people()) == ("refused", [])
    assert "the expiry 2020-01-01 has passed" in result.reason
    assert import_rows(empty, images, "name,photo,expiry\nAl,a1.jpg,2020-01-01") == "refused"
    empty.enroll(images / "a1.jpg", name="Al")
    empty.edit("Al", expires="2020-01-01")
    assert get_statuses(empty.enroll(images / "a2.jpg", name="Al")) == "refused"


def test_table_ids_separate_namesakes(empty, images):
    empty.enroll(images / "a1.jpg", name="Al", list="Barred")
    rows = "id,name,photo,list\n8,Al,b1.jpg,Staff\n9,al,a2.jpg,Barred\n8,Al,b2.jpg,\n,Al,c1.jpg,"
    assert import_rows(empty, images, rows) == "enrolled enrolled enrolled refused"
    assert import_rows(empty, images, rows) == "unchanged unchanged unchanged refused"
    assert get_entries(empty) == [
        ("Al", "Barred", ["a1.jpg", "a2.jpg"]),
        ("Al", "Staff", ["b1.jpg", "b2.jpg"]),
    ]
    assert import_rows(empty, images, "name,photo,reason\nAl,,x", on_conflict="update") == "refused"
    rows = "name,photo,reason,sightlist id\nAl,,x,2"
    assert import_rows(empty, images, rows, on_conflict="update") == "updated"
    assert [person.reason for person in empty.people()] == [None, "x"]
    row_numbers = "id,name,photo\n1,Cy,c1.jpg\n2,Cy,c2.jpg"
    assert import_rows(empty, images, row_numbers) == "enrolled refused"


def test_row_without_a_photo_is_refused_with_its_conflicting_face(empty, images):
    empty.enroll(images / "a1.jpg", name="Al", list="Barred")
    rows = "name,photo,list\nAl,,Staff\nAl,b1.jpg,"
    assert import_rows(empty, images, rows, on_conflict="update") == "refused refused"
    assert empty.person("Al").list == "Barred"


@both_stores
def test_imported_embeddings_follow_the_same_rule(empty, tmp_path):
    one, other = np.random.default_rng(0).normal(size=(2, 128))
    np.savez(tmp_path / "a.npz", names=["Al", "AL", "al"], embeddings=[one, one + other / 9, other])
    with pytest.raises(InputError, match=r"added: 2; refused: 1\. Embedding 2: the face differs"):
        empty.import_embeddings(tmp_path / "a.npz", list="Barred")
    with pytest.raises(InputError, match="list from 'Barred' to 'Staff'"):
        empty.import_embeddings(tmp_path / "a.npz", list="Staff")
    assert empty.import_embeddings(tmp_path / "a.npz", on_conflict="namesake") == 1
    assert get_entries(empty) == [("Al", "Barred", ["a.npz"] * 2), ("al", "default", ["a.npz"])]


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from([None, "Barred", "Staff"]))
    ),
    st.sampled_from(["refuse", "namesake"]),
)
def test_resolver_never_merges_faces_or_changes_a_list(files, policy):
    resolver, namesakes, first_lists = IdentityResolver(FaceMatcher(EmptyCohort(), 0.3)), [], {}
    for face_index, file_index, list_name in files:
        terms = {"list": list_name} if list_name else {}
        request = EnrollmentRequest("Al", terms, f"{face_index}{file_index}", np.eye(3)[face_index])
        try:
            identity = resolver.assign(request, namesakes, policy).identity
        except InputError:
            continue
        assert first_lists.setdefault(identity, identity.terms["list"]) == identity.terms["list"]
        assert list_name in (None, identity.terms["list"])
    assert all(len({digest[0] for digest in identity.digests}) == 1 for identity in namesakes)


def test_min_score_follows_the_mated_scores(models):
    card = models.embedder.card

    def get_bound(low, high):
        scores = tuple(np.linspace(low, high, 101))
        return FaceMatcher.from_card(card.model_copy(update={"mate_scores": scores})).min_score

    assert get_bound(0.1, 0.9) == pytest.approx(0.108)
    assert get_bound(0.85, 0.95) == pytest.approx(0.45)
