"""The array form of an optimisation problem: named blocks of variables, rows and cones."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.errors import Span
from svmdsl.problem.cones import SECOND_ORDER, SEMIDEFINITE, Cone
from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array, Gram
from svmdsl.problem.quadratic import layout

DENSE_ENTRIES = 1_000_000
"""A result with no more entries than this is a plain array, however few of them are in use."""

CANCELLED = 1e-9
"""A 0-norm counts a sum as 0 if it is no more than this share of the size of its terms."""


def is_mostly_empty(shape: tuple[int, ...], filled: int) -> bool:
    """Return whether a result of this shape, with so many entries in use, should be a sparse
    array."""
    return len(shape) > 1 and math.prod(shape) > max(DENSE_ENTRIES, 10 * filled)


@dataclass(frozen=True, eq=False)
class Grid:
    """The places of a block's entries on the user's axes."""

    shape: tuple[int, ...]
    axes: tuple[str | None, ...]
    """The name of each axis that has one."""
    starts: tuple[int, ...]
    """The user's first index on each axis: 1, or a range's first value."""
    kept: Array | None = None
    """The flat position of each entry, where a filter left some out."""

    @staticmethod
    def plain(*shape: int) -> Grid:
        """Return a grid of this shape whose axes have no names."""
        return Grid(shape, (None,) * len(shape), (1,) * len(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.kept is None else len(self.kept)

    @property
    def positions(self) -> Array:
        """The flat position of each entry in an array of the whole shape."""
        return np.arange(self.size) if self.kept is None else self.kept

    def take(self, entries: Array) -> Grid:
        """Return the grid of just these entries."""
        return replace(self, kept=entries if self.kept is None else self.kept[entries])

    def indices(self) -> Array:
        """Return the user's indices, with a row for each entry and a column for each axis."""
        if not self.shape:
            return np.zeros((self.size, 0), dtype=int)
        return np.stack(np.unravel_index(self.positions, self.shape), axis=1) + self.starts

    def along(self, axis: str | None) -> Array | None:
        """Return each entry's position, from 0, on the first axis of this name. Return None if
        there is no such axis."""
        if axis is None or axis not in self.axes:
            return None
        place = self.axes.index(axis)
        return self.positions // math.prod(self.shape[place + 1 :]) % self.shape[place]

    def spread(self, values: Array) -> Any:
        """Return the values in the user's shape, with 0 where the filter left an entry out. A large
        array that is nearly all such entries is sparse."""
        if self.kept is None:
            return values.reshape(self.shape)
        if is_mostly_empty(self.shape, self.size):
            places = np.unravel_index(self.kept, self.shape)
            entries = sparse.coo_array((values, places), self.shape)
            return entries.tocsr() if entries.ndim == 2 else entries
        whole = np.zeros(math.prod(self.shape))
        whole[self.kept] = values
        return whole.reshape(self.shape)


Numbers: TypeAlias = Sequence[tuple[Array, Array]]


class Convex(Protocol):
    """The methods of an atom that a problem needs, which `atoms.Atom` describes. Each part is the
    value of an argument, with the entry of the result that each of its rows belongs to."""

    @property
    def domain(self) -> str | None: ...

    @property
    def jumps_at_zero(self) -> bool: ...

    @property
    def value_sign(self) -> str: ...

    def helper_value(self, parts: Numbers, size: int) -> Array: ...

    def helper_range(self, lows: Numbers, highs: Numbers, size: int) -> tuple[Array, Array]: ...

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]: ...


@dataclass(frozen=True, eq=False)
class Definition:
    """The convex function that a helper variable u stands for. The problem only holds u at or above
    it.

    A part is an argument, with the entry of u that each of its rows belongs to.
    """

    atom: Convex
    parts: tuple[tuple[Expression, Array], ...]

    def value(self, x: Point, size: int) -> Array:
        """Return the function's exact value at x."""
        numbers = [(part.value(x), owners) for part, owners in self.parts]
        if self.atom.domain:  # which rounding may have crossed
            first = 0 if self.atom.domain == "implied" else -1
            numbers[first:] = [(np.maximum(e, 0.0) + 0.0, owners) for e, owners in numbers[first:]]
        with np.errstate(divide="ignore", over="ignore"):
            return self.atom.helper_value(numbers, size)


