"""A factor of a semidefinite matrix that may be singular."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem.operators.base import Array, Dense
from svmdsl.problem.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Factor:
    """A matrix R with RᵀR = K, which has as many rows as K has numerical rank.

    The later rows of a pivoted Cholesky factor are as small as rounding errors, and an active-set
    method cycles on such a matrix. So R is that factor with its rows mixed by a cosine transform,
    which is orthogonal and leaves them all of one size.
    """

    matrix: Array
    pivots: Array
    """The columns of R that make an invertible square."""
    triangle: Array | None
    """The columns `pivots` before the rows were mixed, or None if R is 0 or was found from
    features."""

    @staticmethod
    def from_rows(features: Array) -> Factor:
        """Return the factor of K = ΦΦᵀ, given the features Φ. That is Φᵀ itself if there are few
        features. Its rows are not mixed, since they have very different scales."""
        from scipy import linalg

        count, width = features.shape
        matrix = features.T if width <= count else linalg.qr(features.T, mode="r")[0][:count]
        pivots = linalg.qr(matrix / _peaks(matrix), mode="r", pivoting=True)[1]
        return Factor(matrix, pivots[: len(matrix)], None)

    @staticmethod
    def of(whole: Array, least: float = ROUNDING) -> Factor:
        """Factorise a semidefinite matrix. A pivot below the share `least` of its diagonal entry
        counts as 0."""
        from scipy import fft
        from scipy.linalg import lapack

        root = np.sqrt(np.maximum(np.diagonal(whole), 0))
        scale = np.divide(1, root, out=np.zeros(len(root)), where=root > 0)
        unit = Dense(whole, scale).unit(scale)
        upper, order, rank, _ = lapack.dpstrf(unit.T, tol=least, overwrite_a=1)
        factor, pivots = np.zeros((rank, len(root))), order[:rank] - 1
        factor[:, order - 1] = np.triu(upper[:rank])
        factor *= root
        mixed = fft.dct(factor, axis=0, norm="ortho") if rank else factor
        return Factor(mixed, pivots, factor[:, pivots] if root.any() else None)

    def solve(self, v: Array) -> Array:
        """Return an x with `matrix @ x == v` that is 0 except on the pivots. Each column of v gives
        a column of x."""
        from scipy import fft, linalg

        x = np.zeros((self.matrix.shape[1], *v.shape[1:]))
        if self.triangle is None:
            square, peaks = self.matrix[:, self.pivots], _peaks(self.matrix)
            x[self.pivots] = np.linalg.lstsq(square / peaks, np.nan_to_num(v) / peaks)[0]
            return x
        unmixed = fft.idct(v, axis=0, norm="ortho")
        x[self.pivots] = linalg.solve_triangular(self.triangle, unmixed, check_finite=False)
        return x


def _peaks(matrix: Array) -> Array:
    peaks = np.abs(matrix).max(axis=1, keepdims=True)
    return np.where(peaks > 0, peaks, 1)
