"""Which pairs count as strangers when a threshold is measured, and where the cohort comes from."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from sightlist import InputError
from sightlist.exporting import measuring
from sightlist.exporting.augmentation import AUGMENTATIONS
from sightlist.exporting.score_statistics import EmbeddedImages, compute_pair_scores
from sightlist.pipeline.enrolment import Applicant
from sightlist_calibration.vectors import unit
from sightlist_export.card import EmbedderCard
from sightlist_export.progress import quietly


def strangers(dimensions):
    """Of 700 people, the first two of whom are one."""
    vectors = unit(np.random.default_rng(0).normal(size=(700, dimensions)))
    vectors[1] = vectors[0]
    return compute_pair_scores(vectors, np.arange(700))[0]


def test_a_weak_embedder_keeps_its_tail_and_loses_only_the_twin():
    scores = strangers(32)
    assert len(scores) == 700 * 699 // 2 - 1
    assert scores.max() > 0.65


def test_an_embedder_that_tells_nobody_apart_is_refused():
    with pytest.raises(InputError, match="look the same"):
        strangers(8)


@pytest.fixture
def fit_card(models, photos, monkeypatch):
    """Run `fit_embedder` with random embeddings in place of those of 1,300 people's photos."""

    def embed_images(_models, people, augment, _progress, _title):
        random = np.random.default_rng(len(people))
        numbers = np.repeat(np.arange(len(people)), [len(paths) for paths in people])
        identities = random.normal(size=(len(people), 128))
        embeddings = unit(identities[numbers] + 0.5 * random.normal(size=(len(numbers), 128)))
        shape = len(AUGMENTATIONS), 128
        augmented = {n: list(unit(random.normal(size=shape))) for n in range(100 * augment)}
        return EmbeddedImages([], embeddings, numbers, augmented)

    measure_recognizability = measuring.measure_recognizability
    monkeypatch.setattr(measuring, "embed_images", embed_images)
    monkeypatch.setattr(
        measuring,
        "measure_recognizability",
        lambda models, paths, progress: measure_recognizability(models, paths[:6], progress),
    )

    def fit(card, cohort_size=None, tpe=False):
        paths = sorted(photos.iterdir()) * (cohort_size or 0)
        files = [Applicant(path, "") for path in paths[:cohort_size]] if cohort_size else None
        people = [[Path()] * (2 if number < 200 else 1) for number in range(1300)]
        selected = replace(models, embedder=replace(models.embedder, card=card))
        fields = measuring.fit_embedder(selected, people, files, tpe, quietly).card_fields
        return EmbedderCard.model_validate_json(card.model_copy(update=fields).to_json())

    return fit


def test_cohort_photos_replace_the_cohort_and_the_classifier(fit_card, models):
    original = models.embedder.card
    card = fit_card(original, cohort_size=700)
    assert card.cohort.centroids != original.cohort.centroids
    assert not card.cohort.is_of_labeled_people
    assert card.recognizability not in (None, original.recognizability)
    with pytest.raises(InputError, match="--cohort takes 650 photos or more; there are 10"):
        fit_card(original, cohort_size=10)


def test_diverse_cohort_is_kept_without_cohort_photos(fit_card, models):
    original = models.embedder.card
    card = fit_card(original)
    assert card.cohort.centroids == original.cohort.centroids
    assert card.mean_embedding == original.mean_embedding
    assert card.impostor_tail != original.impostor_tail


def test_diverse_cohort_is_kept_through_repeated_tpe(fit_card, models, monkeypatch):
    monkeypatch.setattr(measuring, "fit_tpe", partial(measuring.fit_tpe, steps=5))
    card = original = models.embedder.card
    centroids = original.create_cohort().centroids
    dense_embedding = centroids[np.linalg.norm(centroids, axis=1).argmax()] + original.space().mean
    for _ in range(2):
        card = fit_card(card, tpe=True)
        assert card.create_cohort().compute_offsets(card.space().apply(dense_embedding)) > 0.3


def test_cohort_of_labeled_people_is_replaced_with_a_warning(fit_card, models, caplog):
    card = fit_card(models.embedder.card.model_copy(update={"cohort": None}))
    assert fit_card(card).cohort.is_of_labeled_people
    assert caplog.text.count("Without --cohort") == 2
