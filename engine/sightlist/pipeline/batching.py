"""Gather the requests of many cameras into a backend's batches."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from sightlist.backends.base import Backend


class Batcher[Item, Result]:
    """Never waits for a batch to fill: batches grow by themselves while the backend is busy, or
    until its `interval` has passed since the last.

    First come, first served. Each caller awaits its results, which bounds the queue.
    """

    def __init__(
        self, submit: Callable[[Sequence[Item]], Future[list[Result]]], backend: Backend
    ) -> None:
        self._submit, self._backend = submit, backend
        self._free, self._due, self._next = backend.depth, False, -math.inf
        self._queue: deque[tuple[Item, asyncio.Future[Result]]] = deque()

    async def __call__(self, items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        loop = asyncio.get_running_loop()
        futures: list[asyncio.Future[Result]] = [loop.create_future() for _ in items]
        self._queue.extend(zip(items, futures, strict=True))
        self._schedule()
        return [await futures[0]] if len(futures) == 1 else await asyncio.gather(*futures)

    def _schedule(self) -> None:
        if self._due or not (self._queue and self._free):
            return
        loop = asyncio.get_running_loop()
        if loop.time() < self._next:
            self._due = True
            loop.call_at(self._next, self._dispatch)
        else:
            self._dispatch()

    def _dispatch(self) -> None:
        backend = self._backend
        self._due, self._next = False, asyncio.get_running_loop().time() + backend.interval
        while self._queue and self._free:
            # Cores share the work. A GPU is best given all of it at once.
            share = math.ceil(len(self._queue) / (1 if backend.gpu else backend.depth))
            size = min(share, backend.batch_size)
            items, futures = zip(*(self._queue.popleft() for _ in range(size)), strict=True)
            self._free -= 1
            asyncio.wrap_future(self._submit(items)).add_done_callback(partial(self._done, futures))

    def _done(
        self, futures: Sequence[asyncio.Future[Result]], batch: asyncio.Future[list[Result]]
    ) -> None:
        self._free += 1
        if batch.cancelled():  # the backend is closing
            return
        error = batch.exception()
        for index, future in enumerate(futures):
            if future.done():
                continue
            if error:
                future.set_exception(error)
            else:
                future.set_result(batch.result()[index])
        self._schedule()
