"""A vector as a non-negative combination of rows and bounds, by Lawson and Hanson's method.

It gives multipliers where a solver has none, and it uses as few rows as there are columns.
"""

from __future__ import annotations

import numpy as np

from svmdsl.certify.systems import affordable
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

SLOWNESS = 20
"""The method adds one row at a time, so it is this much slower than one factorisation."""

SECONDS, THIN_SECONDS = 6.0, 0.1
"""The method may take this long, since other ways follow it. It works on a dense copy, so it gets
less time on a sparse matrix."""


def combine(
    flat: Flat,
    rows: Array,
    lower: Array,
    upper: Array,
    target: Array,
    deadline: Deadline,
    constant: float | None = None,
) -> Array | None:
    """Return multipliers for these rows that, with the bounds marked, add up as nearly as they can
    to `target @ x`, plus `constant` if one is given. Return None if that would take too long."""
    from scipy.optimize import nnls

    part = flat.matrix.sparse()[rows]
    columns = np.flatnonzero(np.bincount(part.indices, minlength=len(target)) | (target != 0))
    sides, bounded = np.nonzero([lower[columns], upper[columns]])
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
    wanted = np.append(target[columns], [] if constant is None else constant)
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
