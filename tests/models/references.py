"""Published formulations in CVXPY. Each gives its optimum, and its decision as a function."""

import itertools

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist


def solved(cost, *constraints):
    problem = cp.Problem(cp.Minimize(cost), list(constraints))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    assert problem.status in ("optimal", "optimal_inaccurate")
    return problem.value


def ridge(w):
    return cp.sum_squares(w) / 2


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def plane(X, y, cost, limits=lambda w, b: ()):
    """`cost` takes the weights, the intercept and the rows' margins."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    value = solved(cost(w, b, cp.multiply(y, X @ w + b)), *limits(w, b))
    return value, lambda P: P @ w.value + b.value


def gaussian(gamma):
    return lambda P, Q: np.exp(-gamma * cdist(P, Q, "sqeuclidean"))


def root(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(values.clip(0))


def logistic(X, y, C=1):
    return plane(X, y, lambda w, b, m: ridge(w) + C * cp.sum(cp.logistic(-m)))


def huber_hinge(X, y, C=1, delta=0.5):
    def cost(w, b, m):
        return ridge(w) + C * cp.sum(cp.huber(cp.pos(1 - m), delta)) / (2 * delta)

    return plane(X, y, cost)


def elastic_net(X, y, C=1, l1=1, l2=1):
    return plane(X, y, lambda w, b, m: l1 * cp.norm1(w) + l2 * ridge(w) + C * hinge(m))


def group_lasso(X, y, group, price, C=1):
    """`price` takes a group's size."""
    places = [np.flatnonzero(group == each) for each in np.unique(group)]
    return plane(
        X, y, lambda w, b, m: sum(price(len(p)) * cp.norm(w[p]) for p in places) + C * hinge(m)
    )


def dwd(X, y, C=1):
    t = cp.Variable(len(y), nonneg=True)
    return plane(
        X,
        y,
        lambda w, b, m: cp.sum(cp.inv_pos(m + t) + C * t),
        lambda w, b: [cp.norm(w) <= 1],
    )


def twin(X, y, C=1, weight=0):
    def through(own):
        def cost(w, b, m):
            return weight * ridge(w) + ridge(m[y == own]) + C * hinge(m[y != own])

        value, f = plane(X, y, cost)
        length = np.linalg.norm(f(np.eye(X.shape[1])) - f(0 * X[:1]))
        return value, lambda P: np.abs(f(P)) / length

    (first, to_positive), (second, to_negative) = through(1), through(-1)
    return first + second, lambda P: to_negative(P) - to_positive(P)


def svdd(X, C):
    """With the squared length of the centre taken into the radius, it is a quadratic programme."""
    c, r = cp.Variable(X.shape[1]), cp.Variable()
    value = solved(r + cp.sum_squares(c) + C * cp.sum(cp.pos((X**2).sum(1) - 2 * X @ c - r)))
    return value, lambda P: r.value + 2 * P @ c.value - (P**2).sum(1)


def ordinal(X, y, C=1, neighbours_only=False):
    classes, place = np.unique(y, return_inverse=True)
    w, b, loss = cp.Variable(X.shape[1]), cp.Variable(len(classes) - 1), 0
    for j in range(b.size):
        rows = np.isin(place, [j, j + 1]) | (not neighbours_only)
        loss += hinge(cp.multiply(np.where(place[rows] > j, 1, -1), X[rows] @ w - b[j]))
    value = solved(ridge(w) + C * loss, b[1:] >= b[:-1])
    return value, lambda P: 1 + ((P @ w.value)[:, None] > b.value).sum(axis=1)


def pairs(X, outranks, loss=hinge, C=1):
    (i, j), w = np.nonzero(outranks), cp.Variable(X.shape[1])
    return solved(ridge(w) + C * loss((X[i] - X[j]) @ w)), lambda P: P @ w.value


def in_query(y, qid):
    return (qid[:, None] == qid) & (y[:, None] > y)


def quantile(X, y, C=1, tau=0.5):
    def cost(w, b, fitted):
        return ridge(w) + C * cp.sum(cp.abs(y - fitted) / 2 + (tau - 0.5) * (y - fitted))

    return plane(X, np.ones(len(y)), cost)


def by_class(X, y, loss, C=1, centred=True):
    """`loss` takes each row's scores, and its class as a row of 0s and a 1."""
    own = (y[:, None] == np.unique(y)).astype(float)
    W, b = cp.Variable((X.shape[1], own.shape[1])), cp.Variable((1, own.shape[1]))
    cost = ridge(W) + C * loss(X @ W + np.ones((len(y), 1)) @ b, own)
    value = solved(cost, *([cp.sum(b) == 0, cp.sum(W, axis=1) == 0] if centred else []))
    return value, lambda P: P @ W.value + b.value


def weston_watkins(X, y, C=1, gap=1):
    def loss(scores, own):
        best = cp.multiply(own, scores) @ np.ones((own.shape[1],) * 2)
        return cp.sum(cp.multiply(1 - own, cp.pos(gap + scores - best)))

    return by_class(X, y, loss, C)


def mkl(X, y, gammas, C=1):
    """In the primal, which pays for the square of the sum of the kernels' norms."""
    kernels, b = [gaussian(each) for each in gammas], cp.Variable()
    roots = [root(k(X, X)) for k in kernels]
    parts = [cp.Variable(len(y)) for _ in kernels]
    fitted = sum(F @ w for F, w in zip(roots, parts, strict=True)) + b
    t = cp.Variable(len(y), nonneg=True)
    rows = cp.multiply(y, fitted) >= 1 - t
    value = solved(cp.square(sum(map(cp.norm, parts))) / 2 + C * cp.sum(t), rows)
    norms = np.array([np.linalg.norm(w.value) for w in parts])
    mix = list(zip(norms / norms.sum(), kernels, strict=True))
    return value, lambda P: sum(s * k(P, X) for s, k in mix) @ (rows.dual_value * y) + b.value


def one_vs_one(X, y):
    classes, total, duels = np.unique(y), 0, []
    for p, q in itertools.combinations(range(len(classes)), 2):
        rows = np.isin(y, classes[[p, q]])
        signs = np.where(y[rows] == classes[p], 1, -1)
        value, f = plane(X[rows], signs, lambda w, b, m: ridge(w) + hinge(m))
        total, duels = total + value, [*duels, (p, q, f)]
    votes = np.eye(len(classes))
    return total, lambda P: sum(votes[np.where(f(P) > 0, p, q)] for p, q, f in duels)
