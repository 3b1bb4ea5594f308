"""Right and wrong answers on badly scaled problems: python -m benchmarks.conditioning

conditioning.csv lists the problems, with answers computed in extended precision. Each solver
is run through svmdsl, and bare on the textbook QP. An answer is wrong if its definite status is
false, or if its objective is off by more than 1e-5 through svmdsl, or 1% from a bare solver.
"""

import argparse
import csv
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets

import svmdsl
from benchmarks import bare
from benchmarks.bare import Claim

OURS, THEIRS = 1e-5, 1e-2
VERDICTS = ("right", "wrong", "gave up")
FILE = Path(__file__).with_suffix(".csv")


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


def read_cases(path: Path = FILE) -> list[Case]:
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


def textbook(case: Case) -> bare.Programme:
    """The QP in (w, b, t), as a course writes it."""
    X, y = case.arrays.values()
    n, d = X.shape
    slacks = 0 if case.C is None else n
    sizes = [d, 1, slacks]
    margins = sparse.csr_matrix(y[:, None] * np.column_stack([X, np.ones(n)]))
    return bare.Programme(
        P=sparse.csc_matrix(np.diag(np.repeat([1.0, 0, 0], sizes))),
        q=np.repeat([0.0, 0, case.C or 0], sizes),
        A=sparse.hstack([margins, sparse.eye(n, slacks)], format="csr"),
        low=np.ones(n),
        high=np.full(n, np.inf),
        lower=np.repeat([-np.inf, -np.inf, 0], sizes),
        upper=np.full(sum(sizes), np.inf),
    )


def directly(case: Case, solver: str, seconds: float) -> Claim:
    status, objective, _ = bare.SOLVERS[solver](textbook(case), seconds)
    if status == "optimal" and case.model == "hard_margin":  # It minimises ‖w‖, not ½‖w‖².
        objective = math.sqrt(2 * max(objective, 0))
    return status, objective


def counts(verdicts: Iterable[str]) -> list[str]:
    tally = Counter(verdicts)
    return [str(tally[verdict]) for verdict in VERDICTS]


def table_row(cases: list[Case], solver: str, seconds: float) -> str:
    cells = counts(case.verdict(through_svmdsl(case, solver, seconds), OURS) for case in cases)
    if solver in bare.SOLVERS:
        cells += counts(case.verdict(directly(case, solver, seconds), THEIRS) for case in cases)
    else:
        cells += ["-"] * len(VERDICTS)
    return f"| `{solver}` | {' | '.join(cells)} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=FILE, help="another list of problems")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each problem (1.5)")
    given = parser.parse_args(arguments)
    if not given.file.is_file():
        parser.error(f"there is no file {given.file}")
    cases = read_cases(given.file)
    print("| Solver | Right | Wrong | Gave up | Bare: right | Bare: wrong | Bare: gave up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for solver in ["auto", "schur", *bare.installed()]:
        print(table_row(cases, solver, given.seconds), flush=True)


if __name__ == "__main__":
    main()
