"""Every loss with every penalty on every design, against the general road and against CVXPY."""

from dataclasses import replace
from itertools import product
from unittest.mock import patch

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from svmdsl.risk.gap import certify
from tests.solving.solvers import staged

LOSSES = {
    "hinge": ("sum(max(0, e))", lambda e: cp.sum(cp.pos(e))),
    "weighted hinge": ("sum((2 + y) * max(0, e))", lambda e, y: (2 + y) @ cp.pos(e)),
    "squared hinge": ("sum(max(0, e)^2)", lambda e: cp.sum_squares(cp.pos(e))),
    "huber hinge": ("sum(huber(max(0, e), 0.5))", lambda e: cp.sum(cp.huber(cp.pos(e), 0.5)) / 2),
    "squares": ("sum(e^2)", cp.sum_squares),
    "pinball": ("sum(max(e, -0.3 * e))", lambda e: cp.sum(cp.maximum(e, -0.3 * e))),
    "tube": ("sum(max(0, abs(e) - 0.4))", lambda e: cp.sum(cp.pos(cp.abs(e) - 0.4))),
    "three slopes": ("sum(max(0, e, 3 * e - 1))", lambda e: cp.sum(cp.maximum(0, e, 3 * e - 1))),
    "logistic": ("sum(log(1 + exp(e - 1)))", lambda e: cp.sum(cp.logistic(e - 1))),
    "cubed hinge": ("sum(max(0, e)^3)", lambda e: cp.sum(cp.pos(e) ** 3)),
    "root of squares": ("5 * norm(e)", lambda e: 5 * cp.norm(e)),
}
PENALTIES = {
    "squares": ("norm(w)^2 / 2", lambda w: cp.sum_squares(w) / 2),
    "1-norm": ("norm(w, 1)", cp.norm1),
    "elastic net": (
        "norm(w, 1) / 2 + w @ w / 4",
        lambda w: cp.norm1(w) / 2 + cp.sum_squares(w) / 4,
    ),
    "groups": (
        "norm(w[j] for j in d if j <= 2) + 2 * norm(w[j] for j in d if j > 2)",
        lambda w: cp.norm(w[:2]) + 2 * cp.norm(w[2:]),
    ),
    "bounds": ("w @ w / 2", lambda w: cp.sum_squares(w) / 2),
    "ball": ("0", lambda w: 0),
    "covariance": ("w @ w / 2", lambda w: cp.sum_squares(w) / 2),
}
SIDES = {
    "bounds": "-0.1 <= w <= 0.3",
    "ball": "norm(w) <= 0.2",
    # The coefficient of b is 0, but for rounding.
    "covariance": "abs(mean((y[i] - mean(y)) * (X[i] @ w + b) for i in n)) <= 0.1",
}
DESIGNS = ("tall", "wide", "sparse", "far from 0", "kernel")
PAIRINGS = [
    each
    for each in product(LOSSES, PENALTIES, DESIGNS)
    if each[2] != "kernel" or each[1] in ("squares", "ball")
]


def instance(loss, penalty, design, seed, C):
    """The model, its data and parameters, and CVXPY's optimum with its decisions."""
    random = np.random.default_rng(seed)
    rows, width = (20, 45) if design == "wide" else (70, 6)
    y = np.where(np.arange(rows) % 3, -1.0, 1.0)
    X = random.normal(size=(rows, width)) + np.outer(y, random.normal(size=width)) / 2
    X *= random.random(X.shape) < (0.4 if design == "sparse" else 1)
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
    text += (
        f"let e = 1 - y * (X @ w + b)\nminimize {PENALTIES[penalty][0]} + C * {LOSSES[loss][0]}\n"
    )
    text += f"subject to {SIDES[penalty]}\n" if penalty in SIDES else ""
    model, params, features = svmdsl.parse(text + "decision(x[d]) = w @ x + b"), {"C": C}, X
    if design == "kernel":
        values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=0.2))
        model, features = model.with_kernel("rbf"), vectors * np.sqrt(values.clip(0))
        params["gamma"] = 0.2
    w, b, twin = cp.Variable(features.shape[1]), cp.Variable(), LOSSES[loss][1]
    e = 1 - cp.multiply(y, features @ w + b)
    cost = PENALTIES[penalty][1](w) + C * (twin(e, y) if loss == "weighted hinge" else twin(e))
    sides = {
        "bounds": [w >= -0.1, w <= 0.3],
        "ball": [cp.norm(w) <= 0.2],
        "covariance": [cp.abs((y - y.mean()) @ features @ w) <= 0.1 * rows],
    }
    right = cp.Problem(cp.Minimize(cost), sides.get(penalty, [])).solve("CLARABEL")
    X = sparse.csr_array(X) if design == "sparse" else X + 1e5 * (design == "far from 0")
    return model, {"X": X, "y": y}, params, right, features @ w.value


