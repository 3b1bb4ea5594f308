"""`svmdsl predict`. The fit is Li Hang's example 7.1, whose decision is (a + b) / 2 - 2."""

import csv
import io
import os

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix, r2_score, root_mean_squared_error
from sklearn.svm import SVR, LinearSVC

import svmdsl
from svmdsl.results.saving import save
from tests.results.saving import version_1 as v1

TRAIN = "a,b,kind\n3,3,yes\n4,3,yes\n1,1,no\n"
NO, YES, GAP = ("no", approx(-2)), ("yes", approx(3)), ("", None)


def lines_of(text):
    headings, *rows = csv.reader(io.StringIO(text))
    assert headings == ["prediction", "decision"]
    return [(name, float(value) if value else None) for name, value in rows]


@pytest.fixture
def train(tmp_path):
    """Save `fit`, and delete the training file."""

    def solve(data=TRAIN, **options):
        path = tmp_path / "train"
        if isinstance(data, str):
            path.write_text(data, encoding=options.get("encoding", "utf-8"))
            options["label"] = 3
        result = svmdsl.load("hard_margin").solve(path if path.exists() else data, **options)
        save(result, tmp_path / "fit")
        path.unlink(missing_ok=True)
        return result

    return solve


@pytest.fixture
def predict(run):
    return lambda new, options="": run(f"predict fit --data new {options}", {"new": new})


@pytest.mark.parametrize(
    "new", ["a,b\n0,0\n4,6\n", "id,B,a\n1,0,0\n2,6,4\n", "0,0\n4,6\n", "a,b,kind\n0,0,\n4,6,\n"]
)
def test_without_labels(new, train, predict):
    train()
    ran = predict(new)
    assert (ran.code, lines_of(ran.out)) == (0, [NO, YES])
    assert "no labels" in ran.err


def test_labels_are_scored_where_they_can_be(train, predict):
    train()
    new = "a,b,kind\n0,0,no\n4,6,\n4,6,No\n0,0,maybe\n4,6,yes\n"
    ran = predict(new)
    assert lines_of(ran.out) == [NO, YES, YES, NO, YES]
    assert "66.7% (2 of 3 rows)" in ran.err
    assert "1 row with no label" in ran.err and "'maybe'" in ran.err
    ran = predict(new, "--json")
    assert ran.json["scores"]["confusion"] == [[1, 1], [0, 1]]
    assert ran.json["prediction"] == ["no", "yes", "yes", "no", "yes"]
    assert (ran.json["decision"], ran.err) == (approx([-2, 3, 3, -2, 3]), "")


@pytest.mark.parametrize(
    ("new", "label"), [("t,a,b\nno,0,0\nno,4,6\n", "t"), ("no,0,0\nno,4,6\n", 1)]
)
def test_a_label_in_another_place(new, label, train, predict):
    train()
    ran = predict(new, f"--label {label}")
    assert lines_of(ran.out) == [NO, YES] and "(1 of 2 rows)" in ran.err


@pytest.mark.parametrize("options", [{}, {"positive": "yes"}])
def test_rows_of_classes_that_training_left_out_are_predicted(options, train, predict):
    classes = ["no", "yes", "nay"] if options else ["no", "yes"]
    result = train(TRAIN + "9,9,other\n0,0,nay\n", classes=classes, **options)
    new = "a,b,kind\n4,6,other\n4,6,yes\n"
    ran = predict(new)
    assert lines_of(ran.out) == [YES, YES] and "(1 of 1 row)" in ran.err
    assert result.predict("new").tolist() == ["yes", "yes"]


def test_a_missing_feature_never_shifts_the_lines(train, predict):
    result = train(TRAIN + "?,1,no\n", drop_missing=True)
    new = "a,b,kind\n0,0,no\n?,0,no\n4,6,no\n1,,yes\n"
    ran = predict(new)
    assert (ran.code, ran.out) == (2, "") and "row 2" in ran.err and "--drop-missing" in ran.err
    ran = predict(new, "--drop-missing")
    assert lines_of(ran.out) == [NO, GAP, YES, GAP] and "(1 of 2 rows)" in ran.err
    assert predict(new, "--drop-missing --json").json["prediction"] == ["no", None, "yes", None]
    for fitted in (result, svmdsl.load_fit("fit")):
        with pytest.raises(svmdsl.SvmError, match="row 2"):
            fitted.predict("new")


