"""Where the detector looks, and what its anchors mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from sightlist.arrays import Box, Floats, Points
from sightlist.backends.base import Candidates
from sightlist.options import MIN_SCORE
from sightlist.video.frame import Frame, View, unturn, zoom
from sightlist_calibration.drift import overlaps
from sightlist_export.card import CLOSE_UP as CLOSE_UP
from sightlist_export.card import FaceCard

STRIDE = 32
"""Scans are multiples of it. A map of a larger stride ends in a part of a cell."""
_CLOSE_UP_FACE = 88
_OVERLAP = 0.3
_MOST_CANDIDATES = 10_000  # the best so many: the time grows with their square
_SAME = 0.5
_PART = 0.7
_HAS_PARTS = 100
_POINTS, _MIRRORED_POINTS = (4, 6, 8, 10, 12), (6, 4, 8, 12, 10)


@dataclass(frozen=True, slots=True)
class Face:
    """In the frame's pixels. The `landmarks` are eyes, nose, mouth corners, left to right.

    A detector that places none leaves them empty.
    """

    box: Box
    score: float
    landmarks: Points


def scan_view(frame: Frame, scale: float, area: Box | None = None, turn: int = 0) -> View:
    """`area` of the frame at `scale` or a little more, turned clockwise, padded to a stride."""
    x, y, width, height = area or (0, 0, frame.width, frame.height)
    if turn % 180:
        width, height = height, width
    columns, rows = (math.ceil(side * scale / STRIDE - 1e-9) * STRIDE for side in (width, height))
    if scale < 1:  # padding costs as much as picture, so fill it
        scale = min(columns / width, rows / height, 1)
    return View(frame, zoom(1, x, y) @ unturn(turn, width, height) @ zoom(1 / scale), columns, rows)


def close_up_view(frame: Frame, face: Face, turn: int = 0) -> View:
    """The face in the middle of a small view, at the size at which landmarks are best."""
    step = max(face.box.w, face.box.h) / _CLOSE_UP_FACE
    x, y = face.box.centre
    corner = step * CLOSE_UP / 2
    matrix = zoom(step, x - corner, y - corner) @ unturn(turn, CLOSE_UP, CLOSE_UP)
    return View(frame, matrix, CLOSE_UP, CLOSE_UP)


def decode(card: FaceCard, view: View, candidates: Candidates) -> list[Face]:
    """The faces among the candidates of a view, best first."""
    if not len(candidates.anchors):
        return []
    if len(candidates.anchors) > _MOST_CANDIDATES:
        best = candidates.scores.argpartition(-_MOST_CANDIDATES)[-_MOST_CANDIDATES:]
        candidates = Candidates(
            candidates.anchors[best], candidates.scores[best], candidates.offsets[best]
        )
    layouts = tuple((m.strides, m.anchors_per_cell, m.family) for m in card.members)
    cells = _cells(layouts, view.width, view.height).take(candidates.anchors, axis=0)
    corners, strides, offsets = cells[:, :2], cells[:, 2:3], candidates.offsets
    # SCRFD gives the distances to the four sides; the rest the centre and the size's logarithm.
    centred, first, second = cells[:, 3:4] > 0, offsets[:, :2], offsets[:, 2:4]
    sizes = np.where(centred, np.exp(second.clip(max=20)), (first + second).clip(0.01))
    starts = np.where(centred, first - 0.5 * sizes, -first)
    boxes = (np.concatenate([corners + starts, sizes], axis=1) * strides).tolist()
    scores = candidates.scores.tolist()
    kept = _suppress(boxes, scores)

    # Few are left, and plain arithmetic is quicker than NumPy for so few.
    (a, b, x0), (c, d, y0), _ = view.matrix.tolist()
    faces, columns = [], _POINTS if a * d > b * c else _MIRRORED_POINTS
    for index in kept:
        (x, y, w, h), (column, row, stride, _, placed) = boxes[index], cells[index].tolist()
        x, y, width, height = x + w / 2, y + h / 2, abs(a * w + b * h), abs(c * w + d * h)
        box = Box(a * x + b * y + x0 - width / 2, c * x + d * y + y0 - height / 2, width, height)
        values = offsets[index].tolist()
        points = [((column + values[k]) * stride, (row + values[k + 1]) * stride) for k in columns]
        landmarks = [(a * u + b * v + x0, c * u + d * v + y0) for u, v in points]
        faces.append(Face(box, scores[index], landmarks if placed else []))
    return faces


def distinct(faces: list[Face]) -> list[Face]:
    """The best of each that overlap, best first."""
    return [faces[i] for i in _suppress([f.box for f in faces], [f.score for f in faces])]


def merge(faces: list[Face]) -> list[Face]:
    """One of each face that several views found, best first, in the mean of their boxes.

    A view that is too fine for a face reports parts of it, which lie inside its box and score less.
    """
    boxes, scores = np.array([face.box for face in faces]), [face.score for face in faces]
    if not faces:
        return []
    order = boxes[:, 0].argsort()
    by_left, weights, merged = boxes[order], np.square(scores)[order], list[Face]()
    lefts, wholes = by_left[:, 0].copy(), list[Box]()
    for face in distinct(faces):
        if any(_is_part(face.box, whole) for whole in wholes):
            continue
        near = slice(*lefts.searchsorted([face.box.x - face.box.w, face.box.x + face.box.w]))
        votes = weights[near] * (overlaps(np.array([face.box]), by_left[near])[0] >= _SAME)
        merged.append(replace(face, box=Box(*(votes @ by_left[near] / votes.sum()).tolist())))
        if face.score >= MIN_SCORE and face.box.size >= _HAS_PARTS:
            wholes.append(face.box)
    return merged


def _is_part(box: Box, whole: Box) -> bool:
    across = min(box.x + box.w, whole.x + whole.w) - max(box.x, whole.x)
    down = min(box.y + box.h, whole.y + whole.h) - max(box.y, whole.y)
    return across > 0 and across * down > _PART * box.w * box.h


def same_face(face: Face, others: list[Face]) -> Face | None:
    """The one of `others` that is in the place of `face`."""

    def distance(other: Face) -> float:
        return math.dist(face.box.centre, other.box.centre)

    nearest = min(others, key=distance, default=None)
    if nearest is None or distance(nearest) > face.box.size / 2:
        return None
    return nearest if 0.5 < nearest.box.size / face.box.size < 2 else None


def _suppress(boxes: Sequence[Sequence[float]], scores: list[float]) -> list[int]:
    return list(map(int, cv2.dnn.NMSBoxes(boxes, scores, 0, _OVERLAP, top_k=_MOST_CANDIDATES)))


@lru_cache(maxsize=32)
def _cells(layouts: tuple[tuple[Sequence[int], int, str], ...], width: int, height: int) -> Floats:
    """Each anchor's column, row and stride, and whether it has a centred box, and points."""
    levels = []
    for strides, anchors, family in layouts:
        for stride in strides:
            rows, columns = math.ceil(height / stride), math.ceil(width / stride)
            level = np.empty((rows, columns, anchors, 5), np.float32)
            level[..., 0] = np.arange(columns)[:, None]
            level[..., 1] = np.arange(rows)[:, None, None]
            level[..., 2:] = stride, family != "scrfd", family != "dpssd"
            levels.append(level.reshape(-1, 5))
    return np.concatenate(levels)
