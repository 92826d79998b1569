"""The gates of the models in use, and their INT8 calibration."""

from functools import partial
from typing import cast

import numpy as np

from sightlist.arrays import Floats, Image
from sightlist.backends.base import Candidates
from sightlist.errors import GateError
from sightlist.exporting.samples import Samples, at_hand
from sightlist.models import detection
from sightlist.models.graphs import Models
from sightlist.video.frame import Frame, View
from sightlist_calibration.drift import Faces
from sightlist_calibration.ranges import Method
from sightlist_export.calibrate import calibrate
from sightlist_export.card import CLOSE_UP, AnyCard, EmbedderCard, FaceCard, LandmarkCard
from sightlist_export.gate import DetectorGate, EmbedderGate, Gate
from sightlist_export.model import Model
from sightlist_export.progress import Progress
from sightlist_export.ranges_file import RangesFile

_LOWEST_SCORE = 0.5
_TRIAL = 24


def gates(models: Models, samples: Samples) -> list[Gate]:
    """One for each of `models.distinct`."""
    if not samples.crops:
        names = " and ".join(
            dict.fromkeys(m.card.name for m in (models.detector, models.landmarks))
        )
        raise GateError([f"with {names}, the gate's pictures show no usable face"])
    return [_gate(model, samples) for model in models.distinct]


def gates_at_hand(models: Models) -> list[Gate]:
    return gates(models, Samples.of(at_hand(models)))


def calibrated(
    models: Models, samples: Samples, method: Method, progress: Progress
) -> tuple[Models, RangesFile]:
    pictures, crops = samples.pictures, samples.crops
    few = Samples(pictures[:: max(len(pictures) // (2 * _TRIAL), 1)], crops[:_TRIAL])
    found = {
        trial.model.card.identity: calibrate(whole.images, trial, method, progress)
        for whole, trial in zip(gates(models, samples), gates(models, few), strict=True)
    }
    return models.calibrated(ranges := RangesFile(models=found)), ranges


def _gate(model: Model[AnyCard], samples: Samples) -> Gate:
    card, pictures = model.card, samples.pictures
    if isinstance(card, EmbedderCard):
        return EmbedderGate(cast(Model[EmbedderCard], model), samples.crops)
    if isinstance(card, LandmarkCard):
        pictures = [picture for picture in pictures if picture.shape[:2] == (CLOSE_UP, CLOSE_UP)]
    return DetectorGate(cast(Model[FaceCard], model), pictures, partial(_faces, card))


def _faces(card: FaceCard, picture: Image, outputs: list[Floats]) -> Faces:
    scores, offsets = outputs
    view = View.whole(Frame.of_image(picture))
    faces = detection.decode(card, view, Candidates.above(_LOWEST_SCORE, scores, offsets))
    return Faces(
        np.array([face.box for face in faces]).reshape(-1, 4),
        np.array([face.score for face in faces]),
        np.array([face.landmarks or [(np.nan, np.nan)] * 5 for face in faces]).reshape(-1, 5, 2),
    )
