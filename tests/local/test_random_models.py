"""Random losses and penalties that are not convex, against their formulas in NumPy."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import svmdsl

LOSSES = {
    "min(1 + k, max(0, u))": lambda u, k: np.minimum(1 + k, u.clip(0)),
    "max(0, u) - max(0, u - 1 - k)": lambda u, k: u.clip(0) - (u - 1 - k).clip(0),
    "0 if u < 0 else (u if u < 1 + k else 1 + k)": lambda u, k: u.clip(0, 1 + k),
    "1 - exp(-k * max(0, u))": lambda u, k: 1 - np.exp(-k * u.clip(0)),
    "log(1 + k * u^2)": lambda u, k: np.log(1 + k * u**2),
    "1 - exp(-k * u^2)": lambda u, k: 1 - np.exp(-k * u**2),
    "1 + tanh(k * (u - 1))": lambda u, k: 1 + np.tanh(k * (u - 1)),
    "1 / (1 + exp(-k * u))": lambda u, k: 1 / (1 + np.exp(-k * u)),
    "u^2 / (k + u^2)": lambda u, k: u**2 / (k + u**2),
    "1 - (1 + k * max(0, u)) * exp(-k * max(0, u))": lambda u, k: (
        1 - (1 + k * u.clip(0)) * np.exp(-k * u.clip(0))
    ),
    "max(0, u)^2": lambda u, k: u.clip(0) ** 2,
}
PENALTIES = {
    "w^2": lambda w, k: w**2,
    "min(k, abs(w))": lambda w, k: np.minimum(k, abs(w)),
    "log(1 + abs(w) / k)": lambda w, k: np.log(1 + abs(w) / k),
    "abs(w)^0.5": lambda w, k: abs(w) ** 0.5,
    "abs(w) - w^2 / (6 * k) if abs(w) <= 3 * k else 1.5 * k": lambda w, k: np.where(
        abs(w) <= 3 * k, abs(w) - w**2 / (6 * k), 1.5 * k
    ),
    "abs(w) - abs(w - k) / 2": lambda w, k: abs(w) - abs(w - k) / 2,
}
TEXT = """
data X[n, d]
data y[n] in {{-1, 1}}
param k = 1 > 0
param C = 1 > 0
var v[d]
var b
let loss(u) = {}
let penalty(w) = {}
minimize (norm(v)^2 + b^2) / 20 + sum(penalty(v[j]) for j in d) +
    C * sum(loss(1 - y[i] * (v @ X[i] + b)) for i in n)
decision(x[d]) = v @ x + b
"""
RAMP, CAPPED = "min(1 + k, max(0, u))", "min(k, abs(w))"


def noisy(seed, n, d):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    y = np.where(X[:, 0] + 0.7 * random.normal(size=n) > 0, 1, -1)
    return X, np.append(y[:-2], [-1, 1])


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.sampled_from([*LOSSES]),
    st.sampled_from([*PENALTIES]),
    st.sampled_from([0.3, 1.0, 2.5]),
    st.sampled_from([0.2, 1.0, 5.0]),
    st.integers(0, 1000),
)
def test_a_local_point_is_one(loss, penalty, k, C, seed):
    X, y = noisy(seed, 50, 3)

    def objective(x):
        w, b = x[:-1], x[-1]
        losses = LOSSES[loss](1 - y * (X @ w + b), k)
        return x @ x / 20 + PENALTIES[penalty](w, k).sum() + C * losses.sum()

    model = svmdsl.parse(TEXT.format(loss, penalty))
    result = model.solve({"X": X, "y": y}, {"k": k, "C": C}, "newton")
    is_convex = (loss, penalty) == ("max(0, u)^2", "w^2")
    assert result.status == ("optimal" if is_convex else "local"), result.reason
    x = np.append(result["v"], result["b"])
    assert result.objective == approx(objective(x), rel=1e-9, abs=1e-9)
    assert result.decision_function(X) == approx(X @ x[:-1] + x[-1], abs=1e-7)
    if not is_convex:
        assert np.all(np.diff(result.local.objectives) <= 0)
        assert result.local.objectives[-1] == result.objective and result.bound is None
    moves = np.vstack([np.eye(4), -np.eye(4), np.random.default_rng(0).normal(size=(200, 4))])
    # A slope of 1e-2 times the objective would show.
    lowest = min(objective(x + 1e-4 * move) for move in moves)
    assert lowest >= result.objective - 1e-6 * abs(result.objective)


def true_optimum(X, y, k, C, has_cap):
    """Try each set of rows to give up on, or each set of weights to pay the cap for."""
    (n, d), w, b = X.shape, cp.Variable(X.shape[1]), cp.Variable()
    kept = cp.Parameter(d if has_cap else n, nonneg=True)
    hinges = cp.pos(1 - cp.multiply(y, X @ w + b))
    if has_cap:
        cost = kept @ cp.abs(w) + k * cp.sum(1 - kept) + C * cp.sum_squares(hinges)
    else:
        cost = cp.sum_squares(w) + C * (kept @ hinges + (1 + k) * cp.sum(1 - kept))
    problem, values = cp.Problem(cp.Minimize((cp.sum_squares(w) + b**2) / 20 + cost)), []
    for choice in itertools.product([0.0, 1.0], repeat=kept.size):
        kept.value = np.array(choice)
        values.append(problem.solve(cp.CLARABEL))
    return min(values)


@settings(max_examples=8)
@given(
    st.booleans(), st.sampled_from([0.3, 1.0]), st.sampled_from([1.0, 5.0]), st.integers(0, 1000)
)
def test_against_the_true_optimum(has_cap, k, C, seed):
    X, y = noisy(seed, 6, 3)
    model = svmdsl.parse(TEXT.format(*(("max(0, u)^2", CAPPED) if has_cap else (RAMP, "w^2"))))
    local, exact = (model.solve({"X": X, "y": y}, {"k": k, "C": C}, e) for e in ("newton", "auto"))
    best = true_optimum(X, y, k, C, has_cap)
    assert (local.status, exact.status) == ("local", "optimal")
    assert exact.objective == approx(best, rel=1e-5)
    assert local.objective >= best * (1 - 1e-6)
