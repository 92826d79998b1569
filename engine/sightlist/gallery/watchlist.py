"""A gallery that follows the store."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import batched

from sightlist import names, processes
from sightlist.errors import ModelError, StoreError
from sightlist.gallery import builder, snapshot
from sightlist.gallery.compressed import Compressed
from sightlist.gallery.crops import embed_crops
from sightlist.gallery.entries import Guests, space_key, stored_entries
from sightlist.gallery.index import Gallery, comparisons, threshold
from sightlist.gallery.margins import Crowd
from sightlist.gallery.roster import Roster
from sightlist.pipeline.engine import Engine
from sightlist.store.database import Database
from sightlist.store.templates import Faces, Revision, Templates
from sightlist.video import photos

log = logging.getLogger(__name__)

LARGE = 20_000
"""People. Beyond so many, exact search and loading from the store both grow too slow."""
_STEP = 250  # people taken up between two turns of the cameras
_CROPS = 128
_REPORT_SECONDS = 5
_REBUILD_RETRY_SECONDS = 60


class Watchlist:
    """The stored people, and any guests. Use it on the event loop.

    A large list is searched in a snapshot, and whoever has changed since is searched exactly. When
    those are many, another process builds a new snapshot while this one goes on.
    """

    def __init__(
        self, engine: Engine, database: Database, rate: float, guests: Guests | None = None
    ) -> None:
        self._engine, self._location, self.rate = engine, database.location, rate
        self._card, self.tail = engine.embedder, engine.models.tail
        self._templates, self._guests = Templates(database, self._card.identity), guests or {}
        self._folder = snapshot.folder_of(self._location) / f"{space_key(self._card)[:16]}.list"
        self._roster, self._loaded = self._new_roster(Revision()), False
        self._next: asyncio.Task[Roster] | None = None
        self._behind, self._next_try = False, 0.0
        self._failure: str | None = None
        self._selections = {frozenset[str]()}
        self._lock = asyncio.Lock()
        self._extrapolated = False
        self.crowds: dict[tuple[str, bool], Crowd] = {}
        """What calibration found, by camera and whether it is night."""

    @property
    def gallery(self) -> Gallery:
        return self._roster.gallery

    def threshold(
        self,
        tests: float = 1,
        rate: float | None = None,
        stretch: float = 1,
        lists: Collection[str] = (),
    ) -> float:
        rate, people = rate or self.rate, self.gallery.size(lists)
        if not self._extrapolated and rate / comparisons(people, tests) < self.tail.rarest:
            self._extrapolated = True
            log.info(
                "The threshold for a false-alert rate of %g with %s listed is extrapolated "
                "beyond the pairs that %s was measured on.",
                rate,
                f"{people:,}",
                self._card.name,
            )
        return threshold(self.tail.stretched(stretch), rate, people, tests)

    def crowd(self, stream: str, night: bool) -> Crowd:
        """A fresh copy, for one run of that camera."""
        return replace(self.crowds.get((stream, night), Crowd()))

    async def expect(self, lists: Collection[str]) -> None:
        """Be ready to search just these lists."""
        self._selections.add(chosen := frozenset(map(names.fold, lists)))
        if base := self.gallery.base:
            await asyncio.to_thread(base.prepare, chosen)

    async def refresh(self, patient: bool = True) -> None:
        """Drop who has expired, and take up what any process has changed since the last call.

        Unless it is `patient`, a flood of new people is taken up only when their snapshot is ready.
        """
        async with self._lock:
            self._roster.expire()  # even if the store cannot be read
            if not self._loaded:
                self._roster, self._loaded = await self._load(), True
            self._behind |= not await self._catch_up(self._roster)
            while self._behind and (patient or time.monotonic() >= self._next_try):
                self._next = self._next or asyncio.create_task(self._load())
                if not (patient or self._next.done()):
                    break
                loading, self._next = self._next, None
                try:
                    roster = await loading
                    self._behind = not await self._catch_up(roster)
                except StoreError as error:
                    self._next_try = time.monotonic() + _REBUILD_RETRY_SECONDS
                    self._failure = f"Some changes to the list are not in use. {error}"
                    break
                self._roster, self._failure = roster, None
            if self._failure:
                raise StoreError(self._failure)

    async def everyone(self) -> Faces:
        _, person_ids = await asyncio.to_thread(self._templates.changed, None)
        return await self._faces(person_ids)

    def _new_roster(self, revision: Revision, base: Compressed | None = None) -> Roster:
        engine, gpu = self._engine, self._engine.backend.gpu
        gallery = Gallery(engine.dimensions, engine.cohort, self.tail, gpu.index if gpu else None)
        return Roster(gallery, self._guests, revision, base)

    async def _load(self) -> Roster:
        revision, person_ids = await asyncio.to_thread(self._templates.changed, None, LARGE)
        if len(person_ids) < LARGE:
            roster = self._new_roster(revision)
            await asyncio.to_thread(snapshot.discard, self._location)
        else:
            found = await asyncio.to_thread(self._open_snapshot, LARGE // 2)
            base = found or await self._build_snapshot()
            header = base.header
            roster = self._new_roster(Revision(header.revision, header.nonce), base)
            guests = await asyncio.to_thread(self._templates.find_ids, self._guests)
            person_ids = [*header.left_out, *base.wiped, *guests]
        await self._take_up(roster, person_ids)
        roster.expire()
        return roster

    def _open_snapshot(self, fresh_within: int | None) -> Compressed | None:
        try:
            base = builder.usable(self._folder, self._templates, fresh_within)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            log.warning("The snapshot in %s cannot be used: %s.", self._folder, error)
            return None
        if base:
            for lists in self._selections.copy():
                base.prepare(lists)
        return base

    async def _build_snapshot(self) -> Compressed:
        if missing := await asyncio.to_thread(self._templates.all_unembedded):
            await self._embed(missing)
        log.info("Building the index of the list. Later starts will take it from the cache.")
        with processes.spawn(builder.__name__, cores=1) as (process, pipe):
            try:
                pipe.send(builder.Order(self._location, self._card, self._folder, LARGE // 2))
                while not pipe.poll():  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                problem = pipe.recv()
            except (EOFError, OSError):
                problem = f"its process ended with {processes.ending(process.wait())}"
            finally:
                process.kill()
        if problem or not (found := await asyncio.to_thread(self._open_snapshot, None)):
            raise StoreError(f"The index of the list cannot be built: {problem or 'it vanished'}")
        return found

    async def _catch_up(self, roster: Roster) -> bool:
        """False if it needs a new roster. Removals are taken up all the same."""
        templates, since = self._templates, roster.revision
        revision, changed = await asyncio.to_thread(templates.changed, since.number)
        if revision == since:
            return not (roster.gallery.base and roster.gallery.base.hollow)
        if not await asyncio.to_thread(templates.has_passed, since):
            return False  # the database was put back to an earlier state
        removed = await asyncio.to_thread(templates.removed, since.number)
        roster.replace(removed, [])
        await asyncio.to_thread(snapshot.wipe, self._location, removed)
        fits = roster.exact + len(changed) < LARGE
        if not fits and len(changed) > _STEP:  # the others are matched as they were, meanwhile
            changed = await asyncio.to_thread(roster.holding, changed)
        await self._take_up(roster, changed if len(changed) < LARGE else [])
        roster.revision = revision
        return fits

    async def _take_up(self, roster: Roster, person_ids: Sequence[int]) -> None:
        for some in batched(person_ids, _STEP if self._loaded else LARGE):
            found = await self._faces(some)
            if found.foreign:
                self._complain_of(len(found.foreign))
            roster.replace(
                some, await asyncio.to_thread(stored_entries, found, self._card, self._guests)
            )

    def _complain_of(self, count: int) -> None:
        message = (
            f"{count:,} or more people were imported as embeddings of another model, and "
            f"{self._card.name} cannot match them. Import theirs for it, or enrol their photos."
        )
        if not self._loaded:
            raise ModelError(message)
        log.error("%s", message)

    async def _faces(self, person_ids: Sequence[int]) -> Faces:
        """Every one embedded by this model."""
        while (found := await asyncio.to_thread(self._templates.of, person_ids)).unembedded:
            if self._loaded:
                await self._embed(found.unembedded)
            else:  # in one go, so that it is reported as one job
                await self._embed(await asyncio.to_thread(self._templates.all_unembedded))
        return found

    async def _embed(self, face_ids: Sequence[int]) -> None:
        """Embed stored crops that another model enrolled. Each batch is kept as it is done."""
        total, done, reported = len(face_ids), 0, 0.0
        if total:
            message = (
                "Embedding the list's faces with %s: %s to do. If it is interrupted, it resumes."
            )
            log.info(message, self._card.name, f"{total:,}")
        for batch in batched(face_ids, _CROPS):
            crops = await asyncio.to_thread(self._templates.unembedded, batch)
            found = await embed_crops(self._engine, map(photos.decode, crops.values()))
            pairs = dict(zip(crops, zip(crops.values(), found, strict=True), strict=True))
            await asyncio.to_thread(self._templates.add, pairs)
            done += len(batch)
            if not reported or done == total or time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                log.info("Embedded %s of %s.", f"{done:,}", f"{total:,}")
