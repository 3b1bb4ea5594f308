"""The risk form and the dual refuse the data that the model as it is written refuses, and take the
data that it takes."""

import cvxpy as cp
import numpy as np
import pytest

import svmdsl

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(12, 3))
DATA = {"X": X, "y": np.sign(X[:, 0] + RANDOM.normal(size=12)), "s": np.arange(12), "c": np.ones(4)}
HEAD = """data X[n, d]
data y[n] in {-1, 1}
data s[n] >= 0
data c[m]
param k = 5
param z = 0
var w[d]
var b
let loss(i) = max(0, 1 - y[i] * (w @ X[i] + b))
minimize w @ w + sum(loss(i) for i in n)"""


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ("+ mean(loss(i) for i in n if s[i] < 0)", "no entries|division by zero"),
        ("+ sum(mean(loss(i) for i in n if s[i] < j - 1) for j in d)", "no entries|by zero"),
        ("+ max(-w @ X[i] for i in n if s[i] < 0)", "no entries"),
        ("+ sum(max(b - w[j] for j in d if j < s[i]) for i in n)", "no entries"),
        ("- min(w[j] for j in 1..z)", "no entries"),
        ("+ sum(s[i] / s[i] * loss(i) for i in n)", "division by zero"),
        ("+ sum(loss(i) for i in n if s[i] < 0) / z", "division by zero"),
        ("+ b / (1 / z)", "division by zero"),
        ("+ 0 * sum(log(s))", "log needs"),
        ("+ b * log(z) - b * log(z)", "log needs"),
        ("+ w[k]", "index 5 is out of range"),
        ("+ w[k] - w[k]", "index 5 is out of range"),
        ("+ w[k / 2]^2", "whole number"),
        ("+ [b, -b][k]", "index 5 is out of range"),
        ("+ sum(w[j] * c[j] for j in 1..m)", "index 4 is out of range"),
        ("+ w @ [1, 2, 3, 4]", "lengths 3 and 4 do not match"),
        ("\ns.t. w[j] >= 0 for j in 1..k", "index 5 is out of range"),
    ],
)
def test_what_has_no_value_is_refused_on_every_road(more, says):
    model = svmdsl.parse(HEAD + more)
    for each, solver in (model, "highs"), (model, "newton"), (model.dual(), "auto"):
        with pytest.raises(svmdsl.SvmError, match=says):
            each.solve(DATA, solver=solver)


@pytest.mark.parametrize(
    "more",
    [
        "+ sum(loss(i) for i in k..2)",
        "+ sum(loss(i) for i in 1..z)",
        "+ sum(loss(i) for i in 3..2)",
        "+ sum(abs(w[j] - w[j - 3]) for j in 4..d)",
        "+ sum(s[i] / s[i] * b - b for i in n if s[i] > 0)",
        "+ sum([b, -b, 0, b][j] for j in d)",
        "+ w[k - 2] - w[k - 2]",
        "\ns.t. w[j] >= 0 for j in k..2",
    ],
)
def test_what_comes_to_nothing_leaves_the_optimum_of_the_model_and_its_dual(more):
    w, b = cp.Variable(3), cp.Variable()
    risk = cp.sum_squares(w) + cp.sum(cp.pos(1 - cp.multiply(DATA["y"], X @ w + b)))
    optimum, model = cp.Problem(cp.Minimize(risk)).solve(cp.CLARABEL), svmdsl.parse(HEAD + more)
    for each in model, model.dual():
        assert each.solve(DATA).objective == pytest.approx(optimum, rel=1e-6)


def test_a_dual_checks_nothing_that_the_declarations_show():
    more = "+ w[1]^2 + sum(abs(w[j] - w[j - 1]) for j in 2..d) / n"
    assert "0 *" not in svmdsl.parse(HEAD + more).dual().source
