"""Stored crops as a PNG file, which enrols again exactly as they were.

The crops of a photo or clip stand side by side, and a text chunk holds what was known of them.
"""

import zlib
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pydantic
from PIL.PngImagePlugin import PngInfo, putchunk

from sightlist.arrays import Image
from sightlist.store.people import StoredMedium
from sightlist.video import photos

_KEY = "sightlist"
_HEADER_BYTES = 33  # every PNG's signature and IHDR chunk


class Label(pydantic.BaseModel):
    source: str
    sha256: Annotated[str, pydantic.Field(pattern="^[0-9a-f]{64}$")]
    grades: list[tuple[Annotated[float, pydantic.Field(gt=0, le=1)], bool]]
    """Each crop's quality, and whether it is grey."""
    checksum: int


class Portraits(NamedTuple):
    label: Label
    crops: list[Image]


def write(path: Path, medium: StoredMedium) -> None:
    strip = np.hstack([photos.decode(face.crop) for face in medium.faces])
    grades = [(face.quality, face.grey) for face in medium.faces]
    label = Label(
        source=medium.source, sha256=medium.sha256, grades=grades, checksum=zlib.crc32(strip.data)
    )
    png = medium.faces[0].crop if len(grades) == 1 else photos.encode(strip, ".png")
    (text := PngInfo()).add_itxt(_KEY, label.model_dump_json())
    with path.open("xb") as file:  # compressing a stored crop again would be most of an export
        file.write(png[:_HEADER_BYTES])
        putchunk(file, *text.chunks[0][:2])
        file.write(png[_HEADER_BYTES:])


def read(path: Path | photos.PhotoFile) -> Portraits | None:
    """None for any other file. One that has been edited since is an ordinary photo."""
    if not path.name.lower().endswith(".png"):
        return None
    with photos.opened(path) as photo:
        text, (width, height) = photo.info.get(_KEY), photo.size
    if text is None:
        return None
    try:
        label = Label.model_validate_json(str(text))
    except pydantic.ValidationError:
        return None
    if width != height * len(label.grades):
        return None
    strip = photos.read_photo(path)
    if zlib.crc32(strip.data) != label.checksum:
        return None
    return Portraits(label, [crop.copy() for crop in np.hsplit(strip, len(label.grades))])
