import numpy as np
import pytest

from benchmarks import classical
from sightlist_calibration.metrics import pair_accuracy


@pytest.mark.parametrize("name", list(classical.METHODS)[:4])
def test_a_baseline_tells_apart_people_whom_it_was_not_fitted_on(name):
    random, people = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    looks = random.uniform(60, 200, (60, 14, 14))[people] + random.normal(0, 8, (240, 14, 14))
    crops = looks.repeat(4, 1).repeat(4, 2).astype(np.uint8)
    kind, method = classical.METHODS[name]
    features = (classical.pixels if kind == "pixels" else classical.histograms)(crops)
    left = np.arange(160, 236, 4).repeat(2)
    right = left + np.tile([1, 4], 19)
    scores = method(features, people, people < 40, left, right)
    assert pair_accuracy(scores, people[left] == people[right], 2) > 0.85
