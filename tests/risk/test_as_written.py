"""What the risk form eliminates or leaves out still holds in the answer that a user reads.

Each model is written a second time in CVXPY, which gives the optimum and judges our variables.
"""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from tests.samples import HEADER, clouds

N, D = 24, 3
DATA = clouds(0, N, D) | {"s": np.resize([1.0, -2, 0, 0.5, 3], N)}
X, y, s = DATA.values()
K = X @ X.T + np.eye(N)
START = HEADER + "data s[n]\nvar w[d]\nvar b\nlet f = X @ w + b\n"

w, b, R = cp.Variable(D, name="w"), cp.Variable(name="b"), cp.Variable(name="R")
t, u, r = (cp.Variable(N, name=name) for name in "tur")
f, ridge = X @ w + b, cp.sum_squares(w)
margins = cp.multiply(y, f)
HINGE = [t >= 0, margins >= 1 - t]
BALL = [t >= 0, *(cp.sum_squares(row - w) <= R + t[i] for i, row in enumerate(X))]
BALL_TEXT = "s.t.; norm(X[i] - w)^2 <= R + t[i] for i in n; b == 0"

CASES = {
    "a defined variable at 0 or below": (
        "var r[n] <= 0; minimize w @ w + sum(r^2); s.t.; r == s - f",
        (ridge + cp.sum_squares(r), [r <= 0, r == s - f]),
    ),
    "a squared slack that cannot be 0": (
        "var t[n] <= -0.1; minimize w @ w + sum(t^2); s.t.; t >= s - f",
        (ridge + cp.sum_squares(t), [t <= -0.1, t >= s - f]),
    ),
    "a variable that is the difference of two slacks": (
        "var t[n] >= 0; var u[n] >= 0; var r[n]; minimize w @ w + sum(t + u); s.t.; "
        "s - f <= t; f - s <= u; r == t - u",
        (ridge + cp.sum(t + u), [t >= 0, u >= 0, s - f <= t, f - s <= u, r == t - u]),
    ),
    "a variable that is a slack times data": (
        "var t[n] >= 0; var r[n]; minimize w @ w + sum(t); s.t.; y * f >= 1 - t; r == s * t",
        (ridge + cp.sum(t), [*HINGE, r == cp.multiply(s, t)]),
    ),
    "an equation with a factor of 0": (
        "var r[n]; minimize w @ w + sum((y - f)^2); s.t.; s * r == y - f",
        (ridge + cp.sum_squares(y - f), [cp.multiply(s, r) == y - f]),
    ),
    "a free slack that a filter leaves loose": (
        "var t[n]; minimize w @ w + sum((y - f)^2); s.t.; t[i] >= f[i] for i in n if s[i] > 0; "
        "t <= 1",
        (ridge + cp.sum_squares(y - f), [t[s > 0] >= f[s > 0], t <= 1]),
    ),
    "a radius that only its bound keeps from falling": (
        f"var R >= 0; var t[n] >= 0; minimize R + sum(t) / 100; {BALL_TEXT}",
        (R + cp.sum(t) / 100, [R >= 0, *BALL]),
    ),
    "a radius whose bound binds": (
        f"var R >= 9; var t[n] >= 0; minimize R + sum(t) / 10; {BALL_TEXT}",
        (R + cp.sum(t) / 10, [R >= 9, *BALL]),
    ),
    "a distance with a floor": (
        "var t[n] >= 0; var r[n] >= 0.8; minimize w @ w + sum(1 / r) + 3 * sum(t); s.t.; "
        "r == y * f + t",
        (ridge + cp.sum(cp.inv_pos(r) + 3 * t), [t >= 0, r >= 0.8, r == margins + t]),
    ),
    "a distance with a cap": (
        "var t[n] >= 0; var r[n] in [0, 2]; minimize w @ w + sum(1 / r) + 3 * sum(t); s.t.; "
        "r == y * f + t",
        (ridge + cp.sum(cp.inv_pos(r) + 3 * t), [t >= 0, r <= 2, r == margins + t]),
    ),
    "a slack whose root is a gain": (
        "var t[n]; minimize w @ w + sum(t - 3 * sqrt(t)); s.t.; y * f >= 1 - t",
        (ridge + cp.sum(t - 3 * cp.sqrt(t)), HINGE),
    ),
    "a quadratic form in a defined variable": (
        "var u[n]; var r[n]; let K = X @ X.T + diag(y^2); "
        "minimize r @ K @ r + sum(abs(K @ u - s)); s.t.; r == u - 0.1",
        (cp.quad_form(r, K) + cp.norm1(K @ u - s), [r == u - 0.1]),
    ),
    "a tied intercept under a slice of the slacks": (
        "var t[n] >= 0; minimize w @ w + sum(t) / 100; s.t.; y * f >= 1 - t; t[1..2] <= [0.3, 9]",
        (ridge + cp.sum(t) / 100, [*HINGE, t[0] <= 0.3, t[1] <= 9]),
    ),
    "a tied intercept under a budget that must be overspent": (
        "var t[n] >= 0; minimize w @ w + sum(t) / 100; s.t.; y * f >= 1 - t; sum(t) == 30",
        (ridge + cp.sum(t) / 100, [*HINGE, cp.sum(t) == 30]),
    ),
}


