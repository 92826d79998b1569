"""Find the faces of a photo that is stored sideways or upside down with no orientation tag."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from sightlist.models import detection
from sightlist.models.detection import Face
from sightlist.options import MIN_SCORE
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.pyramid import pyramid
from sightlist.video.frame import Frame

_ROTATIONS_DEGREES = 0, 90, 180, 270
_SCORE_TOLERANCE = 0.1  # below `upright_score`: a close-up that scores less is no evidence
_SIDEWAYS_SCORE_GAP = 0.03  # below `upright_score`: the most that a sideways face scores
_MIN_SCORE_GAIN = 0.02  # of a rotated close-up over the unrotated one
_SCORE_BASELINE = 0.5  # in the sum, one face of score 0.9 outweighs three of 0.6
_PROBE_SIDE_RANGE = 160, 384  # in pixels; within it, a sixth of the photo's longer side


class FaceScan(Protocol):
    async def __call__(self, *, rotation_degrees: int) -> list[Face]:
        """The faces of the frame when it is rotated clockwise, best first."""


async def find_upright_faces(
    engine: Engine, frame: Frame, scan: FaceScan
) -> tuple[list[Face], int]:
    """The faces, in the frame's coordinates, and the clockwise rotation that sets them upright.

    `scan` is called a second time only if close-ups indicate a rotation.
    """
    faces = await scan(rotation_degrees=0)
    if faces and await _is_clearly_upright(engine, frame, faces[0]):
        return faces, 0
    if rotation_degrees := await _estimate_rotation(engine, frame, faces[:1]):
        rotated_faces = await scan(rotation_degrees=rotation_degrees)
        # One person who lies down must not rotate a photo of several who stand.
        if _sum_scores(rotated_faces) > _sum_scores(faces):
            return rotated_faces, rotation_degrees
    return faces, 0


async def _is_clearly_upright(engine: Engine, frame: Frame, face: Face) -> bool:
    """The common case, at the cost of at most one close-up."""
    shortfall = engine.detector.upright_score - face.score
    if not 0 < shortfall <= _SIDEWAYS_SCORE_GAP:
        return shortfall <= 0
    (upside_down,) = await engine.close_up(frame, [face], 180)
    return upside_down is None or upside_down.score < face.score - _MIN_SCORE_GAIN


async def _estimate_rotation(engine: Engine, frame: Frame, candidates: Sequence[Face]) -> int:
    min_score = engine.detector.upright_score - _SCORE_TOLERANCE
    scores = await _score_rotations(engine, frame, candidates)
    if max(scores.values()) < min_score:
        probe_scores = await _score_rotations(engine, frame, await _probe_rotated(engine, frame))
        scores = {degrees: max(score, probe_scores[degrees]) for degrees, score in scores.items()}
    best_degrees = max(scores, key=scores.__getitem__)
    return (
        best_degrees if scores[best_degrees] >= max(min_score, scores[0] + _MIN_SCORE_GAIN) else 0
    )


async def _score_rotations(
    engine: Engine, frame: Frame, candidates: Sequence[Face]
) -> dict[int, float]:
    """The best close-up score of any candidate, by rotation."""
    close_ups = await asyncio.gather(
        *(engine.close_up(frame, candidates, degrees) for degrees in _ROTATIONS_DEGREES)
    )
    return {
        degrees: max((face.score for face in faces if face), default=0.0)
        for degrees, faces in zip(_ROTATIONS_DEGREES, close_ups, strict=True)
    }


async def _probe_rotated(engine: Engine, frame: Frame) -> list[Face]:
    """The best face in coarse scans of the rotated frame, if any."""
    longer_side, (min_side, max_side) = max(frame.width, frame.height), _PROBE_SIDE_RANGE
    scale = min(min(max(longer_side / 6, min_side), max_side) / longer_side, 1)
    pyramids = await asyncio.gather(
        *(pyramid(engine, frame, scale, 4, MIN_SCORE, turn=d) for d in _ROTATIONS_DEGREES[1:])
    )
    faces = [face for levels in pyramids for _, level_faces in levels for face in level_faces]
    return detection.distinct(faces)[:1]


def _sum_scores(faces: Sequence[Face]) -> float:
    """`faces` are best first. A rotated face may be detected twice, and counts once."""
    counted: list[Face] = []
    for face in faces:
        if face.score >= MIN_SCORE and not any(_contains_center(other, face) for other in counted):
            counted.append(face)
    return sum(face.score - _SCORE_BASELINE for face in counted)


def _contains_center(outer: Face, inner: Face) -> bool:
    (x, y), box = inner.box.centre, outer.box
    return box.x < x < box.x + box.w and box.y < y < box.y + box.h
