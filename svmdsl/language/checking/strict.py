"""Where `>` and `<` may stand: only where they cannot make the optimum vanish."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.printing.printer import unparse
from svmdsl.language.uses import is_known


def strictness_errors(statements: Sequence[t.Statement]) -> Iterator[SvmError]:
    """Yield an error for each domain and each constraint that is strict where it may not be."""
    for problem in t.problems(statements):
        for goal in [each for each in problem if isinstance(each, t.Objective)][:1]:
            for each in problem:
                if isinstance(each, t.Var) and each.domain:
                    yield from _in_domain(each, each.domain, goal)
                elif isinstance(each, t.Constraint):
                    yield from _in_constraint(each, goal)


def _in_domain(var: t.Var, domain: t.Domain, goal: t.Objective) -> Iterator[SvmError]:
    sense = goal.sense if goal.value == t.Name(var.name) else None
    lower = domain.lower_strict and sense == "maximize"
    upper = domain.upper_strict and sense == "minimize"
    if (allowed := replace(domain, lower_strict=lower, upper_strict=upper)) != domain:
        yield _refusal(domain.span, replace(var, domain=allowed))


def _in_constraint(constraint: t.Constraint, goal: t.Objective) -> Iterator[SvmError]:
    allowed, span = list(constraint.operators), None
    is_on_var = isinstance(goal.value, t.Name) and goal.value.symbol.kind == "var"
    for place, (left, right) in enumerate(pairwise(constraint.sides)):
        # The objective may be held away from a known bound that it moves away from.
        is_left = (allowed[place] == ">") == (goal.sense == "maximize")
        side, bound = (left, right) if is_left else (right, left)
        is_harmless = is_on_var and side == goal.value and is_known(bound)
        if allowed[place] in ("<", ">") and not is_harmless:
            allowed[place] += "="
            span = span or replace(left.span, end=right.span.end)
    if span:
        yield _refusal(span, replace(constraint, operators=tuple(allowed)))


def _refusal(span: Span, mended: t.Statement) -> SvmError:
    message = "a strict inequality here could leave the model with no optimum"
    label = "the best point may lie on the boundary that this excludes"
    closed, changes = re.subn("[<>](?!=)", r"\g<0>=", span.text)
    edits = (Edit(span, closed),) if changes == 1 else ()
    return SvmError(message, span, label, f"write {unparse(mended)}", edits)
