"""One source's whole way, from frames to hits."""

import asyncio
import logging
import time
import uuid
from contextlib import AsyncExitStack, aclosing
from copy import copy
from dataclasses import dataclass

from sightlist.alerts.decider import Decider
from sightlist.alerts.handover import Handover, Interruption
from sightlist.alerts.ledger import Ledger
from sightlist.alerts.recorder import Recorder
from sightlist.camera import Camera
from sightlist.errors import InputError
from sightlist.gallery.watchlist import Watchlist
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.follower import Follower, Step
from sightlist.pipeline.health import Survey, TrackCounter
from sightlist.pipeline.outputs import Outputs
from sightlist.pipeline.pictures import FrameRenderer
from sightlist.pipeline.run import Job, Watch
from sightlist.status import StreamStatus
from sightlist.store.hits import Hits
from sightlist.video import address
from sightlist.video.reader import Reader

log = logging.getLogger(__name__)

_STORE_WAIT = 30.0
_GLANCE_SECONDS, _PREVIEW_SECONDS = 2.0, 0.1
_FEWEST = 20
_AILING, _RECOVERED = 0.1, 0.02  # shares of the frames


@dataclass(frozen=True)
class Shared:
    """What the streams of one run have in common."""

    watch: Watch
    job: Job
    engine: Engine
    watchlist: Watchlist
    hits: Hits
    ledger: Ledger
    file_slots: asyncio.Semaphore
    decoder_threads: int


class Stream:
    def __init__(
        self, shared: Shared, camera: Camera, interruption: Interruption | None, late: bool = False
    ) -> None:
        """A `late` one was not there when the outputs' folders were checked."""
        self.camera, self.status = camera, StreamStatus(camera.stream)
        self._shared, self._interruption = shared, None if camera.repeatable else interruption
        # What a camera's earlier pipeline wrote cannot be written again, and so is kept.
        self._keep_outputs = self._interruption is not None or late
        self._reader: Reader | None = None
        self._stopping = False
        self._checked = copy(self.status)
        false_alert_rate = camera.false_alert_rate or shared.watchlist.rate
        self._survey = Survey(false_alert_rate)
        self._run_id = uuid.uuid4()
        if camera.repeatable:
            self._run_id = uuid.uuid5(shared.job.id, ascii((camera, camera.url)))
        self._track_counter = TrackCounter(
            self._run_id, camera.stream, false_alert_rate, shared.ledger.set_track_count
        )
        self._watched_until = {False: 0.0, True: 0.0}
        """By whether the picture is blurred."""
        self._next_preview = 0.0
        self._renderer = FrameRenderer(shared.engine, camera)

    def glance(self, blurred: bool) -> None:
        """Safe from any thread."""
        self._watched_until[blurred] = time.monotonic() + _GLANCE_SECONDS

    def _is_watched(self) -> bool:
        return time.monotonic() < max(self._watched_until.values())

    def stop(self) -> None:
        self._stopping = True
        if self._reader:
            self._reader.stop()

    async def run(self) -> None:
        shared, status, error = self._shared, self.status, None
        try:
            async with AsyncExitStack() as stack:
                if self.camera.repeatable:
                    await stack.enter_async_context(shared.file_slots)
                if self._stopping:
                    return
                folders = shared.job.tracks, shared.job.annotate
                outputs = Outputs(shared.engine, status, *folders, keep=self._keep_outputs)
                stack.push_async_callback(outputs.close)
                await self._analyse(outputs)
        except InputError as cause:
            error = f"{address.label(self.camera.url)}: {cause}"
            log.error("%s", error)
        status.health = self._survey.health(status.offset)
        self._track_counter.flush()
        deadline = time.monotonic() + _STORE_WAIT
        await shared.ledger.settle(lambda: self._stopping or time.monotonic() > deadline)
        if error:
            status.state, status.error = "failed", error
            return
        if status.damaged:
            log.warning("%s: %d damaged frames were passed over.", status.name, status.damaged)
        status.state = "stopped" if self._stopping else "finished"

    def check_health(self) -> None:
        """Call it every few seconds."""
        status, before = self.status, self._checked
        status.health = self._survey.health(status.offset)
        self._track_counter.flush_if_due()
        dropped = status.dropped - before.dropped
        due = dropped + status.analysed - before.analysed
        damaged, frames = status.damaged - before.damaged, status.frames - before.frames
        if max(due, damaged) < _FEWEST or self.camera.repeatable:
            return
        self._checked = copy(status)
        status.overloaded = self._ails(
            status.overloaded, dropped / max(due, 1), "overload. Lower `rate` or raise `min_face`"
        )
        status.lossy = self._ails(
            status.lossy, damaged / max(frames, 1), "damaged video. Check its network"
        )

    def _ails(self, ailed: bool, share: float, cause: str) -> bool:
        ails = share > (_RECOVERED if ailed else _AILING)
        if ails and not ailed:
            log.warning("%s is losing frames to %s.", self.status.name, cause)
        elif ailed and not ails:
            log.info("%s has recovered from %s.", self.status.name, cause.partition(".")[0])
        return ails

    async def _analyse(self, outputs: Outputs) -> None:
        shared, camera = self._shared, self.camera
        engine, job = shared.engine, shared.job
        decider = Decider(shared.watchlist, camera)
        handover = Handover(shared.hits, camera, self._interruption) if self._interruption else None
        recorder = Recorder(engine, shared.ledger, self._run_id, camera, handover)
        await shared.watchlist.expect(camera.lists)
        if self._stopping:
            return
        self._reader = Reader(
            camera,
            self.status,
            engine.clock,
            gpu=engine.backend.gpu,
            threads=shared.decoder_threads,
            every_frame=job.every_frame,
            keep_between=job.annotate is not None,
        )
        watched = self._is_watched if job.annotate is None else lambda: True
        follower = Follower(engine, camera, self._reader, self.status, job.every_frame, watched)
        seen: Step | None = None
        async with aclosing(follower.steps()) as steps:
            async for step in steps:
                with engine.clock.stage("match"):
                    begun = decider.decide(step)
                if step.sample:
                    shared.watch.latencies.append(time.perf_counter() - step.sample.arrived)
                    seen = step if camera.scene else None
                for sighting in begun:
                    scene = await self._renderer.render_scene(seen, sighting) if seen else None
                    await recorder.begin(sighting, scene)
                for track in step.ended:
                    self._survey.add(track)
                self._track_counter.update(step.looked, step.ended)
                recorder.update(decider.open, settle=step.sample is None)
                if step.sample and outputs:
                    faces = [track for track in step.visible if track.confirmed]
                    redacted_image = None
                    if job.annotate and job.blur:
                        redacted_image = await self._renderer.render_redacted(
                            step, decider.by_track
                        )
                    await outputs.write(step.sample, faces, decider.by_track, redacted_image)
                if step.sample and self._is_watched():
                    await self._preview(step, decider)
        self._reader = None

    async def _preview(self, step: Step, decider: Decider) -> None:
        if (now := time.monotonic()) < self._next_preview:
            return
        self._next_preview = now + _PREVIEW_SECONDS
        for blurred, until in self._watched_until.items():
            if now < until:
                picture = await self._renderer.render_preview(step, decider.by_track, blurred)
                self._shared.watch.on_preview(picture)
