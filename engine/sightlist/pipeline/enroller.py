"""Assign examined files to people with `IdentityResolver`, and commit them in input order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import batched, groupby, islice
from typing import NamedTuple

import numpy as np

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import ConflictPolicy
from sightlist.lists.identity import (
    Assignment,
    ConflictError,
    EnrollmentRequest,
    Identity,
    IdentityResolver,
    has_expired,
    make_template,
)
from sightlist.pipeline.enrolment import Examined
from sightlist.results import Enrolment
from sightlist.store.database import Database
from sightlist.store.identities import IdentityLoader
from sightlist.store.people import People

MAX_WINDOW_SIZE = 32
"""Consecutive files of one name that are compared with each other before any is stored."""
_STRICTER_POLICIES: dict[ConflictPolicy, ConflictPolicy] = {"add": "update", "namesake": "refuse"}


class _Item(NamedTuple):
    request: EnrollmentRequest
    examined: Examined


class Enroller:
    """With `dry_run`, changes stay in memory, and `database` may be None.

    `accepts_exports` is for tables: crops from `people export` set `EnrollmentRequest.is_exported`.
    """

    def __init__(
        self,
        database: Database | None,
        loader: IdentityLoader,
        resolver: IdentityResolver,
        policy: ConflictPolicy,
        *,
        dry_run: bool = False,
        accepts_exports: bool = False,
    ) -> None:
        self._database, self._loader, self._resolver = database, loader, resolver
        self._policy, self._accepts_exports = policy, accepts_exports
        self._writable_database = None if dry_run else database
        self._dry_run_namesakes: dict[str, list[Identity]] = {}

    def enroll(
        self, requests: Sequence[EnrollmentRequest], examined: Iterable[Examined], commit_size: int
    ) -> Iterator[Enrolment]:
        """Yield each request's result after its commit, which has at least `commit_size` files."""
        items = map(self._make_item, requests, examined)
        window_sizes = [
            len(window)
            for _, run in groupby(names.make_name_key(request.name) for request in requests)
            for window in batched(run, MAX_WINDOW_SIZE)
        ]
        windows: list[list[_Item]] = []
        for window_number, window_size in enumerate(window_sizes, 1):
            windows.append(list(islice(items, window_size)))  # waits outside the transaction
            if sum(map(len, windows)) >= commit_size or window_number == len(window_sizes):
                yield from self._commit_windows(windows)
                windows = []

    def _make_item(self, request: EnrollmentRequest, examined: Examined) -> _Item:
        template = None
        if medium := examined.medium:
            vectors = self._loader.space.apply(np.array([face.embedding for face in medium.faces]))
            template = make_template(vectors, [face.quality for face in medium.faces])
        is_exported = self._accepts_exports and examined.is_exported
        request = request._replace(
            sha256=examined.sha256,
            template=template,
            is_exported=is_exported,
            group_id=request.group_id or ("export" if is_exported else None),
        )
        return _Item(request, examined)

    def _commit_windows(self, windows: Sequence[Sequence[_Item]]) -> list[Enrolment]:
        """People are read in the transaction that changes them, so concurrent runs agree."""
        database = self._writable_database
        has_work = any(_is_usable(item) for window in windows for item in window)
        with database.write() if database and has_work else nullcontext():
            return [result for window in windows for result in self._apply_window(window)]

    def _apply_window(self, items: Sequence[_Item]) -> list[Enrolment]:
        """Apply the files that raise no conflict first, then the rest, then rows without a file."""
        results = [item.examined.outcome for item in items]
        order = self._resolver.sort_by_consensus([item.request for item in items])
        if not (indexes := [index for index in order if _is_usable(items[index])]):
            return results
        namesakes = self._load_namesakes(names.make_name_key(items[0].request.name))
        file_indexes = [index for index in indexes if items[index].request.sha256]
        for policy in (_STRICTER_POLICIES.get(self._policy, self._policy), self._policy):
            for index in file_indexes:
                results[index] = self._apply_item(items[index], namesakes, policy)
            file_indexes = [index for index in file_indexes if results[index].conflict]
        conflicts = {items[index].request.group_id: results[index] for index in file_indexes}
        for index in indexes:
            if (item := items[index]).request.sha256:
                continue
            if refusal := conflicts.get(item.request.group_id):
                results[index] = replace(refusal, source=item.examined.outcome.source)
            else:
                results[index] = self._apply_item(item, namesakes, self._policy)
        return results

    def _load_namesakes(self, name_key: str) -> list[Identity]:
        if database := self._writable_database:
            with database.write() as connection:
                return self._loader.load(connection, [name_key])[name_key]
        if self._database and name_key not in self._dry_run_namesakes:
            with self._database.read() as connection:
                self._dry_run_namesakes |= self._loader.load(connection, [name_key])
        return self._dry_run_namesakes.setdefault(name_key, [])

    def _apply_item(
        self, item: _Item, namesakes: list[Identity], policy: ConflictPolicy
    ) -> Enrolment:
        outcome = item.examined.outcome
        try:
            assignment = self._resolver.assign(item.request, namesakes, policy)
        except InputError as error:
            conflict = error.conflict if isinstance(error, ConflictError) else None
            return replace(
                outcome, status="refused", reason=str(error), quality=None, conflict=conflict
            )
        self._save_assignment(assignment, item.examined)
        identity = assignment.identity
        outcome = replace(outcome, name=identity.name, person_id=identity.id)
        if assignment.adds_file:
            return replace(outcome, status="expired" if has_expired(identity.terms) else "enrolled")
        return replace(
            outcome, status="updated" if assignment.changed_terms else "unchanged", quality=None
        )

    def _save_assignment(self, assignment: Assignment, examined: Examined) -> None:
        identity, changed_terms, adds_file = assignment
        if self._writable_database and (adds_file or changed_terms):
            medium = examined.medium if adds_file else None
            people = People(self._writable_database)
            identity.id = people.save(identity.name, changed_terms, medium, identity.id)


def _is_usable(item: _Item) -> bool:
    return item.examined.outcome.status not in ("refused", "skipped")
