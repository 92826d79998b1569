"""Which events a destination has confirmed while the store could not record it."""

import hashlib
from collections import OrderedDict
from contextlib import suppress

from sightlist.delivery.receiver import Receiver
from sightlist.store.spool import DELIVERY_RECEIPT, Spool

_MAX_IN_MEMORY = 10_000


class DeliveryReceipts:
    """They are also spooled, to outlive the process. A lost one causes a duplicate delivery."""

    def __init__(self, spool: Spool, receiver: Receiver) -> None:
        self._spool, self._destination = spool, receiver.destination
        self._event_ids: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._event_ids or self._spool.contains(
            DELIVERY_RECEIPT, self._make_key(event_id)
        )

    def add(self, event_id: str) -> None:
        if event_id not in self:
            with suppress(OSError):
                self._spool.write(DELIVERY_RECEIPT, self._make_key(event_id), True)
        self._event_ids[event_id] = None
        if len(self._event_ids) > _MAX_IN_MEMORY:
            self._event_ids.popitem(last=False)

    def discard(self, event_id: str) -> None:
        """Call it once the event has left the outbox."""
        with suppress(OSError):
            self._spool.delete(DELIVERY_RECEIPT, [self._make_key(event_id)])

    def _make_key(self, event_id: str) -> str:
        return hashlib.sha256(ascii((event_id, self._destination)).encode()).hexdigest()[:32]
