"""The frames to analyse, and their queue from a source's thread to the event loop."""

import asyncio
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sightlist.arrays import Box
from sightlist.status import StreamStatus
from sightlist.video.feed import Outage
from sightlist.video.frame import Frame

_QUEUE = 2
_OUTDATED = 0.3  # seconds after which a newer sample is taken instead
_STALE = 0.6  # and after which none is better
_MOST_STALE = 10  # in a row: on a very slow machine, late is better than blind


@dataclass(frozen=True, slots=True)
class Moment:
    """When a frame was: its number, its seconds into the source, and the clock as it arrived."""

    frame: int
    offset: float
    time: datetime
    stretch: tuple[float, float] = (1, 1)
    """The frame's, if the source's pixels are not square."""

    def in_source(self, box: Box) -> Box:
        across, down = self.stretch
        return box.scaled(1 / across, 1 / down).rounded()


@dataclass(frozen=True, slots=True)
class Sample:
    frame: Frame
    moment: Moment
    arrived: float
    """`time.perf_counter()` when its packet was read."""
    complete: float
    """And when the last one that it needs was, which with B-frames is later."""
    between: tuple[tuple[Frame, float], ...] = ()
    """The frames since the last sample, with their offsets, if the reader keeps them."""


class SampleQueue:
    """A file waits for room; a live source drops its oldest sample instead."""

    def __init__(self, status: StreamStatus, live: bool) -> None:
        self.live, self.stopped = live, False
        self._status, self._stale = status, 0
        self._items: deque[Sample | Outage | Exception | None] = deque()
        self._room = threading.Condition()
        self._filled, self._awaited = asyncio.Event(), False
        self._loop = asyncio.get_running_loop()

    def put(self, item: Sample | Outage | Exception | None) -> None:
        with self._room:
            if not self.live:
                self._room.wait_for(lambda: len(self._items) < _QUEUE or self.stopped)
            elif isinstance(item, Sample):
                waiting = [i for i, old in enumerate(self._items) if isinstance(old, Sample)]
                if len(waiting) >= _QUEUE:
                    del self._items[waiting[0]]
                    self._status.dropped += 1
            elif isinstance(item, Outage) and any(isinstance(i, Outage) for i in self._items):
                return
            self._items.append(item)
            awaited, self._awaited = self._awaited, False
        if awaited:
            with suppress(RuntimeError):  # the loop may have closed since `stop`
                self._loop.call_soon_threadsafe(self._filled.set)

    def count_dropped(self, count: int) -> None:
        with self._room:
            self._status.dropped += count

    async def next(self) -> Sample | Outage | None:
        """None at the end, or once stopped. Raises `InputError` if a file cannot be read."""
        while not self.stopped:
            with self._room:
                if self._items:
                    item = self._items.popleft()
                    if not self._items:  # a file's thread then refills it in one go
                        self._room.notify()
                    if isinstance(item, Exception):
                        raise item
                    return item
                self._filled.clear()
                self._awaited = True
            await self._filled.wait()
        return None

    def fresh(self, sample: Sample) -> Sample | None:
        """A live sample that has waited for its turn; or a newer one, or none, if for too long."""
        now = time.perf_counter()
        with self._room:
            while (
                now - sample.complete > _OUTDATED
                and self._items
                and isinstance(newer := self._items[0], Sample)
            ):
                sample, _ = newer, self._items.popleft()
                self._status.dropped += 1
            stale = now - sample.complete > _STALE and self._stale < _MOST_STALE
            self._stale = self._stale + 1 if stale else 0
            self._status.dropped += stale
        return None if stale else sample

    def stop(self) -> None:
        """Call on the event loop."""
        self.stopped = True
        self._filled.set()
        with self._room:
            self._room.notify()
