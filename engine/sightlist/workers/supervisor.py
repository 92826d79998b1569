"""Share the cameras out among workers."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from sightlist.camera import Camera
from sightlist.pipeline.run import Job, Plan, Usage
from sightlist.runtime import Settings
from sightlist.timing import allowed_cores, cores
from sightlist.workers.remote import RemoteWatch
from sightlist.workers.share import Share
from sightlist.workers.tally import added

MAX_WORKERS = 256
_CAMERAS_A_GPU_WORKER = 32
CORES_A_CPU_WORKER = 6
_LIVE_CAMERAS_A_CORE = 6


def suitable_count(plan: Plan, gpus: int) -> int:
    cameras = max(len(plan.cameras), 1)
    if gpus:
        each = math.ceil(cameras / (gpus * _CAMERAS_A_GPU_WORKER))
        return min(gpus * max(min(each, cores() // (2 * gpus)), 1), cameras)
    if _fills_the_cores(plan):
        return min(cores(), MAX_WORKERS)
    return max(min(cores() // CORES_A_CPU_WORKER, cameras // CORES_A_CPU_WORKER), 1)


def _fills_the_cores(plan: Plan) -> bool:
    """Then a worker is best kept on each. Threads that hand the GIL from core to core leave a
    sixth of the machine idle, even while frames wait."""
    return sum(not camera.repeatable for camera in plan.cameras) >= _LIVE_CAMERAS_A_CORE * cores()


def _dealt(cameras: Sequence[Camera], workers: int, number: int) -> list[Camera]:
    """Forth and back, so that a list of main streams and substreams in turn is shared evenly."""
    seats = number, 2 * workers - 1 - number
    return [camera for index, camera in enumerate(cameras) if index % (2 * workers) in seats]


class SupervisedWatch(RemoteWatch):
    def __init__(self, settings: Settings, job: Job, workers: int, gpus: int) -> None:
        super().__init__()
        self._order = {camera.stream: index for index, camera in enumerate(job.plan.cameras)}
        self.note_files(job.plan.cameras)
        self._endless, self._updating = job.endless, threading.Lock()
        self._keep_running = job.plan.keep_running
        own = allowed_cores() if not gpus and _fills_the_cores(job.plan) else []
        self._shares = [
            Share(
                self,
                number + 1,
                settings.for_worker(number, gpus),
                replace(
                    job, plan=replace(job.plan, cameras=_dealt(job.plan.cameras, workers, number))
                ),
                math.ceil(cores() / workers),
                own[number] if len(own) == workers else None,
                self._stop_if_done,
            )
            for number in range(workers)
        ]
        outcome: Future[None] = Future()
        self._begin(outcome)
        threading.Thread(target=self._run, args=(outcome,), daemon=True).start()

    def _halt(self) -> None:
        for share in self._shares:
            share.stop()

    def glance(self, stream: str, blurred: bool) -> None:
        for share in self._shares:
            share.glance(stream, blurred)

    def update(self, plan: Plan) -> None:
        """Each stream stays with its worker, and a new one goes to whichever has fewest."""
        with self._updating:
            self.note_files(plan.cameras)
            self._keep_running = plan.keep_running
            wanted = {camera.stream: camera for camera in plan.cameras}
            self._order = {name: index for index, name in enumerate(wanted)}
            hands = [
                [wanted.pop(camera.stream) for camera in share.cameras if camera.stream in wanted]
                for share in self._shares
            ]
            for camera in wanted.values():
                min(hands, key=len).append(camera)
            for share, hand in zip(self._shares, hands, strict=True):
                share.update(Plan(hand, plan.routes))

    def usage(self) -> Usage:
        parts, order = [share.usage() for share in self._shares], self._order
        streams = [stream for part in parts for stream in part.streams if stream.name in order]
        streams.sort(key=lambda stream: order[stream.name])
        return added(parts, streams, len(self.unstored_hits))

    def _stop_if_done(self) -> None:
        if not self._endless and self._updating.acquire(blocking=False):
            try:
                if not self._keep_running and all(share.done() for share in self._shares):
                    self._halt()
            finally:
                self._updating.release()

    def _run(self, outcome: Future[None]) -> None:
        errors: list[Exception] = []

        def follow(share: Share) -> None:
            try:
                share.run()
            except Exception as error:  # raised again by `close`
                errors.append(error)
                self._halt()

        threads = [threading.Thread(target=follow, args=(s,), daemon=True) for s in self._shares]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self._ended = time.perf_counter()
        if errors:
            outcome.set_exception(errors[0])
        else:
            outcome.set_result(None)
