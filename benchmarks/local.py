"""Jobs on models that are not convex, for `targets`. Each peer gets the same objective."""

from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

import svmdsl
from benchmarks.cases import gaussian
from benchmarks.racing import OURS

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet e = 1 - y * (X @ w + b)\n"
TAIL = "\ndecision(x[d]) = w @ x + b\n"
LOSSES = {"ramp": "min(2, max(0, e))", "rescaled hinge": "(1 - exp(-max(0, e))) / (1 - exp(-1))"}
LEVEL, REACH = 0.05, 3.7
PENALTIES = {
    "SCAD": f"""({LEVEL} * abs(v) if abs(v) <= {LEVEL}
        else {REACH + 1} * {LEVEL}^2 / 2 if abs(v) >= {REACH} * {LEVEL}
        else {LEVEL} * abs(v) - (abs(v) - {LEVEL})^2 / {2 * (REACH - 1)})""",
    "MCP": f"""({REACH} * {LEVEL}^2 / 2 if abs(v) >= {REACH} * {LEVEL}
        else {LEVEL} * abs(v) - v^2 / {2 * REACH})""",
}
NEIGHBOURS = """
let far = [smallest([norm(X[i] - X[j]) for j in n], 7) for i in n]
let alike = [mean(1 if y[i] == y[j] else 0 for j in n if norm(X[i] - X[j]) <= far[i]) for i in n]
minimize w @ w / 2 + alike @ max(0, e)"""
SETTLED = 1e-7


def noisy(rows, features):
    """Two clouds, in which a tenth of the labels are flipped."""
    data = gaussian(rows, features)
    return data | {"y": data["y"] * np.where(np.arange(rows) % 10, 1, -1)}


def solving(model, data):
    """Return the job of solving the model. To the race, a local point is as good as an optimum."""
    return lambda: model.solve(data).status.replace("local", "optimal")


def bounded(loss):
    return svmdsl.parse(f"{HEAD}minimize w @ w / 2 + sum({LOSSES[loss]}){TAIL}")


def beside_convex(races, name, patience, loss, rows, features, kernel):
    data = noisy(races.source.rows(rows), features)
    for shown, model in (OURS, bounded(loss)), ("one convex fit", svmdsl.load("soft_margin")):
        races.time(name, shown, solving(model.with_kernel(kernel), data))


def cvxpy_loop(loss, X, y):
    """Take the paper's convex steps, from the plain hinge, until they stop gaining."""
    import cvxpy as cp

    w, b = cp.Variable(X.shape[1]), cp.Variable()
    e, last = 1 - cp.multiply(y, X @ w + b), np.inf
    prices, slopes = np.ones(len(y)), np.zeros(len(y))
    while True:
        cost = cp.sum_squares(w) / 2 + prices @ cp.pos(e) - slopes @ e
        cp.Problem(cp.Minimize(cost)).solve(solver="CLARABEL")
        miss = np.maximum(e.value, 0)
        if loss == "ramp":
            slopes, losses = 1.0 * (miss > 2), np.minimum(miss, 2)
        else:
            prices, losses = np.exp(-miss) / -np.expm1(-1), np.expm1(-miss) / np.expm1(-1)
        if (value := w.value @ w.value / 2 + losses.sum()) > last * (1 - SETTLED):
            return "optimal"
        last = value


def beside_cvxpy(races, name, patience, loss):
    data = noisy(races.source.rows(20_000), 20)
    run = races.time(name, OURS, solving(bounded(loss), data))
    races.time(name, "a CVXPY loop", partial(cvxpy_loop, loss, **data), patience(run.seconds))


def beside_skglm(races, name, patience, penalty, rows, features):
    """Fit a linear target with 20 true weights, among features that are correlated in a chain."""
    from skglm import datafits, penalties, solvers

    random = np.random.default_rng(0)
    X = random.standard_normal((races.source.rows(rows), features))
    X[:, 1:] += 0.6 * X[:, :-1]
    y = X[:, :: features // 20] @ random.standard_normal(20) + random.standard_normal(len(X))
    model = svmdsl.parse(
        f"data X[n, d]\ndata y[n]\nvar w[d]\nvar b\nlet cost(v) = {PENALTIES[penalty]}\n"
        f"minimize mean((y - X @ w - b)^2) / 2 + sum(cost(w[j]) for j in d){TAIL}"
    )
    theirs = (penalties.SCAD if penalty == "SCAD" else penalties.MCPenalty)(LEVEL, REACH)

    def by_skglm():
        solver = solvers.AndersonCD(tol=1e-4, ws_strategy="fixpoint")
        solver.solve(np.asfortranarray(X), y, datafits.Quadratic(), theirs)
        return "optimal"

    by_skglm()  # It is compiled on first use.
    races.time(name, OURS, solving(model, {"X": X, "y": y}))
    races.time(name, "skglm", by_skglm)


def by_neighbours(races, name, patience):
    """Weigh each row by the share of its seven nearest that have its label."""
    data = noisy(races.source.rows(5_000), 13)

    def by_hand(X, y):
        near = NearestNeighbors(n_neighbors=7).fit(X).kneighbors(X, return_distance=False)
        SVC(kernel="linear").fit(X, y, sample_weight=(y[near] == y[:, None]).mean(axis=1))
        return "optimal"

    races.time(name, OURS, solving(svmdsl.parse(HEAD + NEIGHBOURS + TAIL), data))
    races.time(name, "scikit-learn", partial(by_hand, **data))
