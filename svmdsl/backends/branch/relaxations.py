"""A convex problem, solved again and again with a few more rows and tighter bounds."""

from __future__ import annotations

from copy import copy
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from svmdsl.backends.arrays import Claim, StandardForm
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.external import Request
from svmdsl.backends.highs import DEFAULTS
from svmdsl.problem import Array, Problem, flatten
from svmdsl.problem.deadline import Deadline


class Relaxation(Protocol):
    def solve(self, rows: Array, lower: Array, upper: Array) -> Claim:
        """With these of the optional rows `matrix @ x + constant >= 0`, and these bounds."""


def relaxation(
    problem: Problem, matrix: sparse.csr_array, constant: Array, deadline: Deadline
) -> Relaxation:
    is_linear = not (problem.cones or (problem.objective and problem.objective.products))
    return (_Simplex if is_linear else _Interior)(problem, matrix, constant, deadline)


class _Simplex:
    """HiGHS keeps its basis, so a node takes only a few steps."""

    def __init__(
        self, problem: Problem, matrix: sparse.csr_array, constant: Array, deadline: Deadline
    ) -> None:
        import highspy

        self._highs: Any = highspy.Highs()
        flat, self._floors = flatten(problem), -constant
        options: dict[str, Any] = {"output_flag": False, "presolve": "off", **DEFAULTS}
        for key, value in options.items():
            self._highs.setOptionValue(key, value)
        self._highs.setOptionValue("time_limit", deadline.left)
        self._columns = np.arange(len(flat.lower), dtype=np.int32)
        self._highs.addVars(len(flat.lower), flat.lower, flat.upper)
        self._highs.changeColsCost(len(flat.lower), self._columns, flat.objective.linear)
        whole, free = sparse.vstack([matrix, flat.matrix.sparse()], "csr"), constant + np.inf
        lower = np.append(-free, -flat.constant)
        upper = np.append(free, np.where(flat.equal, -flat.constant, np.inf))
        parts = whole.nnz, whole.indptr[:-1], whole.indices, whole.data
        self._highs.addRows(len(lower), lower, upper, *parts)
        self._held: set[int] = set()

    def solve(self, rows: Array, lower: Array, upper: Array) -> Claim:
        highs, held = self._highs, set(rows.tolist())
        for row in held ^ self._held:
            highs.changeRowBounds(row, self._floors[row] if row in held else -np.inf, np.inf)
        self._held = held
        highs.changeColsBounds(len(lower), self._columns, lower, upper)
        highs.run()
        status = highs.modelStatusToString(highs.getModelStatus()).lower()
        if status == "unbounded":
            return Claim(status, highs.getPrimalRay()[2])
        return Claim(status, highs.getSolution().col_value)


class _Interior:
    def __init__(
        self, problem: Problem, matrix: sparse.csr_array, constant: Array, deadline: Deadline
    ) -> None:
        self._flat, self._form = flatten(problem), StandardForm(problem, None, True)
        self._request = Request(Clarabel.defaults, deadline=deadline)
        identity = sparse.eye_array(matrix.shape[1], format="csr")
        extra = sparse.vstack([-matrix, -identity, identity], "csr")
        extra.resize(extra.shape[0], len(self._form.q))
        self._matrix, self._constant = sparse.vstack([self._form.A, extra], "csr"), constant
        _ = self._form.P  # which is then made once, and not by each copy

    def solve(self, rows: Array, lower: Array, upper: Array) -> Claim:
        form, flat, own = copy(self._form), self._flat, len(self._form.b)
        tighter = np.flatnonzero(np.append(lower > flat.lower, upper < flat.upper))
        added = np.append(rows, len(self._constant) + tighter)
        form.A = sparse.csc_matrix(self._matrix[np.append(np.arange(own), own + added)])
        form.b = np.append(form.b, np.concatenate([self._constant, -lower, upper])[added])
        form.cones = [*form.cones, ("nonnegative", len(added))]
        claim = Clarabel().minimise(form, self._request)
        return Claim(claim.status, claim.x[: len(lower)])
