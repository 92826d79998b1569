"""The event loop on which cameras, photos and the gallery take turns."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from typing import Any


class EventLoop:
    """Runs on a thread of its own, so callers may be any thread, or inside another loop."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="sightlist-loop", daemon=True
        )
        self._thread.start()

    def submit[Result](self, job: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    def call(self, function: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(function)

    def in_order[Result](
        self, jobs: Iterable[Coroutine[Any, Any, Result]], at_once: int
    ) -> Iterator[Result]:
        """The jobs' results, with a few jobs in progress at a time."""
        running: deque[Future[Result]] = deque()
        try:
            for job in jobs:
                running.append(self.submit(job))
                if len(running) >= at_once:
                    yield running[0].result()
                    running.popleft()
            while running:
                yield running[0].result()
                running.popleft()
        finally:
            for future in running:
                future.cancel()

    def close(self) -> None:
        async def finish() -> None:
            await cancel(asyncio.all_tasks() - {asyncio.current_task()})
            await self._loop.shutdown_default_executor()

        self.submit(finish()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def cancel(futures: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel, and wait for the cleaning up."""
    futures = list(futures)
    for future in futures:
        future.cancel()
    await asyncio.gather(*futures, return_exceptions=True)
