"""Building a model's Lagrangian: a multiplier for each constraint, piece and bound."""

from __future__ import annotations

import math

from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.duality import margins, terms, trees
from svmdsl.duality.conjugates import replace_pieces
from svmdsl.duality.expansion import Expander
from svmdsl.duality.lagrangian import Lagrangian, Variable
from svmdsl.duality.names import Names
from svmdsl.duality.pieces import refusal
from svmdsl.duality.signs import Signs
from svmdsl.duality.terms import Entry, minus, scaled, single
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.applications import application
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.walk import literal


def lagrangian(program: Program, greek: bool = False) -> Lagrangian:
    """With `greek`, the multipliers are Greek letters."""
    _require_continuous(program)
    program, premises = margins.made_convex(program)
    objective, signs = program.objective, Signs(program)
    assert objective is not None
    sense = 1 if objective.sense == "minimize" else -1
    names, expander = Names(program, greek), Expander(program, signs)
    found = Lagrangian(program, names, signs, expander, sense, premises=premises)
    for var in program.all(t.Var):
        found.variables[var.name] = _variable(expander, var)
    _add_objective(found, objective.value)
    for place, constraint in enumerate(program.all(t.Constraint), 1):
        _add_constraint(found, constraint, place)
    replace_pieces(found)
    for variable in found.variables.values():
        _add_bounds(found, variable)
    return found


def _require_continuous(program: Program) -> None:
    for then in program.all(t.Then):
        fix = "put one problem in a file of its own, with what it needs from the others as data"
        raise refusal("the model has several problems", then.span, fix)
    for var in program.all(t.Var):
        if var.domain and (var.domain.integer or var.domain.members):
            fix = "for the dual of its relaxation, give it an interval such as in [0, 1]"
            raise refusal(f"`{var.name}` is not continuous", var.domain.span, fix)
    if program.objective is None:
        first = next(iter(program.all(t.Constraint)), program.statements[-1])
        fix = "add `minimize 0`, and use >= or <= in every inequality"
        raise refusal("the model has no objective", first.span, fix)


def _variable(expander: Expander, var: t.Var) -> Variable:
    at, domain = tuple(map(trees.fresh, var.axes)), var.domain or t.Domain()
    found = Variable(Entry(var.name, at, var.axes, "primal"), psd=domain.psd)
    if var.condition:
        indices = dict(zip((loop.symbol for loop in var.loops), at, strict=True))
        found.guards = (expander.inlined(var.condition, indices),)
    ends = ((1, domain.lower, domain.lower_strict), (-1, domain.upper, domain.upper_strict))
    for side, end, strict in ends:
        if end is None or literal(end) == -side * math.inf:
            continue
        if strict:
            raise refusal("this bound is strict", domain.span, "write >= or <=")
        found.bounds[side] = terms.collected(expander.expand(expander.inlined(end, {}), at))
    return found


def _add_objective(found: Lagrangian, written: t.Expr) -> None:
    value = found.expander.inlined(written, {})
    outer = application(value)
    if outer and (outer.is_norm or outer.root_of == "argument") and found.sense == 1:
        found.norm = written
        square = t.Binary("^", value, trees.number(2), span=value.span)
        value = trees.join("/", square, trees.number(2))
    found.add(scaled(terms.collected(found.expander.expand(value)), found.sense))


def _add_constraint(found: Lagrangian, written: t.Constraint, place: int) -> None:
    if {"<", ">"} & set(written.operators):
        raise refusal("this inequality is strict", written.span, "write >= or <=")
    expander = found.expander
    constraint = expander.inlined(written, {})
    loops = expander.entered(constraint.loops)
    constraint = trees.substituted(constraint, loops)
    guards = (constraint.condition,) if constraint.condition else ()
    for link, operator in enumerate(constraint.operators):
        sides = constraint.sides[link : link + 2]
        axes = max((side.axes for side in sides), key=lambda axes: (len(axes), _named(axes)))
        inner = expander.across(axes, written.span)
        left, right = (expander.expand(side, inner, guards) for side in sides)
        sign = {">=": 1, "<=": -1, "==": found.sense}[operator]
        wanted, purpose = written.name or f"u{place}", written.name or f"constraint {place}"
        if len(constraint.operators) == 2 and "==" not in constraint.operators:
            end = "lower" if (link == 0) == (operator == "<=") else "upper"
            wanted, purpose = f"{wanted}_{end}", f"the {end} end of {purpose}"
        elif len(constraint.operators) > 1:
            wanted, purpose = f"{wanted}_{link + 1}", f"link {link + 1} of {purpose}"
        name = found.names.multiplier(wanted, own=written.name)
        found.duals[written.name or ""] = sign * found.sense, name
        body, shown = scaled(minus(left, right), sign), None
        if expander.pieces.left_out(body) != body:
            shown = single(trees.join("-", *(entry_of(side, inner) for side in sides[::sign])))
        new = found.multiplier(name, purpose, (*loops.values(), *inner), operator != "==", guards)
        found.add_row(new, body, guards, shown)


def _named(axes: tuple[t.Axis, ...]) -> int:
    return sum(isinstance(axis, str) for axis in axes)


def _add_bounds(found: Lagrangian, variable: Variable) -> None:
    """A variable that is not squared keeps one bound, which needs no multiplier in the dual."""
    name, bounds = variable.entry.name, variable.bounds
    from_zero = variable.square and bounds == {1: ()}
    if from_zero and found.signs.of(scaled(found.slope(variable), -1)) <= NOT_NEGATIVE:
        bounds.clear()  # Its best value is never below 0 anyway.
    for side in list(bounds)[0 if variable.square or variable.psd else 1 :]:
        title, purpose = bound_names(name, side)
        own = found.names.multiplier(title)
        new = found.multiplier(own, purpose, variable.at, True, variable.guards)
        body = scaled(minus(single(variable.entry), bounds.pop(side)), side)
        found.add_row(new, body, variable.guards)
    if variable.psd:
        own = found.names.multiplier(f"{name}_psd")
        new = found.multiplier(own, f"{name} being semidefinite", variable.at, False)
        new.psd = True
        found.add_row(new, single(variable.entry), ())


def bound_names(variable: str, side: int) -> tuple[str, str]:
    """The name and the purpose of a bound's multiplier."""
    end = "lower" if side == 1 else "upper"
    return f"{variable}_{end}", f"the {end} bound on {variable}"
