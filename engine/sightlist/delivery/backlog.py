"""Keep each receiver's undelivered messages when receivers are renamed, edited or removed.

The outbox has one queue per receiver name. The store also records each name's destination, so a
queue can follow its destination to a new name. A file that is cut at a line boundary cannot be
told from a deliberate edit, so hits that an edit stops routing go to a hold queue for a while.
"""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sightlist.delivery.receiver import EventType, Receiver, Route
from sightlist.store.database import Database
from sightlist.store.outbox import Outbox, ReceiverDigests

log = logging.getLogger(__name__)

HOLD_SECONDS = 3600
_SEPARATOR = "\x1f"  # a receiver's name cannot contain a control character
_HOLD_SUFFIX = f"{_SEPARATOR}held"
_INHERITED_SUFFIX = f"{_SEPARATOR}inherited"  # like a hold queue, but it expires with its hits


@dataclass(frozen=True)
class HoldRoute(Route):
    """Routes to a hold queue the hits that `former` routes selected and `current` does not."""

    current: Route | None
    former: tuple[tuple[Route, float], ...]
    """Each with the Unix time at which it expires."""

    def wants(self, event: EventType, stream: str | None, list_name: str | None = None) -> bool:
        if self.current and self.current.wants(event, stream, list_name):
            return False
        now = time.time()
        return any(
            now < end and route.wants(event, stream, list_name) for route, end in self.former
        )


class Backlog:
    """Not thread-safe."""

    def __init__(self, database: Database) -> None:
        self._outbox = Outbox(database)
        self._receivers: dict[str, Receiver] = {}
        self._former_routes: dict[tuple[Route, str], float] = {}
        """Expiry time, by route and destination digest."""
        self._destinations: dict[str, str] = {}
        """The digest of each name of this run. A failing store cannot record them."""
        self._reported_queues: set[str] = set()

    def set_receivers(self, receivers: Sequence[Receiver]) -> list[Route]:
        """Return the routes for the pipeline: those of `receivers`, and those of hold queues."""
        now = time.time()
        for receiver in self._receivers.values():
            key = receiver.route, _compute_digests(receiver).destination
            self._former_routes[key] = now + HOLD_SECONDS
        self._former_routes = {key: end for key, end in self._former_routes.items() if end > now}
        self._receivers = {receiver.name: receiver for receiver in receivers}
        self._destinations |= {r.name: _compute_digests(r).destination for r in receivers}

        former_by_name: dict[str, list[tuple[Route, float]]] = {}
        for (route, destination), end in self._former_routes.items():
            successor = self._find_successor(route.receiver, destination)
            if not successor or successor.route != route:
                name = successor.name if successor else route.receiver
                former_by_name.setdefault(name, []).append((route, end))
        routes = {receiver.name: receiver.route for receiver in receivers}
        no_filter = frozenset[str]()
        return [
            *routes.values(),
            *(
                HoldRoute(
                    *(name + _HOLD_SUFFIX, frozenset(), no_filter, no_filter),
                    current=routes.get(name),
                    former=tuple(former),
                )
                for name, former in former_by_name.items()
            ),
        ]

    def synchronize(self) -> None:
        """Move queued messages to the current receivers. Raises `StoreError`.

        Call it before new receivers start to deliver, and then periodically: a worker process
        may still store a hit under an earlier route.
        """
        if not (self._receivers or self._former_routes):
            return
        recorded = self._record_receivers()
        queues = self._outbox.depths()
        for queue in queues.keys() - self._receivers.keys():
            name = queue.partition(_SEPARATOR)[0]
            destination = (
                recorded[name].destination if name in recorded else self._destinations.get(name)
            )
            successor = self._find_successor(name, destination)
            if name == queue:
                self._adopt_queue(queue, successor, queues[queue])
            elif successor:
                self._release_held_hits(queue, successor.route)
            if queue.endswith(_HOLD_SUFFIX):
                cutoff = datetime.now(UTC) - timedelta(seconds=HOLD_SECONDS)
                self._outbox.delete_older(queue, cutoff)

    def _find_successor(self, name: str, destination: str | None) -> Receiver | None:
        same_destination = (
            r for r in self._receivers.values() if _compute_digests(r).destination == destination
        )
        return self._receivers.get(name) or next(same_destination, None)

    def _record_receivers(self) -> Mapping[str, ReceiverDigests]:
        """Record the current digests, and move the queues of names that changed destination."""
        recorded = self._outbox.read_receiver_digests()
        current = {name: _compute_digests(r) for name, r in self._receivers.items()}
        changed = {name: new for name, new in current.items() if recorded.get(name) != new}
        names_by_digests = {digests: name for name, digests in changed.items()}
        moves = {}
        for name, new in changed.items():
            if (old := recorded.get(name)) and old.destination != new.destination:
                if old in names_by_digests:  # names were swapped or shifted
                    moves[name] = names_by_digests[old]
                elif old.filters != new.filters:  # it inherits only the hits that it selects
                    moves[name] = name + _INHERITED_SUFFIX
        if changed:
            self._outbox.move_queues(moves, changed)
        return {**recorded, **changed}

    def _adopt_queue(self, queue: str, successor: Receiver | None, message_count: int) -> None:
        if not successor and queue in self._reported_queues:
            return
        lock = self._outbox.create_lock(queue)
        try:
            if not lock.try_acquire():  # another process, or a stopping thread, delivers it
                return
            if successor:
                self._outbox.move_queues({queue: successor.name})
            else:
                self._reported_queues.add(queue)
                log.warning(
                    "%s is no longer a receiver. Messages kept for one with its name or URL: %d.",
                    queue,
                    message_count,
                )
        finally:
            lock.release()

    def _release_held_hits(self, queue: str, route: Route) -> None:
        for stream, list_name in self._outbox.read_hit_groups(queue):
            if route.wants("hit", stream, list_name):
                self._outbox.move_hit_group(queue, route.receiver, stream, list_name)


def _compute_digests(receiver: Receiver) -> ReceiverDigests:
    """A webhook's URL is often a secret, so the store holds only a digest of it."""
    route = receiver.route
    filters = sorted(route.events), sorted(route.streams), sorted(route.lists)
    return ReceiverDigests(
        *(
            hashlib.sha256(ascii(value).encode()).hexdigest()
            for value in (receiver.destination, filters)
        )
    )
