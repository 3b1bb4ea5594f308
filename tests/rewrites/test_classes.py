"""Models that need the conic, lift, relax and endless margin rewrites, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from tests.samples import HEADER, clouds, separable

PLANE = HEADER + "var w[d]\nvar b\n"
HINGE = "sum(max(0, 1 - y * (X @ w + b)))"
SCORE = "y[i] * (w @ X[i] + b)"
DATA = clouds(1, n=50)


def variables(data):
    w, b = cp.Variable(data["X"].shape[1]), cp.Variable()
    return w, b, cp.multiply(data["y"], data["X"] @ w + b)


@pytest.mark.parametrize(
    ("row", "peer"),
    [
        ("w @ w <= 0.3", lambda w, b: cp.sum_squares(w) <= 0.3),
        ("norm(w) <= 0.3", lambda w, b: cp.norm(w) <= 0.3),
        ("(w[1] - 1)^2 + w[2]^2 <= b - 2", lambda w, b: (w[0] - 1) ** 2 + w[1] ** 2 <= b - 2),
        (
            "w[1] * (w[1] + w[2] + 1) + w[2]^2 <= 0.01",
            lambda w, b: cp.quad_form(w[:2], np.array([[1, 0.5], [0.5, 1]])) + w[0] <= 0.01,
        ),
    ],
)
def test_convex_constraints_and_their_duals(row, peer):
    w, b, scores = variables(DATA)
    constraint = peer(w, b)
    optimum = cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - scores))), [constraint]).solve("CLARABEL")
    result = svmdsl.parse(f"{PLANE}minimize {HINGE}\nsubject to c: {row}").solve(DATA)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    assert result.objective == approx(optimum, rel=1e-6)
    assert -result.duals["c"] == approx(np.ravel(constraint.dual_value)[0], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("loss", ["norm(r)^2", "norm(r)", "norm(r, 1)", "max(abs(r))"])
def test_an_optimum_of_zero(loss):
    text = f"{PLANE}let r = X @ w + b - X[:, 1] / 3 - 7\nminimize {loss}"
    result = svmdsl.parse(text).solve(DATA)
    assert result.status == "optimal"
    assert [*result["w"], result["b"]] == approx([1 / 3, 0, 0, 7], abs=1e-9)


def test_least_squares_far_from_the_origin():
    X, y = DATA["X"], DATA["X"] @ [1, 2, 3] + np.cos(np.arange(50))
    solution, (squares,), *_ = np.linalg.lstsq(np.c_[X, np.ones(50)], y)
    model = svmdsl.parse("data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nminimize norm(X @ w + b - y)^2")
    result = model.solve({"X": X + 1e7, "y": y + 1e6})
    assert result.objective == approx(squares, rel=1e-6)
    assert result["w"] == approx(solution[:3], rel=1e-6)


def test_a_fixed_norm_that_binds_is_relaxed():
    data = separable(0)
    (w, _, scores), margin = variables(data), cp.Variable()
    ball = cp.norm(w) <= 1
    optimum = cp.Problem(cp.Maximize(margin), [ball, cp.sum(cp.pos(margin - scores)) <= 3]).solve(
        "CLARABEL"
    )
    result = svmdsl.parse(
        f"{PLANE}var M\nvar t[n] >= 0\nmaximize M\nsubject to\nunit: norm(w) == 1\n"
        f"{SCORE} >= M - t[i] for i in n\nsum(t) <= 3"
    ).solve(data, solver="clarabel")
    assert (result.objective, result.bound_source) == (approx(optimum), "checked")
    assert result.duals["unit"] == approx(ball.dual_value, rel=1e-4)


def test_a_fixed_norm_that_does_not_bind_needs_a_search():
    model = svmdsl.parse("var x[2]\nminimize norm(x - 0.1)^2\nsubject to c: norm(x) == 1")
    result = model.solve(solver="clarabel")
    assert (result.status, result["x"]) == ("local", approx([0.5**0.5] * 2, rel=1e-3))
    pytest.importorskip("pyscipopt")
    assert model.solve().objective == approx((1 - 0.02**0.5) ** 2, rel=1e-6)


def test_a_budget_that_pays_for_every_row_leaves_no_widest_margin():
    result = svmdsl.load("max_margin_budget").solve(DATA, {"budget": 60})
    assert result.status == "unbounded"
    assert result.ray["M"] > 0
    far = {name: result[name] + 1e6 * result.ray[name] for name in result.ray}
    assert np.linalg.norm(far["w"]) == approx(1)
    assert far["t"].sum() <= 60 + 1e-9
    assert np.all(DATA["y"] * (DATA["X"] @ far["w"] + far["b"]) >= far["M"] * (1 - far["t"]))


def test_a_capped_norm_on_overlapping_classes_has_a_margin_of_zero():
    text = f"{PLANE}var M\nmaximize M\nsubject to norm(w) <= 1\n{SCORE} >= M for i in n"
    result = svmdsl.parse(text).solve(DATA)
    assert (result.status, result.objective) == ("optimal", approx(0, abs=1e-12))
    assert svmdsl.parse(text.replace("var M", "var M > 0")).solve(DATA).status == "infeasible"
