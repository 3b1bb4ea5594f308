import zipfile
from datetime import date, time, timedelta

import openpyxl
import pytest

from svmdsl.errors import SvmError

HEADER = ["a", "b", "label"]
BODY = [[0.5, 1, "u"], [1.25, -2, "u"], [3, 1e-9, "v"], [4.5, 1234, "v"]]
ROWS = [HEADER, *BODY]
X = [row[:2] for row in BODY]


@pytest.fixture
def book(tmp_path):
    """Save sheets of rows. `change` is given the first sheet."""

    def book(rows=ROWS, change=None, **others):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for title, content in {"first": rows, **others}.items():
            sheet = made.create_sheet(title)
            for row in content:
                sheet.append(row)
        if change:
            change(made["first"])
        made.save(tmp_path / "book.data")
        return tmp_path / "book.data"

    return book


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        BODY,
        [["Trial; spring, 2020"], [], *ROWS],
        [[], [], *([None, None, *row] for row in ROWS)],
        [["Trial"], *([None, *row] for row in ROWS)],
        [HEADER, [], *BODY[:2], [], *BODY[2:], [" "]],
        [[f" {cell}\xa0" for cell in row] for row in ROWS],
        [[str(cell).replace(".", ",") for cell in row] for row in ROWS],
        [["a, in\nmm", 'b\t"x"', "label"], *BODY],
        [[None, *HEADER], *([k, *row] for k, row in enumerate(BODY))],
    ],
)
def test_a_sheet_as_people_save_it(load, book, rows):
    data = load(book(rows))
    assert data.arrays["X"].tolist() == X
    assert data.arrays["y"].tolist() == [-1, -1, 1, 1]


def test_a_cell_is_never_split(load, book):
    data = load(book([["width, mm"], ["1,5"], ["2,25"], ["3,5"]]), labels=None)
    assert data.arrays["X"].tolist() == [[1.5], [2.25], [3.5]]


def test_booleans(load, book):
    data = load(book([["a", "label"], [1, True], [2, False]]))
    assert data.arrays["y"].tolist() == [1, -1]


@pytest.mark.parametrize("when", [date(2020, 1, 2), time(12, 30), timedelta(days=2)])
def test_dates_and_times_are_refused_by_name(load, book, when):
    path = book([["day", *HEADER], *([when, *row] for row in BODY)])
    with pytest.raises(SvmError, match="--drop day"):
        load(path)
    assert load(path, drop="day").arrays["X"].tolist() == X


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "=1+1"])
@pytest.mark.parametrize("column", [0, 2])
def test_errors_and_formulas_with_no_value_are_missing(load, book, cell, column):
    path = book([*ROWS, [cell if k == column else v for k, v in enumerate(BODY[0])]])
    with pytest.raises(SvmError, match=f"row 5, column '{HEADER[column]}'"):
        load(path)
    data = load(path, drop_missing=True)
    assert data.arrays["X"].tolist() == X
    assert (f"{'ABC'[column]}6" in " ".join(data.notes)) == cell.startswith("#")


def test_a_label_merged_down_its_rows_and_a_merged_title(load, book):
    def merge(sheet):
        for cells in ("A1:C2", "C4:C5", "C6:C7"):
            sheet.merge_cells(cells)

    data = load(book([["Trial"], [], *ROWS], merge))
    assert data.arrays["y"].tolist() == [-1, -1, 1, 1]
    assert "2 merged cells" in " ".join(data.notes)


def test_hidden_rows_are_read_with_a_note(load, book):
    data = load(book(change=lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True)))
    assert data.arrays["X"].tolist() == X
    assert "hidden" in data.notes[0]


def test_the_only_sheet_with_a_table_is_taken(load, book):
    data = load(book([["About"], ["Source", "a survey"]], blank=[], table=ROWS))
    assert data.arrays["X"].tolist() == X
    assert "sheet 'table'" in data.describe()
    assert "'first', 'blank'" in data.notes[0]


def test_a_sheet_that_is_a_chart_is_passed_over(load, book):
    path = book(change=lambda sheet: sheet.parent.create_chartsheet("chart", 0))
    assert load(path).arrays["X"].tolist() == load(path, sheet=1).arrays["X"].tolist() == X


def test_a_hidden_sheet_is_read_only_by_name(load, book):
    other = [HEADER, [7, 8, "u"], [9, 9, "v"]]
    path = book(other, lambda sheet: setattr(sheet, "sheet_state", "hidden"), shown=ROWS)
    assert load(path).arrays["X"].tolist() == X
    assert load(path, sheet="first").arrays["X"].tolist() == [[7, 8], [9, 9]]


def test_two_tables_need_the_option(load, book):
    path = book([HEADER, *BODY[1:]], Second=ROWS)
    with pytest.raises(SvmError, match="'first', 'Second'\nhelp: .* --sheet"):
        load(path)
    for sheet in ("Second", "second", "2", 2):
        assert load(path, sheet=sheet).arrays["X"].tolist() == X
    with pytest.raises(SvmError, match="did you mean 'Second'"):
        load(path, sheet="Secnod")


@pytest.mark.parametrize("sheet", [None, 1])
def test_an_empty_workbook(load, book, sheet):
    with pytest.raises(SvmError, match="is empty"):
        load(book([]), sheet=sheet)


@pytest.mark.parametrize("cell", ["XFD1048576", "CZ900000"])
def test_a_far_cell_is_refused_before_the_sheet_is_loaded(load, book, cell):
    with pytest.raises(SvmError, match=f"reaches to {cell}"):
        load(book(change=lambda sheet: sheet.__setitem__(cell, 1)))


def test_a_far_cell_with_only_a_format_is_harmless(load, book):
    path = book(change=lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0.0"))
    assert load(path).arrays["X"].tolist() == X


def test_a_workbook_that_unpacks_past_the_limit(load, book, monkeypatch):
    monkeypatch.setattr("svmdsl.data.guards.FREE_BYTES", 10**6)
    with zipfile.ZipFile(path := book(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 10**7)
    with pytest.raises(SvmError, match="unpacks to over"):
        load(path)
