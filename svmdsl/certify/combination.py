"""A vector as a non-negative combination of rows and bounds, by Lawson and Hanson's method.

It gives multipliers where a solver has none, and it uses as few rows as there are columns.
"""

from __future__ import annotations

import numpy as np

from svmdsl.certify.systems import affordable
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

SLOWNESS = 20
"""Of the method, which adds one row at a time, against a factorisation of the same size."""

SECONDS, THIN_SECONDS = 6.0, 0.1
"""What it is worth, as other ways follow. It is dense, so it is worth less on a sparse matrix."""


def combine(
    flat: Flat,
    rows: Array,
    lower: Array,
    upper: Array,
    target: Array,
    deadline: Deadline,
    constant: float | None = None,
) -> Array | None:
    """Multipliers for these rows that, with the bounds marked, add up as nearly as they can to
    `target @ x`, plus `constant` if one is given. None if that is too large a job."""
    from scipy.optimize import nnls

    part = flat.matrix.take(rows)
    columns = np.flatnonzero((part.power_tdot(np.ones(len(rows)), 0) > 0) | (target != 0))
    lower, upper = np.flatnonzero(lower[columns]), np.flatnonzero(upper[columns])
    equal = np.flatnonzero(flat.equal[rows])
    count = len(rows) + len(equal) + len(lower) + len(upper)
    work = SLOWNESS * count * len(columns) * min(count, len(columns))
    thin = 100 * part.entries < len(rows) * len(columns)
    if not len(rows) or not affordable(work, deadline.within(THIN_SECONDS if thin else SECONDS)):
        return None
    block = np.column_stack([part.dense(columns), flat.constant[rows]])
    bounds = np.zeros((len(lower) + len(upper), len(columns) + 1))
    signs = np.repeat([1.0, -1.0], [len(lower), len(upper)])
    bounds[np.arange(len(bounds)), np.concatenate([lower, upper])] = signs
    bounds[:, -1] = -signs * np.concatenate(
        [flat.lower[columns[lower]], flat.upper[columns[upper]]]
    )
    terms, wanted = (
        np.vstack([block, -block[equal], bounds]),
        np.append(target[columns], constant or 0),
    )
    if constant is None:
        terms, wanted = terms[:, :-1], wanted[:-1]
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
