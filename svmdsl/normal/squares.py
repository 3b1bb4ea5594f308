"""A variable that appears only as its square is solved for that square.

Before: R appears only as R², as in `minimize R^2` with `norm(X[i] - c)^2 <= R^2`.
After:  R stands for R², between the least and the greatest square that its bounds allow.

The old R is the root of the new. The constraints, and so their duals, are unchanged.
"""

import math
from dataclasses import replace
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.spellings.ratios import written_out
from svmdsl.language.uses import alike
from svmdsl.language.walk import literal, mapped, unindexed, walk
from svmdsl.normal.trees import restated


def in_squares(program: t.Program, stage: int = 0) -> tuple[t.Program, tuple[str, ...]]:
    """Return the model in which each such variable of one problem stands for its square, and the
    names of those variables.

    Lets and the decision are left as they are, so they must be given the roots.
    """
    names = []
    for var in program.stages[stage].variables:
        problem, domain = program.stages[stage], _domain_of_square(var.domain or t.Domain())
        rows = list(problem.constraints.values())
        parts: list[t.Statement] = [*rows, *filter(None, [problem.objective])]
        written = [written_out(each) for each in parts]
        rest = [_unsquared(each, var.name, t.Number(0)) for each in written]
        if domain and _uses(written[: len(rows)], var.name) and not _uses(rest, var.name):
            new = zip(parts, (_unsquared(each, var.name) for each in written), strict=True)
            program = restated(program, [*new, (var, replace(var, domain=domain))])
            names.append(var.name)
    return program, tuple(names)


def _uses(nodes: list[t.Node], name: str) -> bool:
    """Whether the variable of this name appears in any of the nodes."""
    return any(_is_entry(each, name) for each in walk(*nodes))


def _is_entry(node: t.Node, name: str) -> bool:
    """Whether the node is the variable of this name, or an entry of it."""
    node = unindexed(node)
    return isinstance(node, t.Name) and node.name == name and node.symbol.kind == "var"


def _unsquared(node: Any, name: str, stand_in: t.Expr | None = None) -> Any:
    """Replace each square of the variable by the variable itself, or by the stand-in."""
    match node:
        case t.Binary("^", base, power) if literal(power) == 2 and _is_entry(base, name):
            return stand_in or base
        case t.Binary("*", base, other) if _is_entry(base, name) and alike(base, other):
            return stand_in or base
    return mapped(node, lambda child: _unsquared(child, name, stand_in))


def _domain_of_square(domain: t.Domain) -> t.Domain | None:
    """Return the domain of a variable's square, if its bounds are numbers that allow every positive
    root."""
    lower = literal(domain.lower) if domain.lower else -math.inf
    upper = literal(domain.upper) if domain.upper else math.inf
    is_plain = domain == t.Domain(domain.lower, domain.upper)
    if lower is None or upper is None or -lower > upper or not is_plain:
        return None
    return t.Domain(t.Number(max(0.0, lower) ** 2), domain.upper and t.Number(upper**2))
