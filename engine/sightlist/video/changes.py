"""Where a picture has changed since the detector last saw it."""

import math
from typing import Any, NamedTuple, cast

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Floats, Image
from sightlist.video.frame import Frame, planes_of, zoom

_CELLS_A_FACE = 4  # at least, across the smallest
_SURROUNDINGS, _PATCH = (7, 7), (3, 3)  # cells
_NOISE = (2 + np.arange(256) // 64).astype(np.uint8)  # by brightness: dim faces have less contrast


class Thumbnail(NamedTuple):
    """A frame's brightness, turned as it is stored."""

    cells: NDArray[np.uint8]
    to_stored: Floats


def thumbnail(frame: Frame, min_face: float) -> Thumbnail | None:
    """None for a frame on a GPU, where fetching one would cost the host more than a scan."""
    if isinstance(picture := frame.pixels, av.VideoFrame):
        plane = planes_of(picture)[0]
    elif isinstance(picture, np.ndarray):
        plane = picture[..., 1]
    else:
        return None
    side = 1 << max(int(math.log2(min_face / max(frame.stretch) / _CELLS_A_FACE)), 1)
    height, width = plane.shape[0] // side, plane.shape[1] // side
    if not height or not width:
        return None
    # Eight pixels of a cell are as steady as all of them, and a third of the work.
    part = plane[side // 4 : height * side : side // 2, : width * side]
    half = cv2.resize(part, (width * side // 2, height))
    return Thumbnail(cast(Image, cv2.resize(half, (width, height))), zoom(side))


class Changes:
    """Each cell is compared with its state at its last search, so slow changes add up."""

    def __init__(self, first: Thumbnail) -> None:
        self._seen = first.cells.copy()

    def mask(self, latest: Thumbnail) -> Any:
        """A mask of the cells that have changed, or None."""
        difference = cv2.subtract(latest.cells, self._seen, dtype=cv2.CV_16S)
        # Light and shadow change smoothly, and a face brings detail.
        detail = cv2.convertScaleAbs(cv2.absdiff(difference, cv2.blur(difference, _SURROUNDINGS)))
        changed = cv2.compare(cv2.blur(detail, _PATCH), cv2.LUT(self._seen, _NOISE), cv2.CMP_GT)
        return changed if cv2.countNonZero(changed) else None

    def take(self, latest: Thumbnail) -> NDArray[Any] | None:
        """The places `[n, 2]` that have changed, in stored pixels. They now count as searched."""
        if (changed := self.mask(latest)) is None:
            return None
        changed = cv2.dilate(changed, np.ones(_PATCH, np.uint8))
        cv2.copyTo(latest.cells, changed, self._seen)
        cells = cv2.findNonZero(changed).reshape(-1, 1, 2).astype(np.float32)
        return cv2.transform(cells, latest.to_stored[:2]).reshape(-1, 2)
