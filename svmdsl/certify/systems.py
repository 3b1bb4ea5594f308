"""The linear systems that the certifier solves. None can be interrupted, so the work of each is
estimated before it starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array, Sparse
from svmdsl.problem.deadline import Deadline

RATE = 1e10
"""The least work that is done in a second, where factorising a dense system of size n is n³."""

CHEAP = 1e7
"""A millisecond's work, which is done even when the time is up."""

MAX_WORK = 2e11
"""The most work on one system, whatever the time limit."""

ENTRY = 5000
"""The work of ordering, copying and solving with one entry of a sparse system."""

DAMPING = 1e-13
"""This is added to the diagonal, so that equations that repeat one another still give pivots."""

SMALL = 20_000
"""A block with no more entries than this is quicker as dense, however many of them are zero."""


def affordable(work: float, deadline: Deadline) -> bool:
    """Return whether this much work is worth doing, and can be done by the deadline."""
    return work <= max(CHEAP, min(MAX_WORK, RATE * deadline.left))


def block_of(matrix: Sparse, rows: Array, columns: Array) -> Any:
    """Return these rows and columns of the matrix. They are dense only if they are few, or if a
    tenth of their entries are filled."""
    part, size = matrix.sparse()[rows][:, columns], len(rows) * len(columns)
    return part.toarray() if size <= max(SMALL, 10 * part.nnz) else part


def least_change(block: Any, weights: Array, target: Array, deadline: Deadline) -> Array | None:
    """Return the step with the least Σ step² / weights among those that bring `step @ block`
    nearest to the target, each equation on its own scale. Return None if there is no time to find
    it."""
    if not affordable(ENTRY / 50 * block.size, deadline):  # not even to copy it
        return None
    step, moving = np.zeros(len(weights)), np.flatnonzero(weights > 0)
    root = np.sqrt(weights[moving])
    weighted = (block[moving] * root[:, None]).T
    lengths = np.sqrt((weighted * weighted).sum(axis=1))
    if not np.isfinite(lengths).all() or not np.isfinite(target).all():
        return None
    if not len(live := np.flatnonzero(lengths)):
        return step
    weighted = (weighted.tocsr() if sparse.issparse(block) else weighted)[live]
    found = _shortest(weighted * (1 / lengths[live, None]), target[live] / lengths[live], deadline)
    if found is None:
        return None
    step[moving] = root * found
    return step


def _shortest(rows: Any, target: Array, deadline: Deadline) -> Array | None:
    """Return the shortest step that meets the rows. For sparse rows it comes from the augmented
    system, which a dense column does not fill as it does `rows @ rows.T`."""
    from scipy import linalg

    height, width = rows.shape
    if not sparse.issparse(rows):
        if not affordable(6 * rows.size * min(rows.shape), deadline):  # QR, against LU
            return None
        return linalg.lstsq(rows, target, 1e-13, check_finite=False, lapack_driver="gelsy")[0]
    if not affordable(ENTRY * rows.nnz, deadline):
        return None
    system = sparse.block_array([[sparse.eye_array(width), rows.T], [rows, None]], format="csr")
    if not affordable(ENTRY * rows.nnz + _sparse_work(system), deadline):
        return None
    shift, right = np.repeat([0, -DAMPING], [width, height]), np.append(np.zeros(width), target)
    solution = solve_symmetric(system, shift, right, pivoting=0)
    return None if solution is None else solution[:width]


def _sparse_work(system: Any) -> float:
    """Return the work of factorising the system as a band matrix, with the fullest rows last.
    Ordering it by minimum degree seldom does worse."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    size = system.shape[0]
    thin = np.flatnonzero(np.diff(system.indptr) <= 10 + np.sqrt(size))
    if not len(thin):
        return float(size) ** 3
    order = thin[reverse_cuthill_mckee(system[thin][:, thin], symmetric_mode=True)]
    entries = system[order][:, order].tocoo()
    widths = np.zeros(len(thin))
    np.maximum.at(widths, entries.row, 1.0 * (entries.row - entries.col))
    full = size - len(thin)
    return float(widths @ widths + float(full) ** 3 + full * system.nnz)


def solve_symmetric(system: Any, shift: Array, right: Array, pivoting: float) -> Array | None:
    """Solve a symmetric system, by factorising it plus `diag(shift)` and then refining while the
    residual falls. Return None if even the shifted system is singular."""
    try:
        inverse = factorise(system, shift, pivoting)
    except RuntimeError:
        return None
    solution = inverse(right)
    left = right - system @ solution
    for _ in range(4):
        refined = solution + inverse(left)
        if not np.linalg.norm(after := right - system @ refined) < np.linalg.norm(left):
            break
        solution, left = refined, after
    return solution if np.isfinite(solution).all() else None


def factorise(system: Any, shift: Array, pivoting: float) -> Callable[[Array], Array]:
    """Return the inverse of a symmetric system plus `diag(shift)`."""
    from scipy.linalg import lapack

    if not sparse.issparse(system):
        shifted = system.copy(order="F")
        shifted[np.diag_indices_from(system)] += shift
        factors, pivots, _ = lapack.dgetrf(shifted, overwrite_a=True)
        return lambda right: lapack.dgetrs(factors, pivots, right)[0]
    from scipy.sparse.linalg import splu

    system = (system + sparse.diags_array(shift)).tocsr()
    counts = np.diff(system.indptr).astype(float)
    order = np.argsort(counts, kind="stable")
    # Minimum degree takes the square of each row's count, so very full rows are just put last.
    method = "MMD_AT_PLUS_A" if counts @ counts <= 10 * CHEAP else "NATURAL"
    system, back = system[order][:, order].tocsc(), np.argsort(order)
    ordered = splu(system, method, pivoting, options={"SymmetricMode": True})
    return lambda right: ordered.solve(right[order])[back]
