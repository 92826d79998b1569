from sightlist.cli.output import show_table


def test_a_table_lines_up_wide_letters_and_cells_of_several_lines(capsys):
    show_table(("Name", "Files", "Hits"), [("山田太郎", "a.jpg\n[b].jpg", 2), ("\x1b", "", 10)])
    assert capsys.readouterr().out.splitlines() == [
        "Name      Files    Hits",
        "山田太郎  a.jpg    2",
        "          [b].jpg",
        "\\x1b               10",
    ]
