"""Assembling a `Problem` from a program's variables, constraints and objective."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from svmdsl.compiler.arithmetic import EVERYTHING, add
from svmdsl.compiler.evaluator import TOP, Evaluator
from svmdsl.compiler.filters import passing
from svmdsl.compiler.inputs import Inputs, bounds
from svmdsl.compiler.known import located
from svmdsl.compiler.labels import volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.matrices import symmetric
from svmdsl.compiler.operations import rounding
from svmdsl.compiler.rearranging import scattered
from svmdsl.compiler.values import Term, Unknown, Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.language.spellings.ratios import at_unit_norm
from svmdsl.problem import Cones, Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.cones import SEMIDEFINITE
from svmdsl.problem.limits import MAX_LENGTH, reserve
from svmdsl.problem.residue import without_residue

NEAR = 1e-9
"""A bound on an integer that is this near a whole number is taken as that number, so that 0.28 * 25
is not above 7."""

RELATIONS: dict[str, Any] = {"==": "==", ">=": ">=", "<=": ">=", ">": ">", "<": ">"}
"""The relation of a row's body to 0, for each operator that a constraint may have."""


def compile_problem(inputs: Inputs) -> Problem:
    """Compile the problem `inputs.stage` of the program, with these data and parameters."""
    program, evaluator, problem = inputs.program, inputs.evaluator(), Problem({}, {}, {}, None)
    parts = tree.problems(program.statements)
    parts[inputs.stage], unit = at_unit_norm(parts[inputs.stage])
    stage = replace(program, statements=tuple(chain(*parts))).stages[inputs.stage]
    for var in stage.variables:
        with located(var.span):
            problem = problem.including(*_declare(var, evaluator, problem.width))
    height = held = 0
    for name, constraint in stage.constraints.items():
        with located(constraint.span):
            for rows in _constrain(name, constraint, evaluator):
                if rows.name != problem.fresh(rows.name):
                    rows = replace(rows, name=evaluator.helpers.name(name))
                problem = problem.including(rows)
                body = rows.body if isinstance(rows, Rows) else rows.tail
                height += body.size
                held += 0 if body.grams else body.coefficients
                reserve(height, "rows", MAX_LENGTH)
                reserve(held, "coefficients")
    if objective := stage.objective:
        with located(objective.value.span):
            value = lower(evaluator.value(objective.value), ()).simplified()
        if objective.sense == "maximize":
            problem, value = replace(problem, maximize=True), -value
        problem = replace(problem, objective=value, objective_span=objective.value.span)
    if unit:
        with located(unit.span):
            problem = _with_unit(problem, unit, evaluator)
    with np.errstate(all="ignore"):
        problem = evaluator.helpers.attach(problem)
        _check_finite(problem)
    return without_residue(problem)


def _with_unit(problem: Problem, norm: tree.Expr, evaluator: Evaluator) -> Problem:
    """Return the problem with this norm held at 1. An objective that has helpers is replaced by a
    variable below it, which is the form that the unit norm rewrite expects."""
    name, size = evaluator.helpers.name, lower(evaluator.value(norm), ())
    problem = problem.including(Rows(name("unit"), size + -1.0, "==", Grid.plain(), norm.span))
    if problem.objective is None or problem.objective.names <= problem.variables.keys():
        return problem
    gain = Variables.added(name("gain"), 1)
    body = -problem.objective - gain.expression
    rows = Rows(name("gain"), body, ">=", Grid.plain(), problem.objective_span)
    return replace(problem.including(gain, rows), objective=-gain.expression)


def _symmetric(block: Variables, is_psd: bool, evaluator: Evaluator) -> Iterator[Rows | Cones]:
    """Yield the rows that make a square variable symmetric, and with `is_psd` the cone that makes
    it semidefinite."""
    evaluator.helpers.symmetric.add(block.name)
    side, name = block.grid.shape[0], evaluator.helpers.name
    rows, columns = np.tril_indices(side)
    lower_half = block.expression.take(rows * side + columns)
    if side > 1:
        body = lower_half - block.expression.take(columns * side + rows)
        body = body.take(np.flatnonzero(rows != columns))
        yield Rows(name(f"{block.name}_symmetric"), body, "==", Grid.plain(body.size), block.span)
    if is_psd:
        yield _semidefinite(name(f"{block.name}_psd"), block.expression, side, block.span)


def _semidefinite(name: str, entries: Expression, side: int, span: Span | None) -> Cones:
    """Return the cones that hold some symmetric matrices semidefinite, given all their entries."""
    places = np.arange(entries.size).reshape(-1, side, side)[:, *np.tril_indices(side)]
    heads, owners = Expression(np.zeros(len(places))), np.indices(places.shape)[0].ravel()
    return Cones(name, heads, entries.take(places.ravel()), owners, span=span, kind=SEMIDEFINITE)


