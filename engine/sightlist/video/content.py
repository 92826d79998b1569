"""Classify a file by its content."""

import codecs
import os
import re
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av.error

from sightlist.errors import InputError
from sightlist.video import photos
from sightlist.video.container import (
    PLAYLIST_SUFFIXES,
    is_image_format,
    list_video_tracks,
    open_file,
)
from sightlist.video.segments import find_segments

MAX_SIDECAR_BYTES = 64 * 1024
"""A larger binary file of unknown format may be a proprietary or encrypted recording."""

_IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|gif|hei[cf]|hif|jfif|jpe|jpe?g|p[gp]m|png|tiff?|webp)", re.I
)
_VIDEO_SUFFIX = re.compile(
    r"\.(h?26[45]|3gp|asf|avi|dav|flv|g64|hevc|m2ts?|m4[sv]|mjpe?g"
    r"|mkv|mov|mp4|mpe?g|m?ts|mxf|ogv|tod|vob|webm|wmv|y4m)",
    re.I,
)
# Indexes, thumbnails, documents and player programs that recorders export beside their video.
_SIDECAR_SUFFIXES = PLAYLIST_SUFFIXES | frozenset(
    {
        *(".bdm", ".bup", ".clpi", ".cpi", ".idx", ".ifo", ".moi", ".mpl", ".mpls", ".pgi"),
        *(".db", ".sqlite", ".sub", ".sup", ".thm", ".tdt", ".tid", ".ico", ".svg", ".ttf"),
        *(".chm", ".doc", ".docx", ".ods", ".odt", ".pdf", ".pptx", ".xls", ".xlsx"),
        *(".dll", ".exe", ".lnk", ".msi"),
    }
)
_MIN_PROBE_SCORE = 25  # below it, FFmpeg is guessing
_MAX_IMAGE_FRAMES = 3  # a JPEG file can append a preview, a depth map or a gain map
_TEXT_SAMPLE_BYTES = 4096


class FileKind(Enum):
    IMAGE = auto()
    VIDEO = auto()
    SIDECAR = auto()
    """Known to be neither. A directory's are skipped."""
    UNREADABLE = auto()
    """It may hold images or video, and cannot be opened. It is reported as an error."""


@dataclass(frozen=True)
class _Header:
    format_name: str
    video_track_count: int


def has_image_suffix(path: Path) -> bool:
    return _IMAGE_SUFFIX.fullmatch(path.suffix) is not None


def classify_file(path: Path) -> FileKind:
    """The suffix decides only for sidecars, and for a file whose content is not recognized."""
    if path.suffix.lower() in _SIDECAR_SUFFIXES:
        return FileKind.SIDECAR
    is_image = _is_image(path)
    if is_image and has_image_suffix(path):
        return FileKind.IMAGE
    header = _read_header(path)
    if header and (header.format_name == "mjpeg" or is_image_format(header.format_name)):
        return FileKind.VIDEO if _is_image_sequence(path) else FileKind.IMAGE
    if is_image:
        return FileKind.IMAGE
    if header and header.video_track_count:
        return FileKind.VIDEO
    if has_image_suffix(path):
        return FileKind.IMAGE
    if _VIDEO_SUFFIX.fullmatch(path.suffix):
        return FileKind.VIDEO
    return FileKind.SIDECAR if header or _is_small_or_text(path) else FileKind.UNREADABLE


def count_video_tracks(path: Path) -> int:
    """Those that run side by side at the start of the file. 0 if it cannot be opened."""
    header = _read_header(path)
    return header.video_track_count if header else 0


def split_recording(path: Path) -> Iterator[range | None]:
    """Yield each segment's byte range, or just None if the file is to be opened whole."""
    header = _read_header(path)
    if not header:
        yield None
        return
    try:
        file_size = path.stat().st_size
        for segment in find_segments(path, header.format_name):
            # A recorder may still be appending to the file.
            yield None if segment == range(file_size) else segment
    except OSError as error:
        raise InputError(error.strerror) from None


def _read_header(path: Path) -> _Header | None:
    try:
        details = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(details.st_mode):  # reading a pipe would consume it
        return None
    return _read_header_cached(path.absolute(), (details.st_size, details.st_ctime_ns))


@lru_cache(maxsize=16_384)
def _read_header_cached(path: Path, _version: tuple[int, int]) -> _Header | None:
    try:
        with open_file(path, header_only=True) as container:
            format_name, track_count = container.format.name, len(list_video_tracks(container))
            has_audio = bool(container.streams.audio)
            if container.probe_score < _MIN_PROBE_SCORE or not (track_count or has_audio):
                return None
        if track_count > 1:  # FFmpeg also lists the tracks of later segments
            with closing(find_segments(path, format_name)) as segments:
                segment = next(segments)
            with open_file(path, segment, header_only=True) as container:
                track_count = len(list_video_tracks(container))
    except (av.error.FFmpegError, OSError):
        return None
    return _Header(format_name, track_count)


def _is_image(path: Path) -> bool:
    with suppress(InputError), photos.opened(path):
        return True
    return False


def _is_image_sequence(path: Path) -> bool:
    with (
        suppress(av.error.FFmpegError),
        open_file(path, header_only=True) as container,
    ):
        frames = (packet for packet in container.demux() if packet.size)
        return any(True for _ in islice(frames, _MAX_IMAGE_FRAMES, None))
    return False


def _is_small_or_text(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            sample, file_size = file.read(_TEXT_SAMPLE_BYTES), os.fstat(file.fileno()).st_size
    except OSError:
        return False
    is_utf16 = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return file_size <= MAX_SIDECAR_BYTES or is_utf16 or not re.search(rb"[\x00-\x08]", sample)
