"""The conversation with one actor, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from sightlist.cluster.actor import LEASE, Order
from sightlist.cluster.nodes import Seat
from sightlist.errors import SightlistError
from sightlist.pipeline.run import Plan
from sightlist.timing import pause
from sightlist.workers.remote import Finished, Glance, RemoteWatch, Report

log = logging.getLogger(__name__)

_SLOW_START = 45.0
_RETRY_SECONDS = 0.5
_AFTER_AN_ERROR = 10.0


class Link:
    """`on_report` and `on_loss` are called on its thread."""

    def __init__(
        self,
        ray: ModuleType,
        seat: Seat,
        actor: Any,
        watch: RemoteWatch,
        on_report: Callable[["Link", Report], None],
        on_loss: Callable[["Link", str, Finished | None], None],
    ) -> None:
        self.seat, self.stopping = seat, False
        self.glances: set[Glance] = set()
        self._ray, self._actor, self._watch = ray, actor, watch
        self._on_report, self._on_loss = on_report, on_loss
        self._wanted, self._taken = (1, Plan()), 0
        self._answered = False
        self.thread = threading.Thread(target=self._run, name="sightlist-link", daemon=True)

    @property
    def plan(self) -> Plan:
        return self._wanted[1]

    def assign(self, plan: Plan) -> None:
        if plan != self.plan:
            self._wanted = self._wanted[0] + 1, plan

    def is_current(self, report: Report) -> bool:
        return report.orders == self._wanted[0]

    def kill(self) -> None:
        self._ray.kill(self._actor)

    def _run(self) -> None:
        errors = self._ray.exceptions
        while True:
            try:
                finished = self._exchange()
            except errors.ActorDiedError as error:  # for good: with its node, or unable to start
                cause = "its pipeline cannot start: " + str(error).strip().rpartition("\n")[2]
                if self._answered:
                    self._lose("it has left the cluster")
                else:
                    self._lose(cause, Finished(SightlistError, cause))
                pause(_AFTER_AN_ERROR, lambda: self.stopping)
                return
            except errors.RayError as error:
                self._lose(f"its pipeline died ({type(error).__name__})")
                finished = Finished() if self.stopping else None
                time.sleep(_RETRY_SECONDS)
            if finished and self.stopping:
                return
            if finished:  # a GPU that has failed is usable again only from a new process
                self._lose(finished.message.rstrip("."), finished)
                pause(_AFTER_AN_ERROR, lambda: self.stopping)
                if self.stopping:
                    return
                self._ray.kill(self._actor, no_restart=False)

    def _exchange(self) -> Finished | None:
        (number, plan), stop = self._wanted, self.stopping
        glances = [self.glances.pop() for _ in range(len(self.glances))]
        order = Order(number, None if self._taken == number else plan, glances, stop)
        answer, asked = self._actor.exchange.remote(order), time.monotonic()
        while not self._ray.wait([answer], timeout=_RETRY_SECONDS)[0]:
            if self.stopping and not self._taken:
                return Finished()
            if self._taken and time.monotonic() - asked > LEASE + 1:
                self._lose("it does not answer")
            if not self._answered and asked and time.monotonic() - asked > _SLOW_START:
                asked = 0
                log.warning("%s has no pipeline yet. Has another job its CPUs?", self.seat.name)
        finished = Finished() if stop else None
        messages, self._answered = self._ray.get(answer), True
        for message in messages:
            if isinstance(message, Finished):
                finished = message
            elif isinstance(message, Report):
                if self._taken and not message.orders:
                    self._lose("its pipeline was restarted")
                self._taken = message.orders
                self._on_report(self, message)
            else:
                self._watch.receive(message)
        return finished

    def _lose(self, reason: str, finished: Finished | None = None) -> None:
        self._taken = 0
        self._on_loss(self, reason, finished)
