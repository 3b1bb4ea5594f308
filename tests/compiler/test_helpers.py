"""Helper rows are exact, and are refused where they would not be."""

import cvxpy as cp
import numpy as np
import pytest

import svmdsl
from svmdsl.problem import Feature, features, flatten

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

HEAD = """
data X[n, d]
data r[n]
var w[d] in [-2, 2]
var b
var p[d] >= 0
let e = X @ w + b - r
"""
RANDOM = np.random.default_rng(0)
DATA = {"X": RANDOM.normal(size=(9, 3)), "r": RANDOM.normal(size=9)}
w, b, p = cp.Variable(3), cp.Variable(), cp.Variable(3, nonneg=True)
e = DATA["X"] @ w + b - DATA["r"]

LINEAR = {
    "minimize sum(abs(e))": (cp.Minimize(cp.norm1(e)),),
    "minimize norm(e, inf) + 0.1 * norm(w, 1)": (cp.Minimize(cp.norm_inf(e) + 0.1 * cp.norm1(w)),),
    "minimize mean(max(0, abs(e) - 0.3))": (cp.Minimize(cp.sum(cp.pos(cp.abs(e) - 0.3)) / 9),),
    "maximize min(e) - max(e)": (cp.Maximize(cp.min(e) - cp.max(e)),),
    "maximize sum(min(e, -2 * e, -0.1))": (cp.Maximize(cp.sum(cp.minimum(e, -2 * e, -0.1))),),
    "maximize sum(w)\nsubject to norm(e, 1) <= 12\nnorm(w, inf) <= 0.6": (
        cp.Maximize(cp.sum(w)),
        cp.norm1(e) <= 12,
        cp.norm_inf(w) <= 0.6,
    ),
    "minimize sum(max(abs(e[j]) for j in i..n if j != 4) for i in n)": (
        cp.Minimize(
            sum(cp.norm_inf(e[[j for j in range(i, 9) if j != 3]]) for i in range(9)),
        ),
    ),
    "minimize norm([norm(e, 1), 9 * norm(w - 1, 1)], inf)": (
        cp.Minimize(cp.maximum(cp.norm1(e), 9 * cp.norm1(w - 1))),
    ),
    "minimize norm([abs(b - 1), -max(0, 1 - min(e))], 1) + abs(norm(e, inf) + 1)": (
        cp.Minimize(cp.abs(b - 1) + cp.pos(1 - cp.min(e)) + cp.norm_inf(e) + 1),
    ),
    "minimize b\nsubject to min(e[i], 3 - abs(w[1])) >= 2.9 for i in n if i > 2": (
        cp.Minimize(b),
        cp.minimum(e[2:], 3 - cp.abs(w[0])) >= 2.9,
    ),
}
CONIC = {
    "minimize norm(e) + norm(w, 1)": (cp.Minimize(cp.norm(e) + cp.norm1(w)),),
    "minimize sum(max(0, 1 - e)^2) + abs(b) + norm(w, inf)^2": (
        cp.Minimize(cp.sum_squares(cp.pos(1 - e)) + cp.abs(b) + cp.norm_inf(w) ** 2),
    ),
    "minimize sum(1 / p) + 2 / (1 + p[1] + p[2]) + 3 * sum(p)": (
        cp.Minimize(cp.sum(cp.inv_pos(p)) + 2 * cp.inv_pos(1 + p[0] + p[1]) + 3 * cp.sum(p)),
    ),
    "minimize sum(sqrt(e^2 + 1))": (
        cp.Minimize(cp.sum(cp.norm(cp.vstack([e, np.ones(9)]), axis=0))),
    ),
}


def optimum(objective, *constraints, solver):
    return cp.Problem(objective, [cp.abs(w) <= 2, *constraints]).solve(solver=solver)


@pytest.mark.parametrize("text", LINEAR)
def test_piecewise_linear_optimum_on_highs_is_cvxpys(text):
    result = svmdsl.parse(HEAD + text).solve(DATA, solver="highs")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum(*LINEAR[text], solver="HIGHS"), rel=1e-7)


