"""Each benchmarked model twice more, with no help from svmdsl: in CVXPY, and in plain NumPy.

A twin takes CVXPY, w, b, the data and the parameters, and gives an objective and constraints. A
true objective takes any contestant's w and b, and makes the best of the other variables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy import sparse

ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Formulation:
    twin: Callable[..., tuple[Any, list[Any]]]
    objective: Callable[..., float]
    excess: Callable[..., float] = lambda w, b, **_: 0.0
    """How far w and b break the constraints, relatively."""
    dual: str | None = None
    """For a kernel's dual, the variable with a weight for each row, which stands in for w."""
    positive: bool = False
    """The model is infeasible unless the twin's optimum is above 0."""


def margins(w, b, X, y):
    return y * (X @ w + b)


def hinge(w, b, X, y):
    return np.maximum(0, 1 - margins(w, b, X, y))


def twin_margins(cp, w, b, X, y):
    return cp.multiply(y, X @ w + b)


def twin_hinge(cp, w, b, X, y):
    return cp.pos(1 - twin_margins(cp, w, b, X, y))


def soft_twin(cp, w, b, X, y, C):
    return cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(twin_hinge(cp, w, b, X, y))), []


def soft(w, b, X, y, C):
    return w @ w / 2 + C * hinge(w, b, X, y).sum()


def hard_twin(cp, w, b, X, y):
    return cp.Minimize(cp.norm(w)), [twin_margins(cp, w, b, X, y) >= 1]


def width(w, b, X, y):
    return margins(w, b, X, y).min() / norm(w)


def overlap(w, b, X, y):
    return 0.0 if margins(w, b, X, y).min() > 0 else np.inf


def widest_twin(cp, w, b, X, y):
    """CVXPY refuses norm(w) == 1. The ball gives the same optimum whenever that is above 0."""
    M = cp.Variable()
    return cp.Maximize(M), [cp.norm(w) <= 1, twin_margins(cp, w, b, X, y) >= M]


def feasibility_twin(cp, w, b, X, y):
    """CVXPY refuses strict rows. These have a solution exactly when the strict ones do."""
    return cp.Minimize(0), [twin_margins(cp, w, b, X, y) >= 1]


def budget_twin(cp, w, b, X, y):
    return cp.Minimize(cp.norm(w)), [cp.sum(twin_hinge(cp, w, b, X, y)) <= len(y) / 2]


def l1_twin(cp, w, b, X, y, C):
    return cp.Minimize(cp.norm1(w) + C * cp.sum(twin_hinge(cp, w, b, X, y))), []


def squared_twin(cp, w, b, X, y, C):
    return cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(twin_hinge(cp, w, b, X, y))), []


def nu_twin(cp, w, b, X, y, nu):
    rho = cp.Variable(nonneg=True)
    loss = cp.sum(cp.pos(rho - twin_margins(cp, w, b, X, y))) / len(y)
    return cp.Minimize(cp.sum_squares(w) / 2 - nu * rho + loss), []


def nu_objective(w, b, X, y, nu):
    scores = margins(w, b, X, y)
    rho = max(0, np.quantile(scores, nu, method="inverted_cdf"))
    return w @ w / 2 - nu * rho + np.maximum(0, rho - scores).mean()


def weighted_twin(cp, w, b, X, y, cost, C):
    return cp.Minimize(cp.sum_squares(w) / 2 + C * cost @ twin_hinge(cp, w, b, X, y)), []


def signed_twin(cp, w, b, X, y, C):
    return soft_twin(cp, w, b, X, y, C)[0], [w >= 0]


def tube_twin(cp, w, b, X, y, C, epsilon):
    error, t = X @ w + b - y, cp.Variable(len(y), nonneg=True)
    rows = [error <= epsilon + t, -error <= epsilon + t]
    return cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(t)), rows


def tube(w, b, X, y, C, epsilon):
    return w @ w / 2 + C * np.maximum(0, abs(X @ w + b - y) - epsilon).sum()


def pinball_twin(cp, w, b, X, y, C, tau):
    shortfall = 1 - twin_margins(cp, w, b, X, y)
    loss = (1 + tau) * cp.pos(shortfall) - tau * shortfall
    return cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(loss)), []


