"""A run with all that goes on around it: delivery, faults, retention and changes of settings."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sightlist.alerts.false_alerts import FalseAlertMonitor
from sightlist.config import Site
from sightlist.delivery.backlog import Backlog
from sightlist.delivery.dispatch import Dispatcher
from sightlist.delivery.events import Event, Fault
from sightlist.delivery.monitor import Monitor
from sightlist.errors import DeviceError, StoreError
from sightlist.filters import FilterChecker
from sightlist.pipeline.run import Job, Plan, Watch
from sightlist.pipeline.watch import require_a_source
from sightlist.reloading import Reloader
from sightlist.run_end import RunEndGuard
from sightlist.runtime import Runtime
from sightlist.store.hits import Hits
from sightlist.store.replay import SpoolReplayer
from sightlist.store.retention import Retention
from sightlist.video import address
from sightlist.workers.remote import RemoteWatch
from sightlist.workers.supervisor import SupervisedWatch, suitable_count

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5
_MAINTENANCE_SECONDS = 1.0


class Spread(NamedTuple):
    """Over what the cameras are shared out."""

    workers: int | None
    cluster: str | None


class Operation:
    def __init__(self, runtime: Runtime, site: Site, job: Job, spread: Spread) -> None:
        self.site, self._runtime, self._live = site, runtime, _live(site)
        self.listeners: list[Callable[[Event], object]] = []
        """Called with each hit and fault, on threads that they must not hold up."""
        replayer = SpoolReplayer(runtime.database)
        replayer.try_replay()
        self.dispatcher = Dispatcher(runtime.database)
        self.monitor = Monitor(runtime.settings.data.folder)
        couriers = self.dispatcher.prepare(site.receivers)
        if couriers:
            ours = {None, *self._live}
            faults = self.dispatcher.open_faults()
            self.monitor.active = {(f.kind, f.stream): f for f in faults if f.stream in ours}
        self.false_alerts = FalseAlertMonitor(runtime.database, self.monitor.active.values())
        self._filters = FilterChecker(lambda: runtime.database, bool(job.guests))
        self._filters.find_errors(site)  # raises before anything starts if the store is unreadable
        self._warn_of_unused_calibrations(site)
        self._end_guard = RunEndGuard()
        self._backlog, self._settings_lock = Backlog(runtime.database), threading.Lock()
        self._plan = Plan(site.streams, self._backlog.set_receivers(site.receivers))
        try:
            self.watch = self._start(replace(job, plan=self._plan), *spread)
        except DeviceError as error:
            self.dispatcher.employ(couriers, self._synchronize_backlog)
            if ("gpu", None) not in self.monitor.active:  # a restarting service sends it once
                self.dispatcher.fault(Fault("gpu", None, active=True, detail=str(error)))
            self.dispatcher.finish(hurry=lambda: False)
            raise
        if not spread.cluster:  # workers get the device selected here; a cluster asks its nodes
            self.watch.gpu_error = self.watch.gpu_error or runtime.device_selection.gpu_error
        self.watch.listeners += [self.dispatcher.hit, self._tell]
        self.watch.has_other_consumers = job.endless or bool(site.receivers)
        self.dispatcher.employ(couriers, self._synchronize_backlog)
        self._check_filters()
        self.watch.accompany(self._keep_checking)
        self.watch.accompany(self._maintain_settings)
        self.watch.accompany(replayer.replay_periodically)
        if job.endless or self._live:
            self.watch.accompany(self.false_alerts.refresh_periodically)
        self.watch.accompany(Retention(runtime.database).keep_sweeping)

    def enable_reload(self, reloader: Reloader) -> None:
        self.watch.reloader = reloader
        self.watch.accompany(partial(reloader.poll_file, self._apply))

    def _apply(self, site: Site) -> None:
        """Every check precedes the first change, so rejected settings change nothing."""
        with self._settings_lock:
            self._filters.reject_mistyped(self.site, site)
        self.watch.validate_plan(Plan(site.streams))
        running = {camera.url for camera in self.site.streams}
        for camera in site.streams:
            # A mistyped camera URL reads as a path. Opening a pipe would block.
            is_new_path = camera.url not in running and address.is_file(camera.url)
            if is_new_path and not Path(camera.url).is_fifo():
                require_a_source([camera])
        couriers = self.dispatcher.prepare(site.receivers)
        with suppress(StoreError):  # the run reports it
            self._warn_of_unused_calibrations(site)

        def update_plan() -> None:
            routes = self._backlog.set_receivers(site.receivers)
            self._synchronize_backlog()
            statuses = self.watch.usage().streams
            self._end_guard.record_reload(self.site.streams, site.streams, statuses)
            self._plan = Plan(site.streams, routes, keep_running=self._end_guard.keep_running)
            self.watch.update(self._plan)

        with self._settings_lock:
            if not self.watch.running:  # its couriers may have finished
                return
            self.dispatcher.employ(couriers, update_plan)
            self.watch.has_other_consumers |= bool(site.receivers)
            self.site, self._live = site, _live(site)
            self._check_filters()

    def _maintain_settings(self, ended: threading.Event) -> None:
        """Track what settings depend on outside the file: lists, queues and finished sources."""
        while not ended.wait(_MAINTENANCE_SECONDS):
            with self._settings_lock:
                self._check_filters()
                self._synchronize_backlog()
                if self._plan.keep_running:
                    self._end_guard.record_statuses(self.watch.usage().streams)
                    if not self._end_guard.keep_running:
                        self._plan = replace(self._plan, keep_running=False)
                        self.watch.update(self._plan)

    def _check_filters(self) -> None:
        errors, reported = self._filters.find_errors(self.site), set(self.watch.filter_errors)
        for error in errors:
            if error not in reported:
                log.error("%s", error)
        self.watch.filter_errors = errors

    def _synchronize_backlog(self) -> None:
        with suppress(StoreError):  # the run reports it, and the next poll retries
            self._backlog.synchronize()

    def _start(self, job: Job, workers: int | None, cluster: str | None) -> Watch:
        if cluster:
            from sightlist.cluster.watch import ClusterWatch

            return ClusterWatch(self._runtime.settings, job, cluster, workers)
        runtime, cameras = self._runtime, max(len(job.plan.cameras), 1)
        gpus = runtime.gpu.count if runtime.gpu else 0
        count = min(workers or suitable_count(job.plan, gpus), cameras)
        if not workers and count == 1:
            return runtime.watch(job)
        _ = runtime.models.tail  # fail here, once, and not in each worker
        where = f"{runtime.gpu.name}, GPUs: {gpus}" if runtime.gpu else "the CPU"
        log.info("Using %s. Worker processes: %d.", where, count)
        return SupervisedWatch(runtime.settings, job, count, gpus)

    def _keep_checking(self, ended: threading.Event) -> None:
        last = False
        while not last:
            last = ended.wait(_CHECK_SECONDS)
            usage, reloader = self.watch.usage(), self.watch.reloader
            if usage.unstored and not usage.store_error:
                self._recount_unstored_hits()
            filter_errors = self.watch.filter_errors
            misconfigured = {e.stream for e in filter_errors if e.matches_nothing}
            self.dispatcher.show_cameras(
                {
                    s.name: s.state == "running" and s.name not in misconfigured
                    for s in usage.streams
                    if s.name in self._live
                }
            )
            config_error = reloader.error if reloader else None
            for fault in self.monitor.check(
                usage,
                config_error,
                self.watch.gpu_error,
                filter_errors,
                self.dispatcher.describe_failing_receivers(),
                {k: detail for k, detail in self.false_alerts.faults.items() if k in self._live},
                last,
            ):
                self._tell(fault)
                self.dispatcher.fault(fault)
        with self._settings_lock:
            if not self.watch.interrupted:
                self._synchronize_backlog()
            self.watch.undelivered_count = self.dispatcher.finish(lambda: self.watch.interrupted)

    def _recount_unstored_hits(self) -> None:
        if isinstance(self.watch, RemoteWatch):
            with suppress(StoreError):  # the next check retries
                SpoolReplayer(self._runtime.database).replay()
                self.watch.discard_stored_hits(Hits(self._runtime.database).awaits_storing)

    def _tell(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _warn_of_unused_calibrations(self, site: Site) -> None:
        """A default name changes when a second unnamed camera is added on the same host."""
        suffixed = {
            camera.stream: label
            for camera in site.streams
            if address.is_network(camera.url)
            and camera.stream
            == f"{(label := address.label(camera.url))}-{address.compute_path_digest(camera.url)}"
        }
        if not suffixed:
            return
        calibrated = {name for name, _ in self._runtime.calibrations.current()}
        unused = calibrated - {camera.stream for camera in site.streams}
        for stream, label in suffixed.items():
            former_names = sorted(n for n in unused if n == label or n.startswith(f"{label}-"))
            if former_names and stream not in calibrated:
                log.warning(
                    "%s has no calibration. To use one of %s, set it as the camera's `name`.",
                    stream,
                    ", ".join(former_names),
                )


def _live(site: Site) -> set[str]:
    return {camera.stream for camera in site.streams if not camera.repeatable}
