"""A polynomial kernel of unscaled rows."""

import math

import cvxpy as cp
import numpy as np
import pytest

import svmdsl

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(30, 80, (120, 2))
Y = np.sign(np.sum((X - 55) ** 2, axis=1) - 400 + RANDOM.normal(0, 100, 120))


def cubic(rows):
    """The features of (p·q + 1)³."""
    powers = [(i, j) for i in range(4) for j in range(4 - i)]
    weights = [math.comb(3, i) * math.comb(3 - i, j) for i, j in powers]
    return np.sqrt(weights) * np.prod(rows[:, None] ** np.array(powers), axis=2)


@pytest.mark.parametrize("form", ["dual", "primal"])
def test_it_matches_the_linear_model_on_the_monomials(form):
    mean, size = cubic(X).mean(axis=0), np.maximum(cubic(X).std(axis=0), 1)
    u, b = cp.Variable(10), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(Y, (cubic(X) - mean) / size @ u + b)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(u / size) / 2 + hinge)).solve("CLARABEL")

    primal = svmdsl.load("soft_margin").with_kernel("poly")
    model = svmdsl.load("kernel_poly") if form == "dual" else primal
    result = model.solve({"X": X, "y": Y}, {"gamma": 1, "coef0": 1})
    assert result.status == "optimal"
    assert result.objective == pytest.approx(best, rel=2e-6)
    expected = (cubic(X + 1) - mean) / size @ u.value + b.value
    assert result.decision_function({"X": X + 1}) == pytest.approx(expected, abs=1e-2)


def test_decisions_that_are_lost_in_rounding_are_not_called_optimal():
    result = svmdsl.load("kernel_poly").solve({"X": 10 * X, "y": Y}, time_limit=5)
    assert result.status == "unsolved"
    assert "standardize" in result.reason
