"""Remove identifying detail from an image, except in the face boxes that the caller allows.

The redaction does not depend on face detection: a face that the detector missed is removed too.
"""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from sightlist.arrays import Box, Image

# Sizes are of the shorter side. The median kernel (22% of it) removes the eyes, nose and mouth of a
# face that fills the frame, and keeps the outlines of large shapes.
_COLOR_SIZE, _MEDIAN_KERNEL_SIZE = 96, 21
_LINE_DETECTION_SIZE = 192
_MIN_LINE_LENGTH = 0.15 * _LINE_DETECTION_SIZE  # door frames and walls are longer than eyebrows
_LINE_COLOR = (190, 190, 190)
_MAX_ASPECT_RATIO = 4  # a wider image is reduced further, which bounds the work
_HIDDEN_FACE_SCALE = 1.25
_SNAPSHOT_HEAD_BOX = Box(0.07, -0.04, 0.86, 1.12)  # in fractions of an aligned crop
_SNAPSHOT_BACKGROUND_SIZE = 4


def redact_frame(image: Image, visible_faces: Sequence[Box], hidden_faces: Sequence[Box]) -> Image:
    """Return a copy of `image` that is reduced to flat color regions and long straight lines.

    The original pixels remain only in the ellipses inscribed in `visible_faces`, and not where an
    ellipse around one of `hidden_faces` overlaps them. Boxes are in the pixels of `image`.
    """
    height, width, _ = image.shape
    hidden_boxes = [_expand_box(box, _HIDDEN_FACE_SCALE) for box in hidden_faces]
    reduced = _resize_shorter_side(image, _LINE_DETECTION_SIZE)
    scale = reduced.shape[1] / width, reduced.shape[0] / height
    for box in hidden_boxes:
        _fill_with_mean_color(reduced, box.scaled(*scale))
    colors = cv2.medianBlur(_resize_shorter_side(reduced, _COLOR_SIZE), _MEDIAN_KERNEL_SIZE)
    output = cast(Image, cv2.resize(colors, (width, height), interpolation=cv2.INTER_LINEAR))
    lines = (_detect_long_lines(reduced) / scale).round().astype(np.int32)
    cv2.polylines(output, list(lines), False, _LINE_COLOR, 1, cv2.LINE_AA)
    _copy_faces(image, output, visible_faces, hidden_boxes)
    return output


def redact_snapshot(crop: Image) -> Image:
    """Return a copy of an aligned face crop without its corners, which can show other people."""
    height, width, _ = crop.shape
    background = _resize_shorter_side(crop, _SNAPSHOT_BACKGROUND_SIZE)
    output = cast(Image, cv2.resize(background, (width, height), interpolation=cv2.INTER_LINEAR))
    _copy_faces(crop, output, [_SNAPSHOT_HEAD_BOX.scaled(width, height)], [])
    return output


def _resize_shorter_side(image: Image, size: int) -> Image:
    height, width, _ = image.shape
    scale = min(size / min(height, width), size * _MAX_ASPECT_RATIO / max(height, width))
    output_size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cast(Image, cv2.resize(image, output_size, interpolation=cv2.INTER_AREA))


def _detect_long_lines(image: Image) -> np.ndarray[tuple[int, ...], np.dtype[np.float32]]:
    """Return end points, `[line_count, 2, 2]`."""
    segments = cv2.createLineSegmentDetector().detect(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0]
    lines = np.array([] if segments is None else segments, np.float32).reshape(-1, 2, 2)
    return lines.compress(np.hypot(*(lines[:, 0] - lines[:, 1]).T) >= _MIN_LINE_LENGTH, axis=0)


def _fill_with_mean_color(image: Image, box: Box) -> None:
    mask = np.zeros(image.shape[:2], np.uint8)
    _draw_ellipse(mask, box, (1,))
    _draw_ellipse(image, box, cv2.mean(image, mask))


def _copy_faces(
    source: Image, target: Image, visible_boxes: Sequence[Box], hidden_boxes: Sequence[Box]
) -> None:
    if not visible_boxes:
        return
    mask = np.zeros(source.shape[:2], np.uint8)
    for boxes, value in ((visible_boxes, 1), (hidden_boxes, 0)):
        for box in boxes:
            _draw_ellipse(mask, box, (value,))
    cv2.copyTo(source, mask, target)


def _draw_ellipse(image: Image, box: Box, color: Sequence[float]) -> None:
    cv2.ellipse(image, (box.centre, (box.w, box.h), 0), color, cv2.FILLED)


def _expand_box(box: Box, scale: float) -> Box:
    (x, y), width, height = box.centre, box.w * scale, box.h * scale
    return Box(x - width / 2, y - height / 2, width, height)
