"""What the page and a notebook's tables say."""

import html
import re
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.svm import SVC

import svmdsl
from svmdsl.report import page
from svmdsl.study import Study
from tests.samples import LI_HANG, overlapping

PLAN = """
data wanted[a, b] = [[1, 2, 3], [4, 5, 6]]
var x[a, b]
minimize sum(x)
subject to x >= wanted
"""


def words(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


def rows(markup):
    found = re.findall(r"<tr>((?:(?!<tr>).)*?)</tr>", markup, re.S)
    return [list(map(words, re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.S))) for row in found]


def terms(markup):
    found = re.findall(r"<dt>(.*?)</dt>\n((?:<dd>.*\n)+)", markup)
    return {words(term): words(lines).split("\n") for term, lines in found}


@pytest.fixture
def sections(monkeypatch):
    """A study's page by section, without the picture, which takes the longest."""
    monkeypatch.setattr(page.sections, "picture", lambda study: None)

    def of(*arguments, **keywords):
        text = page.of_study(svmdsl.compare(*arguments, **keywords).study)
        return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', text, re.S))

    return of


def test_the_data_summary(sections, tmp_path):
    (tmp_path / "train.csv").write_text(
        "u,v,kind\n0,0,no\n1,0,no\n0,1,no\n,1,no\n3,3,yes\n4,3,yes\n"
    )
    (tmp_path / "test.csv").write_text("u,v,kind\n0,0,yes\n5,5,yes\n1,1,no\n")
    found = sections(
        "soft_margin", tmp_path / "train.csv", test=tmp_path / "test.csv", drop_missing=True
    )
    said = terms(found["data"])
    assert (said["rows"], said["features"], said["test data"]) == (["5"], ["2: u, v"], ["3 rows"])
    assert said["label"] == ["kind: 2 classes"]
    assert said["notes"][0].startswith("left out 1 row")
    assert rows(found["data"])[1:] == [["no", "-1", "3", "1"], ["yes", "+1", "2", "2"]]


def test_models_that_read_the_data_differently_are_told_apart(sections):
    data = {"X": [[0.0], [1], [2], [3], [6], [7]], "y": [5, 5, 5, 7, 9, 9]}
    found = sections(["crammer_singer", "least_squares"], data)["data"]
    assert terms(found)["rows"] == ["6"]
    assert terms(found)["label"] == [
        "y: 3 classes (for crammer_singer)",
        "y: from 5 to 9, with mean 6.667 (for least_squares)",
    ]
    assert rows(found)[1:] == [["5", "1", "3"], ["7", "2", "1"], ["9", "3", "2"]]


def test_thousands_of_features_are_abridged(sections):
    (line,) = terms(sections("soft_margin", overlapping(0, n=6, d=2000))["data"])["features"]
    assert line.startswith("2000: x1, x2,") and line.endswith("x20 and 1980 more")


def test_classes_past_the_limit_are_counted_together(sections):
    tally = svmdsl.parse("data X[n, d]\ndata y[n] in k\nvar t >= 0\nminimize t")
    found = sections(tally, {"X": np.arange(206.0)[:, None], "y": np.arange(206) // 2})
    assert rows(found["data"])[-2:] == [["99", "100", "2"], ["3 more", "-", "6"]]


def test_each_folds_accuracy_is_scikit_learns_and_a_failure_is_named(sections):
    data = overlapping(1, n=30, d=2)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    scores = cross_val_score(SVC(kernel="linear", tol=1e-8), data["X"], data["y"], cv=folds)
    _, soft, hard = rows(sections(["soft_margin", "hard_margin"], data, cv=3)["folds"])
    assert [float(cell[:-1]) for cell in soft[1:]] == pytest.approx(100 * scores)
    assert hard == ["hard_margin", *["infeasible"] * 3]


def test_many_folds_go_on_in_a_further_table(sections):
    X, y = np.arange(22.0)[:, None], np.arange(22.0) ** 2
    found = sections("least_squares", {"X": X, "y": y}, cv=11, baselines="majority")["folds"]
    folds, rmse = KFold(11, shuffle=True, random_state=0), "neg_root_mean_squared_error"
    expected = -cross_val_score(DummyRegressor(), X, y, cv=folds, scoring=rmse)
    shown = [float(cell) for row in rows(found) if row[0] == "majority" for cell in row[1:]]
    assert shown == pytest.approx(expected, rel=1e-3)
    assert "Root mean squared error on held-out fold 11 of 11" in found


def test_only_the_solvers_that_ran_have_their_versions(sections):
    found = sections("robust", LI_HANG, solvers=["highs", "clarabel"])["making"]
    assert terms(found)["solvers"] == [f"clarabel {metadata.version('clarabel')}"]
    assert terms(found)["svmdsl"] == [metadata.version("svmdsl")]
    assert f"NumPy {np.__version__}" in found and "From Python" in found


def test_a_model_with_no_data_has_a_page_with_no_picture():
    text = page.of_study(svmdsl.compare(svmdsl.parse(PLAN, "plan")).study, "svmdsl compare plan")
    assert "<img" not in text and "From Python" not in text
    assert rows(text)[1][:3] == ["plan", "optimal", "21"]
    assert PLAN.strip() in words(text) and "svmdsl compare plan" in text


def test_a_study_that_was_stopped_before_any_run_ended():
    study = Study((), unfinished=("slow",), interrupted=True)
    for text in (page.of_study(study), page.for_notebook(study)):
        assert "1 run did not finish: slow" in text


def test_what_a_page_cannot_hold_is_replaced():
    comparison = svmdsl.compare(svmdsl.parse(PLAN, "a\0b\u202ec\udcffd"))
    for text in (page.of_study(comparison.study), comparison._repr_html_()):
        assert rows(text)[1][0] == "a\ufffdb\ufffdc\ufffdd"
        assert not set(text) & set("\0\u202e\udcff")


def test_a_result_in_a_notebook():
    shown = rows(svmdsl.load("soft_margin").solve(LI_HANG)._repr_html_())
    expected = [
        ["status", "optimal"],
        ["objective", "0.25"],
        ["", "-1", "1"],
        ["1", "0", "2"],
        ["x1", "0.5"],
        ["(intercept)", "-2"],
        ["margin", "0.25, 0, 0.25"],
    ]
    assert [row for row in expected if row not in shown] == []


def test_a_matrix_in_a_notebook_is_a_table():
    shown = rows(svmdsl.parse(PLAN).solve()._repr_html_())
    assert ["1", "2", "3"] in shown and ["4", "5", "6"] in shown


def test_a_notebook_is_not_restyled_and_finds_no_formula():
    classes = ["$5 to $10", "\\(a\\) \\begin{b}"]
    comparison = svmdsl.compare("soft_margin", {"X": [[0], [1]], "y": classes})
    for text in (comparison._repr_html_(), comparison[0]._repr_html_()):
        assert all(name in words(text) for name in classes)
        between_tags = re.split(r"<[^>]*>", text)
        assert {piece for piece in between_tags if set(piece) & set("$\\")} == {"$", "\\"}
        assert not re.search(r"<style|<link|<script|color|background", text)


@pytest.mark.slow
def test_a_notebooks_tables_need_no_matplotlib():
    code = (
        "import sys, svmdsl; found = svmdsl.compare('soft_margin', 'separable');"
        "found._repr_html_(); found[0]._repr_html_(); print('matplotlib' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
