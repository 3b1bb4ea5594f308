"""The support rows and the margin's edges belong to the fit, and not to how its model is spelt."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC, SVR, NuSVC

import svmdsl
from svmdsl.fitting.multipliers import margins_of_weights
from svmdsl.problem import Answer
from svmdsl.risk.margins import support
from tests.samples import DECISION, HEADER, clouds

DATA = clouds(3, 60, 2)
PLANE = "var w[d]\nvar b\nlet f = X @ w + b\n"
COST = "minimize w @ w / 2 + "

HINGES = {
    "a slack named as the decision's argument": (
        f"var x[n] >= 0\n{COST}sum(x)\nsubject to y * f >= 1 - x"
    ),
    "a negative slack": f"var t[n] <= 0\n{COST}(-sum(t))\nsubject to y * f >= 1 + t",
    "bounds as rows": f"var t[n]\n{COST}sum(t)\nsubject to y * f >= 1 - t\nt >= 0",
    "nested": f"var t[n]\n{COST}sum(t)\nsubject to max(0, 1 - y * f) <= t",
    "named scores": f"var s[n]\n{COST}sum(max(0, 1 - y * s))\nsubject to s == f",
}
TUBES = {
    "abs": f"{COST}sum(max(0, abs(y - f) - 0.5))",
    "two hinges in one row": (
        f"var t[n]\n{COST}sum(t)\nsubject to max(0, y - f - 0.5) + max(0, f - y - 0.5) <= t"
    ),
    "abs by hand": (
        f"var t[n] >= 0\nvar u[n]\n{COST}sum(t)\nsubject to u >= y - f\nu >= f - y\nu <= 0.5 + t"
    ),
}
KERNEL_PRIMAL = HEADER + (
    "let k(p[d], q[d]) = exp(-norm(p - q)^2 / d)\nlet K = [k(X[i], X[j]) for i in n, j in n]\n"
    "var a[n]\nvar b\nminimize a @ K @ a / 2 + sum(max(0, 1 - y * (K @ a + b)))\n"
    "decision(x[d]) = sum(a[i] * k(X[i], x) for i in n) + b\n"
)


def rows_of(peer):
    return sorted(peer.support_ + 1)


@pytest.mark.parametrize("name", HINGES)
def test_any_spelling_of_a_hinge(name):
    fit = svmdsl.parse(HEADER + PLANE + HINGES[name] + DECISION).solve(DATA).fit
    assert fit.support.tolist() == rows_of(SVC(kernel="linear", tol=1e-10).fit(**DATA))
    assert (fit.edges.lower, fit.edges.upper, fit.edges.pinned) == (approx(-1), approx(1), False)


@pytest.mark.parametrize("name", TUBES)
def test_any_spelling_of_a_tube(name):
    data = {"X": DATA["X"], "y": DATA["X"] @ [1, 2] + DATA["y"]}
    fit = svmdsl.parse("data X[n, d]\ndata y[n]\n" + PLANE + TUBES[name] + DECISION).solve(data).fit
    assert fit.support.tolist() == rows_of(SVR(kernel="linear", epsilon=0.5, tol=1e-10).fit(**data))
    assert (fit.edges.lower, fit.edges.upper) == approx((-0.5, 0.5))


@pytest.mark.parametrize("solver", ["auto", "schur", "piqp", "clarabel"])
def test_a_kernel_in_the_primal_and_in_the_dual(solver):
    peer = SVC(gamma="auto", tol=1e-10).fit(**DATA)
    for model in (svmdsl.parse(KERNEL_PRIMAL), svmdsl.load("kernel_rbf")):
        result = model.solve(DATA, solver=solver)
        assert result.fit.support.tolist() == rows_of(peer)
        assert result.decision_function(DATA["X"]) == approx(
            peer.decision_function(DATA["X"]), abs=1e-4
        )


def test_a_dual_whose_decision_is_made_of_multipliers():
    model = svmdsl.load("l1_norm")
    primal, dual = model.solve(DATA), model.dual().solve(DATA).fit
    inside = np.flatnonzero(DATA["y"] * primal.decision_function(DATA["X"]) < 1 + 1e-6) + 1
    assert dual.support.tolist() == inside.tolist()
    assert (dual.edges.lower, dual.edges.upper) == approx((-1, 1))


def test_rounding_in_a_multiplier_at_its_bound_adds_no_support_row():
    """One class has no row on its edge, and the nearest lies only 1e-4 of the band outside it."""
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 4)) + [0, 1, 0, 3]
    y = np.sign(X @ [1, -1, 0.5, 0] + 1 + random.normal(size=3000))
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    wanted = NuSVC(kernel="linear", tol=1e-9).fit(X, y).support_ + 1
    assert svmdsl.load("nu_svm").solve({"X": X, "y": y}).fit.support.tolist() == sorted(wanted)


def test_dust_on_a_row_outside_the_margin_is_no_support():
    """The optimum has w = 1 and b = -2, and rests on the middle two rows."""
    model, data = svmdsl.load("soft_margin_dual"), {"X": [[0], [1], [3], [4]], "y": [-1, -1, 1, 1]}
    answer = Answer(
        "optimal", {"a": np.array([1e-7, 0.5, 0.5, 1e-7])}, {"balance": np.array([2.0])}
    )
    assert support(margins_of_weights(model.compile(data), answer, model.program)).tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    "cost",
    [
        "var t[n] >= 0\nminimize r + sum(t) / 4.5\nsubject to s <= r + t",
        "var t[n]\nminimize r + sum(t) / 4.5\nsubject to s <= r + t\nt >= 0",
        "minimize r + sum(max(0, s - r)) / 4.5",
    ],
)
@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_ball_rests_on_the_rows_that_are_not_inside_it(cost, shift):
    ball = "data X[n, d]\nvar c[d]\nvar r\nlet s = [norm(X[i] - c)^2 for i in n]\n"
    model = svmdsl.parse(f"{ball}{cost}\ndecision(x[d]) = r - norm(x - c)^2")
    result = model.solve({"X": (X := DATA["X"] + shift)})
    outside = np.flatnonzero(np.sum((X - result["c"]) ** 2, axis=1) > result["r"] - 1e-4) + 1
    assert 5 <= len(outside) <= 7 and result.fit.support.tolist() == outside.tolist()
