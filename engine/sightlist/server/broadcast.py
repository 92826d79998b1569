"""Pass events from the run's threads to the clients of the event stream."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sightlist.delivery.events import Event, message
from sightlist.results import Hit

MAX_CLIENTS = 200
_MOST_BEHIND = 1000


class Broadcast:
    def __init__(self) -> None:
        self._queues: dict[asyncio.Queue[str | None], asyncio.AbstractEventLoop] = {}

    def __len__(self) -> int:
        return len(self._queues)

    @contextmanager
    def listening(self) -> Iterator[asyncio.Queue[str | None]]:
        """None comes when the server stops, or when this client has fallen too far behind."""
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        self._queues[queue] = asyncio.get_running_loop()
        try:
            yield queue
        finally:
            self._queues.pop(queue, None)

    def event(self, event: Event) -> None:
        if self._queues:
            self.send("hit" if isinstance(event, Hit) else "fault", message(event))

    def send(self, kind: str, json: str) -> None:
        self._put(f"event: {kind}\ndata: {json}\n\n")

    def close(self) -> None:
        self._put(None)

    def _put(self, text: str | None) -> None:
        for queue, loop in self._queues.copy().items():
            if behind := queue.qsize() >= _MOST_BEHIND:
                self._queues.pop(queue, None)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(queue.put_nowait, None if behind else text)
