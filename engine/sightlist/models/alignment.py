"""Five-point alignment to the ArcFace template."""

import numpy as np

from sightlist.arrays import Box, Points
from sightlist.video.frame import Frame, View

_TEMPLATE_SIZE = 112
TEMPLATE = (
    38.2946 + 51.6963j,
    73.5318 + 51.5014j,
    56.0252 + 71.7366j,
    41.5493 + 92.3655j,
    70.7299 + 92.2041j,
)
_CENTRE = sum(TEMPLATE) / len(TEMPLATE)
_BOX_CENTRE, _BOX_WIDTH = 56 + 60j, 78  # of a detector's box, on the template


def typical_landmarks(box: Box) -> Points:
    """Where an upright, frontal face in this box would have them."""
    points = [complex(*box.centre) + (p - _BOX_CENTRE) * box.size / _BOX_WIDTH for p in TEMPLATE]
    return [(point.real, point.imag) for point in points]


def aligned_view(frame: Frame, landmarks: Points, size: int) -> View:
    """The view in which `landmarks` lie closest to the template, by least squares.

    With points as complex numbers, a similarity transform is one product and one sum.
    """
    source, scale = [complex(x, y) for x, y in landmarks], size / _TEMPLATE_SIZE
    mean = sum(source) / len(source)
    spread = [point - mean for point in source]
    fit = sum(p.conjugate() * target for p, target in zip(spread, TEMPLATE, strict=True))
    factor = sum(abs(point) ** 2 for point in spread) / (scale * fit) if fit else 1
    shift = mean - factor * scale * _CENTRE
    matrix = [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    return View(frame, np.array([*matrix, [0, 0, 1]]), size, size)
