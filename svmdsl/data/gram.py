"""Repairing a Gram or covariance matrix that was rounded when saved, and so is not semidefinite."""

import numpy as np
from scipy.sparse import issparse

from svmdsl.data.arrays import Array
from svmdsl.shifted import as_dense

DIGITS = range(4, 10)
"""The numbers of significant digits that count as rounding. Entries with fewer were typed, and are
exact. Rounding to more changes too little to matter."""

SINGLE = 4 * float(np.finfo(np.float32).eps)
"""A short sum in single precision errs by about this share of its largest term."""

LEAST_SIZE = 8
"""A smaller matrix has too few entries to show that they were all rounded alike."""


def unrounded(name: str, matrix: Array) -> tuple[Array, str] | None:
    """Return the repaired matrix and a note, if rounding explains why it is not semidefinite.

    Errors of up to u in the entries move an eigenvalue by about u·√n, up or down. So an eigenvalue
    that is no larger than the size of the most negative one is noise, and becomes 0.
    """
    size = matrix.shape[0] if matrix.ndim else 0
    full = matrix.shape == (size, size) and 2 * matrix.size > size**2
    if size < LEAST_SIZE or not full or not (found := _precision(matrix[:LEAST_SIZE])):
        return None
    unit, precision = found
    whole = as_dense(matrix)
    # Copies of a row are rounded alike, and at worst all the errors add up.
    if np.abs(whole - whole.T).max() > 2 * unit or not _is_definite(whole, unit * size):
        return None
    if _is_definite(whole, 1e-4 * unit):
        return None
    values, vectors = np.linalg.eigh((whole + whole.T) / 2)
    kept = values > -values[0]
    factor = vectors[:, kept] * np.sqrt(values[kept])
    repaired = factor @ factor.T
    if (moved := np.abs(repaired - whole).max()) > 2 * unit * np.sqrt(size):
        return None
    return repaired, (
        f"{name} is semidefinite but for its rounding to {precision}; made it so, which moved no "
        f"entry by more than {moved:.1g}"
    )


def _precision(rows: Array) -> tuple[float, str] | None:
    """Find the rounding error of an entry and its cause, from the largest entries of the rows."""
    largest = np.unique(np.abs(rows.data if issparse(rows) else rows))[-(LEAST_SIZE**2) :]
    if not len(largest) or np.all(largest == largest.round()):
        return None
    peak = largest[-1]
    for digits in range(1, DIGITS.stop):
        if all(float(f"{value:.{digits}g}") == value for value in largest):
            unit = max(10 ** (np.ceil(np.log10(peak)) - digits), SINGLE * peak)
            return (unit, f"{digits} digits") if digits in DIGITS else None
    single = peak < np.finfo(np.float32).max and np.all(largest.astype(np.float32) == largest)
    return (SINGLE * peak, "single precision") if single else None


def _is_definite(matrix: np.ndarray, lift: float) -> bool:
    try:
        np.linalg.cholesky(matrix + lift * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True
