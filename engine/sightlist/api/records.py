"""What the store has on record: hits and their reviews, accounts, and the audit log."""

import builtins
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from sightlist import names, options
from sightlist.api.base import Base
from sightlist.errors import InputError, NotFoundError
from sightlist.new_files import write_private_file
from sightlist.options import PathLike
from sightlist.results import Hit, LogEntry, Review, StoredHit
from sightlist.store import erasure
from sightlist.store.hits import HitFilter
from sightlist.store.lookup import PersonReference
from sightlist.store.replay import SpoolReplayer
from sightlist.store.retention import Retention

if TYPE_CHECKING:
    from sightlist.store.accounts import Accounts

log = logging.getLogger(__name__)


class RecordsApi(Base):
    @property
    def accounts(self) -> "Accounts":
        """The users of the console, and the tokens of the HTTP API."""
        from sightlist.store.accounts import Accounts

        return Accounts(self.runtime.database)

    def hits(
        self,
        *,
        person: PersonReference | None = None,
        stream: str | None = None,
        list: str | None = None,
        review: Review | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 100,
    ) -> builtins.list[StoredHit]:
        """Stored hits, newest first. `person` is an id, or a name, which includes namesakes.

        Raises `NotFoundError` for an unknown `person` or `list`. An unknown `stream` only logs a
        warning, because the store learns a camera's name from its first hit.
        """
        if review:
            options.check("review", review, Review)
        Retention(self.runtime.database).try_sweep()  # no watch may have run since they expired
        hit_filter = HitFilter(person, stream, review, list, since, until)
        found = self.runtime.hits.find(hit_filter, limit)
        if stream is not None and not found:
            known_streams = self.runtime.hits.read_stream_names()
            if names.fold(stream) not in map(names.fold, known_streams):
                hint = names.suggestion(stream, known_streams)
                log.warning("No stored hit has the stream name '%s'.%s", stream, hint)
        return found

    def snapshot(self, hit_id: str) -> bytes:
        """The matched face of a hit, as a JPEG."""
        return self.runtime.hits.picture(hit_id)

    def scene(self, hit_id: str) -> bytes:
        """The whole view, as a JPEG, if the hit's camera has `scene` set."""
        return self.runtime.hits.picture(hit_id, scene=True)

    def export_snapshots(self, hits: Sequence[Hit], directory: PathLike) -> builtins.list[Path]:
        """Write `<id>.jpg`, with mode 0600, for each hit that still has a snapshot."""
        paths = []
        person_ids = [hit.person_id for hit in hits]
        self.runtime.audit_log.add("exported", person_ids, f"snapshots; hits: {len(hits)}")
        try:
            Path(directory).mkdir(mode=0o700, parents=True, exist_ok=True)
            for hit in hits:
                with suppress(NotFoundError):
                    path = Path(directory, f"{hit.id}.jpg")
                    write_private_file(path, self.snapshot(hit.id))
                    paths.append(path)
        except OSError as error:
            raise InputError(f"Cannot write to {directory}: {error.strerror}") from None
        return paths

    def review(self, verdict: Review, *hit_ids: str) -> None:
        """Confirm or reject hits. `pending` takes a verdict back.

        The images of a hit are erased 10 minutes after its rejection.
        """
        options.check("verdict", verdict, Review)
        self.runtime.hits.review(hit_ids, verdict)

    def log(self, limit: int = 100) -> builtins.list[LogEntry]:
        """The audit log, newest first."""
        SpoolReplayer(self.runtime.database).try_replay()
        return self.runtime.audit_log.read(limit)

    def retention(self, days: int | None = None, *, rewrite: bool = False) -> int:
        """For how many days hits are kept, after setting it if `days` is given.

        What has expired is erased now. `rewrite` also finishes the erasures of a large store.
        """
        retention = Retention(self.runtime.database)
        if days is not None:
            retention.set_days(days)
        retention.sweep()
        erasure.complete_erasures(self.runtime.database)
        if rewrite:
            erasure.rewrite(self.runtime.database)
        return retention.days()
