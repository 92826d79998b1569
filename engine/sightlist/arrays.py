"""Names for the array types that cross module boundaries."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Image = NDArray[np.uint8]
"""BGR, `[height, width, 3]`."""

type Floats = NDArray[np.floating[Any]]

type Points = list[tuple[float, float]]


class Box(NamedTuple):
    """A rectangle in the source's pixels."""

    x: float
    y: float
    w: float
    h: float

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def size(self) -> float:
        """The shorter side: a face's width, whichever way the camera is turned."""
        return min(self.w, self.h)

    def clipped(self, width: int, height: int) -> "Box":
        left, top = min(max(self.x, 0.0), width), min(max(self.y, 0.0), height)
        right, bottom = min(self.x + self.w, width), min(self.y + self.h, height)
        return Box(left, top, max(right - left, 0.0), max(bottom - top, 0.0))

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x * across, self.y * down, self.w * across, self.h * down)

    def rounded(self) -> "Box":
        return Box(*(round(float(value), 1) for value in self))
