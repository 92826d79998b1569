"""One pipeline on a node. Ray starts it, and starts it again if it dies."""

import logging
import os
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import QueueHandler
from typing import Any

from sightlist.backends.choice import report_cpu_fallback
from sightlist.backends.hardware import is_gpu_present
from sightlist.errors import SightlistError
from sightlist.pipeline.run import Job, Plan, Watch
from sightlist.results import Hit
from sightlist.runtime import Runtime, Settings
from sightlist.store.replay import SpoolReplayer
from sightlist.store.spool import HIT, Spool, make_hit_key
from sightlist.workers.remote import Finished, Glance, Report

LEASE = 5.0
"""Seconds of silence after which a pipeline lets its cameras go, and they are given to others."""
_WAIT = 0.5
_REPORT_SECONDS = 0.45
_MOST_WAITING = 10_000


@dataclass(frozen=True)
class Order:
    number: int
    plan: Plan | None
    """None if the pipeline has it."""
    glances: Sequence[Glance] = ()
    stop: bool = False


class Pipeline:
    def __init__(self, settings: Settings, job: Job, cores: int, login: dict[str, str]) -> None:
        """`login` is the command's PG... variables, which count where the node has none.

        `settings.device` is "auto" only if Ray assigned no GPU to this actor.
        """
        os.environ.update(login | os.environ | {"SIGHTLIST_CORES": str(cores)})
        self._messages: queue.Queue[Any] = queue.Queue()
        log = logging.getLogger("sightlist")
        log.addHandler(QueueHandler(self._messages))
        log.setLevel(logging.INFO)
        log.propagate = False
        self._number, self._heard, self._reported = 0, time.monotonic(), 0.0
        self._lock, self._spool = threading.Lock(), Spool(settings.data)
        self._watch: Watch | None = None
        try:
            runtime = Runtime(settings.for_worker(0, int(settings.device == "cuda")))
            replayer = SpoolReplayer(runtime.database)
            replayer.try_replay()
            self._watch = runtime.watch(job)
        except SightlistError as error:
            self._messages.put(Finished(type(error), str(error)))
            return
        # All nodes may share one GPU image, so a node without a GPU is no fault.
        if settings.device == "auto" and settings.precision != "bf16" and is_gpu_present():
            self._watch.gpu_error = report_cpu_fallback(
                "Ray detected no GPU on this node; check `nvidia-smi` there, and restart Ray."
            )
        self._watch.on_preview = self._messages.put
        self._reader = threading.Thread(target=self._pass_on, args=(self._watch,), daemon=True)
        self._reader.start()
        self._watch.accompany(self._keep_lease)
        self._watch.accompany(replayer.replay_periodically)

    def exchange(self, order: Order) -> list[Any]:
        """It answers as soon as it has a hit, and otherwise with a `Report` after a moment."""
        watch, messages, changed = self._watch, [], order.plan is not None
        if watch:
            with self._lock:
                self._heard = time.monotonic()
                if order.plan is not None:
                    watch.update(order.plan)
                    self._number = order.number
            for glance in order.glances:
                watch.glance(glance.stream, glance.blurred)
            if order.stop:
                watch.stop()
                self._reader.join()
        with suppress(queue.Empty):
            messages.append(self._messages.get(timeout=0.001 if changed else _WAIT))
            while len(messages) < _MOST_WAITING:
                messages.append(self._messages.get_nowait())
        due = changed or order.stop or time.monotonic() - self._reported > _REPORT_SECONDS
        if watch and (due or self._number != order.number):
            self._reported = time.monotonic()
            messages.insert(0, Report.of(watch, self._number))
        return messages

    def _pass_on(self, watch: Watch) -> None:
        try:
            for hit in watch:
                if not hit.stored:
                    self._forward_spooled_hit(hit)
                self._messages.put(hit)
            self._messages.put(Finished())
        except SightlistError as error:
            self._messages.put(Finished(type(error), str(error)))
        except Exception as error:
            self._messages.put(Finished(SightlistError, f"it crashed with {error!r}"))

    def _forward_spooled_hit(self, hit: Hit) -> None:
        """The command spools a second copy, in case this node never returns."""
        with suppress(OSError):  # the ledger reports a spool that fails
            if new := self._spool.read(HIT, make_hit_key(hit)):
                self._messages.put(new)

    def _keep_lease(self, ended: threading.Event) -> None:
        while not ended.wait(_WAIT):
            with self._lock:
                if self._watch and self._number and time.monotonic() - self._heard > LEASE:
                    self._watch.update(Plan())
                    self._number = 0
