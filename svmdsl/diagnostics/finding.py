"""A warning about a model."""

from __future__ import annotations

from svmdsl.errors import SvmError
from svmdsl.language import tree as t


class ModelWarning(SvmError):
    """It is reported as an error is, but never raised."""


class RootCause(ModelWarning):
    """One that can by itself make the model infeasible, or its decision constant."""


def title(statement: t.Statement) -> str:
    """What a message calls an objective or a constraint."""
    if not isinstance(statement, t.Constraint):
        return "the objective"
    return f"`{statement.name}`" if statement.name else f"line {statement.span.line}"
