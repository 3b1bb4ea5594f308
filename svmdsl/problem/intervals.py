"""Interval arithmetic, which bounds expressions by the bounds of their variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Operator
from svmdsl.problem.problem import Variables

Interval: TypeAlias = tuple[Array, Array]

MANY_ROWS = 1000
"""A dense matrix with more rows than this is not searched for a row of zeros."""


class Intervals:
    """Bounds on expressions in these variables. Each helper is taken at the exact value of the
    function that it stands for."""

    def __init__(self, variables: Mapping[str, Variables]) -> None:
        self._variables = variables
        self._found: dict[str, Interval] = {}

    def of(self, expression: Expression) -> Interval:
        """Return a lower and an upper bound on each row."""
        terms = [(matrix, self._block(name)) for name, matrix in expression.linear.items()]
        for each in expression.products:
            left, right = self.of(each.left), self.of(each.right)
            with np.errstate(all="ignore"):
                corners = [np.where((a == 0) | (b == 0), 0, a * b) for a in left for b in right]
            lower = np.clip(0, *left) ** 2 if each.is_squares else np.min(corners, axis=0)
            terms.append((each.weights, (lower, np.max(corners, axis=0))))
        low = sum((least(matrix, *ends) for matrix, ends in terms), expression.constant)
        high = sum((-least(m, -ends[1], -ends[0]) for m, ends in terms), expression.constant)
        return low, high

    def _block(self, name: str) -> Interval:
        """Return the bounds of one block of variables, tightened by its definition if it is a
        helper."""
        if name not in self._found:
            block = self._variables[name]
            lower, upper = block.lower, block.upper
            definition = block.definition
            # A rewrite may have struck out a block that the definition names.
            if definition and all(e.names <= self._variables.keys() for e, _ in definition.parts):
                ends = [(self.of(part), owners) for part, owners in definition.parts]
                lows, highs = ([(pair[side], owners) for pair, owners in ends] for side in (0, 1))
                with np.errstate(all="ignore"):
                    low, high = definition.atom.helper_range(lows, highs, block.size)
                lower, upper = np.fmax(lower, low), np.fmin(upper, high)
            self._found[name] = lower, upper
        return self._found[name]


def least(matrix: Operator, lower: Array, upper: Array) -> Array:
    """Return the least that each row of `matrix @ x` can be, for x between these bounds."""
    total = np.zeros(matrix.shape[0])
    if matrix.is_dense and len(total) > MANY_ROWS and np.all(np.isinf(lower) & np.isinf(upper)):
        return total - np.inf
    for sign, bound in ((1.0, lower), (-1.0, -upper)):
        side = matrix.scaled(sign).mapped(lambda v: np.maximum(v, 0))
        open_ = np.isinf(bound)
        total += side.dot(np.where(open_, 0, bound))
        total[side.dot(open_.astype(float)) > 0] = -np.inf
    return total
