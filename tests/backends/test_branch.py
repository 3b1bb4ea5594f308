"""`min`, `max` and `abs` the non-convex way, against trying every choice."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import svmdsl
from svmdsl import backends

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(12, 3))
Y = np.where(X[:, 0] - X[:, 1] + RANDOM.normal(size=12) > 0, 1, -1)
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet f = X @ w + b\n"
HEAD += "let loss = sum(max(0, 1 - y * f))\n"
w, b = cp.Variable(3), cp.Variable()
f = X @ w + b
LOSS, RIDGE = cp.sum(cp.pos(1 - cp.multiply(Y, f))), cp.sum_squares(w)
BOTH = list(product((1, -1), repeat=3))

CASES = {
    "minimize loss + 3 * sum(min(abs(w), 0.4))": [
        (LOSS + 3 * sum(cp.abs(w[j]) if s[j] > 0 else 0.4 for j in range(3)),) for s in BOTH
    ],
    "minimize loss + w @ w + sum(max(0, 1 - abs(f[i] - 0.3)) for i in 1..3)": [
        (LOSS + RIDGE + cp.sum(cp.pos(1 - cp.multiply(s, f[:3] - 0.3))),) for s in BOTH
    ],
    "minimize loss + sum(min((w - 2)^2, 1.5))": [
        (LOSS + sum((w[j] - 2) ** 2 if s[j] > 0 else 1.5 for j in range(3)),) for s in BOTH
    ],
    "minimize loss + sum(w)\ns.t. norm(w, 1) == 9": [
        (LOSS + cp.sum(w), s @ w == 9, cp.multiply(s, w) >= 0) for s in map(np.array, BOTH)
    ],
    "minimize sum(log(1 + exp(-y * f))) + w @ w\ns.t. max(w) >= 2\nmin(w) >= -0.1": [
        (cp.sum(cp.logistic(-cp.multiply(Y, f))) + RIDGE, w[j] >= 2, w >= -0.1) for j in range(3)
    ],
    "minimize loss + w @ w + [2, -3, -1] @ abs(w)": [
        (LOSS + RIDGE + 2 * cp.abs(w[0]) - np.multiply([0, 3, 1], s) @ w,) for s in BOTH[:4]
    ],
    "var k integer\nminimize loss + w @ w + (k - 2.4)^2\ns.t. abs(b) >= k": [
        (LOSS + RIDGE + (k - 2.4) ** 2, s * b >= k) for s in (1, -1) for k in range(4)
    ],
}


@pytest.mark.parametrize("text", CASES)
def test_the_optimum_is_the_best_of_every_choice(text):
    best = min(cp.Problem(cp.Minimize(cost), rows).solve("CLARABEL") for cost, *rows in CASES[text])
    has_scip = any(each.name == "scip" and each.version() for each in backends.available())
    for solver in ["branch", "scip"][: 1 + (has_scip and "@" not in text and "^" not in text)]:
        result = svmdsl.parse(HEAD + text).solve({"X": X, "y": Y}, solver=solver)
        assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))


@pytest.mark.parametrize(
    ("text", "status", "objective", "solver"),
    [
        ("var x\nmaximize abs(x - 1)\ns.t. -3e7 <= x <= 2", "optimal", 3e7 + 1, "branch"),
        ("var x[2] in [-3, 2]\nmaximize norm(x, 1) + max(x)", "optimal", 7, "highs"),
        ("var x in [-1e9, 1e9]\nminimize abs(x - 0.2)\ns.t. abs(x) >= 1", "optimal", 0.8, "branch"),
        ("var x <= 4\nmaximize abs(x)", "unbounded", None, "branch"),
        ("var x[2]\nminimize x[2]^2 + min(x[1], 3)", "unbounded", None, "branch"),
        ("var x\nminimize x\ns.t. abs(x) >= 2\n-1 <= x <= 1", "infeasible", None, "branch"),
        ("var x\ns.t. abs(x) >= 2\n-1 <= x", "feasible", None, "branch"),
    ],
)
def test_no_bound_is_invented(text, status, objective, solver):
    result = svmdsl.parse(text).solve()
    assert (result.status, result.solver) == (status, solver)
    assert result.objective == pytest.approx(objective)


def test_the_choices_are_exported_as_special_ordered_sets(tmp_path):
    svmdsl.parse("var x\nminimize x^2\ns.t. abs(x - 1) >= 2").export(tmp_path / "model.lp")
    assert "S1::" in (tmp_path / "model.lp").read_text()
