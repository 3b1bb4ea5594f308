"""Multipliers for a point that came without any, from the rows that are active at it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.certify.combination import combine
from svmdsl.problem import Array, Flat, Sparse
from svmdsl.problem.deadline import Deadline

NEAR = 1e-7
"""A row or a bound that holds by less than this share of its size is taken to be active."""


def recover(flat: Flat, x: Array, deadline: Deadline) -> Array:
    """Return the multipliers that best balance the gradient, on the rows and bounds that are
    active."""
    s = flat.slacks(x)
    tangent, spread = tangents(flat, s, NEAR)
    s = spread.T @ s
    rows = np.flatnonzero(tangent.equal | (s <= NEAR * (1 + np.abs(tangent.constant))))
    reach = NEAR * (1 + np.abs(x))
    lower, upper = x - flat.lower <= reach, flat.upper - x <= reach
    y = combine(tangent, rows, lower, upper, flat.objective.gradient(x), deadline)
    if y is None:
        # Polishing needs only to be told which rows are active.
        y = np.zeros(len(s))
        y[rows] = NEAR
    return spread @ y


def tangents(flat: Flat, s: Array, near: float) -> tuple[Flat, sparse.csr_array]:
    """Return the problem with each cone replaced by its tangent plane, and the matrix that spreads
    the planes' multipliers over the cones."""
    normals = [batch.kind.tangents(s[batch.place], batch.owners, near) for batch in flat.cones]
    spread = sparse.block_diag([sparse.eye_array(flat.plain), *normals], format="csr")
    if not flat.cones:
        return flat, spread
    held = [np.arange(n.shape[1]) >= b.count for n, b in zip(normals, flat.cones, strict=True)]
    tangent = replace(
        flat,
        matrix=Sparse(spread.T.tocsr() @ flat.matrix.sparse()),
        constant=spread.T @ flat.constant,
        equal=np.concatenate([flat.equal[: flat.plain], *held]),
        cones=(),
        rows={name: at for name, at in flat.rows.items() if at.stop <= flat.plain}
        | {"": slice(flat.plain, None)},
    )
    return tangent, spread
