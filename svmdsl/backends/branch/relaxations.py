"""A convex problem, solved again and again with a few more rows and tighter bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.backends.arrays import StandardForm
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.highs import DEFAULTS
from svmdsl.problem import Array, Problem, flatten
from svmdsl.problem.deadline import Deadline

Relaxation: TypeAlias = Callable[[Array, Array, Array], Claim]
"""Solves the problem with some of its optional rows, given by number, and with a lower and an upper
bound on each variable."""


def relaxation(problem: Problem, matrix: Any, constant: Array, deadline: Deadline) -> Relaxation:
    """Return a solver of the problem, whose optional rows are `matrix @ x + constant >= 0`."""
    is_linear = not (problem.cones or (problem.objective and problem.objective.products))
    return (_by_simplex if is_linear else _by_clarabel)(problem, matrix, constant, deadline)


def _by_simplex(problem: Problem, matrix: Any, constant: Array, deadline: Deadline) -> Relaxation:
    """Return a solver of an LP by HiGHS, which keeps its basis, so that a node takes only a few
    steps."""
    import highspy

    highs: Any = highspy.Highs()
    options = {"output_flag": False, "presolve": "off", "time_limit": deadline.left, **DEFAULTS}
    for key, value in options.items():
        highs.setOptionValue(key, value)
    flat, columns = flatten(problem), np.arange(problem.width, dtype=np.int32)
    highs.addVars(len(columns), flat.lower, flat.upper)
    highs.changeColsCost(len(columns), columns, flat.objective.linear)
    whole, free = sparse.vstack([matrix, flat.matrix.sparse()], "csr"), constant + np.inf
    low = np.append(-free, -flat.constant)
    high = np.append(free, np.where(flat.equal, -flat.constant, np.inf))
    highs.addRows(len(low), low, high, whole.nnz, whole.indptr[:-1], whole.indices, whole.data)
    held: set[int] = set()

    def solve(rows: Array, lower: Array, upper: Array) -> Claim:
        nonlocal held
        before, held = held, set(rows.tolist())
        for row in held ^ before:
            highs.changeRowBounds(row, -constant[row] if row in held else -np.inf, np.inf)
        highs.changeColsBounds(len(columns), columns, lower, upper)
        highs.run()
        status = highs.modelStatusToString(highs.getModelStatus()).lower()
        x = highs.getPrimalRay()[2] if status == "unbounded" else highs.getSolution().col_value
        return Claim(status, x)

    return solve


def _by_clarabel(problem: Problem, matrix: Any, constant: Array, deadline: Deadline) -> Relaxation:
    """Return a solver of any convex problem by Clarabel, which starts afresh at each node."""
    flat, form = flatten(problem), StandardForm(problem, None, True)
    identity = sparse.eye_array(problem.width, format="csr")
    extra = sparse.vstack([-matrix, -identity, identity], "csr")
    extra.resize(extra.shape[0], len(form.q))
    A, b, cones = sparse.vstack([form.A, extra], "csr"), form.b, form.cones

    def solve(rows: Array, lower: Array, upper: Array) -> Claim:
        tighter = np.flatnonzero(np.append(lower > flat.lower, upper < flat.upper))
        added = np.append(rows, len(constant) + tighter)
        form.A = sparse.csc_matrix(A[np.append(np.arange(len(b)), len(b) + added)])
        form.b = np.append(b, np.concatenate([constant, -lower, upper])[added])
        form.cones = [*cones, ("nonnegative", len(added))]
        claim = Clarabel().minimise(form, Request(Clarabel.defaults, deadline=deadline))
        return Claim(claim.status, claim.x[: len(lower)])

    return solve
