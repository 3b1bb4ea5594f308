"""Everything that `check` and an editor learn from a text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from svmdsl.diagnostics.convexity import convexity_errors
from svmdsl.diagnostics.recovery import Recovery, recover
from svmdsl.diagnostics.warnings import warnings_for
from svmdsl.errors import Source, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import assemble, surplus
from svmdsl.language.checking.stages import problems, require_unknowns
from svmdsl.language.checking.strict import check_strictness
from svmdsl.language.syntax.layout import Parsed
from svmdsl.language.syntax.parser import parse_each

MOST_ERRORS = 100
"""A text with more is no model, such as a data file that was named by mistake."""


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning"]
    report: SvmError


@dataclass(frozen=True)
class Analysis:
    source: Source
    parsed: Sequence[Parsed]
    checked: Sequence[t.Statement]
    """The statements that have no mistake, and rest on none."""
    symbols: Mapping[str, t.Symbol]
    """The symbols whose axes could be found, whatever else is wrong."""
    program: t.Program | None
    """The checked model, or None if there is an error."""
    diagnostics: Sequence[Diagnostic]
    """The reports, in the order of the text. There are warnings only where there is no error."""


def analyse(source: Source) -> Analysis:
    parsed = parse_each(source, MOST_ERRORS)
    found = recover(parsed)
    errors, program = [*found.errors, *_across_statements(found)], None
    if not errors:
        try:
            require_unknowns(found.checked)
            program = assemble(source, "", found.checked, found.scope)
        except SvmError as error:
            errors.append(error)
    distinct = {(each.span, each.message): each for each in errors}.values()
    diagnostics = [Diagnostic("error", each) for each in distinct]
    diagnostics += [Diagnostic("warning", e) for e in warnings_for(program)] if program else []
    diagnostics.sort(key=lambda each: each.report.span.start if each.report.span else 0)
    symbols = found.scope.declared
    return Analysis(source, parsed, found.checked, symbols, program, diagnostics[:MOST_ERRORS])


def _across_statements(found: Recovery) -> Iterator[SvmError]:
    if found.has_lost_statement:  # It may be a `then`, or a declaration with a bound.
        return
    yield from surplus(found.written)
    for problem in problems(found.checked):
        objective = [each for each in problem if isinstance(each, t.Objective)][:1]
        for statement in problem:
            try:
                check_strictness([*objective, statement])
            except SvmError as error:
                yield error
    if not found.has_lost_domain:
        statements, symbols = tuple(found.checked), found.scope.declared
        yield from convexity_errors(
            t.Program(t.NOWHERE.source, "", statements, symbols, None, None)
        )
