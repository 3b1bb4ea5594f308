"""The core system by conjugate gradients, for wide sparse data.

There K = D + E Θ⁻¹ Eᵀ is large, and full once it is factorised, while a product with it costs two
passes over the entries. The iteration gets as much arithmetic as a factorisation would take.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from svmdsl.backends.schur.core import Solve, bordered
from svmdsl.problem import Array
from svmdsl.problem.structure.arrow import FEW

LEAST_ROWS = 1500
"""With fewer, a factorisation takes only a few hundredths of a second."""

BLAS_SPEED = 400
"""A factorisation takes as long as size³ / this entries of a sparse product."""


class TooSlow(Exception):
    """A factorisation would have been quicker."""


def applies(E: object, shared: int) -> bool:
    return isinstance(E, sparse.csr_array) and E.shape[0] >= LEAST_ROWS and shared <= FEW


def prepare(S: Array, G: Array, D: Array, E: sparse.csr_array, theta: Array) -> Solve:
    """As `core.factorise`. Any call may raise `TooSlow`."""
    size, Et = len(D), E.T
    K = LinearOperator((size, size), lambda c: D * c + E @ (theta * (Et @ c)), dtype=float)
    # Scaled to a unit diagonal, every row counts alike in the residual.
    scale = 1 / np.sqrt(D + E.power(2) @ theta)
    unit = LinearOperator((size, size), lambda c: scale * (K @ (scale * c)), dtype=float)
    steps = max(50, int(size**3 / (BLAS_SPEED * (E.nnz + 10 * size))))

    def inverse(right: Array) -> Array:
        if right.ndim == 2:
            return np.array([inverse(column) for column in right.T]).reshape(-1, size).T
        solution, failed = cg(unit, scale * right, rtol=1e-11, maxiter=steps)
        if failed:
            raise TooSlow
        return scale * solution

    swapped = bordered(inverse, -G.T, S)
    return lambda a, b: swapped(b, a)[::-1]