def _declare(var: tree.Var, evaluator: Evaluator, width: int) -> Iterator[Variables | Rows | Cones]:
    """Yield the blocks of one variable and of its domain, and give the evaluator its value. `width`
    is the number of unknowns before it."""
    labels, selection = evaluator.labels(var.axes), EVERYTHING
    if var.condition:
        frame, labels, inside = evaluator.loops(var.loops, TOP)
        selection = passing(evaluator, var.condition, inside, frame, labels)
    reserve(width + volume(selection.rows(labels)), "unknowns", MAX_LENGTH)
    grid = selection.grid(labels)
    domain = var.domain or tree.Domain(span=var.span)
    low, high = (side.reshape(-1) for side in bounds(domain, labels, evaluator, selection))
    if domain.lower and domain.upper and (low > high).any():
        low = np.where(low - high <= rounding(low) + rounding(high), np.minimum(low, high), low)
    block = Variables(var.name, grid, low, high, domain.integer, var.span)
    if selection is EVERYTHING:
        evaluator.values[var.name] = Value.stored(block.expression, labels, labels)
    elif not block.size:
        evaluator.values[var.name] = Value.number(0).over(labels)
    else:
        mask = scattered(np.ones(block.size), grid.positions, labels)
        index = scattered(np.arange(block.size), grid.positions, labels)
        term = Term(mask, (Unknown(block.expression, index),))
        evaluator.values[var.name] = Value(labels, (term,))
        evaluator.filtered.append((mask, grid.indices().T - 1))
    if domain.members is not None:
        yield from _members(block, domain.members, evaluator)
        return
    if domain.integer:
        block = replace(block, lower=np.ceil(low - NEAR) + 0.0, upper=np.floor(high + NEAR))
    empty = (block.lower > block.upper) | (low == np.inf) | (high == -np.inf)
    if empty.any():
        at = np.argmax(empty)
        message = f"{var.name} can take no value: its bounds are {low[at]:g} and {high[at]:g}"
        raise SvmError(message, domain.span)
    yield block
    if domain.is_symmetric and block.size:
        yield from _symmetric(block, domain.psd, evaluator)
    for strict, bound, sign in ((domain.lower_strict, low, 1.0), (domain.upper_strict, high, -1.0)):
        if strict and len(kept := np.flatnonzero(np.isfinite(bound))):
            body = (block.expression.take(kept) + -bound[kept]).scaled(sign)
            name = evaluator.helpers.name(f"{var.name}_domain")
            yield Rows(name, body, ">", block.grid.take(kept), domain.span, flipped=sign < 0)


def _members(
    block: Variables, members: tuple[float, ...], evaluator: Evaluator
) -> Iterator[Variables | Rows]:
    """Yield the blocks of a variable whose domain is an evenly spaced set. The variable is the
    first member plus a whole number of steps."""
    first, steps = members[0], len(members) - 1
    step = (members[-1] - first) / max(1, steps)
    whole = step == 1 and first == round(first)
    low, high = np.full(block.size, float(first)), np.full(block.size, float(members[-1]))
    yield replace(block, lower=low, upper=high, integer=whole)
    if steps and not whole:
        count = Variables.added(evaluator.helpers.name(f"{block.name}_step"), block.size, 0, steps)
        yield replace(count, grid=block.grid, integer=True, span=block.span)
        body = block.expression - count.expression.scaled(step) + -first
        name = evaluator.helpers.name(f"{block.name}_domain")
        yield Rows(name, body, "==", block.grid, block.span)


def _constrain(
    name: str, constraint: tree.Constraint, evaluator: Evaluator
) -> Iterator[Rows | Cones]:
    """Yield a block of rows, or of semidefinite cones, for each link of the constraint."""
    frame, loops, inside = evaluator.loops(constraint.loops, TOP)
    selection = passing(evaluator, constraint.condition, inside, frame, loops)
    frame = frame.within(selection)
    sides = [evaluator.value(side, frame) for side in constraint.sides]
    for left, operator, right in zip(sides, constraint.operators, sides[1:], strict=False):
        flipped = operator.startswith("<")
        difference = add(*((right, left) if flipped else (left, right)), constraint.span, True)
        grid = selection.grid(loops, difference.axes)
        if constraint.is_semidefinite:
            user = "a semidefinite constraint"
            body = symmetric(difference, selection.rows(loops), evaluator.helpers, user)
            if body.size:
                cones = _semidefinite(name, body, difference.shape[0], constraint.span)
                yield replace(cones, constraint=name, grid=grid, flipped=flipped)
            continue
        body = lower(difference, selection.rows(loops) + difference.axes).simplified()
        if operator != "==" and body.constant.max(initial=0) == np.inf:  # e <= inf always holds
            kept = np.flatnonzero(~np.isposinf(body.constant))
            body, grid = body.take(kept), grid.take(kept)
        yield Rows(name, body, RELATIONS[operator], grid, constraint.span, name, flipped)


def _check_finite(problem: Problem) -> None:
    parts = [(rows.body, rows.span) for rows in problem.rows.values()]
    parts += [(cones.tail, cones.span) for cones in problem.cones.values()]
    parts += [(problem.objective, problem.objective_span)] if problem.objective else []
    for expression, span in parts:
        if not expression.is_finite():
            raise SvmError("a coefficient here is infinite, or too large to hold in a number", span)
