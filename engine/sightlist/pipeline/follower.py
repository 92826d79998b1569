"""One source's way from frames to tracks with templates."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from sightlist.arrays import Box
from sightlist.camera import Camera
from sightlist.models.detection import Face
from sightlist.models.quality import USABLE, promise
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import cancel
from sightlist.pipeline.scanner import Scanner
from sightlist.status import StreamStatus
from sightlist.tracking.tracker import Track, Tracker
from sightlist.video.feed import Outage
from sightlist.video.frame import Frame
from sightlist.video.reader import Idle, Reader
from sightlist.video.samples import Sample
from sightlist.video.zones import Zones

log = logging.getLogger(__name__)

MAX_FACES = 1000
_SIZE_TOLERANCE = 5 / 6  # of `min_face`: people draw the box of a face in different ways
_MAX_AHEAD = 4


@dataclass(frozen=True, slots=True)
class Step:
    """What one sample changed. With no `sample`, the source ended, was lost or changed size."""

    sample: Sample | None
    offset: float
    ended: list[Track]
    visible: list[Track] = field(default_factory=list)
    looked: list[Track] = field(default_factory=list)
    """The tracks whose template has a new look."""
    faces: list[Box] = field(default_factory=list)
    """All that may be one: also those that are ignored, doubtful, or missed in this frame."""


class Follower:
    """Scans run ahead, as they depend on nothing. All else goes in frame order, so a file gives
    the same result however busy the machine is."""

    def __init__(
        self,
        engine: Engine,
        camera: Camera,
        reader: Reader,
        status: StreamStatus,
        every_frame: bool = False,
        watched: Callable[[], bool] = lambda: False,
    ) -> None:
        """Unless it is `watched`, a frame with no face and no change may give no step."""
        self._watched = watched
        self._engine, self._camera, self._reader = engine, camera, reader
        self._status, self._every_frame = status, every_frame
        self._zones, self._scanner = Zones(camera), Scanner(engine, camera, every_frame)
        self._tracker = Tracker()
        self._offset = -math.inf
        self._size: tuple[int, int] | None = None
        self._has_turn = self._crowded = False

    async def steps(self) -> AsyncGenerator[Step, None]:
        """Ends with a step that closes every track, also before it raises a reader's error."""
        try:
            async with aclosing(self._scans()) as scans:
                async for sample, faces in scans:
                    size = (sample.frame.width, sample.frame.height) if sample else None
                    if self._size and size != self._size:
                        yield self._interruption()
                    if sample:
                        self._size = size
                        step = await self._step(sample, faces)
                        self._end_turn()
                        yield step
                        if not faces and not self._tracker:
                            self._reader.idle = Idle(sample.moment, self._passes_over)
        except Exception:
            yield self._interruption()
            raise
        else:
            yield self._interruption()
        finally:
            self._end_turn()
            await self._reader.close()

    async def _scans(self) -> AsyncGenerator[tuple[Sample | None, list[Face]], None]:
        """None is an outage."""
        samples = self._reader.samples
        # A frame that waits only grows stale, so a camera waits for its turn and then takes one.
        while (item := await samples.next()) is not None:
            if isinstance(item, Sample) and not samples.live:
                break
            if isinstance(item, Outage):
                yield None, []
                continue
            self._has_turn = await self._engine.live_turns.acquire()
            if not samples.stopped and (sample := samples.fresh(item)):
                began, delays = time.perf_counter(), self._engine.delays
                faces = await self._scanner.scan(sample)
                delays.add("decode", began - sample.arrived)
                delays.add("detect", (scanned_at := time.perf_counter()) - began)
                yield sample, faces
                delays.add("recognise", time.perf_counter() - scanned_at)
            self._end_turn()
        if not isinstance(item, Sample):
            return

        in_order, over = asyncio.Lock(), False

        async def scan(sample: Sample | Outage | None) -> tuple[Sample, list[Face]] | None:
            if not isinstance(sample, Sample):
                return None
            return sample, await self._scanner.scan(sample)

        async def scan_next() -> tuple[Sample, list[Face]] | None:
            nonlocal over
            async with in_order:
                if over:
                    return None
                over = True
                item = await samples.next()
                over = item is None
            return await scan(item)

        ahead = deque([asyncio.create_task(scan(item))])
        try:
            while True:
                while len(ahead) < min(self._engine.backend.depth + 1, _MAX_AHEAD):
                    ahead.append(asyncio.create_task(scan_next()))
                if (scanned := await ahead.popleft()) is None:
                    return
                yield scanned
        finally:
            await cancel(ahead)

    def _passes_over(self, sample: Sample) -> bool:
        return not self._watched() and self._scanner.passes_over(sample)

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._engine.live_turns.release()

    def _interruption(self) -> Step:
        self._size = None
        return self._counted(Step(None, self._offset, self._tracker.end_all()))

    def _counted(self, step: Step) -> Step:
        self._status.tracks += sum(track.confirmed for track in step.ended)
        return step

    def _admitted(self, frame: Frame, faces: list[Face]) -> list[Face]:
        faces = [face for face in faces if self._zones.admit(frame, face.box)]
        if len(faces) > MAX_FACES and not self._crowded:
            self._crowded = True
            message = "%s shows over %d faces. Only the clearest are followed."
            log.warning(message, self._camera.stream, MAX_FACES)
        return faces[:MAX_FACES]

    async def _step(self, sample: Sample, faces: list[Face]) -> Step:
        frame, now = sample.frame, sample.moment.offset
        smallest = _SIZE_TOLERANCE * self._camera.min_face
        with self._engine.clock.stage("track"):
            visible, ended = self._tracker.update(self._admitted(frame, faces), sample.moment)
            promises = {track: promise(frame, track.face) for track in visible}
            due = [
                track
                for track, worth in promises.items()
                if (self._every_frame and track.confirmed)
                or (
                    track.box.size >= smallest
                    and worth >= USABLE
                    and track.schedule.due(now, worth)
                )
            ]
        looked = []
        if due:
            looks = await self._engine.look(
                frame,
                sample.moment,
                [t.face for t in due],
                self._camera.rotation,
                smallest=smallest,
                always=self._every_frame,
            )
            for track, look in zip(due, looks, strict=True):
                self._status.looks += look is not None
                if look is None or look.quality < USABLE:
                    track.schedule.failed(now)
                    continue
                self._tracker.recognise(track, look)
                track.schedule.looked(now, promises[track])
                track.confirmed = True
                looked.append(track)
        self._offset = now
        self._status.analysed += 1
        boxes = [face.box for face in faces] + self._tracker.hidden(now)
        return self._counted(Step(sample, now, ended, visible, looked, boxes))
