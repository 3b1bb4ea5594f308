"""Small inputs, each with a known answer, that have fooled other tools."""

import numpy as np
import pytest
from pytest import approx

from tests.samples import HEADER, B
from tests.solving.solvers import each_lp_solver, each_qp_solver, solve

X, Y = B["X"], B["y"]

HARD_DUAL = f"""{HEADER}
var a[n] >= 0
maximize sum(a) - 1/2 * sum(a[i] * a[j] * y[i] * y[j] * (X[i] @ X[j]) for i in n, j in n)
subject to
  balance: sum(a[i] * y[i] for i in n) == 0
let w = sum(a[i] * y[i] * X[i] for i in n)
"""
SOFT_DUAL = HARD_DUAL.replace("a[n] >= 0", "a[n] in [0, 1]")


@each_qp_solver
@pytest.mark.parametrize(
    ("X", "y", "w", "b"),
    [
        pytest.param(X, [0, 0, 1, 1], [1], -2, id="labels 0 and 1"),
        pytest.param(X[::-1], [1, 1, 0, 0], [1], -2, id="reversed"),
        pytest.param(X * 1e6, Y, [1e-6], -2, id="huge"),
        pytest.param(X * 1e-6, Y, [1e6], -2, id="tiny"),
        pytest.param(X + 100, Y, [1], -102, id="shifted"),
        pytest.param(np.hstack([X + 1, X * 0 + 1e8]), Y, [1, 0], -3, id="constant column"),
    ],
)
def test_hard_margin(solver, X, y, w, b):
    result = solve("hard_margin", {"X": X, "y": y}, solver)
    assert result["w"] == approx(w, rel=1e-6, abs=1e-14)
    assert result["b"] == approx(b)


@each_qp_solver
def test_labels_as_a_column(solver):
    result = solve("soft_margin", {"X": X, "y": Y[:, None]}, solver, C=10)
    assert (*result["w"], result["b"], result.objective) == approx((1, -2, 0.5))


ALTERNATING = {"X": np.array([[0.0], [1], [2]]), "y": [1, -1, 1]}


@each_qp_solver
def test_all_three_rows_conflict(solver):
    result = solve("hard_margin", ALTERNATING, solver, "infeasible")
    assert result.conflict == {"margin": [1, 2, 3]}
    assert result.overlap.point == approx([1])


@each_qp_solver
def test_a_constant_decision(solver):
    result = solve("soft_margin", ALTERNATING, solver, C=1)
    assert result.objective == approx(2)
    assert result.decision_function(ALTERNATING["X"]) == approx([1, 1, 1])
    assert (result.fit.margin, result.fit.inverse_norm) == (None, None)
    assert any("the same for every row" in warning for warning in result.warnings)


@each_lp_solver
def test_feasibility_is_never_the_zero_plane(solver):
    result = solve("feasibility", B, solver, "feasible")
    assert np.all(Y * (X @ result["w"] + result["b"]) > 0)


@each_qp_solver
@pytest.mark.parametrize(
    ("model", "x", "y", "w", "b"),
    [
        pytest.param(SOFT_DUAL, [0, 1, 3, 4, 3.5], [*Y, -1], 2 / 3, -5 / 3, id="capped weights"),
        pytest.param(HARD_DUAL, [0.1, 0.2, 0.3, 0.7], Y, 20, -5, id="singular Gram matrix"),
    ],
)
def test_in_the_dual(solver, model, x, y, w, b):
    """The intercept is the rate at which the optimum grows with the right side of `balance`."""
    result = solve(model, {"X": np.array(x)[:, None], "y": y}, solver)
    assert (*result["w"], result.duals["balance"]) == approx((w, b))


@each_qp_solver
def test_an_exact_fit_is_optimal(solver):
    """The residuals are exactly 0, and the bound is 0 only to rounding."""
    result = solve("least_squares", {"X": [[0.0], [1], [2]], "y": [1.0, 3, 5]}, solver)
    assert (result["w"][0], result["b"]) == approx((2, 1))
