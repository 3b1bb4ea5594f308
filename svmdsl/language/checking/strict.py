"""Where `>` and `<` may stand: only where they cannot make the optimum vanish."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language.printing.printer import unparse
from svmdsl.language.tree import Constraint, Expr, Name, Objective, Statement, Var
from svmdsl.language.uses import is_known

_CLOSED = {">": ">=", "<": "<="}


def check_strictness(statements: Sequence[Statement]) -> None:
    objective = next((each for each in statements if isinstance(each, Objective)), None)
    if objective is None:
        return
    for statement in statements:
        if isinstance(statement, Var):
            _check_domain(statement, objective)
        elif isinstance(statement, Constraint):
            _check_constraint(statement, objective)


def _check_domain(var: Var, objective: Objective) -> None:
    if (domain := var.domain) is None:
        return
    sense = objective.sense if objective.value == Name(var.name) else None
    allowed = replace(
        domain,
        lower_strict=domain.lower_strict and sense == "maximize",
        upper_strict=domain.upper_strict and sense == "minimize",
    )
    if allowed != domain:
        raise _refusal(domain.span, replace(var, domain=allowed))


def _check_constraint(constraint: Constraint, objective: Objective) -> None:
    def bounds(side: Expr, other: Expr, sense: str) -> bool:
        is_var = isinstance(side, Name) and side.symbol.kind == "var"
        return is_var and side == objective.value and sense == objective.sense and is_known(other)

    allowed = list(constraint.operators)
    span = None
    for place, operator in enumerate(constraint.operators):
        left, right = constraint.sides[place : place + 2]
        high, low = (left, right) if operator == ">" else (right, left)
        if (
            operator not in _CLOSED
            or bounds(high, low, "maximize")
            or bounds(low, high, "minimize")
        ):
            continue
        allowed[place] = _CLOSED[operator]
        span = span or replace(left.span, end=right.span.end)
    if span is not None:
        raise _refusal(span, replace(constraint, operators=tuple(allowed)))


def _closed(text: str) -> str | None:
    """The text with its only comparison closed."""
    closed, changes = re.subn("[<>](?!=)", r"\g<0>=", text)
    return closed if changes == 1 else None


def _refusal(span: Span, mended: Statement) -> SvmError:
    return SvmError(
        "a strict inequality here could leave the model with no optimum",
        span,
        "the best point may lie on the boundary that this excludes",
        f"write {unparse(mended)}",
        (Edit(span, closed),) if (closed := _closed(span.text)) else (),
    )
