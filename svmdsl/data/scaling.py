"""What is learnt from the features' numbers: their scale, and what fills a gap."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from svmdsl.data.arrays import Array, not_finite

SMALL = 10_000_000
"""A sparse matrix with no more entries than this may be made dense."""


@dataclass(frozen=True, eq=False)
class Scaler:
    """Each feature becomes (x - mean) / scale. Sparse data has mean 0, so that it stays sparse."""

    mean: np.ndarray
    scale: np.ndarray
    kind: str = "standard"

    @classmethod
    def minmax(cls, matrix: Array) -> Scaler:
        """On to [-1, 1], where a constant goes to -1. A large sparse matrix is not shifted, which
        makes no difference to a model with an intercept, or to a kernel of distances."""
        low, high, shifted = matrix.min(axis=0), matrix.max(axis=0), True
        if not isinstance(matrix, np.ndarray):
            low, high = low.toarray().ravel(), high.toarray().ravel()
            shifted = matrix.shape[0] * matrix.shape[1] <= max(SMALL, 4 * matrix.nnz)
        half = high / 2 - low / 2
        half = np.where(half <= 4 * np.finfo(float).eps * np.abs(high), 0.5, half)
        return cls(low + half if shifted else np.zeros_like(low), half, "minmax")

    @classmethod
    def standard(cls, matrix: Array) -> Scaler:
        if isinstance(matrix, np.ndarray):
            shift = mean = matrix.mean(axis=0)
            spread = matrix.std(axis=0)
        else:
            from sklearn.utils.sparsefuncs import mean_variance_axis

            mean, variance = mean_variance_axis(matrix, axis=0)
            shift, spread = np.zeros_like(mean), np.sqrt(variance)
        constant = spread <= matrix.shape[0] * np.finfo(float).eps * np.abs(mean)
        return cls(shift, np.where(constant, 1.0, spread))

    def apply(self, matrix: Array) -> Array:
        if not isinstance(matrix, np.ndarray) and not self.mean.any():
            scaled = matrix.copy()
            scaled.data /= self.scale[scaled.indices]
            return scaled
        centred = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()) - self.mean
        centred /= self.scale
        return centred

    def undo(self, w: np.ndarray, b: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercept that give, on raw features, what w and b give on scaled."""
        weights = w / self.scale
        return weights, b - weights @ self.mean


def medians(matrix: Array) -> np.ndarray:
    """Each feature's, over the rows that have it. With no such row it is 0."""
    found, busy = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1], dtype=bool)
    if not isinstance(matrix, np.ndarray):
        busy = 2 * np.bincount(matrix.indices, minlength=len(busy)) >= matrix.shape[0]
        matrix = matrix[:, busy].toarray()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found[busy] = np.nanmedian(matrix, axis=0)
    return np.nan_to_num(found)


def filled(matrix: Array, values: np.ndarray) -> Array:
    """With its feature's value in place of each NaN."""
    if not len(not_finite(matrix)):
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.where(np.isnan(matrix), values, matrix)
    matrix = matrix.copy()
    matrix.data = np.where(np.isnan(matrix.data), values[matrix.indices], matrix.data)
    return matrix
