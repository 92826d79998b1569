import numpy as np
import pytest

from sightlist_calibration.cohort import (
    MIN_CLUSTER_SIZE,
    Condition,
    EmptyCohort,
    JointCohort,
    cluster_vectors,
    fit_cohort,
    project_cohort,
    refit_cohort,
)
from sightlist_calibration.vectors import unit

GROUP_DIRECTION = np.eye(128)[0]


def create_vectors(seed, count, group_shift=0.0):
    """Different people. A shift of 0.5 gives a group whose mean impostor cosine is 0.2."""
    noise = unit(np.random.default_rng(seed).standard_normal((count, 128)))
    return unit(noise + group_shift * GROUP_DIRECTION)


@pytest.fixture(scope="module")
def cohort():
    vectors = np.concatenate([create_vectors(0, 900), create_vectors(1, 300, 0.5)])
    return fit_cohort(
        [Condition(vectors, np.full(len(vectors), -1))], create_vectors(2, 500), np.arange(500)
    )[0]


@pytest.mark.parametrize("count", [20, 49, 333])
def test_every_cluster_has_the_minimum_size(count):
    assert np.bincount(cluster_vectors(create_vectors(count, count))).min() >= MIN_CLUSTER_SIZE


def test_offsets_cancel_the_higher_scores_within_a_dense_group(cohort):
    dense, typical = create_vectors(3, 300, 0.5), create_vectors(4, 300)
    assert (dense[:150] @ dense[150:].T).mean() == pytest.approx(0.2, abs=0.02)
    assert 0.2 <= 2 * cohort.compute_offsets(dense).mean() <= 0.3
    assert (
        0 <= cohort.compute_offsets(typical).min() <= cohort.compute_offsets(typical).mean() < 0.01
    )


def test_reference_offsets_leave_the_person_out_of_the_cohort():
    vectors, people = create_vectors(5, 800), np.arange(800)
    cohort, offsets = fit_cohort([Condition(vectors, people)], vectors, people)
    unseen_mean = cohort.compute_offsets(create_vectors(6, 800)).mean()
    assert offsets.mean() == pytest.approx(unseen_mean, abs=0.002)
    assert cohort.compute_offsets(vectors).mean() > unseen_mean + 0.005


def test_projected_cohort_matches_one_fitted_after_the_projection(cohort):
    projection = 3 * np.diag([1.3, *[1] * 127])[:, :100]
    members = np.concatenate([create_vectors(0, 900), create_vectors(1, 300, 0.5)])
    reference, people = create_vectors(2, 500), np.arange(500)
    condition = Condition(unit(members @ projection), np.full(len(members), -1))
    expected, _ = fit_cohort([condition], unit(reference @ projection), people)
    projected = project_cohort(cohort, projection, reference)
    actual, _ = refit_cohort(projected, unit(reference @ projection), people)
    dense = unit(create_vectors(3, 300, 0.5) @ projection)
    expected_mean = expected.compute_offsets(dense).mean()
    assert expected_mean > 0.1
    assert actual.compute_offsets(dense).mean() == pytest.approx(expected_mean, abs=0.02)


def test_joint_offset_is_the_mean_of_the_members(cohort):
    vectors = create_vectors(7, 5, 0.5)
    joint_vectors = unit(np.concatenate([vectors, vectors[:, :64]], axis=1))
    joint = JointCohort([cohort, EmptyCohort()], [128, 64])
    expected = cohort.compute_offsets(vectors) / 2
    assert joint.compute_offsets(joint_vectors) == pytest.approx(expected, abs=1e-5)
    assert joint.compute_offsets(joint_vectors[0]) == pytest.approx(expected[0], abs=1e-5)
