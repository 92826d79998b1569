"""Train an embedder to tell people apart, and validate it on other people."""

import logging
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch

from sightlist.arrays import Box, Floats
from sightlist.backends.cpu.resample import resample
from sightlist.errors import InputError
from sightlist.models.alignment import aligned_view
from sightlist.models.dominance import dominant_box
from sightlist.video.frame import Frame, View, zoom
from sightlist.video.photos import opened
from sightlist_calibration.metrics import found_at
from sightlist_calibration.space import fit_space
from sightlist_export.card import EmbedderCard
from sightlist_training.annotations import Photo
from sightlist_training.augmenting import relit, shaken
from sightlist_training.embedder.heads import head_of
from sightlist_training.embedder.network import Embedder
from sightlist_training.recipes import EmbedderRecipe
from sightlist_training.task import Example, Objective, Predict, Task

log = logging.getLogger("sightlist")

_MOST_HELD_OUT = 4000
_BATCH = 32
_ORIENTATION = 0x112  # in EXIF; from 5 on, the sides are swapped
Portrait = tuple[Photo, Floats | None]
"""A photo with its person's five points, or with None if it is an aligned crop."""


class EmbedderTask(Task):
    outputs = ("embedding",)

    def __init__(
        self,
        recipe: EmbedderRecipe,
        photos: Sequence[Photo],
        held_out: Sequence[Photo],
        aligned: bool = False,
    ) -> None:
        self._recipe, self.size = recipe, recipe.size
        self._portraits = portraits_of(photos, aligned)
        self._held_out = portraits_of(held_out[:_MOST_HELD_OUT], aligned)
        self._people, self._others = (
            np.unique([self.group(photo) for photo, _ in part], return_inverse=True)[1]
            for part in (self._portraits, self._held_out)
        )
        if not 1 < len(set(self._people)) < len(self._people):
            raise InputError(
                "An embedder takes a folder for each person, with two people or more, and several "
                "usable photos of some."
            )
        if not 1 < len(set(self._others)) < len(self._others):
            raise InputError(
                "Validation takes two people or more, and two usable photos of one. Add people, "
                "or give --validation."
            )

    @staticmethod
    def group(photo: Photo) -> str:
        """Whom it shows: `Name.jpg`, or anything under `Name/`."""
        path = PurePosixPath(photo.name)
        return path.parts[0] if len(path.parts) > 1 else path.stem

    def __len__(self) -> int:
        return len(self._portraits)

    def example(self, index: int, random: np.random.Generator) -> Example:
        view, jitter = view_of(self._portraits[index], self.size), self._recipe.jitter
        view = shaken(view, random, 6, 0.07, 0.04) if jitter else view
        image = resample(view.mirrored() if random.random() < 0.5 else view)
        image = relit(image, random) if jitter else image
        return torch.from_numpy(image), torch.tensor(self._people[index])

    def objective(self, pretrained: bool = False) -> Objective:
        recipe, people = self._recipe, int(self._people.max()) + 1
        head = head_of(recipe.loss, recipe.dimensions, people, recipe.alpha, recipe.margin)
        return Objective(Embedder(recipe, pretrained), head)

    def validate(self, predict: Predict) -> dict[str, float]:
        """Over every pair of the held-out photos."""
        parts = [self._held_out[at : at + _BATCH] for at in range(0, len(self._held_out), _BATCH)]
        outputs = [predict([resample(view_of(p, self.size)) for p in part])[0] for part in parts]
        embeddings = torch.nn.functional.normalize(torch.cat(outputs)).numpy()
        vectors = fit_space(embeddings, self._others).apply(embeddings)
        left, right = np.triu_indices(len(vectors), 1)
        scores, same = (vectors @ vectors.T)[left, right], self._others[left] == self._others[right]
        return {f"tar_at_far_{r}": found_at(r, scores[~same], scores[same]) for r in (0.1, 0.01)}

    def card(self, **facts: Any) -> EmbedderCard:
        dimensions = self._recipe.dimensions
        return EmbedderCard(family="arcface", size=self.size, dimensions=dimensions, **facts)


def portraits_of(photos: Sequence[Photo], aligned: bool = False) -> list[Portrait]:
    """Of each photo, the face that enrolment would take."""
    if aligned:
        return [(photo, None) for photo in photos]
    found: list[Portrait] = [(p, points) for p in photos if (points := _subject(p)) is not None]
    if lost := len(photos) - len(found):
        log.warning("Left out for want of one dominant face with landmarks: %d photos.", lost)
    return found


def view_of(portrait: Portrait, size: int) -> View:
    photo, points = portrait
    frame = Frame.of_image(photo.read())
    if points is not None:
        return aligned_view(frame, points.tolist(), size)
    if frame.width != frame.height:
        raise InputError(f"{photo.folder / photo.name}: with --aligned, a photo must be square.")
    return View(frame, zoom(frame.width / size), size, size)


def _subject(photo: Photo) -> Floats | None:
    faces = photo.faces
    if len(faces) > 1:
        try:
            with opened(photo.folder / photo.name) as file:
                turned = file.getexif().get(_ORIENTATION, 1) > 4
                width, height = file.size[::-1] if turned else file.size
            faces = faces[[dominant_box([Box(*f[:4]) for f in faces.tolist()], width, height)]]
        except InputError:
            return None
    return faces[0, 4:].reshape(5, 2) if len(faces) and np.isfinite(faces).all() else None
