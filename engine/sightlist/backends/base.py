"""The one seam between Sightlist and the hardware."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Floats, Image
from sightlist.video.frame import View
from sightlist_export.cuda import Gpu


@dataclass(frozen=True, slots=True)
class Search:
    """Where to run the detector, and the lowest score worth reporting."""

    view: View
    min_score: float
    close_up: bool = False
    """It is of one face, for the model that places landmarks."""
    recurs: bool = False
    """Many more will have its size."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """The anchors that passed: their indices `[n]`, scores `[n]` and raw offsets `[n, 14]`."""

    anchors: NDArray[np.intp]
    scores: Floats
    offsets: Floats

    @classmethod
    def above(cls, min_score: float, scores: Floats, offsets: Floats) -> "Candidates":
        anchors = np.flatnonzero(scores >= min_score)
        return cls(anchors, scores[anchors], offsets[anchors])


@dataclass(frozen=True, slots=True)
class Crop:
    """An aligned face. It owns its `pixels`, which only the backend reads, and holds no frame."""

    pixels: object
    sharpness: float
    """In the middle half of the grey crop, the Laplacian's deviation over the pixels' own."""
    colour: float
    """There too, the mean of |B - G| + |G - R|."""


class Backend(Protocol):
    """Pixel work, in batches. Each call returns at once, and its future keeps the batch's order.

    A batch may mix cameras and sizes, and no result may depend on its batch-mates.
    """

    description: str
    gpu: Gpu | None
    """Where frames should be decoded and the list searched, if not on the host."""
    batch_size: int
    """The most items in one call."""
    depth: int
    """How many calls of one kind should be in flight to keep the hardware busy."""
    interval: float
    """The least seconds between calls of one kind. Where a call is dear, that makes fewer."""

    def warm_up(self) -> None:
        """Load everything now that would otherwise be loaded on first use."""

    def detect(self, searches: Sequence[Search]) -> Future[list[Candidates]]: ...

    def crop(self, views: Sequence[View]) -> Future[list[Crop]]: ...

    def embed(self, crops: Sequence[Crop]) -> Future[list[Floats]]:
        """The network's raw output for each crop."""

    def download(self, items: Sequence[Crop | View]) -> Future[list[Image]]: ...

    def close(self) -> None: ...
