import pytest
from pytest import approx

import svmdsl
from svmdsl.problem import features
from svmdsl.rewrites import strict
from tests.samples import B


def solve(text):
    return svmdsl.parse(text).solve()


def test_homogeneous_rows_become_a_plain_system():
    after = strict(svmdsl.load("feasibility").compile(B)).problem
    assert after.objective is None
    assert not features(after)
    assert after.rows["separate"].relation == ">="
    assert after.rows["separate"].body.constant.tolist() == [-1] * 4


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("var x\nsubject to 1 < x < 1.001", 1, 1.001),
        ("var x in (0, 1e-9)", 0, 1e-9),
        ("var x integer\nsubject to 1 < x < 3", 1, 3),
        ("var x in [-1, 0]\nsubject to x < 0", -1.001, 0),
    ],
)
def test_strict_rows_hold_strictly(text, low, high):
    result = solve(text)
    assert result.status == "feasible"
    assert low < result["x"] < high


@pytest.mark.parametrize(
    "text",
    [
        "var x\nsubject to a: x > 1\nb: x <= 1",
        "var x\nvar z\nsubject to a: x > z\nb: z > x",
        "var x integer\nsubject to 1 < x < 2",
        "var x > 2\nmaximize x\nsubject to x <= 2",
        "var x\nminimize x\nsubject to x < 0\nx >= 0",
    ],
)
def test_touching_is_not_enough(text):
    assert solve(text).status == "infeasible"


def test_a_strict_bound_that_is_not_met_changes_nothing():
    assert solve("var x > 2\nmaximize x\nsubject to x <= 2.5").objective == approx(2.5)
