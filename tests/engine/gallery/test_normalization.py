"""Normalized scores: the false-alert rate by group, and what must not hide a listed person."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import groups
from benchmarks.false_alerts import Lab
from sightlist import ModelError, Sightlist
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import Gallery, threshold
from sightlist.lists.identity import EnrollmentRequest, FaceMatcher, IdentityResolver
from sightlist.pipeline.pictures import _is_same_person
from sightlist.tracking.template import Look, Template
from sightlist_calibration.vectors import unit
from sightlist_export.card import BUILT_IN
from tests import datasets, degrade


def create_vectors(seed, count):
    return unit(np.random.default_rng(seed).standard_normal((count, 128)))


def create_similar(vector, cosine, seed, count):
    """Vectors whose cosine to `vector` is about `cosine`."""
    return unit(cosine * vector + (1 - cosine**2) ** 0.5 * create_vectors(seed, count))


@pytest.fixture(scope="module")
def create_gallery(models):
    cohort = models.embedder.card.create_cohort()

    def create(vectors):
        gallery = Gallery(128, cohort, models.tail)
        gallery.update([Entry("", vector, index) for index, vector in enumerate(vectors, 1)], [])
        return gallery

    return create


@pytest.mark.parametrize(
    ("list_size", "cosine"), [(30, 0.4), (100, 0.4), (1000, 0.4), (100, 0.6), (1000, 0.6)]
)
def test_rate_holds_for_a_shared_condition_that_the_cohort_lacks(
    create_gallery, models, list_size, cosine
):
    vectors = create_similar(create_vectors(0, 1)[0], cosine, 1, list_size + 400)
    listed, strangers = vectors[:list_size], vectors[list_size:]
    gallery, min_score = create_gallery(listed), threshold(models.tail, 0.01, list_size)
    assert ((strangers @ listed.T).max(axis=1) >= min_score).mean() > 0.3
    assert np.mean([gallery.search(vector)[0].score >= min_score for vector in strangers]) <= 0.02


@settings(max_examples=25)
@given(st.integers(1, 12) | st.just(200), st.integers(0, 4), st.sampled_from([0, 3, 20, 100]))
def test_repeated_entries_and_relatives_do_not_hide_a_person(
    create_gallery, models, entry_count, relative_count, other_count
):
    person = create_vectors(entry_count, 1)[0]
    probe, *own = create_similar(person, 0.83, 100, entry_count + 1)
    relatives = create_similar(person, 0.4, 101, relative_count)
    vectors = [*own, *relatives, *create_vectors(102, other_count)]
    (match,) = create_gallery(vectors).search(probe)
    assert match.entry.person_id <= entry_count
    assert match.score >= threshold(models.tail, 0.001, len(vectors)) + 0.1


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_scores_depend_on_the_list_and_not_on_the_order_of_changes(create_gallery, seed):
    vectors = create_similar(create_vectors(0, 1)[0], 0.3, seed, 701)
    changed = create_gallery(vectors[:700])
    changed.search(vectors[700])
    order = np.random.default_rng(seed).permutation(600).tolist()
    changed.update([Entry("", vectors[index], index + 1) for index in order], range(601, 701))
    expected, actual = (g.search(vectors[700], 5) for g in (create_gallery(vectors[:600]), changed))
    assert [match.score for match in actual] == [match.score for match in expected]
    assert all(match.margin > 0.05 for match in actual)


def test_list_offset_comes_from_the_searched_lists_only(create_gallery):
    studio = create_similar(create_vectors(0, 1)[0], 0.4, 1, 51)
    gallery = create_gallery(create_vectors(2, 5000))
    gallery.update([Entry(str(i), v, None, "Barred") for i, v in enumerate(studio[:50])], [])
    assert gallery.search(studio[50], lists=["barred"])[0].margin > 0.15


def test_track_template_does_not_fuse_two_people_of_a_dense_group():
    first = create_vectors(0, 1)[0]
    second = create_similar(first, 0.45, 1, 1)[0]

    def create_look(vector, cohort_offset):
        return Look(None, None, None, 1.0, False, vector, vector, cohort_offset)

    assert Template(create_look(first, 0)).agrees(create_look(second, 0))
    assert not Template(create_look(first, 0.15)).agrees(create_look(second, 0.15))


@pytest.fixture(scope="module")
def dense_vectors(models):
    """Two people near the cohort's densest centroid, then a second photo of the first."""
    centroids = models.embedder.card.create_cohort().centroids
    densest = unit(centroids[np.linalg.norm(centroids, axis=1).argmax()])
    first, second = create_similar(densest, 0.65, 0, 2)
    assert first @ second > 0.35
    return first, second, create_similar(first, 0.97, 1, 1)[0]


