"""Everyday data on which the optimum is awkward: rare classes, rare features and a large C."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from svmdsl.atoms.softplus import ATOM as SOFTPLUS
from svmdsl.risk.losses import Smooth
from svmdsl.risk.methods.line_search import LineSearch


def rare_class(rows, width):
    """Return unscaled features that say little of a rare class, whose mean lies well inside the
    other class. The best hinge then has no weights and b = -1, and each rare row costs 2."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width))
    y = np.where(X[:, 0] / 2 + random.normal(size=rows) > 1.7, 1, -1)
    return {"X": X * np.logspace(-1, 2, width) + np.logspace(0, 2, width), "y": y}


def rare_features(seed):
    random, rows, width = np.random.default_rng(seed), 1500, 150
    X = sparse.csr_array(1.0 * (random.random((rows, width)) < 0.3 / np.arange(1, width + 1)))
    y = np.where(X @ random.normal(size=width) + 0.3 * random.normal(size=rows) > 1.5, 1, -1)
    return {"X": X, "y": y}


@pytest.mark.parametrize("name", ["soft_margin", "soft_margin_dual", "elastic_net"])
def test_a_rare_class_that_the_features_do_not_show(name):
    data = rare_class(12_000, 100)
    result = svmdsl.load(name).solve(data, solver="newton")
    assert result.status == "optimal"
    assert result.objective == approx(2 * np.sum(data["y"] > 0), rel=1e-12)
    assert result.decision_function(data["X"][:50]) == approx(-1, abs=1e-12)


def test_slight_weights_are_not_taken_for_none():
    X, y = rare_class(600, 5).values()
    y = np.where(np.arange(600) % 3, y, 1)
    y[X[:, 1] > np.quantile(X[:, 1], 0.8)] = 1
    w, b = cp.Variable(5), cp.Variable()
    cost = cp.sum_squares(w) / 2e-6 + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    cp.Problem(cp.Minimize(cost)).solve("CLARABEL", tol_gap_rel=1e-12, tol_gap_abs=1e-12)
    result = svmdsl.load("soft_margin").solve({"X": X, "y": y}, {"C": 1e-6}, "newton")
    assert np.linalg.norm(result["w"] - w.value) < 1e-3 * np.linalg.norm(w.value)


def test_a_class_that_costs_nothing():
    data = rare_class(300, 3)
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nminimize 1 + norm(w, 1)"
    text += " + sum(max(0, 1 + w @ X[i] + b) for i in n if y[i] < 0)"
    result = svmdsl.parse(text).solve(data, solver="newton")
    assert (result.status, result.objective) == ("optimal", approx(1))


@pytest.mark.parametrize("kernel, solver", [(None, "newton"), ("rbf", "smo")])
def test_a_budget_that_needs_no_weights(kernel, solver):
    data = rare_class(400, 3)
    result = svmdsl.load("soft_margin_budget").with_kernel(kernel).solve(data, solver=solver)
    assert (result.status, result.objective, result.duals["spend"]) == ("optimal", 0, 0)
    assert np.maximum(0, 1 - data["y"] * result["b"]).sum() <= 200


def test_no_step_on_a_smooth_loss_raises_it():
    """Far past the bend of `log(1 + exp(z)) - z / 100`, the slope is slight but the loss high."""
    loss, change = Smooth(SOFTPLUS, np.ones(1)), np.array([-1e4])
    line = LineSearch([loss], [1.0], [np.zeros(1)], [change], 100.0, 0.0)
    length, (point,), _ = line.minimum(-4900.0, [np.full(1, 0.5)], 2.0, 0.0)
    assert loss.value(point) + 100 * length < np.log(2)


