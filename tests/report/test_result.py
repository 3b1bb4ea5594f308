import json
from dataclasses import replace

import numpy as np
import pandas as pd

import svmdsl
from svmdsl.report import records
from svmdsl.report.arrays import Part
from svmdsl.report.arrays import shown as abridged
from svmdsl.report.result import describe

HANG = {"X": [[3, 3], [4, 3], [1, 1]], "y": ["yes", "yes", "no"]}


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_textbook_example():
    shown = lines(describe(svmdsl.load("soft_margin").solve(HANG)))
    expected = {
        "parameters C=1",
        "status optimal",
        "objective 0.25",
        "1/‖w‖ 1.41421",
        "support 2 rows: 1, 3",
        "accuracy 100% (3 of 3 training rows)",
        "x1 0.5",
        "(intercept) -2",
    }
    assert expected <= set(shown)
    assert "class yes is +1" in " ".join(shown)


def test_an_overlap_shows_the_point_and_its_rows():
    result = svmdsl.load("hard_margin").solve({"X": [[0], [1], [4]], "y": ["a", "b", "a"]})
    expected = {"conflict margin at rows 1, 2, 3", "x1 1", "class a 1 (75.0%), 3 (25.0%)"}
    assert expected <= set(lines(describe(result)))


def test_without_a_decision_the_variables_are_shown_whole():
    model = svmdsl.parse("data c[n]\nvar x[n]\nminimize sum(x)\nsubject to\n  x >= c\n")
    shown = describe(model.solve({"c": np.arange(40)}))
    assert ", ".join(map(str, range(40))) in " ".join(lines(shown))
    assert max(map(len, shown.splitlines())) <= 80


def test_many_weights_are_cut_to_the_largest():
    # For the two points p and -p, w is a multiple of p.
    p = np.arange(1.0, 41)
    shown = describe(svmdsl.load("hard_margin").solve({"X": [p, -p], "y": [1, -1]}))
    assert "the largest 15 of 40" in shown
    named = [line.split()[0] for line in lines(shown) if line.startswith("x")]
    assert named == [f"x{k}" for k in range(40, 25, -1)]


def test_arrays_are_laid_out_or_abridged():
    few = np.zeros((20, 20))
    few[2, 0] = 7
    named = {"m": [[1, 20], [300, 4]], "few": few, "many": np.arange(50), "flat": np.ones(50)}
    entries = [(name, abridged(value, (), 10)) for name, value in named.items()]
    assert Part("values", entries).as_text(80).splitlines() == [
        "values",
        "  m       1  20",
        "        300   4",
        "  few   20 x 20 entries, 0 except [3,1]=7",
        "  many  50 entries from 0 to 49; 49 are not 0",
        "  flat  50 entries, all 1",
    ]


def test_json_has_null_for_numbers_that_it_cannot_hold():
    result = svmdsl.load("hard_margin").solve(HANG)
    odd = replace(result, bound=-np.inf, variables={"m": np.array([[1, np.nan]])})
    found = json.loads(json.dumps(records.of_result(odd), allow_nan=False))
    assert (found["bound"], found["variables"]) == (None, {"m": [[1, None]]})


def test_unsolved_shows_its_point_bound_and_gap():
    solved = svmdsl.parse("var x >= 4\nminimize x").solve()
    stopped = replace(solved, status="unsolved", reason="out of time", bound=3.0)
    words = " ".join(describe(stopped).split())
    assert "reason out of time" in words and "objective 4 (best found)" in words
    assert "bound 3 (checked) gap 1 (0.25 of the objective)" in words
    assert "may not be optimal" in words and words.endswith("x 4")


def test_the_band_is_shown_where_it_is_not_one_over_the_norm():
    """For 0, 2 | 6, 8 the margin lines are at 2 and 6, whatever the scale of w."""
    data = {"X": [[0], [2], [6], [8]], "y": [-1, -1, 1, 1]}
    shown = {m: describe(svmdsl.load(m).solve(data)) for m in ("max_margin", "hard_margin")}
    assert "band 2 (" in " ".join(shown["max_margin"].split())
    assert "band" not in shown["hard_margin"]


def test_the_notes_on_test_data_are_shown():
    train = pd.DataFrame({"x": [0, 1, 3, 4], "y": [-1, -1, 1, 1]})
    test = train.assign(x=[0, None, None, None])
    result = svmdsl.load("soft_margin").solve(train, test=test, drop_missing=True)
    (note,) = result.notes
    assert "test data" in note and "3 rows" in note
    assert note in " ".join(describe(result).split())
