"""The steps that video and photos share, batched on one backend."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sightlist.arrays import Floats
from sightlist.backends.base import Backend, Crop, Search
from sightlist.models import detection
from sightlist.models.alignment import aligned_view, typical_landmarks
from sightlist.models.detection import Face
from sightlist.models.graphs import Models
from sightlist.models.quality import GREY, USABLE, quality
from sightlist.models.recognizability import is_recognizable
from sightlist.options import MIN_SCORE
from sightlist.pipeline.batching import Batcher
from sightlist.timing import Delays, StageClock
from sightlist.tracking.template import Look
from sightlist.video.frame import Frame, View
from sightlist.video.samples import Moment
from sightlist_calibration.vectors import unit

_CLOSE_UP_SCORE = 0.5


class Engine:
    """Use it on one event loop."""

    def __init__(self, models: Models, backend: Backend, clock: StageClock) -> None:
        self.models, self.backend, self.clock = models, backend, clock
        self.detector, self.embedder = models.detector.card, models.embedder.card
        self._scan = Batcher(backend.detect, backend)
        self._close_up = Batcher(backend.detect, backend)
        self._embed = Batcher(backend.embed, backend)
        self.crop = Batcher(backend.crop, backend)
        self.download = Batcher(backend.download, backend)
        self.delays = Delays()
        self.capacity = backend.depth * backend.batch_size
        """So many frames in progress keep the backend busy."""
        self.live_turns = asyncio.Semaphore(self.capacity if backend.gpu else 2 * backend.depth)
        self.centre = self.embedder.space().apply
        """From embeddings to the vectors that are compared."""
        self.dimensions, self.cohort = self.embedder.vector_length, self.embedder.create_cohort()

    async def detect(self, view: View, min_score: float, recurs: bool = False) -> list[Face]:
        (candidates,) = await self._scan([Search(view, min_score, recurs=recurs)])
        with self.clock.stage("detect"):
            return detection.decode(self.detector, view, candidates)

    async def close_up(self, frame: Frame, faces: Sequence[Face], turn: int) -> list[Face | None]:
        """Detect each face again: a scan finds faces far smaller than it can place landmarks on."""
        views = [detection.close_up_view(frame, face, turn) for face in faces]
        found = await self._close_up(
            [Search(view, _CLOSE_UP_SCORE, close_up=True) for view in views]
        )
        with self.clock.stage("align"):
            return [
                detection.same_face(
                    face, detection.decode(self.models.landmarks.card, view, candidates)
                )
                for face, view, candidates in zip(faces, views, found, strict=True)
            ]

    async def with_landmarks(
        self, frame: Frame, faces: Sequence[Face], rotation_degrees: int = 0
    ) -> list[Face]:
        """Give a close-up's landmarks to the faces that have none, unless they are faint."""
        bare = [i for i, face in enumerate(faces) if not face.landmarks and face.score >= MIN_SCORE]
        placed = list(faces)
        for i, close in zip(
            bare,
            await self.close_up(frame, [faces[i] for i in bare], rotation_degrees),
            strict=True,
        ):
            if close:
                placed[i] = replace(faces[i], landmarks=close.landmarks)
        return placed

    async def look(
        self,
        frame: Frame,
        moment: Moment,
        faces: Sequence[Face],
        turn: int = 0,
        *,
        smallest: float = 0,
        always: bool = False,
        mirror: bool = False,
    ) -> list[Look | None]:
        """Take a close-up of each face, align it at full resolution, grade it and embed it.

        A face that is unusable or narrower than `smallest` gives None and is not embedded, unless
        `always`. To `mirror` is twice the work, which photos are worth and frames are not.
        A crop that `is_recognizable` rejects has quality 0, so it is neither enrolled nor matched.
        """
        exact = await self.close_up(frame, faces, turn)
        with self.clock.stage("align"):
            exact = [face if face and face.box.size >= smallest else None for face in exact]
            chosen = {i: face or faces[i] for i, face in enumerate(exact) if face or always}
            size = self.embedder.size
            aligned = [
                aligned_view(frame, face.landmarks or typical_landmarks(face.box), size)
                for face in chosen.values()
            ]
        crops = dict(zip(chosen, await self.crop(aligned), strict=True))
        grades = {
            i: quality(frame, chosen[i], crop.sharpness) if exact[i] else 0.0
            for i, crop in crops.items()
        }
        wanted = [i for i, grade in grades.items() if always or grade >= USABLE]
        looks: list[Look | None] = [None] * len(faces)
        views = dict(zip(chosen, aligned, strict=True))
        mirrored = [views[i] for i in wanted] if mirror else []
        outputs = await self.compute_outputs([crops[i] for i in wanted], mirrored)
        for i, output in zip(wanted, outputs, strict=True):
            box, grey = chosen[i].box.clipped(frame.width, frame.height), crops[i].colour < GREY
            embedding = unit(output)
            vector = self.centre(embedding)
            offset = float(self.cohort.compute_offsets(vector))
            grade = grades[i] if is_recognizable(self.embedder, output) else 0.0
            looks[i] = Look(box, moment, crops[i], grade, grey, embedding, vector, offset)
        return looks

    async def embed(self, crops: Sequence[Crop], mirrored: Sequence[View] = ()) -> list[Floats]:
        """`compute_outputs`, normalized."""
        return [unit(output) for output in await self.compute_outputs(crops, mirrored)]

    async def compute_outputs(
        self, crops: Sequence[Crop], mirrored: Sequence[View] = ()
    ) -> list[Floats]:
        """The embedder's raw outputs. Given each crop's view as `mirrored`, the direction and the
        norm are each averaged with those of the crop's mirror image."""
        flipped = await self.crop([view.mirrored() for view in mirrored])
        outputs = await self._embed([*crops, *flipped])
        if not flipped:
            return outputs
        pairs = np.reshape(outputs, (2, len(crops), -1))
        norms = np.linalg.norm(pairs, axis=2, keepdims=True).mean(axis=0)
        return list(unit(unit(pairs).sum(axis=0)) * norms)
