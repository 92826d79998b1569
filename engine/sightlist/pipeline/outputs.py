"""What `--tracks` and `--annotate` write: the only traces of unlisted people, on request."""

import asyncio
import logging
import os
import re
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TextIO

import numpy as np

from sightlist import names
from sightlist.alerts.sightings import Sighting
from sightlist.arrays import Box, Image
from sightlist.camera import Camera
from sightlist.errors import SettingsError
from sightlist.pipeline.engine import Engine
from sightlist.status import StreamStatus
from sightlist.tracking.tracker import Track
from sightlist.video import address
from sightlist.video.frame import View
from sightlist.video.samples import Sample
from sightlist.video.writer import VideoWriter, draw

log = logging.getLogger(__name__)

COMMENT = "Annotated by Sightlist"


class Output(Protocol):
    path: Path

    async def write(
        self,
        sample: Sample,
        tracks: Sequence[Track],
        sightings: Mapping[Track, Sighting],
        redacted_image: Image | None,
    ) -> None: ...

    async def close(self) -> None: ...


class Outputs:
    """One stream's. A file that cannot be written, as on a full disk, is given up."""

    def __init__(
        self,
        engine: Engine,
        status: StreamStatus,
        tracks: Path | None,
        annotate: Path | None,
        keep: bool,
    ) -> None:
        """With `keep`, a name that is taken gets a number."""
        self._status = status
        self._working: list[Output] = []
        if tracks:
            self._working.append(TrackFile(_path(tracks, status.name, TrackFile.suffix, keep)))
        if annotate:
            path = _path(annotate, status.name, Annotation.suffix, keep)
            self._working.append(Annotation(engine, path, status))

    def __bool__(self) -> bool:
        return bool(self._working)

    async def write(
        self,
        sample: Sample,
        tracks: Sequence[Track],
        sightings: Mapping[Track, Sighting],
        redacted_image: Image | None,
    ) -> None:
        for output in list(self._working):
            await self._try(output, output.write(sample, tracks, sightings, redacted_image))

    async def close(self) -> None:
        for output in list(self._working):
            await self._try(output, output.close())

    async def _try(self, output: Output, job: Awaitable[None]) -> None:
        try:
            await job
        except OSError as error:
            self._status.output_error = f"{output.path}: {error.strerror}"
            log.error("%s. It is left unfinished.", self._status.output_error)
            self._working.remove(output)
            with suppress(OSError):
                await output.close()


def _path(folder: Path, stream: str, suffix: str, keep: bool = False) -> Path:
    path, number = folder / names.file_name(stream, suffix), 1
    while keep and os.path.lexists(path):
        path = folder / names.file_name(stream, f".{(number := number + 1)}{suffix}")
    return path


def prepare_folder(
    folder: Path, kind: "type[TrackFile | Annotation]", cameras: Sequence[Camera]
) -> None:
    """Only an earlier run's output may be replaced, and never a source."""
    folder.mkdir(parents=True, exist_ok=True)
    files = (Path(camera.url) for camera in cameras if address.is_file(camera.url))
    sources = set(map(_get_file_id, files))
    for path in (_path(folder, camera.stream, kind.suffix) for camera in cameras):
        if not (file_id := _get_file_id(path)):
            continue
        if file_id in sources:
            raise SettingsError(f"{path} is a source and would be overwritten. Use another folder.")
        with path.open("rb") as file:
            start = file.read(4096)
        if start and not kind.signature.search(start):
            raise SettingsError(
                f"{path} is not Sightlist's and would be overwritten. Use another folder."
            )


def _get_file_id(path: Path) -> tuple[int, int] | None:
    try:
        details = path.stat()
    except OSError:  # reported by the stream that opens it
        return None
    return details.st_dev, details.st_ino


def _create_private_file(path: Path) -> Path:
    """Create it empty with mode 0600. An earlier file is unlinked, as others may hold it open."""
    if path.is_file():
        path.unlink()
    path.touch(0o600)
    return path


class TrackFile:
    """MOTChallenge rows for the analysed frames."""

    suffix, signature = ".txt", re.compile(rb"\A([\d.]+,){7}-1,-1,-1\r?\n")

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: TextIO | None = None

    async def write(
        self,
        sample: Sample,
        tracks: Sequence[Track],
        sightings: Mapping[Track, Sighting],
        redacted_image: Image | None,
    ) -> None:
        frame = sample.frame
        self._file = self._file or _create_private_file(self.path).open("w", encoding="ascii")
        for track in tracks:
            x, y, w, h = sample.moment.in_source(track.box.clipped(frame.width, frame.height))
            row = sample.moment.frame + 1, track.id, x, y, w, h, round(track.face.score, 3)
            print(*row, -1, -1, -1, sep=",", file=self._file)

    async def close(self) -> None:
        if self._file:
            self._file.close()


class Annotation:
    """The source with its tracks drawn in.

    Faces are verified only in analyzed frames, so each `redacted_image` is held until the next.
    Without it, every source frame is written, with interpolated boxes.
    """

    suffix, signature = ".mp4", re.compile(re.escape(COMMENT.encode()))

    def __init__(self, engine: Engine, path: Path, status: StreamStatus) -> None:
        self._engine, self.path, self._status = engine, path, status
        self._writer: VideoWriter | None = None
        self._boxes: dict[int, Box] = {}
        self._offset = 0.0
        self._previous_image: Image | None = None

    async def write(
        self,
        sample: Sample,
        tracks: Sequence[Track],
        sightings: Mapping[Track, Sighting],
        redacted_image: Image | None,
    ) -> None:
        boxes = {track.id: track.box for track in tracks}
        labels = {track.id: sighting.entry.name for track, sighting in sightings.items()}
        if redacted_image is not None:
            marks = [(box, labels.get(key)) for key, box in boxes.items()]
            await asyncio.to_thread(self._write_redacted, sample, redacted_image, marks)
            return
        frames = [*sample.between, (sample.frame, sample.moment.offset)]
        span = max(sample.moment.offset - self._offset, 1e-6)
        for frame, offset in frames:
            (image,) = await self._engine.download([View.whole(frame)])
            behind = (sample.moment.offset - offset) / span
            between = {
                key: Box(*(box + behind * np.subtract(self._boxes.get(key, box), box)).tolist())
                for key, box in boxes.items()
            }
            marks = [(box, labels.get(key)) for key, box in between.items()]
            await asyncio.to_thread(self._write, image, marks, offset)
        self._boxes, self._offset = boxes, sample.moment.offset

    async def close(self) -> None:
        if self._writer:
            await asyncio.to_thread(self._writer.close)

    def _write_redacted(
        self, sample: Sample, image: Image, marks: list[tuple[Box, str | None]]
    ) -> None:
        previous_image = image if self._previous_image is None else self._previous_image
        for _, offset in sample.between:
            self._write(previous_image, [], offset)
        self._write(image, marks, sample.moment.offset)
        self._previous_image = image

    def _write(self, image: Image, marks: list[tuple[Box, str | None]], offset: float) -> None:
        with self._engine.clock.stage("annotate"):
            if self._writer is None:
                height, width, _ = image.shape
                path, frame_rate = _create_private_file(self.path), self._status.frame_rate or 25
                self._writer = VideoWriter(path, width, height, frame_rate, COMMENT)
            draw(image, marks)
            self._writer.write(image, offset)
