"""A kernel's primal is solved in factor form, and its root is a norm."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import svmdsl
from svmdsl.errors import SvmError

HEAD = """
data X[n, d]
data y[n] in {-1, 1}
let k(p[d], q[d]) = exp(-norm(p - q)^2 / 4)
let K = [k(X[i], X[j]) for i in n, j in n]
var a[n]
var b
decision(x[d]) = sum(a[i] * k(X[i], x) for i in n) + b
"""
HINGE = "sum(max(0, 1 - y * (K @ a + b)))"

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1.5, 1.5, (150, 2))
Y = np.where(np.sum(X**2, axis=1) + RANDOM.normal(0, 0.3, 150) > 1.3, 1.0, -1.0)
DATA = {"X": X, "y": Y}
K = np.exp(-cdist(X, X, "sqeuclidean") / 4)
VALUES, VECTORS = np.linalg.eigh(K)
FEATURES = (VECTORS * np.sqrt(np.abs(VALUES)))[:, VALUES > 1e-13]


def optimum(objective, *constraints):
    return cp.Problem(objective, constraints).solve("CLARABEL")


def steps(model):
    return [each.name for each in model.explain(DATA, solver="clarabel").rewrites]


@pytest.mark.parametrize("solver", ["highs", "clarabel", "piqp", "schur"])
def test_a_singular_kernel_gives_the_sparse_coefficients_of_the_dual(solver):
    assert FEATURES.shape[1] < 100
    result = svmdsl.parse(f"{HEAD}minimize a @ K @ a / 2 + 10 * {HINGE}").solve(DATA, solver=solver)
    peer = SVC(C=10, gamma=0.25, tol=1e-10).fit(X, Y)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    assert list(np.flatnonzero(result.variables["a"])) == sorted(peer.support_)
    assert result.variables["a"][peer.support_] == pytest.approx(peer.dual_coef_[0], abs=1e-2)
    assert result.decision_function({"X": X + 0.1}) == pytest.approx(
        peer.decision_function(X + 0.1), abs=1e-4
    )


def test_the_root_of_a_kernel_is_a_norm():
    model = svmdsl.parse(f"{HEAD}minimize 3 * sqrt(a @ K @ a) + {HINGE}")
    w, b = cp.Variable(FEATURES.shape[1]), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(Y, FEATURES @ w + b)))
    result = model.solve(DATA)
    assert "factor" in steps(model)
    assert result.objective == pytest.approx(optimum(cp.Minimize(3 * cp.norm(w) + hinge)), 2e-6)
    assert result.status == "optimal"
    assert np.count_nonzero(result.variables["a"]) < 120


@pytest.mark.parametrize("sphere", ["sqrt(a @ K @ a) == 2", "a @ K @ a == 4", "a @ K @ a <= 4"])
def test_a_fixed_norm_becomes_a_quadratic_programme(sphere):
    model = svmdsl.parse(
        f"{HEAD}var M\nvar t[n] >= 0\nmaximize M\nsubject to\n  unit: {sphere}\n"
        "  margin: y * (K @ a + b) >= M * (1 - t)\n  budget: sum(t) <= 40"
    )
    w, b, t = cp.Variable(FEATURES.shape[1]), cp.Variable(), cp.Variable(150, nonneg=True)
    rows = cp.multiply(Y, FEATURES @ w + b) >= 1 - t, cp.sum(t) <= 40
    result = model.solve(DATA, solver="highs")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(2 / optimum(cp.Minimize(cp.norm(w)), *rows), 2e-6)


@pytest.mark.parametrize("size", ["{}", "sqrt({})"])
def test_a_ball_round_the_rows(size):
    distance = size.format("K[i, i] - 2 * K[i] @ a + a @ K @ a")
    model = svmdsl.parse(f"{HEAD}minimize b\nsubject to\n  inside: {distance} <= b for i in 1..40")
    centre = cp.Variable(FEATURES.shape[1])
    radius = optimum(cp.Minimize(cp.max(cp.norm(FEATURES[:40] - centre[None], axis=1))))
    result = model.solve(DATA)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(radius if "sqrt" in size else radius**2, 2e-6)


@pytest.mark.parametrize(
    "extra", ["+ sum(a^2)", "+ sum(abs(a))", "+ a @ (X @ X.T) @ a", "+ sum(y * a)^2"]
)
def test_it_leaves_coefficients_that_are_also_seen_another_way(extra):
    assert "factor" not in steps(svmdsl.parse(f"{HEAD}minimize a @ K @ a + {HINGE} {extra}"))


def test_the_root_of_a_stored_matrix_about_a_point():
    S = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 0]])
    text = f"data S[3, 3] = {S.tolist()}\nvar w[3] in [0, 5]\n"
    result = svmdsl.parse(text + "minimize sqrt((w - 1) @ S @ (w - 1) + 1) - sum(w) / 2").solve()
    w, root = cp.Variable(3), np.linalg.cholesky(S[:2, :2]).T
    cost = cp.norm(cp.hstack([root @ (w[:2] - 1), 1])) - cp.sum(w) / 2
    assert result.objective == pytest.approx(optimum(cp.Minimize(cost), w >= 0, w <= 5), 2e-6)


def test_the_root_of_an_indefinite_form_is_refused():
    with pytest.raises(SvmError):
        svmdsl.parse(
            "data S[2, 2] = [[1, 2], [2, 1]]\nvar w[2]\nminimize sqrt(w @ S @ w)"
        ).compile()
