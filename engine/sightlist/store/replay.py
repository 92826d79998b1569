"""Move spooled records into the store, subject to erasure and retention."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched

from filelock import FileLock, Timeout

from sightlist.errors import StoreError
from sightlist.store import settings
from sightlist.store.audit_log import AuditLog
from sightlist.store.database import Database
from sightlist.store.hits import Hits, NewHit
from sightlist.store.outbox import Outbox
from sightlist.store.spool import (
    AUDIT_ENTRY,
    FAULT,
    HIT,
    SIGHTING_UPDATE,
    TRACK_COUNT,
    RecordType,
    Spool,
)
from sightlist.store.track_counts import TrackCount, write_track_counts

log = logging.getLogger(__name__)

_BATCH_SIZE = 100
_TIMEOUT_SECONDS = 1.0
_POLL_SECONDS = 5.0


class SpoolReplayer:
    """A record is deleted after its commit, and storing a hit twice has no effect."""

    def __init__(self, database: Database) -> None:
        self._database, self._spool = database, Spool(database.location)
        self._hits = Hits(database)

    def replay(self) -> None:
        """Store every record. Raises `StoreError`, and keeps the remaining ones."""
        if not self._spool.exists():
            return
        with self._database.read() as connection:
            cutoff = settings.get_retention_cutoff(connection)
        stored_ids: set[str] = set()

        def save_hits(new_hits: list[NewHit]) -> None:
            retained_hits = [new for new in new_hits if new.hit.time >= cutoff]
            stored_ids.update(self._hits.save(retained_hits, {}, _TIMEOUT_SECONDS))

        with self._translate_errors():
            # Before `delete_older`: the retention does not apply to the audit log.
            self._replay_records(AUDIT_ENTRY, AuditLog(self._database).save_spooled)
            self._spool.delete_older(cutoff)
            self._replay_records(TRACK_COUNT, self._save_track_counts)
            self._replay_records(HIT, save_hits)
            self._replay_records(
                SIGHTING_UPDATE,
                lambda updates: self._hits.save([], dict(updates), _TIMEOUT_SECONDS),
            )
        if stored_ids:
            log.info("Hits stored from the spool: %d.", len(stored_ids))
        self.replay_faults()

    def replay_faults(self) -> None:
        """Call it before a newer fault is queued, to keep their order. Raises `StoreError`."""
        with self._translate_errors():
            self._replay_records(
                FAULT, lambda faults: Outbox(self._database).add_fault(*faults[0]), batch_size=1
            )

    def try_replay(self) -> None:
        try:
            self.replay()
        except StoreError as error:
            log.warning("%s. The records in %s are stored later.", error, self._spool.directory)

    def replay_periodically(self, ended: threading.Event) -> None:
        """Also take over the records of a process that dies during this run."""
        while not ended.wait(_POLL_SECONDS):
            with suppress(StoreError):  # which the run reports
                self.replay()

    def erase_obsolete(self) -> None:
        """Delete the spooled hits of erased people. It does not write to the store."""
        with self._translate_errors():
            self._spool.delete_unreadable()
            for key in self._spool.list_keys(HIT):
                if (new := self._spool.read(HIT, key)) and self._hits.is_person_erased(new.hit):
                    self._spool.delete(HIT, [key])

    def _save_track_counts(self, counts: list[TrackCount]) -> None:
        with self._database.write(_TIMEOUT_SECONDS, alone=False) as connection:
            write_track_counts(connection, counts)

    def _replay_records[Record](
        self,
        record_type: RecordType[Record],
        save: Callable[[list[Record]], object],
        batch_size: int = _BATCH_SIZE,
    ) -> None:
        for keys in batched(self._spool.list_keys(record_type), batch_size):
            # The lock keeps two processes from queueing one fault twice.
            with FileLock(self._spool.lock_path, timeout=2 * _TIMEOUT_SECONDS, mode=0o600):
                if records := [r for key in keys if (r := self._spool.read(record_type, key))]:
                    save(records)
                self._spool.delete(record_type, keys)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = (
                "another process has locked it" if isinstance(error, Timeout) else error.strerror
            )
            raise StoreError(f"Cannot use the spool {self._spool.directory}: {reason}") from None
