"""Decode one source on its own thread, sample it by time, and keep its status."""

import asyncio
import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from sightlist.camera import Camera
from sightlist.errors import InputError
from sightlist.status import StreamStatus
from sightlist.timing import StageClock
from sightlist.video import address, nvdec
from sightlist.video.decoded import Decoded
from sightlist.video.feed import Delivery, Feed, Outage
from sightlist.video.samples import Moment, Sample, SampleQueue
from sightlist.video.shedding import Shedder, turns
from sightlist.video.skipping import slot
from sightlist.video.source import ASSUMED_FRAME_RATE, Source, UnreadableSegment, open_segments
from sightlist.video.timeline import Timeline, stamped
from sightlist.video.unread import UnreadRecorder, describe_unread_ranges
from sightlist_export.cuda import Gpu

log = logging.getLogger(__name__)

_MAX_BETWEEN = 60
_PHASES = itertools.count(0, 0.618)  # cameras that start together take turns to be analysed


class Idle(NamedTuple):
    """The analysis is done with the sample of that moment, and follows nobody. While that is the
    last one sent, the reader's thread asks whether the next is worth sending: it has it at hand."""

    since: Moment
    passes_over: Callable[[Sample], bool]


class Reader:
    def __init__(
        self,
        camera: Camera,
        status: StreamStatus,
        clock: StageClock,
        *,
        gpu: Gpu | None = None,
        threads: int = 1,
        every_frame: bool = False,
        keep_between: bool = False,
    ) -> None:
        self.samples = SampleQueue(status, live=not camera.repeatable)
        self.idle: Idle | None = None
        self._sent: Moment | None = None
        self._camera, self._status, self._clock = camera, status, clock
        self._gpu, self._every_frame = gpu, every_frame
        self._between: deque[tuple[Decoded, float]] = deque(
            maxlen=_MAX_BETWEEN if keep_between else 0
        )
        self._connect = partial(open_segments, camera, threads, gpu)
        self._feed = Feed(camera, self._connect, clock)
        self._timeline, self._shedder = Timeline(), Shedder()
        self._source: Source | None = None
        self._unread = UnreadRecorder(status)
        self._expected_track_count = 0
        self._slot, self._skipped, self._described = -1, 0, False
        self._phase = 0.0 if camera.repeatable else next(_PHASES) % 1 / camera.rate
        self._broken_off = False
        self._passed_over: Decoded | None = None
        self._told: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="sightlist-reader", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Call on the event loop."""
        self.samples.stop()
        self._feed.stop()

    async def close(self) -> None:
        self.stop()
        deadline = time.monotonic() + 0.5
        while self._thread.is_alive() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.002)

    def _run(self) -> None:
        try:
            self._status.state = "connecting"
            if self._camera.repeatable:
                self._read_segments()
            else:
                self._follow()
            self._finish()
            self.samples.put(None)
        except Exception as error:  # raised again by the queue
            self.samples.put(error)

    def _read_segments(self) -> None:
        with closing(self._connect()) as segments:
            for segment in segments:
                if isinstance(segment, Source):
                    self._play(segment)
                else:
                    self._skip_segment(segment)
                if self.samples.stopped:
                    return

    def _play(self, source: Source) -> None:
        self.samples.live = False
        self._begin(source)
        # The skipper counts its slots from a segment's first frame, which must be at offset 0.
        can_skip = not (self._every_frame or self._between.maxlen or self._status.frames)
        pictures = source.pictures(self._clock, self._camera.rate if can_skip else None)
        try:
            for decoded, stamp in stamped(pictures):
                if self.samples.stopped:
                    return
                self._take(source, decoded, stamp, decoded.arrived)
        except InputError as error:
            if not self._status.frames:
                raise
            self._unread.add_unreadable_part(f"the rest: {error}")
            self._source = None

    def _skip_segment(self, segment: UnreadableSegment) -> None:
        self._end_segment()
        self._unread.add_unreadable_part(segment.reason)

    def _end_segment(self) -> None:
        source, self._source = self._source, None
        if source and not source.live:
            self._status.damaged += source.take_damaged()
            self._unread.end_segment(*source.get_tail_loss())
        if self._passed_over:  # a segment's last frame is always analysed
            if self._between:
                self._between.pop()
            self._sample(self._passed_over, time.perf_counter())
            self._passed_over = None

    def _finish(self) -> None:
        if not self.samples.stopped:
            source = self._source
            self._end_segment()
            if not self._status.frames:
                raise InputError(
                    source.undecodable() if source else "not a video, or a damaged one"
                )
            if self._status.unread:
                raise InputError(describe_unread_ranges(self._status.unread))

    def _follow(self) -> None:
        with closing(self._feed.follow()) as items:
            for item in items:
                if isinstance(item, Source):
                    self._play(item)
                elif isinstance(item, Outage):
                    self._lose(item)
                elif isinstance(item, UnreadableSegment):
                    self._skip_segment(item)
                else:
                    try:
                        self._decode(item)
                    except InputError as error:
                        if not item.source.live:
                            raise
                        for outage in self._feed.reject(error):
                            self._lose(outage)

    def _decode(self, delivery: Delivery) -> None:
        source, packet, arrived = delivery
        if source is not self._source:
            self._begin(source)
        if not self._shedder.admit(packet.is_keyframe, arrived, time.perf_counter()):
            self._skipped += packet.size > 0
            self._status.frames += packet.size > 0
            self._broken_off = True
            return
        if self._broken_off:
            self._broken_off = False
            source.forget()
        with nullcontext() if source.on_gpu else turns():
            pictures = source.decode(packet, arrived, self._clock)
        for decoded in pictures:
            self._take(source, decoded, decoded.picture.time, arrived)

    def _begin(self, source: Source) -> None:
        self._end_segment()
        self._status.reconnects += self._described and source.live
        self._source, self._described = source, False
        self._timeline.restart()
        if not source.live:
            self._check_recording(source)

    def _check_recording(self, source: Source) -> None:
        # Only a local file's first segment is expanded into one stream for each video track.
        expected_count = self._expected_track_count = self._expected_track_count or (
            source.track_count if self._camera.video_track else 1
        )
        if source.track_count > expected_count and not source.in_segments:
            self._unread.add_unreadable_part(
                f"{source.track_count - expected_count} of {source.track_count} video tracks; "
                "give each a stream with `video_track`"
            )

    def _lose(self, outage: Outage) -> None:
        status = self._status
        if status.state == "running":
            self.samples.put(outage)
        status.state, status.error = "down", f"{address.label(self._camera.url)}: {outage.reason}"
        status.overloaded = status.lossy = False
        if outage.reason not in self._told and not self.samples.stopped:
            self._told.add(outage.reason)
            log.warning("%s: %s. Trying again.", self._title(), outage.reason)

    def _take(self, source: Source, decoded: Decoded, stamp: float | None, complete: float) -> None:
        status = self._status
        if not self._described:
            self._describe(source, decoded)
        if status.error:
            log.info("%s is back.", self._title())
            self._told.clear()
        stamp = stamp if source.uses_timestamps else None
        offset = self._timeline.advance(stamp, decoded.arrived, source.period, source.live)
        status.state, status.error, status.offset = "running", None, offset
        status.frames += 1 + decoded.skipped
        status.damaged += source.take_damaged()
        if not source.live:
            self._unread.add_frame(decoded, offset)
        shift = self._phase // source.period * source.period  # so none for a slow camera
        due = slot(offset + shift, self._camera.rate)
        if self._skipped:
            missed = self._skipped if self._every_frame else max(due - self._slot - 1, 0)
            self.samples.count_dropped(min(missed, self._skipped))
            self._skipped, self._slot = 0, max(self._slot, due - 1)
        if not decoded.smeared and (due > self._slot or self._every_frame or not source.has_timing):
            self._slot, self._passed_over = due, None
            self._sample(decoded, complete)
        else:
            self._passed_over = None if decoded.smeared or source.live else decoded
            self._between.append((decoded, offset))

    def _describe(self, source: Source, decoded: Decoded) -> None:
        status, decoder = self._status, source.decoded_by(decoded)
        expected = self._gpu and self._camera.decoder == "auto" and not nvdec.problem(self._gpu)
        if expected and decoder not in ("nvdec", status.decoder):
            log.warning("%s: NVDEC cannot decode this video, so the CPU does.", self._title())
        status.decoder, status.codec, self._described = decoder, source.codec, True
        status.duration = source.duration and status.offset + source.duration
        status.frame_rate = round(1 / source.period, 3)
        if not source.has_timing and not status.frames:
            log.warning(
                "%s declares no frame rate, so every frame is analysed and offsets assume %d "
                "frames a second. Set `fps` to the true rate.",
                self._title(),
                ASSUMED_FRAME_RATE,
            )

    def _sample(self, decoded: Decoded, complete: float) -> None:
        status, age = self._status, timedelta(seconds=time.perf_counter() - decoded.arrived)
        with self._clock.stage("decode"):
            between = tuple((item.frame(), offset) for item, offset in self._between)
            frame = decoded.frame()
        self._between.clear()
        status.width, status.height = decoded.picture.width, decoded.picture.height
        when = datetime.now(UTC) - age
        moment = Moment(status.frames - 1, status.offset, when, frame.stretch)
        sample = Sample(frame, moment, decoded.arrived, complete, between)
        if (idle := self.idle) and idle.since is self._sent and idle.passes_over(sample):
            status.analysed += 1
        else:
            self._sent = moment
            self.samples.put(sample)

    def _title(self) -> str:
        name, label = self._status.name, address.label(self._camera.url)
        return name if name == label else f"{name} ({label})"
