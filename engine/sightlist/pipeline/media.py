"""The faces in one photo or clip."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from weakref import WeakKeyDictionary

from sightlist.arrays import Box, Floats, Image
from sightlist.camera import Camera, expand_tracks
from sightlist.errors import InputError, NoFaceError, UnusableFaceError
from sightlist.gallery.margins import SAME_PERSON
from sightlist.models import detection
from sightlist.models.detection import Face
from sightlist.models.dominance import dominant, dominant_box, prominences
from sightlist.models.quality import USABLE
from sightlist.options import MIN_SCORE
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.follower import Follower
from sightlist.pipeline.orientation import find_upright_faces
from sightlist.pipeline.pyramid import pyramid
from sightlist.pipeline.room import Room
from sightlist.status import StreamStatus
from sightlist.tracking.template import SIZE, Look, Template, fuse_looks
from sightlist.video.files import is_clip
from sightlist.video.frame import Frame
from sightlist.video.photos import PhotoFile, pixels_in, read_photo
from sightlist.video.reader import Reader
from sightlist.video.samples import Moment
from sightlist_calibration.cohort import OffsetModel, compute_score

Medium = Path | PhotoFile | Image

_PHOTO_PIXELS = 4_000_000  # the most in a photo's finest view
_THOROUGH_PIXELS = 64_000_000
PORTRAIT_PIXELS = 640 * 640
MAX_FACES = 1000
_PIXELS_AT_ONCE = 110_000_000

_rooms: WeakKeyDictionary[Engine, Room] = WeakKeyDictionary()


@dataclass
class Subject:
    """One person in a photo or clip."""

    looks: list[Look]
    """The best few, best first."""
    prominence: float = 0.0
    track_key: tuple[int | None, int] | None = None
    """In a clip: the video track's number and the face track's id."""
    read_error: str | None = None
    """Which parts of its clip were not read."""

    @property
    def vector(self) -> Floats:
        return fuse_looks(self.looks)

    def add(self, looks: list[Look]) -> None:
        self.looks = sorted([*self.looks, *looks], key=lambda look: -look.quality)[:SIZE]


async def load(medium: Medium) -> Frame:
    image = (
        await asyncio.to_thread(read_photo, medium)
        if isinstance(medium, Path | PhotoFile)
        else medium
    )
    return Frame.of_image(image)


@asynccontextmanager
async def loaded(engine: Engine, medium: Medium) -> AsyncIterator[Frame]:
    """Large photos take turns."""
    pixels = (
        await asyncio.to_thread(pixels_in, medium) if isinstance(medium, Path | PhotoFile) else 0
    )
    if engine not in _rooms:
        _rooms[engine] = Room(_PIXELS_AT_ONCE)
    async with _rooms[engine].taking(pixels):
        yield await load(medium)


async def find_faces(
    engine: Engine,
    frame: Frame,
    min_score: float = MIN_SCORE,
    thorough: bool = False,
    pixels: int = _PHOTO_PIXELS,
    rotation_degrees: int = 0,
) -> list[Face]:
    """A photo's faces, best first, from as many scales as it takes to cover every size."""
    most, largest = _THOROUGH_PIXELS if thorough else pixels, engine.detector.largest_face
    finest = min(2 if thorough else 1, (most / (frame.width * frame.height)) ** 0.5)
    step = 2 if thorough else 4
    levels = await pyramid(
        engine, frame, finest, step, min_score, turn=rotation_degrees, mirror=thorough
    )
    faces = list(levels[0][1])
    for (finer, _), (_, found) in pairwise(levels):
        # Faces that the finer view could hold keep its more exact boxes.
        faces += [f for f in found if thorough or f.box.size * finer > largest * 0.75]
    faces = faces or [face for _, found in levels for face in found]
    if not faces:  # a face that fills the picture is found only with room around it
        room = Box(-frame.width / 2, -frame.height / 2, frame.width * 2, frame.height * 2)
        view = detection.scan_view(
            frame, 128 / max(frame.width, frame.height), room, rotation_degrees
        )
        faces = await engine.detect(view, max(min_score, MIN_SCORE))
    return detection.merge(faces)


async def everyone(
    engine: Engine, medium: Medium, thorough: bool = False
) -> tuple[list[Subject], InputError | None]:
    """Each face of a photo, usable or not, or each track of a clip; and a clip's read error."""
    if isinstance(medium, Path) and await asyncio.to_thread(is_clip, medium):
        return await _read_clip(engine, medium, thorough)
    async with loaded(engine, medium) as frame:
        scan = partial(find_faces, engine, frame, thorough=thorough)
        faces, rotation_degrees = await find_upright_faces(engine, frame, scan)
        looks = await engine.look(
            frame, _now(), _some(faces), rotation_degrees, always=True, mirror=True
        )
    return [Subject([look]) for look in looks if look], None


