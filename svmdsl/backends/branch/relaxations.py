"""A convex problem, solved again and again with a few more rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.backends import highs
from svmdsl.backends.arrays import StandardForm
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.external import Claim, Request
from svmdsl.problem import Problem, flatten
from svmdsl.problem.deadline import Deadline

Relaxation: TypeAlias = Callable[[dict[int, float]], Claim]
"""A function that solves the problem, given a lower bound for some of its optional rows."""


def relaxation(problem: Problem, optional: Any, deadline: Deadline) -> Relaxation:
    """Return a solver of the problem, whose optional rows are `optional @ x`."""
    is_linear = not (problem.cones or (problem.objective and problem.objective.products))
    return (_by_simplex if is_linear else _by_clarabel)(problem, optional, deadline)


def _by_simplex(problem: Problem, optional: Any, deadline: Deadline) -> Relaxation:
    """Return a solver of an LP by HiGHS, which keeps its basis, so that a node takes only a few
    steps."""
    solver = highs.instance({"presolve": "off", "time_limit": deadline.left, **highs.DEFAULTS})
    flat, free = flatten(problem), np.full(optional.shape[0], np.inf)
    solver.addCols(problem.width, flat.objective.linear, flat.lower, flat.upper, 0, [], [], [])
    whole = sparse.vstack([optional, flat.matrix.sparse()], "csr")
    low = np.append(-free, -flat.constant)
    high = np.append(free, np.where(flat.equal, -flat.constant, np.inf))
    solver.addRows(len(low), low, high, whole.nnz, whole.indptr[:-1], whole.indices, whole.data)
    last: dict[int, float] = {}

    def solve(floors: dict[int, float]) -> Claim:
        nonlocal last
        for row, _ in last.items() ^ floors.items():
            solver.changeRowBounds(row, floors.get(row, -np.inf), np.inf)
        last = floors
        solver.run()
        status = highs.status_of(solver)
        x = solver.getPrimalRay()[2] if status == "unbounded" else solver.getSolution().col_value
        return Claim(status, x)

    return solve


def _by_clarabel(problem: Problem, optional: Any, deadline: Deadline) -> Relaxation:
    """Return a solver of any convex problem by Clarabel, which starts afresh at each node."""
    form, extra = StandardForm(problem, None, True), -optional
    extra.resize(extra.shape[0], len(form.q))
    A, b, cones = sparse.vstack([form.A, extra], "csr"), form.b, form.cones

    def solve(floors: dict[int, float]) -> Claim:
        form.A = sparse.csc_matrix(A[[*range(len(b)), *(len(b) + row for row in floors)]])
        form.b = np.append(b, [-floor for floor in floors.values()])
        form.cones = [*cones, ("nonnegative", len(floors))]
        claim = Clarabel().minimise(form, Request(Clarabel.defaults, deadline=deadline))
        return Claim(claim.status, claim.x[: problem.width])

    return solve
