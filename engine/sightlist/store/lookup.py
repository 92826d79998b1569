"""Resolve a person's name or id to rows. Names are compared by `names.make_name_key`."""

import hashlib
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from sightlist import names
from sightlist.errors import AmbiguousNameError, NotFoundError
from sightlist.store.list_names import read_distinct
from sightlist.store.schema import hits, people

type PersonReference = str | int
"""A name, or an id."""

MAX_PERSON_ID = 2**31 - 1
_MAX_SUGGESTION_CANDIDATES = 100_000
_MAX_DESCRIBED_NAMESAKES = 10


def find_people(connection: sa.Connection, reference: PersonReference) -> list[sa.Row[Any]]:
    """Return the person with that id, or everyone with that name, ordered by id."""
    if isinstance(reference, str):
        condition = people.c.name_key == names.make_name_key(names.clean_person_name(reference))
    else:
        condition = people.c.id == reference if 0 <= reference <= MAX_PERSON_ID else sa.false()
    return list(connection.execute(people.select().where(condition).order_by(people.c.id)))


def get_person(connection: sa.Connection, reference: PersonReference) -> sa.Row[Any]:
    """Return exactly one person. A name that several people share raises `AmbiguousNameError`."""
    rows = find_people(connection, reference)
    if not rows:
        raise make_not_found_error(connection, reference)
    if len(rows) > 1:
        raise AmbiguousNameError(
            f"{len(rows)} people are named '{reference}': "
            f"{describe_namesakes((row.id, row.list) for row in rows)}. Select one with --id."
        )
    return rows[0]


def find_guest_names(connection: sa.Connection, name: str) -> list[str]:
    """Return the spellings of `name` in hits without a `person_id`, which `--watchlist` stores."""
    guest_names = read_distinct(connection, hits.c.person, hits.c.person_id.is_(None))
    name_key = names.make_name_key(name)
    return [guest_name for guest_name in guest_names if names.make_name_key(guest_name) == name_key]


def make_not_found_error(connection: sa.Connection, reference: PersonReference) -> NotFoundError:
    if not isinstance(reference, str):
        return NotFoundError(f"Nobody on the list has the id {reference}.")
    known_names = connection.scalars(sa.select(people.c.name).limit(_MAX_SUGGESTION_CANDIDATES))
    hint = names.suggestion(reference, known_names)
    if not hint and reference.isdecimal():
        hint = " To select a person by id, use --id."
    return NotFoundError(f"Nobody on the list is named '{reference}'.{hint}")


def describe_namesakes(ids_and_lists: Iterable[tuple[int | None, str]]) -> str:
    parts = [
        f"{'a new entry' if person_id is None else f'id {person_id}'} on the list '{list_name}'"
        for person_id, list_name in ids_and_lists
    ]
    suffix = ", ..." if len(parts) > _MAX_DESCRIBED_NAMESAKES else ""
    return ", ".join(parts[:_MAX_DESCRIBED_NAMESAKES]) + suffix


def hash_name(name: str) -> str:
    """Return the value that `people.former_name_digests` holds for `name`."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]
