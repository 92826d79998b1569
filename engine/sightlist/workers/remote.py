"""A run whose pipelines are in other processes, here or on a cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sightlist.camera import Camera
from sightlist.errors import GateError, SightlistError
from sightlist.pipeline.pictures import Preview
from sightlist.pipeline.run import Usage, Watch
from sightlist.results import Hit


@dataclass(frozen=True)
class Glance:
    stream: str
    blurred: bool


@dataclass(frozen=True)
class Report:
    usage: Usage
    latencies: list[float]
    """Since the last report."""
    orders: int
    """The number of the last plan that it has taken up."""
    gpu_error: str | None = None
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    """By the pipeline's clock, as its hits' times are."""

    @classmethod
    def of(cls, watch: Watch, orders: int) -> "Report":
        latencies = [watch.latencies.popleft() for _ in range(len(watch.latencies))]
        return cls(watch.usage(), latencies, orders, watch.gpu_error)


@dataclass(frozen=True)
class Finished:
    error: type[SightlistError] | None = None
    message: str = ""

    def rebuilt(self) -> SightlistError:
        if self.error is GateError:
            return GateError([line.strip() for line in self.message.splitlines()[1:]])
        return (self.error or SightlistError)(self.message)


class RemoteWatch(Watch):
    def __init__(self) -> None:
        super().__init__()
        self._files: set[str] = set()
        self._file_hits: set[str] = set()
        self.unstored_hits: deque[Hit] = deque()
        """Counted here, because a pipeline that dies cannot report their replay."""

    def discard_stored_hits(self, is_unstored: Callable[[Hit], bool]) -> None:
        """Call it from one thread only."""
        for _ in range(len(self.unstored_hits)):
            if is_unstored(hit := self.unstored_hits[0]):
                self.unstored_hits.append(hit)
            self.unstored_hits.popleft()

    def note_files(self, cameras: Iterable[Camera]) -> None:
        self._files = {camera.stream for camera in cameras if camera.repeatable}

    def receive(self, message: Hit | Preview | logging.LogRecord) -> None:
        if isinstance(message, Preview):
            self.on_preview(message)
        elif isinstance(message, logging.LogRecord):
            if (logger := logging.getLogger(message.name)).isEnabledFor(message.levelno):
                logger.handle(message)
        elif message.id not in self._file_hits:  # a file that is read again repeats its hits
            if message.stream in self._files:
                self._file_hits.add(message.id)
            if not message.stored:
                self.unstored_hits.append(message)
            self.announce(message)
