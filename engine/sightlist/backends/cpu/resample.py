"""Sample a view straight from a frame's planes. The whole frame is never converted."""

import math
from typing import cast

import av
import cv2
import numpy as np

from sightlist.arrays import Image
from sightlist.video.colour import Colour, to_bgr
from sightlist.video.frame import View, planes_of

_Row = list[float]
"""Of an affine matrix. Plain arithmetic is quicker than NumPy for six numbers."""
_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def resample(view: View) -> Image:
    pixels, size = view.frame.pixels, (view.width, view.height)
    xs, ys, _ = view.to_stored().tolist()
    if not isinstance(pixels, av.VideoFrame):
        return _warp(cast(Image, pixels), xs, ys, size, 0)
    luma, blue, red = planes_of(pixels)
    across, down = round(luma.shape[1] / blue.shape[1]), round(luma.shape[0] / blue.shape[0])
    chroma = _reduced(xs, across), _reduced(ys, down), size, 128
    planes = _warp(luma, xs, ys, size, 0), _warp(blue, *chroma), _warp(red, *chroma)
    return cast(Image, cv2.transform(cv2.merge(planes), to_bgr(Colour.of(pixels))))


def _warp(plane: Image, xs: _Row, ys: _Row, size: tuple[int, int], border: int) -> Image:
    """Bilinear sampling, after as many halvings of the part in view as it takes not to alias."""
    step = math.hypot(xs[0], ys[0])
    if step >= 2:
        factor = 1 << int(math.log2(step))
        (left, right), (top, bottom) = _span(xs, size, factor), _span(ys, size, factor)
        part = plane[top:bottom, left:right]
        if min(part.shape[:2]) >= factor:
            for _ in range(factor.bit_length() - 1):
                height, width = part.shape[0] // 2, part.shape[1] // 2
                even = part[: height * 2, : width * 2]
                part = cast(Image, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
            plane, xs, ys = part, _reduced(xs, factor, left), _reduced(ys, factor, top)
    matrix = np.array([xs, ys])
    return cast(Image, cv2.warpAffine(plane, matrix, size, flags=_FLAGS, borderValue=(border,)))


def _span(row: _Row, size: tuple[int, int], factor: int) -> tuple[int, int]:
    """The pixels that are in view along one axis, with a margin, in multiples of `factor`."""
    across, down, start = row[0] * size[0], row[1] * size[1], row[2]
    low, high = start + min(across, 0) + min(down, 0), start + max(across, 0) + max(down, 0)
    return max(int(low) // factor - 1, 0) * factor, max(int(high) // factor + 2, 0) * factor


def _reduced(row: _Row, factor: int, start: int = 0) -> _Row:
    """For a plane that begins at `start` and has one pixel for each `factor`."""
    return [row[0] / factor, row[1] / factor, (row[2] - start + 0.5) / factor - 0.5]
