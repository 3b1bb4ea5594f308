"""Smooth losses with a kernel that is not held whole, against CVXPY and scikit-learn."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.metrics import Distances, Gaussian
from svmdsl.problem.operators.pairwise.nystrom import Nystrom
from svmdsl.problem.operators.pairwise.triangle import Triangle
from svmdsl.risk.kernel import KernelWeights
from tests.risk.test_smooth import HEADER, LOGISTIC, MODELS, RIDGE, clouds, logistic, ridge
from tests.solving.solvers import staged

ROWS = 530

TWINS = {name: MODELS[name] for name in ("exponential", "huber", "cubed hinge", "dwd", "a ball")}
TWINS["a budget"] = (
    f"minimize 1/2 * norm(w)^2\nsubject to side: {LOGISTIC} <= 330",
    lambda w, m: (ridge(w), [logistic(m) <= 330]),
)
TWINS["two losses"] = (
    f"{RIDGE}{LOGISTIC} + sum((1 - m[i])^2 for i in n if i <= 100)",
    lambda w, m: (ridge(w) + logistic(m) + cp.sum_squares(1 - m[:100]), []),
)
TWINS["pairs of rows"] = (
    f"{RIDGE}{LOGISTIC} + sum((m[i] - m[j])^2 for i in n, j in n if j == i + 1)",
    lambda w, m: (ridge(w) + logistic(m) + cp.sum_squares(cp.diff(m)), []),
)


@pytest.fixture(autouse=True)
def never_held(monkeypatch):
    """Falling back on the whole kernel would hide a failure. These kernels stand for ones that are
    too large for it to be quicker."""
    monkeypatch.setattr("svmdsl.risk.methods.smooth_kernel.system.OUTGROWN", np.inf)
    monkeypatch.setattr(KernelWeights, "held", lambda _: pytest.fail("the kernel was held whole"))


@pytest.fixture
def products(monkeypatch):
    """The precision of each product with the kernel."""
    found, dot = [], Triangle.dot
    monkeypatch.setattr(Triangle, "dot", lambda s, *rest: found.append(s.dtype) or dot(s, *rest))
    return found


@cache
def mapped(features, gamma):
    """Rows whose dot products are the kernel's."""
    values, vectors = np.linalg.eigh(rbf_kernel(clouds(ROWS, features)["X"], gamma=gamma))
    return (vectors * np.sqrt(values.clip(0)))[:, values > 1e-11]


def solved(text, data, gamma):
    model = svmdsl.parse(text if text.startswith("data") else HEADER + text).with_kernel("rbf")
    result = model.solve(data, {"gamma": gamma}, solver="newton")
    assert result.status == "optimal", result.reason
    return result


@pytest.mark.parametrize("name", TWINS)
def test_against_cvxpy(name, monkeypatch):
    monkeypatch.setattr("svmdsl.risk.methods.smooth_kernel.system.RANK", 0.2)
    data, rows, (text, twin) = clouds(ROWS, 1), mapped(1, 1.0), TWINS[name]
    result, w, b = solved(text, data, 1.0), cp.Variable(rows.shape[1]), cp.Variable()
    cost, constraints = twin(w, cp.multiply(data["y"], rows @ w + b))
    value = cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")
    assert result.bound <= result.objective == approx(value, rel=1e-6)
    assert result.decision_function(data["X"]) == approx(rows @ w.value + b.value, abs=1e-3)
    if "side" in result.duals:
        assert abs(result.duals["side"]) == approx(constraints[0].dual_value, rel=1e-3)


@pytest.mark.parametrize(("features", "C"), [(8, 1e-6), (8, 1), (8, 300), (8, 1e6), (1, 1e5)])
def test_logistic_regression_predicts_as_scikit_learn_does(features, C):
    data, rows = clouds(ROWS, features), mapped(features, 0.1)
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(rows, data["y"])
    expected = peer.decision_function(rows)
    found = solved(f"{RIDGE}{C} * {LOGISTIC}", data, 0.1).decision_function(data["X"])
    assert found == approx(expected, abs=1e-4 * np.ptp(expected))


