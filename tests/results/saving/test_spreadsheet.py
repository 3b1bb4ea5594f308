"""CSV that reads back exactly, and in which no name is a formula."""

import csv
import io

import numpy as np
import pytest

from svmdsl.report.spreadsheet import csv_text


def read_back(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_cells_read_back():
    row = [0.1 + 0.2, np.float64(-1e-300), -3, None, 'a,"b"', "c\rd\ne"]
    headings, cells = read_back(csv_text(list("uvwxyz"), [row]))
    assert headings == list("uvwxyz")
    assert [float(cell) for cell in cells[:3]] == row[:3]
    assert cells[3:] == ["", *row[4:]]


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_formula_stays_text(name):
    assert read_back(csv_text([name], [[name]])) == [[f"'{name}"]] * 2


@pytest.mark.parametrize("name", ["-1", "+1", "-2.5e-3", "+", "-", "<=50K", "a=b"])
def test_a_number_or_a_bare_sign_stays_as_it_is(name):
    assert csv_text(["h"], [[name]]) == f"h\n{name}\n"
