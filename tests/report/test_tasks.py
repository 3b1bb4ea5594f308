"""What each task shows: in the terminal, in JSON and in a comparison."""

import numpy as np
import pandas as pd
import pytest

import svmdsl
from svmdsl import catalog
from svmdsl.report import records
from svmdsl.report.listings import shipped
from svmdsl.report.result import describe

DOSES = pd.DataFrame({"dose": [7, 0, 1, 3, 4], "y": ["other", "low", "low", "high", "high"]})
TWO = {"classes": ("low", "high")}


def words(text):
    assert max(map(len, text.splitlines())) <= 80
    return " ".join(text.split())


def test_confusion_is_in_the_users_class_names():
    # The boundary is at a dose of 2.
    test = pd.DataFrame({"dose": [0, 5, 6, 7], "y": ["low", "low", "low", "high"]})
    result = svmdsl.load("hard_margin").solve(DOSES, test=test, **TWO)
    shown, title = words(describe(result)), "rows by true class (down) and predicted class (across)"
    assert f"training {title} low high low 2 0 high 0 2" in shown
    assert f"test {title} low high low 1 2 high 0 1" in shown
    record = records.of_result(result)
    assert record["data"]["classes"] == ["low", "high"]
    assert record["fit"]["test"]["confusion"] == [[1, 2], [0, 1]]


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (DOSES, TWO),
        (DOSES.assign(dose=[None, 0, 1, 3, 4], y=list("aaabb")), {"drop_missing": True}),
    ],
)
def test_entries_go_by_the_files_rows(frame, options):
    # The doses 1 and 3, in rows 3 and 4, each have a multiplier of 1/2.
    for name in ("soft_margin", "soft_margin_dual"):
        result = svmdsl.load(name).solve(frame, **options)
        assert "4 entries, 0 except [3]=0.5, [4]=0.5" in words(describe(result))
        assert records.of_result(result)["data"]["row_numbers"] == [2, 3, 4, 5]


def test_several_classes_have_a_column_each():
    # For one point a class at the unit vectors, W is the identity less 1/3.
    frame = pd.DataFrame(np.eye(3), columns=["u", "v", "w"]).assign(y=["ant", "bee", "cat"])
    shown = words(describe(svmdsl.load("crammer_singer").solve(frame)))
    assert "weights ant bee cat u 0.666667 -0.333333 -0.333333 v -0.333333 0.666667" in shown
    assert "[1,bee]=0.333333" in shown
    assert " W " not in shown


def test_regression_shows_rmse_and_r2():
    # The best line is y = 1/2 + x, which misses by 1/2 everywhere; y has a variance of 1/2.
    data = {"X": [[0], [0], [1], [1]], "y": [0, 1, 1, 2]}
    test = {"X": [[0], [4]], "y": [1.5, 5.5]}
    comparison = svmdsl.compare(["least_squares"], data, test=test)
    shown = words(describe(next(iter(comparison))))
    assert "RMSE 0.5 on 4 training rows, with R² 0.5 RMSE 1 on 2 test rows, with R² 0.75" in shown
    table = words(comparison.table(80))
    assert "RMSE test RMSE R² test R²" in table and "0.5 1 0.5 0.75" in table


def test_outliers_are_counted():
    test = {"X": [[0.5], [9], [-9], [20]]}
    comparison = svmdsl.compare(["one_class"], {"X": [[0], [1]]}, test=test)
    assert "outliers 75.0% (3 of 4 test rows)" in words(describe(next(iter(comparison))))
    table = words(comparison.table(80))
    assert "test outliers" in table and "75.0%" in table


def test_models_are_listed_by_purpose_with_the_core_first():
    programs = {name: catalog.find(name) for name in catalog.names()}
    listed = shipped(programs | {"new": programs["svr"]}, {"s": "t"}, 80)
    names = [line.split()[0] for line in listed.splitlines() if line[:2] == "  " != line[1:3]]
    assert names[:4] == ["feasibility", "max_margin", "hard_margin", "soft_margin"]
    assert sorted(names[:-2]) == catalog.names() and "Others: new " in words(listed)
