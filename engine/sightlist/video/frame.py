"""Frames, and views of them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from sightlist.arrays import Floats, Image

if TYPE_CHECKING:
    import av

_TURNS = {0: (1, 0), 90: (0, 1), 180: (-1, 0), 270: (0, -1)}


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture. Only a backend looks at its `pixels`, which may be anywhere and in any format.

    Sizes and coordinates are those of the picture as a player shows it: the stored pixels turned
    clockwise by `turn` degrees, then stretched across and down until they are square.
    """

    pixels: object
    width: int
    height: int
    turn: int = 0
    stretch: tuple[float, float] = (1, 1)
    copies: dict[object, object] = field(default_factory=dict, compare=False, repr=False)
    """Where a backend keeps its own copy of the pixels, for as long as the frame lives."""

    @classmethod
    def of_image(cls, image: Image) -> "Frame":
        return cls(image, image.shape[1], image.shape[0])


@dataclass(frozen=True, slots=True)
class View:
    """A picture of `width` by `height` to be sampled from a frame; black outside the frame.

    `matrix` (3x3, affine) takes the view's pixels to the frame's. One type thus describes a
    reduced frame, a zone, a turned camera and an aligned face.
    """

    frame: Frame
    matrix: Floats
    width: int
    height: int

    @classmethod
    def whole(cls, frame: Frame) -> "View":
        return cls(frame, np.eye(3), frame.width, frame.height)

    def mirrored(self) -> "View":
        flip = np.array([[-1, 0, self.width - 1], [0, 1, 0], [0, 0, 1]])
        return View(self.frame, self.matrix @ flip, self.width, self.height)

    def to_stored(self) -> Floats:
        """The matrix from this view to the frame's pixels as they are stored."""
        frame, matrix, (across, down) = self.frame, self.matrix, self.frame.stretch
        if across != down:
            shifts = [0.5 / across - 0.5, 0.5 / down - 0.5]
            matrix = np.diag([1 / across, 1 / down, 1]) @ matrix
            matrix[:2, 2] += shifts
        if not frame.turn:
            return matrix
        return unturn(frame.turn, round(frame.width / across), round(frame.height / down)) @ matrix


def planes_of(picture: "av.VideoFrame") -> list[Image]:
    """Of 8-bit planar video, without a copy."""
    return [
        np.ndarray((p.height, p.width), np.uint8, memoryview(p), strides=(p.line_size, 1))
        for p in picture.planes
    ]


def unturn(turn: int, width: float, height: float) -> Floats:
    """From a picture of this size back to what it was before a clockwise turn."""
    cos, sin = _TURNS[turn]
    right, bottom = width - 1, height - 1
    x = max(-cos * right, 0) + max(-sin * bottom, 0)
    y = max(sin * right, 0) + max(-cos * bottom, 0)
    return np.array([[cos, sin, x], [-sin, cos, y], [0, 0, 1]], np.float64)


def zoom(step: float, x: float = 0, y: float = 0) -> Floats:
    """From a picture whose pixels cover `step` pixels each and which starts at `x, y`."""
    shift = (step - 1) / 2
    return np.array([[step, 0, x + shift], [0, step, y + shift], [0, 0, 1]], np.float64)
