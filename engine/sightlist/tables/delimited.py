"""CSV files, with any usual separator."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from sightlist.errors import InputError
from sightlist.tables.formulas import guarded
from sightlist.tables.rows import TITLE_ROWS, Columns, Header, Row

_DELIMITERS = ",;\t|"
_HEADER_LINES = 9  # headings may be wrapped


def text_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8 ('CSV UTF-8').") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_csv(path: Path, columns: Columns) -> tuple[Header, list[Row]]:
    """A row's number is that of its first line."""
    lines, rows = list(text_lines(path)), []
    try:
        start, delimiter, header = _header(path, lines, columns)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        end = start
        for cells in reader:
            first, end = end, start + reader.line_num
            if any("\n" in cell for cell in cells) and not _well_quoted(
                lines[first:end], delimiter
            ):
                raise InputError(
                    f"{path}, line {first + 1}: a cell spans lines. Is a closing quote missing?"
                )
            picked, fault = header.pick(cells), None
            if "".join(cells[len(header.headings) :]).strip():
                fault = f"more cells than the header has. Quote any with '{delimiter}' in it"
            if fault or not header.is_filler(picked):
                rows.append(
                    Row(
                        first + 1,
                        picked,
                        fault=fault,
                        headings=header.headings_by_column,
                        unread_cells={} if fault else header.pick_unread(cells),
                    )
                )
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error}).") from None
    return header, rows


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """No text becomes a formula. Numbers stay numbers, and None is an empty cell."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in row)


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """With the byte-order mark that tells Excel it is UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_rows(file, rows)


def _header(path: Path, lines: list[str], columns: Columns) -> tuple[int, str, Header]:
    """The number of lines up to the header's end, the separator, and the header."""
    for index in range(min(len(lines), TITLE_ROWS)):
        for delimiter in _DELIMITERS:
            ahead = lines[index : index + _HEADER_LINES]
            reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True)
            header = columns.header(next(reader), f"{path}, line {index + 1}")
            used = ahead[: reader.line_num]
            if header and (len(used) == 1 or _well_quoted(used, delimiter)):
                return index + len(used), delimiter, header
    raise InputError(
        f"{path}: no header line with {columns}, separated by commas, semicolons or tabs, in UTF-8."
    )


def _well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
