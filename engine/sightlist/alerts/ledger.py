"""Commit hits, then announce them. A store that fails holds up no alert and no camera."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from sightlist.alerts.spooler import HitSpooler
from sightlist.delivery.receiver import Route
from sightlist.errors import StoreError
from sightlist.results import Hit
from sightlist.store.hits import Hits, NewHit, Stay
from sightlist.store.spool import Spool
from sightlist.store.track_counts import TrackCount, write_track_counts

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
_STORE_TIMEOUT_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_BATCH = 500


class Ledger:
    """Use it on the event loop, with `run` as a task.

    While the store fails, a hit is written to the spool instead, and then announced.
    """

    def __init__(
        self, hits: Hits, routes: Sequence[Route], announce: Callable[[Hit], None]
    ) -> None:
        self.routes = routes
        self._store_error: str | None = None
        self._hits, self._announce = hits, announce
        self._spooler = HitSpooler(Spool(hits.database.location))
        self._new: dict[str, NewHit] = {}
        self._stays: dict[str, Stay] = {}
        self._track_counts: dict[str, TrackCount] = {}
        self._announced: set[str] = set()
        self._work, self._rested = asyncio.Event(), asyncio.Event()
        self._spool_requested, self._reserve_requested = asyncio.Event(), asyncio.Event()

    @property
    def error(self) -> str | None:
        store_error, spool_error = self._store_error, self._spooler.error
        return f"{store_error}. {spool_error}" if store_error and spool_error else store_error

    @property
    def unstored(self) -> int:
        """Hits that were announced, and are not in the store."""
        return len(self._announced) + self._spooler.count_evicted(not self._store_error)

    def add(self, hit: Hit, snapshot: bytes, scene: bytes | None) -> None:
        receivers = [r.receiver for r in self.routes if r.wants("hit", hit.stream, hit.list)]
        self._new[hit.id] = NewHit(hit, snapshot, scene, receivers)
        if self._store_error:
            self._spool_requested.set()
        self._work.set()

    def extend(self, hit_id: str, stay: Stay) -> None:
        if hit_id in self._stays or len(self._stays) < MAX_WAITING:
            self._stays[hit_id] = stay
            self._work.set()

    def set_track_count(self, count: TrackCount) -> None:
        self._track_counts[count.key] = count
        self._work.set()

    def request_reserve(self) -> None:
        """Preallocate the spool's space. A recording needs none, as it can be read again."""
        self._reserve_requested.set()

    async def run(self) -> None:
        """When cancelled, it spools and announces whatever is not in the store."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._run_store_writer())
                tasks.create_task(self._run_spool_writer())
                await self._reserve_requested.wait()
                await asyncio.to_thread(self._spooler.reserve_space)
        finally:
            pending_hits = list(self._new.values())
            self._announce_unstored(pending_hits)
            self._spooler.close(pending_hits, self._stays, self._track_counts.values())

    async def settle(self, give_up: Callable[[], bool]) -> None:
        """Wait until what has been added so far is stored, or the store fails and we `give_up`.

        Track counts alone are not waited for while the store fails.
        """
        new, stays, counts = set(self._new), dict(self._stays), dict(self._track_counts)
        while (
            new & self._new.keys()
            or _find_unchanged_keys(self._stays, stays)
            or (_find_unchanged_keys(self._track_counts, counts) and not self._store_error)
        ):
            self._rested.clear()
            await self._rested.wait()
            if self._store_error and give_up():
                return

    async def _run_store_writer(self) -> None:
        while True:
            await self._work.wait()
            await self._save()
            if not (self._new or self._stays or self._track_counts):
                self._work.clear()
            self._rested.set()
            if self._store_error:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _run_spool_writer(self) -> None:
        while True:
            await self._spool_requested.wait()
            self._spool_requested.clear()
            pending_hits = list(self._new.values())
            await self._spooler.write(pending_hits)
            self._announce_unstored(pending_hits)
            for new in pending_hits[:-MAX_WAITING]:
                if self._store_error and self._new.pop(new.hit.id, None):
                    self._announced.discard(new.hit.id)
                    self._spooler.evict(new.hit)

    async def _save(self) -> None:
        new = list(islice(self._new.values(), _BATCH))
        later = self._new.keys() - {item.hit.id for item in new}
        stays = {key: stay for key, stay in self._stays.items() if key not in later}
        counts, began = dict(self._track_counts), time.monotonic()
        write = asyncio.ensure_future(asyncio.to_thread(self._commit, new, stays, counts))
        try:
            while not (await asyncio.wait([write], timeout=2 * _STORE_TIMEOUT_SECONDS))[0]:
                self._fail(f"The store has not answered for {time.monotonic() - began:.0f} s")
            stored = write.result()
        except StoreError as error:
            self._fail(str(error))
            return
        finally:
            write.cancel()
        for item in new:
            if self._new.pop(key := item.hit.id, None) is None:
                self._spooler.cancel_eviction(item.hit)
            elif key in self._announced:
                self._announced.remove(key)
            elif key in stored:
                self._announce(item.hit)
        for key in _find_unchanged_keys(self._stays, stays):
            del self._stays[key]
        for key in _find_unchanged_keys(self._track_counts, counts):
            del self._track_counts[key]
        if self._store_error:
            self._store_error = None
            log.info("The store works again.")
        await self._spooler.delete([item.hit for item in new])

    def _commit(
        self, new: Sequence[NewHit], stays: Mapping[str, Stay], counts: Mapping[str, TrackCount]
    ) -> set[str]:
        with self._hits.database.write(_STORE_TIMEOUT_SECONDS, alone=False) as connection:
            write_track_counts(connection, counts.values())
            return self._hits.save(new, stays, _STORE_TIMEOUT_SECONDS)

    def _fail(self, reason: str) -> None:
        if not self._store_error:
            log.error("%s. Alerts go on, and hits are spooled to disk to be stored.", reason)
        self._store_error = reason
        self._spool_requested.set()
        self._rested.set()

    def _announce_unstored(self, new_hits: Sequence[NewHit]) -> None:
        for new in new_hits:
            if new.hit.id in self._new and new.hit.id not in self._announced:
                self._announced.add(new.hit.id)
                self._announce(replace(new.hit, stored=False))


def _find_unchanged_keys(current: Mapping[str, object], earlier: Mapping[str, object]) -> list[str]:
    return [key for key, value in earlier.items() if current.get(key) is value]
