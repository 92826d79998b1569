"""A run on a cluster. Ray keeps a pipeline on each seat, and this deals the cameras out to them."""

import logging
import math
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from sightlist.camera import Camera
from sightlist.cluster import nodes
from sightlist.cluster.link import Link
from sightlist.cluster.nodes import Seat
from sightlist.cluster.placement import measured_loads, place
from sightlist.errors import DeviceError, SettingsError, SightlistError
from sightlist.pipeline.pictures import Preview
from sightlist.pipeline.run import Job, Plan, Usage
from sightlist.results import Hit
from sightlist.runtime import Settings
from sightlist.status import StreamStatus
from sightlist.store.hits import NewHit
from sightlist.store.spool import HIT, Spool, make_hit_key
from sightlist.video import address
from sightlist.workers.remote import Finished, Glance, RemoteWatch, Report
from sightlist.workers.tally import DONE, History, added

log = logging.getLogger(__name__)

_TICK, _NODE_SECONDS = 0.1, 1.0
_LATE_STARTERS = 10.0  # seconds for which the first pipeline to be ready waits for the others
_MEASURE_SECONDS, _BALANCE_SECONDS = 10.0, 60.0
_NO_NODE_SECONDS = 60.0
_TOLERANCE = 0.25
_FILES_A_CORE = 3
_STOP_SECONDS = 3.5


