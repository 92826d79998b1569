"""A track's looks, fused."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightlist.arrays import Box, Floats
from sightlist.backends.base import Crop
from sightlist.video.samples import Moment
from sightlist_calibration.vectors import unit

SIZE = 5
AGREEMENT = 0.3
"""The score below which two looks are taken for different people."""
_HALF_LIFE = 4.0


@dataclass(frozen=True, slots=True)
class Look:
    """One face in one frame, aligned and embedded."""

    box: Box
    moment: Moment
    crop: Crop
    quality: float
    grey: bool
    embedding: Floats
    """The network's output at length 1, as the store keeps it."""
    vector: Floats
    """The embedding in the model's space, at length 1, as it is compared."""
    cohort_offset: float = 0.0


def fuse(vectors: Sequence[Floats], weights: Sequence[float] | None = None) -> Floats:
    return unit(np.dot(np.maximum(weights, 1e-3), vectors) if weights else np.sum(vectors, axis=0))


def fuse_looks(looks: Sequence[Look]) -> Floats:
    return fuse([look.vector for look in looks], [look.quality for look in looks])


class Template:
    """The best few recent looks of one person. The newest is always among them, last."""

    def __init__(self, look: Look) -> None:
        self.looks = [look]
        self.vector = look.vector
        self.tests = 1
        """How many looks it has had, each of which leads to a search."""

    def compute_score(self, look: Look) -> float:
        """The cohort-normalized score. The template's offset is the mean of its looks' offsets."""
        offset = sum(own.cohort_offset for own in self.looks) / len(self.looks)
        return float(self.vector @ look.vector) - offset - look.cohort_offset

    def agrees(self, look: Look) -> bool:
        return self.compute_score(look) >= AGREEMENT

    def add(self, look: Look) -> None:
        def worth(old: Look) -> float:
            return float(
                old.quality * 0.5 ** ((look.moment.offset - old.moment.offset) / _HALF_LIFE)
            )

        self.looks = [*sorted(self.looks, key=worth, reverse=True)[: SIZE - 1], look]
        self.vector, self.tests = fuse_looks(self.looks), self.tests + 1