def test_an_empty_row_keeps_its_line(train, predict):
    train()
    assert lines_of(predict("a,b\n0,0\nNA,NA\n4,6\n").out) == [NO, GAP, YES]
    with pytest.raises(svmdsl.SvmError, match="row 2 has no values"):
        svmdsl.load_fit("fit").predict("new")


def test_a_gap_among_true_and_false(train, predict):
    train("a,b,kind\nTrue,5,yes\nFalse,0,no\n")
    ran = predict("a,b\nTrue,5\n,1\nFalse,0\n", "--drop-missing")
    assert lines_of(ran.out) == [("yes", approx(1)), GAP, ("no", approx(-1))]


def test_how_the_training_file_was_read_does_not_bind(train, predict):
    train(TRAIN.replace("a,", "å,"), encoding="latin-1", header=True)
    assert lines_of(predict("0,0\n4,6\n").out) == [NO, YES]
    assert lines_of(predict("å,b\n0,0\n4,6\n").out) == [NO, YES]


def test_a_header_of_numbers_is_not_predicted(train, predict):
    train(TRAIN.replace("a,b", "400,410"), header=True)
    new = "400,410\n0,0\n4,6\n"
    ran = predict(new)
    assert (ran.code, ran.out) == (2, "") and "--header" in ran.err
    assert lines_of(predict(new, "--header").out) == [NO, YES]


def test_a_row_of_words_is_not_taken_for_a_header(train, predict):
    train("red,big,yes\nred,small,yes\nblue,big,no\nblue,small,no\n")
    new = "red,big\nblue,small\n"
    assert "--no-header" in predict(new).err
    assert [name for name, _ in lines_of(predict(new, "--no-header").out)] == ["yes", "no"]


def test_reordered_features_are_found_in_the_files_order(train, predict):
    train("0,7,no\n2,7,yes\n", features=[2, 1])
    assert lines_of(predict("4,0\n").out) == [("yes", approx(3))]


def test_a_fit_of_arrays_on_files(train, predict, run, tmp_path):
    train({"X": [[3, 3], [4, 3], [1, 1]], "y": ["yes", "yes", "no"]})
    for new in ("id,p,q\n1,0,0\n2,4,6\n", "x,y\n0,0\n4,6\n", "0\n0 1:4 2:6\n"):
        assert lines_of(predict(new).out) == [NO, YES]
    assert "(1 of 2 rows)" in predict("p,q,y\n0,0,no\n4,6,no\n").err
    assert "1 feature beside 'label'" in predict("p,label\n0,0\n4,1\n").err
    np.save(tmp_path / "rows.npy", [[0, 0], [4, 6]])
    assert lines_of(run("predict fit --data rows.npy").out) == [NO, YES]


def test_a_sheet(train, run, tmp_path):
    train()
    with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
        pd.DataFrame({"a": [9, 9], "b": [9, 9]}).to_excel(book, sheet_name="old")
        pd.DataFrame({"a": [0, 4], "b": [0, 6]}).to_excel(book, sheet_name="new")
    assert lines_of(run("predict fit --data new.xlsx --sheet new").out) == [NO, YES]


def test_class_names_stay_text(train, predict):
    train(TRAIN.replace("yes", '"=1+1, or so"').replace("no", "-"), positive="=1+1, or so")
    ran = predict("a,b\n0,0\n4,6\n")
    assert [name for name, _ in lines_of(ran.out)] == ["-", "'=1+1, or so"]
    assert "apostrophe" in ran.err


def test_to_a_file(train, predict, tmp_path):
    train()
    ran = predict(TRAIN, "-o out")
    assert "100% (3 of 3 rows)" in ran.out and ran.err == ""
    written = (tmp_path / "out").read_text()
    assert lines_of(written) == [("yes", approx(1)), ("yes", approx(1.5)), ("no", approx(-1))]
    assert predict("a,b\n1,x\n", "-o out").code == 2
    assert (tmp_path / "out").read_text() == written


