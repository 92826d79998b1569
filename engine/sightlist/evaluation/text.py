"""The text files that hold labels: lists in a fixed format, and tables as people save them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sightlist import names
from sightlist.errors import InputError
from sightlist.tables.delimited import read_csv, text_lines
from sightlist.tables.rows import Columns


def records[Record](
    path: Path, parse: Callable[[list[str]], Record], form: str
) -> Iterator[Record]:
    """Each line's fields, parsed. A line that `parse` fails on is said not to be `form`."""
    for number, line in enumerate(text_lines(path), 1):
        if line.strip(", \t\r\n"):
            try:
                yield parse(line.split("," if "," in line else None))
            except (ValueError, LookupError):
                got = line.strip()[:80]
                raise InputError(f"{path}, line {number}: expected {form}; got '{got}'.") from None


def table(path: Path, *columns: str) -> Iterator[tuple[str, list[str]]]:
    """For each row under the header, its place for messages, and its cells in these columns."""
    _, rows = read_csv(path, Columns({column: [column] for column in columns}, columns))
    for row in rows:
        where = f"{path}, line {row.number}"
        if row.fault:
            raise InputError(f"{where}: {row.fault}.")
        yield where, list(row.cells.values())


def folded(text: str) -> str:
    """Without what typing or a spreadsheet changes: letter case, spacing, a number's zeros."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", names.fold(text))
