"""Deliver to one receiver, at least once and in order, on a thread that holds nothing else up."""

import base64
import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from sightlist.alerts.ledger import MAX_WAITING
from sightlist.delivery.channel import Channel, RefusedError, UnreachableError
from sightlist.delivery.events import Event, Fault, message
from sightlist.delivery.receipts import DeliveryReceipts
from sightlist.delivery.receiver import Receiver
from sightlist.errors import NotFoundError, StoreError
from sightlist.results import Hit
from sightlist.store.database import Database
from sightlist.store.hits import Hits
from sightlist.store.outbox import Letter, Outbox
from sightlist.store.spool import HIT, Spool, make_hit_key
from sightlist.timing import pause

log = logging.getLogger(__name__)

FAULTS = TypeAdapter(Fault)
_POLL_SECONDS = 0.5  # for other processes' letters; our own wake the courier
_BATCH = 20
_LULL, _BURST = 0.2, 2.0
_FRESH, _FRESH_FOR = 64, timedelta(seconds=1)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0
_LONGEST_POSTPONEMENT = 120.0


class _Burst:
    """Hits come in bursts, which a write to the store in their midst would hold up."""

    def __init__(self) -> None:
        self._first, self._last = math.inf, -math.inf

    def extend(self) -> None:
        self._last = time.monotonic()
        self._first = min(self._first, self._last)

    def goes_on(self) -> bool:
        now = time.monotonic()
        return now - self._last < _LULL and now - self._first < _BURST

    def end(self) -> None:
        self._first = math.inf


