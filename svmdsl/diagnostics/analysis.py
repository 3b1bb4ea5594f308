"""Everything that `check` and an editor learn from a text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from svmdsl.diagnostics.convexity import convexity_reports
from svmdsl.diagnostics.recovery import recover
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.diagnostics.warnings import warnings_for
from svmdsl.errors import Source, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import assemble, surplus
from svmdsl.language.checking.strict import strictness_errors
from svmdsl.language.syntax.layout import Parsed
from svmdsl.language.syntax.parser import parse_each

MOST_ERRORS = 100
"""A text with more is no model, such as a data file that was named by mistake."""


@dataclass(frozen=True)
class Analysis:
    """What was found in one text, whether or not it is a valid model."""

    source: Source
    parsed: Sequence[Parsed]
    checked: Sequence[t.Statement]
    """The statements that have no mistake, and rest on none."""
    symbols: Mapping[str, t.Symbol]
    """The symbols whose axes could be found, whatever else is wrong."""
    program: t.Program | None
    """The checked model, or None if there is an error."""
    diagnostics: Sequence[SvmError]
    """The reports, in the order of the text. There are warnings and notes only where there is no
    error."""


def analyse(source: Source, sound: t.Program | None = None) -> Analysis:
    """Check each statement by itself, and then what the statements say together. `sound` is an
    earlier version of the model that had no report, which can only save time."""
    parsed = parse_each(source, MOST_ERRORS)
    found = recover(parsed)
    draft = t.Program(source, "", tuple(found.checked), found.checker.scope.declared)
    errors, program, last = found.errors, None, []
    if not found.has_lost_statement:  # That may be a `then`, or a declaration with a bound.
        errors += [*surplus(found.written), *strictness_errors(draft.statements)]
    try:
        program = None if errors else assemble(draft)
    except SvmError as error:
        last = [error]
    sketch = Sketch(program or draft, sound)
    is_whole = not (found.has_lost_statement or found.has_lost_domain)
    curved = list(convexity_reports(sketch)) if is_whole else []
    notes = [each for each in curved if each.severity == "note"]
    errors += [each for each in curved if each.severity == "error"]
    program = None if errors else program
    reports = [*{(each.span, each.message): each for each in errors or last}.values()]
    reports += [*notes, *warnings_for(program, sketch)] if program else []
    reports.sort(key=lambda each: each.start)
    return Analysis(source, parsed, found.checked, draft.symbols, program, reports[:MOST_ERRORS])
