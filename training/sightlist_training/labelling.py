"""Model-labelled faces: the default detector's boxes and landmarks, for photos that have none."""

import logging
from functools import partial
from pathlib import Path

from sightlist.api import Sightlist
from sightlist.errors import InputError
from sightlist.evaluation.photos import each
from sightlist.options import Device
from sightlist.pipeline import media
from sightlist.pipeline.engine import Engine
from sightlist.video.files import files_in, is_photo
from sightlist_export.progress import Progress, quietly
from sightlist_training.annotations import Photo, photo_of

log = logging.getLogger("sightlist")

_UNSURE, _SURE = 0.4, 0.7


def photos_in(folder: Path) -> list[str]:
    """Their paths in the folder."""
    found = [path.relative_to(folder).as_posix() for path in files_in(folder) if is_photo(path)]
    if not found:
        raise InputError(f"{folder}: no photo in this folder.")
    return found


def label(
    folder: Path, models: Path | None = None, progress: Progress = quietly, device: Device = "auto"
) -> list[Photo]:
    """A photo that cannot be read is left out, with a warning."""
    found, photos = photos_in(folder), []
    with Sightlist(models=models, device=device, precision="fp32") as sightlist:
        for result in each(sightlist, partial(_label, folder), found, "Labelling", progress):
            if isinstance(result, Photo):
                photos.append(result)
            else:
                log.warning("%s", result)
    if not any(len(photo.faces) for photo in photos):
        raise InputError(f"{folder}: no face found in any photo.")
    return photos


async def _label(folder: Path, engine: Engine, name: str) -> Photo | str:
    """Landmarks come from a close-up, as they do when watching."""
    try:
        async with media.loaded(engine, folder / name) as frame:
            faces = await media.find_faces(engine, frame, _UNSURE)
            exact = await engine.close_up(frame, faces, 0)
    except InputError as error:
        return f"{folder / name} is left out: {error}"
    rows = []
    for face, close in zip(faces, exact, strict=True):
        points = [value for point in close.landmarks for value in point] if close else []
        rows.append(([*face.box, *points], bool(close) and face.score >= _SURE))
    return photo_of(folder, name, rows)
