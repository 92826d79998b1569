"""Score normalization against the list itself, for what its photos share and the cohort lacks.

One studio, one uniform or one camera raises the scores between all of a list's people.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from sightlist_calibration.cohort import OffsetModel, compute_score_matrix
from sightlist_calibration.tail import ImpostorTail
from sightlist_calibration.vectors import Floats

MAX_SAMPLE_SIZE = 512
_DUPLICATE_RATE = 1e-5  # two vectors are one person's if impostors reach their score this rarely
_MAX_DUPLICATE_SHIFT_DEVIATIONS = 2  # a higher median score indicates one person, not one studio
_SKIPPED_RANK_COUNT = 2  # the person's own entry, and a relative
_MIN_RANK_COUNT = 6
_RANK_FRACTION = 0.05
_TOLERANCE_DEVIATIONS = 0.13  # an excess this small is mostly sampling noise
_MAX_OFFSET_PER_PERSON = 0.004  # a short list cannot tell a shared studio from one family


class ListReference:
    """A vector's offset is its cohort offset plus its excess over the list.

    The excess is its mean cohort-normalized score against the nearest 5% of `sample` (at least 6,
    after the best 2), less the mean that `tail` expects at those ranks.
    """

    def __init__(self, sample: Floats, cohort: OffsetModel, tail: ImpostorTail) -> None:
        """`sample` is `[count, dimensions]`: unit templates. A repeated person counts once."""
        self._cohort = cohort
        self._sample = sample[~_find_duplicates(compute_score_matrix(cohort, sample), tail)]
        self._sample_offsets = cohort.compute_offsets(self._sample)
        size = len(self._sample)
        rank_count = max(_MIN_RANK_COUNT, int(size * _RANK_FRACTION))
        ranks = np.arange(_SKIPPED_RANK_COUNT, min(_SKIPPED_RANK_COUNT + rank_count, size))
        self._columns = size - 1 - ranks
        # Blom's approximation of the expected order statistics of a normal sample.
        deviates = [-NormalDist().inv_cdf((rank + 0.625) / (size + 0.25)) for rank in ranks]
        mean_deviate = sum(deviates) / max(len(ranks), 1) + _TOLERANCE_DEVIATIONS
        self._expected_mean = tail.location + tail.scale * mean_deviate
        self._max_excess = _MAX_OFFSET_PER_PERSON * size

    def compute_offsets(self, vectors: Floats) -> Floats:
        """From unit vectors `[..., dimensions]` to offsets `[...]`, which are never negative."""
        offsets = self._cohort.compute_offsets(vectors)
        if not len(self._columns):
            return offsets
        nearest = np.sort(vectors @ self._sample.T - self._sample_offsets)[..., self._columns]
        excess = nearest.sum(axis=-1) / len(self._columns) - offsets - self._expected_mean
        return np.asarray(offsets + excess.clip(0, self._max_excess))


def _find_duplicates(scores: Floats, tail: ImpostorTail) -> NDArray[np.bool_]:
    """Whether each row of the square `scores` is of the same person as an earlier row.

    The threshold rises with a median score more than one deviation above the tail's location.
    Otherwise a strong shared condition would reduce the sample to a few people.
    """
    pair_scores = scores[np.tri(len(scores), k=-1, dtype=bool)]
    median = float(np.median(pair_scores)) if len(pair_scores) else tail.location
    shift = np.clip((median - tail.location) / tail.scale - 1, 0, _MAX_DUPLICATE_SHIFT_DEVIATIONS)
    min_score = tail.threshold(_DUPLICATE_RATE) + tail.scale * float(shift)
    return np.asarray(np.tril(scores >= min_score, -1).any(axis=1))
