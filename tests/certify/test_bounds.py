"""A variable that is at its bound is exactly on it, and one that is near it stays off it."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from svmdsl import certify
from svmdsl.problem import Answer
from tests.backends.problems import affine, minimize, rows, squares, var
from tests.samples import HEADER
from tests.solving.solvers import QP

DUAL = (
    HEADER
    + """
var a[n] in [0, 5]
let w = sum(a[i] * y[i] * X[i] for i in n)
maximize sum(a) - 1/2 * sum(a[i] * a[j] * y[i] * y[j] * (X[i] @ X[j]) for i in n, j in n)
subject to
  y @ a == 0
let b = mean(y[i] - w @ X[i] for i in n if 0 < a[i] < 5)
"""
)


@pytest.mark.parametrize(
    ("solver", "count", "seed"),
    [(name, 50, 0) for name in QP] + [(name, 500, k) for name in ("auto", "smo") for k in range(3)],
)
def test_the_textbooks_intercept_is_that_of_libsvm(solver, count, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(count, 4))
    y = np.where(X @ [1, -1, 2, 1] + random.normal(0, 0.4, count) > 1.5, 1, -1)
    result = svmdsl.parse(DUAL).solve({"X": X, "y": y}, solver=solver)
    peer = SVC(kernel="linear", C=5, tol=1e-9).fit(X, y)
    assert result["b"] == approx(peer.intercept_[0], rel=1e-3)
    assert np.flatnonzero(result["a"]).tolist() == sorted(peer.support_)


@pytest.mark.parametrize("noise", [2e-16, 1e-9, 1e-7])
def test_the_reduced_cost_tells_a_solvers_noise_from_a_small_value(noise):
    """Half the squared distance from (-1, 1e-6, 1, 3) is least, in the box, at (0, 1e-6, 1, 2)."""
    x = var("x", 4, lower=0, upper=2)
    problem = minimize(squares(x.expression + -np.array([-1, 1e-6, 1, 3])), x)
    point = {"x": np.array([noise, 1e-6, 1, 2 - noise])}
    answer = certify.confirm(problem, Answer("optimal", point, {}, 1.0))[0]
    assert answer.status == "optimal" and answer.x["x"].tolist() == [0, 1e-6, 1, 2]


def test_a_value_that_a_constraint_needs_is_kept():
    x = var("x", 2, lower=0)
    needs = rows("c", affine([-1, -1], x=[[1e13, 0], [0, 1]]), ">=")
    point = {"x": np.array([1e-13, 1])}
    claim = Answer("optimal", point, None, 1.0)
    answer = certify.confirm(minimize(affine(0, x=[1, 1]), x, needs), claim)[0]
    assert answer.status == "optimal" and answer.x["x"].tolist() == [1e-13, 1]
