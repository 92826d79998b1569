"""Find a table's header under any title, and name the cells of the rows below it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sightlist import names
from sightlist.errors import InputError

TITLE_ROWS = 200
"""The header is looked for in so many rows."""
_IGNORED_IN_HEADING = re.compile(r"(?<=.)[(\[].*|\b[dmy]{1,4}([-/. ][dmy]{1,4}){2}\b|[\W_]")


@dataclass(frozen=True)
class Row:
    number: int
    """As the spreadsheet or editor shows it."""
    cells: dict[str, str]
    """By column. One that the table lacks is empty."""
    sheet: str | None = None
    links: dict[str, str] = field(default_factory=dict)
    fault: str | None = None
    """Why its cells cannot be trusted."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """The heading of each column that the table has, as it is written."""
    unread_cells: dict[str, str] = field(default_factory=dict)
    """The non-empty cells of the other columns, by heading."""

    def get_repeated_columns(self, column: str) -> list[str]:
        """Return the keys of `cells` for a column in `Columns.repeatable`."""
        return [key for key in self.cells if key.partition("#")[0] == column]

    @property
    def place(self) -> str:
        return place(self.number, self.sheet)


@dataclass(frozen=True)
class Header:
    headings: Sequence[str]
    places: dict[str, int | None]

    @property
    def unused(self) -> list[str]:
        taken = self.places.values()
        return [text for i, text in enumerate(self.headings) if text.strip() and i not in taken]

    def pick(self, cells: Sequence[str]) -> dict[str, str]:
        return {
            column: cells[i].strip() if i is not None and i < len(cells) else ""
            for column, i in self.places.items()
        }

    @cached_property
    def headings_by_column(self) -> dict[str, str]:
        return {column: text for column, text in self.pick(self.headings).items() if text}

    def pick_unread(self, cells: Sequence[str]) -> dict[str, str]:
        """Return the non-empty cells that `pick` omits. A column without a heading is numbered."""
        read_indexes = self.places.values()
        return {
            " ".join("".join(self.headings[i : i + 1]).split()) or f"number {i + 1}": text.strip()
            for i, text in enumerate(cells)
            if i not in read_indexes and text.strip()
        }

    def is_filler(self, picked: Mapping[str, str]) -> bool:
        """An empty row, or the header again."""
        own = self.pick(self.headings)
        return not any(picked.values()) or all(_key(picked[c]) == _key(own[c]) for c in own)


@dataclass(frozen=True)
class Columns:
    headings: Mapping[str, Sequence[str]]
    """Each column's possible headings, best first. Case and punctuation do not count."""
    required: Collection[str]
    repeatable: Collection[str] = ()
    """Columns that may occur several times, as `Photo 1` and `Photo 2`: `photo`, `photo#2`."""
    dates: Collection[str] = ()
    """Columns in which a workbook's plain number is a serial date."""

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        return {column: list(map(_key, texts)) for column, texts in self.headings.items()}

    def is_heading_of(self, column: str, heading: str) -> bool:
        return _key(heading) in self._keys[column]

    def header(self, cells: Sequence[str], where: str) -> Header | None:
        """None if this row is not the header."""
        keys = [_key(cell) for cell in cells]
        indexes_by_column = {column: self._find_indexes(column, keys) for column in self.headings}
        if not all(indexes_by_column[column] for column in self.required):
            return None
        places: dict[str, int | None] = {}
        for column, indexes in indexes_by_column.items():
            if len(indexes) > 1 and column not in self.repeatable:
                raise InputError(f"{where}: two columns are named {column}.")
            places[column] = next(iter(indexes), None)
            places |= {f"{column}#{number}": index for number, index in enumerate(indexes[1:], 2)}
        return Header(cells, places)

    def _find_indexes(self, column: str, keys: Sequence[str]) -> list[int]:
        """Return the indexes in `keys` of the column's most preferred heading."""
        if column in self.repeatable:
            keys = [re.sub(r"\d", "", key) for key in keys]
        present_keys = set(keys)
        best_key = next((key for key in self._keys[column] if key in present_keys), None)
        return [index for index, key in enumerate(keys) if key == best_key]

    def __str__(self) -> str:
        return f"the columns {' and '.join(self.required)}"


def place(number: int, sheet: str | None) -> str:
    return f"row {number}" if sheet is None else f"row {number} of '{sheet}'"


def _key(heading: str) -> str:
    """Without a remark in brackets, as in `Expiry (optional)`, or a format, as in `DD/MM/YYYY`."""
    return _IGNORED_IN_HEADING.sub("", names.fold(heading))
