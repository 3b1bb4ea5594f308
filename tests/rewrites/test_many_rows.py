"""A ball round many rows, and the norm of many rows, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl

BALL = """
data X[n, d]
data c[n]
param C = 0.05
var R
var a[d]
var t[n] >= 0
minimize R^2 + C * sum(t)
subject to inside: {} <= R^2 + t[i] for i in n
"""
X = np.random.default_rng(0).normal(size=(900, 3)) * [1, 2, 3]
c = np.linspace(1, 2, 900)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distance", "weights", "C", "shift"),
    [
        ("norm(X[i] - a)^2", 1.0, 0.05, 0),
        ("norm(X[i] - a)^2", 1.0, 0.05, 1e6),
        ("norm(X[i] - a)^2", 1.0, 0.001, 0),  # so cheap that the radius is 0
        ("c[i] * sum(j * (X[i, j] - a[j])^2 for j in d)", np.outer(c, [1, 2, 3]), 0.05, 0),
    ],
)
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_ball_round_the_data(distance, weights, C, shift, solver):
    model, data = svmdsl.parse(BALL.format(distance)), {"X": X + shift, "c": c}
    result = model.solve(data, {"C": C}, solver)
    a, S, t = cp.Variable((1, 3)), cp.Variable(nonneg=True), cp.Variable(900, nonneg=True)
    inside = cp.sum(cp.multiply(weights, (X - np.ones((900, 1)) @ a) ** 2), axis=1) <= S + t
    value = cp.Problem(cp.Minimize(S + C * cp.sum(t)), [inside]).solve("CLARABEL")
    assert (result.status, result.objective) == ("optimal", approx(value, rel=1e-6))
    assert result["a"] - shift == approx(a.value[0], abs=2e-3)
    assert np.abs(result.duals["inside"]) == approx(inside.dual_value, abs=1e-4)


def test_the_spread_of_each_class():
    model = svmdsl.parse(
        "data A[p, d]\ndata B[q, d]\nvar w[d]\n"
        "minimize norm(A @ w) + norm(B @ w - 1)\nsubject to gap: sum(w) == 1"
    )
    data = {"A": X[:500], "B": X[500:, ::-1]}
    rewrites = [each.name for each in model.explain(data, solver="clarabel").rewrites]
    assert rewrites.count("shorten") == 2
    result, w = model.solve(data, solver="clarabel"), cp.Variable(3)
    cost, gap = cp.norm(data["A"] @ w) + cp.norm(data["B"] @ w - 1), cp.sum(w) == 1
    assert result.objective == approx(cp.Problem(cp.Minimize(cost), [gap]).solve(), rel=1e-6)
    assert result["w"] == approx(w.value, abs=1e-4)
    assert abs(result.duals["gap"]) == approx(abs(gap.dual_value), rel=1e-4)


def test_a_ball_round_a_few_wide_rows():
    """Orthonormal rows: the centre is their mean, at a squared distance of 1 - 1/n from each."""
    data = {"X": np.linalg.qr(np.random.default_rng(0).normal(size=(300, 20)))[0].T + 7}
    model = svmdsl.load("svdd")
    result = model.solve(data)
    assert result.objective == approx(1 - 1 / 20)
    assert result["c"] == approx(data["X"].mean(axis=0), abs=1e-6)
