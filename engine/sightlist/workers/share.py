"""Some cameras, and the succession of processes that watch them."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from multiprocessing.connection import Connection

from sightlist import processes
from sightlist.camera import Camera
from sightlist.errors import DeviceError, SightlistError
from sightlist.pipeline.pictures import Preview
from sightlist.pipeline.run import Job, Plan, Usage
from sightlist.results import Hit
from sightlist.runtime import Settings
from sightlist.timing import pause
from sightlist.workers import worker
from sightlist.workers.remote import Finished, Glance, RemoteWatch, Report
from sightlist.workers.tally import DONE, TRIES, History, added

log = logging.getLogger(__name__)

_RETRY_SECONDS = (0.1, 1, 5, 30)
_HEALTHY_SECONDS = 60


class Share:
    def __init__(
        self,
        watch: RemoteWatch,
        number: int,
        settings: Settings,
        job: Job,
        cores: int,
        only_on: int | None,
        reported: Callable[[], None],
    ) -> None:
        self._watch, self._number, self._settings = watch, number, settings
        self._job, self._cores, self._reported = replace(job, endless=True), cores, reported
        self._only_on, self._stopping = only_on, False
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection | None = None
        self._ordering, self._orders = threading.Lock(), 0
        self._counting = threading.Lock()  # not `_ordering`, which can wait for the worker
        self._history, self._past = History(), Usage([])
        self._latest: Report | None = None
        self._history.update(job.plan.cameras)

    @property
    def cameras(self) -> list[Camera]:
        return list(self._history.cameras.values())

    def stop(self) -> None:
        self._stopping = True
        if process := self._process:
            process.terminate()

    def glance(self, stream: str, blurred: bool) -> None:
        if self._latest and stream in self._history.cameras:
            with self._ordering, suppress(OSError):
                if self._pipe:
                    self._pipe.send(Glance(stream, blurred))

    def update(self, plan: Plan) -> None:
        with self._ordering:
            self._job = replace(self._job, plan=plan)
            with self._counting:
                self._history.update(plan.cameras)
            self._orders += 1
            if self._pipe:
                with suppress(OSError):  # its successor gets them
                    self._pipe.send(self._unfinished())

    def usage(self) -> Usage:
        with self._counting:
            return self._usage()

    def done(self) -> bool:
        if (latest := self._latest) and latest.orders < self._orders:
            return False
        return all(status.state in DONE for status in self.usage().streams)

    def run(self) -> None:
        deaths, ever_started = 0, False
        while not self._stopping:
            began = time.monotonic()
            finished, reason = self._attempt()
            started = self._latest is not None
            self._keep_counts()
            if finished and finished.error:
                # A GPU that fails in mid-run is usable again only from a new process.
                if not (issubclass(finished.error, DeviceError) and (started or ever_started)):
                    raise finished.rebuilt()
                reason = finished.message.rstrip(".")
            if self._stopping:
                return
            ever_started |= started
            deaths = 1 if time.monotonic() - began > _HEALTHY_SECONDS else deaths + 1
            if deaths >= TRIES and not ever_started:
                raise SightlistError(f"Worker {self._number} cannot start: {reason}.")
            self._mourn(reason)
            self._reported()
            if not self._stopping:
                log.warning("Worker %d died (%s). Restarting it.", self._number, reason)
                pause(_RETRY_SECONDS[min(deaths, len(_RETRY_SECONDS)) - 1], lambda: self._stopping)

    def _attempt(self) -> tuple[Finished | None, str]:
        finished = None
        with processes.spawn(worker.__name__, self._cores, self._only_on) as (process, ours):
            self._process = process
            if self._stopping:
                self.stop()
            with suppress(EOFError, OSError):  # a death can cut the last message short
                with self._ordering:
                    self._pipe, self._orders = ours, 0
                    ours.send((self._settings, replace(self._job, plan=self._unfinished())))
                while not isinstance(message := ours.recv(), Finished):
                    self._receive(message)
                finished = message
            with self._ordering:
                self._pipe = None
            code = process.wait()
        return finished, processes.ending(code)

    def _receive(self, message: Hit | Preview | Report | logging.LogRecord) -> None:
        if isinstance(message, Report):
            self._latest = message
            self._watch.latencies.extend(message.latencies)
            self._reported()
        else:
            self._watch.receive(message)

    def _usage(self) -> Usage:
        parts = [self._past, self._latest.usage] if self._latest else [self._past]
        streams = self._history.statuses(parts[-1].streams)
        return replace(added(parts, streams), store_error=parts[-1].store_error)

    def _unfinished(self) -> Plan:
        with self._counting:
            cameras = self._history.unfinished()
            return Plan(cameras, self._job.plan.routes, self._history.resumed(cameras))

    def _keep_counts(self) -> None:
        """Of the worker that has ended."""
        with self._counting:
            latest = self._latest.usage.streams if self._latest else []
            report_time = self._latest.time if self._latest else datetime.now(UTC)
            self._past, self._latest = replace(self._usage(), streams=[]), None
            for name in self._history.cameras:
                self._history.keep(name, latest, report_time)

    def _mourn(self, reason: str) -> None:
        with self._counting:
            for name in self._history.cameras:
                self._history.mourn(name, f"its worker died ({reason})")