def check(loss, penalty, design, seed, C, against_general):
    model, data, params, right, scores = instance(loss, penalty, design, seed, C)
    results = [model.solve(data, params, "newton")]
    if design == "kernel":  # Newton's method takes other steps with a large kernel.
        with patch("svmdsl.problem.operators.pairwise.gram.SMALL", 0):
            results.append(model.solve(data, params, "newton"))
    for method in ("proximal", "descent", "smo"):
        if staged_takes(model, data, params, method):
            results.append(model.solve(data, params, method))
    results += [model.solve(data, params, "clarabel")] * against_general
    for result in results:
        assert result.status == "optimal", (result.solver, result.reason)
        assert result.objective == approx(right, rel=2e-6), result.solver
        assert result.bound <= right + 1e-6 * abs(right)
        found, y = result.decision_function(data["X"]), data["y"]
        if design != "kernel":
            e, twin = cp.Constant(1 - y * found), LOSSES[loss][1]
            paid = twin(e, y) if loss == "weighted hinge" else twin(e)
            cost = PENALTIES[penalty][1](cp.Constant(result["w"])) + C * paid
            assert cost.value == approx(right, rel=2e-6), result.solver
        if penalty in ("squares", "elastic net", "bounds", "covariance"):
            assert found - found.mean() == approx(scores - scores.mean(), abs=2e-3), result.solver


def staged_takes(model, data, params, method):
    try:
        return model.explain(data, params, method).solver == method
    except svmdsl.SvmError:
        return False


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_each_penalty(loss, penalty):
    designs = [each[2] for each in PAIRINGS if each[:2] == (loss, penalty)]
    turn = list(LOSSES).index(loss) + list(PENALTIES).index(penalty)
    check(loss, penalty, designs[turn % len(designs)], turn, 1.0, against_general=False)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.sampled_from(PAIRINGS), st.integers(0, 1000), st.sampled_from([0.05, 0.3, 3.0, 20.0]))
def test_any_pairing_agrees_with_the_general_road_too(pairing, seed, C):
    check(*pairing, seed, C, against_general=True)


@pytest.mark.parametrize("design", ["tall", "kernel"])
@pytest.mark.parametrize(
    "loss", ["hinge", "squared hinge", "three slopes", "logistic", "root of squares"]
)
def test_a_doctored_answer_is_rejected_and_its_bound_is_true(loss, design):
    model, data, params, right, _ = instance(loss, "squares", design, 0, 1.0)
    solution = staged(model, data, params, "newton")
    risk, x, (u,) = (
        solution.in_risk_form.instance.risk,
        solution.optimum.x,
        solution.optimum.multipliers,
    )
    assert certify(risk, x, [u]).meets()
    one = np.eye(len(u))[np.argmax(np.abs(u))]
    doctored = [(0.99 * x, u), (x + 0.05 * risk.free, u), (x + 1e-2 * ~risk.free, u)]
    if loss != "logistic":  # a smooth loss takes no multipliers but its own slopes
        doctored += [(x, 0.99 * u), (x, u - 1e-6 * one * np.sign(u)), (x, -u), (x, np.nan * u)]
    for point, multipliers in doctored:
        with np.errstate(all="ignore"):
            found = certify(risk, point, [multipliers])
        assert not found.meets()
        assert not found.is_balanced or not found.objective - found.gap > right * (1 + 1e-7)


def test_a_point_that_breaks_a_hard_constraint_is_rejected():
    solution = staged(svmdsl.load("hard_margin"), "separable", solver="newton")
    risk, optimum = solution.in_risk_form.instance.risk, solution.optimum
    assert not certify(risk, (1 - 1e-5) * optimum.x, optimum.multipliers).is_feasible


@pytest.mark.parametrize("name", ["newton", "descent", "smo"])
def test_a_method_whose_gap_is_open_is_not_believed(name, monkeypatch):
    from svmdsl.risk.solving import METHODS

    def careless(risk, start, job):
        found = method.minimise(risk, start, job)
        return certify(risk, 0.9 * found.x, found.multipliers)

    method = METHODS[name]
    monkeypatch.setitem(METHODS, name, replace(method, minimise=careless))
    model = svmdsl.load("soft_margin").with_kernel("rbf" if name == "smo" else None)
    assert model.solve("overlapping", solver=name).status == "unsolved"


NOT_CONVEX = {
    "a negative weight": "minimize w @ w + sum(y * max(0, e))",
    "a slack that gains by growing": "var t[n]\nminimize w @ w - sum(t)\nsubject to t >= e",
    "a slack in a falling function": "var t[n]\nminimize w @ w + sum(exp(-t))\nsubject to t >= e",
    "a square of what may be negative": "minimize w @ w + sum(max(e, -1)^2)",
    "a negative square": "param c = -1\nminimize c * w @ w + sum(max(0, e))",
}


@pytest.mark.parametrize("name", NOT_CONVEX)
def test_what_is_no_convex_risk_is_not_solved_as_one(name):
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet e = 1 - y * (X @ w + b)\n"
    try:
        status = svmdsl.parse(text + NOT_CONVEX[name]).solve("overlapping", solver="newton").status
    except svmdsl.SvmError as error:
        assert "newton needs a convex model" in str(error)
    else:
        assert status in ("local", "unsolved")


def test_descent_does_not_shift_its_intercept_back_and_forth_for_ever():
    check("three slopes", "ball", "tall", 1000, 0.3, against_general=False)
