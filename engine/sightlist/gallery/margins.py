"""The running mean of a camera's faces, and the margin that is subtracted from a cosine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sightlist.arrays import Floats
from sightlist_calibration.tail import ImpostorTail
from sightlist_calibration.vectors import unit

SAME_PERSON = 0.45
_HIGH_OFFSET_DEVIATIONS = 1.5
_MOST_SHARED = 0.12
_PRIOR_TRACKS = 10
_MEMORY_TRACKS = 2000


class Grade(NamedTuple):
    """Of a template's pictures."""

    quality: float = 1.0
    """Of the best, from 0 to 1."""
    grey: float = 0.0
    """The share that has no colour, as in infrared."""

    @property
    def night(self) -> bool:
        return self.grey > 0.5


@dataclass
class Crowd:
    """The running mean of the faces that pass one camera, by day or by night."""

    mean: Floats | None = None
    tracks: int = 0
    stretch: float = 1.0
    """From calibration: how much wider than the card's its scores spread, margins and all."""

    def add(self, vector: Floats) -> None:
        """Someone who passes again and again must not become the mean, and hide their own entry."""
        if self.mean is not None and unit(self.mean) @ vector >= SAME_PERSON:
            return
        self.tracks += 1
        before = np.zeros_like(vector) if self.mean is None else self.mean
        self.mean = before + (vector - before) / min(self.tracks, _MEMORY_TRACKS)


def compute_margin(offset_sum: float, entry_vector: Floats, crowd: Crowd | None) -> float:
    """The larger of two estimates of what a probe and an entry share apart from identity.

    One is `offset_sum`, of both vectors' offsets. The other is the entry's product with the mean
    of the camera's `crowd`, which covers the entries that were enrolled from that camera.
    """
    if not crowd or crowd.mean is None:
        return offset_sum
    confidence = crowd.tracks / (crowd.tracks + _PRIOR_TRACKS)
    return max(offset_sum, confidence * min(float(entry_vector @ crowd.mean), _MOST_SHARED))


def is_poorly_separated(cohort_offset: float, tail: ImpostorTail) -> bool:
    """Whether a face's offset is so high that its person will be missed far more than others."""
    return cohort_offset >= _HIGH_OFFSET_DEVIATIONS * tail.scale
