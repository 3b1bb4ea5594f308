"""Filling the templates. Every value is escaped, unless it is markup that was made here."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_UNFIT = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""What HTML or UTF-8 cannot hold, and what would reverse the text that follows a name."""
_OPENS_MATHEMATICS = re.compile(r"[$\\]")


def plain(value: Any) -> Markup:
    return value if isinstance(value, Markup) else escape(_UNFIT.sub("\ufffd", str(value)))


def not_typeset(value: Any) -> Markup:
    """JupyterLab ignores MathJax's opt-out classes, but no formula reaches out of an element."""
    if isinstance(value, Markup):
        return value
    return Markup(_OPENS_MATHEMATICS.sub(r"<span>\g<0></span>", str(plain(value))))


def render(template: str, written: Callable[[Any], Markup], **values: Any) -> str:
    """`written` turns each value into HTML."""
    return _environment(written).get_template(template).render(values)


@cache
def _environment(written: Callable[[Any], Markup]) -> Environment:
    return Environment(
        loader=PackageLoader("svmdsl.report.page", ""),
        autoescape=True,
        finalize=written,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