def test_namesakes_of_a_dense_group_are_not_merged(models, dense_vectors):
    first, second, first_again = dense_vectors
    resolver, namesakes = IdentityResolver(FaceMatcher.from_card(models.embedder.card)), []
    for index, vector in enumerate((first, second, first_again)):
        resolver.assign(EnrollmentRequest("Al", {}, str(index), vector), namesakes, "namesake")
    assert [identity.digests for identity in namesakes] == [{"0", "2"}, {"1"}]


def test_another_person_of_a_dense_group_on_a_listed_track_is_redacted(models, dense_vectors):
    first, second, first_again = (SimpleNamespace(vector=vector) for vector in dense_vectors)
    cohort, sighting = (
        models.embedder.card.create_cohort(),
        SimpleNamespace(entry=first, look=first),
    )
    assert _is_same_person(cohort, first_again, sighting)
    assert not _is_same_person(cohort, second, sighting)


def test_verify_and_identify_give_the_same_score(listed, photos, faces):
    (face,) = listed.identify(faces.driver)[0].faces
    candidate = face.candidates[0]
    verification = listed.verify(faces.driver, photos / f"{candidate.person}.jpg")
    assert verification.score == pytest.approx(candidate.score, abs=0.02)


def test_card_without_a_cohort_still_matches_and_warns(tmp_path, photos, caplog):
    card = json.loads((BUILT_IN / "sface.json").read_text())
    cohort = card.pop("cohort")
    (path := tmp_path / "card.json").write_text(json.dumps(card))
    with Sightlist(tmp_path / "data", embedder=path) as sightlist:
        assert sightlist.verify(photos / "Grace.jpg", photos / "Grace.jpg").score == 1
    assert "has no `cohort`" in caplog.text
    path.write_text(json.dumps(card | {"cohort": cohort | {"weights": [1]}}))
    with (
        Sightlist(tmp_path / "data", embedder=path) as sightlist,
        pytest.raises(ModelError, match="one centroid of 128 values for each weight"),
    ):
        sightlist.verify(photos / "Grace.jpg", photos / "Grace.jpg")


@pytest.mark.datasets
@pytest.mark.parametrize("label", ["Aged 3 to 9", "East Asian", "One studio", "Dark glasses"])
def test_rate_holds_within_a_group(listed, label):
    lab = Lab(listed, None)
    if label == "Dark glasses":
        paths = [photos[0] for photos in lab.people.values()][:120]
        images = [groups.draw_occlusion(lab, path, degrade.draw_glasses) for path in paths]
    else:
        images = groups.list_groups()[label][:140]
    vectors = list(groups.embed_images(lab, images).values())
    for list_size in (5, 50):
        named_count, _, search_count = groups.count_false_alerts(lab, vectors, list_size, 20)
        assert named_count / search_count <= 0.03


@pytest.mark.datasets
def test_enrollment_and_audit_report_poorly_separated_faces(empty, photos, tmp_path):
    labels = datasets.read_fairface_labels("test")
    (directory := tmp_path / "infants").mkdir()
    for path in [path for path, row in labels.items() if row["age"] == "0-2"][:8]:
        shutil.copy(path, directory)
    results = [r for r in empty.enroll(directory, photos) if r.status == "enrolled"]
    reported = {result.name for result in results if result.poorly_separated}
    assert len(reported) >= 5
    assert not reported & {"Grace", "Eileen"}
    assert {d.person for d in empty.audit() if d.kind == "poorly_separated"} == reported
