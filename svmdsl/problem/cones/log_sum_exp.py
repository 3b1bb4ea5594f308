"""The cone `head >= y·log Σ exp(x/y)`, with the tail (x, ..., y).

The dual cone is the (λ, -λ·m, c) with m a vector of probabilities and `c >= λ·Σ m log m`.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.cones.base import Cone, by_cone, heads_and_tails, logarithm, ratio
from svmdsl.problem.cones.standard import Standard, entries, non_negative, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array, Sparse
from svmdsl.problem.sizes import power_of_two


class LogSumExp(Cone):
    """The cone that holds its head above a log of a sum of exponentials."""

    feature = Feature.EXPONENTIAL
    constant = "LOG_SUM_EXP"
    has_unit = True

    def excess(self, s: Array, owners: Array) -> Array:
        heads, tails = heads_and_tails(s, owners)
        y = tails[_last(owners)]
        over = _softmax(s, owners)[0] - heads
        return np.where(y < 0, np.maximum(over, -y), over)

    def into_dual(self, y: Array, owners: Array) -> Array:
        tails, last = heads_and_tails(y, owners)[1], _last(owners)
        price, m = _shares(y, owners)
        least = price * np.bincount(owners, m * logarithm(m))
        return np.append(
            price, np.where(last, np.maximum(tails, least[owners]), np.minimum(tails, 0))
        )

    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Move each entry of -λ·m, with λ and c following it. Also move c alone, as far as it lies
        above its bound."""
        last, (price, m) = _last(owners), _shares(y, owners)
        count, tails = len(price), heads_and_tails(y, owners)[1]
        heads, own, _ = entries(count, owners)
        following = heads[owners] + own[np.flatnonzero(last)[owners]] * logarithm(m)[:, None]
        moves = own - following * ~last[:, None]
        spare = np.maximum(tails[last] - price * np.bincount(owners, m * logarithm(m)), 0)
        room = np.where(last, spare[owners], np.abs(tails))
        return sparse.vstack([0 * heads, moves]).T.tocsr(), np.append(np.zeros(count), room)

    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        m, last = _softmax(s, owners)[1], _last(owners)
        inside = heads_and_tails(s, owners)[1][last] >= 0
        c = np.where(inside, np.bincount(owners, m * logarithm(m)), 1)
        return by_cone(np.append(inside, np.where(last, c[owners], -m * inside[owners])), owners)

    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        """Return the curvature, which is the variance under m of the change in x/y."""
        (heads, tails), m, last = heads_and_tails(s, owners), _softmax(s, owners)[1], _last(owners)
        count, scale = len(heads), tails[last]
        bend = np.divide(np.abs(y[:count]), scale, out=np.zeros(count), where=scale > 0)
        own = entries(count, owners)[1]
        change = own - own[np.flatnonzero(last)[owners]] * logarithm(m)[:, None]
        means = (Sparse.adding(owners, count).matrix @ (change * m[:, None])).T * np.sqrt(bend)
        return (change.T @ (change * (m * bend[owners])[:, None])).tocsr(), means.tocsr()

    def standard(self, count: int, owners: Array) -> list[Standard]:
        """Write the cone as `y·exp((x - head)/y) <= z` for each entry, and `Σ z <= y`."""
        last = _last(owners)
        heads, tails, z = entries(count, owners, len(owners) - count)
        x, y, cones = tails[~last], tails[last], owners[~last]
        terms = triples("exponential", x - heads[cones], y[cones], z)
        return [non_negative(y - Sparse.adding(cones, count).matrix @ z), terms]

    def units(self, sizes: Array, owners: Array) -> Array:
        y = power_of_two(heads_and_tails(sizes, owners)[1][_last(owners)])
        return np.append(y, y[owners])

    def recession(self, count: int, owners: Array, fixed: Array) -> csr_array | None:
        last, (heads, tails, _) = _last(owners), entries(count, owners)
        return heads[owners[~last]] - tails[~last] if fixed[count:][last].all() else None

    def interior(self, count: int, owners: Array) -> Array:
        return np.append(np.bincount(owners, minlength=count), 1.0 * _last(owners))

    def dual_interior(self, count: int, owners: Array) -> Array:
        terms = np.bincount(owners)[owners] - 1
        return np.append(np.ones(count), np.where(_last(owners), 1, -1 / terms))


def _last(owners: Array) -> Array:
    """Mark the last entry of each tail, which is its y."""
    return np.diff(owners, append=np.inf) > 0


def _softmax(s: Array, owners: Array) -> tuple[Array, Array]:
    """Return the function's value for each cone, and its slope in each entry of the tails. The
    slope in y is given as 0."""
    (heads, tails), last = heads_and_tails(s, owners), _last(owners)
    peaks, y = np.full(len(heads), -np.inf), np.maximum(tails[last], 0)
    np.maximum.at(peaks, owners[~last], tails[~last])
    terms = np.exp(ratio(np.where(last, 0, tails - peaks[owners]), y[owners])) * ~last
    sums = np.bincount(owners, terms)
    return peaks + y * np.log(sums), terms / sums[owners]


def _shares(y: Array, owners: Array) -> tuple[Array, Array]:
    """Return λ and m, from the multipliers of the entries x."""
    weights = np.maximum(-heads_and_tails(y, owners)[1], 0) * ~_last(owners)
    price = np.bincount(owners, weights)
    return price, ratio(weights, price[owners])


LOG_SUM_EXP = LogSumExp()
