"""Each model against the same mathematics in CVXPY, or against enumeration."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import svmdsl
from tests.samples import clouds, overlapping, separable


def optimum(objective, *constraints):
    problem = cp.Problem(objective, list(constraints))
    problem.solve(cp.CLARABEL)
    assert problem.status == "optimal"
    return problem.value


def plane(X):
    w = cp.Variable(X.shape[1])
    return w, X @ w + cp.Variable()


def shortfalls(X, y, edge=1):
    w, score = plane(X)
    return w, edge - cp.multiply(y, score)


def l1_norm(X, y, C):
    w, short = shortfalls(X, y)
    return optimum(cp.Minimize(cp.norm1(w) + C * cp.sum(cp.pos(short))))


def squared_hinge(X, y, C):
    w, short = shortfalls(X, y)
    return optimum(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(cp.pos(short))))


def nu_svm(X, y, nu):
    rho = cp.Variable(nonneg=True)
    w, short = shortfalls(X, y, rho)
    scaled = len(y) * (cp.sum_squares(w) / 2 - nu * rho) + cp.sum(cp.pos(short))
    return optimum(cp.Minimize(scaled)) / len(y)


def ls_svm(X, y, C):
    w, score = plane(X)
    return optimum(cp.Minimize(cp.sum_squares(w) / 2 + C / 2 * cp.sum_squares(score - y)))


def class_weighted(X, y, C, weight_pos, weight_neg):
    w, short = shortfalls(X, y)
    prices = C * np.where(y > 0, weight_pos, weight_neg)
    return optimum(cp.Minimize(cp.sum_squares(w) / 2 + prices @ cp.pos(short)))


def soft_margin_dual(X, y, C):
    return class_weighted(X, y, C, 1, 1)


def robust(X, y, C, radius):
    w, short = shortfalls(X, y)
    loss = cp.sum(cp.pos(short + radius * cp.norm(w)))
    return optimum(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))


def max_margin_additive(X, y, budget):
    M = cp.Variable()
    w, short = shortfalls(X, y, M)
    best = optimum(cp.Maximize(M), cp.norm(w) <= 1, cp.sum(cp.pos(short)) <= budget)
    assert np.linalg.norm(w.value) == approx(1)  # so the ball's optimum is the sphere's
    return best


def nearest_hulls(X, y):
    u, v = (cp.Variable(np.sum(y == side), nonneg=True) for side in (1, -1))
    gap = u @ X[y > 0] - v @ X[y < 0]
    return optimum(cp.Minimize(cp.sum_squares(gap)), cp.sum(u) == 1, cp.sum(v) == 1)


def in_feature_space(K, y, C):
    values, vectors = np.linalg.eigh(K)
    return soft_margin_dual(vectors * np.sqrt(values.clip(0)), y, C)


def kernel_rbf(X, y, C, gamma):
    return in_feature_space(rbf_kernel(X, gamma=gamma), y, C)


def kernel_poly(X, y, C, **kernel):
    return in_feature_space(polynomial_kernel(X, **kernel), y, C)


def one_class(X, nu, gamma):
    a, K = cp.Variable(len(X), bounds=[0, 1]), cp.psd_wrap(rbf_kernel(X, gamma=gamma))
    return optimum(cp.Minimize(cp.quad_form(a, K) / 2), cp.sum(a) == nu * len(X))


def least_squares(X, y):
    return optimum(cp.Minimize(cp.sum_squares(plane(X)[1] - y)))


def svr(X, y, C, epsilon):
    w, score = plane(X)
    loss = cp.sum(cp.pos(cp.abs(score - y) - epsilon))
    return optimum(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))


def crammer_singer(X, y, C):
    own = np.eye(y.max() + 1)[y]
    W = cp.Variable((X.shape[1], own.shape[1]))
    loss = cp.sum(cp.max(X @ W + 1 - own, axis=1)) - cp.sum(cp.multiply(own, X @ W))
    return optimum(cp.Minimize(cp.sum_squares(W) / 2 + C * loss))


def boxed_l1(X, y, C, most=None):
    """The 1-norm SVM over (w+, w-, b, t), with no weight larger than `most`."""
    n, d = X.shape
    signed = y[:, None] * X
    rows = -np.hstack([signed, -signed, y[:, None], np.eye(n)])
    bounds = [(0, most)] * (2 * d) + [(None, None)] + [(0, None)] * n
    return linprog([1] * (2 * d) + [0] + [C] * n, rows, -np.ones(n), bounds=bounds).fun


def feature_budget(X, y, C, k, w_max):
    subsets = itertools.combinations(range(X.shape[1]), k)
    return min(boxed_l1(X[:, used], y, C, w_max) for used in subsets)


def ramp_loss(X, y, C, big_M):
    """The loss min(hinge, 2), which big_M does not alter while it is large enough."""
    subsets = map(np.array, itertools.product([True, False], repeat=len(y)))
    return min(boxed_l1(X[s], y[s], C) + 2 * C * np.sum(~s) for s in subsets if s.any())


def uneven(seed):
    data = overlapping(seed)
    kept = (data["y"] < 0) | (np.arange(60) < 36)
    return {name: array[kept] for name, array in data.items()}


def mislabelled(seed):
    data = clouds(seed, n=7, d=2, apart=6)
    data["y"][0] *= -1
    return data


def wide(seed):
    return clouds(seed, n=30, d=5)


def unlabelled(seed):
    return {"X": overlapping(seed)["X"]}


def noisy_line(seed):
    X = overlapping(seed)["X"]
    return {"X": X, "y": X @ [1, -2, 0.5] + 3 + np.random.default_rng(seed + 9).normal(size=60)}


def three_classes(seed):
    y = np.arange(60) % 3
    return {"X": overlapping(seed)["X"] + 2 * np.eye(3)[y], "y": y}


CASES = [
    (l1_norm, uneven, {"C": 0.7}),
    (squared_hinge, uneven, {"C": 0.7}),
    (nu_svm, clouds, {"nu": 0.6}),
    (ls_svm, uneven, {"C": 0.7}),
    (class_weighted, uneven, {"C": 0.7, "weight_pos": 3, "weight_neg": 0.8}),
    (soft_margin_dual, uneven, {"C": 0.7}),
    (robust, clouds, {"C": 0.7, "radius": 0.2}),
    (max_margin_additive, clouds, {"budget": 40}),
    (nearest_hulls, separable, {}),
    (kernel_rbf, uneven, {"C": 3, "gamma": 0.4}),
    (kernel_poly, uneven, {"C": 3, "degree": 2, "gamma": 0.4, "coef0": 2}),
    (one_class, unlabelled, {"nu": 0.3, "gamma": 0.4}),
    (least_squares, noisy_line, {}),
    (svr, noisy_line, {"C": 0.7, "epsilon": 0.3}),
    (crammer_singer, three_classes, {"C": 0.7}),
    (feature_budget, wide, {"C": 2, "k": 2, "w_max": 0.9}),
    (ramp_loss, mislabelled, {"C": 2, "big_M": 30}),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("twin", "draw", "params"), CASES, ids=[c[0].__name__ for c in CASES])
def test_the_optimum_is_the_twins(twin, draw, params, seed):
    data = draw(seed)
    result = svmdsl.load(twin.__name__).solve(data, params)
    assert result.status == "optimal"
    assert result.objective == approx(twin(**data, **params), rel=1e-6)


def test_the_ramp_gives_up_on_a_far_wrong_label():
    # Without the last row, w = 1 and b = -2 leave no slack; that row then costs 2 C.
    data = {"X": [[0], [1], [3], [4], [9]], "y": [-1, -1, 1, 1, -1]}
    result = svmdsl.load("ramp_loss").solve(data, {"C": 5})
    assert (result.objective, result["w"][0], result["b"]) == approx((11, 1, -2))
    assert result["z"] == approx([0, 0, 0, 0, 1])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e6), (0.8, 0)])
def test_the_default_big_m_lets_the_ramp_give_up_on_any_label(scale, shift):
    # Without the last row, w = 1 / scale leaves no slack; that row then costs 2.
    x = np.array([-2, -1.5, -1.2, -1, 1, 1.2, 1.5, 2, 100]) * scale + shift
    result = svmdsl.load("ramp_loss").solve({"X": x[:, None], "y": [-1] * 4 + [1] * 4 + [-1]})
    assert (result.objective, result["w"][0]) == approx((2 + 1 / scale, 1 / scale))


def test_the_default_w_max_cuts_off_no_weight():
    data = wide(0)
    data["X"] = data["X"] / 100
    result = svmdsl.load("feature_budget").solve(data, {"C": 100})
    assert result.objective == approx(feature_budget(**data, C=100, k=2, w_max=None), rel=1e-6)
    assert np.abs(result["w"]).max() > 10


def test_the_nearest_points_give_the_hard_margin():
    # The nearest points of Li Hang's example are (3, 3) and (1, 1).
    result = svmdsl.load("nearest_hulls").solve({"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]})
    assert [*result["p"], *result["q"]] == approx([3, 3, 1, 1])
    assert [*result.fit.w, result.fit.b] == approx([0.5, 0.5, -2])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_hulls_that_meet_give_no_hyperplane(scale):
    data = overlapping(0)
    result = svmdsl.load("nearest_hulls").solve({"X": data["X"] * scale, "y": data["y"]})
    assert result.fit.constant and result.fit.margin is None
