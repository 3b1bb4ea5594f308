"""How large a compiled model may be."""

from __future__ import annotations

from svmdsl.errors import SvmError

MAX_ENTRIES = 1_000_000_000
"""Numbers in any one array: 8 GB."""

MAX_LENGTH = 100_000_000
"""Unknowns in one variable, or rows in one constraint."""


def reserve(count: int, what: str = "numbers", limit: int = MAX_ENTRIES) -> None:
    """Refuse an array that is past the limit, before any memory is asked for."""
    if count > limit:
        raise SvmError(
            f"this needs {count:,} {what} ({8e-9 * count:,.1f} GB), and the limit is {limit:,}",
            help="use fewer rows or shorter axes",
        )
