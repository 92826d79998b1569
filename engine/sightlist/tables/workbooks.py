"""XLSX files. Nothing in them is run or fetched."""

import logging
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import from_excel

from sightlist.errors import InputError
from sightlist.tables.formulas import guarded
from sightlist.tables.rows import TITLE_ROWS, Columns, Header, Row, place

log = logging.getLogger(__name__)

MAX_UNPACKED = 50_000_000
_MAX_SPANNED = 200_000  # openpyxl makes an object for each cell of a merged or linked range
_MAX_COLUMNS = 256
_SPAN = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref\s*=\s*["']([^"']*)""")
_SERIAL_DATE = re.compile(r"[0-9]{5}(\.[0-9]+)?")  # 1927 to 2173; a year has 4 digits
_LINK = re.compile(r'=\s*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,;)]', re.I)


@dataclass(frozen=True)
class _Cell:
    text: str = ""
    link: str = ""
    fault: str = ""


def read_xlsx(path: Path, columns: Columns) -> Iterator[tuple[Header, list[Row]]]:
    """Each visible sheet that has the columns. The others are passed over with a warning."""
    (sheets, epoch), passed = _sheets(path), []
    for title, grid in sheets.items():
        if grid is None:
            passed.append(f"'{title}' is hidden")
        elif table := _table(path, title if len(sheets) > 1 else None, grid, columns, epoch):
            yield table
        elif grid:
            passed.append(f"'{title}' has no header row with {columns}")
    if len(passed) == sum(grid != {} for grid in sheets.values()):
        raise InputError(f"{path}: {'; '.join(passed) or 'the workbook is empty'}.")
    for reason in passed:
        log.warning("%s: the sheet %s, and is passed over.", path, reason)


def write_xlsx(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text is typed as text, so it never becomes a formula."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: object) -> object:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        value = re.sub("[\ufffe\uffff]", "\ufffd", value)  # XML cannot hold them
        cell = WriteOnlyCell(sheet, guarded(value) if value.startswith("'") else value)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in rows:
        sheet.append([typed(value) for value in row])
    book.save(path)


def _table(
    path: Path,
    sheet: str | None,
    grid: dict[int, dict[int, _Cell]],
    columns: Columns,
    epoch: datetime,
) -> tuple[Header, list[Row]] | None:
    header, rows = None, []
    for count, (number, filled) in enumerate(sorted(grid.items())):
        cells = [filled.get(index, _Cell()) for index in range(max(filled) + 1)]
        texts = [cell.text for cell in cells]
        if header is None:
            if count < TITLE_ROWS:
                header = columns.header(texts, f"{path}, {place(number, sheet)}")
            continue
        links = {c: link for c, link in header.pick([c.link for c in cells]).items() if link}
        faults = [f"the {c} {f}" for c, f in header.pick([c.fault for c in cells]).items() if f]
        if faults or links or not header.is_filler(header.pick(texts)):
            picked = header.pick(texts)
            picked |= {key: _convert_serial_date(picked[key], epoch) for key in columns.dates}
            fault, unread_cells = next(iter(faults), None), header.pick_unread(texts)
            rows.append(
                Row(number, picked, sheet, links, fault, header.headings_by_column, unread_cells)
            )
    return (header, rows) if header else None


def _convert_serial_date(text: str, epoch: datetime) -> str:
    """Convert a day count from the workbook's `epoch`: a date cell that has lost its format."""
    return str(from_excel(float(text), epoch)) if _SERIAL_DATE.fullmatch(text) else text


def _sheets(path: Path) -> tuple[dict[str, dict[int, dict[int, _Cell]] | None], datetime]:
    """Each sheet's filled cells by row number and column index (None if hidden), and the epoch."""
    try:
        _check_size(path)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            book = openpyxl.load_workbook(path, keep_links=False)
            formulas = any(c.data_type == "f" for s in book.worksheets for c in _cells(s).values())
            values = openpyxl.load_workbook(path, data_only=True) if formulas else book
        return {
            sheet.title: _grid(sheet, values[sheet.title])
            if sheet.sheet_state == "visible"
            else None
            for sheet in book.worksheets
        }, book.epoch
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        reason = getattr(error, "strerror", None) or (
            "not an XLSX workbook, or one that is damaged or has a password."
        )
        raise InputError(f"{path}: {reason}") from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise InputError(
                f"{path}: it unpacks to more than {MAX_UNPACKED // 10**6} MB. Save it as CSV."
            )
        spanned = 0
        for part in archive.infolist():
            with archive.open(part) as file:
                content = file.read(part.file_size)  # whatever the stream would unpack to
            for span in _SPAN.findall(content):
                left, top, right, bottom = range_boundaries(span.decode())
                spanned += ((right or 16384) - (left or 1) + 1) * (
                    (bottom or 2**20) - (top or 1) + 1
                )
    if spanned > _MAX_SPANNED:
        raise InputError(
            f"{path}: more than {_MAX_SPANNED:,} cells are merged or linked. Save it as CSV."
        )


def _cells(sheet: Any) -> dict[tuple[int, int], Any]:
    """Only those in the file. `iter_rows` would make every cell up to the farthest."""
    cells: dict[tuple[int, int], Any] = sheet._cells
    return cells


def _grid(sheet: Any, values: Any) -> dict[int, dict[int, _Cell]]:
    grid: dict[int, dict[int, _Cell]] = defaultdict(dict)
    for (row, column), cell in _cells(sheet).items():
        if column <= _MAX_COLUMNS and (read := _cell(cell, values.cell(row, column))) != _Cell():
            grid[row][column - 1] = read
    for span in sheet.merged_cells.ranges:  # a cell merged downwards counts in each of its rows
        if top := grid.get(span.min_row, {}).get(span.min_col - 1):
            for row in range(span.min_row, span.max_row + 1):
                grid[row][span.min_col - 1] = top
    return grid


def _cell(cell: Any, computed: Any) -> _Cell:
    value = computed.value
    link = cell.hyperlink.target or "" if cell.hyperlink else ""
    if cell.data_type == "f":
        if match := _LINK.match(str(cell.value)):
            link = match[1].replace('""', '"')
        elif value is None and computed.data_type == "n":
            return _Cell(fault="is a formula with no saved result; open the file and save it again")
    if computed.data_type == "e":
        return _Cell(fault=f"is the error {value}")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _Cell("" if value is None else str(value).replace("_x000D_", "").strip(), link)