@pytest.mark.parametrize("C", [1, 1e7])
def test_squares_solve_their_linear_system(C):
    data, ones = clouds(ROWS, 8), np.ones((ROWS, 1))
    kernel = rbf_kernel(data["X"], gamma=0.2)
    system = np.block([[kernel + np.eye(ROWS) / (2 * C), ones], [ones.T, 0]])
    *weights, b = np.linalg.solve(system, np.append(data["y"], 0))
    result = solved(f"{RIDGE}{C} * sum((1 - m)^2)", data, 0.2)
    assert result["w"] == approx(weights, abs=1e-4 * np.ptp(weights))
    assert result["b"] == approx(b, abs=1e-5)


def test_softmax_meets_its_conditions_of_optimality():
    X = clouds(ROWS)["X"]
    y = np.digitize(X[:, 0] * X[:, 1], [-0.3, 0.3])
    text = "data X[n, d]\ndata y[n] in k\nvar W[k, d]\nvar b[k]\ndecision(x[d]) = W @ x + b\n"
    text += "let loss(i) = log(sum(exp(W @ X[i] + b))) - W[y[i]] @ X[i] - b[y[i]]\n"
    text += "minimize 1/2 * norm(W)^2 + 10 * sum(loss(i) for i in n)"
    scores = solved(text, {"X": X, "y": y}, 0.5).decision_function(X)
    weights = 10 * (np.eye(3)[y] - softmax(scores, axis=1))
    assert weights.sum(axis=0) == approx(0, abs=1e-6)
    assert np.ptp(scores - rbf_kernel(X, gamma=0.5) @ weights, axis=0) == approx(0, abs=1e-3)


@pytest.mark.parametrize("name", ["logistic", "dwd", "ls_svm"])
def test_a_kernel_too_large_to_hold_takes_few_products(name, products, monkeypatch):
    monkeypatch.setattr("svmdsl.risk.solving.MAX_ENTRIES", 1000)
    result = svmdsl.load(name).with_kernel("rbf").solve(clouds(1500, 20))
    assert (result.status, result.solver) == ("optimal", "newton")
    assert products.count(float) == 2
    assert 0 < products.count(np.float32) <= 12


def test_a_start_at_the_answer_takes_no_step(products):
    model, data = svmdsl.load("dwd").with_kernel("rbf"), clouds(ROWS)
    start = staged(model, data).next_start
    products.clear()
    assert staged(model, data, start=start).status == "optimal"
    assert np.float32 not in products


def test_a_stiff_loss_that_is_level_beyond_the_margin():
    data = clouds(ROWS, 20)
    result = solved(f"{RIDGE}1000 * sum(max(0, 1 - m)^2)", data, 0.05)
    misses = np.maximum(1 - data["y"] * result.decision_function(data["X"]), 0)
    assert result["w"] == approx(2000 * data["y"] * misses, abs=1e-3)


def test_rows_with_no_slope_have_no_weight():
    data = clouds(ROWS)
    result = solved(MODELS["cubed hinge"][0], data, 0.5)
    inside = data["y"] * result.decision_function(data["X"]) < 1
    assert list(result["w"] != 0) == list(inside)


def test_the_time_limit_leaves_a_point():
    result = svmdsl.load("logistic").with_kernel("rbf").solve(clouds(ROWS), time_limit=1e-6)
    assert (result.status, result.reason) == ("unsolved", "newton reached the time limit")
    assert result.objective == approx(ROWS * np.log(2))


def gaussian(X):
    return Gram(Gaussian(0.3, (Distances(X, X),)), (len(X), len(X)))


@pytest.mark.parametrize(("dtype", "error"), [(float, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize("room", [0, 10**6, 10**9])
def test_a_triangle_gives_the_whole_product(dtype, error, room, monkeypatch):
    monkeypatch.setattr("svmdsl.problem.operators.pairwise.triangle.BATCH", 2)
    X = clouds(ROWS)["X"]
    triangle = Triangle(gaussian(X).formula, (ROWS, ROWS), dtype, room)
    for x in X, X[:, 0]:
        assert triangle.dot(x) == approx(rbf_kernel(X, gamma=0.3) @ x, abs=error)


def test_nystroms_approximation_stops_at_the_rank_of_the_kernel():
    X = np.tile(clouds(100)["X"], (6, 1))
    low = Nystrom.of(gaussian(X), 600)
    assert low.factor.shape[1] == 100
    assert np.abs(low.dot(np.eye(600)) - rbf_kernel(X, gamma=0.3)).max() < 1e-9