async def main_subject(engine: Engine, medium: Medium) -> Subject:
    """The person whom a photo or clip is of."""
    if isinstance(medium, Path) and await asyncio.to_thread(is_clip, medium):
        tracks, read_error = await _read_clip(engine, medium)
        people = _merge_subjects(engine.cohort, tracks)
        subject = people[dominant([person.prominence for person in people])]
        subject.read_error = str(read_error) if read_error else None
        return subject
    async with loaded(engine, medium) as frame:
        scan = partial(_find_portrait_faces, engine, frame)
        faces, rotation_degrees = await find_upright_faces(engine, frame, scan)
        face = faces[dominant_box([face.box for face in _some(faces)], frame.width, frame.height)]
        (look,) = await engine.look(frame, _now(), [face], rotation_degrees, mirror=True)
    if look is None:
        raise UnusableFaceError(
            f"the face ({face.box.size:.0f} px wide) is too small, blurred, turned away or cut off"
        )
    if look.quality < USABLE:  # of the crops that are embedded, only the unrecognizable
        raise UnusableFaceError(
            f"the face ({face.box.size:.0f} px wide) carries no usable identity: it is not human, "
            "or is too blurred, covered or turned away"
        )
    return Subject([look])


async def _find_portrait_faces(engine: Engine, frame: Frame, rotation_degrees: int) -> list[Face]:
    """Scan coarsely, and finely only if that finds no face."""
    scan = partial(find_faces, engine, frame, rotation_degrees=rotation_degrees)
    faces = await scan(pixels=PORTRAIT_PIXELS)
    return faces if faces or frame.width * frame.height <= PORTRAIT_PIXELS else await scan()


async def _read_clip(
    engine: Engine, path: Path, thorough: bool = False
) -> tuple[list[Subject], InputError | None]:
    """The face tracks of every video track, and an error if some frames could not be read."""
    subjects: dict[Template, Subject] = {}
    errors = []
    for camera in await asyncio.to_thread(expand_tracks, Camera(url=str(path), thorough=thorough)):
        try:
            await _collect_subjects(engine, camera, subjects)
        except InputError as error:
            prefix = f"video track {camera.video_track}: " if camera.video_track else ""
            errors.append(f"{prefix}{error}")
    read_error = InputError("; ".join(errors)) if errors else None
    if not subjects:
        raise read_error or NoFaceError("no usable face found")
    return list(subjects.values()), read_error


async def _collect_subjects(
    engine: Engine, camera: Camera, subjects: dict[Template, Subject]
) -> None:
    status = StreamStatus(camera.stream)
    follower = Follower(
        engine, camera, Reader(camera, status, engine.clock, gpu=engine.backend.gpu), status
    )
    async with aclosing(follower.steps()) as steps:
        async for step in steps:
            if not step.sample or not step.visible:
                continue
            frame, boxes = step.sample.frame, [track.box for track in step.visible]
            weights = prominences(boxes, frame.width, frame.height)
            for track, weight in zip(step.visible, weights, strict=True):
                if track.template:
                    subject = subjects.setdefault(track.template, Subject([]))
                    subject.prominence += weight
                    subject.track_key = camera.video_track, track.id
                    if track in step.looked:
                        subject.add(track.template.looks[-1:])


def _merge_subjects(cohort: OffsetModel, tracks: list[Subject]) -> list[Subject]:
    """One subject for each person, whose track may have broken."""
    people: list[Subject] = []
    for track in sorted(tracks, key=lambda subject: -subject.prominence):
        vector = track.vector
        same_face = (p for p in people if compute_score(cohort, p.vector, vector) >= SAME_PERSON)
        if person := next(same_face, None):
            person.add(track.looks)
        else:  # the tracker keeps the id where a face is too unlike to fuse, yet not someone else
            person = next((p for p in people if p.track_key == track.track_key), None)
        if person:
            person.prominence += track.prominence
        else:
            people.append(track)
    return people


def _some(faces: list[Face]) -> list[Face]:
    if not faces:
        raise NoFaceError("no face found")
    if len(faces) > MAX_FACES:
        raise InputError(f"it shows {len(faces):,} faces, and the limit is {MAX_FACES:,}; crop it")
    return faces


def _now() -> Moment:
    return Moment(0, 0.0, datetime.now(UTC))
