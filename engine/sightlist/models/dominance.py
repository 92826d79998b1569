"""Which face a photo or clip is of."""

import math
from collections.abc import Sequence

from sightlist.arrays import Box
from sightlist.errors import UnusableFaceError

_CLEAR_LEAD = 1.8


def prominence(box: Box, width: int, height: int, largest: float) -> float:
    """Visible area, discounted away from the centre.

    The discount is steep in a portrait, where the `largest` face fills much of the picture, and
    slight in a group photo, where standing in the middle means little.
    """
    inside = box.clipped(width, height)
    x, y = box.centre
    distance = math.hypot(x / width - 0.5, y / height - 0.5)
    return inside.w * inside.h * math.exp(-25 * largest / max(width, height) * distance**2)


def prominences(boxes: Sequence[Box], width: int, height: int) -> list[float]:
    largest = max(box.h for box in boxes)
    return [prominence(box, width, height, largest) for box in boxes]


def dominant_box(boxes: Sequence[Box], width: int, height: int) -> int:
    return dominant(prominences(boxes, width, height))


def dominant(weights: Sequence[float]) -> int:
    """The index of the face that clearly leads."""
    first, *others = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
    if others and weights[first] < _CLEAR_LEAD * weights[others[0]]:
        raise UnusableFaceError(
            f"it shows {len(weights)} faces and none dominates; crop it to one person"
        )
    return first
