"""Faces in photos, as WIDER FACE's text file has them, or RetinaFace's with five points."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightlist.arrays import Floats, Image
from sightlist.errors import InputError
from sightlist.evaluation.photos import require
from sightlist.tables.delimited import text_lines
from sightlist.video.photos import read_photo
from sightlist_export.cache import write_whole

_WIDER_ROW = "x y w h, and perhaps blur expression illumination invalid occlusion pose"
_POINTS_ROW = "x y w h, and perhaps x y flag for each of five points, and a score"
_INVALID = 7
_Line = tuple[int, str]


@dataclass(frozen=True, slots=True)
class Photo:
    folder: Path
    name: str
    """Its path in the `folder`."""
    faces: Floats
    """`[n, 14]`: x, y, w, h and five points, which are NaN where they are not known."""
    unsure: Floats
    """`[n, 4]`: boxes that count neither as faces nor as background."""

    def read(self) -> Image:
        try:
            return read_photo(self.folder / self.name)
        except InputError as error:
            raise InputError(f"{self.folder / self.name}: {error}") from None


def photo_of(folder: Path, name: str, rows: Iterable[tuple[list[float], bool]]) -> Photo:
    """Each row is a box, with or without points, and whether it is surely a face."""
    faces, unsure = [], []
    for values, sure in rows:
        if min(values[2:4]) <= 0:  # WIDER FACE has some
            continue
        if sure:
            faces.append(values + [math.nan] * (14 - len(values)))
        else:
            unsure.append(values[:4])
    arrays = np.array(faces, np.float32).reshape(-1, 14), np.array(unsure, np.float32)
    return Photo(folder, name, arrays[0], arrays[1].reshape(-1, 4))


def read_annotations(file: Path, images: Path | None = None) -> list[Photo]:
    """The first line tells the format. The photos must exist."""
    if file.suffix.lower() in (".mat", ".zip"):
        raise InputError(f"{file}: give a text file, such as wider_face_train_bbx_gt.txt.")
    lines = [(n, line.strip()) for n, line in enumerate(text_lines(file), 1) if line.strip()]
    if not lines:
        raise InputError(f"{file}: the file is empty.")
    parse = _with_points if lines[0][1].startswith("#") else _wider
    entries = [(name.replace("\\", "/"), rows) for name, rows in parse(file, lines)]
    folder = images or _images_of(file, entries[0][0])
    require(folder / name for name, _ in entries)
    return [photo_of(folder, name, rows) for name, rows in entries]


def write_annotations(file: Path, photos: Iterable[Photo]) -> None:
    """In RetinaFace's format. A score of 0 marks an unsure box."""
    lines = []
    for photo in photos:
        lines.append(f"# {photo.name}")
        for face in [*photo.faces, *photo.unsure]:
            known = len(face) > 4 and not np.isnan(face[4:]).any()
            points = np.pad(face[4:].reshape(5, 2), [(0, 0), (0, 1)]) if known else [-1] * 15
            values = [*face[:4], *np.ravel(points), len(face) > 4]
            lines.append(" ".join(f"{round(float(value), 2):g}" for value in values))
    write_whole(file, "\n".join([*lines, ""]).encode())


def _images_of(file: Path, first: str) -> Path:
    """Beside the file, or where WIDER FACE's archives unpack."""
    here, part = file.absolute().parent, "WIDER_val" if "val" in file.stem else "WIDER_train"
    for folder in (here, here / "images", here / part / "images", here.parent / part / "images"):
        if (folder / first).is_file():
            return folder
    raise InputError(f"{file}: cannot find {first} near it. Name its folder with --images DIR.")


def _wider(file: Path, lines: list[_Line]) -> Iterator[tuple[str, list[tuple[list[float], bool]]]]:
    at = 0
    while at < len(lines):
        number, name = lines[at]
        if not any(map(str.isalpha, name)):
            raise _fault(file, lines[at], "a photo's path, after as many faces as the count says")
        if at + 1 == len(lines) or not lines[at + 1][1].isdecimal():
            line = lines[min(at + 1, len(lines) - 1)]
            raise _fault(file, line, "a photo's path, and on the next line its number of faces")
        count, at = int(lines[at + 1][1]), at + 2
        rows = [_numbers(file, line, (4, 10), _WIDER_ROW) for line in lines[at : at + count]]
        if len(rows) < count:
            raise InputError(f"{file}, line {number}: it ends before this photo's {count} faces.")
        at += count
        if not count and at < len(lines) and set(lines[at][1].split()) == {"0"}:
            at += 1  # the official file has a row of zeros for a photo with no face
        yield name, [(row[:4], not any(row[_INVALID : _INVALID + 1])) for row in rows]


def _with_points(
    file: Path, lines: list[_Line]
) -> Iterator[tuple[str, list[tuple[list[float], bool]]]]:
    starts = [index for index, (_, text) in enumerate(lines) if text.startswith("#")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        rows = []
        for line in lines[start + 1 : end]:
            row = _numbers(file, line, (4, 19, 20), _POINTS_ROW)
            known = len(row) > 4 and min(row[6:19:3]) >= 0
            points = [row[i + axis] for i in range(4, 19, 3) for axis in (0, 1)] if known else []
            rows.append((row[:4] + points, row[19:] != [0]))
        yield lines[start][1][1:].strip(), rows


def _numbers(file: Path, line: _Line, lengths: tuple[int, ...], form: str) -> list[float]:
    try:
        values = [float(field) for field in line[1].split()]
    except ValueError:
        values = []
    if len(values) not in lengths or not all(map(math.isfinite, values)):
        raise _fault(file, line, form)
    return values


def _fault(file: Path, line: _Line, form: str) -> InputError:
    return InputError(f"{file}, line {line[0]}: expected {form}; got '{line[1][:80]}'.")
