"""Detect lost packets and changes of PID or codec in an MPEG transport stream (ISO/IEC 13818-1)."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

_SYNC_BYTE = 0x47
_PACKET_BYTES = 188
_PACKET_LAYOUTS = (0, 188), (4, 192), (0, 192), (0, 204)  # offset of the sync byte, and stride
_PAT, _PMT = 0, 2  # table ids
_MAX_PAT_TO_PMT_BYTES = 4 * 204
# MPEG-1, MPEG-2, MPEG-4 part 2, H.264, H.265, H.266, AVS and VC-1
_VIDEO_STREAM_TYPES = frozenset({0x01, 0x02, 0x10, 0x1B, 0x24, 0x33, 0x42, 0xEA})

type _Program = tuple[int, int]
"""The PMT's PID, and the program number."""
type _VideoStreams = frozenset[tuple[int, int]]
"""Each one's stream type and PID."""


def has_packet_loss(data: bytes, allow_counter_reset: bool) -> bool:
    """Whether `data` loses sync, or its first PID's continuity counter skips a value."""
    array = np.frombuffer(data, np.uint8)
    for offset, stride in _PACKET_LAYOUTS:
        starts = np.arange(offset, len(array) - 3, stride)
        if len(starts) and (array[starts] == _SYNC_BYTE).all():
            pids = (array[starts + 1].astype(int) << 8 | array[starts + 2]) & 0x1FFF
            has_payload = array[starts + 3] & 0x10 > 0
            counters = array[starts + 3][has_payload & (pids == pids[0])]
            return not allow_counter_reset and bool((np.diff(counters) & 0x0F > 1).any())
    return True


def find_sections(chunk: bytes, limit: int) -> Iterator[tuple[int, int, bytes]]:
    """Yield the index, PID and section of each PAT and PMT packet that starts before `limit`.

    No packet alignment is assumed, as files get cut in mid-packet. The CRC rejects false matches.
    """
    data = np.frombuffer(chunk, np.uint8)

    def get_bytes(indexes: np.ndarray) -> np.ndarray:
        return data.take(indexes, mode="clip")

    starts = np.flatnonzero(data[:limit] == _SYNC_BYTE)
    starts = starts[get_bytes(starts + 1) & 0xC0 == 0x40]  # payload_unit_start_indicator
    has_adaptation_field = get_bytes(starts + 3) & 0x20 > 0
    payloads = starts + 4 + has_adaptation_field * (get_bytes(starts + 4).astype(int) + 1)
    sections = payloads + 1 + get_bytes(payloads)
    is_table = (get_bytes(sections) | _PMT == _PMT) & (get_bytes(sections + 1) == 0xB0)
    for start, index in zip(starts[is_table].tolist(), sections[is_table].tolist(), strict=True):
        end = index + 3 + int.from_bytes(chunk[index + 2 : index + 3])
        if index + 12 <= end <= start + _PACKET_BYTES and _has_valid_crc(chunk[index:end]):
            yield start, _read_pid(chunk, start + 1), chunk[index:end]


class ProgramTracker:
    """The video streams of one segment's programs."""

    def __init__(self) -> None:
        self._video_streams: dict[_Program, _VideoStreams] = {}
        self._is_program_removed = False
        self._pat_position = 0

    def add_section(self, position: int, pid: int, section: bytes) -> int | None:
        """Return where the next segment starts, if this table replaces a video stream."""
        known = self._video_streams
        if section[0] == _PAT:
            self._is_program_removed = not known.keys() <= _parse_programs(section)
            self._pat_position = position
        elif streams := _parse_video_streams(section):
            program = pid, int.from_bytes(section[3:5])
            if (program in known or self._is_program_removed) and streams not in known.values():
                follows_pat = 0 < position - self._pat_position <= _MAX_PAT_TO_PMT_BYTES
                return self._pat_position if follows_pat else position
            known[program] = streams
        return None


@lru_cache(maxsize=256)
def _has_valid_crc(section: bytes) -> bool:
    crc = 0xFFFFFFFF
    for byte in section:
        crc ^= byte << 24
        for _ in range(8):
            crc = crc << 1 ^ (0x104C11DB7 if crc >> 31 else 0)
    return crc == 0


@lru_cache(maxsize=256)
def _parse_programs(pat: bytes) -> frozenset[_Program]:
    indexes = range(8, len(pat) - 4, 4)
    return frozenset((_read_pid(pat, i + 2), int.from_bytes(pat[i : i + 2])) for i in indexes)


@lru_cache(maxsize=256)
def _parse_video_streams(pmt: bytes) -> _VideoStreams:
    index, streams = 12 + _read_length(pmt, 10), set()
    while index + 5 <= len(pmt) - 4:
        if pmt[index] in _VIDEO_STREAM_TYPES:
            streams.add((pmt[index], _read_pid(pmt, index + 1)))
        index += 5 + _read_length(pmt, index + 3)
    return frozenset(streams)


def _read_pid(data: bytes, index: int) -> int:
    return int.from_bytes(data[index : index + 2]) & 0x1FFF


def _read_length(data: bytes, index: int) -> int:
    return int.from_bytes(data[index : index + 2]) & 0x0FFF
