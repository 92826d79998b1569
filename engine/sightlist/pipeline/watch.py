"""The main job: many sources, one list, one hit per sighting."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from copy import copy
from datetime import UTC, datetime

from sightlist.alerts.handover import Interruption
from sightlist.alerts.ledger import Ledger
from sightlist.camera import Camera
from sightlist.errors import InputError, StoreError
from sightlist.gallery.watchlist import Watchlist
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.pipeline.run import Job, Plan, Usage, Watch
from sightlist.pipeline.stream import Shared, Stream
from sightlist.store.hits import Hits
from sightlist.timing import cores
from sightlist.video import address
from sightlist.video.source import Source

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_HEALTH_SECONDS = 5.0
_MAX_DECODER_THREADS = 4


def require_a_source(cameras: Sequence[Camera]) -> None:
    """Refuse at once if no source can work. Otherwise a bad one fails alone, later."""
    errors = [] if cameras else ["Name a video file or camera, or list some under `streams:`."]
    for camera in cameras:
        try:
            if address.is_file(camera.url):
                with closing(Source(camera.in_software())):
                    pass
            return
        except InputError as error:
            errors.append(f"{camera.url}: {error}")
    raise InputError("\n".join(errors))


class LocalWatch(Watch):
    """In this process."""

    def __init__(
        self, loop: EventLoop, engine: Engine, watchlist: Watchlist, hits: Hits, job: Job
    ) -> None:
        super().__init__()
        self._loop, self._ledger = loop, Ledger(hits, job.plan.routes, self.announce)
        # Enough files at a time to keep the backend busy; more would only take memory.
        slots = asyncio.Semaphore(engine.capacity)
        threads = min(max(cores() // (2 * len(job.plan.cameras) or 1), 1), _MAX_DECODER_THREADS)
        self._shared = Shared(self, job, engine, watchlist, hits, self._ledger, slots, threads)
        self._streams = {
            camera.stream: Stream(self._shared, camera, job.plan.resumed.get(camera.stream))
            for camera in job.plan.cameras
        }
        self._task_group, self._active_stream_count = asyncio.TaskGroup(), 0
        self._keep_running = job.plan.keep_running
        self._changed, self._stopping = asyncio.Event(), False
        self._list_error: str | None = None
        self._start = self._clocks()
        self._end: tuple[float, dict[str, float]] | None = None
        self._begin(loop.submit(self._run()))

    def _halt(self) -> None:
        if self.running:
            self._loop.call(self._stop)

    def update(self, plan: Plan) -> None:
        self._loop.submit(self._update(plan)).result()

    def glance(self, stream: str, blurred: bool) -> None:
        if found := self._streams.get(stream):
            found.glance(blurred)

    def usage(self) -> Usage:
        (cpu, stages), (cpu_before, stages_before) = self._end or self._clocks(), self._start
        return Usage(
            [copy(stream.status) for stream in self._streams.values()],
            cpu - cpu_before,
            {stage: value - stages_before.get(stage, 0) for stage, value in stages.items()},
            self._ledger.unstored,
            self._ledger.error or self._list_error,
            self._shared.engine.delays.read(),
        )

    def _clocks(self) -> tuple[float, dict[str, float]]:
        return time.process_time(), self._shared.engine.clock.read()

    def _stop(self) -> None:
        self._stopping = True
        self._changed.set()
        for stream in self._streams.values():
            stream.stop()

    async def _update(self, plan: Plan) -> None:
        if self._stopping:
            return
        earlier, streams, self._ledger.routes = dict(self._streams), {}, plan.routes
        for camera in plan.cameras:
            if (stream := earlier.get(camera.stream)) and stream.camera == camera:
                del earlier[camera.stream]
            else:
                interruption = plan.resumed.get(camera.stream)
                if stream:
                    interruption = Interruption(datetime.now(UTC), is_flushed=True)
                stream = Stream(self._shared, camera, interruption, late=True)
                self._start_stream(stream)
            streams[camera.stream] = stream
        self._streams, self._keep_running = streams, plan.keep_running
        self._changed.set()
        for stream in earlier.values():
            stream.stop()

    def _start_stream(self, stream: Stream) -> None:
        def record_end(_: asyncio.Task[None]) -> None:
            self._active_stream_count -= 1
            self._changed.set()

        if not stream.camera.repeatable:
            self._ledger.request_reserve()
        self._task_group.create_task(stream.run()).add_done_callback(record_end)
        self._active_stream_count += 1

    async def _wait_for_streams(self) -> None:
        try:
            while self._active_stream_count or (
                (self._shared.job.endless or self._keep_running) and not self._stopping
            ):
                await self._changed.wait()
                self._changed.clear()
        finally:
            self._stopping = True  # the task group accepts no more streams

    async def _run(self) -> None:
        try:
            async with self._task_group:
                coroutines = self._ledger.run(), self._follow_list(), self._check_health()
                background_tasks = list(map(self._task_group.create_task, coroutines))
                for stream in self._streams.values():
                    self._start_stream(stream)
                await self._wait_for_streams()
                for task in background_tasks:
                    task.cancel()
        except ExceptionGroup as group:  # callers catch SightlistError, and workers DeviceError
            error = group.exceptions[0]
            raise error from error.__cause__
        finally:
            self._ended, self._end = time.perf_counter(), self._clocks()

    async def _follow_list(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            try:
                await self._shared.watchlist.refresh(patient=False)
            except StoreError as error:
                if not self._list_error:
                    log.error("%s. Until it can be read, the list stays as it was.", error)
                self._list_error = str(error)
            else:
                self._list_error = None

    async def _check_health(self) -> None:
        while True:
            await asyncio.sleep(_HEALTH_SECONDS)
            for stream in self._streams.values():
                stream.check_health()