class Courier:
    """Of the processes that share a store, one at a time leads: it empties this receiver's outbox.

    Each delivers from memory what it could not store.
    """

    def __init__(self, receiver: Receiver, database: Database) -> None:
        self.receiver, self.route = receiver, receiver.route
        self.delivered = 0
        self.cameras: Mapping[str, bool] | None = None
        self.unstored: deque[Event] = deque(maxlen=MAX_WAITING)
        self._hits, self._outbox = Hits(database), Outbox(database)
        self._lead = self._outbox.create_lock(receiver.name)
        self._channel = _channel(receiver, self._outbox)
        self._sent: dict[int, str] = {}
        """The event ids of the letters that were delivered, and could not yet be deleted."""
        self._fresh: deque[Hit] = deque(maxlen=_FRESH)
        self._burst = _Burst()
        self._failure: Exception | None = None
        self.first_failure: tuple[float, str] | None = None
        """The monotonic time and reason of the first failure since the last success."""
        self._spool = Spool(database.location)
        self._receipts = DeliveryReceipts(self._spool, receiver)
        self._wake, self._dismissed = threading.Event(), threading.Event()
        self._finishing = False
        self.is_standby = False
        """Another process held this receiver's outbox at the last attempt, and delivers it."""
        self.thread = threading.Thread(target=self._run, name="sightlist-courier", daemon=True)

    @property
    def error(self) -> str | None:
        failure = self._failure
        return str(failure) if failure else None

    def wake(self, hit: Hit | None = None) -> None:
        """A hit that is given need not be read back from the store."""
        if hit:
            self._fresh.append(hit)
        self._wake.set()

    def finish(self) -> None:
        """End once all is delivered, or at the next failure."""
        self._finishing = True
        self._wake.set()

    def dismiss(self) -> None:
        """End after the message in hand."""
        self._dismissed.set()
        self.finish()

    def _run(self) -> None:
        failures = 0
        try:
            while not self._dismissed.is_set():
                finishing = self._finishing
                self._wake.clear()
                try:
                    more, failures = self._round(), 0
                except (UnreachableError, RefusedError) as error:
                    self._note(error)
                    self._delete_sent()
                    if finishing:
                        return
                    failures += 1
                    delay_seconds = _backoff(failures, _LONGEST_PAUSE)
                    if isinstance(error, UnreachableError) and error.retry_delay_seconds:
                        delay_seconds = error.retry_delay_seconds
                    pause(delay_seconds, lambda: self._finishing)
                    continue
                if not more:
                    if finishing:
                        return
                    self._wake.wait(_POLL_SECONDS)
        except Exception:
            self._set_failure(RuntimeError("its delivery has crashed"))
            log.exception("%s: %s.", self._title(), self.error)
        finally:
            self._delete_sent()
            self._lead.release()
            self._channel.close()

    def _round(self) -> bool:
        """Whether there may be more to do."""
        more, leading, finishing = False, False, self._finishing
        try:
            self._send_unstored()
        finally:  # one that is refused must not hold the outbox up
            with suppress(StoreError):  # which the run reports
                leading = self._lead.try_acquire()
                self.is_standby = not leading
                more = leading and self._send_letters()
        if self._burst.goes_on() and not finishing:
            return more
        self._burst.end()
        self._delete_sent()
        with suppress(StoreError):
            self._channel.tend(self.cameras, leading)
            if self.receiver.is_mqtt and not isinstance(self._failure, RefusedError):
                self._note(None)  # it has just been reached
        return more

    def _send_unstored(self) -> None:
        for _ in range(len(self.unstored)):
            if self._dismissed.is_set():  # its successor takes the rest
                return
            event = self.unstored.popleft()
            try:
                if self._is_ours(event):
                    self._send(event)
                    self._receipts.add(event.id)
            except (UnreachableError, RefusedError) as error:
                (self.unstored.append if isinstance(error, RefusedError) else self._put_back)(event)
                raise

    def _put_back(self, event: Event) -> None:
        if len(self.unstored) < MAX_WAITING:
            self.unstored.appendleft(event)

    def _is_ours(self, event: Event) -> bool:
        """A hit that has since been stored is the outbox's, and an erased person's is nobody's."""
        with suppress(StoreError):
            return not isinstance(event, Hit) or self._hits.awaits_storing(event)
        return True

    def _send_letters(self) -> bool:
        letters = self._outbox.due(self.receiver.name, _BATCH + len(self._sent))
        letters = [letter for letter in letters if letter.id not in self._sent]
        for letter in letters:
            if not self._dismissed.is_set():
                self._send_letter(letter)
        return len(letters) >= _BATCH

    def _delete_sent(self) -> None:
        if not self._sent:
            return
        try:
            self._outbox.delete(self._sent.keys())
        except StoreError:
            for event_id in self._sent.values():
                self._receipts.add(event_id)
        else:
            while self._sent:
                self._receipts.discard(self._sent.popitem()[1])

    def _send_letter(self, letter: Letter) -> None:
        fault = None if letter.hit_id else FAULTS.validate_json(letter.fault or "")
        event_id = fault.id if fault else str(letter.hit_id)
        try:
            if event_id not in self._receipts:
                self._send(fault or self._get_hit(event_id))
        except NotFoundError:
            pass  # erased this moment
        except RefusedError as error:
            self._note(error)
            wait = timedelta(seconds=_backoff(letter.refusals + 2, _LONGEST_POSTPONEMENT))
            self._outbox.postpone(letter, datetime.now(UTC) + wait)
            return
        self._sent[letter.id] = event_id

    def _get_hit(self, hit_id: str) -> Hit:
        recent = datetime.now(UTC) - _FRESH_FOR
        cached_hits = (h for h in self._fresh.copy() if h.id == hit_id and h.time > recent)
        return next(cached_hits, None) or self._hits.get(hit_id)

    def _read_images(self, hit: Hit) -> dict[str, bytes | None]:
        images: dict[str, bytes | None] = {}
        if hit.stored:
            for key in ("snapshot", "scene"):
                with suppress(NotFoundError):
                    images[key] = self._hits.picture(hit.id, scene=key == "scene")
        else:
            with suppress(OSError):  # the alert matters more than its images
                if new := self._spool.read(HIT, make_hit_key(hit)):
                    images = {"snapshot": new.snapshot, "scene": new.scene}
        return images

    def _send(self, event: Event) -> None:
        images = {}
        if self.receiver.pictures and isinstance(event, Hit):
            images = self._read_images(event)
        pictures = {key: base64.b64encode(jpeg).decode() for key, jpeg in images.items() if jpeg}
        self._channel.send(event, message(event, **pictures))
        self._burst.extend()
        self.delivered += 1
        self._note(None)

    def _note(self, failure: Exception | None) -> None:
        if failure and str(failure) != self.error:
            log.warning("%s: %s. Its alerts are kept, and tried again.", self._title(), failure)
        elif self._failure and not failure:
            log.info("%s is receiving again.", self._title())
        self._set_failure(failure)

    def _set_failure(self, failure: Exception | None) -> None:
        self._failure = failure
        if not failure:
            self.first_failure = None
        elif not self.first_failure:
            self.first_failure = time.monotonic(), str(failure)

    def _title(self) -> str:
        return "{} ({}:{})".format(self.receiver.name, *self.receiver.address)


def _channel(receiver: Receiver, outbox: Outbox) -> Channel:
    if receiver.is_mqtt:
        from sightlist.delivery.mqtt import Mqtt

        return Mqtt(receiver, outbox)
    from sightlist.delivery.webhook import Webhook

    return Webhook(receiver)


def _backoff(failures: int, longest: float) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.8, 1)
