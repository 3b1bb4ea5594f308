"""A score takes the decisions on its own rows as they are, and works out any others."""

import numpy as np
import pytest

import svmdsl
from svmdsl.compiler import bind
from svmdsl.compiler.scores import ScoreEvaluator
from svmdsl.language import tree

MODEL = """
data X[n, d]
data y[n]
data site[n]
var b
minimize sum((b - y)^2)
decision(x[d], site) = x[1] + site + b
let same = X
score s = """
RANDOM = np.random.default_rng(0)
X, y, site = RANDOM.normal(size=(4, 4)), np.arange(4.0), RANDOM.normal(size=4)
OWN = X[:, 0] + site
PAIRS = "for i in n, j in n if y[i] > y[j]"
LOWER = np.tril_indices(4, -1)


def scored(text):
    """The score, and whether any decision had to be worked out for it."""
    program, calls = svmdsl.parse(MODEL + text).program, []

    def decide(points):
        calls.append(points)
        return points[:, 0] + points[:, -1]

    inputs = bind(program, {"X": X, "y": y, "site": site}, {})
    (score,) = program.all(tree.Score)
    return ScoreEvaluator(inputs, OWN, decide, ()).score(score), bool(calls)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y @ decision(X, site)", y @ OWN),
        ("decision(X[2], site[2])", OWN[1]),
        ("sum(y[i] * decision(same[i], site[i]) for i in n)", y @ OWN),
        ("sum(y[i] * decision(X[n + 1 - i], site[n - i + 1]) for i in n)", y @ OWN[::-1]),
        (f"sum(decision(X[j], site[j]) {PAIRS})", OWN[LOWER[1]].sum()),
    ],
)
def test_the_rows_being_scored_need_no_features(text, expected):
    assert scored(text) == (pytest.approx(expected), False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y @ decision(-X, site)", y @ (site - X[:, 0])),
        ("y @ decision(X, y)", y @ (X[:, 0] + y)),
        ("sum(y[i] * decision([X[i, 1] for j in d], site[i]) for i in n)", y @ OWN),
        (f"sum(decision(X[i], site[j]) {PAIRS})", (X[LOWER[0], 0] + site[LOWER[1]]).sum()),
    ],
)
def test_other_points_are_decided_afresh(text, expected):
    assert scored(text) == (pytest.approx(expected), True)
