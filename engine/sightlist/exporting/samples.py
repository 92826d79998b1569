"""What the networks would be fed from some footage. It stays in memory."""

import asyncio
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np

from sightlist import demo
from sightlist.arrays import Image
from sightlist.backends.cpu.choice import reference
from sightlist.camera import Camera, cameras_of
from sightlist.errors import InputError
from sightlist.models import detection
from sightlist.models.alignment import aligned_view
from sightlist.models.detection import Face
from sightlist.models.graphs import Models
from sightlist.models.quality import USABLE, quality
from sightlist.options import MIN_SCORE, PathLike
from sightlist.pipeline import media, queries
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.pipeline.media import Medium
from sightlist.pipeline.watch import require_a_source
from sightlist.timing import StageClock
from sightlist.video import address
from sightlist.video.files import is_photo
from sightlist.video.frame import Frame, View, zoom
from sightlist.video.sampling import spread
from sightlist.video.zones import Zones
from sightlist_calibration.variety import varied
from sightlist_export.profiles import Profile
from sightlist_export.progress import Progress, quietly

log = logging.getLogger(__name__)

_FRAMES = 600
_FACES_A_FRAME = 3
_WINDOW = 384, 288  # of a scan: the detector is convolutional, so a part shows what the whole does
_PHOTO_FACES = (48, 20, 32)
_MOST = 128
_BLOCKS = 8


@dataclass(frozen=True)
class Scene:
    """One frame or photo: a part of its scan, and the close-ups and crops of its usable faces."""

    window: Image
    close_ups: list[Image]
    crops: list[Image]
    scan: tuple[int, int] | None = None
    """A camera's whole scan: its height and width."""


