"""Right answers that take more than clipping the multipliers to prove."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl import certify
from svmdsl.problem import Answer
from svmdsl.problem.deadline import Deadline


@pytest.mark.parametrize("shape", [(120, 12), (20, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_a_cone_whose_head_is_capped(shape, seed):
    """Mending w's columns raises the cone's multiplier, and the norm's row has to follow it."""
    random = np.random.default_rng(seed)
    y = np.resize([1.0, -1.0], shape[0])
    X = random.normal(size=shape) + 0.7 * y[:, None]
    w, b, M = cp.Variable(shape[1]), cp.Variable(), cp.Variable()
    rows = [cp.norm(w) <= 1, cp.sum(cp.pos(M - cp.multiply(y, X @ w + b))) <= len(y) / 2]
    result = svmdsl.load("max_margin_additive").solve({"X": X, "y": y}, solver="clarabel")
    assert result.status == "optimal"
    assert result.objective == approx(cp.Problem(cp.Maximize(M), rows).solve("CLARABEL"), rel=1e-6)


@pytest.mark.parametrize("solver", ["clarabel", "piqp"])
def test_an_optimum_of_zero_whose_rounding_comes_through_an_equation(solver):
    text = "data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nvar r[n]\nminimize sum(r^2)\nsubject to\n"
    data = {"X": [[0, 1], [1, 0], [3, 4], [5, 2]], "y": [-1, -1, 1, 1]}
    result = svmdsl.parse(text + "  r == X @ w + b - y").solve(data, solver=solver)
    assert (result.status, result.objective) == ("optimal", approx(0, abs=1e-25))


def test_a_point_that_overflows_is_no_error():
    problem = svmdsl.parse("var x[2]\nminimize 1e300 * sum(x^2)\nsubject to sum(x) == 1").compile()
    claim = Answer("optimal", {"x": np.array([1e300, -1e300])})
    assert certify.prove_optimal(problem, claim, Deadline(0)).status == "unsolved"


@pytest.mark.parametrize("seed", range(6))
def test_polishing_from_a_point_where_no_row_is_active(seed):
    """With every multiplier 0, the rounding in a step must not be taken for a change of sign. The
    optimum is Li Hang's example 7.1."""
    problem = svmdsl.load("soft_margin").compile({"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]})
    far = 2 + np.random.default_rng(seed).random()
    x = {"w": np.full(2, far / 2), "b": np.array([-2 * far]), "t": np.zeros(3)}
    checked = certify.prove_optimal(problem, Answer("optimal", x, {"margin": np.zeros(3)}))
    assert (checked.status, checked.bound) == ("optimal", approx(0.25))