@pytest.mark.parametrize("text", CONIC)
def test_compiled_cones_and_squares_have_cvxpys_optimum(text):
    flat = flatten(svmdsl.parse(HEAD + text).compile(DATA))
    basis = np.eye(len(flat.lower))
    x = cp.Variable(len(basis))
    s = np.column_stack([flat.matrix.dot(column) for column in basis]) @ x + flat.constant
    low, high = np.isfinite(flat.lower), np.isfinite(flat.upper)
    rows = [x[low] >= flat.lower[low], x[high] <= flat.upper[high]]
    rows += [s[: flat.plain] >= 0] if flat.plain else []
    for batch in flat.cones:
        heads, tails = s[batch.place][: batch.count], s[batch.place][batch.count :]
        rows += [cp.norm(tails[batch.owners == c]) <= heads[c] for c in range(batch.count)]
    cost = cp.quad_form(x, flat.objective.hessian.sparse().toarray()) / 2
    cost += flat.objective.linear @ x + flat.objective.constant
    compiled = cp.Problem(cp.Minimize(cost), rows).solve(solver="CLARABEL")
    assert compiled == pytest.approx(optimum(*CONIC[text], solver="CLARABEL"), rel=1e-6)


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("maximize b + abs(w[1])", "abs(w[1])"),
        ("minimize abs(b) + min(w)", "min(w)"),
        ("minimize r @ abs(e)", "abs(e)"),
        ("minimize abs(1 - max(w))", "max(w)"),
        ("minimize (abs(b) - 1)^2", "abs(b)"),
        ("minimize max(w)^2", "max(w)"),
        ("minimize norm(abs(w) - 1)", "abs(w)"),
        ("minimize norm([norm(w, 1) - 1, b], inf)", "norm(w, 1)"),
        ("minimize b * abs(w[1])", "abs(w[1])"),
        ("minimize b\nsubject to norm(w, 1) >= 1", "norm(w, 1)"),
        ("minimize b\nsubject to norm(w, inf) == 1", "norm(w, inf)"),
        ("minimize b\nsubject to max(e[i] for i in n) >= 1", "max(e[i] for i in n)"),
        ("minimize -abs( b )\nsubject to abs(b) <= 1", "abs( b )"),
        ("minimize b\nsubject to abs(b) <= 2\nabs( b ) >= 1", "abs( b )"),
        ("minimize 1 / max(p)", "max(p)"),
    ],
)
def test_non_convex_use_is_a_choice_where_it_is_written(text, culprit):
    assert features(svmdsl.parse(HEAD + text).compile(DATA))[Feature.CHOICES].text == culprit


def test_norm_bounded_below_is_held_exactly():
    text = "minimize b\nsubject to norm(w) <= 2\nnorm( w ) >= 1"
    assert features(svmdsl.parse(HEAD + text).compile(DATA))[Feature.NONCONVEX].text == "norm( w )"


def test_the_size_of_a_square_is_the_square():
    result = svmdsl.parse(HEAD + "minimize norm(e^2, inf) + abs(b^2)").solve(DATA)
    expected = optimum(cp.Minimize(cp.max(cp.square(e)) + b**2), solver="CLARABEL")
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize("indices", ["i in n, j in n, c in k", "c in k, j in n, i in n"])
def test_one_sum_over_pairs_and_classes_is_convex(indices):
    text = f"""
    data X[n, d]
    data y[n] in k
    let Y = [1 if y[i] == c else -1 for i in n, c in k]
    let G = [exp(-norm(X[i] - X[j])^2) for i in n, j in n]
    var a[n, k] in [0, 1]
    maximize sum(a) - 1/2 * sum(a[i, c] * a[j, c] * Y[i, c] * Y[j, c] * G[i, j] for {indices})
    subject to sum(a[i, c] * Y[i, c] for i in n) == 0 for c in k
    """
    X, y = DATA["X"], np.arange(9) % 3
    G, Y = np.exp(-((X[:, None] - X) ** 2).sum(axis=2)), np.where(y[:, None] == range(3), 1, -1)
    a = cp.Variable((9, 3), bounds=[0, 1])
    signed = cp.multiply(a, Y)
    gain = cp.sum(a) - sum(cp.quad_form(signed[:, c], G) for c in range(3)) / 2
    expected = cp.Problem(cp.Maximize(gain), [cp.sum(signed, axis=0) == 0]).solve("CLARABEL")
    result = svmdsl.parse(text).solve({"X": X, "y": y})
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected, rel=1e-6))
