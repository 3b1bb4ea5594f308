"""The widest margin M along a unit normal, as a convex model that has a dual.

If every other row is the same at any scale of M and of some variables, those are divided by M, and
the normal's length is minimised in place of being fixed. Otherwise the sphere becomes a ball.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any

from svmdsl.duality import trees
from svmdsl.duality.names import Names
from svmdsl.duality.pieces import refusal
from svmdsl.language import Program, parse, unparse
from svmdsl.language import tree as t
from svmdsl.language.compositions import opened
from svmdsl.language.feature_space import summed_product
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, mapped, walk
from svmdsl.wording import listing

MOST_OPEN = 10
"""Which variables scale with M is found by trying them all, for at most this many."""
_Sphere = tuple[t.Constraint, t.Expr, t.Expr]
"""The constraint, the length that it holds, and what it holds that to."""


def made_convex(program: Program) -> tuple[Program, list[str]]:
    """The model to take the dual of, and what to say of the change."""
    assert program.objective is not None
    goal = program.objective.value
    name = goal.name if isinstance(goal, t.Name) and program.objective.sense == "maximize" else None
    margin = next((var for var in program.all(t.Var) if var.name == name), None)
    is_strict = bool(margin and margin.domain and margin.domain.lower_strict)
    spheres = [found for each in program.all(t.Constraint) if (found := _sphere(each))]
    for sphere in spheres:
        is_convex = sphere[0].operators != ("==",) and not is_strict
        if margin and not is_convex and (scaled := _scaling(program, margin, sphere)):
            return _divided(program, margin.name, sphere, scaled)
    changes: dict[int, t.Statement] = {}
    notes = []
    for row, length, size in spheres:
        if row.operators == ("==",):
            changes[id(row)] = replace(row, operators=("<=" if row.sides[1] is size else ">=",))
            text, bound = unparse(length), unparse(size)
            notes.append(
                f"{text} == {bound} is not convex, so it was relaxed to {text} <= {bound} first."
                f" Where {text} then comes out below {bound}, the optimal value is only a bound on"
                " the model's, and the solution is not the model's."
            )
    if margin and margin.domain and is_strict and spheres:
        changes[id(margin)] = replace(margin, domain=replace(margin.domain, lower_strict=False))
        notes.append(f"If {margin.name} comes out at its lower bound, the model is infeasible.")
    statements = tuple(changes.get(id(each), each) for each in program.statements)
    return replace(program, statements=statements), notes


def _sphere(row: t.Constraint) -> _Sphere | None:
    if len(row.sides) != 2 or row.loops or row.condition:
        return None
    for (side, size), below in ((row.sides, "<="), (row.sides[::-1], ">=")):
        length = _written_out(side)
        is_held = row.operators[0] in ("==", below) and is_known(size) and not size.axes
        if is_held and _is_length(length) and not is_known(length):
            return row, length, size
    return None


def _is_length(node: t.Expr) -> bool:
    """A norm, or the square of one."""
    match node:
        case t.Call("norm"):
            return True
        case t.Binary("^", t.Call("norm"), power) | t.Call("sum", (t.Binary("^", _, power),)):
            return literal(power) == 2
        case t.Binary("@", left, right):
            return left == right and not node.axes
    return bool((pair := summed_product(node)) and pair[0] == pair[1])


def _written_out(node: Any) -> Any:
    """With no let or function that hides an unknown."""
    if isinstance(node, t.Name | t.Apply) and not is_known(node):
        node = opened(node)
    return mapped(node, _written_out)


def _scaling(program: Program, margin: t.Var, sphere: _Sphere) -> set[str] | None:
    """The variables that scale with the margin, if the rows allow any."""
    row, length, _ = sphere
    normal = {e.name for e in walk(length) if isinstance(e, t.Name) and e.symbol.kind == "var"}
    free = {var.name for var in program.all(t.Var) if _can_scale(var.domain or t.Domain())}
    fixed, others = normal | {margin.name}, sorted(free - normal - {margin.name})
    if margin.name in normal or not fixed <= free or len(others) > MOST_OPEN:
        return None
    if margin.domain and literal(margin.domain.upper) == 0:
        return None
    rows = [_written_out(each) for each in program.all(t.Constraint) if each is not row]
    for choice in itertools.product((True, False), repeat=len(others)):
        scaled = fixed | set(itertools.compress(others, choice))
        degrees = (_common(each.sides, scaled) for each in rows)
        if _degree(length, scaled) in (1, 2) and not any(map(math.isnan, degrees)):
            return scaled
    return None


def _can_scale(domain: t.Domain) -> bool:
    ends = (end for end in (domain.lower, domain.upper) if end)
    return all(literal(end) in (0, math.inf, -math.inf) for end in ends)


def _common(nodes: Iterable[t.Expr], scaled: Container[str]) -> float:
    degrees = {_degree(each, scaled) for each in nodes if literal(each) != 0} or {0}
    return degrees.pop() if len(degrees) == 1 else math.nan


def _degree(node: t.Expr, scaled: Container[str]) -> float:
    """The power of s by which it grows when these variables grow by s > 0, or nan."""
    names = (e for e in walk(node) if isinstance(e, t.Name) and e.symbol.kind == "var")
    if not any(each.name in scaled for each in names):
        return 0
    match node:
        case t.Name():
            return 1
        case t.Negate(inner) | t.Transpose(inner) | t.Index(inner) | t.Comprehension(inner):
            return _degree(inner, scaled)
        case t.Reduce(_, inner) | t.Call("norm", (inner, *_)):
            return _degree(inner, scaled)
        case t.Binary("*" | "@" | "/" as operator, left, right):
            return _degree(left, scaled) + (-1 if operator == "/" else 1) * _degree(right, scaled)
        case t.Binary("^", base, power):
            return _degree(base, scaled) * (literal(power) or math.nan)
        case t.Conditional(left, test, right) if is_known(test):
            return _common((left, right), scaled)
        case t.Binary(_, left, right):
            return _common((left, right), scaled)
        case t.Call("sum" | "mean" | "min" | "max" | "abs", parts) | t.ListOf(parts):
            return _common(parts, scaled)
    return math.nan


def _divided(
    program: Program, margin: str, sphere: _Sphere, scaled: set[str]
) -> tuple[Program, list[str]]:
    row, length, size = sphere
    for node in walk(*program.statements):
        if isinstance(node, t.Dual):
            fix = "read it from the model itself"
            raise refusal(f"dividing by {margin} changes this multiplier", node.span, fix)
    names, variables = Names(program), [e for e in program.all(t.Var) if e.name != margin]
    new = {var.name: names.new(var.name) for var in variables if var.name in scaled}

    def divided(node: Any) -> Any:
        if isinstance(node, t.Name) and node.symbol.kind == "var" and node.name in scaled:
            return trees.number(1) if node.name == margin else t.Name(new[node.name])
        return mapped(node, divided)

    ratio = trees.join("/", size, divided(length))
    width = ratio if _degree(length, scaled) == 1 else trees.call("sqrt", ratio)
    inputs = t.Data | t.Param | t.Let | t.Function | t.Kernel
    rest = [each for each in program.statements if isinstance(each, inputs | t.Decision | t.Score)]
    known = [e for e in rest if isinstance(e, inputs) and program.symbols[e.name].is_known]
    rows = (each for each in program.all(t.Constraint) if each is not row)
    statements = (
        *known,
        *(replace(var, name=new.get(var.name, var.name)) for var in variables),
        t.Objective("minimize", divided(length)),
        *(divided(_written_out(each)) for each in rows),
        t.Let(margin, width),
        *(t.Let(old, trees.join("*", t.Name(margin), t.Name(own))) for old, own in new.items()),
        *(each for each in rest if each not in known),
    )
    text = unparse(replace(program, description="", statements=statements))
    note = (
        f"The model was divided through by {margin} first:"
        f" {listing([f'{own} is {old} / {margin}' for old, own in new.items()])}. In place of"
        f" maximising {margin} with {unparse(replace(row, name=None))}, it minimises"
        f" {unparse(divided(length))}, and {margin} is {unparse(width)}."
    )
    return parse(text, f"{program.source.name}, divided by {margin}"), [note]
