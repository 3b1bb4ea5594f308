"""The peers of each cell of the map. A peer takes a cell and a tolerance, and returns w and b.

Every peer starts from the arrays that svmdsl gets, and no limit on iterations stops it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import kernel_ridge, linear_model, svm

from benchmarks import bare
from benchmarks.cells import DELTA, LOSSES, Cell
from benchmarks.contestants import dense

ENDLESS = 10**8
HARD = 1e6
"""The C at which a soft margin stands for a hard one."""

FACTORISED = 2_000
"""The most weights for which a peer that factorises their Hessian is entered."""

PIECEWISE_LINEAR = ("hinge", "pinball", "hard margin", "Crammer-Singer")


@dataclass(frozen=True)
class Peer:
    solve: Callable[[Cell, float], tuple]
    intercept: str = "free"
    """How it treats b, as `Cell.intercept` has it."""
    compiles: bool = False
    """Whether it compiles itself for each kind of problem, which must happen before it is timed."""
    is_direct: bool = False
    """Whether it has no tolerance to tighten."""


def fitted(estimator, cell):
    estimator.fit(cell.data["X"], cell.data["y"])
    if cell.rbf:
        w = np.zeros(len(cell.data["y"]))
        w[getattr(estimator, "support_", slice(None))] = estimator.dual_coef_.ravel()
    else:
        w = dense(estimator.coef_)
    b = np.ravel(getattr(estimator, "intercept_", 0.0))
    return (w, b) if cell.has_classes else (w.ravel(), b[0])


def hinge_cost(cell):
    """Return the C of the peers that know only hinges."""
    return {"hard margin": HARD, "pinball": cell.C / 2}.get(cell.loss, cell.C)


def liblinear(cell, tol, dual=True):
    common = {"C": hinge_cost(cell), "tol": tol, "max_iter": ENDLESS, "random_state": 0}
    if cell.loss == "pinball":
        estimator = svm.LinearSVR(**common)
    elif cell.loss == "logistic":
        estimator = linear_model.LogisticRegression(
            solver="liblinear", l1_ratio=cell.l1_ratio, dual=dual, **common
        )
    elif cell.has_classes:
        estimator = svm.LinearSVC(multi_class="crammer_singer", fit_intercept=False, **common)
    else:
        loss = "squared_hinge" if cell.loss == "squared hinge" else "hinge"
        estimator = svm.LinearSVC("l1" if cell.l1_ratio else "l2", loss, dual=dual, **common)
    return fitted(estimator, cell)


def libsvm(cell, tol):
    machine = partial(svm.SVR, epsilon=0) if cell.loss == "pinball" else svm.SVC
    kernel = "rbf" if cell.rbf else "linear"
    return fitted(machine(kernel=kernel, gamma="auto", C=hinge_cost(cell), tol=tol), cell)


def logistic_regression(solver, cell, tol):
    estimator = linear_model.LogisticRegression(
        C=cell.C, l1_ratio=cell.l1_ratio, solver=solver, tol=tol, max_iter=ENDLESS, random_state=0
    )
    return fitted(estimator, cell)


def ridge(solver, cell, tol):
    return fitted(linear_model.Ridge(1 / cell.C, solver=solver, tol=tol), cell)


def ridge_with_kernel(cell, tol):
    return fitted(kernel_ridge.KernelRidge(1 / cell.C, kernel="rbf"), cell)


def elastic_net(cell, tol):
    X = cell.data["X"]
    estimator = linear_model.ElasticNet(
        1 / (cell.C * X.shape[0]),
        l1_ratio=cell.l1_ratio,
        precompute=not sparse.issparse(X) and X.shape[0] > X.shape[1],
        tol=tol,
        max_iter=ENDLESS,
    )
    return fitted(estimator, cell)


def skglm(cell, tol):
    from skglm import datafits, penalties, solvers

    X, y = cell.data["X"], cell.data["y"]
    X = sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)
    alpha, is_logistic = 1 / (cell.C * len(y)), cell.loss == "logistic"
    if cell.l1_ratio is None:
        sizes = np.bincount(cell.groups)
        groups = np.append(0, sizes.cumsum()).astype(np.int32), np.arange(X.shape[1], dtype="i4")
        penalty = penalties.WeightedGroupL2(alpha, np.ones(len(sizes)), *groups)
        loss = (datafits.LogisticGroup if is_logistic else datafits.QuadraticGroup)(*groups)
        solver = solvers.GroupProxNewton if is_logistic else solvers.GroupBCD
    else:
        penalty = penalties.L1_plus_L2(alpha, cell.l1_ratio)
        others = {"logistic": datafits.Logistic(), "squares": datafits.Quadratic()}
        loss = others.get(cell.loss) or datafits.Huber(DELTA)
        solver = solvers.ProxNewton if is_logistic else solvers.AndersonCD
    w = solver(tol=tol, max_iter=10_000, fit_intercept=True).solve(X, y, loss, penalty)[0]
    return w[:-1], w[-1]


def programme(cell):
    """Return the textbook LP or QP of a piecewise linear loss, and the matrix that takes its point
    to w and then b. Under a 1-norm, w is the difference of two parts that are not negative."""
    X, y, ratio = sparse.csr_array(cell.data["X"]), cell.data["y"], cell.l1_ratio
    slacks = sparse.eye_array(len(y), format="csr")
    low, high, cost = 1.0, np.inf, cell.C
    if cell.has_classes:
        classes = np.arange(y.max() + 1)
        rows, rivals = np.nonzero(classes != y[:, None])
        signs = [1.0 * (y[rows] == c) - (rivals == c) for c in classes]
        scores = sparse.hstack([sparse.diags_array(each) @ X[rows] for each in signs])
        slacks, intercept = slacks[rows], np.zeros(len(rows))
    elif cell.loss == "pinball":
        scores, intercept, slacks = X, np.ones(len(y)), sparse.hstack([slacks, -slacks])
        low, high, cost = y, y, cell.C / 2
    else:
        scores, intercept = sparse.diags_array(y) @ X, y
        slacks = slacks[:, :0] if cell.loss == "hard margin" else slacks
    parts = sparse.eye_array(scores.shape[1])
    parts = sparse.hstack([parts, -parts]) if ratio else parts
    A = sparse.hstack([scores @ parts, sparse.csr_array(intercept[:, None]), slacks], format="csr")

    def each(weights, b, t):
        return np.repeat([weights, b, t], [parts.shape[1], 1, slacks.shape[1]]).astype(float)

    P = sparse.csc_matrix(sparse.diags_array(each(1 - ratio, 0, 0)))
    P.eliminate_zeros()
    sides = (np.full(A.shape[0], side) for side in (low, high))
    bounds = each(0 if ratio else -np.inf, -np.inf, 0), each(*[np.inf] * 3)
    back = sparse.block_diag([parts, sparse.eye_array(1, 1 + slacks.shape[1])])
    return bare.Programme(P, each(ratio, 0, cost), sparse.csr_matrix(A), *sides, *bounds), back


def general(solve, tolerances, cell, tol, **options):
    qp, back = programme(cell)
    point = back @ solve(qp, np.inf, **dict.fromkeys(tolerances, tol), **options)[2]
    if cell.has_classes:
        return point[:-1].reshape(-1, cell.data["X"].shape[1]), 0.0
    return point[:-1], point[-1]


HIGHS = {
    "HiGHS": Peer(partial(general, bare.highs, ()), is_direct=True),
    "HiGHS ipm": Peer(
        partial(
            general, bare.highs, ["ipm_optimality_tolerance"], solver="ipm", run_crossover="off"
        )
    ),
}
INTERIOR = {
    "PIQP": Peer(partial(general, bare.piqp, ["eps_abs", "eps_rel", "eps_duality_gap_rel"])),
    "Clarabel": Peer(partial(general, bare.clarabel, ["tol_feas", "tol_gap_abs", "tol_gap_rel"])),
}


def general_peers(cell):
    """Return the general solvers that take a cell with a piecewise linear loss."""
    return (HIGHS if cell.l1_ratio == 1 else {"HiGHS": HIGHS["HiGHS"]}) | INTERIOR


def peers_of(cell):
    """Return the specialists that solve this cell, by name, with the likely fastest first."""
    loss, penalty, (X, y) = cell.loss, cell.penalty, map(cell.data.get, "Xy")
    is_sparse, is_ridge = sparse.issparse(X), penalty == "squares"
    is_hinge = loss in ("hinge", "pinball", "hard margin")
    if cell.rbf:
        if loss == "squares":
            return {"KernelRidge": Peer(ridge_with_kernel, "none", is_direct=True)}
        return {"LIBSVM": Peer(libsvm)} if is_hinge else {}
    found = {}
    intercept = "penalised" if LOSSES[loss].intercept else "free"
    is_narrow = X.shape[1] * (y.max() + 1 if cell.has_classes else 1) < FACTORISED
    if loss in ("logistic", "softmax") and is_ridge:
        for solver in ("lbfgs", "newton-cg", *["newton-cholesky"] * bool(is_narrow)):
            found[solver] = Peer(partial(logistic_regression, solver))
    if loss == "squares" and is_ridge:
        for solver in ("lsqr", "sparse_cg" if is_sparse else "cholesky"):
            found[f"Ridge {solver}"] = Peer(partial(ridge, solver))
    if loss in ("squared hinge", "logistic") and penalty in ("squares", "1-norm"):
        found["LIBLINEAR primal"] = Peer(partial(liblinear, dual=False), intercept)
    if loss in (*PIECEWISE_LINEAR, "squared hinge", "logistic") and is_ridge:
        found["LIBLINEAR dual"] = Peer(liblinear, intercept)
    if is_hinge and is_ridge and len(y) <= FACTORISED:
        found["LIBSVM"] = Peer(libsvm)
    if loss == "squares" and cell.l1_ratio:
        found["ElasticNet"] = Peer(elastic_net)
    if penalty == "groups":
        has_skglm = loss == "squares" or (loss == "logistic" and not is_sparse)
    else:
        has_skglm = loss == "Huber" or (loss in ("logistic", "squares") and not is_ridge)
    if has_skglm:
        found["skglm"] = Peer(skglm, compiles=True)
    if loss in ("logistic", "softmax") and cell.l1_ratio:
        found["saga"] = Peer(partial(logistic_regression, "saga"))
    return HIGHS if loss in PIECEWISE_LINEAR and penalty == "1-norm" else found
