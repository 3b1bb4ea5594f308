"""Finding multipliers where a solver has given none, by Lawson and Hanson's non-negative least
squares. The method uses no more rows than there are columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.certify.systems import affordable
from svmdsl.problem import Array, Flat, Sparse
from svmdsl.problem.deadline import Deadline

NEAR = 1e-7
"""A row or a bound that holds by less than this share of its size is taken to be active."""

SLOWNESS = 20
"""The method adds one row at a time, so it is this much slower than one factorisation."""

SECONDS, THIN_SECONDS = 6.0, 0.1
"""The method may take this long, since other ways follow it. It works on a dense copy, so it gets
less time on a sparse matrix."""


def recover(flat: Flat, x: Array, deadline: Deadline) -> Array:
    """Return the multipliers that best balance the gradient, on the rows and bounds that are
    active."""
    s = flat.slacks(x)
    tangent, spread = tangents(flat, s, NEAR)
    s = spread.T @ s
    active = tangent.equal | (s <= NEAR * (1 + np.abs(tangent.constant)))
    bounds = np.array([x - flat.lower, flat.upper - x]) <= NEAR * (1 + np.abs(x))
    y = combine(tangent, np.flatnonzero(active), bounds, flat.objective.gradient(x), deadline)
    # Failing that, polishing needs only to be told which rows are active.
    return spread @ (NEAR * active if y is None else y)


def combine(
    flat: Flat, rows: Array, bounds: Array, target: Array, deadline: Deadline
) -> Array | None:
    """Return multipliers for these rows that, with some bounds, add up as nearly as they can to
    `target @ x`. Return None if that would take too long.

    `bounds` marks the lower bounds to use, and then the upper ones. If the target has one more
    entry than x, that is the constant which the sum should have.
    """
    from scipy.optimize import nnls

    part, width = flat.matrix.sparse()[rows], len(flat.lower)
    columns = np.flatnonzero(np.bincount(part.indices, minlength=width) | (target[:width] != 0))
    sides, bounded = np.nonzero(bounds[:, columns])
    equal = np.flatnonzero(flat.equal[rows])
    count = len(rows) + len(equal) + len(bounded)
    work = SLOWNESS * count * len(columns) * min(count, len(columns))
    thin = 100 * part.nnz < len(rows) * len(columns)
    if not len(rows) or not affordable(work, deadline.within(THIN_SECONDS if thin else SECONDS)):
        return None
    # Each row and bound is a term: its coefficients, and then its constant if that is wanted.
    block = np.column_stack([part[:, columns].toarray(), flat.constant[rows]])
    slopes = (1.0 - 2 * sides[:, None]) * (bounded[:, None] == np.arange(len(columns)))
    levels = np.array([-flat.lower, flat.upper])[sides, columns[bounded]]
    wanted = np.append(target[columns], target[width:])
    terms = np.vstack([block, -block[equal], np.column_stack([slopes, levels])])[:, : len(wanted)]
    if not terms.size or not np.isfinite(terms.sum() + wanted.sum()):
        return None
    lengths = np.linalg.norm(terms, axis=1)
    lengths[lengths == 0] = 1
    size = np.linalg.norm(wanted) or 1.0
    try:
        weights = nnls((terms / lengths[:, None]).T, wanted / size, maxiter=10 * count)[0]
    except RuntimeError:
        return None
    weights *= size / lengths
    y = np.zeros(len(flat.constant))
    y[rows] = weights[: len(rows)]
    y[rows[equal]] -= weights[len(rows) : len(rows) + len(equal)]
    return y


def tangents(flat: Flat, s: Array, near: float) -> tuple[Flat, sparse.csr_array]:
    """Return the problem with each cone replaced by its tangent plane, and the matrix that spreads
    the planes' multipliers over the cones."""
    normals = [batch.kind.tangents(s[batch.place], batch.owners, near) for batch in flat.cones]
    spread = sparse.block_diag([sparse.eye_array(flat.plain), *normals], format="csr")
    if not flat.cones:
        return flat, spread
    held = [np.arange(n.shape[1]) >= b.count for n, b in zip(normals, flat.cones, strict=True)]
    matrix, constant = Sparse(spread.T.tocsr() @ flat.matrix.sparse()), spread.T @ flat.constant
    equal = np.concatenate([flat.equal[: flat.plain], *held])
    rows = {name: at for name, at in flat.rows.items() if at.stop <= flat.plain}
    rows[""] = slice(flat.plain, None)
    return replace(flat, matrix=matrix, constant=constant, equal=equal, cones=(), rows=rows), spread
