"""Writing a model so that its risk on all the rows is the sum of its risks on blocks of them.

Each row gets a weight, so that a sample can stand for many rows. A known total, such as the number
of rows or the size of a class, becomes data that every block is given. A model in which one row's
cost depends on other rows in any other way is refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from svmdsl import language
from svmdsl.errors import SvmError
from svmdsl.fitting.separability import couples
from svmdsl.fitting.specification import Specification
from svmdsl.language import tree as t
from svmdsl.language.checking.scores import score_needs
from svmdsl.language.uses import decision_uses, free_locals, is_known, uses
from svmdsl.language.walk import mapped, names_in, walk
from svmdsl.language.weighting import Unweighable, weighted_form
from svmdsl.risk.reading.costs import CostForm
from svmdsl.risk.reading.form import PrimalForm

Model = TypeVar("Model", bound=Specification)


def additive(model: Model, landmarks: int | None, source: str) -> Model:
    """Return the model that is solved in blocks, or refuse it. `source` names the data."""
    try:
        if model.program.all(t.Kernel) and not landmarks:
            raise Unweighable(
                "a kernel joins every row to every other", help="add --landmarks 1000"
            )
        if not model.request.matrix or model.request.matrix.optional:
            raise Unweighable("it takes no matrix of features")
        if model.program.stages[1:]:
            raise Unweighable("it has several problems")
        program, weight = model.program.once(_with_totals)
        found = replace(model, program=program, weight=weight)
        found = found.restricted if landmarks else found
        _check_form(found)
    except Unweighable as why:
        raise SvmError(
            f"{source} does not fit in memory, and {model.title} cannot be solved in blocks: "
            f"{why.message}",
            why.span,
            help=f"{why.help or 'use a penalty plus a loss for each row'}, or raise --memory",
        ) from None
    return found


def _with_totals(written: t.Program) -> tuple[t.Program, str]:
    """Give the model weights, and make data of each known total over the rows."""
    program, weight = weighted_form(written)
    axis, taken = program.row_axis, {*program.symbols, *names_in(*program.statements)}
    names = (name for k in count(1) if (name := f"total_{k}") not in taken)
    # A sample has exactly the right total weight in each class, and no other exact total.
    exact = {weight, program.target if program.task in ("binary", "multiclass") else weight}
    statements: list[t.Statement] = []

    def hoisted(node: Any) -> Any:
        is_whole = isinstance(node, t.Expr) and is_known(node) and not free_locals(node)
        if not (is_whole and axis not in node.axes and _needs_all_rows(node, axis)):
            if couples(node, axis):
                raise Unweighable(f"{language.unparse(node)} depends on other rows")
            return mapped(node, hoisted)
        read = {name for name in uses(program, node) if axis in program.shapes.get(name, ())}
        if read - exact or any(
            isinstance(each, t.Index) and couples(each, axis) for each in walk(node)
        ):
            fix = "work it out beforehand and give it as a param"
            what = min(read - exact, default=min(read))
            raise Unweighable(f"it takes a figure from all the rows of {what}", help=fix)
        is_count = node == t.Call("sum", (t.Name(weight),))
        domain = t.Domain(t.Number(0.0), lower_strict=True) if is_count else None
        statements.append(t.Data(name := next(names), node.axes, domain, node))
        return t.Name(name)

    # A parameter's default is worked out once, so the lets that only it uses stay as they are.
    stated = (
        e for e in program.statements if not isinstance(e, t.Score | t.Param | t.Let | t.Function)
    )
    needed = set().union(*(uses(program, each) for each in stated))
    for each in program.statements:
        is_unused = isinstance(each, t.Let | t.Function) and each.name not in needed
        own = each if is_unused or isinstance(each, t.Score | t.Param) else hoisted(each)
        statements.append(own)
    text, source = language.unparse(replace(program, statements=tuple(statements))), written.source
    return language.parse(text, f"{source.name} with weights", source.path), weight


def _needs_all_rows(node: t.Expr, axis: Any) -> bool:
    """Whether the node joins rows, or holds a part that does and cannot be taken out alone."""
    parts = (each for each in walk(node) if couples(each, axis))
    return any(each is node or free_locals(each) for each in parts)


def _check_form(model: Specification) -> None:
    """Refuse a model that is not a penalty plus a loss for each row by itself."""
    form, program = model.risk_forms[0].form, model.plain
    if form is None:
        raise Unweighable(f"it is not a convex penalty plus a loss: {model.risk_forms[0].reason}")
    if not isinstance(form, PrimalForm):
        raise Unweighable("it has a variable for each row", help="if it is a dual, use its primal")
    if form.quadratics or model.request.takes_gram:
        raise Unweighable("a matrix joins every row to every other")
    for cost in (each for each in form.parts if isinstance(each, CostForm)):
        outer = sum(index.axis == form.row_axis for index in cost.at)
        inner = max(_sums_over_rows(cost, form.row_axis))
        if outer + inner > 1 or (inner and type(cost) is not CostForm):
            raise Unweighable("a loss or a constraint takes several rows together")
    needed = decision_uses(program) | (score_needs(program)[1] & {*program.shapes})
    if names := sorted(name for name in needed if reads_rows(program, name)):
        raise Unweighable(f"its decision or a score needs {names[0]}, which depends on every row")


def _sums_over_rows(cost: CostForm, axis: Any) -> Iterator[int]:
    """Count, for each term inside the cost, the indices over the rows that it runs over."""
    yield 0
    for line in (each.line for each in cost.lines):
        for term in line.body:
            yield sum(index.axis == axis for index in (*line.over, *term.summed))
    if cost.inner:
        own = [index for index in cost.inner[1].at if index not in cost.at]
        yield sum(index.axis == axis for index in own)
        yield from _sums_over_rows(cost.inner[1], axis)


def is_over_rows(cost: CostForm, axis: Any) -> bool:
    """Whether each block has its own part of this cost, and not a copy of the whole."""
    return any(index.axis == axis for index in cost.at) or any(_sums_over_rows(cost, axis))


def reads_rows(program: t.Program, name: str) -> bool:
    """Whether a value, or `dual(name)`, has an entry for each row or is worked out from any that
    has. Its value on a working set of rows would mean nothing."""
    if name.startswith("dual("):
        axes = program.constraints[name[5:-1]].axes
        return axes is None or program.row_axis in axes
    body = program.symbols[name].body
    others = uses(program, body) if body else ()
    is_own = program.row_axis in program.shapes.get(name, ())
    return is_own or any(reads_rows(program, each) for each in others)
