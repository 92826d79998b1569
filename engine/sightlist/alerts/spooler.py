"""Copy a pipeline's unstored hits to the spool, without blocking its event loop."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from sightlist.results import Hit
from sightlist.store.hits import NewHit, Stay
from sightlist.store.spool import (
    HIT,
    SIGHTING_UPDATE,
    TRACK_COUNT,
    SightingUpdate,
    Spool,
    make_hit_key,
)
from sightlist.store.track_counts import TrackCount

log = logging.getLogger(__name__)

_WRITE_TIMEOUT_SECONDS = 0.5


class HitSpooler:
    def __init__(self, spool: Spool) -> None:
        self.error: str | None = None
        """Why the last write failed."""
        self._spool = spool
        self._spooled_ids: set[str] = set()
        self._evicted_keys: set[str] = set()
        self._lost_ids: set[str] = set()
        self._write_task: asyncio.Future[None] | None = None

    def reserve_space(self) -> None:
        try:
            self._spool.reserve_space()
        except OSError as error:
            log.warning(
                "Cannot reserve space in %s for hits that the store rejects: %s. "
                "Set SIGHTLIST_SPOOL to a writable directory.",
                self._spool.directory.parent,
                error.strerror,
            )

    async def write(self, new_hits: Sequence[NewHit]) -> None:
        """Return after a timeout at the latest, since the spool's disk can hang too."""
        if self._write_task is None or self._write_task.done():
            self._write_task = asyncio.ensure_future(
                asyncio.to_thread(self._write, new_hits, {}, ())
            )
            await asyncio.wait([self._write_task], timeout=_WRITE_TIMEOUT_SECONDS)

    async def delete(self, stored_hits: Sequence[Hit]) -> None:
        if spooled_hits := [hit for hit in stored_hits if hit.id in self._spooled_ids]:
            self._spooled_ids.difference_update(hit.id for hit in spooled_hits)
            with suppress(OSError):  # the next replay deletes them
                await asyncio.to_thread(self._spool.delete, HIT, map(make_hit_key, spooled_hits))

    def evict(self, hit: Hit) -> None:
        """Record that `hit` is no longer in memory. A replay stores it, if it was spooled."""
        if hit.id in self._spooled_ids:
            self._spooled_ids.remove(hit.id)
            self._evicted_keys.add(make_hit_key(hit))
            return
        if not self._lost_ids:
            log.error("Too many hits wait for the store and the spool. The oldest are lost.")
        self._lost_ids.add(hit.id)

    def cancel_eviction(self, hit: Hit) -> None:
        """Record that `hit` was stored by a write that began before its eviction."""
        self._lost_ids.discard(hit.id)

    def count_evicted(self, may_be_replayed: bool) -> int:
        """Return the number of evicted hits that are not in the store. Safe from any thread."""
        if self._evicted_keys and may_be_replayed:
            self._evicted_keys.intersection_update(self._spool.list_keys(HIT))
        return len(self._evicted_keys) + len(self._lost_ids)

    def close(
        self, new_hits: Sequence[NewHit], stays: Mapping[str, Stay], counts: Iterable[TrackCount]
    ) -> None:
        """Write the remaining records, blocking, and log what is kept and what is lost."""
        self._write(new_hits, stays, counts)
        kept_count = sum(new.hit.id in self._spooled_ids for new in new_hits)
        if lost_count := len(self._lost_ids) + len(new_hits) - kept_count:
            log.error("Hits lost, as neither the store nor the spool took them: %d.", lost_count)
        if kept_count := kept_count + len(self._evicted_keys):
            log.warning(
                "Hits that wait in %s, and are stored at the next start: %d.",
                self._spool.directory,
                kept_count,
            )

    def _write(
        self, new_hits: Sequence[NewHit], stays: Mapping[str, Stay], counts: Iterable[TrackCount]
    ) -> None:
        try:
            for new in new_hits:
                if new.hit.id not in self._spooled_ids:
                    self._spool.write(HIT, make_hit_key(new.hit), new)
                    self._spooled_ids.add(new.hit.id)
            for hit_id, stay in stays.items():
                self._spool.write(SIGHTING_UPDATE, hit_id, SightingUpdate(hit_id, stay))
            for count in counts:
                self._spool.write(TRACK_COUNT, count.key, count)
        except OSError as error:
            reason = f"Cannot write to the spool {self._spool.directory}: {error.strerror}"
            if not self.error:
                log.error("%s. Hits wait in memory, and are lost if the process ends.", reason)
            self.error = reason
        else:
            self.error = None
