"""Questions about photos and clips. Nothing is stored."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from sightlist.arrays import Image
from sightlist.errors import InputError, NoFaceError
from sightlist.gallery.watchlist import Watchlist
from sightlist.models.quality import USABLE
from sightlist.options import PathLike
from sightlist.pipeline import media
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.media import Medium, Subject
from sightlist.pipeline.orientation import find_upright_faces
from sightlist.results import Candidate, DetectedFace, Detection, Identification, IdentifiedFace
from sightlist.video.files import find_media
from sightlist.video.photos import PhotoFile

type Input = PathLike | PhotoFile | Image
"""A photo, clip or folder, or a BGR array."""

_CANDIDATES = 5


def expand(inputs: Iterable[Input], clips: bool = True) -> list[Medium]:
    """Folders become the files in them."""
    found: list[Medium] = []
    for item in inputs:
        if isinstance(item, np.ndarray):
            if item.dtype != np.uint8 or item.shape[2:] != (3,) or not item.size:
                got = f"{item.dtype} {list(item.shape)}"
                raise InputError(f"An image must be BGR, uint8 [height, width, 3]; got {got}.")
            found.append(item)
        elif isinstance(item, PhotoFile):
            found.append(item)
        elif (path := Path(item)).is_dir():
            if not (files := find_media(path, images=True, videos=clips)):
                raise InputError(f"{path}: no photo{' or clip' if clips else ''} in this folder")
            found += files
        else:
            found.append(path)
    return found


def label(medium: Medium) -> str:
    return str(medium) if isinstance(medium, Path | PhotoFile) else "array"


async def detect(engine: Engine, medium: Medium, min_score: float, thorough: bool) -> Detection:
    try:
        async with media.loaded(engine, medium) as frame:
            scan = partial(media.find_faces, engine, frame, min_score, thorough)
            found, rotation_degrees = await find_upright_faces(engine, frame, scan)
            found = await engine.with_landmarks(frame, found, rotation_degrees)
    except InputError as error:
        return Detection(label(medium), [], _bare(error))
    faces = [
        DetectedFace(
            face.box.clipped(frame.width, frame.height).rounded(),
            round(face.score, 4),
            [(round(x, 1), round(y, 1)) for x, y in face.landmarks],
        )
        for face in found
    ]
    return Detection(label(medium), faces, None if faces else NoFaceError("no face found"))


async def identify(
    engine: Engine, watchlist: Watchlist, medium: Medium, thorough: bool = False
) -> Identification:
    source = label(medium)
    try:
        subjects, read_error = await media.everyone(engine, medium, thorough)
    except InputError as error:
        return Identification(source, [], _bare(error))
    threshold, faces = watchlist.threshold(), []
    for subject in subjects:
        best = subject.looks[0]
        matches = watchlist.gallery.search(subject.vector, _CANDIDATES)
        candidates = [
            Candidate(m.entry.name, round(m.score, 4), m.entry.person_id) for m in matches
        ]
        score, usable = candidates[0].score if candidates else 0.0, best.quality >= USABLE
        faces.append(
            IdentifiedFace(
                source=source,
                box=best.moment.in_source(best.box),
                person=candidates[0].person if usable and score >= threshold else None,
                score=score,
                threshold=threshold,
                candidates=candidates,
                usable=usable,
                frame=best.moment.frame,
                offset=round(best.moment.offset, 3),
            )
        )
    return Identification(source, faces, read_error and _bare(read_error))


async def portrait(engine: Engine, medium: Medium) -> Subject | InputError:
    try:
        return await media.main_subject(engine, medium)
    except InputError as error:
        return _bare(error, f"{label(medium)}: ")


def _bare(error: InputError, prefix: str = "") -> InputError:
    """Without the traceback, which would keep the photo's pixels alive in the result."""
    return type(error)(f"{prefix}{error}")
