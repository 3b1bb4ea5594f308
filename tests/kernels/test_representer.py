"""Models with kernels against CVXPY, whose features are a factor of the Gram matrix."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

import svmdsl

KERNELS = {
    "exp(-norm(p - q)^2 / 2)": lambda Z: rbf_kernel(Z, gamma=0.5),
    "(p @ q + 1)^2": lambda Z: polynomial_kernel(Z, degree=2, gamma=1),
    "exp(-sum(abs(p - q)))": lambda Z: laplacian_kernel(Z, gamma=1),
}
HEAD = """
data X[n, d]
data y[n] in {-1, 1}
kernel φ(p[d]) @ φ(q[d]) = exp(-norm(p - q)^2 / 2)
"""
N = 24
random = np.random.default_rng(1)
X, U, NEW = (random.normal(size=(rows, 2)) for rows in (N, 5, 6))
Y = np.where(X[:, 0] * X[:, 1] + random.normal(size=N) / 4 > 0, 1, -1)


def features(gram, *blocks):
    """For each block of points, rows whose dot products are the kernel's."""
    values, vectors = np.linalg.eigh(gram(np.vstack(blocks)))
    kept = values > 1e-12 * values.max()
    return np.split(vectors[:, kept] * np.sqrt(values[kept]), np.cumsum([*map(len, blocks)])[:-1])


F, G, H = features(KERNELS["exp(-norm(p - q)^2 / 2)"], X, U, NEW)


def agree(text, data, objective, constraints=(), decision=None):
    expected = cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.SCS, eps=1e-9)
    result = svmdsl.parse(text).solve(data)
    assert (result.status, result.bound_source) == ("optimal", "checked"), (result.reason, text)
    assert not any("no value" in each for each in result.warnings)
    assert result.objective == pytest.approx(expected, rel=2e-6, abs=1e-7), text
    if decision is not None:
        np.testing.assert_allclose(result.decision_function(NEW), decision.value, atol=2e-3)
    return result


@pytest.mark.parametrize("seed", range(24))
def test_random_models(seed):
    draw = np.random.default_rng(seed)
    kernel = list(KERNELS)[seed % 3]
    F, G, H = features(KERNELS[kernel], X, U, NEW)
    w, b, C = cp.Variable(F.shape[1]), cp.Variable(), round(draw.uniform(0.2, 5), 2)
    short = 1 - cp.multiply(Y, F @ w + b)
    mean = F[Y > 0].mean(axis=0)
    scores = ["y * (φ(X) @ w + b)", "[y[i] * f(X[i]) for i in n]", "y * (w @ φ(X).T + b)"]
    regularisers = [
        ("norm(w)^2", cp.sum_squares(w)),
        ("w @ w / 2 + norm(w)", cp.sum_squares(w) / 2 + cp.norm(w)),
        ("norm(w - mu)^2", cp.sum_squares(w - mean)),
        ("sum(w^2) + sum((φ(U) @ w)^2)", cp.sum_squares(w) + cp.sum_squares(G @ w)),
    ]
    losses = [
        ("sum(max(0, r))", cp.sum(cp.pos(short))),
        ("sum(max(0, r)^2)", cp.sum_squares(cp.pos(short))),
        ("sum(max(r, -r / 4))", cp.sum(cp.maximum(short, -short / 4))),
        ("norm(r)", cp.norm(short)),
        ("max(0, max(r))", cp.pos(cp.max(short))),
    ]
    sides = [
        ("b <= 9", b <= 9),
        ("norm(w) <= 1", cp.norm(w) <= 1),
        ("abs(f(U[j])) <= 0.1 for j in m", cp.abs(G @ w + b) <= 0.1),
        ("w @ (mu - φ(X[3])) == 0.2", w @ (mean - F[2]) == 0.2),
        ("w @ (φ(X[i]) - φ(X[i + 1])) <= 0.3 for i in 2..6", (F[1:6] - F[2:7]) @ w <= 0.3),
    ]
    score, regulariser, loss, side = (
        each[draw.integers(len(each))] for each in (scores, regularisers, losses, sides)
    )
    text = f"""
        data X[n, d]
        data y[n] in {{-1, 1}}
        data U[m, d]
        kernel φ(p[d]) @ φ(q[d]) = {kernel}
        var w[φ]
        var b
        let f(p[d]) = w @ φ(p) + b
        let mu = mean(φ(X[i]) for i in n if y[i] > 0)
        let r = 1 - {score}
        minimize {regulariser[0]} + b^2 + {C} * {loss[0]}
        subject to
          {side[0]}
        decision(x[d]) = f(x)
    """
    objective = regulariser[1] + b**2 + C * loss[1]
    agree(text, {"X": X, "y": Y, "U": U}, objective, [side[1]], H @ w + b)


