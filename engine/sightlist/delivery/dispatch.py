"""All the receivers of a run."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sightlist.delivery.courier import FAULTS, Courier
from sightlist.delivery.events import Fault
from sightlist.delivery.receiver import Receiver
from sightlist.errors import StoreError
from sightlist.results import Hit
from sightlist.store.database import Database
from sightlist.store.outbox import Outbox
from sightlist.store.replay import SpoolReplayer
from sightlist.store.spool import FAULT, QueuedFault, Spool, make_key

log = logging.getLogger(__name__)

_LAST_SECONDS = 1.5
_FAULT_DELAY_SECONDS = 60.0


@dataclass(frozen=True)
class ReceiverStatus:
    name: str
    error: str | None
    delivered: int
    waiting: int


class Dispatcher:
    def __init__(self, database: Database) -> None:
        self._database, self._outbox = database, Outbox(database)
        self._couriers: list[Courier] = []

    def prepare(self, receivers: Sequence[Receiver]) -> list[Courier]:
        """Raises if one cannot be used, with nothing changed. Pass the result to `employ`."""
        present = {courier.receiver.name: courier for courier in self._couriers}
        return [
            courier
            if (courier := present.get(receiver.name)) and courier.receiver == receiver
            else Courier(receiver, self._database)
            for receiver in receivers
        ]

    def employ(self, couriers: list[Courier], before_start: Callable[[], object]) -> None:
        """`before_start` runs after the replaced couriers stop, and before the new ones start."""
        earlier, self._couriers = self._couriers, couriers
        new_couriers = [courier for courier in couriers if courier not in earlier]
        for courier in set(earlier) - set(couriers):
            courier.dismiss()
            courier.thread.join(_LAST_SECONDS)  # its last will must not follow its heir's greeting
            _transfer_unstored(courier, new_couriers)
        try:
            before_start()
        finally:
            for courier in new_couriers:
                courier.thread.start()

    def hit(self, hit: Hit) -> None:
        """It returns at once."""
        for courier in self._couriers:
            if courier.route.wants("hit", hit.stream, hit.list):
                if not hit.stored:
                    courier.unstored.append(hit)
                courier.wake(hit if hit.stored else None)

    def fault(self, fault: Fault) -> None:
        couriers = [c for c in self._couriers if c.route.wants("fault", fault.stream)]
        if not couriers:
            return
        receivers = [courier.receiver.name for courier in couriers]
        text, topic = FAULTS.dump_json(fault).decode(), f"{fault.kind} {fault.stream or ''}"
        queued_fault = QueuedFault(receivers, text, topic, fault.active)
        try:
            SpoolReplayer(self._database).replay_faults()
            self._outbox.add_fault(*queued_fault)
        except StoreError:
            for courier in couriers:
                courier.unstored.append(fault)
            try:
                key = make_key(fault.time, fault.id)
                Spool(self._database.location).write(FAULT, key, queued_fault)
            except OSError as error:
                log.error("Cannot spool a fault: %s. It is sent from memory only.", error.strerror)
        for courier in couriers:
            courier.wake()

    def open_faults(self) -> list[Fault]:
        """From earlier runs."""
        return list(map(FAULTS.validate_json, self._outbox.open_faults()))

    def show_cameras(self, cameras: Mapping[str, bool]) -> None:
        for courier in self._couriers:
            courier.cameras = {k: up for k, up in cameras.items() if courier.route.covers(k)}

    def describe_failing_receivers(self) -> str | None:
        """Return the detail of the `receiver` fault, or None if no failure has lasted long."""
        cutoff = time.monotonic() - _FAULT_DELAY_SECONDS
        details = [
            f"{courier.receiver.name} receives nothing: {failure[1]}."
            for courier in self._couriers
            if (failure := courier.first_failure) and failure[0] <= cutoff
        ]
        return " ".join(details) or None

    def statuses(self) -> list[ReceiverStatus]:
        depths: dict[str, int] = {}
        if self._couriers:
            with suppress(StoreError):  # which the run reports
                depths = self._outbox.depths()
        return [
            ReceiverStatus(
                name := courier.receiver.name,
                courier.error,
                courier.delivered,
                max(depths.get(name, 0), len(courier.unstored)),
            )
            for courier in self._couriers
        ]

    def finish(self, hurry: Callable[[], bool]) -> int:
        """Deliver the remaining messages until a failure, or for 1.5 s once `hurry()` is True.

        Return the number of messages that wait for a later run.
        """
        for courier in self._couriers:
            courier.finish()
        deadline = time.monotonic() + _LAST_SECONDS
        for courier in self._couriers:
            while courier.thread.is_alive() and time.monotonic() < deadline:
                courier.thread.join(0.05)
                deadline = deadline if hurry() else time.monotonic() + _LAST_SECONDS
        for courier in self._couriers:
            courier.dismiss()
        undelivered_count = 0
        for courier, status in zip(self._couriers, self.statuses(), strict=True):
            if count := len(courier.unstored) if courier.is_standby else status.waiting:
                log.warning("%s: messages not yet delivered: %d.", status.name, count)
                undelivered_count += count
        return undelivered_count


def _transfer_unstored(stopped: Courier, candidates: Sequence[Courier]) -> None:
    """Hand events in memory to the courier with the same destination, or else the same name.

    Those that its filters do not select reach the outbox when the store recovers.
    """

    def rank_similarity(courier: Courier) -> tuple[bool, bool]:
        old, new = stopped.receiver, courier.receiver
        return old.destination == new.destination, old.name == new.name

    successor = max(candidates, key=rank_similarity, default=None)
    if successor and any(rank_similarity(successor)):
        successor.unstored.extend(
            event
            for event in stopped.unstored.copy()
            if (
                successor.route.wants("hit", event.stream, event.list)
                if isinstance(event, Hit)
                else successor.route.wants("fault", event.stream)
            )
        )
