"""Train the landmark network on the close-ups that the runtime takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sightlist.arrays import Box, Floats, Image
from sightlist.backends.cpu.resample import resample
from sightlist.errors import InputError, SettingsError
from sightlist.models.detection import Face, close_up_view
from sightlist.video.frame import Frame, View
from sightlist_calibration.drift import overlaps
from sightlist_export.card import CLOSE_UP, LandmarkCard
from sightlist_training.annotations import Photo
from sightlist_training.augmenting import relit, shaken
from sightlist_training.landmarks.network import AllInOne, LandmarkLoss
from sightlist_training.landmarks.pose import pose_of
from sightlist_training.recipes import LandmarkRecipe
from sightlist_training.task import Example, Objective, Predict, Task

_SMALLEST = 24
_BACKGROUND = 0.2
_CLEAR = 0.2  # a close-up of the background overlaps every face by less
_TRIES = 20
_MIRRORED = [1, 0, 2, 4, 3]
_Targets = tuple[Floats, Floats, Floats, Floats]


class LandmarkTask(Task):
    outputs = ("logit", "box", "points", "pose")
    size = CLOSE_UP

    def __init__(
        self, recipe: LandmarkRecipe, photos: Sequence[Photo], held_out: Sequence[Photo]
    ) -> None:
        self._recipe = recipe
        self._faces, self._held_out = _faces(photos, "train"), _faces(held_out, "validate")

    def __len__(self) -> int:
        return len(self._faces)

    def example(self, index: int, random: np.random.Generator) -> Example:
        photo, face = self._faces[index]
        frame = Frame.of_image(photo.read())
        view = _background(frame, photo, face, random) if random.random() < _BACKGROUND else None
        if view:
            image, targets = resample(view), _nothing()
        else:
            view = shaken(_close_up(frame, Box(*face[:4])), random, 20, 0.2, 0.09)
            image, targets = _shown(view.mirrored() if random.random() < 0.5 else view, face)
        numbers = (torch.tensor(target, dtype=torch.float32) for target in targets)
        return torch.from_numpy(relit(image, random)), *numbers

    def objective(self, pretrained: bool = False) -> Objective:
        if pretrained:
            raise SettingsError("The landmark network has no pretrained weights.")
        return Objective(AllInOne(self._recipe.width, self._recipe.halve), LandmarkLoss())

    def validate(self, predict: Predict) -> dict[str, float]:
        """On close-ups that are a little off, as a detector's box leaves them."""
        random, errors, angles, right = np.random.default_rng(0), [], [], []
        for photo, face in self._held_out:
            frame = Frame.of_image(photo.read())
            view = shaken(_close_up(frame, Box(*face[:4])), random, 0, 0.1, 0.04)
            image, (_, _, points, pose) = _shown(view, face)
            empty = _background(frame, photo, face, random)
            logits, _, placed, poses = predict([image, resample(empty)] if empty else [image])
            right += [bool(logits[0] > 0), *(logits[1:, 0] < 0).tolist()]
            if np.isfinite(points).all():
                errors.append(point_error(placed[0].numpy(), points))
                angles.append(np.degrees(np.abs(poses[0].numpy() - pose)).mean())
        figures = {"landmark_error": errors, "pose_degrees": angles, "face_accuracy": right}
        return {name: float(np.mean(values)) for name, values in figures.items()}

    def card(self, **facts: Any) -> LandmarkCard:
        return LandmarkCard(family="all-in-one", **facts)


def point_error(placed: Floats, truth: Floats) -> float:
    """The mean distance of five points from the truth, in distances between its eyes."""
    placed, truth = placed.reshape(5, 2), truth.reshape(5, 2)
    eyes = max(float(np.linalg.norm(truth[0] - truth[1])), 1e-6)
    return float(np.linalg.norm(placed - truth, axis=1).mean()) / eyes


def _faces(photos: Sequence[Photo], purpose: str) -> list[tuple[Photo, Floats]]:
    faces = [(p, face) for p in photos for face in p.faces if face[2:4].min() >= _SMALLEST]
    if not any(np.isfinite(face).all() for _, face in faces):
        raise InputError(
            f"No face to {purpose} on has landmarks and is {_SMALLEST} px wide. Give labels in "
            "RetinaFace's format, or a folder of photos to have them model-labelled."
        )
    return faces


def _close_up(frame: Frame, box: Box) -> View:
    return close_up_view(frame, Face(box, 1, []))


def _shown(view: View, face: Floats) -> tuple[Image, _Targets]:
    inverse = np.linalg.inv(view.matrix)[:2] / CLOSE_UP
    places = np.vstack([face[:2] + face[2:4] / 2, face[4:].reshape(5, 2)])
    places = places @ inverse[:, :2].T + inverse[:, 2]
    area = np.linalg.det(inverse[:, :2])
    points = places[1:][_MIRRORED] if area < 0 else places[1:]
    box = np.append(places[0], np.log(face[2:4] * abs(area) ** 0.5))
    pose = pose_of(points) if np.isfinite(points).all() else np.full(3, np.nan)
    return resample(view), (np.ones(1), box, points.ravel(), pose)


def _nothing() -> _Targets:
    return np.zeros(1), np.full(4, np.nan), np.full(10, np.nan), np.full(3, np.nan)


def _background(
    frame: Frame, photo: Photo, face: Floats, random: np.random.Generator
) -> View | None:
    """A close-up of no face, or of a small part of one."""
    sizes = face[2:4] * np.exp(random.uniform(-1.2, 0.4, (_TRIES, 1)))
    boxes = np.hstack([random.random((_TRIES, 2)) * (frame.width, frame.height) - sizes / 2, sizes])
    clear = overlaps(boxes, np.vstack([photo.faces[:, :4], photo.unsure])).max(axis=1) < _CLEAR
    return _close_up(frame, Box(*boxes[clear][0])) if clear.any() else None