@pytest.mark.slow
def test_dwd_on_rare_features():
    data = rare_features(2)
    result = svmdsl.load("dwd").solve(data, {"C": 1e4}, "newton", standardize=True)
    X = data["X"].toarray()
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    w, t = cp.Variable(X.shape[1]), cp.Variable(len(X), nonneg=True)
    cost = cp.sum(cp.inv_pos(cp.multiply(data["y"], X @ w + cp.Variable()) + t)) + 1e4 * cp.sum(t)
    right = cp.Problem(cp.Minimize(cost), [cp.norm(w) <= 1]).solve("CLARABEL")
    assert (result.status, result.objective) == ("optimal", approx(right, rel=1e-6))


def test_a_repeated_column_of_standardised_sparse_features_is_a_tie():
    X, y = rare_features(0).values()
    best = np.abs(X.T @ (y - y.mean())).argmax()
    X = sparse.hstack([X, X[:, [best]]], format="csr")
    result = svmdsl.load("l1_norm").solve({"X": X, "y": y}, standardize=True)
    assert any("not unique" in each for each in result.warnings)


@pytest.mark.parametrize("name", ["l1_norm", "elastic_net"])
@pytest.mark.parametrize("seed", range(3))
def test_no_weight_is_only_rounding(name, seed):
    weights = np.abs(svmdsl.load(name).solve(rare_features(seed), {"C": 0.5}, "newton")["w"])
    assert weights[weights > 0].min() > 1e-6


@pytest.mark.parametrize("name", ["ls_svm", "logistic"])
def test_a_stiff_loss_on_a_kernel_of_full_rank(name):
    X, y = (each[:700] for each in rare_features(1).values())
    X, C = X.toarray(), 1e5
    K = rbf_kernel(X, gamma=0.3)
    result = svmdsl.load(name).with_kernel("rbf").solve({"X": X, "y": y}, {"C": C, "gamma": 0.3})
    if name == "ls_svm":
        ones = np.ones((700, 1))
        system = np.block([[K + np.eye(700) / C, ones], [ones.T, 0]])
        right = np.hstack([K, ones]) @ np.linalg.solve(system, np.append(y, 0))
    else:
        values, vectors = np.linalg.eigh(K)
        F = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-11]
        right = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(F, y)
        right = right.decision_function(F)
    assert (result.status, result.solver) == ("optimal", "newton")
    assert result.decision_function(X) == approx(right, abs=1e-3)


@pytest.mark.parametrize("name", ["nu_svm", "nearest_hulls"])
def test_classes_that_overlap_so_much_that_the_optimum_is_0(name):
    random = np.random.default_rng(0)
    X, y = random.lognormal(0, 2, (3000, 8)), random.choice([-1, 1], 3000)
    result = svmdsl.load(name).solve({"X": X, "y": y}, solver="newton")
    assert (result.status, result.objective, result.fit.constant) == ("optimal", 0, True)


@pytest.mark.parametrize("apart", [1e-3, 1e-7])
def test_hulls_that_nearly_touch_do_not(apart):
    X = np.random.default_rng(0).random((400, 3))
    X[:200, 0], X[200:, 0] = -X[:200, 0] * (X[:200, 0] > 0.5), apart + X[200:, 0].round()
    result = svmdsl.load("nearest_hulls").solve({"X": X, "y": np.repeat([-1, 1], 200)})
    assert result.status == "optimal"
    assert result["distance"] == approx(apart, rel=1e-5)


def test_a_1_norm_at_a_huge_C_with_many_rows_on_the_edge():
    X = 1.0 * (np.random.default_rng(0).random((4000, 60)) < 0.3)
    y = np.where(X[:, :3].any(axis=1), 1, -1)
    result = svmdsl.load("l1_norm").solve({"X": X, "y": y}, {"C": 1e6}, "newton")
    assert result.status == "optimal"
    assert result["w"] == approx(2.0 * (np.arange(60) < 3), abs=1e-7)


def test_a_study_of_pairs_whose_own_budgets_need_no_weights():
    y = np.repeat([1, 2, 3], [100, 20, 4])
    (run,) = svmdsl.compare("soft_margin_budget", {"X": np.ones((124, 1)), "y": y})
    assert (run.status, run.objective) == ("optimal", 0)
