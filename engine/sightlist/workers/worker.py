"""One worker process. It works until SIGTERM, or until its parent is gone.

From its parent come the settings and job, then any `Plan` and `Glance`. To it go
any `Hit`, `Preview`, `logging.LogRecord` and `Report`, and last a `Finished`.
"""

import logging
import os
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection

from sightlist import processes
from sightlist.errors import SightlistError
from sightlist.pipeline.run import Watch
from sightlist.runtime import Runtime
from sightlist.workers.remote import Finished, Glance, Report

_REPORT_SECONDS = 0.25


class _Worker:
    def __init__(self, parent: Connection) -> None:
        self._parent, self._lock = parent, threading.Lock()
        self._watch: Future[Watch] = Future()
        self._orders = 0

    def put_nowait(self, message: object) -> None:
        with self._lock, suppress(OSError):  # then `_obey` sees the end too
            self._parent.send(message)

    def work(self) -> None:
        settings, job = self._parent.recv()
        threading.Thread(target=self._obey, daemon=True).start()
        with (
            closing(Runtime(settings)) as runtime,
            ThreadPoolExecutor(1, "sightlist-hits") as pool,
            runtime.watch(job) as watch,
        ):
            signal.signal(signal.SIGTERM, lambda *_: watch.stop())
            watch.on_preview = self.put_nowait
            self._watch.set_result(watch)
            self._report(watch)
            passing, over = pool.submit(self._pass_on, watch), False
            # Any thread can get a signal, but its handler waits for this one to wake.
            while not over:
                over = bool(wait([passing], _REPORT_SECONDS).done)
                self._report(watch)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            passing.result()

    def _pass_on(self, watch: Watch) -> None:
        for hit in watch:
            self.put_nowait(hit)

    def _obey(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                order = self._parent.recv()
                if isinstance(order, Glance):
                    self._watch.result().glance(order.stream, order.blurred)
                else:
                    self._watch.result().update(order)
                    self._orders += 1
        os.kill(os.getpid(), signal.SIGTERM)

    def _report(self, watch: Watch) -> None:
        self.put_nowait(Report.of(watch, self._orders))


def main() -> None:
    worker = _Worker(processes.parent())
    log = logging.getLogger("sightlist")
    log.addHandler(QueueHandler(worker))  # type: ignore[arg-type]
    log.setLevel(logging.INFO)
    try:
        worker.work()
        worker.put_nowait(Finished())
    except SightlistError as error:
        worker.put_nowait(Finished(type(error), str(error)))
