"""Factorising a symmetric matrix, without slowing the products that come between factorisations.

NumPy and SciPy each bring a BLAS, whose threads spin for a while after every call. A method that
takes turns between NumPy's products and SciPy's factorisations would have two sets of threads on
the same cores, at half the speed. So only a large factorisation is shared among threads.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from svmdsl.problem import Array
from svmdsl.problem.threads import threads_for

Division: TypeAlias = Callable[[Array], Array]

JITTER = 1e-14
"""The share of the diagonal that is added to it, so that a singular system has a factor."""


def factorised(matrix: Array, damping: Array | float = 0.0, definite: bool = True) -> Division:
    """Return division by a symmetric matrix. A definite one has the damping on its diagonal, and
    only its upper triangle is read."""
    if not len(matrix):
        return lambda right: right
    with threads_for(matrix.size):
        if not definite:
            lu, pivots, _ = lapack.dgetrf(matrix)
            return lambda right: lapack.dgetrs(lu, pivots, right)[0] if right.size else right
        factor = _cholesky(matrix, damping)

    def divide(right: Array) -> Array:
        if right.ndim == 1:  # This is several times quicker than `dpotrs` on one column.
            return blas.dtrsv(factor, blas.dtrsv(factor, right, lower=1), lower=1, trans=1)
        with threads_for(right.size):
            return lapack.dpotrs(factor, right, lower=1)[0] if right.size else right

    return divide


def _cholesky(matrix: Array, damping: Array | float) -> Array:
    diagonal = matrix.diagonal() + damping
    for jitter in (JITTER, JITTER**0.75, JITTER**0.5):
        damped = matrix.copy()
        np.fill_diagonal(damped, np.where(diagonal > 0, diagonal, 1.0) * (1 + jitter))
        factor, failed = lapack.dpotrf(damped.T, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return factor
    raise np.linalg.LinAlgError
