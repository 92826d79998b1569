"""The classifier that separates faces from non-faces."""

import numpy as np
import pytest

from sightlist_calibration.recognizability import RecognizabilityClassifier, fit_classifier
from sightlist_calibration.vectors import unit


def sample_outputs(seed, shift, norm, norm_deviation=1.0):
    random = np.random.default_rng(seed)
    directions = unit(random.normal(size=(1000, 32)) + shift * np.eye(32)[0])
    return directions * random.normal(norm, norm_deviation, (1000, 1))


@pytest.mark.parametrize("norm_deviation", [1, 0], ids=["raw", "normalized by the graph"])
def test_classifier_separates_held_out_outputs(norm_deviation):
    def sample_classes(seed):
        return (
            sample_outputs(seed, 0, 10, norm_deviation),
            sample_outputs(seed + 1, 7, 10 - 3 * norm_deviation, norm_deviation),
        )

    classifier = fit_classifier(*sample_classes(0))
    face_outputs, non_face_outputs = sample_classes(2)
    assert (classifier.compute_scores(face_outputs) < 0).mean() < 0.04
    assert (classifier.compute_scores(non_face_outputs) < 0).mean() > 0.97


def test_indistinguishable_classes_reject_few_faces():
    classifier = fit_classifier(sample_outputs(0, 0, 10), sample_outputs(1, 0, 10))
    assert (classifier.compute_scores(sample_outputs(2, 0, 10)) < 0).mean() < 0.05


def test_score_of_a_normalized_embedding_is_an_upper_bound():
    classifier = fit_classifier(sample_outputs(0, 0, 10), sample_outputs(1, 7, 7))
    outputs = sample_outputs(2, 3, 10, norm_deviation=3)
    upper_bounds = classifier.compute_scores(unit(outputs), has_norm=False)
    gaps = upper_bounds - classifier.compute_scores(outputs)
    assert (gaps.min(), gaps.max()) == pytest.approx((0, 1.5), abs=1e-4)


def test_empty_norm_range_is_refused():
    with pytest.raises(ValueError, match="low_norm=9 < high_norm=9"):
        RecognizabilityClassifier((1.0,), 0, 9, 9)
