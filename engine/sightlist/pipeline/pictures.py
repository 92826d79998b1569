"""Images of a camera's view in which only listed people are recognizable."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sightlist.alerts.sightings import Sighting
from sightlist.arrays import Box, Image
from sightlist.camera import Camera
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.follower import Step
from sightlist.tracking.template import AGREEMENT, Look
from sightlist.tracking.tracker import Track
from sightlist.video import photos
from sightlist.video.frame import Frame, View, zoom
from sightlist.video.redaction import redact_frame
from sightlist_calibration.cohort import OffsetModel, compute_score

_MAX_JPEG_SIDE = 960
_JPEG_QUALITY = 80


@dataclass(frozen=True)
class Mark:
    box: Box
    """In fractions of the picture."""
    person: str | None


@dataclass(frozen=True)
class Preview:
    stream: str
    blurred: bool
    time: datetime
    jpeg: bytes
    marks: list[Mark]


class FrameRenderer:
    """Renders the analyzed frames of one camera. Each `step` must have a `sample`."""

    def __init__(self, engine: Engine, camera: Camera) -> None:
        self._engine, self._camera = engine, camera

    async def render_preview(
        self, step: Step, sightings: Mapping[Track, Sighting], blurred: bool
    ) -> Preview:
        assert step.sample
        frame = step.sample.frame
        marks = [
            Mark(
                track.box.scaled(1 / frame.width, 1 / frame.height),
                sightings[track].entry.name if track in sightings else None,
            )
            for track in sorted(step.visible, key=lambda track: track not in sightings)
            if track.confirmed
        ]
        if blurred:
            image = await self.render_redacted(step, sightings, _MAX_JPEG_SIDE)
        else:
            image = await self._download_frame(frame, _MAX_JPEG_SIDE)
        jpeg = await _encode_jpeg(image)
        return Preview(self._camera.stream, blurred, step.sample.moment.time, jpeg, marks)

    async def render_scene(self, step: Step, sighting: Sighting) -> bytes:
        """Other listed people are redacted too, because erasing them does not erase this hit."""
        image = await self.render_redacted(step, {sighting.track: sighting}, _MAX_JPEG_SIDE)
        return await _encode_jpeg(image)

    async def render_redacted(
        self, step: Step, sightings: Mapping[Track, Sighting], max_side: int | None = None
    ) -> Image:
        """Redact everything but the faces that match their entry of `sightings` in this frame."""
        assert step.sample
        frame = step.sample.frame
        verified_boxes = await self._verify_faces(step, sightings)
        verified_detections = [track.box for track in verified_boxes]
        image = await self._download_frame(frame, max_side)
        scale = image.shape[1] / frame.width, image.shape[0] / frame.height
        visible_faces = [box.scaled(*scale) for box in verified_boxes.values()]
        hidden_faces = [box.scaled(*scale) for box in step.faces if box not in verified_detections]
        return await asyncio.to_thread(redact_frame, image, visible_faces, hidden_faces)

    async def _verify_faces(
        self, step: Step, sightings: Mapping[Track, Sighting]
    ) -> dict[Track, Box]:
        """A track can switch identity at any time, so each face is embedded in this frame."""
        assert step.sample
        tracks = [track for track in step.visible if track in sightings]
        observations: dict[Track, Look | None] = {
            track: track.template.looks[-1]
            for track in tracks
            if track.template and track in step.looked
        }
        if pending_tracks := [track for track in tracks if track not in observations]:
            new_observations = await self._engine.look(
                step.sample.frame,
                step.sample.moment,
                [track.face for track in pending_tracks],
                self._camera.rotation,
                always=True,
            )
            observations.update(zip(pending_tracks, new_observations, strict=True))
        return {
            track: observation.box
            for track, observation in observations.items()
            if observation and _is_same_person(self._engine.cohort, observation, sightings[track])
        }

    async def _download_frame(self, frame: Frame, max_side: int | None) -> Image:
        scale = min(max_side / max(frame.width, frame.height), 1) if max_side else 1
        size = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
        (image,) = await self._engine.download([View(frame, zoom(1 / scale), *size)])
        return image


def _is_same_person(cohort: OffsetModel, observation: Look, sighting: Sighting) -> bool:
    references = sighting.entry.vector, sighting.look.vector
    return any(
        compute_score(cohort, vector, observation.vector) >= AGREEMENT for vector in references
    )


async def _encode_jpeg(image: Image) -> bytes:
    return await asyncio.to_thread(photos.encode, image, ".jpg", quality=_JPEG_QUALITY)
