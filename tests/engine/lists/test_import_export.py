import shutil
import stat
from dataclasses import replace
from datetime import date

import cv2
import openpyxl
import pytest

from sightlist import InputError, Sightlist
from sightlist.lists.expiry import expiry
from sightlist.lists.importing import read_lines
from sightlist.lists.terms import TermsReader
from sightlist.workers import examiners

TERMS = {"list": "Staff", "reason": "one, two", "expires": expiry(date(2090, 2, 13))}


@pytest.fixture
def table(tmp_path, photos, faces):
    folder = shutil.copytree(photos, tmp_path / "My Photos")
    cv2.imwrite(str(folder / "Driver.jpg"), faces.driver)
    (folder / "broken.jpg").write_text("text")

    def write(text):
        (tmp_path / "list.csv").write_bytes(text.replace("~", "My Photos").encode())
        return tmp_path / "list.csv"

    return write


def lines(path):
    return read_lines(path, TermsReader([]))


@pytest.mark.parametrize(
    "text",
    [
        'name,photo,list,reason,expiry\nAl Ng,~/Grace.jpg,Staff,"one, two",2090-02-13',
        "\ufeffPeople\r\n\r\nFull Name;Image File;WATCHLIST;Notes;Valid until (optional)\r\n"
        ';;;;\r\n"Al\nNg";.\\my photos\\GRACE.JPG;Staff;"one,\r\ntwo";13.02.2090 00:00\r\n',
        "First name\tSurname\tPhoto\tList\tReason\tExpires\nAl\tNg\t~/Grace.jpg\tStaff\t\t\n"
        "AL \tng\t\tstaff\tone, two\t13 Feb 2090\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    first, *others = lines(table(text))
    assert (first.name, first.photo.name, first.terms) == ("Al Ng", "Grace.jpg", TERMS)
    assert all((line.name, line.refusal) == ("Al Ng", None) for line in (first, *others))


@pytest.mark.parametrize(
    ("rows", "refusals"),
    [
        ("A,~/Grace.jpg,,01/02/2090\nA,~/Eileen.jpg,,", ["'01/02/2090' could be", "row 2 must"]),
        ("A,~/Grace.jpg,x,\nA,~/Eileen.jpg,y,", ["row 2 and row 3 disagree"] * 2),
        ("A,~/Grace.jpg,,\nB,~/grace.jpg,,", ["give this photo to A and to B"] * 2),
        (",~/Grace.jpg,,\nA,~,,\nB,gone.jpg,,", ["no name", "not a file", "no file 'gone.jpg'"]),
        ("A,C:\\a.jpg,,\nB,https://x.example/b.jpg,,", ["table's folder", "web address"]),
        ("Ng, Al,~/Grace.jpg,x,2090-01-01", ["more cells"]),
        ('A,~/Grace.jpg,"Barred, VIP",\nB,~/Eileen.jpg,a;b,', ["names several lists"] * 2),
    ],
)
def test_a_doubtful_row_is_refused_with_the_reason(table, rows, refusals):
    found = lines(table(f"name,photo,list,expiry\n{rows}"))
    for line, refusal in zip(found, refusals, strict=True):
        assert refusal in line.refusal


def test_rows_that_share_a_commit_are_kept_or_refused_one_by_one(table, empty, monkeypatch):
    monkeypatch.setattr(examiners, "FILES_A_PROCESS", 1)
    rows = "A,~/Grace.jpg\nB,~/broken.jpg\nB,\nC,~/Eileen.jpg"
    results = empty.import_people(table(f"name,photo\n{rows}"))
    assert [row.status for row in results] == ["enrolled", "refused", "refused", "enrolled"]
    assert [person.name for person in empty.people()] == ["A", "C"]


def test_a_workbook_with_links_dates_merged_cells_and_sheets(table, tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["About this list"])
    first, second, hidden = map(book.create_sheet, ["One", "Two", "Old"])
    hidden.sheet_state = "hidden"
    for sheet in (first, second, hidden):
        sheet.append(["Name", "Photo", "List", "Reason", "Expiry", "Height"])
    first.append(["Al", "see photo", "Staff", "one, two", date(2090, 2, 13)])
    first.append([None, '=HYPERLINK("My Photos\\Eileen.jpg", "photo")'])
    first["B2"].hyperlink = "My%20Photos\\Grace.jpg"
    first.merge_cells("A2:A3")
    second.append([7, "My Photos/Driver.jpg", None, None, "=TODAY()+30"])
    second.append(["Bo", "#REF!"])
    hidden.append(["Cy", "My Photos/broken.jpg"])
    book.save(tmp_path / "list.xlsx")
    one, two, seven, bo = lines(tmp_path / "list.xlsx")
    assert [(line.name, line.photo.name, line.terms, line.refusal) for line in (one, two)] == [
        ("Al", "Grace.jpg", TERMS, None),
        ("Al", "Eileen.jpg", TERMS, None),
    ]
    assert (seven.name, seven.row.place) == ("7", "row 2 of 'Two'")
    assert "no saved result" in seven.refusal
    assert bo.refusal == "the photo is the error #REF!"
    assert all(text in caplog.text for text in ("'Old' is hidden", "'Sheet' has no", ": Height"))


def test_a_dry_run_says_what_a_real_one_does_and_a_second_adds_nothing(empty, table, tmp_path):
    def statuses(text, **options):
        path, before = table(f"name,photo,list\n{text}"), sorted(tmp_path.rglob("*"))
        rehearsed = empty.import_people(path, dry_run=True, **options)
        assert sorted(tmp_path.rglob("*")) == before
        results = empty.import_people(path, **options)
        assert [replace(row, person_id=None) for row in results] == [
            replace(row, person_id=None) for row in rehearsed
        ]
        return " ".join(row.status for row in rehearsed)

    rows = "G,,Staff\nG,~/Grace.jpg,\nG,~/Grace.jpg,\nB,~/broken.jpg,\nB,,x\nE,~/Eileen.jpg,"
    assert statuses(rows) == "unchanged enrolled unchanged refused refused enrolled"
    people = empty.people()
    assert statuses(rows) == "unchanged unchanged unchanged refused refused unchanged"
    assert empty.people() == people
    rows = "e,,STAFF\nG,~/Driver.jpg,"
    assert statuses(rows) == "refused refused"
    assert statuses(rows, on_conflict="update") == "updated refused"
    assert statuses(rows, on_conflict="add") == "unchanged enrolled"
    assert [(p.name, p.list) for p in empty.people()] == [("E", "Staff"), ("G", "Staff")]


def test_an_export_imports_as_the_same_list(empty, photos, carphone, tmp_path):
    empty.enroll(carphone, name='=cmd|"/a\\..", b', reason="-1; 'x'", expires="2090-02-13 10:00Z")
    empty.enroll(photos / "Grace.jpg", name="李" * 200, list="@vip", expires=date(2090, 2, 13))
    empty.enroll(photos / "Eileen.jpg", name="al")
    empty.enroll(photos / "Grace.jpg", name="al", on_conflict="add")
    (same_file,) = empty.enroll(photos / "Eileen.jpg", name="Bo")
    empty.edit(same_file.person_id, name="Al", expires="2020-01-01")
    empty.enroll(carphone, name="al", list="Staff", on_conflict="namesake")

    def state(sightlist):
        people = [replace(person, id=None, enrolled=None) for person in sightlist.people()]
        faces = [result.faces[0] for result in sightlist.identify(photos)]
        with sightlist.runtime.people.media() as media:
            return (
                people,
                [medium._replace(person_id=None) for medium in media],
                [(face.person, face.score) for face in faces],
            )

    with Sightlist(tmp_path / "other") as other:
        for path in (tmp_path / "a.csv", tmp_path / "b.xlsx"):
            assert empty.export_people(path).people == 5
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            assert {row.status for row in other.import_people(path)} == {"enrolled", "expired"}
            assert state(other) == state(empty)
            assert {row.status for row in empty.import_people(path)} == {"unchanged"}
            other.remove(*(person.id for person in other.people()))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("list.csv", "list.csv already exists"),
        ("x.csv", "x-photos already exists"),
        ("y.pdf", "must end in"),
        ("gone/y.csv", "Cannot write"),
    ],
)
def test_an_export_overwrites_nothing(listed, tmp_path, name, message):
    (tmp_path / "list.csv").touch()
    (tmp_path / "x-photos").mkdir()
    with pytest.raises(InputError, match=message):
        listed.export_people(tmp_path / name)
    assert len(list(tmp_path.rglob("*"))) == 2


