"""Right and wrong answers on badly scaled problems: python benchmarks/conditioning.py FILE

FILE is conditioning.csv. Each solver is run through svmdsl, and bare: called directly, with its
default settings, on the textbook QP. An answer is wrong if its definite status is false, or if its
objective is off by more than 1e-5 through svmdsl, or by more than 1% from a bare solver.
"""

import argparse
import csv
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets

import svmdsl
from svmdsl import backends

OURS, THEIRS = 1e-5, 1e-2
VERDICTS = ("right", "wrong", "gave up")

Claim = tuple[str, float | None]
"""A status and an objective."""


@cache
def data_set(name: str) -> tuple[np.ndarray, np.ndarray]:
    load, classes, positive = {
        "iris_setosa": (datasets.load_iris, (0, 1, 2), 0),
        "iris_versicolor_virginica": (datasets.load_iris, (1, 2), 1),
        "cancer": (datasets.load_breast_cancer, (0, 1), 1),
        "cancer_standardized": (datasets.load_breast_cancer, (0, 1), 1),
        "digits_3_8": (datasets.load_digits, (3, 8), 3),
    }[name]
    X, target = load(return_X_y=True)
    if name.endswith("_standardized"):
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    kept = np.isin(target, classes)
    return X[kept], np.where(target[kept] == positive, 1.0, -1.0)


@dataclass(frozen=True)
class Case:
    data: str
    scale: float
    shift: float
    model: str
    C: float | None
    status: str
    objective: float | None

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        X, y = data_set(self.data)
        return {"X": X * self.scale + self.shift, "y": y}

    def verdict(self, claim: Claim, tolerance: float) -> str:
        status, objective = claim
        if status == "unsolved":
            return "gave up"
        if status != self.status:
            return "wrong"
        if self.objective is None:
            return "right"
        return "right" if abs(objective - self.objective) <= tolerance * self.objective else "wrong"


def read_cases(path: Path) -> list[Case]:
    numbers = ("scale", "shift", "C", "objective")
    with path.open(encoding="utf-8", newline="") as file:
        return [
            Case(**row | {key: float(row[key]) if row[key] else None for key in numbers})
            for row in csv.DictReader(file)
        ]


def through_svmdsl(case: Case, solver: str, seconds: float) -> Claim:
    params = {} if case.C is None else {"C": case.C}
    result = svmdsl.load(case.model).solve(case.arrays, params, solver, seconds)
    return result.status, result.objective


@dataclass(frozen=True)
class Textbook:
    """Minimise ½ Σ curvature·x² + cost·x with rows·x ≥ 1 and x ≥ lower, where x = (w, b, t)."""

    curvature: np.ndarray
    cost: np.ndarray
    rows: sparse.csc_matrix
    lower: np.ndarray

    @staticmethod
    def of(case: Case) -> "Textbook":
        X, y = case.arrays.values()
        n, d = X.shape
        slacks = 0 if case.C is None else n
        sizes = [d, 1, slacks]
        margins = sparse.csc_matrix(y[:, None] * np.column_stack([X, np.ones(n)]))
        return Textbook(
            np.repeat([1.0, 0, 0], sizes),
            np.repeat([0.0, 0, case.C or 0], sizes),
            sparse.hstack([margins, sparse.eye(n, slacks)], format="csc"),
            np.repeat([-np.inf, -np.inf, 0], sizes),
        )

    @property
    def hessian(self) -> sparse.csc_matrix:
        return sparse.csc_matrix(np.diag(self.curvature))

    @property
    def ones(self) -> np.ndarray:
        return np.ones(self.rows.shape[0])


def bare_highs(qp: Textbook, seconds: float) -> Claim:
    import highspy

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("time_limit", seconds)
    (n, k), rows, hessian = qp.rows.shape, qp.rows.tocsr(), qp.hessian
    highs.addVars(k, qp.lower, np.full(k, np.inf))
    highs.changeColsCost(k, np.arange(k), qp.cost)
    highs.addRows(n, qp.ones, qp.ones * np.inf, rows.nnz, rows.indptr, rows.indices, rows.data)
    triangular = highspy.HessianFormat.kTriangular
    highs.passHessian(k, hessian.nnz, triangular, hessian.indptr, hessian.indices, hessian.data)
    highs.run()
    names = {"kOptimal": "optimal", "kInfeasible": "infeasible", "kUnbounded": "unbounded"}
    return names.get(highs.getModelStatus().name, "unsolved"), highs.getObjectiveValue()


