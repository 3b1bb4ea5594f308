"""Nyström's approximation of a semidefinite matrix, from a few of its columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.operators.base import Array, chunks
from svmdsl.problem.operators.pairwise.gram import Gram

BLOCK = 64
"""The number of pivots that are drawn at once."""

SPENT = 1e-10
"""The share of a diagonal entry below which what is left of it is too inexact to be a pivot."""


@dataclass(frozen=True, eq=False)
class Nystrom:
    """The matrix `factor @ factor.T + diag(rest)`. Its shape and its diagonal are those of the
    matrix that it approximates."""

    factor: Array
    rest: Array
    shape: tuple[int, int]
    diagonal: Array

    @staticmethod
    def of(gram: Gram, rank: int, deadline: Deadline = NEVER) -> Nystrom:
        """Approximate the matrix by a partial Cholesky factorisation of at most this rank. The
        pivots are drawn at random, in proportion to what is left of the diagonal."""
        factor, rest = np.empty((gram.shape[0], rank)), gram.diagonal.clip(0)
        count, random = 0, np.random.default_rng(0)
        for part in chunks(rank, 1, BLOCK):
            if deadline.passed or not rest.any():
                break
            drawn = np.unique(random.choice(len(rest), part.stop - part.start, p=rest / rest.sum()))
            block = gram.tile(slice(None), drawn) - factor[:, :count] @ factor[drawn, :count].T
            least = SPENT / 2 * gram.diagonal[drawn].max()
            upper, order, found, _ = lapack.dpstrf(block[drawn], tol=least)
            new = block[:, order[:found] - 1] @ np.linalg.inv(np.triu(upper[:found, :found]))
            factor[:, count : count + found], count = new, count + found
            rest -= np.einsum("ij,ij->i", new, new)
            rest[rest < SPENT * gram.diagonal] = 0
        return Nystrom(factor[:, :count], rest, gram.shape, gram.diagonal)

    def dot(self, x: Array, deadline: Deadline = NEVER) -> Array:
        """Return `self @ x`, where x may have several columns."""
        return self.factor @ (self.factor.T @ x) + (self.rest * x.T).T
