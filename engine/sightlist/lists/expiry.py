"""Expiry dates as people write them. One that can be read in two ways is refused."""

import re
from datetime import UTC, date, datetime, time, tzinfo

from dateutil import parser, tz

from sightlist.errors import InputError
from sightlist.lists import DateOrder

_NEVER = re.compile(
    r"never|none|no ?expiry|indefinite(ly)?|permanent|unlimited|n/a|[-\u2013\u2014]"
)
_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})(?![\d:])\.?")
_SPELT = re.compile(r"(?<!\d)(\d{4})(?:(\d\d)(\d\d)(?!\d)|[年년] ?(\d\d?)[月월] ?(\d\d?)[日일])")
_SPREADSHEETS = re.compile(r"^(\d\d?)-([a-z]{3,9})-(\d\d)\b")
_WITH_MONTH_NAME = re.compile(r"\d\d?\W+(de )?[^\W\d]{3,}\W+(de )?(19|20)\d\d\b.{0,3}")
_MAX_DATE_LENGTH = 50
_FAR = 9999  # the year that other systems give for "never"


def expiry(value: date | str, order: DateOrder | None = None) -> datetime | None:
    """In UTC, or None for never. A date lasts to the end of that local day."""
    try:
        when = _parse(value, order) if isinstance(value, str) else value
        if when is None or when.year == _FAR:
            return None
        if when.year < 1971:
            raise ValueError
        moment = when if isinstance(when, datetime) else datetime.combine(when, time.max)
        return moment.astimezone(UTC)
    except (ValueError, ArithmeticError, OSError):
        how = f" in the order {order}" if order else ""
        raise InputError(
            f"the expiry '{value}' is not a whole date{how}; write it like 2030-12-31, or 'never'"
        ) from None


def is_never(text: str) -> bool:
    return bool(_NEVER.fullmatch(" ".join(text.lower().split())))


def is_date(text: str) -> bool:
    """Whether `text` is a date in any field order, or has the form of one in another language."""
    if len(text) > _MAX_DATE_LENGTH:
        return False
    if _WITH_MONTH_NAME.fullmatch(text):
        return True
    try:
        return _parse(text, None) is not None
    except InputError:  # valid in several orders
        return True
    except (ValueError, ArithmeticError):
        return False


def written(expires: datetime) -> str:
    """What `expiry` reads back: a date if it is the end of a local day."""
    local = expires.astimezone()
    return local.date().isoformat() if local.time() == time.max else local.isoformat(" ")


def _parse(value: str, order: DateOrder | None) -> date | None:
    text = " ".join(value.lower().split())
    if is_never(text):
        return None
    text = _SPREADSHEETS.sub(r"\1 \2 20\3", text)
    text = _SPELT.sub(lambda match: "-".join(filter(None, match.groups())) + " ", text)
    if numbers := _NUMBERS.search(text):
        day = _day(value, (numbers[1], numbers[3], numbers[4]), numbers[2], order)
        text = f"{text[: numbers.start()]} {day} {text[numbers.end() :]}"
    elif not (re.search("[a-z]{3}", text) and re.search(r"\b\d{4}\b", text)):
        raise ValueError
    text = re.sub(r"(utc|gmt) ?(?=[-+]\d)", "", text)  # dateutil would turn the sign round
    # What the text leaves out comes from the default, so two defaults show what that is.
    one, other = (
        parser.parse(text.upper(), default=datetime.combine(*default), tzinfos=_zone)
        for default in ((date(2000, 1, 1), time(0)), (date(2004, 3, 2), time(1)))
    )
    if one.date() != other.date():
        raise ValueError
    return one if one == other else one.date()


def _day(
    value: str, numbers: tuple[str, str, str], separator: str, order: DateOrder | None
) -> date:
    orders: list[DateOrder] = [order] if order and len(numbers[0]) <= 2 else ["dmy", "mdy", "ymd"]
    readings = {key: day for key in orders if (day := _read_numbers(numbers, key))}
    if len(readings) > 1 and "ymd" in readings and separator in "/.":
        # With these separators a two-digit year rarely comes first. That reading is kept only if
        # it is the nearest future date, which makes it the likeliest expiry.
        today = datetime.now().astimezone().date()
        upcoming = [day for day in readings.values() if day >= today]
        if readings["ymd"] != min(upcoming, default=None):
            del readings["ymd"]
    days = set(readings.values())
    if len(days) > 1:
        raise InputError(
            f"the expiry '{value}' could be {' or '.join(map(str, sorted(days)))}; write the one "
            "that you mean, or give --date-order dmy, mdy or ymd"
        )
    if not days:
        raise ValueError
    return days.pop()


def _read_numbers(numbers: tuple[str, str, str], order: DateOrder) -> date | None:
    """Return None if `numbers` are not a valid date in `order`."""
    parts = dict(zip(order, numbers, strict=True))
    if len(parts["y"]) not in (2, 4) or len(parts["d"] + parts["m"]) > 4:
        return None
    year = int(parts["y"]) + (2000 if len(parts["y"]) == 2 else 0)
    try:
        return date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return None


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:  # CST and IST each mean several
        raise ValueError
    return None if offset is None else tz.tzoffset(None, offset)
