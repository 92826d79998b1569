"""Decide from a recording's packets and decoded frames where frames were lost."""

from collections import deque
from itertools import takewhile

import av

from sightlist.video.container import Packet
from sightlist.video.decoded import DAMAGED_FRAMES
from sightlist.video.demuxer import RecordingDemuxer

MIN_FRAME_BYTES = 256
"""A smaller packet may hold only a camera's metadata, or repeat the last frame."""
_HISTORY_PACKETS = 64
_REORDER_FRAMES = 4


class LossDetector:
    """A gap in the timestamps alone is no loss: recorders pause while nothing moves."""

    def __init__(self, demuxer: RecordingDemuxer, period: float, time_base: float) -> None:
        self._demuxer, self._period = demuxer, period
        self._period_ticks = period / (time_base or 1)
        self._packet_timestamps: deque[int] = deque(maxlen=_HISTORY_PACKETS)
        self._last_pts: int | None = None
        self._error_count, self._has_lost_frame = 0, False
        self.has_decoded_frame = False

    def add_packet(self, packet: Packet) -> None:
        """Call it for each packet that is expected to produce a frame."""
        if packet.size > MIN_FRAME_BYTES and packet.pts is not None and not packet.is_discard:
            self._packet_timestamps.append(packet.pts)

    def add_error(self, packet: Packet) -> None:
        self._error_count += 1
        self._has_lost_frame |= packet.size > MIN_FRAME_BYTES or self._error_count > 1

    def add_frame(self, frame: av.VideoFrame, skipped_count: int) -> str | None:
        """Return why frames are missing just before `frame`, if any are."""
        reason, leading_count = None, self._demuxer.leading_packet_count
        if not self.has_decoded_frame and leading_count > 1 and frame.key_frame:
            reason = f"{leading_count} frames before the first key frame"
        elif self._has_lost_frame or self._is_lossy_gap(self._last_pts, frame.pts, skipped_count):
            reason = DAMAGED_FRAMES
        self._error_count, self._has_lost_frame, self.has_decoded_frame = 0, False, True
        self._last_pts = frame.pts
        return reason

    def reset(self) -> None:
        """The next packet does not follow the last."""
        self._last_pts = None

    def get_tail_loss(self) -> tuple[float, str | None]:
        """At the end of the recording: the seconds lost after its last frame, and why."""
        undecoded_seconds = self._error_count * self._period
        if missing_seconds := self._demuxer.missing_seconds:
            return undecoded_seconds + missing_seconds, "the file is truncated"
        return undecoded_seconds, DAMAGED_FRAMES if self._has_lost_frame else None

    def _is_lossy_gap(self, start: int | None, end: int | None, skipped_count: int) -> bool:
        if start is None or end is None or end - start < (1.5 + skipped_count) * self._period_ticks:
            return False
        # The H.265 decoder drops frames whose references are missing, without an error.
        if any(start < pts < end for pts in takewhile(end.__ne__, self._packet_timestamps)):
            return True
        margin = _REORDER_FRAMES * self._period_ticks
        resync_timestamps = self._demuxer.resync_timestamps.copy()  # another thread may append
        return any(start - margin <= pts <= end + margin for pts in resync_timestamps)
