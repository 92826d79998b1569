"""Split a file into segments: byte ranges that each need a demuxer and a decoder of their own.

FFmpeg configures both from the start of a file. It drops or misreads what follows a second file
header (concatenated recordings), a new program map (MPEG-TS) or a change of codec.
"""

import re
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sightlist.video import mpegts

_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 1024
_MIN_SEGMENT_BYTES = 128
_PACKET_HEADER_SEARCH_BYTES = 1 << 16

_HEVC_VPS = rb"\x40\x01\x0c.\xff\xff"
_H264_SPS_AND_PPS = (
    rb"[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4].{2,250}?\x00\x00\x01[\x28\x48\x68]"
)
_PARAMETER_SETS = re.compile(
    rb"\x00\x00\x01(?:(?P<hevc>%b)|(?P<h264>%b))" % (_HEVC_VPS, _H264_SPS_AND_PPS), re.S
)

type _BoundaryFinder = Callable[[BinaryIO, int, int], int | None]
"""Takes the file, a segment's first byte and the file size. Returns the next segment's first."""


def find_segments(path: Path, format_name: str) -> Generator[range]:
    """Yield the byte ranges in order. MP4, Matroska and AVI cost only a walk over their headers."""
    find_boundary = _BOUNDARY_FINDERS.get(format_name.partition(",")[0])
    with path.open("rb") as file:
        start, file_size = 0, path.stat().st_size
        while start < file_size:
            end = (find_boundary and find_boundary(file, start, file_size)) or file_size
            yield range(start, end)
            start = end


def _read_chunks(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Yield each chunk with its position. A chunk overlaps the next by `_OVERLAP_BYTES`."""
    for position in range(start, end, _CHUNK_BYTES):
        file.seek(position)
        yield position, file.read(_CHUNK_BYTES + _OVERLAP_BYTES)


def _search(
    file: BinaryIO, pattern: re.Pattern[bytes], start: int, end: int
) -> Iterator[tuple[int, re.Match[bytes]]]:
    for position, chunk in _read_chunks(file, start, end):
        for match in pattern.finditer(chunk):
            if match.start() < _CHUNK_BYTES:
                yield position + match.start(), match


def _find_file_header(
    signature: bytes,
    parse_size: Callable[[bytes], int | None] | None,
    file: BinaryIO,
    start: int,
    file_size: int,
    fragment_signature: bytes | None = None,
) -> int | None:
    """Find the next `signature`, skipping the top-level elements that `parse_size` can measure.

    After an invalid element, where FFmpeg stops, `fragment_signature` also starts a segment.
    """
    pattern, position, previous_position = re.compile(signature, re.S), start, start
    while parse_size and position < file_size:
        file.seek(position)
        header = file.read(64)
        if position >= start + _MIN_SEGMENT_BYTES and pattern.match(header):
            return position
        if not (size := parse_size(header)):
            break
        previous_position, position = position, position + size
    if position == file_size:
        return None
    # The last valid element may be truncated, with the next file inside its declared size.
    if fragment_signature:
        pattern = re.compile(signature + b"|" + fragment_signature, re.S)
    search_start = max(previous_position + 1, start + _MIN_SEGMENT_BYTES)
    matches = _search(file, pattern, search_start, file_size)
    return next((match_position for match_position, _ in matches), None)


def _parse_mp4_box_size(header: bytes) -> int | None:
    size = int.from_bytes(header[:4])
    size = int.from_bytes(header[8:16]) if size == 1 else size
    return size if size >= 8 and re.fullmatch(rb"[\w ]{4}", header[4:8]) else None


def _parse_riff_size(header: bytes) -> int | None:
    return 8 + int.from_bytes(header[4:8], "little") if header.startswith(b"RIFF") else None


def _parse_ebml_size(header: bytes) -> int | None:
    if len(header) < 12 or header[:4] not in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"):
        return None
    length = 9 - header[4].bit_length()
    return 4 + length + int.from_bytes(header[4 : 4 + length]) % (1 << 7 * length)


def _find_codec_change(
    packet_header: bytes | None, file: BinaryIO, start: int, file_size: int
) -> int | None:
    """Find a switch between H.264 and H.265, and return the `packet_header` before it, if any."""
    matches = _search(file, _PARAMETER_SETS, start, file_size)
    if not (first := next(matches, None)):
        return None
    first_position, first_codec = first[0], first[1].lastgroup
    position = next((p for p, match in matches if match.lastgroup != first_codec), None)
    if position is None or packet_header is None:
        return position
    file.seek(window_start := max(position - _PACKET_HEADER_SEARCH_BYTES, first_position))
    index = file.read(position - window_start).rfind(packet_header)
    return position if index < 0 else window_start + index


def _find_program_change(file: BinaryIO, start: int, file_size: int) -> int | None:
    tracker = mpegts.ProgramTracker()
    for position, chunk in _read_chunks(file, start, file_size):
        for index, pid, section in mpegts.find_sections(chunk, _CHUNK_BYTES):
            if boundary := tracker.add_section(position + index, pid, section):
                return boundary
    return None


_BOUNDARY_FINDERS: dict[str, _BoundaryFinder] = {
    "mov": partial(
        _find_file_header,
        rb"\x00\x00\x00.ftyp",
        _parse_mp4_box_size,
        fragment_signature=rb"\x00\x00..moof\x00\x00\x00\x10mfhd",
    ),
    "matroska": partial(_find_file_header, rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86", _parse_ebml_size),
    "avi": partial(_find_file_header, rb"RIFF....AVI LIST", _parse_riff_size),
    "flv": partial(_find_file_header, rb"FLV\x01.\x00\x00\x00\x09\x00\x00\x00\x00", None),
    "asf": partial(_find_file_header, rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\x00\xaa", None),
    "nut": partial(_find_file_header, rb"nut/multimedia container\x00", None),
    "mpegts": _find_program_change,
    "mpeg": partial(_find_codec_change, b"\x00\x00\x01\xba"),
    "dhav": partial(_find_codec_change, b"DHAV"),
    "h264": partial(_find_codec_change, None),
    "hevc": partial(_find_codec_change, None),
}