def pinball(w, b, X, y, C, tau):
    shortfall = 1 - margins(w, b, X, y)
    return w @ w / 2 + C * np.maximum(shortfall, -tau * shortfall).sum()


def rbf(X, Z):
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(X, Z, gamma=1 / X.shape[1])


def rbf_scores(weights, X):
    X, used = X.toarray() if sparse.issparse(X) else X, np.flatnonzero(weights)
    parts = np.array_split(X, 1 + len(X) // ROWS_AT_ONCE)
    return np.concatenate([rbf(part, X[used]) @ weights[used] for part in parts])


def along_the_normal(weights, X):
    """A kernel fit as a linear one with one feature, which has the same norm and scores."""
    scores = rbf_scores(weights, X)
    length = np.sqrt(weights @ scores)
    return {"w": np.array([length]), "X": scores[:, None] / length}


def one_class_twin(cp, a, b, X, nu):
    objective = cp.quad_form(a, cp.psd_wrap(rbf(X, X))) / 2
    return cp.Minimize(objective), [a >= 0, a <= 1, cp.sum(a) == nu * len(X), b == 0]


def kernel_twin(cp, a, b, X, y, C):
    objective = cp.sum(a) - cp.quad_form(a, cp.psd_wrap(np.outer(y, y) * rbf(X, X))) / 2
    return cp.Maximize(objective), [a >= 0, a <= C, y @ a == 0, b == 0]


def pair_gaps(X, y, query):
    """The better row less the worse, for each pair of a query. A query's rows are adjacent."""
    reach = np.unique(query, return_counts=True)[1].max()
    first, second = np.concatenate(
        [[np.arange(k, len(y)), np.arange(len(y) - k)] for k in range(1, reach + 1)], axis=1
    )
    kept = (query[first] == query[second]) & (y[first] != y[second])
    first, second = first[kept], second[kept]
    return np.sign(y[first] - y[second])[:, None] * (X[first] - X[second])


def ranking_twin(cp, w, b, X, y, query, C):
    gaps = pair_gaps(X, y, query)  # The few rows of a warm-up may have no pair.
    loss = cp.sum(cp.pos(1 - gaps @ w)) if len(gaps) else 0
    return cp.Minimize(cp.sum_squares(w) / 2 + C * loss), []


def ranking(w, b, X, y, query, C):
    return w @ w / 2 + C * np.maximum(0, 1 - pair_gaps(X, y, query) @ w).sum()


def logistic_twin(cp, w, b, X, y, C):
    loss = cp.sum(cp.logistic(-twin_margins(cp, w, b, X, y)))
    return cp.Minimize(cp.sum_squares(w) / 2 + C * loss), []


def logistic(w, b, X, y, C):
    return w @ w / 2 + C * np.logaddexp(0, -margins(w, b, X, y)).sum()


def rounded_twin(cp, w, b, X, y, C, delta):
    loss = cp.sum(cp.huber(twin_hinge(cp, w, b, X, y), delta)) / (2 * delta)
    return cp.Minimize(cp.sum_squares(w) / 2 + C * loss), []


def rounded(w, b, X, y, C, delta):
    short = hinge(w, b, X, y)
    return w @ w / 2 + C * np.where(short < delta, short**2 / (2 * delta), short - delta / 2).sum()


def inverse_twin(cp, w, b, X, y, C):
    t = cp.Variable(len(y), nonneg=True)
    cost = cp.sum(cp.inv_pos(twin_margins(cp, w, b, X, y) + t)) + C * cp.sum(t)
    return cp.Minimize(cost), [cp.norm(w) <= 1]


def inverse(w, b, X, y, C):
    distances = np.maximum(scores := margins(w, b, X, y), C**-0.5)
    return np.sum(1 / distances + C * (distances - scores))


def ball_twin(cp, w, b, X, C):
    square, t = cp.Variable(nonneg=True), cp.Variable(len(X), nonneg=True)
    offsets = X - np.ones((len(X), 1)) @ cp.reshape(w, (1, w.size), order="C")
    return cp.Minimize(square + C * cp.sum(t)), [cp.sum(offsets**2, axis=1) <= square + t]


def ball(w, b, X, C):
    squares = np.append(np.sort(np.sum((X - w) ** 2, axis=1))[::-1], 0)
    square = squares[min(int(1 / C), len(X))]
    return square + C * np.maximum(squares - square, 0).sum()


def noisy_twin(cp, w, b, X, y, S, C, kappa):
    spread = cp.norm(S @ cp.diag(w), axis=1)
    loss = cp.sum(cp.pos(1 + kappa * spread - twin_margins(cp, w, b, X, y)))
    return cp.Minimize(cp.sum_squares(w) / 2 + C * loss), []


def noisy(w, b, X, y, S, C, kappa):
    return (
        w @ w / 2 + C * np.maximum(0, 1 + kappa * norm(S * w, axis=1) - margins(w, b, X, y)).sum()
    )


def between_means(X, y):
    return X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)


