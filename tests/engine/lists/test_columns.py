"""Expiry, list and photo columns as users write them."""

from datetime import date

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel

from sightlist import InputError
from sightlist.lists.expiry import expiry
from sightlist.lists.importing import read_lines
from sightlist.lists.terms import TermsReader

EXPECTED_TERMS = {"expires": expiry(date(2031, 3, 4))}


@pytest.fixture
def read_csv_lines(tmp_path):
    def read(headings, cells, ignored_headings=()):
        (tmp_path / "a.csv").write_text(f"Name;Photo;{headings}\nAl;;{cells}")
        return read_lines(tmp_path / "a.csv", TermsReader([]), ignored_headings)

    return read


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *((heading, "2031-03-04") for heading in ("Banned until", "Valid Till", "Valid Thru")),
        *((heading, "4 March 2031") for heading in ("Ban Expiry", "Date expires", "ban_end_date")),
        ("Expiry (DD/MM/YYYY)", "04/03/2031"),
        ("Expiry date DD.MM.YY", "4.3.31"),
        ("Valid until [mm/dd/yyyy]", "03/04/2031"),
    ],
)
def test_expiry_heading_is_read(read_csv_lines, heading, cell):
    (line,) = read_csv_lines(heading, cell)
    assert (line.terms, line.refusal) == (EXPECTED_TERMS, None)


@pytest.mark.parametrize(
    ("headings", "cells", "unread_heading"),
    [
        ("Gültig bis", "04.03.2031", "Gültig bis"),
        ("Fin", "31 décembre 2030", "Fin"),
        ("Expiry;Review", ";2031-03-04", "Review"),
        ("Expiry;Banned until", "2031-03-04;2030-01-01", "Banned until"),
        ("Notice ends", "47911", "Notice ends"),
        ("Kept out until", "March 2031", "Kept out until"),
        ("Notes;", "x;2031-03-04", "number 4"),
    ],
)
def test_unread_date_column_stops_the_import(read_csv_lines, headings, cells, unread_heading):
    with pytest.raises(InputError, match=f"the column '{unread_heading}' holds dates"):
        read_csv_lines(headings, cells)
    assert read_csv_lines(headings, cells, [unread_heading.upper()])[0].refusal is None


def test_other_columns_do_not_stop_the_import(read_csv_lines):
    headings = "Date of birth;date_added;Phone;Postcode;Height;Assigned to"
    cells = "1990-01-01;2020-01-01;020 7946 0958;47892;1.80;Hall 2031"
    assert read_csv_lines(headings, cells)[0].terms == {}


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_workbook_with_serial_dates_and_numbered_photo_columns(tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["Name", "Photo 1", "Photo 2", "Photo #3", "Expiry"])
    book.active.append(["Al", "a.jpg", None, "b.jpg", to_excel(date(2031, 3, 4), epoch)])
    book.save(tmp_path / "a.xlsx")
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).touch()
    lines = read_lines(tmp_path / "a.xlsx", TermsReader([]))
    assert [(line.photo.name, line.terms) for line in lines] == [
        ("a.jpg", EXPECTED_TERMS),
        ("b.jpg", EXPECTED_TERMS),
    ]


def test_several_lists_are_refused_unless_a_list_has_that_name():
    reader = TermsReader(["Barred", "VIP", "Smith, Jones"])
    for text in ("Barred, VIP", "a|b", "barred/vip", "Barred\nVIP", "Barred and VIP", "a\uff0cb"):
        with pytest.raises(InputError, match="names several lists"):
            reader.read(text, None, None)
    for text in ("Smith, Jones", "R&D", "Barred/Other"):
        assert reader.read(text, None, None) == {"list": text}
    assert reader.read("barred.", None, None) == {"list": "Barred"}