def parsed(text):
    return svmdsl.parse(START + text.replace("; ", "\n"))


def answers(model):
    """Yield the answer of Newton's method, unless it gives none, and that of `auto`."""
    try:
        if (result := model.solve(DATA, solver="newton")).status != "unsolved":
            yield result
    except svmdsl.SvmError:
        pass
    yield model.solve(DATA)


def require_agreement(text, cost, constraints):
    problem = cp.Problem(cp.Minimize(cost), constraints)
    optimum = problem.solve(cp.CLARABEL)
    for result in answers(parsed(text)):
        assert result.status == problem.status, text
        if result.solved:
            for variable in problem.variables():
                variable.value = result[variable.name()]
                assert np.isfinite(variable.value).all(), text
            assert max(np.max(each.violation()) for each in constraints) < 1e-6, text
            assert [result.objective, cost.value] == approx([optimum] * 2, 1e-5, 1e-7), text


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_one_to_the_model_as_written(name):
    text, (cost, constraints) = CASES[name]
    require_agreement(text, cost, constraints)


# The parts of a random model, each in our language and in CVXPY.
BOUNDS = {
    ">= 0": [t >= 0],
    "": [],
    "in [0, 1.4]": [t >= 0, t <= 1.4],
    ">= -0.5": [t >= -0.5],
    "<= 2": [t <= 2],
}
ROWS = {
    "y * f >= 1 - t": [margins >= 1 - t],
    "y * f >= 1 - 2 * t; y * f <= 2 + t": [margins >= 1 - 2 * t, margins <= 2 + t],
    "y[i] * f[i] >= 1 - t[i] for i in n if s[i] > 0": [margins[s > 0] >= 1 - t[s > 0]],
    "y * f == 1 - t": [margins == 1 - t],
    "abs(s - f) <= t + 0.2": [cp.abs(s - f) <= t + 0.2],
}
LOSSES = {
    "sum(t) / 100": cp.sum(t) / 100,
    "abs(s) @ t": np.abs(s) @ t,
    "sum(t^2)": cp.sum_squares(t),
    "sum(huber(t, 0.5))": cp.sum(cp.huber(t, 0.5)) / 2,
    "3 * max(t)": 3 * cp.max(t),
}
PENALTIES = {"w @ w": ridge, "norm(w, 1)": cp.norm1(w), "w @ w + b / 500": ridge + b / 500}
SIDES = {
    "b <= 9": [b <= 9],
    "b >= 0.3": [b >= 0.3],
    "mean(f) == 0.2": [cp.mean(f) == 0.2],
    "sum(t) <= 15": [cp.sum(t) <= 15],
    "sum(t) == 30": [cp.sum(t) == 30],
    "norm(w) <= 0.3": [cp.norm(w) <= 0.3],
    "t <= 1.2": [t <= 1.2],
}


@pytest.mark.parametrize("seed", range(50))
def test_a_random_model_agrees_with_cvxpy(seed):
    tables, random = (BOUNDS, ROWS, LOSSES, PENALTIES, SIDES), np.random.default_rng(seed)
    bound, rows, loss, penalty, side = (random.choice(list(table)) for table in tables)
    require_agreement(
        f"var t[n] {bound}; minimize {penalty} + {loss}; s.t.; {rows}; {side}",
        PENALTIES[penalty] + LOSSES[loss],
        BOUNDS[bound] + ROWS[rows] + SIDES[side],
    )


def test_a_least_margin_of_1_does_not_put_every_row_on_the_margin():
    model = svmdsl.parse(
        HEADER + "var w[d]\nvar b\nminimize w @ w\ns.t. min(y * (X @ w + b)) == 1\n"
    )
    data = {"X": np.arange(1000.0)[:, None], "y": np.repeat([-1, 1], 500)}
    result = model.solve(data, solver="newton")
    assert (result["w"], result["b"]) == (approx([2]), approx(-999))


