"""The headings that `people import` reads, and the check for expiry dates that it would miss."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import DateOrder
from sightlist.lists.expiry import is_date, is_never
from sightlist.tables.rows import Columns, Row

_PHOTOS = ("photo", "photograph", "image", "img", "picture", "pic", "portrait", "face", "foto")
_FILES = ("path", "file", "file name", "file path", "location", "link", "url", "name")
_ENDS = ("expiry", "expires", "expire", "expiration", "expiring", "end", "ends")
_UNTIL = ("until", "till", "til", "thru", "through")
_LISTING_STATES = ("valid", "banned", "barred", "listed", "excluded", "suspended", "active")
_LISTING_NOUNS = ("ban", "bar", "listing", "exclusion", "suspension", "trespass", "access")
_FIRST_NAMES = ("first name", "given name", "forename")
_HOLDERS = ("person", "subject", "employee", "staff", "member", "customer", "badge", "student")
_NON_EXPIRY_HEADING = re.compile(
    r"\b(birth\w*|born|d\.?o\.?b|added|created|start\w*|from|since|incident|issued?|enroll?ed|"
    r"hired?|joined|updated|modified|taken|seen)\b"
)
_EXPIRY_WORD = re.compile(rf"\b(expir\w*|ends?|to|{'|'.join(_UNTIL)})\b")
_YEAR_OR_SERIAL_DATE = re.compile(r"\b(20\d\d|[4-7]\d{4})\b")
_DATE_FORMAT = re.compile(r"\b(dd?|mm?|yy|yyyy)([-/. ])(dd?|mm?)\2(dd?|yy|yyyy)\b")
_DATE_ORDERS: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
_MAX_SAMPLED_CELLS = 100

COLUMNS = Columns(
    {
        "name": (
            *("name", "full name", "person", "person name", "names", "display name", "subject"),
            *("subject name", *_FIRST_NAMES),
        ),
        "first name": _FIRST_NAMES,
        "id": ("id", *(f"{word} {more}" for word in _HOLDERS for more in ("id", "number", "no"))),
        "sightlist id": ("sightlist id",),
        "surname": ("surname", "last name", "family name"),
        "photo": (
            *(f"{word} {more}" for word in _PHOTOS for more in ("", "s", *_FILES)),
            *_FILES[:4],
        ),
        "list": ("list", "list name", "watchlist", "watchlist name", "lists", "group", "category"),
        "reason": (
            *("reason", "reasons", "reason for listing", "why"),
            *("note", "notes", "comment", "comments", "remark", "remarks", "description"),
        ),
        "expiry": (
            *(f"{word} {more}" for word in _ENDS for more in ("", "date", "on", "at", "time")),
            *("date of expiry", "date of expiration", "exp date", "exp"),
            *(f"date {word}" for word in _ENDS),
            *(f"{state} {word}" for state in _LISTING_STATES for word in (*_UNTIL, "to")),
            *(
                f"{noun} {word} {more}"
                for noun in _LISTING_NOUNS
                for word in (*_ENDS, *_UNTIL)
                for more in ("", "date")
            ),
            *_UNTIL,
        ),
    },
    required=("name", "photo"),
    repeatable=("photo",),
    dates=("expiry",),
)


def get_date_order(row: Row) -> DateOrder | None:
    """Return the order that the expiry heading states, as in `Expiry (DD/MM/YYYY)`."""
    if match := _DATE_FORMAT.search(names.fold(row.headings.get("expiry", ""))):
        return _DATE_ORDERS.get(match[1][0] + match[3][0] + match[4][0])
    return None


def require_no_unread_dates(
    path: Path, rows: Sequence[Row], ignored_headings: Collection[str]
) -> None:
    """Raise `InputError` if an unread column may hold expiries, which would import as `never`."""
    ignored = set(map(names.fold, ignored_headings))
    sheets_with_expiry = {row.sheet for row in rows if row.cells["expiry"]}
    cells_by_column = defaultdict(list)
    for row in rows:
        for heading, text in row.unread_cells.items():
            cells_by_column[row.sheet, heading].append(text)
    for (sheet, heading), cells in cells_by_column.items():
        folded = names.fold(heading).replace("_", " ")
        if names.fold(heading) in ignored:
            continue
        if sheet in sheets_with_expiry and not COLUMNS.is_heading_of("expiry", heading):
            continue
        if _NON_EXPIRY_HEADING.search(folded) and not _EXPIRY_WORD.search(folded):
            continue
        sample = [text for text in cells if not is_never(text)][:_MAX_SAMPLED_CELLS]
        dates = list(filter(is_date, sample))
        if not dates and set(_EXPIRY_WORD.findall(folded)) - {"to"}:
            dates = list(filter(_YEAR_OR_SERIAL_DATE.search, sample))
        if dates and (2 * len(dates) >= len(sample) or _EXPIRY_WORD.search(folded)):
            raise InputError(
                f"{path}: the column '{heading}' holds dates, such as '{dates[0]}', but is not "
                "read, so nothing was imported. If they are expiries, make it the only column "
                f"headed 'expiry'. Otherwise give --ignore-column '{heading}'."
            )
