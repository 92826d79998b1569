"""A run of the main job, as its caller sees it, in this process or in workers."""

import queue
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sightlist.alerts.handover import Interruption
from sightlist.camera import Camera
from sightlist.delivery.receiver import Route
from sightlist.errors import DeviceError
from sightlist.gallery.entries import Guests
from sightlist.pipeline.pictures import Preview
from sightlist.reloading import Reloader
from sightlist.results import Hit
from sightlist.status import FilterError, Latency, StreamStatus, Summary

_LATENCY_SAMPLES = 20_000
_WAKE_SECONDS = 0.25


@dataclass(frozen=True)
class Plan:
    """What can change during a run."""

    cameras: Sequence[Camera] = ()
    routes: Sequence[Route] = ()
    resumed: Mapping[str, Interruption] = field(default_factory=dict)
    """Streams that another pipeline had, whose sightings and outputs go on."""
    keep_running: bool = False
    """The run does not end when no source is unfinished."""


@dataclass(frozen=True)
class Job:
    plan: Plan = field(default_factory=Plan)
    guests: Guests = field(default_factory=dict)
    every_frame: bool = False
    tracks: Path | None = None
    annotate: Path | None = None
    blur: bool = True
    """Whether the video in `annotate` is redacted."""
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    """A file's hits have the same ids whenever this job reads it."""
    endless: bool = False
    """It waits for more cameras when it has none."""


@dataclass(frozen=True)
class Usage:
    streams: list[StreamStatus]
    cpu_seconds: float = 0.0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    unstored: int = 0
    store_error: str | None = None
    delays: dict[str, list[float]] = field(default_factory=dict)


class Watch(ABC):
    """A run in progress. Iterate over it for hits; it ends with its last source, or at `stop`."""

    def __init__(self) -> None:
        self.latencies: deque[float] = deque(maxlen=_LATENCY_SAMPLES)
        """Of the latest frames, in seconds."""
        self.reloader: Reloader | None = None
        self.gpu_error: str | None = None
        """Why a GPU that is present is not in use, or the GPU failure that ended the run."""
        self.filter_errors: list[FilterError] = []
        self.watchlist_errors: list[str] = []
        self.undelivered_count = 0
        self.interrupted = False
        self.has_other_consumers = False
        """Whether receivers or the server get the hits, besides the caller that iterates."""
        self.listeners: list[Callable[[Hit], object]] = []
        """Called with each hit, on a thread that they must not hold up."""
        self.on_preview: Callable[[Preview], object] = lambda _: None
        self._announced: queue.SimpleQueue[Hit | None] = queue.SimpleQueue()
        self._hit_counts: Counter[str] = Counter()
        self._started = time.perf_counter()
        self._ended: float | None = None
        self._over = threading.Event()
        self._companions: list[Future[Any]] = []

    def __iter__(self) -> Iterator[Hit]:
        """Leaving the loop early stops the run."""
        try:
            while (hit := self._next()) is not None:
                yield hit
            self._announced.put(None)
            wait(self._companions)  # the last alerts are delivered at leisure
        finally:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """Stop reading and decide the open tracks. Safe from any thread or signal handler."""
        self.interrupted = True
        self._halt()

    def validate_plan(self, plan: Plan) -> None:  # noqa: B027
        """Raise if `update` would reject `plan`."""

    @abstractmethod
    def update(self, plan: Plan) -> None:
        """The cameras that have not changed are not disturbed."""

    @abstractmethod
    def glance(self, stream: str, blurred: bool) -> None:
        """For a moment, `on_preview` gets this camera's pictures."""

    @abstractmethod
    def _halt(self) -> None: ...

    def close(self) -> None:
        """Stop, wait for the end, and raise the error that ended the run, if one did."""
        self.stop()
        wait([self._outcome, *self._companions])
        self._outcome.result()
        for outcome in self._companions:
            outcome.result()

    def accompany(self, companion: Callable[[threading.Event], object]) -> None:
        """Call it on a thread of its own, with an event that is set when the run has ended."""
        outcome: Future[object] = Future()

        def run() -> None:
            try:
                outcome.set_result(companion(self._over))
            except Exception as error:  # raised again by `close`
                outcome.set_exception(error)
                self.stop()

        self._companions.append(outcome)
        threading.Thread(target=run, name="sightlist-companion", daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._outcome.done()

    @property
    def summary(self) -> Summary:
        """The figures so far."""
        usage, latency, hits = self.usage(), None, self._hit_counts.copy()
        if recent := self.latencies.copy():
            latency = Latency(*(np.percentile(recent, (50, 95, 99)) * 1000).round(1).tolist())
        streams = [replace(stream, hits=hits[stream.name]) for stream in usage.streams]
        filter_errors = self.filter_errors
        misconfigured = {e.stream: e.detail for e in filter_errors if e.matches_nothing}
        for stream in streams:
            if stream.name in misconfigured and stream.state in ("running", "finished"):
                stream.state, stream.error = "misconfigured", misconfigured[stream.name]
        return Summary(
            frames=sum(stream.frames for stream in usage.streams),
            analysed=sum(stream.analysed for stream in usage.streams),
            dropped=sum(stream.dropped for stream in usage.streams),
            hits=hits.total(),
            unstored=usage.unstored,
            undelivered=self.undelivered_count,
            store_error=usage.store_error,
            config_error=self.reloader.error if self.reloader else None,
            gpu_error=self.gpu_error,
            filter_errors=filter_errors,
            watchlist_errors=self.watchlist_errors,
            seconds=round((self._ended or time.perf_counter()) - self._started, 3),
            cpu_seconds=round(usage.cpu_seconds, 3),
            stage_seconds={stage: round(value, 3) for stage, value in usage.stage_seconds.items()},
            latency_ms=latency,
            streams=streams,
        )

    @abstractmethod
    def usage(self) -> Usage: ...

    def announce(self, hit: Hit) -> None:
        self._hit_counts[hit.stream] += 1
        self._announced.put(hit)
        for listener in self.listeners:
            listener(hit)

    def _next(self) -> Hit | None:
        """Any thread can get a signal, but its handler waits for the main one to wake."""
        while True:
            with suppress(queue.Empty):
                return self._announced.get(timeout=_WAKE_SECONDS)

    def _begin(self, outcome: Future[None]) -> None:
        """The run must set `_ended` before its `outcome`."""
        self._outcome = outcome
        outcome.add_done_callback(self._record_gpu_failure)
        outcome.add_done_callback(lambda _: self._over.set())
        outcome.add_done_callback(lambda _: self._announced.put(None))

    def _record_gpu_failure(self, outcome: Future[None]) -> None:
        if not outcome.cancelled() and isinstance(error := outcome.exception(), DeviceError):
            self.gpu_error = str(error)