def test_a_logarithm_with_a_weight_of_0_still_holds_its_argument():
    model = parsed("minimize w @ w - sum((1 if y > 0 else 0) * log(y * f + 1) * 9) + b^2")
    for result in answers(model):
        assert not result.solved or np.all(y * result["f"] + 1 > -1e-6)


@pytest.mark.parametrize("solver", ["newton", "smo", "highs"])
def test_a_dual_with_only_upper_bounds_has_no_false_tie(solver):
    """At a = (1, -1) the slope along the free a[2] is 1 - a[2], and the multiplier equals it."""
    model = svmdsl.parse(
        "data K[n, n] = [[1, 0], [0, 1]]\ndata z[n] = [9, 1]\nvar a[n] <= 1\n"
        "maximize z @ a - a @ K @ a / 2\ns.t. total: sum(a) <= 0\n"
    )
    result = model.solve(solver=solver)
    assert result["a"] == approx([1, -1])
    assert result.duals["total"] == approx(2)


@pytest.mark.parametrize("seed", [0, 2])
def test_slacks_at_their_cap_can_be_read_from_an_answer_that_only_just_meets_it(seed):
    model = svmdsl.parse(
        HEADER + "var w[d]\nvar b\nvar t[n] in [0, 0.001]\nminimize w @ w + sum(t)\n"
        "s.t. y * (X @ w + b) >= 1 - t\n"
    )
    result = model.with_kernel("rbf").solve(clouds(seed, N, D), solver="smo")
    assert result.status == "optimal"
    assert result["t"].max() == 0.001


def test_an_answer_with_no_row_on_the_margin_of_several_classes_can_be_shown():
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in k\nvar W[k, d]\nminimize norm(W, 1)\ns.t.\n"
        "W[y[i]] @ X[i] >= W[c] @ X[i] - 1 for i in n, c in k if c != y[i]\n"
    )
    result = model.solve({"X": X, "y": np.arange(N) % 3}, solver="newton")
    assert result.objective == approx(0, abs=1e-9)
    assert "optimal" in str(result)


@pytest.mark.parametrize(
    "text",
    [
        "var t[n]; minimize w @ w + sum(t^3); s.t.; y * f >= 1 - t",
        "minimize w @ w + sum(1 / (y * f + 3))",
        "minimize w @ w - sum(log(y * f + exp(b) + 3))",
    ],
)
def test_a_loss_that_is_not_convex_is_never_optimal(text):
    assert parsed(text).solve(DATA, time_limit=2).status in ("local", "unsolved")


def test_the_support_rows_under_a_budget_are_those_at_or_inside_the_margin():
    model = parsed(
        "var t[n] >= 0; minimize w @ w; s.t.; y * f >= 1 - t; sum(t) <= 12; "
        "decision(x[d]) = w @ x + b"
    )
    cp.Problem(cp.Minimize(ridge), [*HINGE, cp.sum(t) <= 12]).solve(cp.CLARABEL)
    inside = np.flatnonzero(margins.value < 1 + 1e-5) + 1
    assert list(model.solve(DATA, solver="newton").fit.support) == list(inside)


def test_thresholds_between_classes_do_not_pair_the_rows():
    """The classes lie 1 apart, so a margin of 1 on either side needs a slope of 2."""
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in k\nvar w[d]\nvar b[2]\nminimize w @ w\ns.t.\n"
        "w @ X[i] <= b[c] - 1 for i in n, c in 1..2 if y[i] <= c\n"
        "w @ X[i] >= b[c] + 1 for i in n, c in 1..2 if y[i] > c\n"
    )
    classes = np.repeat(np.arange(3), 20_000)
    x = 2 * classes + np.tile(np.linspace(0, 1, 20_000), 3)
    result = model.solve({"X": x[:, None], "y": classes}, solver="newton")
    assert result["w"] == approx([2])
    assert result["b"] == approx([3, 7])


def test_a_tiny_multiple_of_the_intercept_is_still_held_when_the_rows_are_far_from_0():
    model = parsed("minimize w @ w + sum(max(0, 1 - y * f)); s.t.; 1e-12 * b == 5e-13")
    result = model.solve(DATA | {"X": X + 1000}, solver="newton")
    assert result["b"] == approx(0.5)
