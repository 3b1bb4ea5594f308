"""Getting near the optimum cheaply, by Newton's method on the problem with its kinks rounded off.

Each group's max becomes a softmax, at a temperature that falls until only about a band's worth of
groups feel it. The Hessian comes from a sample of the groups that bend. Bounds and the few other
rows are kept, as a tiny QP. Nothing here needs to be right: it only says which groups to keep.
"""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.schur.interior import Options, minimise
from svmdsl.problem import Array, Dense, Flat, Point
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.quadratic import Hessian, Quadratic
from svmdsl.solving.working_set.families import Family, leads
from svmdsl.solving.working_set.reduction import Fold, top_piece

MAX_STEPS = 30
COOLING = 3.0
"""The number of groups that feel the temperature falls by this factor a step."""


class Loss:
    """One family, smoothed, at the present point.

    Given a fold, only its kept groups are looked at again: the others stay on their pieces. That
    is only believed until a typical piece has moved by `reach`.
    """

    def __init__(
        self, family: Family, flat: Flat, needs: Array, band: int, feeling: float, fold: Fold | None
    ) -> None:
        self.flat, self.band, self.feeling = flat, band, feeling
        self.coupling = np.zeros(len(flat.constant))
        for name, each in (family.couplings or {}).items():
            self.coupling[flat.rows[name]] = each
        self.cost = self.price = 1.0 if family.squared else family.cost
        self.family, self.needs = family, needs
        self.outer_slope, self.outer_total = np.zeros(len(flat.lower)), 0.0
        self.reach = np.inf
        if fold is not None:
            weight = family.weight.sum() - family.weight[fold.kept].sum()
            self.outer_slope = weight * self._flat(family.gradient(fold.shares(len(family.pieces))))
            if self.coupling.any():
                self.outer_total = weight * float(fold.mix @ needs.max(axis=0))
            self.family, self.needs = family.take(fold.kept), needs[:, fold.kept]
            self.reach = float(leads(self.needs).max())
        self.cool(1)

    def cool(self, factor: float) -> None:
        self.feeling = max(self.feeling / factor, self.band)
        sample = leads(self.needs[:, :: 1 + int(self.feeling) // 200])
        sample = np.sort(sample[np.isfinite(sample)])
        self.temperature = 1.0
        if len(sample):
            place = min(int(len(sample) * self.feeling / self.family.size), len(sample) - 1)
            self.temperature = max(sample[place], 1e-4 * sample[-1], 1e-300) / 3
        self.shares = self._shares(self.needs)

    def _shares(self, needs: Array) -> Array:
        """The slope of the loss in each piece."""
        if self.family.squared:
            top, highest = top_piece(needs)
            return np.stack([self.family.weight * highest * (top == k) for k in range(len(needs))])
        shares = needs - needs.max(axis=0)
        shares *= 1 / self.temperature
        np.exp(np.maximum(shares, -60, out=shares), out=shares)
        shares *= self.family.weight / shares.sum(axis=0)
        return shares

    def _flat(self, parts: Point) -> Array:
        total = np.zeros(len(self.flat.lower))
        for name, part in parts.items():
            total[self.flat.columns[name]] = part
        return total

    def gradient(self) -> Array:
        return self._flat(self.family.gradient(self.shares)) + self.outer_slope

    def hessian(self) -> Array:
        family, width = self.family, len(self.flat.lower)
        if family.squared:
            groups = np.flatnonzero(self.shares[1:].any(axis=0))
            weights = (self.shares[:, groups] > 0) * family.weight[groups]
            return sum(
                (_gram(self._rows(k, groups), weights[k]) for k in range(1, len(weights))),
                np.zeros((width, width)),
            )
        # Groups are drawn in proportion to how much they bend.
        bend = family.weight - np.einsum("pg,pg->g", self.shares, self.shares) / np.maximum(
            family.weight, 1e-300
        )
        chance = np.clip(bend * (max(2000, 20 * width) / max(bend.sum(), 1e-300)), 0, 1)
        steps = np.floor(np.cumsum(chance) + 0.5)
        groups = np.flatnonzero(np.diff(steps, prepend=0))
        odds = self.shares[:, groups] / family.weight[groups]
        scale = family.weight[groups] / (chance[groups] * self.temperature)
        if len(odds) == 2:
            return _gram(self._rows(1, groups), scale * odds[0] * odds[1])
        total, mean = np.zeros((width, width)), 0
        for place in range(1, len(odds)):
            rows = self._rows(place, groups)
            total += _gram(rows, scale * odds[place])
            mean = mean + sparse.diags_array(odds[place]) @ rows
        return total - _gram(mean, scale)

    def _rows(self, place: int, groups: Array) -> Any:
        """A piece's coefficients in these groups, with zeros where it has no row."""
        piece, width = self.family.pieces[place - 1], len(self.flat.lower)
        places, inside = piece.within(groups)
        part = piece.need.take(inside)
        if width > 300 and not any(b.is_dense and b.shape[1] > 50 for b in part.linear.values()):
            spread = sparse.csr_array(
                (np.ones(len(places)), (places, np.arange(len(places)))), (len(groups), len(places))
            )
            return spread @ Matrix.stacking([part], self.flat.columns).sparse()
        rows = np.zeros((len(groups), width))
        for name, block in part.linear.items():
            rows[places if len(places) < len(groups) else slice(None), self.flat.columns[name]] = (
                block.dense()
            )
        return rows

    def total(self) -> float:
        if not self.coupling.any():
            return 0.0
        return float(self.family.weight @ self.needs.max(axis=0)) + self.outer_total

    def aim(self, direction: Array) -> None:
        self.start = self.needs, self.outer_total
        self.change = self.family.needs(self.flat.point(direction), change=True)
        self.outer_change = float(self.outer_slope @ direction)
        sample = np.abs(self.change[1:, :: 1 + self.family.size // 500]).max(axis=0)
        self.stride = float(np.median(sample))

    def slope(self) -> float:
        return self.price * (float(np.vdot(self.shares[1:], self.change[1:])) + self.outer_change)

    def move(self, length: float) -> None:
        self.needs = self.start[0] + length * self.change
        self.outer_total = self.start[1] + length * self.outer_change
        self.shares = self._shares(self.needs)

    def shift(self) -> float:
        """How far the whole step moves a typical piece: in temperatures, or against the slacks."""
        return self.stride / ((self.needs.max() or 1) if self.family.squared else self.temperature)


def descend(
    flat: Flat, losses: list[Loss], u: Array, y: Array, deadline: float
) -> tuple[Array, Array]:
    """Newton steps from u, cooling as they settle. Gives the point and the rows' multipliers."""
    kinked = [loss for loss in losses if not loss.family.squared]
    cold = 0
    for loss in losses:
        loss.price = max(loss.cost - float(y @ loss.coupling), 0.0)
    for _ in range(MAX_STEPS):
        newton = _newton(flat, losses, u, y) if time.perf_counter() < deadline else None
        if newton is None:
            break
        direction, y = newton
        for loss in losses:
            loss.price = max(loss.cost - float(y @ loss.coupling), loss.price / 3)
            loss.aim(direction)
        longest = min(1.0, *(loss.reach / max(loss.stride, 1e-300) for loss in losses))
        length = _search(flat, losses, u, direction, y, longest)
        u = u + length * direction
        if length == longest < 1:
            break
        for loss in losses:
            loss.reach -= length * loss.stride
        shift = max(loss.shift() for loss in kinked or losses)
        cold += bool(kinked) and all(loss.feeling <= loss.band for loss in kinked)
        if shift < (0.7 if cold else 0 if kinked else 1e-7) or cold > 5:
            break
        for loss in kinked:
            loss.cool(COOLING if shift < 2 else 1)
    return u, y


def _gram(rows: Any, weights: Array) -> Array:
    if sparse.issparse(rows):
        return (rows.T @ (sparse.diags_array(weights) @ rows)).toarray()
    rooted = rows * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


def _tangents(flat: Flat, rows: Array, s: Array, y: Array, hessian: Array) -> tuple[Array, Array]:
    """Each cone as its tangent plane, in its head's row. Its curvature is added to the Hessian."""
    for cone, head in enumerate(flat.heads):
        tails = flat.tails[flat.owners == cone]
        if norm := np.linalg.norm(s[tails]):
            slope = s[tails] @ rows[tails] / norm
            hessian += abs(y[head]) / norm * (rows[tails].T @ rows[tails] - np.outer(slope, slope))
            rows[head] -= slope
            s[head] -= norm
    rows[flat.tails], s[flat.tails] = 0, s[flat.heads].max(initial=0) + 1
    return rows, s


def _newton(flat: Flat, losses: list[Loss], u: Array, y: Array) -> tuple[Array, Array] | None:
    """The step to the optimum of the quadratic model, and the multipliers of the other rows."""
    everything = np.arange(len(u))
    hessian, gradient = flat.objective.hessian.block(everything), flat.objective.gradient(u)
    rows, slacks = flat.matrix.dense(everything), flat.slacks(u)
    for loss in losses:
        own = loss.gradient()
        hessian += loss.price * loss.hessian()
        gradient += loss.cost * own
        rows += np.outer(loss.coupling, own)
        slacks += loss.coupling * loss.total()
    rows, slacks = _tangents(flat, rows, slacks, y, hessian)
    diagonal = hessian.diagonal()
    if not (np.isfinite(hessian).all() and np.any(diagonal > 0)):
        return None
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.median(diagonal[diagonal > 0])))
    hessian = hessian * scale * scale[:, None] + 1e-12 * np.eye(len(u))
    if not len(slacks):
        direction = -scale * np.linalg.solve(hessian, scale * gradient)
        if np.all((u + direction >= flat.lower) & (u + direction <= flat.upper)):
            return direction, slacks
    peaks = np.abs(rows * scale).max(axis=1, initial=0)
    peaks[peaks == 0] = 1
    size = max(np.abs(scale * gradient).max(), np.max(-slacks / peaks, initial=0)) or 1.0
    form = Hessian(np.zeros(len(u)), everything, Dense.of(hessian))
    model = replace(
        flat,
        objective=Quadratic(form, scale * gradient / size, 0.0),
        matrix=Matrix(sparse.csr_array(rows * scale / peaks[:, None])),
        constant=slacks / (peaks * size),
        lower=(flat.lower - u) / (scale * size),
        upper=(flat.upper - u) / (scale * size),
    )
    exact = any(loss.family.squared for loss in losses)
    ending, step, y = minimise(model, Options(1e-12 if exact else 1e-5, 60))
    if ending in ("infeasible", "unbounded") or not np.isfinite(step).all():
        return None
    return step * scale * size, y * size / peaks


def _search(
    flat: Flat, losses: list[Loss], u: Array, direction: Array, y: Array, longest: float
) -> float:
    """A length at which the Lagrangian has about stopped falling. The losses are left there."""
    coupled = y * np.any([loss.coupling != 0 for loss in losses], axis=0)
    linear = float((flat.objective.gradient(u) - flat.matrix.tdot(coupled)) @ direction)
    curve = float(flat.objective.hessian.dot(direction) @ direction)
    first = linear + sum(loss.slope() for loss in losses)
    low, high, length = (0.0, first), (longest, np.inf), longest
    for tries in range(10):
        for loss in losses:
            loss.move(length)
        slope = linear + length * curve + sum(loss.slope() for loss in losses)
        flat_enough = slope <= -0.3 * first and (length == longest or slope >= 0.3 * first)
        if flat_enough or not first < 0 or tries == 9:
            break
        low, high = ((length, slope), high) if slope < 0 else (low, (length, slope))
        length = low[0] + (high[0] - low[0]) * np.clip(low[1] / (low[1] - high[1]), 0.3, 0.7)
    return length
