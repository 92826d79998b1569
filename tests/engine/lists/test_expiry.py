import time
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import InputError
from sightlist.lists.expiry import expiry, written


@pytest.fixture(autouse=True, scope="module")
def _west_of_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        *("2031-02-13", "2031/2/13", "20310213", "13/02/2031", "2/13/2031", "13. 2. 2031"),
        *("13 Feb 2031", "Thursday, February 13th, 2031", "13-Feb-31", "2031年2月13日"),
    ],
)
def test_a_date_lasts_to_the_end_of_the_local_day(text):
    assert expiry(text) == datetime(2031, 2, 14, 4, 59, 59, 999999, UTC)
    assert written(expiry(text)) == "2031-02-13"


@pytest.mark.parametrize(
    "text", ["2031-02-13 7:30", "2031-02-13T12:30:00Z", "13 Feb 2031 2:30 pm UTC+2"]
)
def test_a_time_is_local_unless_it_has_an_offset(text):
    assert expiry(text) == datetime(2031, 2, 13, 12, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["Never", "n/a", "31/12/9999"])
def test_ways_to_say_never(text):
    assert expiry(text) is None


@pytest.mark.parametrize(
    "text",
    ["", "soon", "2031", "Feb 2031", "13 Feb", "47892", "2031-02-30", "2031-02-13 10:00 CST"],
)
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(InputError, match="not a whole date"):
        expiry(text)


def test_two_digit_year_with_one_valid_reading():
    assert written(expiry("12/31/30")) == "2030-12-31"


@pytest.mark.parametrize("separator", "/.")
def test_year_first_reading_is_ambiguous_if_it_is_the_nearest_future_date(separator, monkeypatch):
    class FrozenDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2027, 1, 8, tzinfo=tz)

    monkeypatch.setattr("sightlist.lists.expiry.datetime", FrozenDatetime)
    with pytest.raises(InputError, match=r"could be 2030-12-31 or 2031-12-30.*--date-order"):
        expiry("30/12/31".replace("/", separator))
    with pytest.raises(InputError, match="could be 2025-12-30 or 2030-12-25"):
        expiry("30/12/25".replace("/", separator))
    assert written(expiry("30/12/31", "ymd")) == "2030-12-31"
    assert written(expiry("15/06/30".replace("/", separator))) == "2030-06-15"
    assert written(expiry("31/12/30".replace("/", separator))) == "2030-12-31"


def test_an_ambiguous_date_needs_its_order_and_must_keep_to_it():
    with pytest.raises(InputError, match=r"could be 2031-01-02 or 2031-02-01.*--date-order"):
        expiry("01/02/2031")
    with pytest.raises(InputError, match="in the order dmy"):
        expiry("12/31/2031", "dmy")


@given(
    st.dates(date(2000, 1, 1), date(2099, 12, 31)),
    st.sampled_from(["dmy", "mdy", "ymd"]),
    st.sampled_from("/.-"),
    st.sampled_from("yY"),
)
def test_a_date_is_read_rightly_or_not_at_all(day, order, separator, year):
    text = day.strftime(separator.join(f"%{letter}" for letter in order.replace("y", year)))
    assert expiry(text, order) == expiry(day)
    if order == "ymd" and year == "y" and separator != "-":
        return  # without an order, a two-digit year is preferably the last field
    try:
        unaided = expiry(text)
    except InputError:
        return
    assert unaided == expiry(day)


@given(st.timedeltas(timedelta(0), timedelta(20_000)))
def test_what_is_written_reads_back(later):
    moment = datetime(2020, 1, 1, tzinfo=UTC) + later
    assert expiry(written(moment)) == moment