@pytest.mark.parametrize("target", ["new", "./fit", "link"])
def test_an_input_is_not_overwritten(target, train, predict, tmp_path):
    train()
    os.link(tmp_path / "fit", tmp_path / "link")
    before = (tmp_path / "fit").read_bytes()
    ran = predict(TRAIN, f"-o {target}")
    assert ran.code == 2 and "would replace the input" in ran.err
    assert ((tmp_path / "new").read_text(), (tmp_path / "fit").read_bytes()) == (TRAIN, before)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("a,kind\n1,no\n", "lacks 1 column of the training data: 'b'"),
        ("a,b\n1,2\n1,3\n1,2kg\n", "row 3, column 'b': '2kg' is not a number"),
        ("a,b\n", "no rows"),
        ("a,b\n1,1\n1e308,1e308\n", "row 2 is too large"),
    ],
)
def test_bad_data(new, words, train, predict):
    train("a,b,kind\n0.1,0.1,yes\n0,0,no\n")
    ran = predict(new)
    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err and "--drop " not in ran.err


def fixture_on(run, name, labels, options=""):
    table = pd.DataFrame(v1.X, columns=list("pqr")).assign(y=labels).to_csv(index=False)
    line = ["predict", str(v1.FOLDER / f"{name}.fit"), "--data", "new", *options.split()]
    return run(line, {"new": table})


def test_several_classes(run):
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-10, random_state=0)
    scores, predicted = peer.fit(v1.X, v1.THIRDS).decision_function(v1.X), peer.predict(v1.X)
    names, decisions = zip(*lines_of(fixture_on(run, "multiclass", v1.THIRDS).out), strict=True)
    assert list(names) == predicted.astype(str).tolist()
    assert decisions == approx(scores.max(axis=1), abs=1e-4)
    record = fixture_on(run, "multiclass", v1.THIRDS, "--json").json
    assert record["decision"] == approx(scores, abs=1e-4)
    assert record["scores"]["confusion"] == confusion_matrix(v1.THIRDS, predicted).tolist()


def test_regression(run):
    fitted = SVR(kernel="linear", epsilon=0.2, tol=1e-10).fit(v1.X, v1.VALUES).predict(v1.X)
    labels = [None, "unknown", *v1.VALUES[2:]]
    scores = fixture_on(run, "regression", labels, "--json").json["scores"]
    assert scores["rmse"] == approx(root_mean_squared_error(v1.VALUES[2:], fitted[2:]), abs=1e-4)
    assert scores["r2"] == approx(r2_score(v1.VALUES[2:], fitted[2:]), abs=1e-4)
    ran = fixture_on(run, "regression", labels)
    assert [float(value) for value, _ in lines_of(ran.out)] == approx(fitted, abs=1e-4)
    assert "RMSE" in ran.err


def test_outliers(run):
    """At most the share ν = 0.3 of the training rows are outliers."""
    ran = fixture_on(run, "outliers", v1.RING)
    outside = [name for name, _ in lines_of(ran.out)].count("-1")
    assert 0 < outside <= 12 and f"({outside} of 40 rows)" in ran.err


def test_a_column_of_probabilities_for_each_class(run):
    names = ["=a", '"b, c"', "d"]
    table = "x,y\n" + "".join(f"{k + k // 4},{names[k // 4]}\n" for k in range(12))
    solved = run("solve soft_margin --data a.csv --probability --save fit --json", {"a.csv": table})
    assert [each["classes"] for each in solved.json["pairs"]][0] == ["=a", "b, c"]
    ran = run("predict fit --data new.csv --drop-missing", {"new.csv": "x\n0\nNA\n13\n"})
    heading, first, gap, last = csv.reader(ran.out.splitlines())
    assert heading == ["prediction", "decision", "p(=a)", "p(b, c)", "p(d)"] and gap == [""] * 5
    assert float(first[2]) > 0.5 and float(last[4]) > 0.5 and last[0] == "d"
    assert sum(map(float, first[2:])) == pytest.approx(1)


@pytest.mark.parametrize("features", ["X.csv", "X.npy"])
@pytest.mark.parametrize("header", ["y\n", "kind\n", ""])
def test_a_table_of_labels_beside_features_that_are_given_by_name(run, tmp_path, features, header):
    """The second test row is labelled against the decision."""
    np.save(tmp_path / "X.npy", [[3, 3], [4, 3], [1, 1]])
    files = {"X.csv": "a,b\n3,3\n4,3\n1,1\n", "y.csv": header + "1\n1\n-1\n"}
    files["t.csv"] = header + "1\n-1\n-1\n"
    sources = f"--data y.csv --data X={features} --test t.csv --test X={features}"
    solved = run(f"solve hard_margin {sources} --save fit --json", files)
    assert solved.json["fit"]["test_accuracy"] == approx(2 / 3)
    assert "(2 of 3 rows)" in run(f"predict fit --data t.csv --data X={features}").err