def bare_clarabel(qp: Textbook, seconds: float) -> Claim:
    import clarabel

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, seconds
    signs = sparse.eye(len(qp.lower), format="csr")[np.isfinite(qp.lower)]
    matrix = -sparse.vstack([qp.rows, signs], format="csc")
    sides = np.append(-qp.ones, np.zeros(signs.shape[0]))
    cones = [clarabel.NonnegativeConeT(len(sides))]
    found = clarabel.DefaultSolver(qp.hessian, qp.cost, matrix, sides, cones, settings).solve()
    names = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
    return names.get(str(found.status), "unsolved"), found.obj_val


def bare_piqp(qp: Textbook, seconds: float) -> Claim:
    import piqp

    started = time.perf_counter()
    solver = piqp.SparseSolver()
    solver.setup(qp.hessian, qp.cost, G=qp.rows, h_l=qp.ones, x_l=qp.lower)
    status = solver.solve().name
    if time.perf_counter() - started > seconds:  # It has no time limit of its own.
        return "unsolved", None
    names = {
        "PIQP_SOLVED": "optimal",
        "PIQP_PRIMAL_INFEASIBLE": "infeasible",
        "PIQP_DUAL_INFEASIBLE": "unbounded",
    }
    return names.get(status, "unsolved"), solver.result.info.primal_obj


def bare_scip(qp: Textbook, seconds: float) -> Claim:
    from pyscipopt import Model, quicksum

    scip = Model()
    scip.hideOutput()
    scip.setParam("limits/time", seconds)
    x = [scip.addVar(lb=None if np.isinf(low) else low) for low in qp.lower]
    rows = qp.rows.tolil()
    for columns, values in zip(rows.rows, rows.data, strict=True):
        scip.addCons(quicksum(a * x[j] for j, a in zip(columns, values, strict=True)) >= 1)
    squares = scip.addVar()  # Its objective must be linear.
    scip.addCons(quicksum(x[j] * x[j] for j in np.flatnonzero(qp.curvature)) <= 2 * squares)
    scip.setObjective(squares + quicksum(qp.cost[j] * x[j] for j in np.flatnonzero(qp.cost)))
    try:
        scip.optimize()
    except Exception:  # PySCIPOpt raises nothing more exact for numerical trouble.
        return "unsolved", None
    status = scip.getStatus()
    if status == "optimal":
        return status, scip.getObjVal()
    return status if status in ("infeasible", "unbounded") else "unsolved", None


BARE: dict[str, Callable[[Textbook, float], Claim]] = {
    "highs": bare_highs,
    "clarabel": bare_clarabel,
    "piqp": bare_piqp,
    "scip": bare_scip,
}


def bare(case: Case, solver: str, seconds: float) -> Claim:
    status, objective = BARE[solver](Textbook.of(case), seconds)
    if status == "optimal" and case.model == "hard_margin":  # It minimises ‖w‖, not ½‖w‖².
        objective = math.sqrt(2 * max(objective, 0))
    return status, objective


def counts(verdicts: Iterable[str]) -> list[str]:
    tally = Counter(verdicts)
    return [str(tally[verdict]) for verdict in VERDICTS]


def table_row(cases: list[Case], solver: str, seconds: float) -> str:
    cells = counts(case.verdict(through_svmdsl(case, solver, seconds), OURS) for case in cases)
    if solver in BARE:
        cells += counts(case.verdict(bare(case, solver, seconds), THEIRS) for case in cases)
    else:
        cells += ["-"] * len(VERDICTS)
    return f"| `{solver}` | {' | '.join(cells)} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the path of conditioning.csv")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each problem (1.5)")
    given = parser.parse_args(arguments)
    if not given.file.is_file():
        parser.error(f"there is no file {given.file}")
    cases = read_cases(given.file)
    installed = [each.name for each in backends.available() if each.name in BARE and each.version()]
    print("| Solver | Right | Wrong | Gave up | Bare: right | Bare: wrong | Bare: gave up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for solver in ["auto", "schur", *installed]:
        print(table_row(cases, solver, given.seconds), flush=True)


if __name__ == "__main__":
    main()
