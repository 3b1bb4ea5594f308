"""Labels that a model does not learn from as its decision supposes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmdsl.diagnostics.finding import ModelWarning, RootCause, title
from svmdsl.diagnostics.influence import Demand, Influence
from svmdsl.errors import Edit
from svmdsl.language import tree as t
from svmdsl.language.uses import uses
from svmdsl.language.walk import unindexed, walk

_MARGIN = "y[i] * (w @ X[i] + b) >= 1"
_REVERSED = {"<=": ">=", ">=": "<=", "≤": "≥", "≥": "≤"}


class WrongSide(RootCause):
    """A model gains from rows that its decision gets wrong."""


class UndeclaredClasses(ModelWarning):
    """The target is used as a sign, but is not declared to be one."""


def target_warnings(program: t.Program) -> Iterator[ModelWarning]:
    if program.matrix is None or not (name := program.target or program.label_matrix):
        return
    span = program.symbols[name].span
    parts = (e for e in program.statements if isinstance(e, t.Objective | t.Constraint | t.Var))
    read = {each for part in parts for each in uses(program, part)}
    derived = [each for each in program.all(t.Data) if each.name in read]
    if name not in read and not any(name in uses(program, each) for each in derived):
        fix = f"multiply each row's score by its label, as in {_MARGIN}"
        if program.task != "binary":
            fix = f"compare each row's score with {name}[i], or remove this line"
        yield RootCause(f"no constraint or objective reads the labels `{name}`", span, help=fix)
    if program.decision is None:
        message = f"there is a target `{name}` but no `decision`, so the model predicts nothing"
        yield ModelWarning(message, span, help="add a line such as decision(x[d]) = w @ x + b")


def margin_warnings(
    program: t.Program, demands: Sequence[Demand], influence: Influence
) -> Iterator[ModelWarning]:
    """Compare how the decision is made of the variables with how the labels multiply them."""
    decision, target = program.decision, program.target
    if decision is None or target is None or target in uses(program, decision):
        return
    labelled = [(d, each) for d in demands for each in d.mentions if each.times_labels]
    if program.task == "regression":
        yield from _undeclared_classes(program, demands)
    if program.task != "binary" or not labelled:
        return
    parts = influence.in_decision(decision)
    if any(each.inside or not each.way for each in parts):
        return
    opposed, agreed = [], False
    for part in parts:
        name = part.entry.name
        own = [(demand, each) for demand, each in labelled if each.entry.name == name]
        if not own and not part.entry.shape:
            yield from _outside_product(name, target, [demand for demand, _ in labelled])
        elif own and all(
            each.way == -part.way and each.times_features == part.times_features for _, each in own
        ):
            opposed.append((part.entry, own[0][0]))
        else:
            agreed = agreed or bool(own)
    if opposed and agreed:
        node, demand = opposed[0]
        message = f"`{node.name}` has one sign in `decision`, and the other in "
        yield ModelWarning(message + title(demand.statement), node.span, help="make them agree")
    elif opposed:
        yield _reversed(opposed[0][1].statement)


def _outside_product(name: str, target: str, demands: Sequence[Demand]) -> Iterator[ModelWarning]:
    for demand in demands:
        for each in demand.of(name):
            message = (
                f"in {title(demand.statement)}, the label `{target}` multiplies only part of the "
                f"decision, and not `{name}`"
            )
            fix = f"put the whole decision in brackets, as in {_MARGIN}"
            yield RootCause(message, each.entry.span, help=fix)
            return


def _reversed(statement: t.Objective | t.Constraint) -> ModelWarning:
    message = f"{title(statement)} favours rows on the wrong side of the decision"
    if isinstance(statement, t.Objective):
        fix = "a loss should fall as label times decision rises, as max(0, 1 - y * f) does"
        return WrongSide(message, statement.value.span, help=fix)
    left, right = (each.span for each in statement.sides[:2])
    between = replace(left, start=left.end, end=right.start)
    written = between.text.strip()
    fix = f"label times decision should be large, as in {_MARGIN}"
    if len(statement.sides) > 2 or written not in _REVERSED:
        return WrongSide(message, statement.span, help=fix)
    start = between.start + between.text.index(written)
    span = replace(between, start=start, end=start + len(written))
    meant = _REVERSED[written]
    return WrongSide(message, span, None, f"did you mean {meant}? {fix}", (Edit(span, meant),))


def _undeclared_classes(program: t.Program, demands: Sequence[Demand]) -> Iterator[ModelWarning]:
    """Only a sign times a score is held above a margin, or put through a loss."""
    data = next(each for each in program.all(t.Data) if each.name == program.target)
    for demand in demands:
        is_row = isinstance(demand.statement, t.Constraint)
        scores = [each for each in demand.mentions if each.times_features]
        if any(e.inside or is_row for e in scores if e.times_labels) and all(
            each.times_labels for each in scores
        ):
            message = f"`{data.name}` is used as a sign, but the model is taken as a regression"
            place = data.domain.span if data.domain else replace(data.span, start=data.span.end)
            edit = Edit(place, " " * (data.domain is None) + "in {-1, 1}")
            fix = (
                f"write data {data.name}[{data.axes[0]}] in {{-1, 1}}, whatever the data calls them"
            )
            label = "only in {-1, 1} declares two classes"
            yield UndeclaredClasses(message, data.span, label, fix, (edit,))
            return


def product_warnings(program: t.Program, demands: Sequence[Demand]) -> Iterator[ModelWarning]:
    """`w * X[i]` for `w @ X[i]` makes a margin for each feature."""
    matrix = program.matrix
    for constraint in (each.statement for each in demands):
        if not (matrix and isinstance(constraint, t.Constraint) and constraint.loops):
            continue
        if not any(side.axes == matrix.axes[1:] for side in constraint.sides):
            continue
        for node in walk(constraint) if program.target in uses(program, constraint) else ():
            if isinstance(node, t.Binary) and node.operator == "*" and _are_paired(node, matrix):
                span = replace(node.span, start=node.left.span.end, end=node.right.span.start)
                message = f"`*` goes element by element, so {title(constraint)} holds each feature"
                fix = "for an inner product, write @"
                yield ModelWarning(f"{message} apart", node.span, None, fix, (Edit(span, " @ "),))
                return


def _are_paired(node: t.Binary, matrix: t.Data) -> bool:
    kinds = {
        "row" if each.name == matrix.name else each.symbol.kind
        for each in map(unindexed, (node.left, node.right))
        if isinstance(each, t.Name)
    }
    return kinds == {"row", "var"} and node.left.axes == node.right.axes == matrix.axes[1:]
