"""Exponential, power and semidefinite cones are held to the same standard as a hinge."""

import tracemalloc
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import svmdsl
from svmdsl import backends, certify
from svmdsl.backends import Settings
from svmdsl.problem.deadline import Deadline
from tests.samples import HEADER, clouds

CLASSES = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
DECISION = "\ndecision(x[d]) = w @ x + b"
LOSSES = {
    "logistic": "sum(log(1 + exp(-y * (X @ w + b))))",
    "as a likelihood": "sum(log(1 + exp(X @ w + b)) - (y + 1) / 2 * (X @ w + b))",
    "exponential": "sum(exp(-y * (X @ w + b)))",
}
INSTALLED = {each.name for each in backends.available() if each.version()}


def solvers(*names):
    return [
        pytest.param(name, marks=pytest.mark.skipif(name not in INSTALLED, reason="not installed"))
        for name in names
    ]


def classifier(objective):
    return svmdsl.parse(f"{CLASSES}minimize {objective}{DECISION}")


def points(apart, n=60):
    X, y = np.random.default_rng(0).normal(size=(n, 3)), np.resize([1, -1], n)
    return X + apart * y[:, None], y


def peer(X, y, C):
    return LogisticRegression(C=C, solver="newton-cholesky", tol=1e-14).fit(X, y)


@pytest.mark.parametrize("solver", solvers("clarabel", "scs", "pyomo:ipopt", "scip"))
def test_logistic_weights_are_right_to_rounding(solver):
    X, y = points(0.4, 30)
    model = classifier(f"norm(w)^2 / 2 + C * {LOSSES['logistic']}")
    result, right = model.solve({"X": X, "y": y}, solver=solver, time_limit=20), peer(X, y, 1)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    assert result["w"] == approx(right.coef_[0], abs=1e-10)
    assert result.decision_function(X) == approx(right.decision_function(X), abs=1e-10)


@pytest.mark.parametrize("scale, shift", [(1e-6, 0), (1e6, 0), (1, 1e6), ([1e-5, 1, 1e5], 0)])
def test_units_and_origin_change_no_prediction(scale, shift):
    X, y = points(0.4)
    moved = X * scale + shift
    result = classifier(LOSSES["logistic"]).solve({"X": moved, "y": y})
    assert result.status == "optimal"
    right = peer(X, y, np.inf).decision_function(X)
    assert result.decision_function(moved) == approx(right, abs=1e-7)


@pytest.mark.parametrize("C", [1e-6, 1e6])
def test_separable_data_has_an_optimum_under_any_regulariser(C):
    X, y = points(3)
    model = classifier(f"norm(w)^2 / 2 + C * {LOSSES['logistic']}")
    result = model.solve({"X": X, "y": y}, {"C": C})
    assert result.status == "optimal"
    slopes = C * y * expit(-y * (X @ result["w"] + result["b"]))
    assert result["w"] == approx(slopes @ X, rel=1e-7)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("wholly", [True, False])
def test_separable_data_has_no_optimum_without_one(loss, wholly):
    X, y = points(3 if wholly else 0.2)
    if not wholly:  # a feature that only one row has
        X = np.column_stack([X, np.arange(len(y)) == 0])
    result = classifier(loss).solve({"X": X, "y": y})
    assert result.status == "unsolved"
    assert result.reason.startswith("there is no optimum")


def test_one_row_on_the_wrong_side_restores_the_optimum():
    X, y = points(3)
    X[0] = X[y == -1].mean(axis=0)
    result = classifier(LOSSES["logistic"]).solve({"X": X, "y": y})
    assert result.status == "optimal"
    assert result["w"] == approx(peer(X, y, np.inf).coef_[0], rel=1e-7)


@pytest.mark.parametrize("solver", solvers("clarabel", "scs", "pyomo:ipopt"))
@pytest.mark.parametrize(
    "text",
    [
        "var x\nminimize exp(x)",
        "var x\nminimize 1000 + exp(x)",
        "var x\nvar t\nminimize t\nsubject to\n  1 + exp(x) <= t",
        "var x >= 1\nminimize 1000 + 1/x",
        "var x >= 1\nminimize 5 + x^(-2)",
        "var x[3]\nminimize log(sum(exp(x))) - x[1]\nsubject to\n  x[1] == x[2]",
        "var x >= 1\nvar u >= 0\nminimize 10 + x^2 / u",
        "var x >= 1\nmaximize log(x)",
    ],
)
def test_an_infimum_that_is_only_approached_is_no_optimum(text, solver):
    result = svmdsl.parse(text).solve(solver=solver, solver_options=BRIEFLY.get(solver))
    assert result.status == "unsolved"
    assert result.reason.startswith("there is no optimum")


