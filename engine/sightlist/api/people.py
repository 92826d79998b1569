"""The list."""

import builtins
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from pathlib import Path

from sightlist import names, options
from sightlist.api.base import Base, Progress
from sightlist.arrays import Floats
from sightlist.errors import InputError, StoreError
from sightlist.gallery import snapshot
from sightlist.gallery.audit import audit, list_unrecognizable
from sightlist.gallery.crops import embed_crops
from sightlist.gallery.entries import media_of, split_unrecognizable
from sightlist.lists import ConflictPolicy, DateOrder, exporting, importing
from sightlist.lists.embeddings import read_embeddings
from sightlist.lists.identity import (
    EnrollmentRequest,
    FaceMatcher,
    IdentityResolver,
    has_expired,
)
from sightlist.lists.terms import TermsReader
from sightlist.options import PathLike
from sightlist.pipeline import enrolment
from sightlist.pipeline.enroller import Enroller
from sightlist.pipeline.enrolment import Applicant, Examined
from sightlist.results import Doubt, Enrolment, ImportedRow, ListExport, Person, Terms
from sightlist.store import backups, bulk, rejections
from sightlist.store.identities import IdentityLoader
from sightlist.store.location import FILE_NAME, Location
from sightlist.store.lookup import PersonReference
from sightlist.store.templates import BATCH
from sightlist.video import photos
from sightlist.workers import examiners
from sightlist_export.progress import Progress as StepProgress
from sightlist_export.progress import quietly

log = logging.getLogger(__name__)

_FILES_A_COMMIT = 32
_OTHERS_TURN = 0.1  # seconds: SQLite's waiting writers look no more often
MAX_SNOOZE_MINUTES = 7 * 24 * 60


