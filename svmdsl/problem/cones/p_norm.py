"""The cone `head >= ‖tail‖_p`, for 1 < p < ∞, and its commonest case, the second-order cone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.cones.base import FLATTEST, Cone, by_cone, heads_and_tails, tail_norms
from svmdsl.problem.cones.standard import Standard, entries, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array, Sparse


@dataclass(frozen=True)
class PNorm(Cone):
    """The cone of a p-norm. Its dual is the cone of the q-norm, where 1/p + 1/q = 1."""

    p: float
    feature = Feature.POWER

    @property
    def q(self) -> float:
        return self.p / (self.p - 1)

    def norms(self, s: Array, owners: Array, p: float) -> Array:
        """Return the p-norm of each tail. The tail's largest entry is divided out first, so that no
        power overflows."""
        heads, tails = heads_and_tails(np.abs(s), owners)
        peaks = np.full(len(heads), np.finfo(float).tiny)
        np.maximum.at(peaks, owners, tails)
        return peaks * np.bincount(owners, (tails / peaks[owners]) ** p, len(heads)) ** (1 / p)

    def excess(self, s: Array, owners: Array) -> Array:
        return self.norms(s, owners, self.p) - heads_and_tails(s, owners)[0]

    def into_dual(self, y: Array, owners: Array) -> Array:
        heads, tails = heads_and_tails(y, owners)
        return np.append(np.maximum(heads, self.norms(y, owners, self.q)), tails)

    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Move each entry of a tail, with the head following its norm. Also move each head alone,
        as far as it lies above that norm."""
        heads = heads_and_tails(y, owners)[0]
        following = self._gradients(y, owners, self.q, 0.0).T
        following.resize(len(y), len(y))
        spare = np.maximum(heads - self.norms(y, owners, self.q), 0)
        return (sparse.eye_array(len(y)) + following).tocsr(), np.append(spare, heads[owners])

    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        slopes = self._gradients(s, owners, self.p, near)
        tips = slopes.shape[1] + np.flatnonzero(self.norms(s, owners, self.p)[owners] <= near)
        held = sparse.eye_array(len(s), format="csc")[:, tips]
        return sparse.hstack([sparse.eye_array(*slopes.shape) - slopes, held], format="csr")

    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        norms, prices = self.norms(s, owners, self.p), np.abs(heads_and_tails(y, owners)[0])
        bend = np.divide((self.p - 1) * prices, norms, out=0 * norms, where=norms > near)
        shares = np.maximum(np.abs(self._units(s, owners, self.p, near)), FLATTEST)
        across = np.append(0 * bend, bend[owners] * shares ** (self.p - 2))
        along = self._gradients(s, owners, self.p, near) * np.sqrt(bend)
        return sparse.diags_array(across, format="csr"), along.tocsr()

    def standard(self, count: int, owners: Array) -> list[Standard]:
        """Write the cone as `z >= |tail|^p / head^(p - 1)` for each entry, and `head >= Σ z`."""
        heads, tails, z = entries(count, owners, len(owners))
        totals = heads - Sparse.adding(owners, count).matrix @ z
        powers = triples("power", z, heads[owners], tails, exponent=1 / self.p)
        return [Standard("nonnegative", totals, np.array([count])), powers]

    def _units(self, s: Array, owners: Array, p: float, near: float) -> Array:
        """Return each tail divided by its norm, or 0 where the norm is at most `near`."""
        tails, norms = heads_and_tails(s, owners)[1], self.norms(s, owners, p)[owners]
        return np.divide(tails, norms, out=np.zeros(len(tails)), where=norms > near)

    def _gradients(self, s: Array, owners: Array, p: float, near: float) -> csr_array:
        """Return a column for each cone, which holds the gradient of its tail's norm."""
        units, heads = self._units(s, owners, p, near), np.zeros(len(s) - len(owners))
        return by_cone(np.append(heads, np.sign(units) * np.abs(units) ** (p - 1)), owners)


class SecondOrder(PNorm):
    """The cone of the Euclidean norm, which is its own dual, and which solvers take as it is."""

    feature = Feature.CONES
    constant = "SECOND_ORDER"

    def norms(self, s: Array, owners: Array, p: float) -> Array:
        return tail_norms(s, owners)

    def standard(self, count: int, owners: Array) -> list[Standard]:
        cones = np.append(np.arange(count), owners)
        rows = entries(len(cones), owners[:0])[0][np.argsort(cones, kind="stable")]
        return [Standard("second-order", rows, np.bincount(cones))]


SECOND_ORDER = SecondOrder(2.0)
