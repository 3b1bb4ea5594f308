"""Losses of several scores a row: their Hessians against the formula, and their fits against
CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.risk.design import Design, Pick, Product
from svmdsl.risk.features import Features
from svmdsl.risk.losses import Hinge, Largest
from svmdsl.risk.methods.curved import Curved
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

ROWS, WIDTH, CLASSES = 30, 5, 4


@pytest.fixture(params=[False, True], ids=["whole", "by outputs"])
def either_gram(request, monkeypatch):
    def suits(part):
        return request.param and sum(each.outputs for each in part.whole.products) > 1

    monkeypatch.setattr(Curved, "suits_outputs", property(suits))


def rivals():
    """Return the design of each row's rival scores less its own, and the same as a matrix."""
    random, k = np.random.default_rng(0), CLASSES
    X, y = random.normal(size=(ROWS, WIDTH)), np.arange(ROWS) % k
    rows, others = np.nonzero(y[:, None] != np.arange(k))
    scale = random.uniform(1, 2, len(rows))
    picks = Pick(scale, rows * k + others), Pick(-scale, rows * k + y[rows])
    intercepts = Pick(scale, k * WIDTH + others), Pick(-scale, k * WIDTH + y[rows])
    product = Product(Features.of(X), 0, k, picks)
    signs = scale[:, None] * (np.eye(k)[others] - np.eye(k)[y[rows]])
    matrix = np.hstack([(signs[:, :, None] * X[rows, None]).reshape(len(rows), -1), signs])
    return Design(matrix.shape, intercepts, (product,)), matrix, rows


def by_differences(loss, v):
    """Return the Jacobian of the envelope's slopes, which are piecewise linear."""
    steps = 1e-6 * np.eye(len(v))
    return np.array([loss.slopes(v + e, 2.0) - loss.slopes(v - e, 2.0) for e in steps]) / 2e-6


@pytest.mark.usefixtures("either_gram")
@pytest.mark.parametrize("outer", [Hinge(0.0, 1.0), Hinge(1.0, 1.0), Hinge(0.0, np.inf, 0.3)])
@pytest.mark.parametrize("share", [1.0, 0.6])
def test_a_hessian_in_some_variables_and_its_update(outer, share):
    (design, matrix, owners), random = rivals(), np.random.default_rng(1)
    kept = random.random(matrix.shape[1]) < share
    loss, matrix = Largest(outer, owners), matrix[:, kept]
    risk = Risk((Cost(loss, design.narrowed(kept), 0.0 * owners),), *np.zeros((2, kept.sum())))
    v, last = random.normal(size=len(owners)) / 2, None
    for _ in range(3):
        hessian = Hessian(risk, [loss.curvature(v, 2.0)], last)
        assert (hessian.formed is None) == (last is None)
        hessian.formed = hessian.dense()
        assert hessian.formed == approx(matrix.T @ by_differences(loss, v) @ matrix, abs=1e-6)
        v, last = v + random.normal(size=len(v)) * (owners % 7 == 0), hessian


@pytest.mark.usefixtures("either_gram")
@pytest.mark.parametrize("solver", ["newton", "proximal"])
@pytest.mark.parametrize("loss", ["largest", "softmax"])
def test_classes_with_a_1_norm(loss, solver):
    random = np.random.default_rng(2)
    X, y = random.normal(size=(45, 80)), np.arange(45) % 3
    scores = "(W[k] - W[y[i]]) @ X[i] + b[k] - b[y[i]]"
    term = {
        "largest": f"max(0, max(1 + {scores} for k in K if k != y[i]))",
        "softmax": f"log(sum(exp({scores}) for k in K))",
    }
    head = "data X[n, d]\ndata y[n] in K\nvar W[K, d]\nvar b[K]\n"
    model = svmdsl.parse(f"{head}minimize sum(abs(W)) + sum({term[loss]} for i in n)")
    result, W, own = (
        model.solve({"X": X, "y": y}, solver=solver),
        cp.Variable((80, 3)),
        np.eye(3)[y],
    )
    z = X @ W + np.ones((45, 1)) @ cp.Variable((1, 3))
    top = cp.log_sum_exp(z, axis=1) if loss == "softmax" else cp.max(z + 1 - own, axis=1)
    cost = cp.sum(cp.abs(W)) + cp.sum(top) - cp.sum(cp.multiply(own, z))
    assert (result.status, result.solver) == ("optimal", solver)
    assert result.objective == approx(cp.Problem(cp.Minimize(cost)).solve("CLARABEL"), rel=1e-6)


def test_the_worst_row_of_groups_of_very_different_sizes():
    random = np.random.default_rng(3)
    X, y, bag = random.normal(size=(260, 4)), np.sign(random.normal(size=260)), np.arange(260)
    X[:, 0], bag = X[:, 0] + 2 * y, bag.clip(0, 60)
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in {-1, 1}\ndata bag[n] in G\nvar w[d]\nvar b\nvar t[G] >= 0\n"
        "minimize w @ w / 2 + sum(t)\n"
        "subject to y[i] * (w @ X[i] + b) >= 1 - t[g]  for g in G, i in n if bag[i] == g"
    )
    result = model.solve({"X": X, "y": y, "bag": bag}, solver="newton")
    w, t = cp.Variable(4), cp.Variable(61, nonneg=True)
    rows = cp.multiply(y, X @ w + cp.Variable()) >= 1 - t[bag]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(t)), [rows]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result["w"] == approx(w.value, abs=1e-5)
