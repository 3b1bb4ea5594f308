"""A model's costs before it has data. Each is a weight times a convex function of some lines.

A line is an affine expression that gives scores: see `normal.slacks.Line`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.norm import NORM
from svmdsl.normal.slacks import Line
from svmdsl.normal.trees import Guards, Ix
from svmdsl.problem import Array
from svmdsl.risk.design import stacked
from svmdsl.risk.losses import Composed, Hinge, Largest, Loss, Norm, Smooth, SmoothGroups
from svmdsl.risk.losses.base import renumbered
from svmdsl.risk.losses.smooth import slopes_of
from svmdsl.risk.reading.affine import Affine, Layout
from svmdsl.risk.reading.cells import Bindings, Cells, KnownSum, NotRisk
from svmdsl.risk.risk import Cost


@dataclass(eq=False)
class Scores:
    """One line of a cost, which gives a block of its scores. `affine` is set once it is known which
    variables are the coefficients of a kernel."""

    line: Line
    is_fitted: bool
    """Whether the line depends on the fitted function, and not only on scalars such as an
    intercept."""
    affine: Affine = field(init=False)


@dataclass(eq=False)
class CostInstance:
    """A `CostForm` with its data, and the place of its multipliers among the risk's."""

    form: CostForm
    cost: Cost
    blocks: list[tuple[Scores, Cells]]
    """The line and the cells of each block of the cost's scores, in order."""
    weights: Array
    """For each score, the weight of the function that it is in."""
    place: int | None = None
    """The cost's number in the risk, or None if it went into the ridge or the linear term."""
    is_in_limit: bool = False

    def multipliers(self, u: list[Array], image: Array, price: float | None) -> Array:
        """Return a multiplier for each score, where u has those of the risk's costs, and the limit
        has this price. With no price, u proves infeasibility, in which the objective has no
        part."""
        if self.place is None:
            factor = 0.0 if price is None else price if self.is_in_limit else 1.0
            return factor * self.cost.loss.slopes(self.cost.scores(image), 1.0)
        whole = np.zeros(len(self.weights))
        whole[self.weights != 0] = u[self.place]  # The risk leaves out the scores of weight 0.
        return whole

    def split(self, values: Array) -> Iterator[tuple[Scores, Cells, Array]]:
        """Yield each block's line and cells, with its part of these values for all the scores."""
        for scores, cells in self.blocks:
            yield scores, cells, values[: cells.size]
            values = values[cells.size :]


@dataclass(eq=False)
class CostForm:
    """A `Cost` with no data: the weight times a function of the lines, summed over the values of
    the indices `at` that pass the guards.

    In this class the function is linear, and there is one line. The subclasses are the losses.
    """

    at: tuple[Ix, ...]
    guards: Guards
    weight: KnownSum
    lines: list[Scores]
    is_opposed: bool
    """Whether there are two lines that add up to a constant. If that is 0 or less, at most one of
    them can be positive."""
    inner: tuple[KnownSum, CostForm] | None
    """A factor and a smooth function, whose product is added to the line."""
    slack_price: KnownSum | None = None
    """The objective's coefficient of a slack that was absorbed from the line, in units of the
    line."""
    has_slope: bool = False
    """Whether every row has a slope, because of a linear term beside the loss."""

    def bind(self, bindings: Bindings, layout: Layout) -> CostInstance:
        """Evaluate the form with data. `NotRisk` is raised if the data makes it non-convex."""
        cells, at, guards = bindings.cells(self.at, self.guards), self.at, self.guards
        blocks = [(e, bindings.cells(at + e.line.over, guards + e.line.guards)) for e in self.lines]
        design = stacked([scores.affine.design(own, layout) for scores, own in blocks])
        offsets = [scores.affine.offset.each(own) for scores, own in blocks]
        weights, owners = self.weight.each(cells), None
        if weights.min(initial=0) < 0:
            raise NotRisk("a loss has a negative weight")
        if [own for _, own in blocks] != [cells]:
            owners = np.concatenate([own.within(cells) for _, own in blocks])
        is_disjoint = owners is None or bool(np.bincount(owners).max(initial=0) <= 1)
        is_disjoint |= self.is_opposed and bool(np.all(offsets[0] + offsets[1] <= 0))
        cost = Cost(self.loss(cells, weights, owners, is_disjoint), design, np.concatenate(offsets))
        if self.inner is None:
            return CostInstance(self, cost, blocks, weights if owners is None else weights[owners])
        factors, inner = self.inner[0].each(cells), self.inner[1].bind(bindings, layout)
        if not (np.all(factors >= 0) and weights.all() and isinstance(inner.cost.loss, Smooth)):
            raise NotRisk("a function inside a loss is not convex there")
        links = cells.within(bindings.cells(inner.form.at, inner.form.guards))
        loss = Composed(cost.loss, inner.cost.loss, links, factors)
        offset = np.append(cost.offset, inner.cost.offset)
        cost = Cost(loss, stacked([design, inner.cost.design]), offset)
        return CostInstance(self, cost, blocks + inner.blocks, np.ones(len(offset)))

    def loss(self, cells: Cells, weights: Array, owners: Array | None, is_disjoint: bool) -> Loss:
        """Return the loss of all the lines' scores. `owners` has each score's cell, or is None if
        every cell has one score. With `is_disjoint`, at most one score of a cell can be above 0."""
        return Hinge(weights, weights)


