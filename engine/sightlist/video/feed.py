"""Keep a camera connected, whatever it does."""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from sightlist.camera import Camera
from sightlist.errors import InputError, LoginError
from sightlist.timing import StageClock
from sightlist.video import address
from sightlist.video.connection import SILENCE, Arrival, Connection, SegmentOpener
from sightlist.video.container import TIMEOUT, Packet
from sightlist.video.source import Source, UnreadableSegment

_TICK = 0.25
_RETRY_SECONDS = (0.1, 0.5, 1)
_LOGIN_SECONDS = (2, 30, 300)  # cameras lock an account after a few refusals in a short time
_OVERLAP_SECONDS = 2.0
_MOST_CONNECTIONS = 6
_STEADY_SECONDS = 5.0
_SIGN_OF_LIFE = 4  # packets


class Delivery(NamedTuple):
    source: Source
    packet: Packet
    arrived: float


class Outage(NamedTuple):
    reason: str


class Feed:
    """A silent connection is not waited for. Others are tried beside it, and the first to deliver
    wins: so a slow camera has all the time it needs, and one that is back is soon found."""

    def __init__(self, camera: Camera, connect: SegmentOpener, clock: StageClock) -> None:
        self._camera, self._connect, self._clock = camera, connect, clock
        self._inbox: SimpleQueue[Arrival | None] = SimpleQueue()
        self._connections: list[Connection] = []
        self._current: Connection | None = None
        self._stalled = self._stopped = False
        self._patience, self._was_live = SILENCE, False
        self._held: list[Delivery] = []
        self._refusals = 0
        self._failures, self._next_try, self._since = 0, 0.0, 0.0

    def follow(self) -> Generator[Delivery | Outage | Source | UnreadableSegment]:
        """Ends at `stop`, or with a recording, which comes whole unless it is `realtime`."""
        next_tick = 0.0
        try:
            while not self._stopped:
                if (now := time.perf_counter()) >= next_tick:
                    next_tick = now + _TICK
                    yield from self._tend(now)
                arrival = None
                with suppress(Empty):
                    arrival = self._inbox.get(timeout=_TICK)
                if not arrival or arrival.connection.dropped.is_set():
                    continue
                connection, source, item, arrived = arrival
                if isinstance(item, Source) and self._was_live:
                    item = InputError("it sent a recording in place of its stream")
                if isinstance(item, Source):
                    yield item
                    return
                if isinstance(item, UnreadableSegment):
                    yield item
                elif item is None or isinstance(item, Exception):
                    if self._is_recording(connection) or not isinstance(item, InputError | None):
                        if item:
                            raise item
                        return
                    yield from self._lost(connection, item or InputError("the stream ended"))
                elif source:
                    yield from self._accept(connection, Delivery(source, item, arrived))
        finally:
            for connection in self._connections:
                connection.dropped.set()

    def reject(self, error: InputError) -> Iterator[Outage]:
        """Give the present connection up, as what it delivers is of no use."""
        if self._current:
            yield from self._lost(self._current, error)

    def stop(self) -> None:
        self._stopped = True
        self._inbox.put(None)

    def _is_recording(self, connection: Connection) -> bool:
        source = connection.source
        if self._was_live:
            return False
        return not source.live if source else address.is_file(self._camera.url)

    def _tend(self, now: float) -> Iterator[Outage]:
        if self._connections and self._is_recording(self._current or self._connections[0]):
            return
        if self._current and not self._stalled:
            if not self._current.silent(self._patience):
                return
            if self._current.new:  # perhaps it sends a frame only every few seconds
                self._patience = min(2 * self._patience, 2 * TIMEOUT)
            self._stalled, self._next_try = True, now
            yield Outage("it has stopped sending")
        self._connections = [c for c in self._connections if c.thread.is_alive()]
        if now >= self._next_try and len(self._connections) < _MOST_CONNECTIONS:
            self._next_try = now + _OVERLAP_SECONDS
            self._connections.append(
                Connection(self._connect, self._camera.realtime, self._clock, self._inbox)
            )

    def _accept(self, connection: Connection, delivery: Delivery) -> list[Delivery]:
        if connection is not self._current:
            self._choose(connection)
        elif self._stalled:
            # At its timeout FFmpeg hands over what it was holding, which is no sign of life.
            self._held.append(delivery)
            if len(held := self._held) < _SIGN_OF_LIFE:
                return []
            self._choose(connection)
            return held
        return [delivery]

    def _choose(self, chosen: Connection) -> None:
        self._current, self._stalled, self._since = chosen, False, time.perf_counter()
        self._held, self._was_live, self._refusals = [], not self._is_recording(chosen), 0
        for connection in self._connections:
            if connection is not chosen:
                connection.dropped.set()

    def _lost(self, connection: Connection, error: Exception) -> Iterator[Outage]:
        now = time.perf_counter()
        connection.dropped.set()
        if connection is self._current:
            self._current = None
            if now - self._since > _STEADY_SECONDS:
                self._failures = 0
        wait = _RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]
        if isinstance(error, LoginError):
            wait = _LOGIN_SECONDS[min(self._refusals, len(_LOGIN_SECONDS) - 1)]
            self._refusals += 1
        self._failures, self._next_try = self._failures + 1, now + wait
        yield Outage(str(error))
