"""A table in either format, chosen by the file's extension."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sightlist.errors import InputError
from sightlist.tables.delimited import read_csv, write_csv
from sightlist.tables.formulas import unguarded
from sightlist.tables.rows import Columns, Row

log = logging.getLogger(__name__)

MAX_BYTES = 50_000_000
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers")


def read_table(path: Path, columns: Columns) -> list[Row]:
    """The rows of every sheet. Columns that are not read are named in a warning."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{path}: save it as XLSX or as 'CSV UTF-8'.")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a table has at most {MAX_BYTES // 10**6} MB. Split it.")
    if suffix in (".xlsx", ".xlsm"):
        from sightlist.tables.workbooks import read_xlsx

        tables = list(read_xlsx(path, columns))
    else:
        tables = [read_csv(path, columns)]
    if unused := dict.fromkeys(text for header, _ in tables for text in header.unused):
        log.warning("%s: these columns are not read: %s.", path, ", ".join(unused))
    return [
        replace(row, cells={column: unguarded(text) for column, text in row.cells.items()})
        for _, rows in tables
        for row in rows
    ]


def writer_for(path: Path) -> Callable[[Path, Iterable[Sequence[object]]], None]:
    if path.suffix.lower() == ".csv":
        return write_csv
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path}: the name must end in .csv or .xlsx.")
    from sightlist.tables.workbooks import write_xlsx

    return write_xlsx
