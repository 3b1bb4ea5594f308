"""Getting near the optimum cheaply, by Newton's method on the problem with its kinks rounded off.

Each group's max becomes a softmax, at a temperature that falls until only about a band's worth of
groups feel it. A step is two passes over the data, with the Hessian from a sample of the groups
that bend. Bounds and the few other rows are kept, as a tiny QP. Nothing here needs to be right:
it only says which groups to keep.
"""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.backends.schur.interior import Options, minimise
from svmdsl.problem import Array, Dense, Flat, Point, flatten
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.quadratic import Hessian, Quadratic
from svmdsl.solving.working_set.families import Family, Split
from svmdsl.solving.working_set.reduction import top_piece

MAX_STEPS = 30
COOLING = 3.0
"""The number of groups that feel the temperature falls by this factor a step."""


def leads(needs: Array) -> Array:
    """By how much each group's top piece leads its second."""
    if len(needs) == 2:
        return np.abs(needs[0] - needs[1])
    first, second = needs[0], np.full(needs.shape[1], -np.inf)
    for row in needs[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    return first - second


class _Loss:
    """One family, smoothed, at the present point."""

    def __init__(self, family: Family, band: int, flat: Flat, x: Point, y: Array) -> None:
        self.family, self.flat, self.band = family, flat, band
        self.needs = family.needs(x)
        self.coupling = np.zeros(len(flat.constant))
        for name, each in (family.couplings or {}).items():
            self.coupling[flat.rows[name]] = each
        self.cost = 1.0 if family.squared else family.cost
        self.price = max(self.cost - y @ self.coupling, 0.0)
        self.feeling = family.size / 4
        self.cool(1)

    def cool(self, factor: float) -> None:
        self.feeling = max(self.feeling / factor, self.band)
        sample = leads(
            self.needs[
                :, :: 1 + self.family.size // max(4000, int(20 * self.family.size / self.feeling))
            ]
        )
        sample = np.sort(sample[np.isfinite(sample)])
        if len(sample):
            level = sample[min(int(len(sample) * self.feeling / self.family.size), len(sample) - 1)]
            self.temperature = max(level, 1e-4 * sample[-1], 1e-300) / 3
        else:
            self.temperature = 1.0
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

    def gradient(self) -> Array:
        total = np.zeros(len(self.flat.lower))
        for name, part in self.family.gradient(self.shares).items():
            total[self.flat.columns[name]] = part
        return total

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
        if width > 300 and not any(
            isinstance(b, Dense) and b.shape[1] > 50 for b in part.linear.values()
        ):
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
        return float(self.family.weight @ self.needs.max(axis=0)) if self.coupling.any() else 0.0

    def aim(self, direction: Point) -> None:
        self.start, self.change = self.needs, self.family.needs(direction, change=True)

    def slope(self) -> float:
        return self.price * float(np.vdot(self.shares[1:], self.change[1:]))

    def move(self, length: float) -> None:
        self.needs = self.start + length * self.change
        self.shares = self._shares(self.needs)

    def shift(self, length: float) -> float:
        """How far the step moved the pieces, in temperatures."""
        sample = self.change[1:, :: 1 + self.family.size // 2000]
        return length * float(np.sqrt(np.mean(sample**2))) / self.temperature


def approach(
    split: Split, x: Point, duals: Point | None, deadline: float
) -> tuple[Point, list[Array]]:
    """A better point for the shared variables than x, and each family's needs there."""
    flat = flatten(split.rest)
    u = flat.join_point(x)
    y = np.zeros(len(flat.constant)) if duals is None else flat.join_duals(duals)
    losses = [_Loss(family, split.band(family), flat, x, y) for family in split.families]
    kinked = [loss for loss in losses if not loss.family.squared]
    for step in range(MAX_STEPS):
        progress.report(f"nearing the optimum, step {step + 1}")
        newton = _newton(flat, losses, u) if time.perf_counter() < deadline else None
        if newton is None:
            break
        direction, y = newton
        for loss in losses:
            loss.price = max(loss.cost - y @ loss.coupling, loss.price / 3)
            loss.aim(flat.point(direction))
        length = _search(flat, losses, u, direction, y)
        u = u + length * direction
        if not kinked:
            if max(np.abs(loss.change).max() / (loss.needs.max() or 1) for loss in losses) < 1e-7:
                break
            continue
        shift = max(loss.shift(1.0) for loss in kinked)
        if all(loss.feeling <= loss.band for loss in kinked) and shift < 1.5:
            break
        for loss in kinked:
            loss.cool(COOLING if shift < 3 else 1)
    return flat.point(u), [loss.needs for loss in losses]


def _gram(rows: Any, weights: Array) -> Array:
    if sparse.issparse(rows):
        return (rows.T @ (sparse.diags_array(weights) @ rows)).toarray()
    rooted = rows * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


def _newton(flat: Flat, losses: list[_Loss], u: Array) -> tuple[Array, Array] | None:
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


def _search(flat: Flat, losses: list[_Loss], u: Array, direction: Array, y: Array) -> float:
    """A length at which the Lagrangian has about stopped falling. The losses are left there."""
    coupled = y * np.any([loss.coupling != 0 for loss in losses], axis=0)
    linear = float((flat.objective.gradient(u) - flat.matrix.tdot(coupled)) @ direction)
    curve = float(flat.objective.hessian.dot(direction) @ direction)
    first = linear + sum(loss.slope() for loss in losses)
    length = 1.0
    for _ in range(8):
        for loss in losses:
            loss.move(length)
        slope = linear + length * curve + sum(loss.slope() for loss in losses)
        if not first < 0 or slope <= -0.5 * first:
            break
        last, length = length, length * max(0.1, min(0.7, first / (first - slope)))
    else:
        return last
    return length
