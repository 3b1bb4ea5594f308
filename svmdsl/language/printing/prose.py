"""Sentences that hold mathematics. It is written in the language, between backticks."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from svmdsl.errors import Source, SvmError
from svmdsl.language import tree as t
from svmdsl.language.printing.latex_expressions import Writer
from svmdsl.language.printing.printer import unparse
from svmdsl.language.syntax.parser import parse_statements
from svmdsl.language.walk import children, mapped, walk
from svmdsl.wording import joined

LAGRANGIAN = "\N{SCRIPT CAPITAL L}"
"""This stands for the Lagrangian, which is not a name of the model."""


def listed(names: Iterable[str]) -> str:
    """List some names in a sentence, each as mathematics."""
    return joined(f"`{name}`" for name in names)


def plain(words: str) -> str:
    """Write the sentences as text."""
    return words.replace(f"`{LAGRANGIAN}`", "L").replace("`", "")


def typeset(
    words: str, writer: Writer, programs: Iterable[t.Program], escape: Callable[[str], str] = str
) -> str:
    """Write the sentences with their mathematics as `$...$`, and the rest through `escape`.

    How an expression is typeset depends on its axes, so each part of it is looked up in the checked
    programs.
    """
    nodes = [e for each in programs for e in walk(*each.statements) if isinstance(e, t.Expr)]
    checked = {unparse(node): node for node in nodes}
    checked |= {" ".join(node.span.text.split()): node for node in nodes}

    def resolved(node: Any) -> Any:
        return (isinstance(node, t.Expr) and checked.get(unparse(node))) or mapped(node, resolved)

    def formula(text: str) -> str:
        if text == LAGRANGIAN:
            return r"$\mathcal{L}$"
        try:
            node = (
                checked.get(text)
                or children(*parse_statements(Source("", f"minimize ({text})")))[0]
            )
        except SvmError:
            return escape(text)
        return f"${writer.text(resolved(node))}$"

    parts = enumerate(re.split("`(.+?)`", words))
    return "".join(formula(part) if place % 2 else escape(part) for place, part in parts)