def spreads_twin(cp, w, b, X, y):
    classes = X[y > 0], X[y < 0]
    cost = sum(cp.norm((rows - rows.mean(axis=0)) @ w) / len(rows) ** 0.5 for rows in classes)
    return cp.Minimize(cost), [between_means(X, y) @ w == 1]


FORMULATIONS = {
    "logistic_loss": Formulation(logistic_twin, logistic),
    "rounded_hinge": Formulation(rounded_twin, rounded),
    "inverse_distances": Formulation(inverse_twin, inverse, lambda w, b, **_: max(0, norm(w) - 1)),
    "enclosing_ball": Formulation(ball_twin, ball),
    "noisy_rows": Formulation(noisy_twin, noisy),
    "class_spreads": Formulation(
        spreads_twin,
        lambda w, b, X, y: np.std(X[y > 0] @ w) + np.std(X[y < 0] @ w),
        lambda w, b, X, y: abs(between_means(X, y) @ w - 1),
    ),
    "ranking_pairs": Formulation(ranking_twin, ranking),
    "kernel_rbf": Formulation(
        kernel_twin,
        lambda w, b, X, y, C: w.sum() - (y * w) @ rbf_scores(y * w, X) / 2,
        lambda w, b, X, y, C: abs(y @ w) / w.sum(),
        dual="a",
    ),
    "one_class": Formulation(
        one_class_twin,
        lambda w, b, X, nu: w @ rbf_scores(w, X) / 2,
        lambda w, b, X, nu: abs(w.mean() / nu - 1),
        dual="a",
    ),
    "svr": Formulation(tube_twin, tube),
    "nu_svm": Formulation(nu_twin, nu_objective),
    "soft_margin": Formulation(soft_twin, soft),
    "hard_margin": Formulation(hard_twin, lambda w, b, X, y: 1 / width(w, b, X, y), overlap),
    "max_margin": Formulation(widest_twin, width, overlap, positive=True),
    "feasibility": Formulation(feasibility_twin, lambda w, b, X, y: 0.0, overlap),
    "soft_margin_budget": Formulation(
        budget_twin,
        lambda w, b, X, y: norm(w),
        lambda w, b, X, y: max(0, 2 * hinge(w, b, X, y).mean() - 1),
    ),
    "l1_norm": Formulation(l1_twin, lambda w, b, X, y, C: norm(w, 1) + C * hinge(w, b, X, y).sum()),
    "squared_hinge": Formulation(
        squared_twin, lambda w, b, X, y, C: w @ w / 2 + C * norm(hinge(w, b, X, y)) ** 2
    ),
    "nu": Formulation(nu_twin, nu_objective),
    "row_weighted": Formulation(
        weighted_twin, lambda w, b, X, y, cost, C: w @ w / 2 + C * cost @ hinge(w, b, X, y)
    ),
    "sign_constrained": Formulation(
        signed_twin, soft, lambda w, b, **_: max(0, -w.min()) / max(1, norm(w))
    ),
    "epsilon_regression": Formulation(tube_twin, tube),
    "pinball": Formulation(pinball_twin, pinball),
}
