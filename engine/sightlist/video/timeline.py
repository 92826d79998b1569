"""From a source's timestamps, which may be missing or wrong, to seconds that only rise."""

from collections import deque
from collections.abc import Iterator

from sightlist.video.decoded import Decoded

_JUMP = 2.0
_SHORTEST_STEP = 1e-4  # closer timestamps are a muxer's way to keep duplicates apart
_BEHIND, _AHEAD = 1.0, 10.0  # of our own clock: as far as a network's bursts can explain
_LONGEST_SPIKE = 8  # frames


class Timeline:
    """Seconds since the first frame. A live source's also stay close to our own clock."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._stamp: float | None = None
        self._began: float | None = None
        self._arrived = 0.0

    def advance(self, stamp: float | None, arrived: float, period: float, live: bool) -> float:
        if self._began is None:
            self._began = arrived
        else:
            step = 0.0 if stamp is None or self._stamp is None else stamp - self._stamp
            if live:
                waited, lead = arrived - self._arrived, self._offset - (arrived - self._began)
                if not _SHORTEST_STEP < step < waited + _JUMP:
                    step = max(waited, period)
                step = max(min(step, _AHEAD - lead), -_BEHIND - lead, 2 * _SHORTEST_STEP)
            self._offset += step if step > _SHORTEST_STEP else period
        self._stamp, self._arrived = stamp, arrived
        return self._offset

    def restart(self) -> None:
        """The next timestamp has nothing to do with the last."""
        self._stamp = None


def stamped(pictures: Iterator[Decoded]) -> Iterator[tuple[Decoded, float | None]]:
    """A recording's pictures with their timestamps, or None for those that leap away and back.

    A leap that lasts is real: recorders leave gaps while nothing moves.
    """
    ahead: deque[Decoded] = deque()
    last = None
    while decoded := ahead.popleft() if ahead else next(pictures, None):
        stamp = decoded.picture.time
        if stamp is not None and last is not None and abs(stamp - last) > _JUMP:
            while len(ahead) < _LONGEST_SPIKE and (later := next(pictures, None)):
                ahead.append(later)
            times = (later.picture.time for later in ahead)
            if any(time is not None and 0 < time - last < _JUMP for time in times):
                stamp = None
        last = last if stamp is None else stamp
        yield decoded, stamp
