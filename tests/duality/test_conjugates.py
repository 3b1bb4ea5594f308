"""The dual of each kind of convex term, against CVXPY's optimum of the model."""

import cvxpy as cp
import numpy as np
import pytest

import svmdsl
from svmdsl.language import tree

RANDOM = np.random.default_rng(5)
X = RANDOM.normal(size=(12, 3))
Y = np.where(X @ [1, -2, 0.5] + RANDOM.normal(size=12) > 0, 1.0, -1.0)
DATA = {"X": X, "y": Y}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 0.7 > 0\nvar w[d]\nvar b\n"
COMMON = """
param order = 2.5 >= 1
param delta = 0.4 > 0
let S = X.T @ X / n
let A = [X[j, k] for j in 1..3, k in d]
let m = y * (X @ w + b)
"""
LOSS = "sum(max(0, 1 - m)) + norm(w - 1)^2 / 4 + b^2"
# What is added to the loss, the constraints, and both again for CVXPY.
CASES = [
    ("C * norm(w)", "", "0.7 * cp.norm(w)"),
    ("norm(w, 1.5) + norm(m, 3)", "", "cp.norm(w, 1.5) + cp.norm(m, 3)"),
    ("norm(w, order)", "", "cp.norm(w, 2.5)"),
    ("norm(w, 1)^2 + norm(max(0, -m))", "", "cp.norm1(w) ** 2 + cp.norm(cp.pos(-m))"),
    ("norm(w[j] for j in d if j > 1)", "", "cp.norm(w[1:])"),
    ("sum(norm(X[i] * w) for i in n) / 9", "", "cp.sum(cp.norm(X @ cp.diag(w), axis=1)) / 9"),
    ("w @ S @ w", "", "cp.quad_form(w, S)"),
    ("(w - 1) @ S @ (w - 1)", "", "cp.quad_form(w - 1, S)"),
    ("sqrt(w @ S @ w)", "", "cp.norm(X @ w) / 12**0.5"),
    ("sqrt(w @ w + 2)", "", "cp.norm(cp.hstack([w, 2**0.5]))"),
    ("0", "w @ S @ w <= 0.1", "0; cp.quad_form(w, S) <= 0.1"),
    ("0", "w @ w + b^2 <= 0.1", "0; cp.sum_squares(w) + b**2 <= 0.1"),
    ("0", "norm(w) <= b + 0.2", "0; cp.norm(w) <= b + 0.2"),
    ("0", "sum(exp(w)) <= 2", "0; cp.sum(cp.exp(w)) <= 2"),
    ("0", "log(sum(exp(w))) <= 0.5", "0; cp.log_sum_exp(w) <= 0.5"),
    ("0", "sum(log(1 + exp(w))) <= 1.5", "0; cp.sum(cp.logistic(w)) <= 1.5"),
    ("0", "sum(log(w + 1)) >= 1", "0; cp.sum(cp.log(w + 1)) >= 1"),
    ("0", "sum(huber(w, 0.3)) <= 0.2", "0; cp.sum(cp.huber(w, 0.3)) / 2 <= 0.2"),
    ("sum(w^4) + sum(abs(m)^1.5)", "", "cp.sum(w**4) + cp.sum(cp.abs(m) ** 1.5)"),
    ("sum(max(0, 1 - m)^3)", "", "cp.sum(cp.pos(1 - m) ** 3)"),
    ("sum((w + 2)^1.5)", "", "cp.sum((w + 2) ** 1.5)"),
    ("-sum(sqrt(w + 1)) - (b + 1)^0.25", "", "-cp.sum(cp.sqrt(w + 1)) - (b + 1) ** 0.25"),
    ("1 / u + u^-2", "u <= b + 1", "cp.inv_pos(u) + u**-2; u <= b + 1"),
    ("u + norm(w)^2 / u + b^2 / u", "", "u + cp.quad_over_lin(cp.hstack([w, b]), u)"),
    ("u * log(u / 2)", "u >= b + 1", "cp.rel_entr(u, 2); u >= b + 1"),
    ("u * log(u / (b + 1))", "", "cp.rel_entr(u, b + 1)"),
    ("exp(norm(w))", "", "cp.exp(cp.norm(w))"),
    ("sum(huber(max(0, 1 - m), delta))", "", "cp.sum(cp.huber(cp.pos(1 - m), 0.4)) / 2"),
    (
        "sum(0 if m > 1 else ((1 - m)^2 / (2 * delta) if m > 1 - delta else 1 - m - delta / 2))",
        "",
        "cp.sum(cp.huber(cp.pos(1 - m), 0.4)) / 0.8",
    ),
    (
        "sum(w^2 if abs(w) <= delta else 2 * delta * abs(w) - delta^2)",
        "",
        "cp.sum(cp.huber(w, 0.4))",
    ),
    (
        "sum(m^2 - m if m < 0 else (0 if 0 <= m <= 1 else C * (m - 1)))",
        "",
        "cp.sum(cp.neg(m) ** 2 + cp.neg(m) + 0.7 * cp.pos(m - 1))",
    ),
    (
        "norm(W, nuc) + norm(W - A)^2",
        "W[1] == w",
        "cp.normNuc(W) + cp.sum_squares(W - X[:3]); W[0] == w",
    ),
    (
        "norm(W, spectral) + norm(W - A)^2",
        "W[1] == w",
        "cp.sigma_max(W) + cp.sum_squares(W - X[:3]); W[0] == w",
    ),
    (
        "trace(M) + norm(M - A)^2",
        "M[j, 1] == w[j] for j in d",
        "cp.trace(M) + cp.sum_squares(M - X[:3]); M[:, 0] == w",
    ),
]
FURTHER = {"u": "var u >= 0", "W": "var W[3, d]", "M": "var M[d, d] psd"}


