"""Holding variables at a student's values. Every figure here is worked out by hand."""

from fractions import Fraction

import pytest

import svmdsl
from svmdsl import SvmError
from svmdsl.flags import assignments
from svmdsl.report import records
from svmdsl.report.result import describe

# The widest margin has w = (1/2, 1/2) and b = -1.
DATA = {"X": [[0, 0], [2, 2], [-1, 0], [3, 3]], "y": [-1, 1, -1, 1]}


def solve(model, fix, **options):
    return svmdsl.load(model).solve(DATA, fix=fix, **options)


@pytest.mark.parametrize("solver", ["auto", "highs", "newton"])
def test_the_slacks_are_optimised_and_the_gap_is_to_the_optimum(solver):
    result = solve("soft_margin", {"w": [1, 0], "b": -0.5}, solver=solver)
    assert result["t"] == pytest.approx([0.5, 0, 0, 0])
    assert (result.status, result.objective, result.duals) == ("feasible", pytest.approx(1), {})
    assert (result.fixed.optimum, result.fixed.gap) == pytest.approx((0.25, 0.75))
    assert "not the model's optimum" in records.of_result(result)["reason"]


def test_the_optimum_itself_is_optimal():
    result = solve("hard_margin", {"w": "[1/2, 1/2]", "b": Fraction(-1)})
    assert (result.status, result.fixed.gap) == ("optimal", 0)


def test_a_line_that_breaks_a_hard_margin_names_the_rows():
    result = solve("hard_margin", {"w": [0.25, 0], "b": 0})
    misses = {each.row: each.by for each in result.fixed.broken}
    assert misses == pytest.approx({1: 1, 2: 0.5, 3: 0.75, 4: 0.25})
    assert (result.status, result.objective, result.fixed.gap) == ("infeasible", None, None)
    assert result.conflict == {"margin": [1, 2, 3, 4]}
    assert "at row 2 by 0.5" in describe(result)
    assert [row.decision for row in result.rows] == [0, 0.5, -0.25, 0.75]


def test_a_budget_is_broken_by_what_the_slacks_need():
    result = solve("soft_margin_budget", {"w": [0.25, 0], "b": 0}, params={"budget": 1})
    assert [(e.constraint, e.by) for e in result.fixed.broken] == [("spend", pytest.approx(1.5))]


def test_the_rest_are_solved_for():
    result = solve("max_margin", {"w": [0.6, 0.8]})
    assert (result["M"], result["b"], result.fixed.gap) == pytest.approx((1.4, -1.4, 2**0.5 - 1.4))
    assert solve("hard_margin", {"w[1]": 1})["w"] == pytest.approx([1, 0], abs=1e-6)
    assert sum(e.by for e in solve("hard_margin", {"w": [0.5, 0]}).fixed.broken) == pytest.approx(1)


def test_a_row_on_the_line_leaves_no_margin_above_zero():
    assert solve("max_margin", {"w": [1, 0], "b": 0}).conflict == {"margin": [1]}


def test_the_optimum_follows_the_data_and_the_parameters():
    model, fix = svmdsl.load("soft_margin"), {"w": [1, 0], "b": 0}
    wider = {**DATA, "X": [[2 * each for each in row] for row in DATA["X"]]}
    runs = (DATA, 1), (DATA, 1), (wider, 1), (wider, "1/20")
    optima = [model.solve(data, {"C": C}, fix=fix).fixed.optimum for data, C in runs]
    # At C = 1/20 the nearest two multipliers are C, so the optimum is 2C - ‖(4C, 4C)‖² / 2.
    assert optima == pytest.approx([1 / 4, 1 / 4, 1 / 16, 3 / 50])


def test_a_dual_point_is_a_bound_from_below():
    result = solve("soft_margin_dual", {"a": [0.125, 0.125, 0, 0]})
    assert (result.objective, result.fixed.gap) == pytest.approx((3 / 16, 1 / 16))
    assert solve("soft_margin_dual", {"a": [1, 0, 0, 0]}).conflict == {"balance": []}


def test_the_units_are_those_of_the_scaled_features():
    assert "as standardized" in describe(solve("soft_margin", {"b": 0}, standardize=True))


@pytest.mark.parametrize(
    "text",
    [
        "w=[1/2,1/2],b=-2",
        "w = (0.5, 1 / 2), b = −2",
        "w=1/2,2^-1,b=-2",
        "b=-2 w=[.5 .5]",
        "w[1]=1/2,w[2]=1/2;b=-4/2",
    ],
)
def test_the_spellings_of_a_line(text):
    result = solve("soft_margin", assignments([text], "--fix"))
    assert (*result["w"], result["b"]) == (0.5, 0.5, -2)


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ({"v": 1}, "no variable v"),
        ({"C": 1}, "C is a param"),
        ({"w": [1, 2, 3]}, "w is a vector of 2 numbers, and its value is a vector of 3"),
        ({"b": "0,5"}, "b is one number"),
        ({"w": "[1, 2"}, "cannot be read"),
        ({"w": "[1, x]"}, "must be a number"),
        ({"b": "1/0"}, "must be a number"),
        ({"b": "inf"}, "infinite"),
        ({"w[0]": 1}, r"there is no w\[0\]"),
        ({"w": [1, 1], "w[1]": 1}, "fixed twice"),
        ({"t[2]": -1}, "outside its domain"),
        ("w=1", "maps variables"),
    ],
)
def test_bad_values_are_refused(fix, message):
    with pytest.raises(SvmError, match=message):
        solve("soft_margin", fix)


def test_what_cannot_be_fixed_is_refused():
    with pytest.raises(SvmError, match="feature space"):
        svmdsl.load("soft_margin").with_kernel("rbf").solve(DATA, fix={"w": [1, 1]})
    with pytest.raises(SvmError, match="each pair of classes"):
        svmdsl.load("soft_margin").solve("iris", fix={"b": 0})
    with pytest.raises(SvmError, match="semidefinite"):
        text = "var k\nminimize k\nsubject to\n  [[k, 1], [1, k]] >> [[0, 0], [0, 0]]"
        svmdsl.parse(text).solve(fix={"k": 0})
    with pytest.raises(SvmError, match="nothing to cross-validate"):
        svmdsl.compare("soft_margin", DATA, fix={"b": 0}, cv=2)


def test_a_comparison_holds_each_model():
    found = svmdsl.compare(["soft_margin", "l1_norm"], DATA, fix={"w": [1, 0], "b": -0.5})
    assert [each.objective for each in found] == pytest.approx([1, 1.5])
    assert "with nothing fixed" in found.table()
    assert found.to_frame()["fixed"].tolist() == ["w, b"] * 2


def test_a_unit_normal_may_be_rounded():
    data = {"X": [[0, 0], [2, 2]], "y": [-1, 1]}
    result = svmdsl.load("max_margin").solve(data, fix={"w": [0.7071067812] * 2, "b": -1})
    assert (result.status, result["M"]) == ("feasible", pytest.approx(1))
