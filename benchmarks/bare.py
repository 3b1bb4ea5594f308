"""Each solver called directly on a quadratic programme. Keywords replace its default settings."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmdsl import backends

Claim = tuple[str, float | None]
"""A status and an objective."""

Solved = tuple[str, float | None, np.ndarray | None]
"""A claim, and the solver's last point if it gives one."""


@dataclass(frozen=True)
class Programme:
    """Minimise ½ xᵀPx + qᵀx with low ≤ Ax ≤ high and lower ≤ x ≤ upper."""

    P: sparse.csc_matrix
    q: np.ndarray
    A: sparse.csr_matrix
    low: np.ndarray
    high: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def highs(qp: Programme, seconds: float, **options) -> Solved:
    import highspy

    solver = highspy.Highs()
    for name, value in {"output_flag": False, "time_limit": seconds, **options}.items():
        solver.setOptionValue(name, value)
    (n, k), A, P = qp.A.shape, qp.A, sparse.tril(qp.P, format="csc")
    solver.addVars(k, qp.lower, qp.upper)
    solver.changeColsCost(k, np.arange(k), qp.q)
    solver.addRows(n, qp.low, qp.high, A.nnz, A.indptr, A.indices, A.data)
    if P.nnz:
        solver.passHessian(k, P.nnz, highspy.HessianFormat.kTriangular, P.indptr, P.indices, P.data)
    solver.run()
    names = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}
    status = names.get(solver.getModelStatus().name, "unsolved")
    return status, solver.getObjectiveValue(), np.array(solver.getSolution().col_value)


def clarabel(qp: Programme, seconds: float, **options) -> Solved:
    import clarabel

    settings = clarabel.DefaultSettings()
    for name, value in {"verbose": False, "time_limit": seconds, **options}.items():
        setattr(settings, name, value)
    rows = sparse.vstack([qp.A, sparse.eye(len(qp.q))], format="csr")
    low, high = np.append(qp.low, qp.lower), np.append(qp.high, qp.upper)
    equal = low == high
    above, below = np.isfinite(low) & ~equal, np.isfinite(high) & ~equal
    matrix = sparse.vstack([rows[equal], -rows[above], rows[below]], format="csc")
    sides = np.concatenate([high[equal], -low[above], high[below]])
    cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(above.sum() + below.sum())]
    P = sparse.triu(qp.P, format="csc")
    found = clarabel.DefaultSolver(P, qp.q, matrix, sides, cones, settings).solve()
    names = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
    return names.get(str(found.status), "unsolved"), found.obj_val, np.array(found.x)


def piqp(qp: Programme, seconds: float, **options) -> Solved:
    import piqp

    started = time.perf_counter()
    equal = qp.low == qp.high
    solver = piqp.SparseSolver()
    for name, value in options.items():
        setattr(solver.settings, name, value)
    solver.setup(
        qp.P,
        qp.q,
        A=qp.A[equal].tocsc(),
        b=qp.low[equal],
        G=qp.A[~equal].tocsc(),
        h_l=qp.low[~equal],
        h_u=qp.high[~equal],
        x_l=qp.lower,
        x_u=qp.upper,
    )
    status = solver.solve().name
    if time.perf_counter() - started > seconds:  # It has no time limit of its own.
        return "unsolved", None, None
    names = {
        "PIQP_SOLVED": "optimal",
        "PIQP_PRIMAL_INFEASIBLE": "infeasible",
        "PIQP_DUAL_INFEASIBLE": "unbounded",
    }
    return names.get(status, "unsolved"), solver.result.info.primal_obj, np.array(solver.result.x)


def scip(qp: Programme, seconds: float) -> Solved:
    from pyscipopt import Model, quicksum

    def finite(value):
        return value if np.isfinite(value) else None

    model = Model()
    model.hideOutput()
    model.setParam("limits/time", seconds)
    x = [model.addVar(lb=finite(a), ub=finite(b)) for a, b in zip(qp.lower, qp.upper, strict=True)]
    rows, P = qp.A.tolil(), qp.P.tocoo()
    for columns, values, low, high in zip(rows.rows, rows.data, qp.low, qp.high, strict=True):
        body = quicksum(a * x[j] for j, a in zip(columns, values, strict=True))
        model.addCons(body >= low if np.isinf(high) else low <= (body <= high))
    squares = model.addVar()  # Its objective must be linear.
    terms = zip(P.row, P.col, P.data, strict=True)
    model.addCons(quicksum(a * x[i] * x[j] for i, j, a in terms) <= 2 * squares)
    model.setObjective(squares + quicksum(qp.q[j] * x[j] for j in np.flatnonzero(qp.q)))
    try:
        model.optimize()
    except Exception:  # PySCIPOpt raises nothing more exact for numerical trouble.
        return "unsolved", None, None
    status = model.getStatus()
    if status == "optimal":
        return status, model.getObjVal(), None
    return status if status in ("infeasible", "unbounded") else "unsolved", None, None


SOLVERS: dict[str, Callable[[Programme, float], Solved]] = {
    each.__name__: each for each in (highs, clarabel, piqp, scip)
}


def installed() -> list[str]:
    return [each.name for each in backends.available() if each.name in SOLVERS and each.version()]
