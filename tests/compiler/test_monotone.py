"""Objectives that are convex only once a function is taken off, a norm fixed or a square named."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

import svmdsl

RANDOM = np.random.default_rng(2)
Y = np.repeat([-1, 1], 10)
X = RANDOM.normal(size=(20, 3)) + 2 * Y[:, None]
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\ndecision(x[d]) = w @ x + b\n"
PEER = SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, Y)
LENGTH = np.linalg.norm(PEER.coef_)


@pytest.mark.parametrize(
    ("objective", "of_norm"),
    [
        ("maximize 1 / norm(w)", lambda r: 1 / r),
        ("maximize 2 / (w @ w) - 3", lambda r: 2 / r**2 - 3),
        ("minimize log(norm(w))", np.log),
        ("maximize exp(-norm(w)^2)", lambda r: np.exp(-(r**2))),
        ("minimize 1 + tanh(sqrt(norm(w)))", lambda r: 1 + np.tanh(np.sqrt(r))),
        ("maximize (1 / norm(w))^2", lambda r: r**-2),
        ("maximize (1 - norm(w))^3", lambda r: (1 - r) ** 3),
    ],
)
def test_the_objective_bound_and_duals_are_the_users(objective, of_norm):
    text = f"{HEAD}{objective}\ns.t. margin: y * (X @ w + b) >= 1"
    result = svmdsl.parse(text).solve({"X": X, "y": Y})
    assert result.status == "optimal"
    assert [result.objective, result.bound] == pytest.approx([of_norm(LENGTH)] * 2, rel=1e-5)
    # Raising every right side by h multiplies the norm by 1 + h.
    slope = (of_norm(LENGTH * 1.0001) - of_norm(LENGTH * 0.9999)) / 0.0002
    assert result.duals["margin"].sum() == pytest.approx(slope, rel=1e-4)


def test_a_harmonic_mean_is_greatest_where_the_terms_cost_alike():
    text = "var x[3] >= 0\nmaximize 3 / sum(1 / x)\ns.t. budget: [1, 4, 9] @ x <= 6"
    result = svmdsl.parse(text).solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.5))
    assert result["x"] == pytest.approx([1, 1 / 2, 1 / 3], abs=1e-5)
    assert result.duals["budget"] == pytest.approx(0.5 / 6, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("var x >= 0\nmaximize 1 / x", "unsolved", "no finite value"),
        ("var x\nmaximize tanh(x)", "unsolved", "nearer to 1"),
        ("var x\nmaximize exp(x)", "unbounded", ""),
        ("var x\nminimize sqrt(x - 2)\ns.t. x <= 1", "infeasible", ""),
    ],
)
def test_the_ends_of_the_function(text, status, words):
    result = svmdsl.parse(text).solve()
    assert result.status == status and words in (result.reason or "")


@pytest.mark.parametrize(
    "text",
    [
        "maximize min(y[i] * (w @ X[i] + b) / norm(w) for i in n)",
        "maximize 1 / ‖w‖ * min(y * (X @ w + b))",
        "let far(i) = y[i] * (w @ X[i] + b) / sqrt(w @ w)\nmaximize min(far(i) for i in n)",
        "var M\nmaximize M\ns.t. y[i] * (w @ X[i] + b) / norm(w) >= M for i in n",
    ],
)
def test_the_margin_as_lectures_define_it(text):
    result = svmdsl.parse(HEAD + text).solve({"X": X, "y": Y})
    assert (result.status, result.objective) == ("optimal", pytest.approx(1 / LENGTH, rel=1e-5))
    assert result["w"] == pytest.approx(PEER.coef_[0] / LENGTH, abs=1e-4)
    assert result["b"] == pytest.approx(PEER.intercept_[0] / LENGTH, abs=1e-4)


def test_that_margin_takes_a_kernel():
    model = svmdsl.parse(HEAD + "maximize min(y[i] * (w @ X[i] + b) / norm(w) for i in n)")
    result = model.with_kernel("rbf").solve({"X": X, "y": Y}, {"gamma": 0.2})
    peer = SVC(gamma=0.2, C=1e6, tol=1e-9).fit(X, Y)
    margin = abs(peer.dual_coef_).sum() ** -0.5
    assert (result.status, result.objective) == ("optimal", pytest.approx(margin, rel=1e-5))
    assert result.decision_function(X) == pytest.approx(
        margin * peer.decision_function(X), abs=1e-4
    )


@pytest.mark.parametrize(("domain", "sign"), [("", 1), ("<= 0", -1), ("in [-9, 1]", -1)])
def test_a_radius_is_solved_for_its_square(domain, sign):
    text = f"data X[n, d]\nvar R {domain}\nvar a[d]\n"
    text += "minimize R^2 + 0.2 * sum(max(0, norm(X[i] - a)^2 - R * R) for i in n)"
    result = svmdsl.parse(text).solve({"X": X[:19]}, solver="clarabel")
    S, a = cp.Variable(nonneg=True), cp.Variable(3)
    outside = cp.pos(cp.sum(cp.square(X[:19] - a[None]), axis=1) - S)
    best = cp.Problem(cp.Minimize(S + 0.2 * cp.sum(outside))).solve("CLARABEL")
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    assert np.sign(result["R"]) == sign
