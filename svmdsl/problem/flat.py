"""A problem with linear rows, as flat arrays: the form that numerical code works on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.operators import Array
from svmdsl.problem.problem import Problem
from svmdsl.problem.quadratic import Quadratic, expand, layout


@dataclass(frozen=True, eq=False)
class Flat:
    """Minimise `objective` with `lower <= x <= upper`, subject to `s = matrix @ x + constant` and:

    `s[i] == 0` where `equal`; `s[heads[c]] >= ‖s[tails[owners == c]]‖` for each cone c; and
    `s[i] >= 0` on every other row. Cones come after the rows.
    """

    objective: Quadratic
    matrix: Matrix
    constant: Array
    equal: Array
    lower: Array
    upper: Array
    heads: Array
    tails: Array
    owners: Array
    columns: Mapping[str, slice]
    rows: Mapping[str, slice]

    @property
    def plain(self) -> int:
        """The number of rows that are not part of a cone."""
        return len(self.constant) - len(self.heads) - len(self.tails)

    def slacks(self, x: Array) -> Array:
        return self.matrix.dot(x) + self.constant

    def tail_norms(self, s: Array) -> Array:
        return np.sqrt(np.bincount(self.owners, s[self.tails] ** 2, len(self.heads)))

    def point(self, x: Array) -> dict[str, Array]:
        return {name: x[place] for name, place in self.columns.items()}

    def duals(self, y: Array) -> dict[str, Array]:
        return {name: y[place] for name, place in self.rows.items()}

    def join_point(self, x: Point) -> Array:
        return _joined([x[name] for name in self.columns])

    def join_duals(self, y: Point) -> Array:
        return _joined([y[name] for name in self.rows])


_FLATTENED: WeakKeyDictionary[Problem, Flat] = WeakKeyDictionary()


def flatten(problem: Problem) -> Flat:
    """The flat form, built once for each problem. The rows must be linear."""
    if problem not in _FLATTENED:
        _FLATTENED[problem] = _flatten(problem)
    return _FLATTENED[problem]


def _flatten(problem: Problem) -> Flat:
    blocks, cones = problem.rows.values(), problem.cones.values()
    assert not any(block.body.products for block in blocks)
    columns = layout({name: block.size for name, block in problem.variables.items()})
    rows = layout({b.name: b.size for b in blocks} | {c.name: c.size + c.tail.size for c in cones})
    bodies = [b.body for b in blocks] + [part for c in cones for part in (c.head, c.tail)]
    constant = _joined([body.constant for body in bodies])
    equal = np.zeros(len(constant), dtype=bool)
    for block in blocks:
        equal[rows[block.name]] = block.relation == "=="
    firsts = np.cumsum([0] + [c.size for c in cones])
    return Flat(
        objective=expand(problem.objective or Expression(np.zeros(1)), columns),
        matrix=Matrix.stacking(bodies, columns),
        constant=constant,
        equal=equal,
        lower=_joined([block.lower for block in problem.variables.values()]),
        upper=_joined([block.upper for block in problem.variables.values()]),
        heads=_joined([rows[c.name].start + np.arange(c.size) for c in cones], int),
        tails=_joined([rows[c.name].start + c.size + np.arange(c.tail.size) for c in cones], int),
        owners=_joined([first + c.owners for first, c in zip(firsts, cones, strict=False)], int),
        columns=columns,
        rows=rows,
    )


def _joined(parts: list[Array], dtype: type = float) -> Array:
    return np.concatenate([np.zeros(0, dtype), *parts])