@dataclass(frozen=True)
class Samples:
    pictures: list[Image]
    crops: list[Image]

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "Samples":
        """The most varied. Scenes with nobody in them are a tenth at most."""
        busy = _varied([s.window for s in scenes if s.crops], _MOST // 2)
        empty = _varied([s.window for s in scenes if not s.crops], len(busy) // 10)
        close_ups = _varied([image for s in scenes for image in s.close_ups], _MOST // 2)
        crops = _varied([image for s in scenes for image in s.crops], _MOST)
        return cls([*close_ups, *busy, *empty, *_mosaic(busy)], crops)


def split(scenes: Sequence[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Two halves, dealt in stretches, so that neighbouring frames seldom fall on both sides."""
    halves: tuple[list[Scene], list[Scene]] = [], []
    for busy in (True, False):
        kind = list({s.window.tobytes(): s for s in scenes if bool(s.crops) == busy}.values())
        for index, scene in enumerate(kind):
            halves[index * min(_BLOCKS, len(kind)) // len(kind) % 2].append(scene)
    return halves


def footage_of(items: Sequence[Camera | PathLike]) -> list[Camera | Medium]:
    found: list[Camera | Medium] = []
    for item in items:
        if isinstance(item, Camera) or not address.is_file(str(item)) or not Path(item).exists():
            found += cameras_of([item])
            require_a_source(cameras_of([item]))
        else:
            paths = [path for path in queries.expand([item]) if isinstance(path, Path)]
            found += [path if is_photo(path) else Camera(url=str(path)) for path in paths]
    return found


def at_hand(models: Models, enrolled: Sequence[Image] = ()) -> list[Scene]:
    """With no footage: the demo's two portraits, mirrored and dimmed too, and enrolment crops."""
    portraits = [portrait.read() for portrait in (demo.LISTED, demo.UNLISTED)]
    portraits += [np.ascontiguousarray(image[:, ::-1]) for image in portraits]
    portraits += [image // 2 for image in portraits]
    framed = [np.pad(crop, [(len(crop) // 3,) * 2] * 2 + [(0, 0)]) for crop in enrolled]
    return gather(models, [*portraits, *framed])


def gather(
    models: Models,
    footage: Sequence[Camera | Medium],
    seconds: float = 0,
    progress: Progress = quietly,
    on_error: Callable[[str], object] = lambda _: None,
) -> list[Scene]:
    """Return a bounded number of scenes from all over `footage`, in its order.

    `on_error` gets the error of each unreadable item. Raises if no item is readable.
    """
    footage = [footage[i] for i in np.unique(np.linspace(0, len(footage) - 1, _FRAMES).astype(int))]
    cameras = sum(isinstance(item, Camera) for item in footage)
    frames = max(_FRAMES // max(cameras, 1), 2)
    total, done = len(footage) - cameras + cameras * frames, 0
    clock, sizes = StageClock(), cycle(_PHOTO_FACES)

    def advance() -> None:
        nonlocal done
        progress("Reading the footage", done := done + 1, total)

    async def scenes_of(item: Camera | Medium, size: int) -> list[Scene] | InputError:
        try:
            if isinstance(item, Camera):
                return await _film(engine, item, frames, seconds, advance)
            advance()
            return [await _photo(engine, await media.load(item), size)]
        except InputError as error:
            label = address.label(item.url) if isinstance(item, Camera) else queries.label(item)
            return InputError(f"{label}: {error}")

    with closing(reference(models, clock)) as backend, closing(EventLoop()) as loop:
        engine = Engine(models, backend, clock)
        results = list(loop.in_order(map(scenes_of, footage, sizes), 2 * backend.depth + 2))
    errors = [result for result in results if isinstance(result, InputError)]
    if len(errors) == len(results):
        raise errors[0]
    for error in errors:
        log.error("%s", error)
        on_error(str(error))
    return [scene for result in results if isinstance(result, list) for scene in result]


async def _film(
    engine: Engine, camera: Camera, count: int, seconds: float, advance: Callable[[], None]
) -> list[Scene]:
    frames, zones, scenes = spread(camera, count, seconds), Zones(camera), []
    while frame := await asyncio.to_thread(next, frames, None):
        scan = zones.scan(engine.detector, frame)
        faces = [f for f in await engine.detect(scan, MIN_SCORE) if zones.admit(frame, f.box)]
        scene = await _scene(engine, scan, faces, camera.rotation)
        scenes.append(replace(scene, scan=(scan.height, scan.width)))
        advance()
    if not scenes:
        raise InputError("no frame could be decoded")
    return scenes


async def _photo(engine: Engine, frame: Frame, size: int) -> Scene:
    """Reduced until its first face is `size` wide, as a camera's scan would show it."""
    faces = await media.find_faces(engine, frame, pixels=media.PORTRAIT_PIXELS)
    scale = size / faces[0].box.size if faces else math.prod(_WINDOW) / (frame.width * frame.height)
    return await _scene(engine, detection.scan_view(frame, min(scale, 1)), faces)


async def _scene(engine: Engine, scan: View, faces: list[Face], turn: int = 0) -> Scene:
    frame, faces = scan.frame, faces[:_FACES_A_FRAME]
    size = np.minimum(_WINDOW, (scan.width, scan.height))
    centre = np.linalg.solve(scan.matrix, [*faces[0].box.centre, 1])[:2] if faces else size
    x, y = np.clip(centre - size / 2, 0, (scan.width, scan.height) - size).round()
    window = View(frame, scan.matrix @ zoom(1, x, y), *size.tolist())
    exact = [face for face in await engine.close_up(frame, faces, turn) if face]
    crops = await engine.crop(
        [aligned_view(frame, f.landmarks, engine.embedder.size) for f in exact]
    )
    usable = [
        (detection.close_up_view(frame, face, turn), crop)
        for face, crop in zip(exact, crops, strict=True)
        if quality(frame, face, crop.sharpness) >= USABLE
    ]
    picture, *images = await engine.download([window, *(item for pair in usable for item in pair)])
    return Scene(picture, images[::2], images[1::2])


def _mosaic(windows: list[Image]) -> list[Image]:
    """One picture of the size that the usual engine is tuned for, which may run other kernels."""
    _, height, width, _ = Profile.holding(1, 1).shapes()[1]
    picture, (across, down) = np.zeros((height, width, 3), np.uint8), _WINDOW
    for window, (y, x) in zip(windows, product((0, down), (0, across)), strict=False):
        part = window[: height - y, : width - x]
        picture[y : y + len(part), x : x + part.shape[1]] = part
    return [picture] if windows else []


def _varied(images: list[Image], count: int) -> list[Image]:
    small = [cv2.resize(image, (8, 8), interpolation=cv2.INTER_AREA).ravel() for image in images]
    return [images[index] for index in varied(np.array(small, np.float32), count)] if images else []
