"""The rows and cones that tie one helper variable to the function that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from svmdsl.atoms.builders import Parts
from svmdsl.errors import SvmError
from svmdsl.problem import Array, Cones, Expression, Grid, Rows, Sparse, Variables
from svmdsl.problem.cones import CHOICE, SECOND_ORDER, Cone
from svmdsl.problem.squares import by_owner


@dataclass
class Graph:
    """The blocks that an atom asks for, to hold its helper variable `u` above its value. It
    implements `atoms.builders.Epigraph`, which describes its methods."""

    block: Variables
    u: Expression
    exact: bool
    """Whether the cones must hold with equality, because the model gains from a larger `u`."""
    name: Callable[[str], str]
    floor: Callable[[Expression], Array]
    blocks: list[Variables | Rows | Cones] = field(default_factory=list)

    def above(self, part: Expression, owners: Array) -> None:
        is_each = np.array_equal(owners, np.arange(self.u.size))
        u = self.u if is_each else self.u.mapped_by(Sparse.selecting(owners, self.u.size))
        self._rows(u - part, self.block.grid if is_each else Grid.plain(part.size))

    def require(self, body: Expression, relation: Literal[">=", "=="] = ">=") -> None:
        self._rows(body, self._grid(body.size), relation)

    def cones(self, head: Expression, tails: Parts, kind: Cone | None = None) -> None:
        if head.products or any(tail.products for tail, _ in tails):
            raise SvmError("this function of a quadratic is outside the models that solve")
        tail, owners = by_owner(tails)
        about = self.exact, self.block.span, self.block.name, kind or SECOND_ORDER
        self.blocks.append(Cones(self.name(self.block.name), head, tail, owners, *about))

    def below_one(self, pieces: Parts) -> None:
        """Hold each entry of u at or below at least one of its pieces. An entry with no pieces is
        left free."""
        entries, tails = np.unique(np.concatenate([owners for _, owners in pieces])), []
        for piece, owners in pieces:
            if piece.products:
                affine = self.variable(piece.size)
                self.require(piece - affine)
                piece = affine
            tails.append((-piece, np.searchsorted(entries, owners)))
        self.cones(-self.u.take(entries), tails, CHOICE)

    def variable(
        self, size: int | None = None, lower: Array | float = -np.inf, upper: Array | float = np.inf
    ) -> Expression:
        grid = self._grid(self.block.size if size is None else size)
        added = Variables.added(self.name(self.block.name), grid.size)
        lower, upper = np.maximum(added.lower, lower), np.minimum(added.upper, upper)
        added = replace(added, grid=grid, lower=lower, upper=upper, span=self.block.span)
        self.blocks.append(added)
        return added.expression

    def _grid(self, size: int) -> Grid:
        return self.block.grid if size == self.block.size else Grid.plain(size)

    def _rows(self, body: Expression, grid: Grid, relation: Literal[">=", "=="] = ">=") -> None:
        block = self.block
        rows = Rows(self.name(block.name), body, relation, grid, block.span, defines=block.name)
        self.blocks.append(rows)
