"""Newton's method with a large C, unscaled features, and answers at which the weights are 0."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmdsl
from svmdsl.risk.methods.newton import Newton
from tests.samples import clouds


@pytest.fixture
def steps(monkeypatch):
    """A list that gains an entry at each Newton step."""
    taken, step = [], Newton._step
    monkeypatch.setattr(Newton, "_step", lambda self: taken.append(1) or step(self))
    return taken


def test_a_budget_has_the_support_rows_of_the_soft_margin_that_spends_it():
    data = clouds(0, 300)
    svc = SVC(kernel="linear", C=0.05, tol=1e-9).fit(data["X"], data["y"])
    budget = np.maximum(0, 1 - data["y"] * svc.decision_function(data["X"])).sum()
    result = svmdsl.load("soft_margin_budget").solve(data, {"budget": budget}, "newton")
    assert set(result.fit.support) == set(svc.support_ + 1)


def test_a_conflict_is_found_when_the_worst_rows_are_all_of_one_class():
    X = np.random.default_rng(0).normal(size=(600, 2))
    data = {"X": X, "y": np.where(np.arange(600) < 100, 1, -1)}
    assert svmdsl.load("hard_margin").solve(data, solver="newton").status == "infeasible"


def test_separable_classes_at_a_huge_c_take_few_steps(steps):
    X, y = load_digits(n_class=5, return_X_y=True)
    X, y = X[:300], y[:300]
    result = svmdsl.load("crammer_singer").solve({"X": X, "y": y}, {"C": 1e6}, "newton")
    W, own = cp.Variable((64, 5)), np.eye(5)[y]
    scores = X @ W
    lead = cp.sum(cp.multiply(own, scores), axis=1, keepdims=True) @ np.ones((1, 5)) - scores
    hard = cp.Problem(cp.Minimize(cp.sum_squares(W) / 2), [lead >= 1 - own])
    assert result.objective == approx(hard.solve("CLARABEL"), rel=1e-5)
    assert len(steps) < 300


def test_a_first_step_that_is_far_too_long_is_cut_back():
    data = clouds(0, 100)
    data["X"] = data["X"] * 1e4
    assert svmdsl.load("robust").solve(data, {"radius": 0}, "newton").status == "optimal"


def test_a_kernel_of_low_rank_keeps_its_norm_at_a_huge_c():
    x, y = np.array([0.0, 1, 3, 4]), [-1, -1, 1, 1]
    model = svmdsl.load("ls_svm").with_kernel("poly")
    result = model.solve({"X": x[:, None], "y": y}, {"C": 1e6, "gamma": 1})
    assert result.norms["w"] == approx(np.polyfit(x**3, y, 1)[0], rel=1e-5)


def test_newton_soon_hands_over_where_a_norm_has_no_slope(steps):
    data = {"X": [[0, 1], [1, 3]], "y": [-1, 1]}
    assert svmdsl.load("robust").solve(data, {"radius": 100}).objective == approx(2)
    assert len(steps) < 20


def test_rows_with_both_labels_at_a_huge_c_leave_the_hard_margin_of_the_rest():
    """Each such pair costs 2 C wherever its decision is in [-1, 1]."""
    X, y = (clouds(0, 60, 10)[name] for name in "Xy")
    data = {"X": np.vstack([X, X[:10]]), "y": np.append(y, -y[:10])}
    model = svmdsl.load("soft_margin").with_kernel("rbf")
    result = model.solve(data, {"C": 1e6, "gamma": 0.1}, "newton")
    w, b = cp.Variable(60), cp.Variable()
    f = np.linalg.cholesky(rbf_kernel(X, gamma=0.1)) @ w + b
    rows = [cp.abs(f[:10]) <= 1, cp.multiply(y, f)[10:] >= 1]
    cp.Problem(cp.Minimize(cp.sum_squares(w)), rows).solve("CLARABEL")
    assert result.decision_function(X) == approx(f.value, abs=1e-3)
