"""The error for a model whose dual cannot be derived."""

from svmdsl.errors import Span, SvmError

_FORMS = "a dual is derived for a convex model, built from functions whose conjugates are known"


def refusal(what: str, span: Span, fix: str | None = None) -> SvmError:
    """Return the error that says why a model has no dual, and what to do about it."""
    return SvmError(f"cannot derive the dual: {what}", span, help=fix or _FORMS)
