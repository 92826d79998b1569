"""Publish events to a broker, and keep its retained topics true."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from sightlist.delivery.broker import Broker
from sightlist.delivery.channel import RefusedError, UnreachableError
from sightlist.delivery.events import Event, message
from sightlist.delivery.receiver import Receiver
from sightlist.delivery.topics import Topics
from sightlist.errors import StoreError
from sightlist.results import Hit
from sightlist.store.outbox import CAMERA, Outbox

log = logging.getLogger(__name__)

_ORPHAN_SECONDS = 1.0
_AVAILABILITY_REFRESH_SECONDS = 30.0


class Mqtt:
    def __init__(self, receiver: Receiver, outbox: Outbox) -> None:
        self._receiver, self._outbox = receiver, outbox
        self._topics = Topics(receiver.topic, receiver.home_assistant)
        self._broker = Broker(receiver, will=(self._topics.available, "offline"))
        self._key = "{}:{}/{}".format(*receiver.address, receiver.topic)
        self._greeted = 0
        self._availability_deadline = 0.0
        self._shown: dict[str, bool] = {}
        self._recorded: set[str] | None = None
        self._last_seen: dict[int, Hit] = {}
        self._orphans_due = 0.0
        self._told: set[str] = set()

    def send(self, event: Event, body: str) -> None:
        topic = self._topics.events
        if not self._broker.fits(topic, body):
            self._warn_once("its packets are too small for pictures, so they are left out")
            body = message(event)
        if refused := self._broker.publish({topic: body}):
            raise RefusedError(f"it refused {topic} ({refused[topic]})")
        if isinstance(event, Hit):
            if self._receiver.home_assistant:
                own = self._topics.camera(event.stream, "hit")
                self._publish({own: message(event, event_type="hit")}, retain=False)
            if event.person_id is not None and event.stored:
                self._last_seen[event.person_id] = event

    def tend(self, cameras: Mapping[str, bool] | None, leading: bool) -> None:
        self._broker.connect()
        connections = self._broker.connections
        self._publish_availability(is_new_connection=connections != self._greeted)
        if connections != self._greeted:
            self._greeted, self._shown = connections, {}  # a broker that restarted may forget all
        if cameras is not None:
            if leading and set(cameras) != self._recorded:
                with suppress(StoreError):  # which the run reports; it is tried again
                    self._record_cameras(cameras)
            self._publish(self._of_cameras(dict(cameras.items() - self._shown.items())))
            self._shown = dict(cameras)
        if leading:
            self._tend_people()

    def close(self) -> None:
        if self._greeted:
            with suppress(UnreachableError):
                self._broker.publish({self._topics.available: "offline"}, retain=True, timeout=0.5)
        self._broker.close()

    def _publish_availability(self, is_new_connection: bool) -> None:
        """Keep `online` retained.

        The broker publishes a dead connection's will when its keepalive expires, which can be
        after a restart. The periodic refresh covers brokers that do not deliver the will to us.
        """
        is_due = time.monotonic() >= self._availability_deadline
        if is_new_connection or is_due or self._broker.will_received.is_set():
            self._broker.will_received.clear()
            self._publish({self._topics.available: "online"})
            self._availability_deadline = time.monotonic() + _AVAILABILITY_REFRESH_SECONDS

    def _of_cameras(self, cameras: Mapping[str, bool]) -> dict[str, str]:
        each = (self._topics.of_camera(name, up) for name, up in cameras.items())
        return {topic: body for messages in each for topic, body in messages.items()}

    def _record_cameras(self, cameras: Mapping[str, bool]) -> None:
        """Note their topics before they are published, and clear those of other cameras."""
        present, recorded = self._of_cameras(cameras).keys(), self._outbox.of_cameras(self._key)
        if new := present - recorded:
            self._outbox.retain(self._key, new, CAMERA)
        self._clear(list(recorded - present))
        self._recorded = set(cameras)

    def _tend_people(self) -> None:
        for key, hit in list(self._last_seen.items()):
            messages = self._topics.of_person(hit)
            self._outbox.retain(self._key, messages, hit.id)
            self._publish(messages)
            del self._last_seen[key]
        if time.monotonic() >= self._orphans_due:
            self._orphans_due = time.monotonic() + _ORPHAN_SECONDS
            self._clear([topic for _, topic in self._outbox.orphans(self._key)[:1000]])
            for hit in self._outbox.get_renamed_hits(self._key):
                self._last_seen.setdefault(hit.person_id or 0, hit)

    def _clear(self, topics: list[str]) -> None:
        if topics:
            self._publish(dict.fromkeys(topics, ""))
            self._outbox.release(self._key, topics)

    def _publish(self, messages: Mapping[str, str], retain: bool = True) -> None:
        """A refusal here must not hold the events up."""
        for topic, reason in self._broker.publish(messages, retain).items():
            self._warn_once(f"it refuses {'/'.join(topic.split('/')[:2])} ({reason})")

    def _warn_once(self, problem: str) -> None:
        if problem not in self._told:
            self._told.add(problem)
            log.warning("%s: %s.", self._receiver.name, problem)