BRIEFLY = {"scs": {"max_iters": 2000}}


@pytest.mark.parametrize(
    "text, optimum",
    [
        ("var x in [-40, 0]\nminimize 1 + exp(x)", 1),
        ("var x\nvar z\nminimize 1 + (z - 1)^2\nsubject to\n  exp(x) <= 5", 1),
        ("var x[2]\nminimize log(sum(exp(x))) - mean(x)", np.log(2)),
        ("var x\nminimize exp(x)\nsubject to\n  x >= 20", np.exp(20)),
        ("var x\nminimize exp(x)\nsubject to\n  x >= -30", np.exp(-30)),
        ("var x >= 0\nminimize x * log(x) - 15 * x", -np.exp(14)),
        ("var x >= 0\nmaximize log(x) - x / 1e9", np.log(1e9) - 1),
        ("var x\nminimize abs(x - 1e6)^1.5 + abs(x + 1e6)^1.5", 2e9),
        ("var x[2]\nminimize 1 + norm(x, 3) - x[1] / 2", 1),
    ],
)
def test_an_optimum_far_out_or_on_a_flat_is_still_one(text, optimum):
    result = svmdsl.parse(text).solve()
    assert result.status == "optimal"
    assert result.objective == approx(optimum, rel=1e-9, abs=0)


@pytest.mark.parametrize("solver", solvers("clarabel", "scs", "pyomo:ipopt"))
def test_duals_are_the_rates_of_the_optimum(solver):
    """For right sides r and k, the optimum is log(r²/8) + (2·k²)^(1/3)."""
    text = """var x[2] >= 0\nvar z[2]\nmaximize sum(log(x)) + sum(z)\nsubject to
      budget: [1, 2] @ x <= 4\n  ball: sum(abs(z)^1.5) <= 8"""
    result = svmdsl.parse(text.replace("      ", "  ")).solve(solver=solver)
    assert result["x"] == approx([2, 1], rel=1e-10)
    assert result.duals["budget"] == approx(2 / 4, rel=1e-10)
    assert result.duals["ball"] == approx(2 / 3 * (2 / 8) ** (1 / 3), rel=1e-10)


@pytest.mark.parametrize("solver", solvers("clarabel", "scs"))
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_matrices_are_right_to_rounding(size, solver):
    """The nearest semidefinite matrix clips eigenvalues; the nuclear norm shrinks singular ones."""
    A = size * np.random.default_rng(1).normal(size=(4, 4))
    values, Q = np.linalg.eigh(A + A.T)
    nearest = svmdsl.parse("data A[p, p]\nvar M[p, p] psd\nminimize norm(M - A)^2")
    result = nearest.solve({"A": A + A.T}, solver=solver)
    assert result["M"] == approx(Q * values.clip(0) @ Q.T, abs=1e-10 * size)
    U, singular, V = np.linalg.svd(A[:3], full_matrices=False)
    text = f"data A[p, q]\nvar W[p, q]\nminimize norm(W - A)^2 / 2 + {size} * norm(W, nuc)"
    result = svmdsl.parse(text).solve({"A": A[:3]}, solver=solver)
    assert result["W"] == approx(U * (singular - size).clip(0) @ V, abs=1e-10 * size)


@pytest.mark.parametrize("solver", solvers("clarabel", "scs"))
@pytest.mark.parametrize(
    "status, text",
    [
        ("infeasible", "var x\nminimize x\nsubject to\n  exp(x) <= x + 0.999"),
        ("infeasible", "var x\nsubject to\n  log(1 + exp(x)) + log(1 + exp(-x)) <= 1.38"),
        ("infeasible", "var x[2]\nsubject to\n  norm(x, 3) <= 1e6\n  sum(x) >= 1.6e6"),
        ("infeasible", "var M[2, 2] psd\nsubject to\n  trace(M) <= 1\n  M[1, 2] >= 0.501"),
        ("feasible", "var x\nsubject to\n  exp(x) <= x + 1.001"),
        ("unbounded", "var x\nminimize exp(x) + x / 1000"),
        ("unbounded", "var x\nminimize log(1 + exp(x)) - 1.001 * x"),
        ("unbounded", "var x[2]\nminimize norm(x, 3) - 0.8 * sum(x)"),
        ("unbounded", "var M[2, 2] psd\nminimize trace(M) - 2.01 * M[1, 2]"),
    ],
)
def test_infeasible_and_unbounded_are_proved(status, text, solver):
    result = svmdsl.parse(text).solve(solver=solver)
    assert result.status == status
    assert status == "feasible" or result.bound_source == "checked"


