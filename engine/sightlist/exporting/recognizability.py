"""Fit an embedder card's `recognizability` from aligned face crops alone.

The non-faces are synthesized from those crops. An embedder maps them to the same region as
animals and objects, so no image of either is needed.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import batched, cycle
from pathlib import Path

import cv2
import numpy as np

from sightlist.arrays import Floats, Image
from sightlist.backends.cpu.choice import reference
from sightlist.errors import InputError
from sightlist.exporting.augmentation import AUGMENTATIONS, reduce_resolution
from sightlist.models.graphs import Models
from sightlist.pipeline import queries
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.timing import StageClock
from sightlist.video.frame import Frame, View
from sightlist_calibration.recognizability import RecognizabilityClassifier, fit_classifier
from sightlist_export.progress import Progress

type _Transform = Callable[[Image, np.random.Generator], Image]

_BATCH_SIZE = 64
_MAX_IMAGE_COUNT = 3500


def measure_recognizability(
    models: Models, image_paths: Sequence[Path], progress: Progress
) -> RecognizabilityClassifier:
    """Fit at FP32, on the main face of up to 3,500 evenly spaced `image_paths`."""
    image_paths = image_paths[:: math.ceil(len(image_paths) / _MAX_IMAGE_COUNT)]
    clock, crops = StageClock(), []
    with closing(reference(models, clock)) as backend, closing(EventLoop()) as loop:
        engine = Engine(models, backend, clock)
        # A previous classifier must not filter the faces that the next one is fitted on.
        engine.embedder = engine.embedder.model_copy(update={"recognizability": None})
        jobs = map(partial(queries.portrait, engine), image_paths)
        for index, subject in enumerate(loop.in_order(jobs, 3 * backend.depth)):
            progress("Fitting the non-face classifier", index, len(image_paths))
            if not isinstance(subject, InputError):
                crops.append(subject.looks[0].crop)
        images = loop.submit(engine.download(crops)).result()
        return loop.submit(fit_recognizability(engine, images)).result()


async def fit_recognizability(engine: Engine, crops: Sequence[Image]) -> RecognizabilityClassifier:
    """`crops` are aligned faces of the embedder's size. Each is embedded three times: as it is,
    with an augmentation that keeps the identity (such as glasses), and as a non-face."""
    random = np.random.default_rng(0)

    async def embed_transformed(transforms: Sequence[_Transform]) -> Floats:
        outputs = []
        for batch in batched(zip(crops, cycle(transforms)), _BATCH_SIZE):
            views = [View.whole(Frame.of_image(apply(crop, random))) for crop, apply in batch]
            outputs += await engine.compute_outputs(await engine.crop(views))
        return np.array(outputs)

    originals = await embed_transformed([lambda crop, _: crop])
    face_outputs = np.concatenate([originals, await embed_transformed(_FACE_TRANSFORMS)])
    return fit_classifier(face_outputs, await embed_transformed(_NON_FACE_TRANSFORMS))


def _warp(crop: Image, random: np.random.Generator, degrees: float, scale: float = 1) -> Image:
    """Rotate and scale about the center, with the jitter of a poor alignment."""
    size = len(crop)
    matrix = cv2.getRotationMatrix2D(
        (size / 2, size / 2), degrees + random.uniform(-15, 15), scale * random.uniform(0.85, 1.2)
    )
    matrix[:, 2] = matrix[:, 2] + random.uniform(-0.05, 0.05, 2) * size
    warped = cv2.warpAffine(crop, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(warped, np.uint8)


def _rotate_upside_down(crop: Image, random: np.random.Generator) -> Image:
    return _warp(crop, random, 180)


def _rotate_sideways(crop: Image, random: np.random.Generator) -> Image:
    return _warp(crop, random, float(random.choice([90, 270])))


def _magnify_patch(crop: Image, random: np.random.Generator) -> Image:
    return _warp(crop, random, random.uniform(0, 360), random.uniform(2, 3.5))


def _blur_heavily(crop: Image, random: np.random.Generator) -> Image:
    sigma = random.uniform(0.05, 0.11) * len(crop)
    return np.asarray(cv2.GaussianBlur(crop, (0, 0), sigma), np.uint8)


def _invert_intensity(crop: Image, _: np.random.Generator) -> Image:
    """A face's layout with other shading, as in an animal's face."""
    return 255 - crop


_FACE_TRANSFORMS = (*AUGMENTATIONS, reduce_resolution)
_NON_FACE_TRANSFORMS = (
    _rotate_upside_down,
    _rotate_upside_down,
    _rotate_sideways,
    _magnify_patch,
    _blur_heavily,
    _invert_intensity,
)
