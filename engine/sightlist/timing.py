"""Where the processor's time goes."""

import os
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable


def cores() -> int:
    """How many cores this process may use."""
    if (given := os.environ.get("SIGHTLIST_CORES", "")).isdecimal():
        return max(int(given), 1)
    return len(allowed_cores()) or os.cpu_count() or 1


def allowed_cores() -> list[int]:
    """Their numbers, where the system tells."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def pause(seconds: float, over: Callable[[], bool]) -> None:
    """Sleep, but no longer than until `over`. It polls, as a signal handler can set no event."""
    deadline = time.monotonic() + seconds
    while not over() and time.monotonic() < deadline:
        time.sleep(0.05)


class StageClock:
    """Seconds spent in each stage, summed over threads."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    def stage(self, name: str) -> "_Stage":
        """A block whose CPU time on this thread is counted. It must not `await`."""
        return _Stage(self, name)

    def add(self, name: str, seconds: float) -> None:
        with self._lock:
            self._seconds[name] += seconds

    def read(self) -> dict[str, float]:
        with self._lock:
            return dict(self._seconds)


class _Stage:
    """Entered several times a frame, for which a generator would be dear."""

    __slots__ = ("_clock", "_name", "_start")

    def __init__(self, clock: StageClock, name: str) -> None:
        self._clock, self._name = clock, name

    def __enter__(self) -> None:
        self._start = time.thread_time()

    def __exit__(self, *_: object) -> None:
        self._clock.add(self._name, time.thread_time() - self._start)


class Delays:
    """Histograms of how long live frames spend in each stage, waiting included."""

    EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5)

    def __init__(self) -> None:
        self._counts: dict[str, list[float]] = defaultdict(lambda: [0] * (len(self.EDGES) + 2))

    def add(self, stage: str, seconds: float) -> None:
        counts = self._counts[stage]
        counts[bisect_left(self.EDGES, seconds)] += 1
        counts[-1] += seconds

    def read(self) -> dict[str, list[float]]:
        """The count up to each edge from the one before, the count beyond, and the sum."""
        return {stage: counts.copy() for stage, counts in self._counts.copy().items()}
