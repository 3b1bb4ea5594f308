"""Names that make no difference."""

from collections.abc import Iterator
from dataclasses import replace

from svmdsl.diagnostics.finding import ModelWarning, RootCause
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import axes_given
from svmdsl.language.checking.guesses import name_in
from svmdsl.language.uses import axes_named, uses


def unused_warnings(program: t.Program, solved: set[str]) -> Iterator[ModelWarning]:
    """Warn about each name that is never used, and each var that the problem does not mention.
    `solved` has the names that the objectives and constraints use."""
    named = axes_named(*program.statements)
    named |= {e for each in program.statements for e in uses(program, each, program.symbols)}
    named |= {each.name for each in program.decision.further} if program.decision else set()
    is_posed = program.all(t.Objective) or program.constraints
    for each in (e for e in program.statements if isinstance(e, t.Declaration)):
        name, is_matrix = each.name, bool(program.decision) and each is program.matrix
        if name in named and isinstance(each, t.Var) and is_posed and name not in solved:
            message = f"no constraint or objective mentions `{name}`, so its value is arbitrary"
            yield RootCause(message, each.span, help="use it there, or remove it")
        elif name not in named and (is_matrix or not _serves(program, each, named)):
            message = f"the {program.symbols[name].kind} `{name}` is never used"
            keyword = each.span.text.split()[0]
            span = name_in(replace(each.span, start=each.span.start + len(keyword)), name)
            kind = RootCause if is_matrix else ModelWarning
            yield kind(message, span, help="use it, or remove it")


def _serves(program: t.Program, statement: t.Statement, named: set[str]) -> bool:
    """Say whether a declaration that nothing names has a use all the same. A let that depends on a
    solve is part of the result, and so is a lone variable's domain. Data may give an axis its
    length, and labels have a warning of their own."""
    if isinstance(statement, t.Let):
        names = uses(program, statement)
        return any(e not in program.symbols or not program.symbols[e].is_known for e in names)
    if isinstance(statement, t.Data):
        others = {axis for e in program.statements if e is not statement for axis in axes_given(e)}
        is_labels = program.matrix and statement.name in (program.target, program.label_matrix)
        return bool(is_labels) or not named.isdisjoint(set(axes_given(statement)) - others)
    return isinstance(statement, t.Var) and not (program.objective or program.constraints)
