"""Demux a recording, and detect missing data that causes no decoder error."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from sightlist.video import mpegts
from sightlist.video.container import Packet, get_duration, is_mp4

_END_TOLERANCE_SECONDS = 1.0
_MAX_OVERHEAD_BYTES = 512
"""Between two consecutive packets of an intact file in one of `_CONTIGUOUS_FORMATS`."""
_MAX_CHECKED_BYTES = 1 << 24
_CONTIGUOUS_FORMATS = ("matroska,webm", "flv")


class RecordingDemuxer:
    """The packets of one video track."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        period: float,
        path: Path | None,
        file_offset: int,
    ) -> None:
        """`path` is None unless it is a regular file. `container` starts at its `file_offset`."""
        self.leading_packet_count = 0
        """Packets before the first key frame."""
        self.missing_seconds = 0.0
        """Once all packets are read: how much more video the header declares."""
        self.resync_timestamps: deque[int] = deque(maxlen=64)
        """The pts of the latest packets that followed invalid or missing bytes."""
        self._container, self._stream, self._period = container, stream, period
        self._packet_count = 0
        self._first_dts_seconds, self._end_seconds = math.inf, 0.0
        self._is_mp4 = is_mp4(container)
        self._is_contiguous = container.format.name in _CONTIGUOUS_FORMATS
        self._has_declared_duration = (
            container.duration_estimation_method == "stream" and not self._is_mp4
        )
        self._position, self._has_skipped_bytes = 0, False
        self._ts_path = path if container.format.name == "mpegts" else None
        self._file_offset, self._time_base = file_offset, float(stream.time_base or 0)

    def read_packets(self) -> Iterator[Packet]:
        container, stream = self._container, self._stream
        is_fragmented = self._is_mp4 and stream.frames < len(stream.index_entries)
        # Audio can outlast the video, and account for the declared duration and for byte gaps.
        needs_all_streams = self._is_contiguous or self._has_declared_duration
        has_key_frame, previous = False, None
        for packet in container.demux() if needs_all_streams else container.demux(stream):
            if packet.size and needs_all_streams:
                self._check_position(packet)
                self._update_time_range(packet)
            if packet.stream is not stream:
                continue
            if packet.size:
                if packet.is_discard and is_fragmented and has_key_frame:
                    packet = _copy_without_discard_flag(packet)
                self._packet_count += 1
                has_key_frame |= packet.is_keyframe
                self.leading_packet_count += not (has_key_frame or packet.is_discard)
                self._check_continuity(previous, packet)
                previous = packet
            yield packet
        self.missing_seconds = self._compute_missing_seconds()

    def _update_time_range(self, packet: Packet) -> None:
        time_base, pts, dts = float(packet.time_base), packet.pts, packet.dts
        if dts is not None:
            self._first_dts_seconds = min(self._first_dts_seconds, dts * time_base)
        end = (pts or dts or 0) + (packet.duration or 0)
        self._end_seconds = max(self._end_seconds, end * time_base)

    def _check_position(self, packet: Packet) -> None:
        if self._is_contiguous and (position := packet.pos):
            self._has_skipped_bytes |= 0 < self._position < position - _MAX_OVERHEAD_BYTES
            self._position = max(self._position, position) + packet.size

    def _check_continuity(self, previous: Packet | None, packet: Packet) -> None:
        has_lost_bytes = self._has_skipped_bytes or self._has_lost_ts_packets(previous, packet)
        self._has_skipped_bytes = False
        if has_lost_bytes and packet.pts is not None:
            self.resync_timestamps.append(packet.pts)

    def _has_lost_ts_packets(self, previous: Packet | None, packet: Packet) -> bool:
        """FFmpeg's parsers drop the flag for lost packets, so check the bytes at each time gap."""
        if not (self._ts_path and previous and previous.pos and packet.pos):
            return False
        if ((packet.dts or 0) - (previous.dts or 0)) * self._time_base < 1.5 * self._period:
            return False
        try:
            with self._ts_path.open("rb") as file:
                file.seek(self._file_offset + previous.pos)
                data = file.read(min(max(packet.pos - previous.pos, 0) + 8, _MAX_CHECKED_BYTES))
        except OSError:
            return True
        # The counter also restarts where two intact files are joined, which is at a key frame.
        return mpegts.has_packet_loss(data, allow_counter_reset=packet.is_keyframe)

    def _compute_missing_seconds(self) -> float:
        container, stream = self._container, self._stream
        if self._is_mp4:
            return max(len(stream.index_entries) - self._packet_count, 0) * self._period
        duration = get_duration(container, stream)
        if not duration or not self._has_declared_duration:
            return 0.0
        # FLV counts its duration from the first dts, which precedes `start_time`.
        start_time = min((container.start_time or 0) / av.time_base, self._first_dts_seconds)
        missing = start_time + duration - self._end_seconds
        return missing if missing > _END_TOLERANCE_SECONDS + 2 * self._period else 0.0


def _copy_without_discard_flag(packet: Packet) -> Packet:
    """FFmpeg discards the frames of an MP4 fragment whose timestamps restart."""
    copy: Packet = av.Packet(bytes(packet))
    copy.stream, copy.time_base = packet.stream, packet.time_base
    copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
    return copy