@pytest.mark.parametrize(("term", "row", "reference"), CASES, ids=[f"{a} {b}" for a, b, _ in CASES])
def test_strong_duality(term, row, reference):
    w, b, u, W = cp.Variable(3), cp.Variable(), cp.Variable(nonneg=True), cp.Variable((3, 3))
    m, M = cp.multiply(Y, X @ w + b), cp.Variable((3, 3), PSD=True)
    names = {"cp": cp, "X": X, "S": X.T @ X / 12, "w": w, "b": b, "u": u, "m": m, "W": W, "M": M}
    cost, *rows = (eval(each, names) for each in reference.split(";"))
    cost += cp.sum(cp.pos(1 - m)) + cp.sum_squares(w - 1) / 4 + b**2
    optimum = cp.Problem(cp.Minimize(cost), rows).solve(solver="CLARABEL")
    used = {each.name() for each in cost.variables()}
    further = [line for name, line in FURTHER.items() if names[name].name() in used]
    lines = [HEAD, COMMON, *further, f"minimize {LOSS} + {term}", row and f"s.t. {row}"]
    model = svmdsl.parse("\n".join(lines))
    result = model.dual().solve(DATA)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
    for var in model.program.all(tree.Var):
        assert result[var.name] == pytest.approx(names[var.name].value, abs=1e-3), var.name
    assert "Stationarity" in model.derivation().latex()


@pytest.mark.parametrize("order", [1, 2, float("inf")])
def test_an_order_that_is_a_parameter(order):
    model = svmdsl.parse(f"{HEAD}{COMMON}minimize {LOSS} + norm(w, order)")
    first, second = (each.solve(DATA, {"order": order}) for each in (model, model.dual()))
    assert second.objective == pytest.approx(first.objective)


def test_a_weight_over_a_number_of_categories_is_positive():
    model = svmdsl.parse(f"""{HEAD}data task[n] in T
        var V[T, d]
        minimize sum(max(0, 1 - y[i] * ((w + V[task[i]]) @ X[i] + b)) for i in n) +
                 C / T * norm(V)^2 + norm(w)^2""")
    first, second = (each.solve(DATA | {"task": [*"abc"] * 4}) for each in (model, model.dual()))
    assert second["V"] == pytest.approx(first["V"], abs=1e-6)


def test_a_matrix_that_is_not_symmetric():
    """The form is x² + xy + y², whose least value with x + y >= 2 is 3."""
    text = "data Q[d, d] = [[1, 1], [0, 1]]\nvar x[d]\nminimize x @ Q @ x\ns.t. sum(x) >= 2"
    dual = svmdsl.parse(text).dual()
    assert "semidefinite" in dual.description
    result = dual.solve()
    assert [result.objective, *result["x"]] == pytest.approx([3, 1, 1])


@pytest.mark.parametrize("row", ["norm(w) == 2", "4 == w @ w", "sum(w^2) <= 4"])
def test_the_widest_margin_however_it_is_spelt(row):
    """Between (0, 0) and (3, 4), the scores along a normal of length 2 are ±5."""
    model = svmdsl.parse(f"""{HEAD}var M > 0
        let score = X @ w + b
        maximize M
        s.t. {row}
             min(y * score) >= M""")
    dual = model.dual()
    assert "divided through by M" in dual.description
    result = dual.solve({"X": [[0.0, 0.0], [3.0, 4.0]], "y": [-1, 1]})
    assert [result["M"], *result["w"], *result["score"]] == pytest.approx([5, 1.2, 1.6, -5, 5])


def test_a_cone_for_each_row_is_at_its_tip_where_the_row_has_no_weight():
    random = np.random.default_rng(0)
    X, S = random.normal(size=(150, 8)), random.uniform(0, 0.1, size=(150, 8))
    y, w, b = np.sign(X[:, 0] + random.normal(size=150) / 2), cp.Variable(8), cp.Variable()
    loss = cp.pos(1 - cp.multiply(y, X @ w + b) + cp.norm(S @ cp.diag(w), axis=1))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(loss))).solve(solver="CLARABEL")
    model = svmdsl.parse(f"""{HEAD}data S[n, d]
        var t[n] >= 0
        minimize w @ w + sum(t)
        s.t. y[i] * (w @ X[i] + b) >= 1 - t[i] + norm(S[i] * w) for i in n""")
    result = model.dual().solve({"X": X, "y": y, "S": S}, solver="clarabel")
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
