"""The parts of one process, each opened on first use."""

import logging
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from sightlist.backends import choice
from sightlist.gallery.entries import space_key
from sightlist.gallery.watchlist import Watchlist
from sightlist.models.graphs import Models
from sightlist.options import Choice, Device, PathLike, Precision
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.loop import EventLoop
from sightlist.pipeline.run import Job
from sightlist.pipeline.watch import LocalWatch
from sightlist.store.audit_log import AuditLog
from sightlist.store.calibrations import Calibrations
from sightlist.store.database import Database
from sightlist.store.directory import Directory
from sightlist.store.hits import Hits
from sightlist.store.location import Location
from sightlist.store.people import People
from sightlist.timing import StageClock
from sightlist_export.cuda import Gpu

log = logging.getLogger(__name__)


_FEWEST_JOBS = 8  # on one core, fewer leave its batches half empty


@dataclass(frozen=True)
class Settings:
    """The common options, with their defaults filled in."""

    data: Location
    models: Path | None
    detector: Choice
    embedder: Choice
    landmarks: Choice | None
    ranges: PathLike | None
    device: Device
    precision: Precision
    false_alert_rate: float
    gpu: int = 0

    def for_worker(self, number: int, gpus: int) -> "Settings":
        return replace(self, device="cuda" if gpus else "cpu", gpu=number % max(gpus, 1))

    def absolute(self) -> "Settings":
        """For a process with another working folder."""

        def fixed(choice: Any) -> Any:
            parts = choice
            if isinstance(choice, str):
                parts = [choice] if Path(choice).is_file() else choice.split(",")
            if isinstance(parts, Sequence):
                return [
                    str(Path(p).absolute()) if Path(p).is_file() else p.strip()
                    for p in map(str, parts)
                ]
            return choice and Path(choice).absolute()

        choices = {key: fixed(getattr(self, key)) for key in ("detector", "embedder", "landmarks")}
        ranges = self.ranges and Path(self.ranges).absolute()
        return replace(self, models=fixed(self.models), ranges=ranges, **choices)


class Runtime:
    """Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parts: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._cleanup = ExitStack()

    def close(self) -> None:
        with self._lock:
            if loop := self._parts.pop("loop", None):
                loop.close()
            self._cleanup.close()
            self._parts.clear()

    def each[Item, Result](
        self, job: Callable[[Item], Coroutine[Any, Any, Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """The results in order, with enough jobs in progress to keep the backend busy."""
        at_once = max(3 * self.engine.backend.depth, _FEWEST_JOBS)
        return self.loop.in_order(map(job, items), at_once)

    def watch(self, job: Job) -> LocalWatch:
        listed = Watchlist(self.engine, self.database, self.settings.false_alert_rate, job.guests)
        listed.crowds = self.calibrations.current()
        loaded = self.loop.submit(listed.refresh())
        self.engine.backend.warm_up()
        loaded.result()
        if not len(listed.gallery):
            log.warning("The list is empty, so there are no hits until someone is enrolled.")
        return LocalWatch(self.loop, self.engine, listed, self.hits, job)

    @property
    def gpu(self) -> Gpu | None:
        return self.device_selection.gpu

    @property
    def device_selection(self) -> choice.DeviceSelection:
        s = self.settings
        return self._part("device", lambda: choice.select_device(s.device, s.precision, s.gpu))

    @property
    def models(self) -> Models:
        s = self.settings
        return self._part(
            "models", lambda: Models.open(s.models, s.detector, s.embedder, s.landmarks, s.ranges)
        )

    @property
    def engine(self) -> Engine:
        def make() -> Engine:
            gpu, clock = self.gpu, StageClock()
            backend = choice.open_backend(self.models, self.settings.precision, clock, gpu)
            self._cleanup.callback(backend.close)
            if self.settings.device == "auto":
                log.info("Using the %s: %s.", "GPU" if gpu else "CPU", backend.description)
            return Engine(self.models, backend, clock)

        return self._part("engine", make)

    @property
    def loop(self) -> EventLoop:
        return self._part("loop", EventLoop)

    @property
    def watchlist(self) -> Watchlist:
        """The stored people alone."""
        rate = self.settings.false_alert_rate
        return self._part("watchlist", lambda: Watchlist(self.engine, self.database, rate))

    @property
    def people(self) -> People:
        return People(self.database)

    @property
    def directory(self) -> Directory:
        return Directory(self.database)

    @property
    def audit_log(self) -> AuditLog:
        return AuditLog(self.database)

    @property
    def calibrations(self) -> Calibrations:
        """They hold for one embedder in one space."""
        return Calibrations(self.database, space_key(self.models.embedder.card))

    @property
    def hits(self) -> Hits:
        return Hits(self.database)

    @property
    def database(self) -> Database:
        def make() -> Database:
            database = self.settings.data.open()
            self._cleanup.callback(database.close)
            return database

        return self._part("database", make)

    def _part[Part](self, name: str, make: Callable[[], Part]) -> Part:
        if (ready := self._parts.get(name)) is not None:  # while another part takes its time
            return cast(Part, ready)
        with self._lock:
            if name not in self._parts:
                self._parts[name] = make()
            part: Part = self._parts[name]
            return part
