"""The small dense system  [S G; -Gᵀ K] (u, c) = (a, b),  with S and K positive semidefinite."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from svmdsl.problem import Array

Solve = Callable[[Array, Array], tuple[Array, Array]]

SHIFTS = (1e-15, 1e-12, 1e-9, 1e-6, 1e-3)
"""Each diagonal entry grows by the first of these shares that lets the factorisation through."""

FLOOR = 1e-40
"""The share added to every entry. A narrow kernel's would otherwise underflow, which is slow."""


def factorise(S: Array, G: Array, K: Array) -> Solve:
    """Return a function that solves the system. S and K are overwritten."""
    if len(S) >= len(K):
        return _bordered(_cholesky(S), G, K)
    swapped = _bordered(_cholesky(K), -G.T, S)
    return lambda a, b: swapped(b, a)[::-1]


def _bordered(first: Callable[[Array], Array], G: Array, K: Array) -> Solve:
    """Solve by Cholesky on the Schur complement, given a way to solve with the larger block."""
    response = first(G)
    second = _cholesky(K + G.T @ response)

    def solve(a: Array, b: Array) -> tuple[Array, Array]:
        c = second(b + response.T @ a)
        return first(a) - response @ c, c

    return solve


def _cholesky(S: Array) -> Callable[[Array], Array]:
    """Return a function that solves with S, which is overwritten."""
    if not len(S):
        return lambda right: right
    diagonal = S.diagonal().copy()
    S += FLOOR * diagonal.min()
    for shift in SHIFTS:
        np.fill_diagonal(S, diagonal * (1 + shift))
        factor, failed = lapack.dpotrf(S if S.flags.f_contiguous else S.T, lower=1, clean=0)
        if not failed:
            return lambda right: lapack.dpotrs(factor, right, lower=1)[0] if right.size else right
    raise np.linalg.LinAlgError
