"""Where an interval of intercepts is optimal, every solver gives its middle, as LIBSVM does."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC, SVR, NuSVC

import svmdsl
from tests.samples import clouds
from tests.solving.solvers import each_qp_solver

DATA = clouds(0, n=30)
HINGE = svmdsl.parse(
    "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
    "minimize w @ w / 2 + C * sum(max(0, 1 - y * (X @ w + b)))\ndecision(x[d]) = w @ x + b\n"
)


@each_qp_solver
@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        ("soft_margin", "linear"),
        (HINGE, "linear"),
        ("soft_margin_dual", "linear"),
        ("kernel_rbf", "rbf"),
    ],
)
def test_a_classifier(model, kernel, solver):
    peer = SVC(C=0.001, kernel=kernel, gamma="auto", tol=1e-10).fit(DATA["X"], DATA["y"])
    assert np.abs(peer.dual_coef_) == approx(0.001), "every multiplier is at its cap"
    result = svmdsl.load(model).solve(DATA, {"C": 0.001}, solver)
    assert result.status == "optimal"
    assert result.decision_function(DATA["X"]) == approx(
        peer.decision_function(DATA["X"]), abs=1e-6
    )


@each_qp_solver
def test_regression(solver):
    values = DATA["X"] @ [3, -2, 1] + 4 * DATA["y"]
    peer = SVR(C=0.001, epsilon=0.1, kernel="linear", tol=1e-10).fit(DATA["X"], values)
    result = svmdsl.load("svr").solve({**DATA, "y": values}, {"C": 0.001, "epsilon": 0.1}, solver)
    assert result.fit.b == approx(peer.intercept_[0], abs=1e-6)


def test_on_a_working_set():
    data = clouds(1, n=3000, d=5)
    peer = SVC(C=1e-6, kernel="linear", tol=1e-10).fit(data["X"], data["y"])
    result = svmdsl.load("soft_margin").solve(data, {"C": 1e-6})
    assert result.fit.b == approx(peer.intercept_[0], abs=1e-6)


def middle_of_the_flat(scores, y):
    """The summed hinge is piecewise linear in b, so its minimisers lie between two of its kinks."""
    kinks = y - scores
    losses = np.maximum(0, 1 - y * (scores + kinks[:, None])).sum(axis=1)
    best = kinks[losses <= losses.min() + 1e-9]
    assert np.ptp(best) > 1e-3, "there is a tie"
    return (best.min() + best.max()) / 2


TUBES = [
    "svr",
    "data X[n, d]\ndata y[n]\nparam epsilon = 1\nvar w[d]\nvar b\n"
    "minimize w @ w + sum(max(0, abs(y - X @ w - b) - epsilon))\ndecision(x[d]) = w @ x + b\n",
]


@each_qp_solver
@pytest.mark.parametrize("model", TUBES, ids=["two slacks", "abs"])
def test_a_tube_that_holds_every_row(model, solver):
    data = {"X": [[1], [2], [3], [4]], "y": [10, 10.2, 10.1, 10.3]}
    result = (svmdsl.parse if "\n" in model else svmdsl.load)(model).solve(
        data, {"epsilon": 1}, solver
    )
    assert result.fit.b == approx((9.3 + 11) / 2, abs=1e-6)
    assert len(result.fit.support) == 0


@pytest.mark.parametrize("solver", ["highs", "schur", "piqp", "clarabel"])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_budget(solver, shift):
    X, y = DATA["X"], DATA["y"]
    fit = (
        svmdsl.load("soft_margin_budget")
        .solve({"X": X + shift, "y": y}, {"budget": 28}, solver)
        .fit
    )
    assert fit.b + shift * fit.w.sum() == approx(middle_of_the_flat(X @ fit.w, y), abs=1e-6)


@each_qp_solver
def test_a_budget_that_is_not_spent(solver):
    """With w = 0 and 15 rows a class, the slacks add up to 15 (1 + |b|) once |b| > 1."""
    result = svmdsl.load("soft_margin_budget").solve(DATA, {"budget": 60}, solver)
    assert result["b"] == approx(0, abs=1e-6)


@each_qp_solver
def test_two_intercepts_that_are_tied_together(solver):
    data = clouds(0, n=32)
    peer = NuSVC(nu=0.875, kernel="linear", tol=1e-12).fit(**data)
    assert np.ptp(np.abs(peer.dual_coef_)) < 1e-9, "every multiplier is at its cap"
    result = svmdsl.load("nu_svm").solve(data, {"nu": 0.875}, solver)
    decisions = result.decision_function(data["X"]) / result["rho"]
    assert decisions == approx(peer.decision_function(data["X"]), abs=1e-5)


@pytest.mark.parametrize("solver", ["highs", "clarabel"])
def test_a_quantile_between_two_rows(solver):
    model = svmdsl.parse(
        "data y[n]\nvar b\nvar p[n] >= 0\nvar q[n] >= 0\n"
        "minimize sum(p + q)\nsubject to y - b == p - q"
    )
    assert model.solve({"y": [1, 2, 5, 9]}, solver=solver)["b"] == approx(3.5)


@pytest.mark.parametrize("solver", ["highs", "schur"])
@pytest.mark.parametrize(
    ("name", "params"), [("soft_margin_budget", {"budget": 30}), ("nu_svm", {"nu": 0.875})]
)
def test_a_dual_has_the_middle_that_its_primal_has(name, params, solver):
    model, data = svmdsl.load(name), clouds(0, n=32)
    primal = model.solve(data, params)
    assert np.abs(primal["t"][primal.fit.support - 1]).min() > 1e-4, "no row is on the margin"
    assert model.dual().solve(data, params, solver).fit.b == approx(primal.fit.b, abs=1e-7)


@pytest.mark.parametrize("name", ["huber_hinge", "elastic_net", "robust", "ordinal"])
@pytest.mark.parametrize("seed", range(3))
def test_mirrored_classes_leave_a_duals_intercept_at_0(name, seed):
    """Every row is deep inside the margin, so the tie is wide, and by symmetry its middle is 0."""
    half = 0.05 * np.random.default_rng(seed).normal(size=(6, 1))
    data = {"X": np.vstack([half, -half]), "y": [1] * 6 + [2] * 6}
    assert svmdsl.load(name).dual().solve(data, {"C": 0.1})["b"] == approx(0, abs=1e-6)
