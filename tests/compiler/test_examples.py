"""The language's own examples compile to the class of problem that each is known to be."""

import numpy as np
import pytest

import svmdsl
from svmdsl.problem import class_name, features

KERNEL = """
# Kernel SVM, in the dual.
data   X[n, d]
data   y[n] in {-1, 1}
param  C = 1 in (0, inf)
param  gamma = 1/d in (0, inf)
let    rbf(p[d], q[d]) = exp(-gamma * norm(p - q)^2)
var    a[n] in [0, C]
maximize  sum(a) - 1/2 * sum(a[i] * a[j] * y[i] * y[j] * rbf(X[i], X[j]) for i in n, j in n)
subject to
  balance: y @ a == 0
let b = dual(balance)
decision(x[d]) = sum(a[i] * y[i] * rbf(X[i], x) for i in n) + b
"""
CRAMMER_SINGER = """
# Crammer-Singer multi-class SVM.
data   X[n, d]
data   y[n] in k
param  C = 1 in (0, inf)
var    W[k, d]
var    t[n] >= 0
minimize  1/2 * norm(W)^2 + C * sum(t)
subject to
  margin: (W[y[i]] - W[c]) @ X[i] >= 1 - t[i]  for i in n, c in k if c != y[i]
decision(x[d]) = W @ x
"""
TRANSPORT = """
# Dantzig's transport problem. The optimum is 153.675.
data  supply[plants] = [350, 600]
data  demand[markets] = [325, 300, 275]
data  miles[plants, markets] = [[2.5, 1.7, 1.8],
                                [2.5, 1.8, 1.4]]
var   ship[plants, markets] >= 0
minimize  0.09 * sum(miles * ship)
subject to
  sum(ship[p]) <= supply[p]  for p in plants
  sum(ship[:, m]) >= demand[m]  for m in markets
"""
X = np.random.default_rng(0).normal(size=(6, 2))
TWO, THREE = {"X": X, "y": [1, -1] * 3}, {"X": X, "y": ["a", "b", "c"] * 2}


@pytest.mark.parametrize(
    ("model", "data", "expected"),
    [
        ("feasibility", TWO, ("LP", 3, 6)),
        ("max_margin", TWO, ("non-convex QCQP", 5, 8)),
        ("hard_margin", TWO, ("SOCP", 4, 6)),
        ("soft_margin", TWO, ("QP", 9, 6)),
        (KERNEL, TWO, ("QP", 6, 1)),
        (CRAMMER_SINGER, THREE, ("QP", 12, 12)),
        (TRANSPORT, None, ("LP", 6, 5)),
    ],
    ids=lambda value: value.split()[1] if isinstance(value, str) and " " in value else None,
)
def test_class_and_size(model, data, expected):
    problem = (svmdsl.parse(model) if "\n" in model else svmdsl.load(model)).compile(data)
    assert (class_name(frozenset(features(problem))), problem.width, problem.height) == expected


def test_transport_has_dantzigs_optimum():
    assert svmdsl.parse(TRANSPORT).solve().objective == pytest.approx(153.675)
