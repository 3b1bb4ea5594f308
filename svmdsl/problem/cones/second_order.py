"""The second-order cone, `head >= ‖tail‖`, which is its own dual."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.cones.base import Cone, heads_and_tails, tail_norms
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array


class SecondOrder(Cone):
    feature = Feature.CONES

    def excess(self, s: Array, owners: Array) -> Array:
        return tail_norms(s, owners) - heads_and_tails(s, owners)[0]

    def into_dual(self, y: Array, owners: Array) -> Array:
        heads, tails = heads_and_tails(y, owners)
        return np.append(np.maximum(heads, tail_norms(y, owners)), tails)

    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """A head moves alone within its spare part, and follows the norm when a tail moves."""
        heads = heads_and_tails(y, owners)[0]
        following = _units(y, owners, 0.0).T
        following.resize(len(y), len(y))
        spare = np.maximum(-self.excess(y, owners), 0)
        return (sparse.eye_array(len(y)) + following).tocsr(), np.append(spare, heads[owners])

    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        units = _units(s, owners, near)
        tips = units.shape[1] + np.flatnonzero(tail_norms(s, owners)[owners] <= near)
        held = sparse.eye_array(len(s), format="csc")[:, tips]
        return sparse.hstack([sparse.eye_array(*units.shape) - units, held], format="csr")

    def curvature(self, s: Array, y: Array, owners: Array) -> tuple[csr_array, csr_array]:
        norms, prices = tail_norms(s, owners), np.abs(heads_and_tails(y, owners)[0])
        bend = np.divide(prices, norms, out=np.zeros(len(norms)), where=norms > 0)
        across = sparse.diags_array(np.append(0 * bend, bend[owners]), format="csr")
        return across, (_units(s, owners, 0.0) * np.sqrt(bend)).tocsr()


def _units(s: Array, owners: Array, near: float) -> csr_array:
    """A column for each cone: its tail over its norm, or 0 where the norm is `near` 0."""
    heads, tails = heads_and_tails(s, owners)
    norms = tail_norms(s, owners)[owners]
    kept = np.flatnonzero(norms > near)
    places = len(heads) + kept, owners[kept]
    return csr_array((tails[kept] / norms[kept], places), shape=(len(s), len(heads)))


SECOND_ORDER = SecondOrder()