SPELLINGS = {
    "a dual by its double sum": """
        var a[n] in [0, 1]
        maximize sum(a) - sum(a[i] * a[j] * y[i] * y[j] * φ(X[i]) @ φ(X[j]) for i in n, j in n) / 2
        subject to
          balance: y @ a == 0
        decision(x[d]) = sum(a[i] * y[i] * φ(X[i]) @ φ(x) for i in n) + dual(balance)""",
    "a dual by its matrix": """
        var a[n] in [0, 1]
        let K = φ(X) @ φ(X).T
        let w = φ(X).T @ (a * y)
        maximize sum(a) - (a * y) @ K @ (a * y) / 2
        subject to
          balance: y @ a == 0
        decision(x[d]) = φ(x) @ w + dual(balance)""",
    "a vector from the multipliers": """
        var w[φ]
        var b
        var t[n] >= 0
        let P = φ(X)
        let dot(u[φ], v[φ]) = sum(u * v)
        minimize dot(w, w) / 2 + sum(t)
        subject to
          margin: y[i] * (dot(P[i], w) + b) >= 1 - t[i]  for i in n
        let v = (dual(margin) * y) @ P
        decision(x[d]) = b - dot(-v, 2 * φ(x)) / 2""",
    "the axis first, and a list": """
        var W[φ, 2]
        var b
        let w = [W[:, 1], 0 * W[:, 1], W.T[2]].T @ [1, 5, 1]
        minimize norm(W)^2 + sum(max(0, 1 - y * (φ(X) @ w + b)))
        decision(x[d]) = w @ φ(x) + b""",
    "two vectors held equal": """
        var w[φ]
        var v[φ]
        var b
        minimize ½‖v‖² + sum(max(0, 1 - (w if y[i] > 0 else -w) @ φ(X[i]) - y[i] * b) for i in n)
        subject to
          same: w == v
        decision(x[d]) = ⟨w, φ(x)⟩ + b""",
    "points that are worked out": """
        var w[φ]
        var b
        minimize ‖w‖² / 2 + sum(max(0, 1 - y[i] * (w @ φ(X[i] + 3) + b)) for i in n)
        decision(x[d]) = w @ φ(x + 3) + b""",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_the_soft_margin(name):
    svc = SVC(gamma=0.5, tol=1e-9).fit(X, Y)
    square = svc.dual_coef_[0] @ (svc.decision_function(svc.support_vectors_) - svc.intercept_)
    result = svmdsl.parse(HEAD + SPELLINGS[name]).solve({"X": X, "y": Y})
    assert result.status == "optimal" and not result.warnings, result.reason
    assert result.objective == pytest.approx(np.abs(svc.dual_coef_).sum() - square / 2, rel=1e-6)
    np.testing.assert_allclose(result.decision_function(NEW), svc.decision_function(NEW), atol=1e-4)
    assert result.fit.inverse_norm == pytest.approx(square**-0.5, rel=1e-4)


def test_two_maps():
    text = """
        kernel ψ(p[d]) @ ψ(q[d]) = (p @ q + 1)^2
        var w[φ]
        var v[ψ]
        var b
        let f(x[d]) = w @ φ(x) + v @ ψ(x) + b
        minimize norm(w)^2 + 3 * norm(v)^2 + b^2 + sum(max(0, 1 - y[i] * f(X[i])) for i in n)
        decision(x[d]) = f(x)"""
    P, Q = features(KERNELS["(p @ q + 1)^2"], X, NEW)
    w, v, b = cp.Variable(F.shape[1]), cp.Variable(P.shape[1]), cp.Variable()
    loss = cp.sum(cp.pos(1 - cp.multiply(Y, F @ w + P @ v + b)))
    objective = cp.sum_squares(w) + 3 * cp.sum_squares(v) + b**2 + loss
    result = agree(HEAD + text, {"X": X, "y": Y}, objective, (), H @ w + Q @ v + b)
    norms = [np.linalg.norm(each.value) for each in (w, v)]
    assert [result.norms["w"], result.norms["v"]] == pytest.approx(norms, abs=1e-4)
    assert result.fit.inverse_norm == pytest.approx(1 / np.linalg.norm(norms), rel=1e-4)


def test_a_vector_for_each_class():
    labels = np.digitize(np.sum(X**2, axis=1), [0.7, 2])
    text = svmdsl.load("crammer_singer").with_kernel("rbf").source
    text = text.replace("1 / (d * variance)", "0.5")
    W, own = cp.Variable((3, F.shape[1])), np.eye(3)[labels]
    scores = F @ W.T
    loss = cp.max(scores + 1 - own, axis=1) - cp.sum(cp.multiply(own, scores), axis=1)
    agree(text, {"X": X, "y": labels}, cp.sum_squares(W) / 2 + cp.sum(loss), (), H @ W.T)


def test_a_ball_by_its_radius():
    text = """
        var c[φ]
        var R
        minimize R + sum(max(0, norm(φ(X[i]) - c) - R) for i in n) / 7.5
        decision(x[d]) = R - norm(φ(x) - c)"""
    c, R = cp.Variable(F.shape[1]), cp.Variable()
    objective = R + sum(cp.pos(cp.norm(row - c) - R) for row in F) / 7.5
    decision = R - cp.hstack([cp.norm(row - c) for row in H])
    agree(HEAD + text, {"X": X, "y": Y}, objective, (), decision)


def test_a_ball_for_each_class():
    text = """
        var M[k, φ]
        var R2[k]
        minimize sum(R2)
        subject to
          inside: norm(φ(X[i]) - M[y[i]])^2 <= R2[y[i]]  for i in n
        decision(x[d]) = [R2[c] - norm(φ(x) - M[c])^2 for c in k]"""
    M, R2, own = cp.Variable((2, F.shape[1])), cp.Variable(2), (Y + 1) // 2
    inside = [cp.sum_squares(row - M[c]) <= R2[c] for row, c in zip(F, own, strict=True)]
    decision = cp.bmat([[R2[c] - cp.sum_squares(row - M[c]) for c in (0, 1)] for row in H])
    agree(HEAD.replace("{-1, 1}", "k") + text, {"X": X, "y": Y}, cp.sum(R2), inside, decision)


@pytest.mark.parametrize("gamma", [0.2, 0.01])
def test_a_cap_on_the_norm_where_the_gram_matrix_is_nearly_singular(gamma):
    data = svmdsl.load("soft_margin").prepare("rings").arrays
    text = (
        HEAD.replace("/ 2", f"* {gamma}")
        + """
        var w[φ]
        var b
        minimize sum(max(0, 1 - y * (φ(X) @ w + b)))
        subject to
          norm(w) <= 3"""
    )
    (rows,) = features(lambda Z: rbf_kernel(Z, gamma=gamma), data["X"])
    w, b = cp.Variable(rows.shape[1]), cp.Variable()
    agree(text, data, cp.sum(cp.pos(1 - cp.multiply(data["y"], rows @ w + b))), [cp.norm(w) <= 3])


def test_points_made_of_two_indices_and_of_a_range():
    text = """
        var w[φ]
        let steps = [φ(X[i] - X[i - 1]) for i in 2..n]
        minimize norm(w)^2 + sum((steps @ w - 1)^2)
          + sum((w @ φ(X[i] * X[j]) - i)^2 for i in 2..3, j in 1..4 if i != j)
        decision(x[d]) = w @ φ(x)"""
    pairs = np.array([(i, j) for i in (1, 2) for j in range(4) if i != j]).T
    points = np.diff(X, axis=0), X[pairs[0]] * X[pairs[1]], NEW
    S, P, Q = features(KERNELS["exp(-norm(p - q)^2 / 2)"], *points)
    w = cp.Variable(S.shape[1])
    objective = sum(map(cp.sum_squares, (w, S @ w - 1, P @ w - pairs[0] - 1)))
    agree(HEAD + text, {"X": X, "y": Y}, objective, (), Q @ w)


def test_the_dual_of_a_linear_model_takes_a_kernel():
    model = svmdsl.load("soft_margin")
    result = model.dual().with_kernel("rbf").solve({"X": X, "y": Y})
    expected = SVC(tol=1e-9).fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(result.decision_function(NEW), expected, atol=1e-4)


def test_a_logistic_loss():
    text = """
        var w[φ]
        var b
        minimize norm(w)^2 / 2 + sum(log(1 + exp(-y * (φ(X) @ w + b))))
        decision(x[d]) = w @ φ(x) + b"""
    w, b = cp.Variable(F.shape[1]), cp.Variable()
    objective = cp.sum_squares(w) / 2 + cp.sum(cp.logistic(-cp.multiply(Y, F @ w + b)))
    agree(HEAD + text, {"X": X, "y": Y}, objective, (), H @ w + b)
