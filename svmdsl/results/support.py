"""The data rows that a fit rests on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.language import Program
from svmdsl.language.uses import uses
from svmdsl.problem import Array, Definition, Point, Problem, Rows
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.structure import Slack, analyse
from svmdsl.problem.structure.slacks import without_slack
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

NEGLIGIBLE = 1e-8
"""A weight that is this share of the largest is 0."""

DUST = 1e-5
"""An interior-point method may leave this share on a row that it knows to be outside the margin."""

FAR = 1e-3
"""A row with this share of the largest room to spare is not worth a closer look."""


@dataclass(frozen=True, eq=False)
class DataRows:
    """How the data's rows, which lie on `axis`, enter a problem that was solved at x."""

    program: Program
    problem: Problem
    x: Point
    axis: str
    duals: Point | None = None

    @cached_property
    def weights(self) -> list[str]:
        """The variables with an entry for each row that the decision is made of, as in a dual:
        directly, or through the dual of a sum that they are in."""
        needed = uses(self.program, self.program.decision) if self.program.decision else set()
        for rows in self.problem.rows.values():
            if f"dual({rows.constraint})" in needed and self.axis not in rows.grid.axes:
                needed |= rows.body.names - analyse(self.problem).slacks.keys()
        return [name for name in self.problem.variables if name in needed and self._each(name)]

    @cached_property
    def slacks(self) -> list[Slack]:
        found = analyse(self.problem).slacks
        return [found[name] for name in found if self._each(name) and name not in self.weights]

    @cached_property
    def slackless(self) -> Point:
        return without_slack(self.slacks, self.x)

    @cached_property
    def blocks(self) -> list[Rows]:
        """The constraints that tie each row to the fitted function."""
        own = (rows for rows in self.problem.rows.values() if self.axis in rows.grid.axes)
        kept = (rows for rows in own if rows.relation != ">" and rows.defines not in self.smooth)
        return [rows for rows in kept if self._has_function(rows)]

    @cached_property
    def smooth(self) -> dict[str, Definition]:
        """The smooth functions of each row. The rows that hold them up say nothing of a margin."""
        blocks = (v for name, v in self.problem.variables.items() if self._each(name))
        return {
            v.name: v.definition for v in blocks if v.definition and v.definition.atom.is_smooth
        }

    def support(self) -> Array | None:
        """Positions from 0. None if the model has nothing that could be tight. A kernel's primal
        has weights too, but only its tight rows are the same at every optimum."""
        if self.weights and all(r.relation == "==" and not self.passed_on(r) for r in self.blocks):
            return self.weighted(self.duals)
        found = [*map(self._binding, self.blocks), *self._sloping()]
        return _union(found) if found else None

    def _sloping(self) -> Iterator[Array]:
        """The rows where a smooth loss has a slope, if it has none at others. A logistic loss has
        one everywhere, so it singles out no rows."""
        for name, definition in self.smooth.items():
            block, (argument, _), atom = (
                self.problem.variables[name],
                definition.parts[0],
                definition.atom,
            )
            if argument.size == block.size and not atom.trend(
                0 if atom.domain else -np.inf, np.inf
            ):
                parts = [(part.value(self.x), owners) for part, owners in definition.parts]
                slopes = np.abs(atom.derivatives(parts, block.size)[0])
                if not slopes.all():
                    yield block.grid.places_on(self.axis, slopes > NEGLIGIBLE * slopes.max())

    def weighted(self, duals: Point | None = None) -> Array:
        """The positions that have a weight in the decision. A weight's reduced cost is its row's
        room to spare, so with the duals these are the primal's tight rows, from any solver."""
        found, objective = [], self.problem.objective
        costs = reduced_costs(self.problem, self.x, duals) if duals and self.weights else {}
        for name in self.weights:
            block, sizes = self.problem.variables[name], np.abs(self.x[name])
            kept = sizes > NEGLIGIBLE * sizes.max(initial=0)
            if costs and objective and not block.lower.any():
                prices = objective.linear[name].dense() if name in objective.linear else costs[name]
                near = RELATIVE * np.abs(prices).max()
                outside = (costs[name] > near) & (sizes <= DUST * sizes.max())
                kept = kept & ~outside | (np.abs(costs[name]) < near)
            found.append(block.grid.places_on(self.axis, kept))
        return _union(found)

    def passed_on(self, rows: Rows) -> list[Slack]:
        """The slacks that these rows set only to stand for them in others, as for `abs`."""
        return [s for s in self.slacks if s.passes_on and any(h.rows is rows for h in s.holders)]

    def _each(self, name: str) -> bool:
        return self.axis in self.problem.variables[name].grid.axes

    def _has_function(self, rows: Rows) -> bool:
        if self.weights:
            # A limit on a weight has one or two of them in a row, and a score has them all.
            slopes = (rows.body.linear[name] for name in self.weights if name in rows.body.linear)
            return any(each.stored > 2 * rows.size for each in slopes)
        blocks = (self.problem.variables[name] for name in rows.body.names)
        slacks = {slack.block.name for slack in self.slacks}
        return any(not self._each(b.name) or (b.helper and b.name not in slacks) for b in blocks)

    def _binding(self, rows: Rows, seen: tuple[Rows, ...] = ()) -> Array:
        """The positions of the tight rows. One that is passed on must be tight there too."""
        if self.axis not in rows.grid.axes or rows in seen:
            return np.zeros(0, dtype=int)
        entries = np.arange(rows.size) if rows.relation == "==" else _tight(rows, self.slackless)
        if self.duals and rows.name in self.duals:  # an unpolished point may leave them some room
            prices = self.duals[rows.name]
            entries = _union([entries, np.flatnonzero(prices > DUST * prices.max(initial=0))])
        tight = rows.grid.places_on(self.axis, entries)
        for slack in self.passed_on(rows):
            users = (link.rows for link in slack.users if not link.is_bound)
            tight = np.intersect1d(tight, _union([self._binding(r, (*seen, rows)) for r in users]))
        return tight


def _union(places: list[Array]) -> Array:
    return np.flatnonzero(np.bincount(np.concatenate([np.zeros(0, dtype=int), *places])))


def _tight(rows: Rows, x: Point) -> Array:
    """The entries that are broken, or hold only to tolerance."""
    values, constants = rows.body.value(x), np.abs(rows.body.constant)
    near = FAR * np.abs(values).max(initial=0) + RELATIVE * constants
    doubtful = np.flatnonzero((values > 0) & (values <= near))
    sizes = rows.body.take(doubtful).magnitudes(x)
    smallest = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
    scale = np.where(constants[doubtful] != 0, constants[doubtful], smallest)
    touching = values[doubtful] <= RELATIVE * scale + ROUNDING * sizes.sum(axis=0)
    return np.concatenate([np.flatnonzero(values <= 0), doubtful[touching]])
