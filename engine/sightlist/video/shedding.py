"""Which of a camera's packets to pass over, when decoding alone is too much for the machine."""

import threading
import time
from collections import deque
from functools import cache

from sightlist.timing import cores

_LATE_AT_KEY, _LATE_AT_END = 0.35, 0.1
_HICCUP = 0.25
_HOPELESS = 2.0
_LONGEST_SKIP = 30.0


class Turns:
    """A semaphore that serves in order. Python's lets a thread that leaves go straight back in."""

    def __init__(self, count: int) -> None:
        self._free, self._lock = count, threading.Lock()
        self._waiting: deque[threading.Lock] = deque()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            (ticket := threading.Lock()).acquire()
            self._waiting.append(ticket)
        ticket.acquire()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1


@cache
def turns() -> Turns:
    """Without them, a hundred decoders would leave the few threads that analyse no processor."""
    return Turns(cores())


class Shedder:
    """A packet needs all those since its key frame, so skipping goes on until the next.

    The nearer that is, the sooner a camera gives way. That costs least, and shares the loss.
    """

    def __init__(self) -> None:
        self._key, self._interval = time.perf_counter(), _LONGEST_SKIP
        self._keys = 0
        self._late_since: float | None = None
        self._skipping_since: float | None = None

    def admit(self, key: bool, arrived: float, now: float) -> bool:
        if key:
            if self._keys:
                self._interval = max(arrived - self._key, 1e-3)
            self._key, self._keys, self._skipping_since = arrived, self._keys + 1, None
        if self._skipping_since is not None and now - self._skipping_since < _LONGEST_SKIP:
            self._late_since = None if now - arrived < _LATE_AT_END else self._late_since
            return False
        progress = min((arrived - self._key) / self._interval, 1)
        if now - arrived <= _LATE_AT_KEY + progress * (_LATE_AT_END - _LATE_AT_KEY):
            self._late_since = None
        elif self._late_since is None:
            self._late_since = now
        late = self._late_since is not None and now - self._late_since > _HICCUP
        self._skipping_since = now if late or now - arrived > _HOPELESS else None
        return self._skipping_since is None
