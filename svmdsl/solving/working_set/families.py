"""Finding the many like rows of a problem, from its coefficients alone.

A family is a long block of slacks t with the rows that hold them up. Each row says t[g] >= some
affine function of the shared variables, and so does t's lower bound: these are group g's pieces.
At the optimum t[g] is its top piece, and the group matters only if two pieces are nearly level.

A long block of rows with no slack is a family too, whose top piece must be the floor of 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array, Expression, Point, Problem, Rows, Variables
from svmdsl.problem.quadratic import expand

LEAST_ROWS = 800
MAX_SHARED = 1000
MAX_PIECES = 32


@dataclass(frozen=True, eq=False)
class Piece:
    """At most one row for each group, all from one block."""

    block: str
    need: Expression
    """The least slack that each row allows."""
    coefficient: Array
    """Of the slack in each row."""
    rows: Array | slice
    groups: Array | slice
    """Ascending. A slice is all of them."""

    def within(self, groups: Array) -> tuple[Array, Array]:
        """For those of these ascending groups that have a row here: their places among the groups,
        and the rows' places in this piece."""
        if isinstance(self.groups, slice):
            return np.arange(len(groups)), groups
        places = np.flatnonzero(np.isin(groups, self.groups))
        return places, np.searchsorted(self.groups, groups[places])


@dataclass(frozen=True, eq=False)
class Family:
    slack: Variables | None
    floor: Array
    pieces: tuple[Piece, ...]
    weight: Array
    """The rest of the problem sees the slacks only through `weight @ t`, or ½ `weight @ t²`."""
    squared: bool = False
    cost: float = 0.0
    couplings: Mapping[str, Array] | None = None
    """The coefficient of `weight @ t` in each row of the blocks that have it."""

    @property
    def size(self) -> int:
        return len(self.floor)

    def needs(self, x: Point, change: bool = False) -> Array:
        """A row for the floor, then one for each piece. With `change`, x is a direction."""
        table = np.empty((1 + len(self.pieces), self.size))
        table[0] = 0 if change else self.floor
        for row, piece in zip(table[1:], self.pieces, strict=True):
            if not isinstance(piece.groups, slice):
                row[:] = 0 if change else -np.inf
            row[piece.groups] = piece.need.change(x) if change else piece.need.value(x)
        return table

    def gradient(self, shares: Array) -> dict[str, Array]:
        """Of Σ shares · needs."""
        total: dict[str, Array] = {}
        for row, piece in zip(shares[1:], self.pieces, strict=True):
            for name, block in piece.need.linear.items():
                total[name] = total.get(name, 0) + block.tdot(row[piece.groups])
        return total

    def take(self, groups: Array) -> Family:
        """The family of these ascending groups."""
        pieces = []
        for piece in self.pieces:
            places, inside = piece.within(groups)
            rows = inside if isinstance(piece.rows, slice) else piece.rows[inside]
            members = slice(None) if len(places) == len(groups) else places
            pieces.append(
                Piece(
                    piece.block, piece.need.take(inside), piece.coefficient[inside], rows, members
                )
            )
        slack = self.slack and replace(
            self.slack,
            grid=self.slack.grid.take(groups),
            lower=self.slack.lower[groups],
            upper=self.slack.upper[groups],
        )
        return replace(
            self,
            slack=slack,
            floor=self.floor[groups],
            pieces=tuple(pieces),
            weight=self.weight[groups],
        )


@dataclass(frozen=True, eq=False)
class Split:
    """A problem as its families and the small rest, from which their slacks are struck out."""

    whole: Problem
    rest: Problem
    families: tuple[Family, ...]

    @property
    def shared(self) -> int:
        """The number of variables that the families' rows have in common."""
        names = {name for f in self.families for piece in f.pieces for name in piece.need.linear}
        return sum(self.rest.variables[name].size for name in names)

    @property
    def summary(self) -> str:
        kept, groups = sum(map(self.band, self.families)), sum(f.size for f in self.families)
        return (
            f"solve on the {kept:,} or so of {groups:,} rows that are nearest to mattering, "
            "fold the others into one, and check them all"
        )

    def band(self, family: Family) -> int:
        """How many groups to keep at first: several times as many as can lie on the margin."""
        return int(max(150, 14 * self.shared, math.sqrt(family.size * self.shared) / 2.2))

    def sample(self, counts: Iterable[int]) -> Split:
        """On so many random groups of each family, which stand for those that are left out."""
        random, families = np.random.default_rng(0), []
        for family, wanted in zip(self.families, counts, strict=True):
            count = min(wanted, family.size)
            part = family.take(np.sort(random.choice(family.size, count, False, shuffle=False)))
            families.append(replace(part, weight=part.weight * (family.size / count)))
        return replace(self, families=tuple(families))


