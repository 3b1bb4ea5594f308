import numpy as np
import pytest

from svmdsl.data import read
from svmdsl.errors import SvmError

CLEAN = "a,b,y\n1.5,-2,no\n0.25,1200,yes\n3,4.5,no\n-1,0,yes\n"
BODY = CLEAN.partition("\n")[2]
X = [[1.5, -2], [0.25, 1200], [3, 4.5], [-1, 0]]
Y = [-1, 1, -1, 1]

ROWS = [row.split(",") for row in BODY.split()]

SAVED = {
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "sep line, no header": "sep=,\r\n" + BODY,
    "comment as wide as the table": "# one, two, three\n" + CLEAN,
    "comments among the rows": CLEAN.replace("no\n", 'no\n# 5" long, 1,2,3\n#checked\n'),
    "comment, no header": "# made by hand\n" + BODY + "# end\n",
    "NumPy's header": "# a,b,y\n" + BODY,
    "NumPy's header, spaces": ("# a,b,y\n" + BODY).replace(",", " "),
    "R's write.table": '"a" "b" "y"\n'
    + "".join(f'"{3 * k + 2}" {a} {b} "{y}"\n' for k, (a, b, y) in enumerate(ROWS)),
    "R's write.table, tabs": "a\tb\ty\n"
    + "".join(f"{k}\t{a}\t{b}\t{y}\n" for k, (a, b, y) in enumerate(ROWS, 1)),
    "R's write.csv2": '"";"a";"b";"y"\n'
    + "".join(f'"{k}";{a};{b};"{y}"\n'.replace(".", ",") for k, (a, b, y) in enumerate(ROWS, 1)),
    "footnotes": CLEAN + "\nSource: a survey\n* estimated\n",
    "footnote as a spreadsheet saves it": CLEAN + ",,\nSource: a survey,,\n",
    "clean": CLEAN,
    "no header": BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + BODY,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("no\n", "no\r\n").replace("yes\n", "yes\r "),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("no\n", "no\n\n  \n"),
    "rows of separators": CLEAN + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": "a,b,y\n" + BODY.replace("\n", ",\n"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and one tab": "".join(f"{a}  {b}\t{y}\n" for a, b, y in ROWS),
    "spaces and one tab, header": "a b y\n" + "".join(f'{a} {b}\t"{y}"\n' for a, b, y in ROWS),
    "spaces and quotation marks": '"a, cm" "b" "y"\n' + BODY.replace(",", " "),
    "bars and decimal commas": CLEAN.replace(",", "|").replace(".", ","),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "title": "Trial 4\n\n" + CLEAN,
    "title as a spreadsheet saves it": "Trial 4,,\n,,\n" + CLEAN,
    "comment": "# made by hand, twice\n" + CLEAN,
    "header in capitals": "A,B,Y\n" + BODY,
    "typographic minus": CLEAN.replace("-", "−"),
    "pandas index": ",a,b,y\n" + "".join(f"{k},{r}\n" for k, r in enumerate(BODY.split())),
    "pandas default names": ",0,1,2\n" + "".join(f"{k},{r}\n" for k, r in enumerate(BODY.split())),
    "id column": "ID,a,b,y\n" + "".join(f"p{k},{r}\n" for k, r in enumerate(BODY.split())),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, save, text):
    data = load(save(text))
    assert data.arrays["X"].tolist() == X
    assert data.arrays["y"].tolist() == Y
    assert data.rows.tolist() == [1, 2, 3, 4]
    assert data.schema.classes == ("no", "yes")