def test_the_commands(cli, table):
    path = table("name,photo,expiry\nG,~/Grace.jpg,01/02/2090\nE,gone.jpg,")
    good, _ = cli("people", "import", path, "--date-order", "dmy", "--json", code=1).json
    assert (good["row"], good["status"]) == (2, "enrolled")
    assert "list.csv, row 3: no file 'gone.jpg'" in cli.err
    cli("people", "edit", "--id", good["person_id"], "--name", "Grace", "--list", "Staff")
    assert cli.out.splitlines()[1].split()[:3] == ["Grace", "1", "Staff"]
    assert "2090-02-01 23:59:59" in cli.out
    assert "Nobody on the list is named 'G'" in cli("hits", "--person", "G", code=1).err


def test_people_who_share_a_surname_or_a_whole_name_are_not_merged(empty, photos, tmp_path):
    rows = [("Hopper", "Grace", 1, "Grace"), ("Hopper", "Eileen", 2, "Eileen")]
    for change, statuses in (("Grace", ["enrolled"] * 2), ("Eileen", ["unchanged", "enrolled"])):
        lines = [f"{a},{b.replace('Eileen', change)},{c},{photos / d}.jpg" for a, b, c, d in rows]
        (tmp_path / "a.csv").write_text("\n".join(["Name,First name,ID,Photo", *lines]))
        assert [row.status for row in empty.import_people(tmp_path / "a.csv")] == statuses
    assert [person.name for person in empty.people()] == ["Eileen Hopper", *["Grace Hopper"] * 2]