def split(problem: Problem) -> Split | None:
    """None unless most of the problem is in families, and few variables are left over."""
    long = [rows for rows in problem.rows.values() if rows.size >= LEAST_ROWS // 4]
    if sum(rows.size for rows in long) < LEAST_ROWS:
        return None
    rest, families = problem, []
    for block in problem.variables.values():
        if block.size >= LEAST_ROWS and (found := _with_slack(rest, block)):
            rest = found[0]
            families.append(found[1])
    for rows in list(rest.rows.values()):
        if (
            rows.size >= LEAST_ROWS // 2
            and rows.relation == ">="
            and not any(rows.name in (f.couplings or ()) for f in families)
        ):
            ones = np.ones(rows.size)
            piece = Piece(rows.name, -rows.body, ones, slice(None), slice(None))
            families.append(Family(None, np.zeros(rows.size), (piece,), ones))
            rest = rest.without([rows.name])
    found_ = Split(problem, rest, tuple(families))
    tangled = any(p.need.names - rest.variables.keys() for f in families for p in f.pieces)
    if not families or tangled or not 0 < rest.width <= MAX_SHARED or rest.height > 4 * MAX_SHARED:
        return None
    worthwhile = sum(f.size for f in families) >= 4 * sum(map(found_.band, families))
    return found_ if worthwhile else None


def _with_slack(problem: Problem, slack: Variables) -> tuple[Problem, Family] | None:
    """The slack's family and the problem without it, if it is a slack."""
    name = slack.name
    if any(name in c.head.names | c.tail.names for c in problem.cones.values()):
        return None
    pieces: list[Piece] = []
    columns: dict[str, Array] = {}
    for rows in (rows for rows in problem.rows.values() if name in rows.body.linear):
        if rows.size <= 8:
            columns[rows.name] = rows.body.linear[name].dense()
        elif (found := _pieces(rows, name)) is not None:
            pieces += found
        else:
            return None
    costs = _costs(problem.objective, slack)
    if costs is None or not 0 < len(pieces) <= MAX_PIECES:
        return None
    objective, slope, curvature = costs
    rest = replace(problem.without([name, *(piece.block for piece in pieces)]), objective=objective)
    if curvature.any():
        if columns or slope.any() or np.any(curvature <= 0) or np.any(slack.lower > 0):
            return None
        return rest, Family(slack, np.zeros(slack.size), tuple(pieces), curvature, squared=True)
    # More slack must never help, and every use must weigh the slacks in the same proportions.
    uses = np.vstack([slope, *(-block for block in columns.values())])
    first = uses[np.argmax(uses.any(axis=1))]
    weight = np.abs(first)
    shares = uses @ weight / (weight @ weight) if weight.any() else np.zeros(len(uses))
    if (
        not weight.any()
        or np.abs(uses - np.outer(shares, weight)).max() > 1e-12 * np.abs(uses).max()
    ):
        return None
    parts = np.split(-shares[1:], np.cumsum([len(block) for block in columns.values()])[:-1])
    couplings = dict(zip(columns, parts, strict=False))
    if shares[0] < 0 or any(
        problem.rows[n].relation == ">=" and np.any(c > 0) for n, c in couplings.items()
    ):
        return None
    rest = rest.including(
        *(replace(problem.rows[n], body=problem.rows[n].body.without(name)) for n in columns)
    )
    return rest, Family(
        slack, slack.lower, tuple(pieces), weight, False, float(shares[0]), couplings
    )


def _costs(
    objective: Expression | None, slack: Variables
) -> tuple[Expression | None, Array, Array] | None:
    """The objective without the slack, and the slack's own slope and curvature."""
    name, zeros = slack.name, np.zeros(slack.size)
    if objective is None:
        return None, zeros, zeros
    products = tuple(p for p in objective.products if name in p.left.names | p.right.names)
    if any(p.left.names | p.right.names != {name} for p in products):
        return None
    linear = {name: objective.linear[name]} if name in objective.linear else {}
    own = expand(Expression(np.zeros(1), linear, products), {name: slice(0, slack.size)})
    if len(own.hessian.columns):
        return None
    return objective.without(name) + own.constant, own.linear, own.hessian.diagonal


def _pieces(rows: Rows, name: str) -> list[Piece] | None:
    """The block as pieces, if each row is an inequality that one slack helps."""
    block, others = rows.body.linear[name], rows.body.without(name)
    if rows.relation != ">=":
        return None
    if (slopes := block.as_diagonal()) is not None:
        if not np.all(slopes > 0):
            return None
        return [Piece(rows.name, others.scaled(-1 / slopes), slopes, slice(None), slice(None))]
    if np.any(block.row_counts() != 1):
        return None
    entries = block.sparse().copy()
    entries.eliminate_zeros()
    order = np.argsort(entries.indices, kind="stable")
    groups = entries.indices[order]
    rank = np.arange(len(groups)) - np.searchsorted(groups, groups)
    if np.any(entries.data < 0) or rank.max() >= MAX_PIECES:
        return None
    pieces = []
    for place in range(rank.max() + 1):
        picked, members = order[rank == place], groups[rank == place]
        need = others.take(picked).scaled(-1 / entries.data[picked])
        whole = len(members) == block.shape[1]
        pieces.append(
            Piece(rows.name, need, entries.data[picked], picked, slice(None) if whole else members)
        )
    return pieces


def leads(needs: Array) -> Array:
    """By how much each group's top piece leads its second."""
    if len(needs) == 2:
        return np.abs(needs[0] - needs[1])
    first, second = needs[0], np.full(needs.shape[1], -np.inf)
    for row in needs[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    return first - second


def nearest(distances: Array, count: int) -> Array:
    """The places of the smallest, ascending."""
    if count >= len(distances):
        return np.arange(len(distances))
    return np.sort(np.argpartition(distances, count)[:count])
