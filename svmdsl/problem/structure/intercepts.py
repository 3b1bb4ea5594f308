"""Intercepts: continuous variables with no curvature that shift many rows by one amount."""

from __future__ import annotations

from collections.abc import Container, Mapping

import numpy as np

from svmdsl.problem.operators import Operator
from svmdsl.problem.problem import Problem, Variables
from svmdsl.problem.structure.slacks import Slack

MAX_INTERCEPTS = 200
"""In one block, as for one intercept a class."""


def find_curved(problem: Problem) -> frozenset[str]:
    parts = [side for e in problem.expressions() for p in e.products for side in (p.left, p.right)]
    parts += [part for cones in problem.cones.values() for part in (cones.head, cones.tail)]
    return frozenset(name for part in parts for name in part.names)


def find_intercepts(
    problem: Problem, curved: Container[str], slacks: Mapping[str, Slack]
) -> tuple[Variables, ...]:
    found = []
    for name, block in problem.variables.items():
        if block.integer or name in curved or not 0 < block.size <= MAX_INTERCEPTS:
            continue
        if name in slacks and not slacks[name].passes_on:
            continue
        columns = [r.body.linear[name] for r in problem.rows.values() if name in r.body.linear]
        tallest = max(columns, key=lambda column: column.shape[0], default=None)
        if tallest is not None and tallest.shape[0] >= 2 * block.size and _is_level(tallest, block):
            found.append(block)
    return tuple(sorted(found, key=lambda block: block.has_bounds))


def find_cone_intercepts(problem: Problem) -> tuple[Variables, ...]:
    """Those that shift the arguments of a smooth loss, as in `exp(X @ w + b)`."""
    squared = find_curved(problem.without(problem.cones))
    found = {}
    for cones in (cones for cones in problem.cones.values() if cones.kind.has_unit):
        for name, columns in cones.tail.linear.items():
            block = problem.variables[name]
            fits = 0 < block.size <= MAX_INTERCEPTS and cones.size >= 2 * block.size
            if fits and not (block.integer or name in squared) and _is_level(columns, block):
                found[name] = block
    return tuple(found.values())


def _is_level(columns: Operator, block: Variables) -> bool:
    """A scalar, or a block whose entries are all of one size, as no measured feature's are."""
    if not block.grid.shape:
        return True
    if columns.is_dense and block.size > 1:
        return False
    sizes = np.abs(columns.sparse().data)
    return len(sizes) >= 2 * block.size and bool(np.all(sizes == sizes[0]))
