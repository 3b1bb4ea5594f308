"""A warning about a model."""

from svmdsl.errors import SvmError
from svmdsl.language import tree as t


class ModelWarning(SvmError):
    """A warning is reported as an error is, but it is never raised."""

    severity = "warning"


class RootCause(ModelWarning):
    """A warning whose cause can by itself make the model infeasible, or its decision constant."""


def title(statement: t.Statement) -> str:
    """Name an objective or a constraint for a message."""
    if not isinstance(statement, t.Constraint):
        return "the objective"
    return f"`{statement.name}`" if statement.name else f"line {statement.span.line}"
