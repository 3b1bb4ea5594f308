"""What a solve in coefficients says of the vectors that they stand for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.kernels import squared_norm
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.results.decisions import Formula
from svmdsl.results.values import plain

NEGLIGIBLE = 1e-8
"""A weight that is this share of the largest is 0."""


def as_written(named: Mapping[str, Any], program: Program) -> dict[str, Any]:
    """Without the names that the form in coefficients adds."""
    added = program.symbols.keys() - (program.written or program).symbols.keys()
    return {name: value for name, value in named.items() if name not in added}


def norms(values: Mapping[str, Any]) -> dict[str, Any]:
    squares = {name: values.get(squared_norm(name)) for name in values}
    return {name: plain(np.sqrt(each)) for name, each in squares.items() if each is not None}


def without_idle_points(decision: Formula, probes: Any) -> Formula:
    """The decision with only the mapped points that have a weight in it."""
    program = decision.inputs.program
    for kernel in program.written.all(tree.Kernel) if program.written else ():
        arrays = [v for n, v in decision.values.items() if kernel.name in program.shapes[n]]
        if arrays and len(places := np.flatnonzero(sum(map(_has_weight, arrays)))):
            is_exact = _is_exact(decision, kernel.name, arrays, places)
            decision = decision.on_rows(kernel.name, places, None if is_exact else probes)
    return decision


def _is_exact(decision: Formula, axis: str, weights: list[Array], kept: Array) -> bool:
    """Whether the others have no weight at all, and the decision takes no point by its position."""
    program = decision.inputs.program
    assert program.decision is not None
    names = uses(program, program.decision, given=decision.values) & program.shapes.keys()
    if any(program.shapes[name].count(axis) > 1 for name in names):
        return False
    return all(np.count_nonzero(each) == np.count_nonzero(each[..., kept]) for each in weights)


def _has_weight(weights: Array) -> Array:
    sizes = np.abs(weights).reshape(-1, weights.shape[-1]).max(axis=0)
    return sizes > NEGLIGIBLE * sizes.max()
