"""The widest margin along a unit normal, as a convex model that has a dual.

The model is divided through by its margin if it can be. Otherwise the sphere becomes a ball.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from svmdsl.duality.names import Names
from svmdsl.duality.refusals import refusal
from svmdsl.language import Program, parse, unparse
from svmdsl.language import tree as t
from svmdsl.language.walk import mapped, walk
from svmdsl.normal import trees
from svmdsl.normal.margins import Divided, divided_by_margin, spheres
from svmdsl.wording import listing


def made_convex(program: Program) -> tuple[Program, list[str]]:
    """The model to take the dual of, and what to say of the change."""
    strict = [var for var in program.all(t.Var) if var.domain and var.domain.lower_strict]
    if divided := divided_by_margin(program):
        held = program.constraints.get(divided.sphere.name or "")
        if strict or held is None or held.operators == ("==",):
            return _renamed(program, divided)
    changes: dict[int, t.Statement] = {}
    notes, found = [], list(spheres(program))
    for sphere in found:
        if (row := program.constraints[sphere.name or ""]).operators == ("==",):
            operator = "<=" if row.sides[1] is sphere.size else ">="
            changes[id(row)] = replace(row, operators=(operator,))
            text, bound = unparse(sphere.length), unparse(sphere.size)
            notes.append(
                f"{text} == {bound} is not convex, so it was relaxed to {text} <= {bound} first."
                f" Where {text} then comes out below {bound}, the optimal value is only a bound on"
                " the model's, and the solution is not the model's."
            )
    for margin in strict if found else ():
        if margin.domain and program.all(t.Objective)[0].sense == "maximize":
            changes[id(margin)] = replace(margin, domain=replace(margin.domain, lower_strict=False))
            notes.append(f"If {margin.name} comes out at its lower bound, the model is infeasible.")
    statements = tuple(changes.get(id(each), each) for each in program.statements)
    return replace(program, statements=statements), notes


def _renamed(program: Program, divided: Divided) -> tuple[Program, list[str]]:
    """The divided model with new names for the variables that scale, and lets for the old ones."""
    names, after, sphere = Names(program), divided.program, divided.sphere
    margin = divided.margin or names.new("M")
    for node in walk(*program.statements):
        if isinstance(node, t.Dual):
            fix = "read it from the model itself"
            raise refusal(f"dividing by {margin} changes this multiplier", node.span, fix)
    new = {name: names.new(name) for name, power in divided.variables.items() if power}

    def renamed(node: Any) -> Any:
        is_var = isinstance(node, t.Var) or isinstance(node, t.Name) and node.symbol.kind == "var"
        if is_var:
            return replace(node, name=new.get(node.name, node.name))
        if isinstance(node, t.Constraint) and " " in (node.name or ""):
            node = replace(node, name=names.new("margin") if node.name == divided.gain else None)
        return mapped(node, renamed)

    length = renamed(sphere.length)
    ratio = trees.join("/", sphere.size, length)
    width = ratio if sphere.power == 1 else trees.call("sqrt", ratio)
    inputs = t.Data | t.Param | t.Let | t.Function | t.Kernel
    rest = [each for each in program.statements if isinstance(each, inputs | t.Decision | t.Score)]
    known = [e for e in rest if isinstance(e, inputs) and program.symbols[e.name].is_known]
    statements = (
        *known,
        *map(renamed, after.all(t.Var)),
        t.Objective("minimize", length),
        *map(renamed, after.all(t.Constraint)),
        t.Let(margin, width),
        *(t.Let(old, trees.join("*", t.Name(margin), t.Name(own))) for old, own in new.items()),
        *(each for each in rest if each not in known),
    )
    text = unparse(replace(program, description="", statements=statements))
    goal, held = (
        unparse(program.all(t.Objective)[0].value),
        program.constraints.get(sphere.name or ""),
    )
    goal += f" with {unparse(replace(held, name=None))}" if held else ""
    note = (
        f"The model was divided through by {margin} first:"
        f" {listing([f'{own} is {old} / {margin}' for old, own in new.items()])}. In place of"
        f" maximising {goal}, it minimises {unparse(length)}, and {margin} is {unparse(width)}."
    )
    return parse(text, f"{program.source.name}, divided by {margin}"), [note]
