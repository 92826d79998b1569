"""The parts of a scan that are worth running, in blocks of the detector's coarsest stride."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Box
from sightlist.models.detection import STRIDE
from sightlist.video.frame import View, zoom

_OVERHEAD = 100  # blocks that cost as much as one more run of the detector at a new size
_AROUND = np.ones((3, 3), np.uint8)


class Regions:
    def __init__(self, view: View, places: NDArray[Any]) -> None:
        """The blocks of `view` that hold any of the `places`, which are in stored pixels."""
        self._view, to_blocks = view, zoom(1 / STRIDE)
        self._from_frame = (to_blocks @ np.linalg.inv(view.matrix))[:2].tolist()
        from_stored = to_blocks @ np.linalg.inv(view.to_stored())
        # What lies outside the view falls on a border, which is then cut off.
        rows, columns = view.height // STRIDE, view.width // STRIDE
        x, y = np.rint(cv2.transform(places[:, None], from_stored[:2])[:, 0].T).astype(np.intp) + 1
        bordered = np.zeros((rows + 2, columns + 2), np.uint8)
        bordered[y.clip(0, rows + 1), x.clip(0, columns + 1)] = 1
        self._blocks = bordered[1:-1, 1:-1].copy()

    def __bool__(self) -> bool:
        return bool(self._blocks.any())

    def touch(self, box: Box) -> bool:
        return bool(self._under(box).any())

    def add(self, box: Box) -> None:
        self._under(box)[:] = 1

    def views(self) -> list[View] | None:
        """Rectangles that hold the blocks and a margin. None if the whole view is no dearer.

        They lie on the whole view's grid, so only a face's surroundings differ for the detector.
        """
        view = self._view
        parts = cv2.connectedComponentsWithStats(cv2.dilate(self._blocks, _AROUND))[2][1:, :4]
        rectangles = parts.tolist()
        if sum(w * h + _OVERHEAD for _, _, w, h in rectangles) >= self._blocks.size:
            return None
        return [
            View(view.frame, view.matrix @ zoom(1, x * STRIDE, y * STRIDE), w * STRIDE, h * STRIDE)
            for x, y, w, h in rectangles
        ]

    def _under(self, box: Box) -> NDArray[np.uint8]:
        corners = (box.x, box.y), (box.x + box.w, box.y + box.h)
        (left, right), (top, bottom) = (
            sorted(math.floor(a * x + b * y + c + 0.5) for x, y in corners)
            for a, b, c in self._from_frame
        )
        return self._blocks[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
