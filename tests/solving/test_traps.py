"""Problems on which a bare solver is wrong or never ends, solved from the model's text."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from benchmarks.conditioning import data_set
from tests.samples import B, overlapping
from tests.solving.solvers import (
    INSTALLED,
    LP,
    QP,
    each_lp_solver,
    each_qp_solver,
    needs_scip,
    solve,
)

SADDLE = "var w in [0, 1]\nvar b in [-1, 0]\nminimize w^2 + 4 * w * b + b^2\n"
WHOLE = "var k integer in [-9, 9]\nminimize (k - 2.4)^2\n"

SETOSA = 0.74805793
"""The soft margin's optimum for any C from 1 up, computed in extended precision."""


@each_lp_solver
@pytest.mark.parametrize("size", [1e-20, 1e-12, 1e-9, 1e15, 1e20])
def test_no_coefficient_or_row_is_dropped(solver, size):
    text = f"""
var u >= 0
var v >= 0
minimize {size} * u + v
subject to
  far: {size} * u >= 2
  near: v >= 3
"""
    result = solve(text, None, solver)
    assert (result["u"] * size, result["v"], result.objective) == approx((2, 3, 5))
    assert (result.duals["far"], result.duals["near"]) == approx((1, 1))


@each_qp_solver
@pytest.mark.parametrize("size", [1e-12, 1e16])
def test_extreme_features(solver, size):
    result = solve("hard_margin", {"X": B["X"] * size, "y": B["y"]}, solver)
    assert (result["w"][0] * size, result["b"]) == approx((1, -2))


@each_qp_solver
def test_nan_reaches_no_solver(solver):
    with pytest.raises(svmdsl.SvmError, match="(?i)nan|missing|finite"):
        solve("hard_margin", {"X": [[0], [np.nan], [3], [4]], "y": B["y"]}, solver)


@each_lp_solver
@pytest.mark.parametrize(
    ("row", "dual"),
    [("u >= 2 - v", 3), ("u + v >= 2", 3), ("2 - v <= u", -3), ("-u - v <= -2", -3)],
)
def test_a_dual_is_the_slope_in_the_right_side_as_written(solver, row, dual):
    text = f"var u >= 0\nvar v >= 0\nminimize 3 * u + 5 * v\nsubject to\n  need: {row}\n"
    result = solve(text, None, solver)
    assert (result.objective, result.duals["need"]) == approx((6, dual))


@each_qp_solver
@pytest.mark.parametrize(("shift", "C"), [(1e4, 1), (0, 1e6)])
def test_iris_shifted_or_with_a_steep_price(solver, shift, C):
    X, y = data_set("iris_setosa")
    result = solve("soft_margin", {"X": X + shift, "y": y}, solver, C=C)
    assert result.objective == approx(SETOSA, rel=1e-6)
    assert result["t"].min() >= 0
    assert result.bound_source == "checked"
    # SCIP gives no duals. With no slack in use, these add up to ‖w‖².
    assert result.duals["margin"].sum() == approx(2 * SETOSA, rel=1e-5)


@each_qp_solver
def test_the_qp_that_cycles(solver):
    text = "var w in [-10, 10]\nvar b in [-10, 10]\nminimize w^2 / 2 + w\n"
    result = solve(text + "subject to\n  loose: w + b <= 100\n", None, solver)
    assert (result.objective, result["w"]) == approx((-0.5, -1))


@needs_scip
@pytest.mark.parametrize("solver", ["auto", "scip"])
def test_an_indefinite_qp_gets_its_global_optimum(solver):
    result = solve(SADDLE, None, solver)
    assert (result.objective, result["w"], result["b"]) == approx((-2, 1, -1))
    assert (result.solver, result.bound_source) == ("scip", "solver")


@needs_scip
def test_an_miqp_keeps_its_integers():
    result = solve(WHOLE, None, "auto")
    assert (result["k"], result.objective) == approx((2, 0.16))


