"""Collect the parts of a recording that were not analysed."""

from collections.abc import Sequence

from sightlist.status import StreamStatus, UnreadRange
from sightlist.video.decoded import DAMAGED_FRAMES, Decoded

MAX_RANGES = 100
"""Further ranges extend the last one."""
_MAX_DESCRIBED_RANGES = 3


class UnreadRecorder:
    """Maintains `status.unread`. A range runs from the last good frame to the next."""

    def __init__(self, status: StreamStatus) -> None:
        self._status = status
        self._good_offset = 0.0
        self._open_reason: str | None = None

    def add_frame(self, decoded: Decoded, offset: float) -> None:
        if decoded.smeared or decoded.loss:
            self._open_reason = self._open_reason or decoded.loss or DAMAGED_FRAMES
        if not decoded.smeared:
            if self._open_reason:
                self._close_range(offset)
            self._good_offset = offset

    def end_segment(self, missing_seconds: float, reason: str | None) -> None:
        """`missing_seconds` of video after the last frame were lost for `reason`."""
        self._open_reason = reason or self._open_reason
        if self._open_reason:
            self._close_range(self._status.offset + missing_seconds)

    def add_unreadable_part(self, reason: str) -> None:
        """A part of unknown length, after the last frame."""
        self._open_reason = reason
        self._close_range(None)

    def _close_range(self, end: float | None) -> None:
        ranges, start, reason = self._status.unread, round(self._good_offset, 3), self._open_reason
        if len(ranges) == MAX_RANGES:
            ranges, start = ranges[:-1], ranges[-1].start
        self._status.unread = (*ranges, UnreadRange(start, end and round(end, 3), str(reason)))
        self._open_reason = None


def describe_unread_ranges(ranges: Sequence[UnreadRange]) -> str:
    descriptions = [_describe_range(unread) for unread in ranges[:_MAX_DESCRIBED_RANGES]]
    if remaining_count := len(ranges) - len(descriptions):
        descriptions.append(f"{remaining_count} more")
    return f"not read: {'; '.join(descriptions)}"


def _describe_range(unread: UnreadRange) -> str:
    if unread.end is None or unread.end == unread.start:
        return f"at {unread.start:.1f} s ({unread.reason})"
    return f"{unread.start:.1f} to {unread.end:.1f} s ({unread.reason})"
