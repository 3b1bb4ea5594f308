"""What is learnt from the features' numbers: their scale, and what fills a gap."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl.data.arrays import Array, not_finite
from svmdsl.shifted import Shifted, as_dense, column_ends

SMALL = 100_000
"""A sparse matrix with no more cells than this costs next to nothing when it is dense."""
FILLED = 1 / 4
"""A sparse matrix with this share of its cells filled costs little more when it is dense."""
FAR_SHIFT = 2
"""A column whose mean is over this many times its scale has few zeros or none. It is shifted entry
by entry, which costs no memory and loses no digits."""


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map from each feature x to (x - mean) / scale, however the rows are stored."""

    mean: np.ndarray
    scale: np.ndarray
    kind: str = "standard"

    @classmethod
    def minmax(cls, matrix: Array) -> Scaler:
        """Learn the scaler that maps each range on to [-1, 1], and a constant to -1."""
        low, high = column_ends(matrix)
        half = high / 2 - low / 2
        half = np.where(half <= 4 * np.finfo(float).eps * np.abs(high), 0.5, half)
        return cls(low + half, half, "minmax")

    @classmethod
    def standard(cls, matrix: Array) -> Scaler:
        """Learn the scaler that gives each feature mean 0 and, unless constant, variance 1."""
        size, width = matrix.shape
        mean = matrix.sum(axis=0) / size
        if isinstance(matrix, np.ndarray):
            spread = matrix.std(axis=0)
        else:
            columns = matrix.indices
            stored = np.bincount(columns, (matrix.data - mean[columns]) ** 2, width)
            zeros = size - np.bincount(columns, minlength=width)
            spread = np.sqrt((stored + zeros * mean**2) / size)
        return cls.of_moments(size, mean, spread)

    @classmethod
    def of_moments(cls, size: int, mean: np.ndarray, spread: np.ndarray) -> Scaler:
        """Make the standard scaler for so many rows, with this mean and standard deviation."""
        constant = spread <= size * np.finfo(float).eps * np.abs(mean)
        return cls(mean, np.where(constant, 1.0, spread))

    def apply(self, matrix: Array) -> Any:
        """Scale the rows. Sparse ones become `Shifted`, unless they cost little when dense."""
        if isinstance(matrix, np.ndarray) or (
            self.mean.any() and math.prod(matrix.shape) <= max(SMALL, matrix.nnz / FILLED)
        ):
            centred = as_dense(matrix) - self.mean
            centred /= self.scale
            return centred
        far = np.where(np.abs(self.mean) > FAR_SHIFT * self.scale, self.mean, 0)
        scaled = matrix - csr_array(np.ones((matrix.shape[0], 1))) @ csr_array(far[None])
        scaled.data /= self.scale[scaled.indices]
        scaled.sort_indices()
        shift = (self.mean - far) / self.scale
        return Shifted(scaled, shift) if shift.any() else scaled

    def undo(self, w: np.ndarray, b: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Convert weights and an intercept on the scaled features to ones on the raw features."""
        weights = w / self.scale
        return weights, b - weights @ self.mean


def medians(matrix: Array) -> np.ndarray:
    """Give each feature's median over the rows that have a value for it, or 0 if none has."""
    found, busy = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1], dtype=bool)
    if not isinstance(matrix, np.ndarray):
        busy = 2 * np.bincount(matrix.indices, minlength=len(busy)) >= matrix.shape[0]
        matrix = matrix[:, busy].toarray()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found[busy] = np.nanmedian(matrix, axis=0)
    return np.nan_to_num(found)


def filled(matrix: Array, values: np.ndarray) -> Array:
    """Return the matrix with each NaN replaced by its feature's entry in `values`."""
    if not len(not_finite(matrix)):
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.where(np.isnan(matrix), values, matrix)
    matrix = matrix.copy()
    matrix.data = np.where(np.isnan(matrix.data), values[matrix.indices], matrix.data)
    return matrix


def pooled(moments: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, Any]:
    """Give the mean and the variance of all the rows, from that pair for each of some blocks, which
    have these sizes."""
    means, variances = np.swapaxes(np.array(moments), 0, 1)
    mean = np.average(means, 0, sizes)
    return mean, np.average(variances + (means - mean) ** 2, 0, sizes)