LONG = "a,b,y\n" + BODY * 100
REFUSED = {
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header only": ("a,b,y\n", "no rows"),
    "one column": ("y\n1\n0\n1\n", "no columns left"),
    "one class": (CLEAN.replace("yes", "no"), "only one class, 'no'"),
    "missing": (
        CLEAN.replace("4.5", "?"),
        r"(?s)1 value missing.*row 3, column 'b'.*--drop-missing",
    ),
    "infinite": (CLEAN.replace("4.5", "inf"), "row 3, column 'b'"),
    "stray word": (CLEAN.replace("4.5", "high"), "row 3, column 'b': 'high' is not a number"),
    "stray word in a first row": (BODY.replace("1.5", "x"), "--no-header"),
    "thousands": (CLEAN.replace("1200", '"1,200"'), "'1,200' is not a number"),
    "thousands points": ("a;b;y\n0,5;1.200;0\n1,5;3.400;1\n", "'1.200' is not a number"),
    "comma of either kind": ("a\ty\n1,200\t0\n3,400\t1\n", "'1,200' is not a number"),
    "percentages": ("a,y\n5%,0\n5%,1\n7%,1\n", "'5%' is not a number"),
    "dates": ("a,y\n2020-01-02,0\n2020-01-02,1\n", "'2020-01-02' is not a number"),
    "dates with months": ("a,y\n2-Mar-20,0\n2-Mar-20,1\n", "'2-Mar-20' is not a number"),
    "stray word among labels": ("a,y\n1,0\n2,1\n3,x\n4,1\n", "just one row of 'x'"),
    "free text": ("a,y\nab,0\ncd,1\nef,0\ngh,1\n", "(?s)free text.*--drop a"),
    "short header": ("a,b\n" + BODY, "line 1 has 2 fields, but the other rows have 3"),
    "long header": ("a,b,c,y\n" + BODY, "line 1 has 4 fields, but the other rows have 3"),
    "short row": (CLEAN.replace("3,4.5", "3"), "line 4 has 2 fields"),
    "late short row": (LONG + "1,no\n", "line 402 has 2 fields"),
    "long last row": (CLEAN + "1,2,no,3\n", "line 6 has 4 fields"),
    "footnote that the separator splits": (CLEAN + "Source: Li, 2020\n", "line 6 has 2 fields"),
    "footnote as wide as the table": (
        "a,y\n1,0\n2,1\nSource: Li, 2020\n",
        "row 3 has 'Source: Li'",
    ),
    "footnote under spaces": ("c y\nu no\nu yes\nv no\nSource: us\n", "row 4 has 'Source:'"),
    "late long row": (LONG + "1,2,3,no\n", "line 402 has 4 fields"),
    "open quote": (LONG + '1,2,"no\n1,2,no\n', "quotation mark"),
    "numbers for names": ("0,1,2\n0.5,1.5,0\n2.5,3.5,1\n", "--header"),
    "trailing minus in a label": ("a,y\n5,1\n6,1-\n", "write it as -1"),
    "totals with no name": (CLEAN + "3.75,1202.5,\n", "adds up the rows"),
    "totals in the label column": (CLEAN + "9,9,Total\n", "row 5 has 'Total'"),
    "totals above a footnote": (CLEAN + "Mean,300,\nSource: us,,\n", "row 5 has 'Mean'"),
    "units": ("a,b,y\ncm,kg,\n" + BODY, "line 2 looks like units or a second header"),
    "Orange": ("a\ty\nd\td\n\tclass\nu\tno\nv\tyes\n", "line 2 is a second header"),
    "Orange, no roles": ("a\ty\nd\td\n\t\nu\tno\nv\tyes\n", "line 2 is a second header"),
    "thousands spaces": ("a\ty\n1 200\t0\n3 400\t1\n", "'1 200' is not a number"),
    "two files joined": (CLEAN + CLEAN, "row 5, column 'a': 'a' is not a number"),
    "two headers": ("Size,,Result\n" + CLEAN, "delete line 1 or line 2"),
    "remark among the rows": (CLEAN + "Second batch\n" + BODY, "line 6 has 1 field"),
    "error cell is no comment": (CLEAN.replace("0.25", "#DIV/0!"), "'#DIV/0!' is not a number"),
    "narrow cell is no comment": (CLEAN.replace("0.25", "####"), "'####' is not a number"),
    "stray word, label not named": (
        CLEAN.replace(",y\n", ",kind\n").replace("4.5", "high"),
        "row 3, column 'b': 'high'",
    ),
    "late NUL": (LONG + "1\x002,2,no\n", "line 402 has a NUL"),
    "totals": ("id,a,y\n1,2,0\n2,3,1\nTotal,5,1\n", "summary"),
    "letter case of a class": (CLEAN + "1,1,Yes\n", "both 'Yes' and 'yes'"),
    "same name twice": ("a,a,y\n" + BODY, "columns 1 and 2 are both named 'a'"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_a_doubtful_file_is_refused_with_the_cause(load, save, text, message):
    with pytest.raises(SvmError, match=message):
        load(save(text))


@pytest.mark.parametrize("title", ["", "Trial 4\n", "Run of May 3, 2020\n"])
@pytest.mark.parametrize("footnote", ["", "Source: Li, 2020\n", "By Li, 2020\nIn cm, rounded\n"])
@pytest.mark.parametrize("header", ["", "a;b;y\n"])
@pytest.mark.parametrize("marks", [";.", ";,", "\t.", "|."])
def test_a_title_or_a_footnote_does_not_choose_a_tiny_tables_separator(
    save, title, footnote, header, marks
):
    table = f"{header}1.5;2;0\n".translate(str.maketrans(";.", marks))
    columns = read(save(title + table + footnote)).content.columns
    assert [each.values.tolist() for each in columns] == [[1.5], [2], [0]]


def test_one_column_whose_cells_hold_separators(save):
    (column,) = read(save('y\n"a; b"\nc d\n"a; b"\nc d\n')).content.columns
    assert column.values.tolist() == ["a; b", "c d"] * 2


def test_what_is_left_out_is_said(load, save):
    data = load(save("# trial 4\n" + CLEAN + "# 1,2,no\nSource: a survey\n"))
    assert data.schema.feature_names == ("a", "b")
    assert data.notes == (
        "left out 1 line above the table",
        "left out 1 comment line",
        "left out 1 line below the table, from 'Source: a survey' on",
    )


@pytest.mark.parametrize("name", ["R's write.table", "NumPy's header, spaces"])
def test_an_odd_header_names_the_right_columns(load, save, name):
    assert load(save(SAVED[name]), features=["b"]).arrays["X"].tolist() == [[b] for _, b in X]


def test_rows_that_only_look_like_a_summary_or_a_comment(load, save):
    text = "grade,colour,y\ngood,#f00,0\ngood,#00f,1\npoor,#f00,0\naverage,#00f,1\n"
    assert load(save(text)).arrays["X"].shape == (4, 5)
    assert load(save("#,a,y\n#1,5,0\n#2,6,1\n#3,7,1\n"), drop=[1]).arrays["X"].shape == (3, 1)


def test_the_header_option_settles_a_doubtful_first_row(load, save):
    path = save("0,1,2\n0.5,1.5,0\n2.5,3.5,2\n")
    assert load(path, header=True, label=3).arrays["X"].tolist() == [[0.5, 1.5], [2.5, 3.5]]
    assert load(path, header=False, label=3).arrays["y"].tolist() == [1, -1, 1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(load, save, encoding):
    path = save(CLEAN.replace("yes", "sí"), encoding=encoding)
    with pytest.raises(SvmError, match="--encoding"):
        load(path)
    assert load(path, encoding=encoding).schema.classes == ("no", "sí")


def test_a_wrong_byte_far_down_names_the_encoding_option(load, save):
    with pytest.raises(SvmError, match="--encoding"):
        load(save("a,b,y\n" + BODY * 1000 + "1,2,sí\n", encoding="cp1252"))


def test_an_unknown_encoding(load, save):
    with pytest.raises(SvmError, match="unknown encoding 'utf-99'"):
        load(save(CLEAN), encoding="utf-99")


def test_row_numbers_stay_the_files(load, save):
    data = load(save(CLEAN.replace("0.25", "NA") + ",,\n5,5,no\n"), drop_missing=True)
    assert data.rows.tolist() == [1, 3, 4, 6]
    assert "left out 1 row with missing or infinite values" in data.notes


def test_numbers_keep_their_digits(load, save):
    values = np.random.default_rng(0).normal(size=50) * 10.0 ** np.arange(-25, 25)
    text = "a,y\n" + "".join(f"{v:.17e},{k % 2}\n" for k, v in enumerate(values))
    np.testing.assert_allclose(load(save(text)).arrays["X"][:, 0], values, rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("colon-cancer.txt", {}, (62, 2000)),
        ("sonar.csv", {}, (208, 60)),
        ("wdbc.data", {}, (569, 30)),
        ("ionosphere.csv", {"label": 35}, (351, 34)),
        ("german.csv", {"label": "21"}, (1000, 61)),
        ("iris.csv", {"positive": "Iris-setosa"}, (150, 4)),
        ("breast-cancer-wisconsin.data", {"drop": [1], "drop_missing": True}, (683, 9)),
        ("spambase.data", {}, (4601, 57)),
        ("winequality-red.csv", {"label": "quality", "positive": "5"}, (1599, 11)),
        ("mixture.txt", {}, (200, 2)),
    ],
)
def test_public_files_have_their_published_shapes(load, public, name, options, shape):
    assert load(public / name, **options).arrays["X"].shape == shape


def test_the_public_file_with_a_short_header_is_refused(load, public):
    with pytest.raises(SvmError, match="56 fields, but the other rows have 58"):
        load(public / "spambase_short_header.data")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r  ", "\r\r\n"])
def test_a_line_end_that_changes_far_down(load, save, end):
    assert load(save(LONG + BODY.replace("\n", end))).arrays["X"].tolist() == X * 101


def test_a_line_break_in_a_column_name(load, save):
    assert load(save('"a\n(cm)",b,y\n' + BODY)).arrays["X"].tolist() == X
