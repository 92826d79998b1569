"""From a spreadsheet's rows to applicants. Everything that needs no model is settled here."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import portraits
from sightlist.lists.columns import COLUMNS, get_date_order, require_no_unread_dates
from sightlist.lists.identity import EnrollmentRequest, format_term
from sightlist.lists.paths import PhotoFinder
from sightlist.lists.terms import TermsReader
from sightlist.results import Enrolment, ImportedRow, Terms
from sightlist.tables.files import read_table
from sightlist.tables.rows import Row


@dataclass
class Line:
    """One photo of a row, or a row without a photo."""

    row: Row
    name: str
    photo_column: str = "photo"
    photo: Path | None = None
    terms: Terms = field(default_factory=Terms)
    refusal: str | None = None
    group_id: str | None = None
    """Distinguishes the table's people of one name."""
    has_namesake: bool = False
    """The table has this name under another `group_id` too."""

    def make_request(self) -> EnrollmentRequest:
        """A photo selects among namesakes by itself. A row without one uses `sightlist id`."""
        exported_id = self.row.cells["sightlist id"]
        has_id = not self.photo and re.fullmatch("[0-9]{1,9}", exported_id)
        person_id = int(exported_id) if has_id else None
        return EnrollmentRequest(self.name, self.terms, person_id=person_id, group_id=self.group_id)

    def make_result(self, outcome: Enrolment) -> ImportedRow:
        terms = Terms() if outcome.status == "refused" else self.terms
        return ImportedRow(**vars(outcome), row=self.row.number, sheet=self.row.sheet, terms=terms)


def read_lines(
    path: Path, reader: TermsReader, ignored_headings: Collection[str] = ()
) -> list[Line]:
    """Each line has the terms of all its person's rows, and their first spelling of the name."""
    if not (rows := read_table(path, COLUMNS)):
        raise InputError(f"{path}: no rows under the header.")
    require_no_unread_dates(path, rows, ignored_headings)
    finder = PhotoFinder(path.parent)
    lines = [line for row in rows for line in _read_row(row, finder)]
    lines_by_name_key = defaultdict(list)
    for line in lines:
        list_name = line.row.cells["list"]
        if list_name and reader.is_several_lists(list_name) and _exported(line):
            reader.add_list(list_name)
        if name_key := names.make_name_key(line.name):
            lines_by_name_key[name_key].append(line)
        else:
            line.refusal = "the row has no name"
    for name_lines in lines_by_name_key.values():
        for person_lines in _group_by_person(name_lines):
            _unify_spelling(person_lines)
            _agree(person_lines, reader)
    _refuse_shared_photos(lines)
    for line in lines:
        line.refusal = line.row.fault or line.refusal
    return lines


def sort_by_person(lines: Sequence[Line]) -> list[int]:
    """Return the indexes of `lines` with each name's together, and those with a photo first."""
    first_indexes: dict[str, int] = {}
    sort_keys = [
        (first_indexes.setdefault(names.make_name_key(line.name), index), line.photo is None)
        for index, line in enumerate(lines)
    ]
    return sorted(range(len(lines)), key=sort_keys.__getitem__)


def _read_row(row: Row, finder: PhotoFinder) -> list[Line]:
    name, lines = _name(row), []
    group_id = " ".join(filter(None, (row.cells["id"], row.cells["sightlist id"]))) or None
    for column in row.get_repeated_columns("photo"):
        if row.cells[column] or column in row.links:
            lines.append(line := Line(row, name, column, group_id=group_id))
            try:
                line.photo = finder.find(row.cells[column], row.links.get(column, ""))
            except InputError as error:
                line.refusal = str(error)
    return lines or [Line(row, name, group_id=group_id)]


def _name(row: Row) -> str:
    """Beside `First name`, `Name` is the surname, unless it holds both."""
    name, first, surname = (row.cells[key] for key in ("name", "first name", "surname"))
    if first and not set(names.fold(first).split()) <= set(re.split("[ ,]+", names.fold(name))):
        name = f"{first} {name}".strip()
    if surname and not f" {names.fold(name)}".endswith(f" {names.fold(surname)}"):
        return f"{name} {surname}".strip()
    return name


def _group_by_person(lines: list[Line]) -> list[list[Line]]:
    """Split the lines of one name by id. A line without an id joins the only person there is."""
    if not any(line.group_id for line in lines) and len({line.name for line in lines}) > 1:
        # An export without ids distinguishes its people by their exact spelling.
        exported_names = {line.name for line in lines if _exported(line)}
        for line in lines:
            line.group_id = line.name if line.name in exported_names else None
    group_ids = {line.group_id for line in lines} - {None}
    groups = defaultdict(list)
    for line in lines:
        line.has_namesake = len(group_ids) > 1
        if not line.has_namesake:
            line.group_id = next(iter(group_ids), None)
        elif line.group_id is None:
            line.refusal = f"the table has several people named {line.name}; give this row an id"
        groups[line.group_id].append(line)
    return list(groups.values())


def _unify_spelling(lines: list[Line]) -> None:
    try:
        name = names.clean_person_name(lines[0].name)
    except InputError as error:
        _refuse(lines, str(error))
        return
    for line in lines:
        line.name = name


def _exported(line: Line) -> bool:
    with suppress(InputError):
        return bool(line.photo and portraits.read(line.photo))
    return False


def _agree(own: list[Line], reader: TermsReader) -> None:
    """One person's rows stand or fall together: nobody is listed on terms that are in doubt."""
    agreed: dict[str, Any] = {}
    places: dict[str, str] = {}
    doubts = []
    for line in own:
        try:
            terms = _terms(line.row, reader)
        except InputError as error:
            line.refusal = str(error)
            doubts.append(f"this person's {line.row.place} must be corrected first")
            continue
        for key, value in terms.items():
            first, this = format_term(key, agreed.setdefault(key, value)), format_term(key, value)
            rows = f"{places.setdefault(key, line.row.place)} and {line.row.place}"
            if names.fold(first) != names.fold(this):
                what = "expiry" if key == "expires" else key
                doubts.append(f"{rows} disagree about this person's {what}: '{first}' and '{this}'")
    if doubts:
        _refuse(own, doubts[0])
    for line in own:
        line.terms = cast(Terms, agreed)


def _terms(row: Row, reader: TermsReader) -> Terms:
    if row.fault:
        raise InputError(row.fault)
    # Spreadsheets and databases write a plain date as its midnight.
    expires = re.sub(r"[ T](00?:00(:00(\.0+)?)?|12:00(:00)? AM)$", "", row.cells["expiry"])
    list_name, reason = row.cells["list"] or None, row.cells["reason"] or None
    return reader.read(list_name, reason, expires or None, get_date_order(row))


def _refuse_shared_photos(lines: list[Line]) -> None:
    sharing = defaultdict(list)
    for line in lines:
        if line.photo and line.name:
            sharing[line.photo.resolve()].append(line)
    for first, *rest in sharing.values():
        if other := next(
            (line for line in rest if (line.name, line.group_id) != (first.name, first.group_id)),
            None,
        ):
            rows = f"{first.row.place} and {other.row.place}"
            _refuse([first, *rest], f"{rows} give this photo to {first.name} and to {other.name}")


def _refuse(lines: Iterable[Line], reason: str) -> None:
    for line in lines:
        line.refusal = line.refusal or reason
