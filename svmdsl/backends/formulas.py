"""Smooth cones as Pyomo formulas, such as `u >= log(1 + exp(e))`, for nonlinear solvers and export.

Where a formula has a domain, a variable with a bound at 0 stands in for the argument, since an
interior-point solver keeps to bounds at every step, and to rows only in the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from pyomo.core import exp, log

from svmdsl.problem import Array, Cones, Point
from svmdsl.problem.cones import EXPONENTIAL, LOG_SUM_EXP, SOFTPLUS, PNorm, Power


class Domains(Protocol):
    """Each takes and gives a number or a Pyomo expression."""

    def positive(self, entry: Any) -> Any: ...

    def above_size(self, entry: Any) -> Any:
        """Something that is held at or above the absolute value."""


def formula(cones: Cones, domains: Domains) -> Callable[[Any, Sequence[Any]], Any]:
    """From a cone's head and tail, what must not be negative."""
    kind = cones.kind

    def p_norm(head: Any, tail: Sequence[Any]) -> Any:
        assert isinstance(kind, PNorm)
        return head - sum(domains.above_size(x) ** kind.p for x in tail) ** (1 / kind.p)

    def perspective(head: Any, tail: Sequence[Any]) -> Any:
        x, y = tail[0], domains.positive(tail[-1])
        if kind is SOFTPLUS:
            return head - y * log(1 + exp(x / y))
        if kind is LOG_SUM_EXP:
            return head - y * log(sum(exp(each / y) for each in tail[:-1]))
        if kind is EXPONENTIAL and not _is_inverse(cones):
            return head - y * exp(x / y)
        if kind is EXPONENTIAL:
            t = domains.positive(head)
            return (-y * log(y / t) if isinstance(t, float) else y * log(t / y)) - x
        assert isinstance(kind, Power)
        if _is_inverse(cones):
            root = domains.positive(head) ** (1 / kind.p) * y ** (1 - 1 / kind.p)
            return root - domains.above_size(x)
        size = x if kind.p % 2 == 0 else domains.above_size(x)
        return head - size**kind.p * y ** (1 - kind.p)

    return perspective if kind.has_unit else p_norm


def cone_duals(cones: Cones, x: Point, prices: Array) -> Array:
    """The cones' multipliers, from those of their formulas."""
    normals = cones.kind.tangents(cones.value(x), cones.owners, 0.0)[:, : cones.size]
    if _is_inverse(cones):
        slopes = np.abs(normals @ np.ones(cones.size))[cones.size :: 2]
        prices = np.divide(prices, slopes, out=np.zeros(cones.size), where=slopes > 0)
    return normals @ prices


def _is_inverse(cones: Cones) -> bool:
    """Whether the function's value is in the tail, as with a logarithm or a root."""
    invertible = cones.kind is EXPONENTIAL or isinstance(cones.kind, Power)
    return invertible and cones.defines in cones.tail.names - cones.head.names