@dataclass(frozen=True)
class Outer:
    """A monotone function that was taken off the objective: `scale · f(sign · cost) + offset`,
    where f is an atom's helper, and is strictly monotone between the `ends` of its argument."""

    atom: Convex
    scale: float
    offset: float
    sign: float
    ends: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Variables:
    """A named block of unknowns, with their bounds and their place in the model."""

    name: str
    grid: Grid
    lower: Array
    upper: Array
    integer: bool = False
    span: Span | None = None
    helper: bool = False
    """Whether the compiler or a rewrite brought the block in, and not the user."""
    definition: Definition | None = None
    orthonormal: bool = False
    """Whether the entries are coordinates in an orthonormal basis, and so all have one unit."""

    @staticmethod
    def added(name: str, size: int, lower: float = -np.inf, upper: float = np.inf) -> Variables:
        """Return a block of helper variables, all with the same bounds."""
        grid = Grid.plain(size) if size != 1 else Grid.plain()
        return Variables(name, grid, np.full(size, lower), np.full(size, upper), helper=True)

    @property
    def size(self) -> int:
        return self.grid.size

    @property
    def has_bounds(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @property
    def expression(self) -> Expression:
        return Expression.of(self.name, self.size)


@dataclass(frozen=True, eq=False)
class Rows:
    """A named block of constraints: `body >= 0`, `body > 0` or `body == 0`."""

    name: str
    body: Expression
    relation: Literal[">=", ">", "=="]
    grid: Grid
    span: Span | None = None
    constraint: str | None = None
    """The user's constraint that these rows come from, if they do."""
    flipped: bool = False
    """Whether the user wrote `<=` or `<`, so that the body is the right side less the left."""
    defines: str | None = None
    """The helper variable that these rows hold above its function, if they do."""

    @property
    def size(self) -> int:
        return self.body.size


@dataclass(frozen=True, eq=False)
class Cones:
    """A named block of conic constraints. For each i, the affine `head[i]` and `tail[owners == i]`
    lie in a cone of this kind, which by default means `head >= ‖tail‖`.

    `owners` ascends. With `exact`, the points must lie on the cone's boundary.
    """

    name: str
    head: Expression
    tail: Expression
    owners: Array
    exact: bool = False
    span: Span | None = None
    defines: str | None = None
    kind: Cone = SECOND_ORDER
    constraint: str | None = None
    """The user's constraint, if these are its semidefinite matrices. Then `grid` has the places of
    the matrices' entries, and `flipped` is as in `Rows`."""
    grid: Grid = Grid.plain()
    flipped: bool = False

    @property
    def size(self) -> int:
        return self.head.size

    def value(self, x: Point) -> Array:
        """Return the values at x of the heads, followed by those of the tails."""
        return np.append(self.head.value(x), self.tail.value(x))

    def norms(self, x: Point) -> Array:
        """Return the Euclidean norm of each cone's tail at x."""
        return np.sqrt(np.bincount(self.owners, self.tail.value(x) ** 2, self.size))


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `objective` over the variables, subject to the rows and cones.

    A maximised objective is stored negated, with `maximize` set. With no objective, any feasible
    point will do. The three kinds of block share one space of names.
    """

    variables: Mapping[str, Variables]
    rows: Mapping[str, Rows]
    cones: Mapping[str, Cones]
    objective: Expression | None
    maximize: bool = False
    objective_span: Span | None = None
    outer: tuple[Outer, ...] = ()
    """The monotone functions that make the user's objective from this one, outermost first."""

    @property
    def width(self) -> int:
        """The number of unknowns."""
        return sum(block.size for block in self.variables.values())

    @property
    def height(self) -> int:
        """The number of rows, not counting those of cones."""
        return sum(block.size for block in self.rows.values())

    @property
    def coefficients(self) -> int:
        return sum(each.coefficients for each in self.expressions())

    @property
    def grams(self) -> list[Gram]:
        """The Gram matrices of the problem's kernels that are not formed."""
        return list(dict.fromkeys(gram for each in self.expressions() for gram in each.grams))

    @property
    def curved(self) -> set[str]:
        """The blocks of variables that are in a product or a cone."""
        parts = [each.names for body in self.expressions() for each in body.products]
        return set().union(*parts, *(c.head.names | c.tail.names for c in self.cones.values()))

    @property
    def has_integers(self) -> bool:
        return any(block.integer for block in self.variables.values())

    def columns(self, names: Container[str] | None = None) -> dict[str, slice]:
        """Return the place of each block of variables when they are put end to end. With `names`,
        only those blocks are included."""
        blocks = self.variables.items()
        return layout({name: b.size for name, b in blocks if names is None or name in names})

    def expressions(self) -> list[Expression]:
        """Return the objective, the body of each block of rows, and the head and tail of each block
        of cones."""
        found = [block.body for block in self.rows.values()]
        found += [part for block in self.cones.values() for part in (block.head, block.tail)]
        return found if self.objective is None else [self.objective, *found]

    def by_constraint(self, y: Point) -> Iterator[tuple[Rows | Cones, Array]]:
        """Yield each block of rows that has multipliers in y, and each of the user's semidefinite
        constraints, with a multiplier for every place on its grid."""
        yield from ((rows, y[name]) for name, rows in self.rows.items() if name in y)
        for name, cones in self.cones.items():
            if cones.constraint and name in y:
                yield cones, SEMIDEFINITE.matrices(y[name], cones.owners).ravel()

    def fresh(self, stem: str) -> str:
        """Return a name that no block has."""
        while stem in self.variables or stem in self.rows or stem in self.cones:
            stem += "_"
        return stem

    def including(self, *blocks: Variables | Rows | Cones) -> Problem:
        """Return the problem with these blocks added, or put in the place of those with their
        names."""
        return replace(
            self,
            variables={**self.variables, **{b.name: b for b in blocks if isinstance(b, Variables)}},
            rows={**self.rows, **{b.name: b for b in blocks if isinstance(b, Rows)}},
            cones={**self.cones, **{b.name: b for b in blocks if isinstance(b, Cones)}},
        )

    def without(self, names: Iterable[str]) -> Problem:
        """Return the problem without the blocks of these names."""
        gone = set(names)
        return replace(
            self,
            variables={name: b for name, b in self.variables.items() if name not in gone},
            rows={name: b for name, b in self.rows.items() if name not in gone},
            cones={name: b for name, b in self.cones.items() if name not in gone},
        )

    def completed(self, x: Point) -> dict[str, Array]:
        """Return the point with each helper variable set to exactly what it stands for."""
        point = dict(x)
        for name, block in self.variables.items():
            if block.definition is not None:
                point[name] = block.definition.value(point, block.size)
                if block.definition.atom.jumps_at_zero:
                    part = block.definition.parts[0][0]
                    point[name] *= abs(part.value(point)) > CANCELLED * self._terms(part, point)
        return point

    def _terms(self, part: Expression, x: Point) -> Array:
        """Return the size of the terms of each row, with those inside its helpers."""
        sizes = dict(x)
        for name in part.names:
            if definition := self.variables[name].definition:
                inner = (
                    np.bincount(o, self._terms(e, x), len(x[name])) for e, o in definition.parts
                )
                sizes[name] = sum(inner, np.zeros(len(x[name])))
        return part.magnitude(sizes)

    def cost(self, x: Point) -> float:
        """Return the minimised objective at x."""
        return 0.0 if self.objective is None else float(self.objective.value(x)[0])

    def reported(self, cost: float) -> tuple[float, float]:
        """Return the user's objective where the minimised objective equals `cost`, and its
        derivative with respect to `cost`."""
        if self.maximize:
            return -cost, -1.0
        slope = 1.0
        for each in reversed(self.outer):
            parts = [(np.clip([each.sign * cost], *each.ends) + 0.0, np.zeros(1, dtype=int))]
            with np.errstate(all="ignore"):
                slope *= each.scale * each.sign * float(each.atom.derivatives(parts, 1)[0][0])
                cost = each.scale * float(each.atom.helper_value(parts, 1)[0]) + each.offset
        return cost, slope
