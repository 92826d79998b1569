"""How long things are kept, and erasing them when that is over."""

import logging
import threading
import time
from contextlib import suppress
from contextvars import copy_context
from datetime import datetime

import sqlalchemy as sa

from sightlist.errors import SettingsError, StoreError
from sightlist.store import audit_log, erasure, rejections, settings
from sightlist.store.database import Database
from sightlist.store.replay import SpoolReplayer
from sightlist.store.schema import hits, outbox, people, track_counts

log = logging.getLogger(__name__)

MAX_DAYS = 36_500
_BATCH = 500
_SWEEP_SECONDS, _REJECTION_POLL_SECONDS = 600, 30
_QUIET_HOUR = 3
_SWEEP_FAILURE = "%s. What has expired is erased later."


class Retention:
    def __init__(self, database: Database) -> None:
        self._database = database

    def days(self) -> int:
        with self._database.read() as connection:
            return settings.get_retention_days(connection)

    def set_days(self, days: int) -> None:
        if not 1 <= days <= MAX_DAYS:
            raise SettingsError(f"Hits are kept for 1 to {MAX_DAYS:,} days; got {days:,}.")
        with self._database.write() as connection:
            settings.put(connection, "retention_days", days)
            settings.put(connection, "retention_began", None)
            audit_log.note(connection, "configured", detail=f"retention: {days} days")

    def sweep(self, ended: threading.Event | None = None) -> None:
        """Erase old hits and undelivered faults, people whose entry expired that long ago, and the
        images of rejected hits."""
        rejections.erase_due_images(self._database)
        SpoolReplayer(self._database).try_replay()  # it drops the expired records
        with self._database.read() as connection:
            cutoff = settings.get_retention_cutoff(connection)
            began = settings.get(connection, "retention_began")
        if began and datetime.fromisoformat(began) > cutoff:
            return
        self._database.discard_copies(before=cutoff)
        swept = False
        for table in (hits, outbox):
            old = sa.select(table.c.id).where(table.c.time < cutoff).limit(_BATCH)
            while self._any(old) and not (ended and ended.wait(0.05)):  # others get to write too
                with self._database.write(patience=1, alone=False) as connection:
                    connection.execute(table.delete().where(table.c.id.in_(old)))
                swept = True
        is_expired = track_counts.c.end_time < cutoff
        if self._any(sa.select(track_counts.c.run_id).where(is_expired)):
            with self._database.write(patience=1, alone=False) as connection:
                connection.execute(track_counts.delete().where(is_expired))
        if swept:
            self._database.scrub()
        # An expiry that is set in the past, perhaps by a slip, erases nobody at once.
        settled = sa.func.coalesce(people.c.amended, people.c.enrolled) < cutoff
        if self._any(expired := sa.select(people.c.id).where(people.c.expires < cutoff, settled)):
            copy_context().run(self._erase, expired)

    def try_sweep(self) -> None:
        try:
            self.sweep()
        except StoreError as error:
            log.warning(_SWEEP_FAILURE, error)

    def keep_sweeping(self, ended: threading.Event) -> None:
        next_sweep_time = time.monotonic()
        while True:
            try:
                if time.monotonic() < next_sweep_time:
                    with suppress(StoreError):  # the next full sweep reports it
                        rejections.erase_due_images(self._database)
                else:
                    next_sweep_time = time.monotonic() + _SWEEP_SECONDS
                    self.sweep(ended)
                    self._complete_erasures()
            except StoreError as error:
                log.warning(_SWEEP_FAILURE, error)
            if ended.wait(_REJECTION_POLL_SECONDS):
                return

    def _complete_erasures(self) -> None:
        erasure.complete_erasures(self._database)
        is_quiet_hour = datetime.now().astimezone().hour == _QUIET_HOUR
        if is_quiet_hour and self._database.may_rewrite(at_night=True):
            erasure.rewrite(self._database)

    def _any(self, query: sa.Select[object]) -> bool:
        with self._database.read() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def _erase(self, expired: sa.Select[int]) -> None:
        audit_log.acting.set("retention")
        with erasure.erasing(self._database) as connection:
            for person_id in connection.scalars(expired).all():
                # `--watchlist` hits of that name can be recent, and expire by their own time.
                erasure.erase_person(connection, person_id, keep_guest_hits=True)