class PeopleApi(Base):
    def enroll(
        self,
        *paths: PathLike | photos.PhotoFile,
        name: str | None = None,
        list: str | None = None,
        reason: str | None = None,
        expires: date | str | None = None,
        date_order: DateOrder | None = None,
        person_id: int | None = None,
        on_conflict: ConflictPolicy = "refuse",
        progress: Progress[Enrolment] | None = None,
    ) -> builtins.list[Enrolment]:
        """Add photos, clips, and folders of `Name.jpg` or `Name/`. Each file is kept or refused.

        `person_id` selects a listed person instead of `name`. `list`, `reason` and `expires` are
        those of `edit`, and hold for everyone in these files. A file that has a listed person's
        name, but another face or other terms, is handled as `on_conflict` says.
        """
        if person_id is not None:
            if name is not None:
                raise InputError("Give a name or an id, not both.")
            name = self.person(person_id).name
        files = self._applicants(paths, None if name is None else names.clean_person_name(name))
        files = [replace(file, person_id=person_id) for file in files] if person_id else files
        terms = self._terms(list, reason, expires, date_order)
        enroller = Enroller(self.runtime.database, *self._make_identity_rule(on_conflict))
        requests = [EnrollmentRequest(file.name, terms, person_id=person_id) for file in files]
        examined = examiners.examined(self.runtime, files)
        with closing(examined):
            results = enroller.enroll(requests, examined, _get_commit_size(len(files)))
            return self._reported(results, len(files), progress)

    def import_embeddings(
        self,
        file: PathLike,
        *,
        list: str | None = None,
        reason: str | None = None,
        expires: date | str | None = None,
        date_order: DateOrder | None = None,
        on_conflict: ConflictPolicy = "refuse",
        progress: StepProgress = quietly,
    ) -> int:
        """From an .npz file of `names` and this embedder's `embeddings`. Gives how many are new.

        Rows are checked as `enroll` checks files. If any is refused, the others are stored, and
        then `InputError` is raised.
        """
        terms, rule = (
            self._terms(list, reason, expires, date_order),
            self._make_identity_rule(on_conflict),
        )
        people, vectors = read_embeddings(Path(file), self.runtime.models.embedder.card)
        source = names.printable(Path(file).name)
        importer = bulk.EmbeddingImporter(self.runtime.database, *rule, source, terms)
        added_count, refused_count, first_refusal = 0, 0, None
        for start in range(0, len(people), BATCH):
            progress("Importing", start, len(people))
            part = slice(start, start + BATCH)
            batch = importer.import_batch(people[part], vectors[part])
            added_count += batch.added_count
            refused_count += len(batch.refusals)
            for index, refusal in islice(batch.refusals.items(), 1):
                first_refusal = first_refusal or f"Embedding {start + index}: {refusal}."
            time.sleep(_OTHERS_TURN)
        if refused_count:
            raise InputError(
                f"{file}: embeddings added: {added_count:,}; refused: {refused_count:,}. "
                f"{first_refusal}"
            )
        return added_count

    def edit(
        self,
        *people: PersonReference,
        name: str | None = None,
        list: str | None = None,
        reason: str | None = None,
        expires: date | str | None = None,
        date_order: DateOrder | None = None,
    ) -> builtins.list[Person]:
        """Change what is not None. An empty `reason` clears it, as does `expires="never"`.

        Each of `people` is a name or an id. `name` renames one person, in their hits too. A date
        without a time lasts to the end of that local day.
        """
        terms = self._terms(list, reason, expires, date_order)
        if not terms and name is None:
            raise InputError("Nothing to change. Give a name, a list, a reason or an expiry.")
        if name is not None and len(people) != 1:
            raise InputError(f"`name` renames one person; got {len(people)} people.")
        new_name = None if name is None else names.clean_person_name(name)
        person_ids = self.runtime.people.edit(people, terms, new_name)
        if has_expired(terms):
            log.warning("The expiry %s has passed, so these people are not matched.", expires)
        return [self.person(person_id) for person_id in person_ids]

    def import_people(
        self,
        file: PathLike,
        *,
        dry_run: bool = False,
        date_order: DateOrder | None = None,
        on_conflict: ConflictPolicy = "refuse",
        ignore_columns: Collection[str] = (),
        progress: Progress[ImportedRow] | None = None,
    ) -> list[ImportedRow]:
        """Enrol from a CSV or XLSX table. Each photo is kept or refused; a dry run keeps none.

        `on_conflict` is that of `enroll`. A column of dates that is not read as the expiry raises
        `InputError`, unless its heading is in `ignore_columns`.
        """
        runtime, has_store = self.runtime, self._settings.data.exists()
        reader = _reader(runtime.directory.lists() if has_store else (), date_order)
        ignore_columns = [ignore_columns] if isinstance(ignore_columns, str) else ignore_columns
        lines = importing.read_lines(Path(file), reader, ignore_columns)
        rule = self._make_identity_rule(on_conflict)
        database = runtime.database if has_store or not dry_run else None
        order = importing.sort_by_person(lines)
        queue = [lines[index] for index in order]
        engine, people = runtime.engine, runtime.people if database else None

        async def examine(line: importing.Line) -> Examined:
            if line.photo and not line.refusal:
                # With namesakes, a known file may be another person's, so it is embedded anyway.
                known_files = None if line.has_namesake else people
                return await enrolment.examine(
                    engine, known_files, Applicant(line.photo, line.name)
                )
            source = str(line.photo or line.row.cells[line.photo_column])
            status: enrolment.Status = "refused" if line.refusal else "unchanged"
            return Examined(Enrolment(source, line.name, status, line.refusal))

        outcomes = Enroller(database, *rule, dry_run=dry_run, accepts_exports=True).enroll(
            [line.make_request() for line in queue],
            runtime.each(examine, queue),
            _get_commit_size(len(queue)),
        )
        results = map(importing.Line.make_result, queue, outcomes)
        by_index = dict(zip(order, self._reported(results, len(queue), progress), strict=True))
        if past := {row.name for row in by_index.values() if has_expired(row.terms)}:
            log.warning("Expired, so not matched: %d, such as %s.", len(past), min(past))
        return [by_index[index] for index in range(len(lines))]

    def export_people(self, file: PathLike) -> ListExport:
        """Write a CSV or XLSX table that `import_people` reads, with the crops beside it."""
        with self.runtime.people.media() as media:
            export = exporting.export(Path(file), media)
        self.runtime.audit_log.add("exported", detail=f"the list; people: {export.people}")
        return export

    def backup(self, file: PathLike) -> None:
        """Copy the whole store to a new file, even while a watch is writing to it."""
        if not self._settings.data.exists():
            raise StoreError(f"There is no store in {self._settings.data.label} to back up.")
        with suppress(StoreError):  # a store on a full disk can still be backed up
            rejections.erase_due_images(self.runtime.database)
        self.runtime.database.back_up(Path(file))
        self.runtime.audit_log.add("exported", detail="a backup")

    def restore(self, file: PathLike, *, replace: bool = False) -> dict[str, int]:
        """Make the store what a backup holds, and give each table's number of rows.

        A store that is not empty needs `replace`. Its erasures, rejections, changes of access,
        retention and audit log are kept.
        """
        folder = self._settings.data.folder
        if folder and Path(file).resolve() == (folder / FILE_NAME).resolve():
            raise StoreError(f"{file} is the store itself, not a backup.")
        revision = backups.check(Path(file))
        try:
            database = self.runtime.database
        except StoreError as error:
            if not folder:
                raise
            raise StoreError(
                f"{str(error).rstrip('.')}. To restore in its place, first move {FILE_NAME} and "
                f"any {FILE_NAME}-* out of the data folder."
            ) from None
        counts = backups.restore(database, Path(file), revision, replace)
        snapshot.discard(self._settings.data)
        return counts

    def migrate(self, to: PathLike) -> dict[str, int]:
        """Copy the whole store into an empty one, such as PostgreSQL's URL, and count its rows."""
        here, there = self._settings.data, Location.of(to)
        if not here.exists() or here.key == there.key:
            raise StoreError(f"There is no other store in {here.label} to move. Give it as --data.")
        with closing(there.open()) as target:
            counts = backups.migrate(self.runtime.database, target)
        snapshot.discard(here)
        return counts

    def people(self) -> list[Person]:
        return self.runtime.directory.page()

    def person(self, name: PersonReference) -> Person:
        """By name or id. A name that several people share raises `AmbiguousNameError`."""
        return self.runtime.directory.get(name)

    def remove(self, *people: PersonReference) -> None:
        """Erase people, by name or id, with their crops, embeddings, hits and snapshots.

        The copies of the store that upgrades left in the data folder are deleted too.
        """
        self.runtime.people.remove(people)

    def snooze(self, name: PersonReference, minutes: float) -> Person:
        """Store this person's hits without delivering them or putting them up for review.

        Zero minutes ends it.
        """
        if not 0 <= minutes <= MAX_SNOOZE_MINUTES:
            raise InputError(
                f"A snooze lasts up to {MAX_SNOOZE_MINUTES:,} minutes, which is a week."
            )
        until = datetime.now(UTC) + timedelta(minutes=minutes) if minutes else None
        person_id = self.person(name).id
        self.runtime.directory.snooze(person_id, until)
        return self.person(person_id)

    def audit(self) -> list[Doubt]:
        """One person under two names, look-alikes, photos unlike their person, and poor ones."""
        runtime, listed = self.runtime, self.runtime.watchlist

        async def run() -> list[Doubt]:
            await listed.refresh()
            found, card = await listed.everyone(), runtime.engine.embedder
            name_of = {face.person_id: face.name for face in found.faces}
            recognizable, rejected_faces = split_unrecognizable(found, card)
            media, sources = media_of(recognizable, card.space()), runtime.people.sources()
            findings = audit(listed, media, name_of, sources, card.mate_scores)
            return list_unrecognizable(rejected_faces, sources) + findings

        return runtime.loop.submit(run()).result()

    def _make_identity_rule(
        self, policy: ConflictPolicy
    ) -> tuple[IdentityLoader, IdentityResolver, ConflictPolicy]:
        options.check("conflict policy", policy, ConflictPolicy)
        runtime, card = self.runtime, self.runtime.models.embedder.card

        def embed_stored_crops(crops: Sequence[bytes]) -> Sequence[Floats]:
            job = embed_crops(runtime.engine, map(photos.decode, crops))
            return runtime.loop.submit(job).result()

        resolver = IdentityResolver(FaceMatcher.from_card(card))
        return IdentityLoader(card, embed_stored_crops), resolver, policy

    def _terms(
        self,
        list_name: str | None,
        reason: str | None,
        expires: date | str | None,
        date_order: DateOrder | None,
    ) -> Terms:
        lists = self.runtime.directory.lists() if list_name else {}
        return _reader(lists, date_order).read(list_name, reason, expires)


def _reader(lists: Iterable[str], date_order: DateOrder | None) -> TermsReader:
    if date_order:
        options.check("date order", date_order, DateOrder)
    return TermsReader(lists, date_order)


def _get_commit_size(file_count: int) -> int:
    """In a long job, several files share a commit."""
    return _FILES_A_COMMIT if file_count >= examiners.FILES_A_PROCESS else 1
