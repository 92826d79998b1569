"""From what the user names to photos to train on, and others to validate on."""

import hashlib
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sightlist.errors import InputError, SettingsError
from sightlist.evaluation.photos import require
from sightlist.options import Device
from sightlist_export.progress import Progress
from sightlist_training.annotations import Photo, photo_of, read_annotations, write_annotations
from sightlist_training.labelling import label, photos_in

log = logging.getLogger("sightlist")

_ONE_IN = 20
_MOST_HELD_OUT = 1000


@dataclass(frozen=True)
class Source:
    """An annotation file, or a folder of photos."""

    path: Path
    images: Path | None = None
    """Where a file's photos are."""
    aligned: bool = False
    """The folder's photos are aligned crops already."""
    models: Path | None = None
    device: Device = "auto"

    def photos(self, labels: Path, progress: Progress, resuming: bool = False) -> list[Photo]:
        """A folder is model-labelled into the file `labels`, and again if its photos change."""
        require([self.path])
        if not self.path.is_dir():
            if self.aligned:
                raise SettingsError("--aligned is for a folder of crops, not an annotation file.")
            return read_annotations(self.path, self.images)
        if self.images:
            raise SettingsError("--images is for an annotation file, not a folder.")
        if self.aligned:
            return [photo_of(self.path, name, []) for name in photos_in(self.path)]
        names = hashlib.sha256(ascii(photos_in(self.path)).encode()).hexdigest()
        stamp = labels.with_suffix(".sha256")
        if labels.exists() and (resuming or not stamp.exists() or stamp.read_text() == names):
            log.info("Using the model-labelled faces in %s, and no photo added since.", labels)
        else:
            log.info("The faces in %s are model-labelled, by the default detector.", self.path)
            write_annotations(labels, label(self.path, self.models, progress, self.device))
            stamp.write_text(names)
        return read_annotations(labels, self.path)


def readable(photos: Sequence[Photo]) -> list[Photo]:
    kept = []
    for photo in photos:
        try:
            photo.read()
            kept.append(photo)
        except InputError as error:
            log.warning("%s. It is left out of validation.", str(error).rstrip("."))
    return kept


def hold_out(
    photos: Sequence[Photo], group: Callable[[Photo], str]
) -> tuple[list[Photo], list[Photo]]:
    """Those to train on, and whole groups to validate on: a twentieth, or about 1,000 photos."""
    groups = sorted({group(photo) for photo in photos}, key=lambda g: (zlib.crc32(g.encode()), g))
    if len(groups) < 2:
        raise InputError("There is too little to hold any out. Add data, or give --validation.")
    one_in = max(_ONE_IN, len(photos) // _MOST_HELD_OUT)
    held = set(groups[: max(len(groups) // one_in, 1)])
    sizes = Counter(map(group, photos))
    if several := [name for name in groups if sizes[name] > 1]:  # people, who are scored in pairs
        if not held.intersection(several) and len(several) > 1:
            held.add(several[0])
        held.update(groups[:2] if len(held) < 2 < len(groups) - 1 else ())
    return [p for p in photos if group(p) not in held], [p for p in photos if group(p) in held]


def digest(photos: Sequence[Photo]) -> str:
    """Of the names and labels, wherever the folder is."""
    summary = hashlib.sha256()
    for photo in photos:
        summary.update(photo.name.encode() + photo.faces.tobytes() + photo.unsure.tobytes())
    return summary.hexdigest()
