"""The directions in which rows spread most. Sparse rows stay sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.shifted import unshifted

BLOCK, ROUNDS = 6, 12


def unit(vector: Array) -> Array:
    """A vector of zeros stays as it is."""
    largest = np.abs(vector).max()
    return vector / largest / np.linalg.norm(vector / largest) if largest else vector


def centre(points: Any) -> Array:
    return np.ones(points.shape[0]) @ points / points.shape[0]


def main_direction(points: Any, across: Array | None = None) -> Array:
    """The first principal axis, at right angles to the unit vector `across`. It is found by
    subspace iteration, which only ever multiplies by the rows."""
    (points,), _ = unshifted(points)
    if not sparse.issparse(points):
        points = points - centre(points)
    points = points / (abs(points).max() or 1.0)

    def loadings(scores: Array) -> Array:
        found = points.T @ (scores - scores.mean(axis=0))
        return found if across is None else found - np.outer(across, across @ found)

    scores = np.random.default_rng(0).standard_normal((points.shape[0], BLOCK))
    for _ in range(ROUNDS):
        scores = points @ loadings(scores)
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0]
    found = loadings(scores)
    direction = unit(found @ np.linalg.eigh(found.T @ found)[1][:, -1])
    return direction * np.sign(direction[np.abs(direction).argmax()])


def along(points: Any, direction: Array) -> Array:
    """Each row's coordinate, from their mean."""
    coordinates = points @ direction
    return coordinates - coordinates.mean()
