"""Which frames are analysed, and which B-frames of a recording therefore need no decoding."""

import math
from bisect import bisect_left, insort

_PROOF = 16  # pictures, each from a packet of its own, before any is skipped
_LEAP = 2.0  # seconds


def slot(offset: float, rate: float) -> int:
    """The first frame in each slot is analysed.

    The quarter keeps jitter from putting two frames of a slow camera in one slot, and the rest
    keeps the frames of any usual rate off the boundaries.
    """
    return math.floor(offset * rate + 0.2501)


class Skipper:
    """The frames that are analysed, and their numbers, are the same as with no skipping.

    That rests on timestamps, so it ends for good at the first that is missing, repeated or leaps.
    """

    def __init__(self, rate: float) -> None:
        self._rate, self._regular = rate, True
        self._origin, self._shown, self._pictures = 0.0, -math.inf, 0
        self._pending: list[float] = []
        self._spare: set[float] = set()

    def can_spare(self, stamp: float | None) -> bool:
        """Call it for each packet. The decoder still takes those that others are built on."""
        if not self._regular:
            return False
        pending = self._pending
        latest = pending[-1] if pending else self._shown if self._pictures else stamp
        if stamp is None or latest is None or abs(stamp - latest) > _LEAP:
            self._regular = False
            return False
        place = bisect_left(pending, stamp)
        if stamp <= self._shown or stamp in pending[place : place + 1]:
            self._regular = False
            return False
        before = pending[place - 1] if place else self._shown
        insort(pending, stamp)
        if self._pictures < _PROOF or stamp >= latest or self._slot(before) != self._slot(stamp):
            return False
        self._spare.add(stamp)
        return True

    def skipped_before(self, stamp: float | None) -> int:
        """Call it for each picture."""
        place = len(self._pending) if stamp is None else bisect_left(self._pending, stamp)
        if stamp is None or stamp not in self._pending[place : place + 1]:
            self._regular = False
            return 0
        missing = self._pending[:place]
        skipped = len(self._spare.intersection(missing))
        if not self._pictures:  # those before the first are of a group that was cut off
            self._origin = stamp
        elif skipped < len(missing):  # damage, or a packet for each field
            self._regular = False
        self._spare.difference_update(self._pending[: place + 1])
        del self._pending[: place + 1]
        self._shown, self._pictures = stamp, self._pictures + 1
        return skipped

    def _slot(self, stamp: float) -> int:
        return slot(stamp - self._origin, self._rate)