@pytest.mark.parametrize(
    "function",
    ["sum(exp(x))", "sum(log(1 + exp(3 * x)))", "log(sum(exp(4 * x)))", "sum(abs(x)^1.5)"]
    + ["norm(x, 3)", "norm(diag(x), nuc)"],
)
def test_doctored_answers_are_turned_down(function):
    problem = svmdsl.parse(f"var x[2]\nminimize {function} + norm(x - [2, 3])^2").compile()
    true = backends.find("clarabel").solve(problem, Settings())
    optimum, past = problem.cost(true.x), Deadline(0)
    assert certify.prove_optimal(problem, true, past).status == "optimal"
    higher = {name: values * 1.02 + 0.02 for name, values in true.x.items()}
    lower = {name: values - 0.01 * (name != "x") for name, values in true.x.items()}
    random = np.random.default_rng(0)
    for x in (higher, lower):
        for noise in (0, 1e-3, 1):
            y = {k: v + noise * random.normal(size=len(v)) for k, v in true.duals.items()}
            checked = certify.prove_optimal(problem, replace(true, x=x, duals=y), past)
            assert checked.status == "unsolved"
            assert checked.bound is None or checked.bound <= optimum + 1e-8
            assert certify.prove_infeasible(problem, y) is None
    assert not certify.is_unbounded(problem, true.x, {k: -v for k, v in true.x.items()})


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_cubic_penalty_in_any_units(scale):
    """With two points at ±a, the hinges cost 2·max(0, 1 - a·w), against w³."""
    model = classifier("sum(abs(w)^3) + sum(max(0, 1 - y * (X @ w + b)))")
    result = model.solve({"X": [[scale], [-scale]], "y": [1, -1]})
    w = min(1 / scale, np.sqrt(2 * scale / 3))
    assert result.status == "optimal"
    assert result.objective == approx(w**3 + 2 * max(0, 1 - scale * w), rel=1e-6, abs=0)


def test_large_counts_under_a_poisson_loss():
    """The fitted rates have the moments of the counts."""
    X = points(0)[0]
    y = np.random.default_rng(0).poisson(np.exp(X @ [0.3, 0.2, 0] + 14)).astype(float)
    text = (
        "data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nminimize sum(exp(X @ w + b) - y * (X @ w + b))"
    )
    result = svmdsl.parse(text).solve({"X": X, "y": y})
    assert result.status == "optimal"
    assert np.exp(X @ result["w"] + result["b"]) @ X == approx(y @ X, rel=1e-9)


def test_a_matrix_that_must_grow_has_no_optimum_but_one_that_may_grow_has():
    """M[1, 1] · M[2, 2] >= 1, and nothing holds or needs M[3, 3]."""
    text = "var M[3, 3] psd\nminimize 1 + M[1, 1]\nsubject to\n  M[1, 2] == 1"
    assert svmdsl.parse(text).solve().reason.startswith("there is no optimum")
    for cap in (1, 1e4):
        result = svmdsl.parse(f"{text}\n  M[2, 2] <= {cap}").solve()
        assert (result.status, result.objective) == ("optimal", approx(1 + 1 / cap, rel=1e-8))


def test_a_kernel_logistic_predicts_as_one_on_explicit_features():
    X, y = points(0.4, 40)
    values, Q = np.linalg.eigh(np.exp(-0.5 * np.sum((X[:, None] - X) ** 2, axis=2)))
    F = Q * np.sqrt(values)
    model = classifier(f"norm(w)^2 / 2 + C * {LOSSES['logistic']}").with_kernel("rbf")
    result = model.solve({"X": X, "y": y}, {"gamma": 0.5})
    assert result.decision_function(X) == approx(peer(F, y, 1).decision_function(F), abs=1e-9)


def test_a_norm_of_thousands_of_helpers_is_certified_without_its_dense_hessian():
    data, w, b = clouds(0, 4000, 3), cp.Variable(3), cp.Variable()
    model = svmdsl.parse(
        HEADER + "var w[d]\nvar b\nminimize w @ w + norm(max(0, 1 - y * (X @ w + b)))"
    )
    tracemalloc.start()
    try:
        result, peak = model.solve(data, solver="clarabel"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    short = cp.pos(1 - cp.multiply(data["y"], data["X"] @ w + b))
    right = cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.norm(short))).solve(cp.CLARABEL)
    assert (result.status, result.objective) == ("optimal", approx(right, rel=1e-6))
    assert peak < 8 * 4000**2
