"""The limits on the size of a compiled model."""

from __future__ import annotations

from svmdsl.errors import SvmError

MAX_ENTRIES = 1_000_000_000
"""The most numbers in any one array, and the most coefficients in a model. That many take 8 GB."""

MAX_LENGTH = 20_000_000
"""The most unknowns in a model, rows in a model, or steps in a range."""


def reserve(count: int, what: str = "numbers", limit: int = MAX_ENTRIES) -> None:
    """Refuse an array that is past the limit, before any memory is asked for."""
    if count > limit:
        memory = f" ({8e-9 * count:,.0f} GB)" if limit == MAX_ENTRIES else ""
        message = f"this needs {count:,} {what}{memory}, and the limit is {limit:,}"
        raise SvmError(message, help="use fewer rows or shorter axes")
