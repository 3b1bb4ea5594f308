"""Smooth cones as Pyomo formulas, such as `u >= log(1 + exp(e))`, for nonlinear solvers and export.

Where a formula has a domain, a variable with a bound at 0 stands in for the argument, since an
interior-point solver keeps to bounds at every step, and to rows only in the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import ConstraintList, NonNegativeReals, VarList, exp, log

from svmdsl.problem import Array, Cones, Point
from svmdsl.problem.cones import EXPONENTIAL, SOFTPLUS, PNorm, Power


class Formulas:
    """The writer of one block of cones. `add` puts a component in the model, given a suffix for its
    name. Every entry here is a number or a Pyomo expression."""

    def __init__(self, cones: Cones, add: Callable[[str, Any], Any]) -> None:
        self.kind, self.is_inverse, self.add = cones.kind, _is_inverse(cones), add

    def spare(self, head: Any, tail: Sequence[Any]) -> Any:
        """Return the expression in one cone's head and tail that must not be negative."""
        kind = self.kind
        if isinstance(kind, PNorm):
            return head - sum(self.above_size(x) ** kind.p for x in tail) ** (1 / kind.p)
        x, y = tail[0], self.positive(tail[-1])
        if kind is SOFTPLUS:
            return head - y * log(1 + exp(x / y))
        if kind is EXPONENTIAL and not self.is_inverse:
            return head - y * exp(x / y)
        if kind is EXPONENTIAL:
            t = self.positive(head)
            return (-y * log(y / t) if isinstance(t, float) else y * log(t / y)) - x
        assert isinstance(kind, Power)
        if self.is_inverse:
            return self.positive(head) ** (1 / kind.p) * y ** (1 - 1 / kind.p) - self.above_size(x)
        size = x if kind.p % 2 == 0 else self.above_size(x)
        return head - size**kind.p * y ** (1 - kind.p)

    def positive(self, entry: Any) -> Any:
        """Return a number or a variable that equals the entry, and that a solver never makes
        negative."""
        if (entry > 0) if isinstance(entry, float) else _start_above_zero(entry):
            return entry
        copy = self.arguments.add()
        self.ties.add(copy == entry)
        return copy

    def above_size(self, entry: Any) -> Any:
        """Return a number or a variable that is at least the entry's absolute value."""
        if isinstance(entry, float):
            return abs(entry)
        if _start_above_zero(entry):
            return entry
        size = self.arguments.add()
        for side in (entry, -entry):
            self.ties.add(size >= side)
        return size

    @cached_property
    def arguments(self) -> Any:
        return self.add("argument", VarList(domain=NonNegativeReals, initialize=1.0))

    @cached_property
    def ties(self) -> Any:
        return self.add("tie", ConstraintList())


def _start_above_zero(entry: Any) -> bool:
    """Return whether the entry is a variable that cannot be negative, and is not fixed at 0. If so,
    give it a first value above 0, where a root or a logarithm has no derivative."""
    if not entry.is_variable_type() or entry.lb is None or entry.lb < 0 or entry.ub == 0:
        return False
    top = np.inf if entry.ub is None else entry.ub
    entry.set_value(min(entry.lb + 1, (entry.lb + top) / 2), skip_validation=True)
    return True


def cone_duals(cones: Cones, x: Point, prices: Array) -> Array:
    """Return the cones' multipliers, from those of their formulas."""
    normals = cones.kind.tangents(cones.value(x), cones.owners, 0.0)[:, : cones.size]
    if _is_inverse(cones):
        slopes = np.abs(normals @ np.ones(cones.size))[cones.size :: 2]
        prices = np.divide(prices, slopes, out=np.zeros(cones.size), where=slopes > 0)
    return normals @ prices


def _is_inverse(cones: Cones) -> bool:
    """Return whether the function's value is in the tail, as with a logarithm or a root."""
    invertible = cones.kind is EXPONENTIAL or isinstance(cones.kind, Power)
    return invertible and cones.defines in cones.tail.names - cones.head.names