def _plain(values: Array) -> Array | float:
    """Return one number for a vector whose entries are all equal, as that is quicker to work
    with."""
    return float(values[0]) if len(values) and values.min() == values.max() else values


def _times(weights: Array | float, slope: float) -> Array | float:
    """Return the weights times a bound on the slope. A bound of 0 or infinity stays as it is."""
    return weights * slope if np.isfinite(slope) and slope else slope


@dataclass(eq=False, kw_only=True)
class HingeForm(CostForm):
    """A `Hinge` of the largest of the lines."""

    hinge: Hinge
    """The function for a weight of 1."""
    tilt: KnownSum | None = None
    """The slope t of a linear term in the same line, which makes the loss `max(0, z) + t * z`."""

    def loss(self, cells: Cells, weights: Array, owners: Array | None, is_disjoint: bool) -> Loss:
        def weighted(own: Array) -> Hinge:
            unit, factor = self.hinge, _plain(own)
            with np.errstate(divide="ignore"):  # Scores of weight 0 are left out of the risk.
                softness = np.divide(unit.softness, factor) if unit.softness else 0.0
            return Hinge(_times(factor, unit.lower), _times(factor, unit.upper), softness)  # type: ignore[arg-type]

        if self.tilt:
            tilt = _plain(self.tilt.at(cells) * weights)
            return Hinge(tilt, tilt + _plain(weights))
        if self.slack_price:
            if np.min(price := self.slack_price.at(cells)) <= 0:
                raise NotRisk("a slack has no cost")
            return replace(weighted(weights), softness=1 / (2 * price))
        if owners is None:
            return weighted(weights)
        used, places = renumbered(owners)
        if self.hinge.lower and len(used) < cells.size:
            raise NotRisk("a slack has nothing to hold it up")
        if is_disjoint and not self.hinge.lower:
            return weighted(weights[owners])
        return Largest(weighted(weights[used]), places)


@dataclass(eq=False, kw_only=True)
class SmoothForm(CostForm):
    """A smooth atom of one line or, with `has_floor`, of the largest of the lines and 0."""

    atom: Atom
    has_floor: bool = False

    def loss(self, cells: Cells, weights: Array, owners: Array | None, is_disjoint: bool) -> Loss:
        loss, zero = Smooth(self.atom, weights if owners is None else weights[owners]), np.zeros(1)
        if self.atom.domain and not weights.all():
            raise NotRisk("a function with a weight of 0 still holds its argument in its domain")
        if self.slack_price:
            slope = -_plain(self.slack_price.at(cells) / weights)
            return Smooth(self.atom, loss.weights, _where_slope_is(self.atom, slope))
        if not self.has_floor:
            return loss
        if not (is_disjoint and loss.each(zero) == 0 == slopes_of(self.atom, zero)[0]):
            raise NotRisk("a smooth function of a largest value has a kink")
        return Smooth(loss.atom, loss.weights, 0.0)


def _where_slope_is(atom: Atom, slope: Array | float) -> Array | float:
    """Return the argument at which a convex atom has this slope, by bisection in its inverse
    sinh."""
    high = np.full(np.size(slope), 50.0)
    low = 0 * high if atom.domain else -high
    for _ in range(80):
        middle = (low + high) / 2
        is_past = slopes_of(atom, np.sinh(middle))[0] > slope
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    if not np.allclose(slopes_of(atom, np.sinh(high))[0], slope, rtol=1e-9, atol=0):
        raise NotRisk("a slack inside a smooth loss is never used, or has no limit")
    return _plain(np.sinh(high))


@dataclass(eq=False, kw_only=True)
class GroupForm(CostForm):
    """An atom of all a cell's scores at once, such as a norm or the log of a sum of
    exponentials."""

    atom: Atom
    is_smooth: bool = False
    """Whether a norm counts as smooth, as it is away from 0. It does inside another loss, and where
    one of its scores is a constant."""

    def loss(self, cells: Cells, weights: Array, owners: Array | None, is_disjoint: bool) -> Loss:
        owners = np.arange(cells.size) if owners is None else owners
        if self.atom is NORM and not self.is_smooth:
            return Norm(weights, owners)
        return SmoothGroups(self.atom, weights, owners=owners)
