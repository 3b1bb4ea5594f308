"""Multipliers for a point that came without any, from the rows that are active at it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.certify.combination import combine
from svmdsl.problem import Array, Flat, Sparse
from svmdsl.problem.matrix import Matrix


def recover(flat: Flat, x: Array, near: float) -> Array:
    """Multipliers that best balance the gradient, on the rows and bounds within `near` of x."""
    s = flat.slacks(x)
    tangent, spread = _tangents(flat, s, near)
    s = spread.T @ s
    rows = np.flatnonzero(tangent.equal | (s <= near * (1 + np.abs(tangent.constant))))
    reach = near * (1 + np.abs(x))
    lower, upper = x - flat.lower <= reach, flat.upper - x <= reach
    y = combine(tangent, rows, lower, upper, flat.objective.gradient(x))
    if y is None:
        # Polishing needs only to be told which rows are active.
        y = np.zeros(len(s))
        y[rows] = near
    return spread @ y


def _tangents(flat: Flat, s: Array, near: float) -> tuple[Flat, sparse.csr_array]:
    """The problem with each cone replaced by its tangent plane, and the matrix that spreads the
    planes' multipliers over the cones. At a cone's tip, its tail is left free."""
    height = len(s)
    if not len(flat.heads):
        return flat, sparse.eye_array(height, format="csr")
    norms = flat.tail_norms(s)[flat.owners]
    smooth, tips = np.flatnonzero(norms > near), flat.tails[norms <= near]
    kept = np.concatenate([np.arange(flat.plain), flat.heads, tips])
    places = flat.tails[smooth], flat.plain + flat.owners[smooth]
    slopes = sparse.csr_array((-s[places[0]] / norms[smooth], places), shape=(height, len(kept)))
    spread = (Sparse.selecting(kept, height).matrix.T + slopes).tocsr()
    none = np.zeros(0, dtype=int)
    tangent = replace(
        flat,
        matrix=Matrix((spread.T @ flat.matrix.sparse()).tocsr()),
        constant=spread.T @ flat.constant,
        equal=flat.equal[kept] | np.isin(kept, tips),
        heads=none,
        tails=none,
        owners=none,
    )
    return tangent, spread
