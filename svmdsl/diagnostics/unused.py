"""Names that make no difference."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from svmdsl.diagnostics.finding import ModelWarning, RootCause
from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import axes_given
from svmdsl.language.checking.guesses import name_in
from svmdsl.language.uses import uses
from svmdsl.language.walk import walk


def unused_warnings(program: t.Program) -> Iterator[ModelWarning]:
    named = _named(program)
    parts = [each for each in program.statements if isinstance(each, t.Objective | t.Constraint)]
    solved = {name for each in parts for name in uses(program, each)}
    givers = Counter(axis for each in program.all(t.Data) for axis in set(axes_given(each)))
    is_matrix = program.matrix.name if program.matrix and program.decision else None
    for each in program.statements:
        if not isinstance(each, t.Data | t.Param | t.Var | t.Let | t.Function | t.Kernel):
            continue
        name, symbol = each.name, program.symbols[each.name]
        if name in named:
            if isinstance(each, t.Var) and parts and name not in solved:
                message = f"no constraint or objective mentions `{name}`, so its value is arbitrary"
                yield RootCause(message, each.span, help="use it there, or remove it")
            continue
        if _is_shown(program, each):
            continue
        if isinstance(each, t.Data) and name != is_matrix:
            gives_axis = any(givers[axis] == 1 and axis in named for axis in axes_given(each))
            if gives_axis or (program.matrix and name in (program.target, program.label_matrix)):
                continue  # Labels have a warning of their own.
        kind = RootCause if name == is_matrix else ModelWarning
        span = name_in(_after_keyword(each), name)
        yield kind(f"the {symbol.kind} `{name}` is never used", span, help="use it, or remove it")


def _is_shown(program: t.Program, statement: t.Statement) -> bool:
    """A let that depends on a solve is part of the result, and so is a lone variable's domain."""
    if isinstance(statement, t.Let):
        names = uses(program, statement)
        return any(e not in program.symbols or not program.symbols[e].is_known for e in names)
    return isinstance(statement, t.Var) and not (program.objective or program.constraints)


def _named(program: t.Program) -> set[str]:
    found: set[object] = set()
    for node in walk(*program.statements):
        match node:
            case t.Name() | t.Apply() | t.Mapped() if not node.symbol.is_local:
                found.add(node.symbol.name)
            case t.Var() | t.Parameter():
                found.update(each for each in node.axes if isinstance(each, str))
            case t.Loop(over=str(axis)):
                found.add(axis)
            case t.Decision():
                found.update(each.name for each in node.further)
    return set(map(str, found))


def _after_keyword(statement: t.Statement) -> Span:
    span = statement.span
    return replace(span, start=span.start + len(span.text.split(None, 1)[0]))
