"""Find the faces in one source's frames, searching again only where the picture has changed."""

import asyncio
import math
from dataclasses import dataclass, field

from sightlist.camera import Camera
from sightlist.models.detection import Face, distinct, merge
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.pyramid import pyramid
from sightlist.pipeline.regions import Regions
from sightlist.video.changes import Changes, thumbnail
from sightlist.video.frame import Frame
from sightlist.video.samples import Sample
from sightlist.video.zones import Zones

_SCORE = 0.35  # low, because small faces score low and a close-up checks each one
_SOONEST, _LATEST = 1.0, 4.0  # seconds between whole scans, which grow while nothing changes
_LONGEST_REST = 1.0  # seconds for which a busy picture is not compared


@dataclass
class _Scan:
    faces: list[Face] = field(default_factory=list)
    done: asyncio.Event = field(default_factory=asyncio.Event)


def _geometry(frame: Frame) -> object:
    return frame.width, frame.height, frame.turn, frame.stretch


class Scanner:
    """Begin the scans in frame order. They may overlap, and give the same faces if they do."""

    def __init__(self, engine: Engine, camera: Camera, every_frame: bool) -> None:
        self._engine, self._camera, self._zones = engine, camera, Zones(camera)
        self._latest = _Scan()
        self._changes: Changes | None = None
        self._geometry: object = None
        self._changed = self._whole = -math.inf
        self._busy_since, self._busy_until = math.inf, math.inf if every_frame else -math.inf

    async def scan(self, sample: Sample) -> list[Face]:
        """Best first. Those whose pixels have not changed carry over from the scan before."""
        previous = self._latest
        scan = self._latest = _Scan()
        scan.faces = await self._faces(sample, previous)
        scan.done.set()
        return scan.faces

    def passes_over(self, sample: Sample) -> bool:
        """Whether `scan` would search nowhere, and so need not be called. From any thread, while
        no scan is in progress."""
        frame, changes = sample.frame, self._changes
        if not changes or self._busy_since < math.inf or self._is_due(frame, sample.moment.offset):
            return False
        with self._engine.clock.stage("motion"):
            small = thumbnail(frame, self._camera.min_face)
            return small is not None and changes.mask(small) is None

    async def _faces(self, sample: Sample, previous: _Scan) -> list[Face]:
        frame, now = sample.frame, sample.moment.offset
        if now < self._busy_until:
            self._changes = None
            return await self._everywhere(frame)
        with self._engine.clock.stage("motion"):
            whole, regions = self._plan(frame, now)
        if whole:
            return await self._everywhere(frame)
        await previous.done.wait()
        return await self._in(regions, frame, previous.faces) if regions else previous.faces

    def _plan(self, frame: Frame, now: float) -> tuple[bool, Regions | None]:
        """Whether to search everywhere; or else where, if anywhere."""
        if (small := thumbnail(frame, self._camera.min_face)) is None:
            return True, None
        if not self._changes or _geometry(frame) != self._geometry:
            self._geometry, self._changed = _geometry(frame), now
        elif not self._is_due(frame, now):
            regions = None
            if (places := self._changes.take(small)) is not None:
                regions = Regions(self._zones.scan(self._engine.detector, frame), places)
            if regions:
                self._changed = now
            if not regions or (regions.views() and not self._camera.thorough):
                self._busy_since = math.inf
                return False, regions
            self._busy_since = min(self._busy_since, now)
            self._busy_until = now + min(now - self._busy_since, _LONGEST_REST)
        self._changes, self._whole = Changes(small), now
        return True, None

    def _is_due(self, frame: Frame, now: float) -> bool:
        """A whole scan finds faces too faint to count as a change, and any that were missed."""
        interval = min(max(self._whole - self._changed, _SOONEST), _LATEST)
        return now - self._whole >= interval or _geometry(frame) != self._geometry

    async def _everywhere(self, frame: Frame) -> list[Face]:
        engine, camera = self._engine, self._camera
        if camera.thorough:
            finest = min(2 * engine.detector.smallest_face / camera.min_face, 2)
            area = self._zones.area(frame)
            levels = await pyramid(engine, frame, finest, 2, _SCORE, area, camera.rotation)
            return merge([face for _, found in levels for face in found])
        return await engine.detect(self._zones.scan(engine.detector, frame), _SCORE, recurs=True)

    async def _in(self, regions: Regions, frame: Frame, known: list[Face]) -> list[Face]:
        """A known face is searched for whole, even if only its lips have moved."""
        kept = []
        for face, touched in [(face, regions.touch(face.box)) for face in known]:
            if touched:
                regions.add(face.box)
            else:
                kept.append(face)
        if not (views := regions.views()):
            return await self._everywhere(frame)
        found = await asyncio.gather(*(self._engine.detect(view, _SCORE) for view in views))
        # Those in the margin may be cut off, and are among the kept.
        return distinct([face for part in found for face in part if regions.touch(face.box)] + kept)