class ClusterWatch(RemoteWatch):
    def __init__(self, settings: Settings, job: Job, cluster: str, each: int | None) -> None:
        super().__init__()
        if settings.data.folder:
            raise SettingsError(
                "A cluster needs PostgreSQL: give its URL as --data. `sightlist migrate` moves "
                "this site there."
            )
        self._settings, self._each, self._endless = settings.absolute(), each, job.endless
        folders = {k: path.absolute() for k in ("tracks", "annotate") if (path := getattr(job, k))}
        self._job = replace(job, plan=Plan(), endless=True, **folders)
        self._lock = threading.RLock()
        self._links: dict[Seat, Link] = {}
        self._reports: dict[Link, Report] = {}
        """Of the pipelines that are up."""
        self._measured: dict[Link, tuple[float, Usage]] = {}
        self._past = Usage([])
        """What pipelines that are gone had used."""
        self._history = History()
        self._homes: dict[str, Link] = {}
        self._loads: dict[str, float] = {}
        self._errors: dict[Seat, Finished] = {}
        self._first_ready: float | None = None
        self._stopping = self._dirty = self._joined = False
        self.update(job.plan)
        self._cleanup = ExitStack()
        self._ray = self._cleanup.enter_context(nodes.joined(cluster))
        outcome: Future[None] = Future()
        self._begin(outcome)
        threading.Thread(target=self._run, args=(outcome,), daemon=True).start()

    def validate_plan(self, plan: Plan) -> None:
        for camera in plan.cameras:
            _for_any_node(camera)

    def update(self, plan: Plan) -> None:
        cameras = list(map(_for_any_node, plan.cameras))
        with self._lock:
            for name in self._history.update(cameras):
                self._homes.pop(name, None)
            self._routes, self._dirty = plan.routes, True
            self._keep_running = plan.keep_running
            self.note_files(plan.cameras)

    def glance(self, stream: str, blurred: bool) -> None:
        if link := self._homes.get(stream):
            link.glances.add(Glance(stream, blurred))

    def receive(self, message: NewHit | Hit | Preview | logging.LogRecord) -> None:
        if not isinstance(message, NewHit):
            super().receive(message)
            return
        try:
            Spool(self._settings.data).write(HIT, make_hit_key(message.hit), message)
        except OSError as error:
            log.error("Cannot spool a hit: %s. Only its node has it.", error.strerror)

    def usage(self) -> Usage:
        with self._lock:
            latest = [
                replace(status, node=link.seat.name)
                for link, report in self._reports.items()
                for status in report.usage.streams
                if self._homes.get(status.name) is link
            ]
            streams = self._history.statuses(latest)
            if not self._reports and time.perf_counter() - self._started > _NO_NODE_SECONDS:
                idle = "no node of the cluster is ready"
                streams = [
                    s if s.error or s.state in DONE else replace(s, error=idle) for s in streams
                ]
            parts = [self._past, *(report.usage for report in self._reports.values())]
            return added(parts, streams, len(self.unstored_hits))

    def _halt(self) -> None:
        self._stopping = True

    def _run(self, outcome: Future[None]) -> None:
        try:
            with self._cleanup:
                try:
                    self._direct()
                finally:
                    self._dismiss()
            outcome.set_result(None)
        except Exception as error:  # raised again by `close`
            outcome.set_exception(error)

    def _direct(self) -> None:
        nodes.require_room(self._ray)
        next_look, next_balance = 0.0, time.monotonic() + _BALANCE_SECONDS
        while not self._stopping:
            if (now := time.monotonic()) >= next_look:
                self._fill_seats(first=not next_look)
                next_look = now + _NODE_SECONDS
            with self._lock:
                self.gpu_error = self._get_gpu_error()
                if self._first_ready is None and self._errors.keys() >= self._links.keys() > set():
                    seat, failure = next(iter(self._errors.items()))
                    raise replace(failure, message=f"{seat.name}: {failure.message}").rebuilt()
                waiting = len(self._reports) + len(self._errors) < len(self._links)
                overdue = now > (self._first_ready or math.inf) + _LATE_STARTERS
                if self._homes or overdue or not waiting:
                    due = now >= next_balance
                    if self._dirty or due:
                        self._deal(0 if self._joined else _TOLERANCE if due else None)
                        next_balance = now + _BALANCE_SECONDS if due else next_balance
                if not (self._endless or self._keep_running or self._history.unfinished()):
                    return
            time.sleep(_TICK)

    def _get_gpu_error(self) -> str | None:
        """Return the error of one node whose GPU failed, or whose GPU Ray did not detect."""
        errors = [
            f"{seat.name}: {finished.message}"
            for seat, finished in self._errors.items()
            if finished.error and issubclass(finished.error, DeviceError)
        ]
        errors += [
            f"{link.seat.name}: {report.gpu_error}"
            for link, report in self._reports.items()
            if report.gpu_error
        ]
        return min(errors, default=None)

    def _dismiss(self) -> None:
        self._stopping, deadline = True, time.monotonic() + _STOP_SECONDS
        for link in self._links.values():
            link.stopping = True
        for link in self._links.values():
            link.thread.join(max(deadline - time.monotonic(), 0))
            link.kill()
        self._ended = time.perf_counter()

    def _fill_seats(self, first: bool) -> None:
        try:
            seats = nodes.seats(self._ray, self._each, self._settings.device != "cpu")
        except self._ray.exceptions.RayError as error:
            raise SightlistError(f"The cluster's head is lost: {error}") from None
        if first:
            count = len({seat.node_id for seat in seats})
            log.info("Using a cluster. Nodes: %d. Pipelines: %d.", count, len(seats))
        with self._lock:
            for seat in self._links.keys() - set(seats):
                self._lose(link := self._links.pop(seat), "it has left the cluster", None)
                link.stopping = True
                self._errors.pop(seat, None)
        for seat in seats:
            if seat not in self._links or not self._links[seat].thread.is_alive():
                actor = nodes.start(self._ray, seat, self._settings, self._job)
                self._links[seat] = Link(self._ray, seat, actor, self, self._note, self._lose)
                self._links[seat].thread.start()

    def _note(self, link: Link, report: Report) -> None:
        now = time.monotonic()
        self.latencies.extend(report.latencies)
        with self._lock:
            if self._links.get(link.seat) is not link:
                return
            if link not in self._reports:
                if self._homes:
                    log.info("%s is ready for cameras.", link.seat.name)
                self._dirty = self._joined = True
                self._first_ready = self._first_ready or now
                self._errors.pop(link.seat, None)
            self._reports[link] = report
            since, before = self._measured.setdefault(link, (now, report.usage))
            if now - since >= _MEASURE_SECONDS:
                for name, load in measured_loads(before, report.usage, now - since).items():
                    self._loads[name] = (self._loads.get(name, load) + load) / 2
                self._measured[link] = now, report.usage
            if link.is_current(report):
                for status in report.usage.streams:
                    if status.state in DONE and self._homes.get(status.name) is link:
                        self._release(status.name)

    def _lose(self, link: Link, reason: str, finished: Finished | None) -> None:
        with self._lock:
            if finished and self._errors.get(link.seat) != finished:
                self._errors[link.seat] = finished
                if self._first_ready is not None or len(self._errors) < len(self._links):
                    log.error("%s: %s.", link.seat.name, reason)
            if link not in self._reports:
                return
            own = [name for name, home in self._homes.items() if home is link]
            if not self._stopping:
                log.warning("%s: %s. Streams to move: %d.", link.seat.name, reason, len(own))
            for name in own:
                self._release(name)
                self._history.mourn(name, f"{link.seat.name}: {reason}")
            self._past = added([self._past, self._reports.pop(link).usage], [])
            self._past = replace(self._past, store_error=None)
            self._measured.pop(link, None)
            self._dirty = True
            link.assign(Plan((), self._routes))

    def _release(self, name: str) -> StreamStatus:
        """Take a stream off its pipeline, and keep its counts."""
        link, self._dirty = self._homes.pop(name), True
        report = self._reports[link]
        status = self._history.keep(name, report.usage.streams, report.time)
        status.node = link.seat.name
        return status

    def _deal(self, tolerance: float | None) -> None:
        wanted = self._history.unfinished()
        capacities = {link: link.seat.cpus for link in self._reports}
        live = [camera.stream for camera in wanted if not camera.repeatable]
        for name, link in place(live, self._homes, capacities, self._loads, tolerance).items():
            if self._homes.get(name, link) is not link:
                self._release(name).state = "waiting"
            self._homes[name] = link

        # Files are handed out a few at a time, so that a quicker node takes more.
        queue = deque(c.stream for c in wanted if c.repeatable and c.stream not in self._homes)
        busy = Counter(link for name, link in self._homes.items() if name in self._files)
        while queue and capacities:
            link = min(capacities, key=lambda link: busy[link] / capacities[link])
            if busy[link] >= math.ceil(_FILES_A_CORE * capacities[link]):
                break
            self._homes[queue.popleft()] = link
            busy[link] += 1

        hands: dict[Link, list[Camera]] = {link: [] for link in capacities}
        for camera in wanted:
            if home := self._homes.get(camera.stream):
                hands[home].append(camera)
        for link, hand in hands.items():
            link.assign(Plan(hand, self._routes, self._history.resumed(hand)))
        self._dirty = self._joined = False


def _for_any_node(camera: Camera) -> Camera:
    if address.is_device(camera.url):
        raise SettingsError(f"{camera.url} is on this machine alone, so a cluster cannot watch it.")
    if address.is_file(camera.url):
        return camera.model_copy(update={"url": str(Path(camera.url).absolute())})
    return camera