@pytest.mark.parametrize(
    ("text", "construct", "line", "able"),
    [
        (SADDLE.replace("w in", "w integer in"), "non-convex expression|integer", None, {"scip"}),
        (WHOLE, "integer variables|a quadratic objective", None, {"scip"}),
        ("var u\nminimize u\nsubject to\n  disc: u^2 <= 1\n", "quadratic constraint", 4,
         {"clarabel", "scip"}),
        ("var u\nminimize u^2 + u\n", "a quadratic objective", 2, set(QP)),
        ("var k integer in [0, 3]\nminimize k\n", "integer variables", 1,
         {"highs", "scip", "pyomo:glpk", "pyomo:cbc"}),
    ],
    ids=["non-convex", "MIQP", "SOCP", "QP", "MILP"],
)  # fmt: skip
def test_a_refusal_names_the_construct_and_who_can(text, construct, line, able):
    ours = {"highs", "clarabel", "piqp", "scip", "pyomo:glpk"} & set(LP)
    for solver in ours - able:
        with pytest.raises(svmdsl.SvmError, match=construct) as refused:
            solve(text, None, solver)
        assert solver in refused.value.message
        assert line is None or text.splitlines()[line - 1].strip() in str(refused.value)
        named = {name for name in ours | {"scip"} if name in refused.value.help}
        assert named == (able & ours or {"scip"})


@pytest.mark.parametrize("solver", ["highs", "clarabel", "piqp", *{"scip"} & set(INSTALLED)])
def test_a_bad_option_is_not_ignored(solver):
    with pytest.raises(svmdsl.SvmError, match="no_such_thing"):
        svmdsl.load("hard_margin").solve(B, solver=solver, solver_options={"no_such_thing": 1})


def test_hipo_is_used_or_refused_but_never_passed_over(capfd):
    model, options = svmdsl.load("hard_margin"), {"solver": "hipo"}
    try:
        model.solve(B, solver="highs", solver_options=options, verbose=True)
    except svmdsl.SvmError as error:
        assert "hipo" in str(error).lower()
    else:
        assert "Running HiPO" in capfd.readouterr().err


def test_changing_threads_spoils_no_later_solve():
    model = svmdsl.load("hard_margin")
    for options in ({}, {"threads": 2}, {"threads": 1}, {}):
        result = model.solve(B, solver="highs", solver_options=options)
        assert (result.status, result.objective) == ("optimal", approx(1))


@needs_scip
def test_scip_does_not_block_on_its_own_log(capfd):
    options = {"display/verblevel": 5, "display/lpinfo": True, "display/freq": 1}
    data = overlapping(0)
    result = svmdsl.load("soft_margin").solve(
        data, solver="scip", time_limit=60, solver_options=options, verbose=True
    )
    assert result.objective == approx(solve("soft_margin", data, "piqp").objective)
    printed = capfd.readouterr()
    assert not printed.out
    assert "SCIP Status" in printed.err


@each_lp_solver
def test_unbounded_comes_with_a_ray(solver):
    text = "var u\nvar v >= 0\nminimize -u\nsubject to\n  under: u <= 2 * v + 1\n"
    result = solve(text, None, solver, "unbounded")
    assert result["u"] <= 2 * result["v"] + 1 + 1e-6
    assert 0 < result.ray["u"] <= 2 * result.ray["v"] * (1 + 1e-9)


@each_lp_solver
@pytest.mark.parametrize("size", [1e-13, 1e9])
def test_the_size_of_the_objective_changes_only_the_duals(solver, size):
    """Hillier and Lieberman's Wyndor problem, whose optimum is 36."""
    text = (
        f"var x[2] >= 0\nmaximize {size} * ([3, 5] @ x)\nsubject to\n"
        "plant: [[1, 0], [0, 2], [3, 2]] @ x <= [4, 12, 18]"
    )
    result = solve(text, None, solver)
    assert (result.objective / size, *result["x"]) == approx((36, 2, 6))
    assert result.duals["plant"] / size == approx([0, 1.5, 1], abs=1e-6)


@each_qp_solver
def test_a_feature_with_next_to_no_spread_counts_for_nothing(solver):
    X, y = overlapping(0, 80, 4).values()
    peer = SVC(kernel="linear", tol=1e-9).fit(X[:, :3], y)
    result = solve("soft_margin", {"X": X * [1, 1, 1, 1e-14], "y": y}, solver)
    assert result["w"] == approx([*peer.coef_[0], 0], abs=1e-4)
